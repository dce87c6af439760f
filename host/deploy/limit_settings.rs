//! Changes and lists the limits on queues and task types.

use std::collections::{BTreeMap, BTreeSet};

use super::{Deployment, keys, summarize};
use crate::Result;
use crate::model::{
    Change, EventKind, Invalid, KeySettings, Layer, LimitChange, LimitSettings, LimitSubject,
    Setting,
};
use crate::store::Tx;

impl Deployment {
    pub async fn set_limit(&self, change: &LimitChange) -> Result<LimitSettings> {
        change.validate()?;
        let subject = &change.subject;
        let mut tx = self.store.begin_change().await?;
        tx.set_limits(subject, &change.layered(), change.lasting)
            .await?;
        if let Some((queue, paused)) = subject.queue.as_deref().zip(change.queue_pause()) {
            tx.set_paused(queue, paused).await?;
        }
        let news = keys::describe(&change.settings, change.lasting);
        log(&mut tx, subject, &news).await?;
        let settings = settings_of(&mut tx, subject).await?;
        tx.commit().await?;
        Ok(settings)
    }

    pub async fn clear_limit(&self, subject: &LimitSubject) -> Result<bool> {
        subject.validate()?;
        let mut tx = self.store.begin_change().await?;
        let cleared = tx.clear_limits(subject, None).await?;
        if cleared {
            log(&mut tx, subject, "cleared").await?;
            tx.commit().await?;
        }
        Ok(cleared)
    }
}

/// What bears on `queue`, or everything, by queue and type. A paused queue is listed too.
pub(crate) async fn list_limits(
    tx: &mut Tx<'_>,
    queue: Option<&str>,
) -> Result<Vec<LimitSettings>> {
    let layers = tx.list_limit_layers(queue, None).await?;
    with_pauses(tx, layers, queue).await
}

async fn settings_of(tx: &mut Tx<'_>, subject: &LimitSubject) -> Result<LimitSettings> {
    let queue = subject.queue.as_deref();
    let task_type = subject.task_type.as_deref().unwrap_or_default();
    let layers = tx.list_limit_layers(queue, Some(task_type)).await?;
    let mut listed = with_pauses(tx, layers, queue).await?.into_iter();
    let own = listed.find(|settings| settings.subject() == *subject);
    Ok(own.unwrap_or_else(|| LimitSettings::unset(subject.clone())))
}

async fn with_pauses(
    tx: &mut Tx<'_>,
    mut layers: Vec<Layer>,
    only: Option<&str>,
) -> Result<Vec<LimitSettings>> {
    let mut paused = tx.paused_queues().await?;
    paused.retain(|queue| only.is_none_or(|only| only == queue));
    layers.extend(paused.into_iter().map(|queue| Layer {
        queue: Some(queue),
        key: String::new(),
        setting: Setting::Paused(true),
        expires_at: None,
    }));
    let summaries = summarize(layers).into_iter();
    Ok(summaries.map(LimitSettings::from_layered).collect())
}

/// Makes each subject's lasting limits exactly those of its change.
pub(super) async fn apply(
    tx: &mut Tx<'_>,
    limits: &[LimitChange],
    prune: bool,
) -> Result<Vec<Change>> {
    check_for_manifest(limits)?;
    let mut layers = tx.list_limit_layers(None, None).await?;
    layers.retain(|layer| layer.expires_at.is_none());
    let mut unnamed = BTreeMap::new();
    for stored in summarize(layers) {
        let description = stored.describe();
        unnamed.insert(LimitSettings::from_layered(stored).subject(), description);
    }
    let mut changes = Vec::new();
    for limit in limits {
        let from = unnamed.remove(&limit.subject);
        let to = Some(KeySettings::of(&limit.settings).describe());
        if from != to {
            changes.push(replace(tx, &limit.subject, &limit.settings, from, to).await?);
        }
    }
    if prune {
        for (subject, from) in unnamed {
            changes.push(replace(tx, &subject, &[], Some(from), None).await?);
        }
    }
    Ok(changes)
}

fn check_for_manifest(limits: &[LimitChange]) -> Result<(), Invalid> {
    let mut named = BTreeSet::new();
    for limit in limits {
        limit.validate()?;
        if !named.insert(&limit.subject) || limit.lasting.is_some() {
            let allowed = "named once for a queue, and with no expiry";
            let subject = &limit.subject;
            return Err(Invalid::expected(subject.kind(), allowed, subject));
        }
        if limit.queue_pause().is_some() {
            let problem = "a manifest cannot pause or resume a whole queue";
            return Err(Invalid::new("paused", problem));
        }
    }
    Ok(())
}

async fn replace(
    tx: &mut Tx<'_>,
    subject: &LimitSubject,
    settings: &[Setting],
    from: Option<String>,
    to: Option<String>,
) -> Result<Change> {
    tx.replace_lasting_limits(subject, settings).await?;
    log(tx, subject, to.as_deref().unwrap_or("cleared")).await?;
    Ok(Change {
        kind: "limit",
        // A queue's own limit has the queue in its name.
        queue: subject.task_type.as_ref().and(subject.queue.clone()),
        name: subject.to_string(),
        from,
        to,
    })
}

pub(super) async fn log(tx: &mut Tx<'_>, subject: &LimitSubject, news: &str) -> Result<()> {
    let (queue, reason) = (subject.queue.as_deref(), format!("{subject}: {news}"));
    let logged = tx.log_event(EventKind::LimitsChanged, queue, &reason);
    Ok(logged.await?)
}
