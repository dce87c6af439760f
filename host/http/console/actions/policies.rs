//! Binding a policy, and taking one back.

use crate::admin::{RollBackPolicy, UnbindPolicy, UsePolicy};
use crate::http::console::html::Page;
use crate::http::console::link::Link;
use crate::http::console::visit::missing;
use crate::http::console::{Named, Visit, action};
use crate::http::problem::Problem;
use crate::model::{Binding, Payload};

const SLOT_FIELDS: &[&str] = &["slot", "queue", "governor", "revision"];

pub fn routes() -> Vec<Named> {
    vec![
        action(("bind", &["policy", "queue", "config"]), bind),
        action(("roll-back", SLOT_FIELDS), roll_back),
        action(("unbind", SLOT_FIELDS), unbind),
    ]
}

async fn bind(visit: Visit) -> Result<Page, Problem> {
    let config = visit.parse_with("config", |json| Payload::from_json(json))?;
    let request = UsePolicy {
        policy: visit.required("policy")?,
        component: None,
        queue: visit.text("queue"),
        config: config.map_or_else(|| Payload::from_json("{}"), Ok)?,
        max_stall_s: None,
        no_check: false,
    };
    Ok(done("Bound", &visit.send(&request).await?))
}

async fn roll_back(visit: Visit) -> Result<Page, Problem> {
    let request = RollBackPolicy {
        slot: visit.parse("slot")?.ok_or_else(|| missing("slot"))?,
        governor: visit.text("governor"),
        queue: visit.text("queue"),
        revision: visit.number("revision")?,
    };
    Ok(done("Rolled back to", &visit.send(&request).await?))
}

async fn unbind(visit: Visit) -> Result<Page, Problem> {
    let request = UnbindPolicy {
        slot: visit.parse("slot")?.ok_or_else(|| missing("slot"))?,
        governor: visit.text("governor"),
        queue: visit.text("queue"),
        revision: visit.number("revision")?,
    };
    Ok(done("Went back to", &visit.send(&request).await?))
}

fn done(verb: &str, binding: &Binding) -> Page {
    let name = binding.name.as_deref().unwrap_or("the default");
    let scope = binding.queue.as_deref().unwrap_or("every queue");
    Page::done(&format!("{verb} {name} on {scope}."), &Link::to("policies"))
}
