//! Filters, and the buttons and dialogs of actions. A viewer gets none of the last two.

use maud::{Markup, html};

use super::format::Text;
use crate::http::console::Visit;
use crate::http::console::link::Link;
use crate::http::console::palette::fingerprint;

pub fn input(label: &str, name: &str, hint: &str) -> Markup {
    html! { label { span { (label) } input name=(name) placeholder=(hint) autocomplete="off" autocapitalize="off"; } }
}

pub fn text_area(label: &str, name: &str, hint: &str) -> Markup {
    html! { label.whole { span { (label) } textarea name=(name) placeholder=(hint) rows="3" spellcheck="false" {} } }
}

/// Each choice is a value and its label.
pub fn select<'a>(
    (label, name): (&str, &str),
    chosen: Option<&str>,
    choices: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Markup {
    html! {
        label {
            span { (label) }
            select name=(name) {
                @for (value, text) in choices { option value=(value) selected[chosen == Some(value)] { (Text(text)) } }
            }
        }
    }
}

/// A form that puts its `fields`, which are labels and names, in this page's URL beside those that are `kept`.
pub fn filters(here: &Link, kept: &[&str], fields: &[(&str, &str)]) -> Markup {
    html! {
        form.filters action=(here.name) role="search" {
            @for name in kept {
                @if let Some(value) = here.get(name) { input type="hidden" name=(name) value=(value); }
            }
            @for (label, name) in fields {
                label { span { (label) } input type="search" name=(name) value=[here.get(name)] autocapitalize="off"; }
            }
            button { "Filter" }
        }
    }
}

/// An action that asks before it is sent.
pub struct Dialog<'a> {
    pub action: Link,
    /// On the button that opens it.
    pub label: &'a str,
    pub title: &'a str,
    pub note: &'a str,
    pub fields: Markup,
    /// On the button that sends it.
    pub verb: &'a str,
}

impl Visit {
    /// An action that is easy to undo, and so is sent at once.
    pub fn button(&self, action: Link, label: &str) -> Markup {
        html! { @if self.may_act() { form method="post" action=(action) { button { (label) } } } }
    }

    pub fn dialog(&self, dialog: Dialog) -> Markup {
        let id = format!("d{:x}", fingerprint((&dialog.action, dialog.label)));
        let only_confirms = dialog.fields.0.is_empty();
        html! {
            @if self.may_act() {
                button type="button" popovertarget=(id) { (dialog.label) }
                form.dialog id=(id) popover role="dialog" aria-label=(Text(dialog.title)) method="post" action=(dialog.action) {
                    h2 { (Text(dialog.title)) }
                    p.note { (dialog.note) }
                    div.fields { (dialog.fields) }
                    p.refusal role="alert" {}
                    div.actions {
                        button type="button" popovertarget=(id) popovertargetaction="hide" { "Close" }
                        button class=(if only_confirms { "danger" } else { "primary" }) { (dialog.verb) }
                    }
                }
            }
        }
    }

    /// An action that is hard to undo, and so asks first.
    pub fn confirm(&self, action: Link, verb: &str, question: &str, note: &str) -> Markup {
        self.dialog(Dialog {
            action,
            label: verb,
            title: question,
            note,
            fields: html! {},
            verb,
        })
    }
}
