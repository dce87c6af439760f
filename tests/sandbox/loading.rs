//! What loads, and why the rest does not.

use turnwise::policy::{
    Fault, Interface, PolicyError, Sandbox, SandboxLimits, Schedule, Verdict, digest,
};

use super::{NOW, SANDBOX, batch, component, failure, policy, round, wasm};

/// A component that has `body`, and exports an empty instance under each of these names.
fn exporting(names: &[&str], body: &str) -> Vec<u8> {
    let export = |name| format!(r#"(export "turnwise:policy/{name}" (instance $empty))"#);
    let exports: String = names.iter().map(export).collect();
    wat::parse_str(format!("(component {body} (instance $empty) {exports})")).unwrap()
}

#[test]
fn a_file_that_is_no_policy_is_refused_with_the_reason() {
    let refusal = |wasm: &[u8]| SANDBOX.compile(wasm).unwrap_err();
    assert_eq!(refusal(b""), PolicyError::NotWasm);
    assert_eq!(refusal(b"(component)"), PolicyError::NotWasm);
    assert_eq!(
        refusal(&wat::parse_str("(module)").unwrap()),
        PolicyError::CoreModule
    );
    assert!(matches!(
        refusal(&wasm("php-compat")[..5000]),
        PolicyError::Invalid(_)
    ));
    assert_eq!(
        refusal(&exporting(&["setup@0.1.0"], "")),
        PolicyError::NoInterface
    );
    assert_eq!(
        refusal(&exporting(&["ordering@0.1.0", "retry@0.1.0"], "")).to_string(),
        "the component exports ordering and retry; a policy exports only one"
    );
    assert_eq!(
        refusal(&exporting(&["retry@0.2.0"], "")).to_string(),
        "built for version 0.2.0 of turnwise:policy; this host accepts 0.1.0"
    );
    assert_eq!(
        refusal(&exporting(
            &["retry@0.1.0"],
            r#"(import "acme:billing/plans" (instance))"#
        )),
        PolicyError::ForbiddenImport("acme:billing/plans".into())
    );
}

#[test]
fn a_component_over_the_size_limit_is_refused() {
    let mut limits = SandboxLimits::default();
    limits.component_bytes = 1000;
    let error = Sandbox::new(limits)
        .unwrap()
        .compile(&wasm("php-compat"))
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "the component is larger than the limit of 1000 bytes"
    );
}

#[tokio::test]
async fn a_missing_function_or_a_changed_record_is_refused() {
    let refusal = async |wasm: &[u8]| {
        SANDBOX
            .compile(wasm)
            .unwrap()
            .configure("{}")
            .await
            .unwrap_err()
    };
    assert_eq!(
        refusal(&exporting(&["retry@0.1.0"], "")).await,
        PolicyError::WrongExport("`setup.configure`: not exported".into())
    );

    let mut renamed = wasm("guests/reverse");
    while let Some(at) = renamed.windows(8).position(|bytes| bytes == b"ready-at") {
        renamed[at..at + 8].copy_from_slice(b"ready-by");
    }
    let error = refusal(&renamed).await.to_string();
    assert!(
        error.contains("`ordering.order`") && error.contains("ready-by"),
        "{error}"
    );
}

#[tokio::test]
async fn memories_and_tables_count_against_one_limit() {
    for too_much in ["(memory 1500) (memory 1500)", "(table 100000000 funcref)"] {
        let body = format!("(core module $m {too_much}) (core instance (instantiate $m))");
        let component = SANDBOX
            .compile(&exporting(&["retry@0.1.0"], &body))
            .unwrap();
        let error = component.configure("{}").await.unwrap_err();
        assert_eq!(error, PolicyError::Start(Fault::OutOfMemory), "{too_much}");
    }
}

#[tokio::test]
async fn a_stock_wasip2_guest_runs_deterministically_with_nothing_granted() {
    let order = async || {
        policy("guests/stock-wasip2", "{}")
            .await
            .order(&batch(&[0; 50]))
            .await
    };
    assert_eq!(order().await.unwrap(), order().await.unwrap());

    let chatty = component("guests/stock-wasip2")
        .configure(r#"{"chatty": true}"#)
        .await;
    assert_eq!(chatty.unwrap_err(), PolicyError::Start(Fault::OutOfFuel));
}

#[tokio::test]
async fn cached_code_is_kept_in_the_given_folder_and_runs() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("not/yet/made");
    for _ in 0..2 {
        let sandbox = Sandbox::with_cache(SandboxLimits::default(), &cache).unwrap();
        let policy = sandbox
            .compile(&wasm("guests/reverse"))
            .unwrap()
            .configure("{}")
            .await
            .unwrap();
        assert_eq!(policy.order(&batch(&[0; 3])).await.unwrap(), [2, 1, 0]);
        assert!(cache.join("modules").read_dir().unwrap().next().is_some());
    }
}

#[test]
fn a_digest_is_the_sha256_of_the_bytes() {
    assert_eq!(
        digest(b"abc"),
        "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
    assert_eq!(
        component("php-compat").digest(),
        digest(&wasm("php-compat"))
    );
}

#[tokio::test]
async fn a_component_that_hoards_handles_does_not_start() {
    let hoard = r#"
        (type $thing (resource (rep i32)))
        (core func $new (canon resource.new $thing))
        (core module $hoarder
            (import "things" "new" (func $new (param i32) (result i32)))
            (func $hoard (loop (drop (call $new (i32.const 0))) (br 0)))
            (start $hoard))
        (core instance (instantiate $hoarder (with "things" (instance (export "new" (func $new))))))"#;
    let hoarder = SANDBOX.compile(&exporting(&["retry@0.1.0"], hoard));
    let error = hoarder.unwrap().configure("{}").await.unwrap_err();
    assert!(error.to_string().contains("handle limit"), "{error}");
}

#[tokio::test]
async fn components_built_for_release_0_1_still_decide() {
    let released = async |interface: Interface| {
        policy(&format!("fixtures/released/0.1/{interface}"), "{}").await
    };

    let ordering = released(Interface::Ordering).await;
    assert_eq!(ordering.window_for(2).await.unwrap().size, 20);
    assert_eq!(ordering.order(&batch(&[0, 0, 1])).await.unwrap(), [0, 2, 1]);

    let sharing = released(Interface::Sharing).await;
    assert_eq!(sharing.breadth(3).await, Ok(3));
    let grants = sharing.share(&round(3, &[1, 2])).await.unwrap();
    assert_eq!([grants[0].tasks, grants[1].tasks], [1, 2]);

    let verdicts = released(Interface::Retry)
        .await
        .decide(NOW, &[failure("a")])
        .await
        .unwrap();
    let schedule = Schedule {
        retry_at: NOW + 1000,
        expires_at: Some(NOW + 86_400_000),
    };
    assert_eq!(verdicts, [Verdict::Retry(schedule)]);
}
