//! The deployment as a whole: its settings, its apply file and its checks.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use crate::admin::{
    Applied, Apply, Diagnosis, Doctor, ListSettings, SetSetting, SettingStatus, Settings,
};
use crate::http::fields::{Field, required};
use crate::http::operator::Operator;
use crate::http::request::{JsonBody, JsonWithComponent, Path};

/// Set policies, keys, limits, schedules and settings from one file, all or none (admin)
#[utoipa::path(
    post, path = "/v1/apply", tag = "deployment", request_body = Apply,
    responses((status = OK, description = "What changed, or would change", body = Applied)),
)]
pub(super) async fn apply(
    operator: Operator,
    JsonWithComponent(body): JsonWithComponent,
) -> Reply<Applied> {
    operator.send_compiling(&body.parse::<Apply>()?).await
}

/// Check the schema, the connection, the services and the bound policies (admin)
#[utoipa::path(
    get, path = "/v1/doctor", tag = "deployment",
    responses((status = OK, description = "What the checks found, good or bad", body = Diagnosis)),
)]
pub(super) async fn doctor(operator: Operator) -> Reply<Diagnosis> {
    operator.send_compiling(&Doctor {}).await
}

/// List the settings that every host follows (admin)
#[utoipa::path(
    get, path = "/v1/settings", tag = "deployment", operation_id = "list_settings",
    responses((status = OK, description = "All of them", body = Settings)),
)]
pub(super) async fn settings(operator: Operator) -> Reply<Settings> {
    operator.send(&ListSettings {}).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct SettingPath {
    /// One of the names in `/v1/settings`.
    #[param(min_length = 1, example = "retention")]
    name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SettingRequest {
    /// As `turnwise settings set` takes it.
    #[serde(default)]
    #[schema(value_type = String, required = true, example = "30d")]
    value: Field,
}

/// Change a setting on every host (admin)
#[utoipa::path(
    put, path = "/v1/settings/{name}", tag = "deployment", params(SettingPath),
    request_body = SettingRequest,
    responses((status = OK, description = "The setting, as it now is", body = SettingStatus)),
)]
pub(super) async fn set_setting(
    operator: Operator,
    Path(SettingPath { name }): Path<SettingPath>,
    body: JsonBody,
) -> Reply<SettingStatus> {
    let value = required("value", body.parse::<SettingRequest>()?.value.any_text())?;
    operator.send(&SetSetting { name, value }).await
}
