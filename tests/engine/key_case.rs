//! Keys that differ only in case, under each value of the setting `key_case`.

use serde_json::json;
use sqlx::Row;
use turnwise::{DeploymentSetting, KeyCase, KeyChange, NewTask, Selection};

use crate::support::harness::{Harness, ids, job, keys};

async fn set(harness: &Harness, case: KeyCase) -> Result<(), String> {
    // On another host, so that no copy of the setting on this one can have heard of it.
    let other = harness.second_host().await;
    let settings = other.set_setting(DeploymentSetting::KeyCase(case)).await;
    settings.map(drop).map_err(|error| error.to_string())
}

async fn under(case: KeyCase) -> Harness {
    let harness = Harness::new().await;
    set(&harness, case).await.unwrap();
    harness
}

#[tokio::test]
async fn every_way_to_enqueue_follows_the_setting() {
    let given = [" cus_Ab12", "cus_aB12", "NULL", "É"];
    for (case, stored) in [
        (KeyCase::Fold, vec!["cus_ab12", "null", "É"]),
        (KeyCase::Exact, vec!["cus_Ab12", "cus_aB12", "NULL", "É"]),
    ] {
        let harness = under(case).await;
        let task = |queue, key| job(key).queue(queue).unique_key("u");
        let json = |queue, key| json!({"type": "job", "queue": queue, "fairness_key": key, "unique_key": "u"});
        for key in given {
            harness.enqueue(&task("one", key)).await.unwrap();
            let call = format!("SELECT turnwise.enqueue('{}')", json("sql", key));
            harness.sql(&call).await;
        }
        harness
            .enqueue_all(&given.map(|key| task("all", key)))
            .await
            .unwrap();
        let batch = json!(given.map(|key| json("sql-all", key)));
        harness
            .sql(&format!("SELECT turnwise.enqueue_all('{batch}')"))
            .await;

        for queue in ["one", "sql", "all", "sql-all"] {
            let tasks = harness.tasks(&Selection::all().queue(queue)).await.unwrap();
            assert_eq!(keys(&tasks), stored, "{queue} under {case}");
        }
        let strays = "SELECT count(*) FROM turnwise.tasks WHERE class_key <> fairness_key";
        assert_eq!(harness.sql(strays).await[0].get::<i64, _>(0), 0);
    }
}

#[tokio::test]
async fn controls_and_selections_follow_the_setting() {
    for (case, named, unnamed) in [
        (KeyCase::Fold, vec![1, 2], vec![]),
        (KeyCase::Exact, vec![1], vec![2]),
    ] {
        let harness = under(case).await;
        harness
            .enqueue_all(&[job("Acme"), job("acme")])
            .await
            .unwrap();
        let acme = Selection::all().key(" Acme ");

        harness
            .set_key(&KeyChange::new("Acme").paused(true))
            .await
            .unwrap();
        assert_eq!(ids(&harness.take(2).await), unnamed);
        assert_eq!(ids(&harness.tasks(&acme).await.unwrap()), named);
        assert_eq!(ids(&harness.cancel(&acme).await.unwrap()), named);
        assert_eq!(
            harness.clear_key("ACME", None).await.unwrap(),
            case == KeyCase::Fold
        );
    }
}

#[tokio::test]
async fn folding_is_refused_while_it_would_merge_keys() {
    let harness = under(KeyCase::Exact).await;
    let parent = harness.enqueue(&job("Acme")).await.unwrap();
    let refusal = set(&harness, KeyCase::Fold).await.unwrap_err();
    assert!(refusal.contains("`Acme` into `acme`"), "{refusal}");

    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    harness
        .set_key(&KeyChange::new("Globex").weight(2))
        .await
        .unwrap();
    let refusal = set(&harness, KeyCase::Fold).await.unwrap_err();
    assert!(refusal.contains("`Globex` into `globex`"), "{refusal}");
    assert_eq!(harness.settings().await.unwrap().key_case, KeyCase::Exact);

    harness.clear_key("Globex", None).await.unwrap();
    set(&harness, KeyCase::Fold).await.unwrap();
    harness
        .enqueue(&NewTask::new("job").parent(parent))
        .await
        .unwrap();
    assert_eq!(harness.take_one().await.class(), "acme");
}

#[test]
fn values_built_from_either_spelling_are_equal() {
    assert_eq!(job(" Acme"), job("acme"));
    assert_eq!(KeyChange::new("Acme"), KeyChange::new("acme"));
    assert_eq!(Selection::all().key("Acme"), Selection::all().key("acme"));
}
