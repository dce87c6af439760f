//! What the dashboard of release 0.1 showed, which the overview still does.

use tokio::process::Command;
use turnwise::http::Api;
use turnwise::{Failure, NewTask};

use crate::http::Client;
use crate::support::harness::{Harness, job};

/// The document once it has loaded, and the browser's log.
async fn browse(url: &str) -> (String, String) {
    let profile = tempfile::tempdir().unwrap();
    let output = Command::new("chromium")
        .args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--enable-logging=stderr",
            "--dump-dom",
        ])
        .args(["--no-proxy-server", "--disable-background-networking"])
        .arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(url)
        .kill_on_drop(true)
        .output()
        .await
        .expect("this needs chromium, which scripts/test installs");
    let [dom, log] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{log}");
    (dom, log)
}

async fn run_all(engine: &Harness) {
    let leases: Vec<_> = engine
        .take(1000)
        .await
        .iter()
        .map(|task| task.lease())
        .collect();
    engine.complete_all(&leases).await.unwrap();
    engine.upkeep().await.unwrap();
}

#[tokio::test]
async fn a_browser_with_the_admin_token_sees_the_state_and_users_text_as_text() {
    const MARKUP: &str = r#""><img src=x><script>document.title='changed'</script>"#;
    let engine = Harness::fair().await;
    engine.fill(job("acme"), 30).await;
    engine.fill(job("globex"), 10).await;
    run_all(&engine).await;
    engine
        .failed(NewTask::new(MARKUP), Failure::new(MARKUP).permanent())
        .await;
    engine.fill(job("initech").queue(MARKUP), 1234).await;
    let claim = turnwise::Claim::new(MARKUP);
    engine
        .complete(engine.claim(&claim).await.unwrap()[0].lease())
        .await
        .unwrap();
    engine.upkeep().await.unwrap();
    engine.advance(125).await;

    let api = Client::serving(Api::new(engine.clone()).admin_token("secret"));
    let (dom, log) = browse(&api.url.replace("://", "://admin:secret@")).await;
    for shown in [
        "<title>Turnwise</title>",
        ">initech<",
        ">1,233<",
        ">2m 5s<",
        "acme 73%",
        "globex 24%",
        "<rect class=\"key0\"",
        ">fair-share<",
        r#">"&gt;&lt;img src=x&gt;&lt;script&gt;document.title='changed'&lt;/script&gt;</td>"#,
        "aria-label=\"&quot;",
    ] {
        assert!(dom.contains(shown), "`{shown}` is not in {dom}");
    }
    assert!(!log.contains("Content Security Policy"), "{log}");
}

#[tokio::test]
async fn the_page_allows_no_script_and_does_not_grow_with_the_keys() {
    let engine = Harness::new().await;
    let tasks = |count| {
        (0..count)
            .map(|n| job(&format!("k{n}")))
            .collect::<Vec<_>>()
    };
    engine.enqueue_all(&tasks(1000)).await.unwrap();
    run_all(&engine).await;
    engine.enqueue_all(&tasks(20_000)).await.unwrap();

    let page = Client::of(&engine).get("").await;
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"));
    assert!(
        page.text.contains(">20,000<") && page.text.contains("other keys 99%"),
        "{}",
        page.text
    );
    assert!(page.text.len() < 20_000, "{} bytes", page.text.len());
}
