//! What a worker may send with a heartbeat or an outcome.

use serde::Deserialize;
use utoipa::ToSchema;

use crate::http::fields::Field;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LeaseRequest {
    /// From the claim.
    #[serde(default)]
    #[schema(value_type = String, format = Uuid, required = true)]
    pub execution_id: Field,
    /// A snooze: the task is ready only after this long. Default: it returns to its place.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "30s")]
    pub delay: Field,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CompleteRequest {
    /// From the claim.
    #[serde(default)]
    #[schema(value_type = String, format = Uuid, required = true)]
    pub execution_id: Field,
    /// What the execution cost, in a unit of your own. Governors are shown it. Default: 1.
    #[serde(default)]
    #[schema(value_type = Option<u64>)]
    pub cost: Field,
    /// What the work gave: any JSON, within the limits of a payload.
    #[serde(default)]
    #[schema(value_type = Option<Value>)]
    pub result: Field,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct HeartbeatRequest {
    /// From the claim.
    #[serde(default)]
    #[schema(value_type = String, format = Uuid, required = true)]
    pub execution_id: Field,
    /// How long the lease is to last from now. Default: as long as the claim asked for.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "30s")]
    pub lease: Field,
    /// How far the work has come: any JSON of at most 8 KiB.
    #[serde(default)]
    #[schema(value_type = Option<Value>)]
    pub progress: Field,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FailRequest {
    /// From the claim.
    #[serde(default)]
    #[schema(value_type = String, format = Uuid, required = true)]
    pub execution_id: Field,
    /// What the execution cost, in a unit of your own. Governors are shown it. Default: 1.
    #[serde(default)]
    #[schema(value_type = Option<u64>)]
    pub cost: Field,
    /// What went wrong. It is cleaned and cut to size, never refused.
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    pub error: Field,
    /// A short label for the retry policy.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "rate-limited")]
    pub error_kind: Field,
    /// Asks the retry policy for this delay: a duration, or a number of seconds.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "30s")]
    pub retry_after: Field,
    /// Parks the task without asking the retry policy.
    #[serde(default)]
    #[schema(value_type = Option<bool>)]
    pub permanent: Field,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OutcomesRequest {
    /// Recorded in one transaction. A lost lease affects no other item.
    #[serde(default)]
    #[schema(value_type = Vec<OutcomeItem>, required = true)]
    pub outcomes: Field,
}

/// One outcome. Each optional field counts only for the outcomes whose own routes take it.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OutcomeItem {
    #[serde(default)]
    #[schema(value_type = i64, minimum = 1, required = true)]
    pub id: Field,
    #[serde(default)]
    #[schema(value_type = String, format = Uuid, required = true)]
    pub execution_id: Field,
    #[serde(default)]
    #[schema(value_type = OutcomeName, required = true)]
    pub outcome: Field,
    /// What the work gave: any JSON, within the limits of a payload.
    #[serde(default)]
    #[schema(value_type = Option<Value>)]
    pub result: Field,
    /// A snooze: the task is ready only after this long. Default: it returns to its place.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "30s")]
    pub delay: Field,
    /// What the execution cost, in a unit of your own. Governors are shown it. Default: 1.
    #[serde(default)]
    #[schema(value_type = Option<u64>)]
    pub cost: Field,
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    pub error: Field,
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    pub error_kind: Field,
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "30s")]
    pub retry_after: Field,
    #[serde(default)]
    #[schema(value_type = Option<bool>)]
    pub permanent: Field,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum OutcomeName {
    Complete,
    Fail,
    Release,
}
