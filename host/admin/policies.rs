//! Storing and binding policies, taking them back, and their history.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::wire::base64_text;
use super::{Paged, Request, last_of_full, page_size};
use crate::model::{Binding, HostPolicy, Invalid, Payload, PolicySlot, PolicySource};
use crate::policy::Builtin;
use crate::{Engine, Result};

/// Binds a policy on every host.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UsePolicy {
    /// A built-in's name or a stored component's digest, unless `component` is given.
    #[schema(example = "fair-share")]
    pub policy: String,
    /// The operator's own component.
    pub component: Option<Upload>,
    /// This queue alone. Default: the whole deployment.
    pub queue: Option<String>,
    /// Default: `{}`.
    #[serde(default = "empty_config")]
    #[schema(value_type = Value)]
    pub config: Payload,
    /// For how many seconds it may keep a key from starting. Default: the deployment's `max_stall`.
    pub max_stall_s: Option<u64>,
    /// Binds it even if it faults on generated inputs or the keys' attributes.
    #[serde(default)]
    pub no_check: bool,
}

/// A component that comes with a request. Whoever runs a request never opens a path in it.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    /// What operators see it as.
    pub name: String,
    /// Its bytes; base64 in JSON.
    #[serde(with = "base64_text")]
    #[schema(value_type = String, format = Byte)]
    pub wasm: Arc<[u8]>,
}

impl Request for UsePolicy {
    type Reply = Binding;

    async fn run(&self, engine: &Engine) -> Result<Binding> {
        let source = source(&self.policy, self.component.as_ref(), engine).await?;
        let max_stall = self.max_stall_s.map(Duration::from_secs);
        engine
            .use_policy(PolicySource {
                queue: self.queue.clone(),
                max_stall,
                checked: !self.no_check,
                ..source.config(self.config.as_json())
            })
            .await
    }
}

pub(super) fn empty_config() -> Payload {
    Payload::from_json("{}").unwrap_or_default()
}

/// The component that came with the request, or else the built-in or the stored one that `policy` names.
pub(super) async fn source(
    policy: &str,
    upload: Option<&Upload>,
    engine: &Engine,
) -> Result<PolicySource> {
    if let Some(upload) = upload {
        return Ok(PolicySource::new(&upload.name, upload.wasm.clone()));
    }
    if let Some(builtin) = Builtin::from_name(policy) {
        return Ok(builtin.into());
    }
    engine.deployment().uploaded(policy).await?.ok_or_else(|| {
        let names: Vec<_> = Builtin::ALL.iter().map(|builtin| builtin.name()).collect();
        let names = names.join(", ");
        let allowed = format_args!("a stored component's digest, or one of {names}");
        Invalid::expected("policy", allowed, policy).into()
    })
}

/// Stores a component, so that it can be bound by its digest.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoreComponent {
    /// What operators will see it as.
    pub name: Option<String>,
    /// Its bytes; base64 in JSON.
    #[serde(with = "base64_text")]
    pub wasm: Arc<[u8]>,
}

/// A component that can be bound.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct StoredComponent {
    /// What to give as `policy`.
    pub digest: String,
    /// `ordering`, `sharing`, `retry` or `governing`.
    pub interface: String,
}

impl Request for StoreComponent {
    type Reply = StoredComponent;

    async fn run(&self, engine: &Engine) -> Result<StoredComponent> {
        let (name, wasm) = (self.name.as_deref(), self.wasm.clone());
        let component = engine.deployment().upload(name, wasm).await?;
        Ok(StoredComponent {
            digest: component.digest().into(),
            interface: component.interface().as_str().into(),
        })
    }
}

/// Returns a slot to what it held before its last change.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RollBackPolicy {
    /// Which policy.
    pub slot: PolicySlot,
    /// Which governor, if there are several.
    pub governor: Option<String>,
    /// This queue's own. Default: the deployment's.
    pub queue: Option<String>,
    /// Changes nothing unless the slot's binding still has this revision.
    pub revision: Option<i64>,
}

impl Request for RollBackPolicy {
    type Reply = Binding;

    async fn run(&self, engine: &Engine) -> Result<Binding> {
        engine
            .deployment()
            .roll_back(
                self.queue.as_deref(),
                self.slot,
                self.governor.as_deref(),
                self.revision,
            )
            .await
    }
}

/// Returns a queue's slot to the deployment's policy, or the deployment's to the built-in one.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UnbindPolicy {
    /// Which policy.
    pub slot: PolicySlot,
    /// Which governor, if there are several.
    pub governor: Option<String>,
    /// This queue's own. Default: the deployment's.
    pub queue: Option<String>,
    /// Changes nothing unless the slot's binding still has this revision.
    pub revision: Option<i64>,
}

impl Request for UnbindPolicy {
    type Reply = Binding;

    async fn run(&self, engine: &Engine) -> Result<Binding> {
        engine
            .deployment()
            .unbind(
                self.queue.as_deref(),
                self.slot,
                self.governor.as_deref(),
                self.revision,
            )
            .await
    }
}

/// Lists the policies in force.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListPolicies {}

/// What is bound, and what runs.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Policies {
    /// The deployment's, then those of single queues.
    pub policies: Vec<Binding>,
    /// What each running host has reached.
    pub hosts: Vec<HostPolicy>,
}

impl Request for ListPolicies {
    type Reply = Policies;

    async fn run(&self, engine: &Engine) -> Result<Policies> {
        Ok(Policies {
            policies: engine.policies().await?,
            hosts: engine.hosts().await?,
        })
    }
}

/// Lists the changes of policy.
#[derive(Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PolicyHistory {
    /// Only the changes that bear on this queue.
    pub queue: Option<String>,
    /// Only later revisions than this.
    pub after: Option<i64>,
    /// The most changes to return. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

/// A page of changes of policy.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct HistoryPage {
    /// Oldest first.
    pub changes: Vec<Binding>,
    /// Where the next page starts; none after the last.
    pub after: Option<i64>,
}

impl Request for PolicyHistory {
    type Reply = HistoryPage;

    async fn run(&self, engine: &Engine) -> Result<HistoryPage> {
        let limit = page_size(self.limit)?;
        let changes = engine
            .history_page(self.queue.as_deref(), self.after.unwrap_or(0), Some(limit))
            .await?;
        let after = last_of_full(&changes, limit).map(|last| last.revision);
        Ok(HistoryPage { changes, after })
    }
}

impl Paged for PolicyHistory {
    fn next_page(self, reply: &HistoryPage) -> Option<Self> {
        let after = Some(reply.after?);
        Some(Self { after, ..self })
    }
}
