//! Describes a task to enqueue in the OpenAPI document, from the table that reads one.

use std::borrow::Cow;

use utoipa::openapi::schema::{AdditionalProperties, ArrayBuilder, SchemaType};
use utoipa::openapi::{KnownFormat, ObjectBuilder, RefOr, Schema, SchemaFormat, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::model::fields::{TASK_FIELDS, TaskField, Values};

const REQUIRED: &str = "type";

/// Stands for a task in a request's schema.
pub(super) struct TaskSchema;

impl ToSchema for TaskSchema {
    fn name() -> Cow<'static, str> {
        "NewTask".into()
    }
}

impl PartialSchema for TaskSchema {
    fn schema() -> RefOr<Schema> {
        let task = ObjectBuilder::new()
            .description(Some("A task to enqueue."))
            .examples([serde_json::json!({"type": "email", "fairness_key": "acme"})])
            .required(REQUIRED)
            .additional_properties(Some(AdditionalProperties::FreeForm(false)));
        let add =
            |task: ObjectBuilder, field: &TaskField| task.property(field.name, describe(field));
        TASK_FIELDS.iter().fold(task, add).into()
    }
}

fn describe(field: &TaskField) -> Schema {
    let types = |own: Type| match field.name {
        REQUIRED => SchemaType::Type(own),
        _ => SchemaType::Array(vec![own, Type::Null]),
    };
    let described = || ObjectBuilder::new().description(Some(field.meaning));
    let of = |own| described().schema_type(types(own));
    let format = |known| Some(SchemaFormat::KnownFormat(known));
    let object = match field.values {
        Values::Text(most) => of(Type::String).min_length(Some(1)).max_length(Some(most)),
        Values::Key | Values::Duration => of(Type::String),
        Values::Time => of(Type::String).format(format(KnownFormat::DateTime)),
        Values::Whole(least, i64::MAX) => of(Type::Integer)
            .format(format(KnownFormat::Int64))
            .minimum(Some(least)),
        Values::Whole(least, most) => of(Type::Integer)
            .format(format(KnownFormat::Int32))
            .minimum(Some(least))
            .maximum(Some(most)),
        Values::Json => described().schema_type(SchemaType::AnyValue),
        Values::Object => of(Type::Object),
        Values::Flag => of(Type::Boolean),
        Values::Choice(words) => {
            let words = words.iter().copied().map(Some).chain([None]);
            of(Type::String).enum_values(Some(words))
        }
        Values::Names(most) => {
            let list = ArrayBuilder::new()
                .schema_type(types(Type::Array))
                .description(Some(field.meaning))
                .items(String::schema())
                .max_items(Some(most));
            return Schema::Array(list.build());
        }
    };
    Schema::Object(object.build())
}
