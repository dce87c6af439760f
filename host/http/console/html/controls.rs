//! Pauses, caps and rates: how they show, and the forms that change them.

use maud::{Markup, html};

use super::forms::{Dialog, input};
use super::parts::{Tone, badge};
use crate::http::console::Visit;
use crate::http::console::link::Link;
use crate::model::{KeySettings, LimitSettings, Rate};

pub const HOW_LIMITS_CHANGE: &str = "A blank field keeps its value, and “none” lifts a limit. \
    With a duration, the earlier values return by themselves.";

pub fn key_badges(settings: &KeySettings) -> Markup {
    html! {
        (badges(settings.paused, settings.max_running, settings.rate))
        @if let Some(cap) = settings.flow_max_running { (badge(Tone::Plain, &format!("flow cap {cap}"))) }
    }
}

pub fn limit_badges(limit: &LimitSettings) -> Markup {
    badges(limit.paused, limit.max_running, limit.rate)
}

fn badges(paused: Option<bool>, cap: Option<u32>, rate: Option<Rate>) -> Markup {
    html! {
        @if paused == Some(true) { (badge(Tone::Warning, "paused")) }
        @if let Some(cap) = cap { (badge(Tone::Plain, &format!("cap {cap}"))) }
        @if let Some(rate) = rate { (badge(Tone::Plain, &format!("rate {rate}"))) }
    }
}

/// What stored settings say by undoing a wider one.
pub fn lifted_badges(paused: Option<bool>, unlimited: &[String]) -> Markup {
    html! {
        @if paused == Some(false) { (badge(Tone::Plain, "not paused")) }
        @for field in unlimited { (badge(Tone::Plain, &format!("no {field}"))) }
    }
}

pub fn throttle_fields() -> Markup {
    html! {
        (input("Most running", "max_running", "10, or none"))
        (input("Rate", "rate", "100/m, or none"))
    }
}

pub fn duration_field() -> Markup {
    input("For", "for", "30m; blank is for good")
}

/// Resumes a key or a type, or asks for how long to pause it.
pub fn pause_or_resume(visit: &Visit, set: &Link, subject: &str, is_paused: bool) -> Markup {
    if is_paused {
        return visit.button(set.clone().renamed("resume"), "Resume");
    }
    visit.dialog(Dialog {
        action: set.clone().with("paused", true),
        label: "Pause",
        title: &format!("Pause {subject}"),
        note: "None of its tasks starts on this queue. Those that are running go on.",
        fields: duration_field(),
        verb: "Pause",
    })
}
