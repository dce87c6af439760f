//! Enqueueing, and the schema that it goes into.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, Row};
use turnwise::{Claim, Engine, Error, Failure, NewTask, Payload, Selection};

use crate::support::database::{database_url, unique_schema};
use crate::support::harness::{Harness, builder, eventually, ids, job, pool};

#[tokio::test]
async fn a_payload_keeps_every_digit_and_escape() {
    let harness = Harness::new().await;
    let json = r#"{"b": 1.10, "a": 123456789012345678901234567890, "a": "\u0000\ud83d\u00e9\/"}"#;
    harness
        .enqueue(&NewTask::from_json(&format!(r#"{{"type": "t", "payload": {json}}}"#)).unwrap())
        .await
        .unwrap();
    let task = harness.take_one().await;
    harness.complete(task.lease()).await.unwrap();
    assert_eq!(task.payload.as_json(), json);
    assert_eq!(harness.task(task.id).await.unwrap().payload.as_json(), json);
}

#[tokio::test]
async fn one_bad_task_refuses_its_whole_batch() {
    let harness = Harness::new().await;
    let nested = Payload::from_json("[".repeat(129) + &"]".repeat(129)).unwrap();
    let bad = [
        (
            job("a").priority(10),
            "priority: must be a whole number from 0 to 9, got `10`",
        ),
        (job("a").fairness_weight(0), "from 1 to 1000"),
        (job("a\nb"), "fairness_key: must be 1 to 255 bytes"),
        (
            job("a").queue("é".repeat(129)),
            "queue: must be 1 to 128 characters",
        ),
        (
            job("a").payload(Payload::new(&"x".repeat(1 << 20)).unwrap()),
            "payload: must be at most 1048576 bytes",
        ),
        (job("a").payload(nested), "nested at most 128 levels"),
        (job("a").delay(Duration::MAX), "delay: must be a duration"),
        (job("a").parent(1 << 40), "parent: must be the id of a task"),
    ];
    for (task, expected) in bad {
        let mut batch = vec![job("good"); 5001];
        batch.push(task);
        let error = harness.enqueue_all(&batch).await.unwrap_err();
        assert!(
            matches!(error, Error::InvalidTask { index: 5001, .. }),
            "{error}"
        );
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert_eq!(harness.rows_in("tasks").await, 0);
}

#[tokio::test]
async fn the_largest_names_fit_together() {
    let harness = Harness::fair().await;
    let mut random = fastrand::Rng::with_seed(1);
    let mut name = |length| {
        (0..length)
            .map(|_| random.char('\u{10000}'..'\u{10ffff}'))
            .collect::<String>()
    };
    let (queue, capabilities): (_, Vec<_>) = (name(128), (0..16).map(|_| name(16)).collect());
    let task = NewTask::new(name(128))
        .queue(&queue)
        .fairness_key(name(63) + "key")
        .requires(&capabilities)
        .unique_key(name(256));
    let id = harness.enqueue(&task).await.unwrap();
    assert_eq!(
        ids(&harness
            .claim(&Claim::new(queue).capabilities(capabilities))
            .await
            .unwrap()),
        [id]
    );
}

#[tokio::test]
async fn a_task_exists_only_if_its_transaction_commits() {
    let harness = Harness::new().await;
    let mut dropped = harness.pool().begin().await.unwrap();
    harness.enqueue_in(&mut dropped, &job("a")).await.unwrap();
    dropped.rollback().await.unwrap();

    let mut kept = harness.pool().begin().await.unwrap();
    harness
        .enqueue_in(&mut kept, &job("a").parent(999))
        .await
        .unwrap_err();
    let id = harness.enqueue_in(&mut kept, &job("a")).await.unwrap();
    assert_eq!(harness.take(5).await, []);
    kept.commit().await.unwrap();
    assert_eq!(ids(&harness.take(5).await), [id]);
}

#[tokio::test]
async fn enqueue_waits_on_no_claim_and_no_other_enqueue() {
    let harness = Harness::fair().await;
    let parent = harness.enqueue(&job("a").unique_key("once")).await.unwrap();
    let mut open = harness.pool().begin().await.unwrap();
    harness.enqueue_in(&mut open, &job("a")).await.unwrap();
    // As a claim holds it between its lease and its commit.
    sqlx::raw_sql(harness.in_schema("UPDATE turnwise.tasks SET state = 'leased'"))
        .execute(&mut *open)
        .await
        .unwrap();

    let mut impatient = harness.pool().begin().await.unwrap();
    sqlx::raw_sql("SET LOCAL lock_timeout = 1")
        .execute(&mut *impatient)
        .await
        .unwrap();
    let batch = [
        job("a"),
        job("a").parent(parent),
        job("a").unique_key("once"),
    ];
    assert_eq!(
        harness
            .enqueue_all_in(&mut impatient, &batch)
            .await
            .unwrap()[2],
        parent
    );
}

#[tokio::test]
async fn a_unique_key_is_held_while_its_task_is_live() {
    let harness = Harness::new().await;
    let task = job("a").unique_key("report");
    let batch = [
        task.clone(),
        task.clone(),
        job("b").unique_key("report").queue("other"),
        task.clone().queue("other"),
    ];
    let enqueued = harness.enqueue_all(&batch).await.unwrap();
    let id = enqueued[0];
    assert_eq!((enqueued[1], harness.rows_in("tasks").await), (id, 3));

    let leased = harness.take_one().await;
    assert_eq!(harness.enqueue(&task).await.unwrap(), id);
    harness
        .fail(leased.lease(), Failure::new("again"))
        .await
        .unwrap();
    assert_eq!(harness.enqueue(&task).await.unwrap(), id);

    harness.cancel(&Selection::all().ids([id])).await.unwrap();
    let parked = harness
        .failed(task.clone(), Failure::new("no").permanent())
        .await
        .id;
    let done = harness.enqueue(&task).await.unwrap();
    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    let fresh = harness.enqueue(&task).await.unwrap();
    assert!(id < parked && parked < done && done < fresh);
}

#[tokio::test]
async fn duplicates_are_reported_alone_and_across_chunks() {
    let harness = Harness::new().await;
    let (mut batch, unique) = (vec![job("a"); 5003], job("a").unique_key("u"));
    for index in [1, 2, 5001] {
        batch[index] = unique.clone();
    }
    let enqueued = harness.enqueue_all_detailed(&batch).await.unwrap();
    let duplicates = (0..batch.len()).filter(|index| enqueued[*index].duplicate);
    assert_eq!(duplicates.collect::<Vec<_>>(), [2, 5001]);

    let alone = async |task| harness.enqueue_all_detailed(&[task]).await.unwrap()[0];
    let twin = alone(unique).await;
    assert_eq!((twin.id, twin.duplicate), (enqueued[1].id, true));
    assert!(!alone(job("a").unique_key("other")).await.duplicate);
}

#[tokio::test]
async fn a_unique_key_freed_after_the_snapshot_is_taken() {
    let harness = Harness::new().await;
    let tasks = ["alone", "in a batch"].map(|key| job("a").unique_key(key));
    let old = harness.enqueue_all(&tasks).await.unwrap();
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1";
    let mut transaction = harness.pool().begin_with(begin).await.unwrap();
    for task in harness.take(2).await {
        harness.complete(task.lease()).await.unwrap();
    }

    let alone = harness
        .enqueue_in(&mut transaction, &tasks[0])
        .await
        .unwrap();
    let batch = harness
        .enqueue_all_in(&mut transaction, &tasks)
        .await
        .unwrap();
    transaction.commit().await.unwrap();

    assert!(old[1] < alone && alone == batch[0]);
    assert_eq!(ids(&harness.take(5).await), batch);
}

#[tokio::test]
async fn a_race_for_a_unique_key_gives_the_holder_whatever_the_default_isolation() {
    let harness = Harness::new().await;
    let options: PgConnectOptions = database_url().parse().unwrap();
    let options = options.options([("default_transaction_isolation", "serializable")]);
    let pool = PgPoolOptions::new().connect_with(options).await.unwrap();
    let strict = Engine::builder(pool).schema(harness.schema());
    let strict = strict.build().await.unwrap();
    let task = job("a").unique_key("u");
    let mut first = harness.pool().begin().await.unwrap();
    let holder = harness.enqueue_in(&mut first, &task).await.unwrap();

    let commit_once_waited_for = async {
        let waited_for = "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND transactionid = pg_current_xact_id()::xid)";
        eventually("the second enqueue waits", async || {
            let query = sqlx::query_scalar(waited_for);
            query.fetch_one(&mut *first).await.unwrap()
        })
        .await;
        first.commit().await.unwrap();
    };
    let (second, ()) = tokio::join!(strict.enqueue(&task), commit_once_waited_for);
    assert_eq!(second.unwrap(), holder);

    // A transaction for several batches sees a key that is taken between two of them.
    let mut batches = strict.begin().await.unwrap();
    strict.enqueue_in(&mut batches, &job("a")).await.unwrap();
    let task = job("a").unique_key("later");
    let holder = harness.enqueue(&task).await.unwrap();
    assert_eq!(
        strict.enqueue_in(&mut batches, &task).await.unwrap(),
        holder
    );
}

#[tokio::test]
async fn a_child_inherits_what_it_does_not_set() {
    let harness = Harness::new().await;
    let parent = harness
        .enqueue(&job(" Acme ").priority(2).fairness_weight(7))
        .await
        .unwrap();
    let child = NewTask::new("child").parent(parent);
    let of_live = harness.enqueue(&child.clone().priority(9)).await.unwrap();
    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    let of_done = harness.enqueue(&child.fairness_key("other")).await.unwrap();
    for (id, expected) in [(of_live, (9, "acme", 7)), (of_done, (2, "other", 7))] {
        let task = harness.task(id).await.unwrap();
        assert_eq!(
            (task.priority, task.class(), task.fairness_weight),
            expected
        );
    }
}

#[tokio::test]
async fn hosts_that_start_together_on_an_empty_database_all_come_up() {
    let schema = unique_schema();
    let missing = builder(&schema).await.build().await.unwrap_err();
    assert!(
        missing.to_string().contains("turnwise migrate"),
        "{missing}"
    );
    let start = async || builder(&schema).await.migrate(true).build().await.unwrap();
    let hosts = tokio::join!(start(), start(), start(), start());
    let id = hosts.0.enqueue(&job("a")).await.unwrap();
    assert_eq!(ids(&hosts.3.claim(&Claim::default()).await.unwrap()), [id]);
}

#[tokio::test]
async fn a_later_schema_is_refused_only_past_a_breaking_migration() {
    let harness = Harness::new().await;
    harness
        .sql("INSERT INTO turnwise.turnwise_migrations VALUES (900, 'later', false)")
        .await;
    harness.second_host().await;
    harness
        .sql("INSERT INTO turnwise.turnwise_migrations VALUES (901, 'later', true)")
        .await;
    let error = builder(harness.schema()).await.build().await.unwrap_err();
    assert!(error.to_string().contains("too new"), "{error}");
}

#[tokio::test]
async fn two_engines_share_a_database_with_an_application_and_no_superuser() {
    let name = unique_schema();
    let admin = pool().await;
    for statement in [
        format!("CREATE ROLE {name} LOGIN PASSWORD 'test'"),
        format!("CREATE DATABASE {name} OWNER {name}"),
    ] {
        sqlx::raw_sql(AssertSqlSafe(statement))
            .execute(&admin)
            .await
            .unwrap();
    }
    let options: PgConnectOptions = database_url().parse().unwrap();
    let options = options
        .database(&name)
        .options([("role", name.as_str()), ("search_path", "app")]);
    let pool = PgPoolOptions::new()
        .max_connections(2)
        .connect_with(options)
        .await
        .unwrap();
    sqlx::raw_sql("CREATE SCHEMA app; CREATE TABLE _sqlx_migrations AS SELECT 1 AS version")
        .execute(&pool)
        .await
        .unwrap();
    let settings = "SELECT string_agg(name || setting, ',' ORDER BY name) FROM pg_settings WHERE name !~ '^(transaction_|plpgsql)'";
    let before: String = sqlx::raw_sql(settings)
        .fetch_one(&pool)
        .await
        .unwrap()
        .get(0);

    let open = async |schema| {
        Engine::builder(pool.clone())
            .schema(schema)
            .migrate(true)
            .build()
            .await
            .unwrap()
    };
    let (first, second) = (open("Jobs-A").await, open("jobs_b").await);
    let mut listener = sqlx::postgres::PgListener::connect_with(&pool)
        .await
        .unwrap();
    listener.listen("jobs_b").await.unwrap();
    first.enqueue(&job("a").queue("first")).await.unwrap();
    second.enqueue(&job("a").queue("second")).await.unwrap();
    assert_eq!(listener.recv().await.unwrap().payload(), "ready:second");
    drop(listener);
    assert_eq!(second.claim(&Claim::new("first")).await.unwrap(), []);

    // While one engine holds a queue's lock, the other takes the lock of the same name.
    for engine in [&first, &second] {
        engine
            .use_policy(turnwise::policy::Builtin::FairShare)
            .await
            .unwrap();
    }
    let meanwhile = Claim::new("first").eligible(move |_| {
        let second = second.clone();
        async move { second.claim(&Claim::new("first")).await.is_ok() }
    });
    assert_eq!(first.claim(&meanwhile).await.unwrap().len(), 1);

    let strays = "SELECT (SELECT count(*) FROM pg_class WHERE relnamespace::regnamespace::text IN ('public', 'app'))
                       + (SELECT count(*) FROM pg_proc WHERE pronamespace::regnamespace::text IN ('public', 'app'))
                       + (SELECT count(*) FROM _sqlx_migrations)";
    assert_eq!(
        sqlx::raw_sql(strays)
            .fetch_one(&pool)
            .await
            .unwrap()
            .get::<i64, _>(0),
        2,
        "the application's table and its row"
    );
    assert_eq!(
        sqlx::raw_sql(settings)
            .fetch_one(&pool)
            .await
            .unwrap()
            .get::<String, _>(0),
        before
    );
}

#[test]
fn too_many_requirements_are_refused_as_they_are_read() {
    let json = serde_json::json!({"type": "t", "requires": vec!["x"; 17]});
    let refusal = NewTask::from_json(&json.to_string()).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "requires: must be at most 16 capabilities, got `17`"
    );
}
