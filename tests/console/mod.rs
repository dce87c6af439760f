//! The console, in Chromium. Every test serves it under a prefix.

mod actions;
mod alerts;
mod guards;
mod large;
mod prefix;
mod refresh;
mod released;
mod showcase;
mod tasks;
mod tenants;

use reqwest::Method;
use turnwise::{Engine, Task};

use crate::http::{Client, Reply, send};
use crate::support::browser::Browser;
use crate::support::harness::Harness;

/// A browser on one of the console's pages, or on the root for `""`.
async fn visit(engine: &Engine, page: &str) -> (Browser, Client) {
    let api = Client::of(engine);
    (Browser::at(&address(&api, page)).await, api)
}

fn address(api: &Client, page: &str) -> String {
    match page {
        "" => api.url.clone(),
        _ => format!("{}/console/{page}", api.url),
    }
}

/// A page as a browser asks for it.
async fn fetch(api: &Client, page: &str) -> Reply {
    let request = api.request(Method::GET, &format!("/console/{page}"));
    send(request.header("accept", "text/html")).await
}

impl Reply {
    /// The words of a page, with a space for each run of tags.
    fn words(&self) -> String {
        let (_, body) = self.text.split_once("<main").expect(&self.text);
        let texts = body
            .split('<')
            .filter_map(|tag| Some(tag.split_once('>')?.1));
        Vec::from_iter(texts.flat_map(str::split_whitespace)).join(" ")
    }

    #[track_caller]
    fn says(&self, phrase: &str) {
        assert!(
            self.words().contains(phrase),
            "`{phrase}` is not in\n{}",
            self.words()
        );
    }
}

/// Claims and completes up to `max` tasks.
async fn run(engine: &Harness, max: u32) {
    let leases: Vec<_> = engine.take(max).await.iter().map(Task::lease).collect();
    engine.complete_all(&leases).await.unwrap();
}
