//! Components, and the policies that are bound.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use crate::admin::{
    HistoryPage, ListPolicies, Policies, PolicyHistory, RollBackPolicy, StoreComponent,
    StoredComponent, UnbindPolicy, UsePolicy,
};
use crate::http::operator::Operator;
use crate::http::request::{JsonBody, JsonWithComponent, Query, WasmBody};
use crate::model::Binding;

/// A WebAssembly component.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes a body")]
struct Wasm(Vec<u8>);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct UploadQuery {
    /// What operators will see it as. Default: the start of its digest.
    name: Option<String>,
}

/// Store a component, to bind it by its digest (admin)
#[utoipa::path(
    post, path = "/v1/components", tag = "policies", operation_id = "store_component", params(UploadQuery),
    request_body(content = Wasm, content_type = "application/wasm"),
    responses((status = OK, description = "It compiles, and is stored", body = StoredComponent)),
)]
pub(super) async fn upload(
    operator: Operator,
    Query(UploadQuery { name }): Query<UploadQuery>,
    WasmBody(wasm): WasmBody,
) -> Reply<StoredComponent> {
    let wasm = wasm.into();
    let request = StoreComponent { name, wasm };
    operator.send_compiling(&request).await
}

/// Bind a policy or a governor on every host, after a quick check (admin)
#[utoipa::path(
    post, path = "/v1/policies", tag = "policies", operation_id = "use_policy",
    request_body = UsePolicy,
    responses((status = OK, description = "What is now bound", body = Binding)),
)]
pub(super) async fn bind(
    operator: Operator,
    JsonWithComponent(body): JsonWithComponent,
) -> Reply<Binding> {
    operator.send_compiling(&body.parse::<UsePolicy>()?).await
}

/// Return to the policy that was bound before (admin)
#[utoipa::path(
    post, path = "/v1/policies/rollback", tag = "policies", operation_id = "roll_back_policy",
    request_body = RollBackPolicy,
    responses((status = OK, description = "What is now bound", body = Binding)),
)]
pub(super) async fn roll_back(operator: Operator, body: JsonBody) -> Reply<Binding> {
    operator.send(&body.parse::<RollBackPolicy>()?).await
}

/// Return a queue to the deployment's policy, or the deployment to the built-in one (admin)
#[utoipa::path(
    post, path = "/v1/policies/unbind", tag = "policies", operation_id = "unbind_policy",
    request_body = UnbindPolicy,
    responses((status = OK, description = "The slot, now empty", body = Binding)),
)]
pub(super) async fn unbind(operator: Operator, body: JsonBody) -> Reply<Binding> {
    operator.send(&body.parse::<UnbindPolicy>()?).await
}

/// List the policies in force (admin)
#[utoipa::path(
    get, path = "/v1/policies", tag = "policies", operation_id = "list_policies",
    responses((status = OK, description = "What is bound, and what each host runs", body = Policies)),
)]
pub(super) async fn list(operator: Operator) -> Reply<Policies> {
    operator.send(&ListPolicies {}).await
}

/// List the changes of policy (admin)
#[utoipa::path(
    get, path = "/v1/policies/history", tag = "policies", operation_id = "policy_history", params(PolicyHistory),
    responses((status = OK, description = "One page", body = HistoryPage)),
)]
pub(super) async fn history(
    operator: Operator,
    Query(request): Query<PolicyHistory>,
) -> Reply<HistoryPage> {
    operator.send(&request).await
}
