//! Who may act, bad input, and users' text.

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use reqwest::Method;
use serde_json::json;
use tokio::net::TcpListener;
use turnwise::http::Api;
use turnwise::{Failure, KeyChange, NewSchedule, NewTask, Payload, TaskState};

use super::{address, fetch, visit};
use crate::http::{Client, send};
use crate::support::browser::Browser;
use crate::support::harness::{Harness, job};

const ACTIONS: [&str; 18] = [
    "set-key?key=acme&paused=true",
    "clear-key?key=acme",
    "set-limit?queue=default&max_running=1",
    "clear-limit?queue=default",
    "resume?queue=default&key=acme",
    "pause-queue?queue=default&paused=true",
    "bind?policy=fair-share",
    "roll-back?slot=fairness",
    "unbind?slot=fairness",
    "set-schedule?name=s&cron=@daily&task={}",
    "pause-schedule?name=s&paused=true",
    "delete-schedule?name=s",
    "close-batch?id=1",
    "cancel-batch?id=1",
    "cancel?id=1",
    "redrive?id=1",
    "cancel-all?key=acme&up_to=9",
    "redrive-all?key=acme&up_to=9",
];

fn guarded(engine: &Harness) -> Client {
    let api = Api::new(engine.engine.clone()).admin_token("admin");
    Client::serving(api.viewer_token("view").worker_token("work"))
}

/// Something on every page, named `name`. Returns the pages.
async fn furnish(engine: &Harness, name: &str) -> Vec<String> {
    let batch = engine.open_batch(None).await.unwrap().id;
    let json = Payload::new(name).unwrap();
    let task = NewTask::new(name)
        .fairness_key(name)
        .flow(name)
        .payload(json.clone());
    let failure = Failure::new(name).permanent();
    engine.failed(task.clone().batch(batch), failure).await;
    engine.fill(task.clone().queue(name), 2).await;
    engine
        .set_key(&KeyChange::new(name).attributes(json))
        .await
        .unwrap();
    engine
        .set_schedule(&NewSchedule::new(name, "@daily", task))
        .await
        .unwrap();
    engine.upkeep().await.unwrap();
    let name = String::from_iter(form_urlencoded::byte_serialize(name.as_bytes()));
    let pages = format!(
        "overview tenants?search={name} tenant?queue={name}&key={name} tasks?key={name} task?id=1 queues \
         queue?queue={name} batches batch?id=1 schedules policies events confirm-cancel?key={name}"
    );
    pages.split(' ').map(Into::into).collect()
}

#[tokio::test]
async fn only_an_admin_on_the_consoles_own_page_may_act() {
    let engine = Harness::new().await;
    let pages = furnish(&engine, "acme").await;
    let api = guarded(&engine);
    let events = engine.events(0, 1000).await.unwrap();
    for action in ACTIONS {
        let path = format!("/console/{action}");
        for (token, site, status) in [
            ("view", "same-origin", 403),
            ("work", "same-origin", 403),
            ("wrong", "same-origin", 401),
            ("admin", "cross-site", 403),
            ("admin", "same-site", 403),
        ] {
            let request = api.request(Method::POST, &path).bearer_auth(token);
            let reply = send(request.header("sec-fetch-site", site)).await;
            assert_eq!(reply.status, status, "{action} with {token} from {site}");
        }
        let by_link = send(api.request(Method::GET, &path).bearer_auth("admin")).await;
        assert_eq!(by_link.status, 405, "{action}");
    }
    assert_eq!(engine.events(0, 1000).await.unwrap(), events);

    for page in pages {
        let path = format!("/console/{page}");
        let with = async |token| send(api.request(Method::GET, &path).bearer_auth(token)).await;
        assert_eq!(with("work").await.status, 403, "{page}");
        let seen = with("view").await;
        assert_eq!(seen.status, 200, "{page}");
        for control in ["method=\"post\"", "popovertarget", "confirm-"] {
            assert!(
                !seen.text.contains(control),
                "a viewer has {control} on {page}"
            );
        }
    }
}

#[tokio::test]
async fn a_browser_that_is_signed_in_acts_but_not_for_another_site() {
    let engine = Harness::new().await;
    let id = engine.fill(job("acme"), 1).await[0];
    let api = guarded(&engine);
    let page = address(&api, &format!("task?id={id}"));
    let mut browser = Browser::at(&page.replace("://", "://me:admin@")).await;

    let action = address(&api, &format!("cancel?id={id}"));
    let form =
        format!("<main><form method=post action='{action}'><button>Go</button></form></main>");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let other_site = format!("http://{}", listener.local_addr().unwrap());
    let app = Router::new().route("/", get(async move || Html(form)));
    tokio::spawn(axum::serve(listener, app).into_future());
    browser.open(&other_site).await;
    browser.follow("Go").await;
    browser
        .shows(&["Not allowed", "the console's own pages"])
        .await;
    assert_eq!(
        browser.eval("getComputedStyle(document.body).margin").await,
        "0px"
    );
    assert_eq!(engine.task(id).await.unwrap().state, TaskState::Ready);

    browser.open(&page.replace("://", "://me:admin@")).await;
    browser.click("Cancel task").await;
    browser.click("Cancel task").await;
    browser.wait_for("Cancelled job").await;
    assert_eq!(browser.faults, [""; 0]);

    let refused = fetch(&api, "overview").await;
    assert_eq!(refused.status, 401);
    assert!(
        refused.headers["www-authenticate"]
            .to_str()
            .unwrap()
            .starts_with("Basic")
    );
    assert_eq!(refused.headers["content-type"], "text/html; charset=utf-8");
    refused.says("Sign in to Turnwise give the admin token or the viewer token");
}

#[tokio::test]
async fn a_bad_filter_or_form_says_what_is_wrong_and_changes_nothing() {
    let engine = Harness::new().await;
    engine.fill(job("acme"), 2).await;
    let api = Client::of(&engine);
    for (page, status, cause) in [
        ("tasks?state=lost", 400, "state: must be one of ready"),
        (
            "tasks?tenant=acme",
            400,
            "tenant: there is no such field here, only state, queue, key",
        ),
        ("tasks?key=a&key=b", 400, "key: is given twice"),
        ("tasks?batch=one", 400, "batch: must be a whole number"),
        ("tasks?queue=a%00", 400, "queue:"),
        ("tenants?sort=luck", 400, "sort: must be one of"),
        ("tenants?page=0", 400, "page: must be a whole number from 1"),
        ("tenants?page=999999&search=%FF%00", 200, "No such tenant"),
        ("tenant?queue=default", 400, "key: is required"),
        ("tenant?queue=default&key=%00", 400, "key:"),
        ("queue?queue=%00", 400, "queue:"),
        ("task?id=99", 404, "99"),
        (
            "task?id=99999999999999999999",
            400,
            "id: must be a whole number",
        ),
        ("batch?id=7", 404, "7"),
        ("schedules?after=%00", 400, "after:"),
        ("events?kind=news", 400, "kind: must be"),
        (
            "events?before=-9223372036854775808",
            200,
            "No event matches",
        ),
    ] {
        let reply = fetch(&api, page).await;
        assert_eq!(reply.status, status, "{page}: {}", reply.words());
        reply.says(cause);
    }
    for (action, form, cause) in [
        ("set-key?key=acme", "paused=true&weight=0", "weight:"),
        (
            "set-key?key=acme",
            "paused=true&for=soon",
            "for: must be a duration",
        ),
        (
            "set-key?key=acme",
            "flow_max_running=-1",
            "flow_max_running: must be",
        ),
        ("set-key?key=acme", "weight=&rate=", "name at least one"),
        ("cancel-all?up_to=9", "", "unless there is a filter"),
        (
            "cancel-all?up_to=9&queue=default",
            "tenant=globex",
            "no such field",
        ),
        (
            "cancel-all?queue=default&up_to=9&counted=1",
            "",
            "2 tasks match by now",
        ),
        ("redrive?id=1", "", "is ready, so it cannot be redriven"),
        ("bind?policy=fair-share", "config={", "config:"),
    ] {
        let request = api.request(Method::POST, &format!("/console/{action}"));
        let reply = send(request.header("sec-fetch-site", "same-origin").body(form)).await;
        reply.problem(400, cause);
    }
    assert!(engine.events(0, 10).await.unwrap().is_empty());
    assert_eq!(engine.take(5).await.len(), 2);
}

#[tokio::test]
async fn a_browser_shows_users_text_as_text_on_every_page_and_wraps_it_on_a_phone() {
    let engine = Harness::new().await;
    let name = format!(
        r#""'><img src=x><script>alert(1)</script>{}"#,
        "w".repeat(80)
    );
    let pages = furnish(&engine, &name).await;
    let (mut browser, api) = visit(&engine, "").await;
    browser.resize(390, 800).await;
    for page in pages {
        browser.open(&address(&api, &page)).await;
        if !["batches", "policies", "events"].contains(&page.as_str()) {
            browser.shows(&[&name]).await;
        }
        let found = "[document.images.length, document.scripts.length, document.documentElement.scrollWidth]";
        assert_eq!(browser.eval(found).await, json!([0, 1, 390]), "{page}");
    }
    assert_eq!(browser.faults, [""; 0]);
}

#[tokio::test]
async fn a_browser_without_scripts_can_act_too() {
    let engine = Harness::new().await;
    engine.fill(job("acme"), 1).await;
    let (mut browser, api) = visit(&engine, "").await;
    browser
        .call(
            "Emulation.setScriptExecutionDisabled",
            json!({"value": true}),
        )
        .await;
    browser
        .open(&address(&api, "tenant?queue=default&key=acme"))
        .await;
    browser.click("Pause").await;
    browser.follow("Pause").await;
    assert_eq!(browser.text_of("h1").await, "Paused acme.");
    browser.follow("Go on").await;
    browser.shows(&["It is paused."]).await;
}
