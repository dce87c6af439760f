//! The API keeps all that an earlier release's OpenAPI document promised.
//!
//! A document is flattened into a set of statements, such as "this reply always has that field".
//! Each is worded so that a client may rely on it, so a later document must make them all too.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Client;
use crate::support::harness::Harness;

const RELEASE_0_1: &str = include_str!("../fixtures/released/0.1/openapi.json");
const RELEASE_0_2: &str = include_str!("../fixtures/released/0.2/openapi.json");

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Request,
    Reply,
}

struct Promises<'a> {
    document: &'a Value,
    made: BTreeSet<String>,
    /// What a client must send. A later document may drop these, and add none.
    demands: BTreeSet<(String, String)>,
}

impl<'a> Promises<'a> {
    fn of(document: &'a Value) -> Self {
        let mut promises = Self {
            document,
            made: BTreeSet::new(),
            demands: BTreeSet::new(),
        };
        for (path, item) in fields(&document["paths"]) {
            for (method, operation) in fields(item) {
                promises.operation(&format!("{method} {path}"), operation);
            }
        }
        promises
    }

    fn operation(&mut self, route: &str, operation: &'a Value) {
        self.made.insert(route.into());
        for parameter in items(&operation["parameters"]) {
            let name = format!("{} parameter {}", parameter["in"], parameter["name"]);
            self.schema(
                &format!("{route} {name}"),
                &parameter["schema"],
                Direction::Request,
            );
            if parameter["required"] == true {
                self.demands.insert((route.into(), name));
            }
        }
        for (media, body) in fields(&operation["requestBody"]["content"]) {
            self.schema(
                &format!("{route} takes {media} "),
                &body["schema"],
                Direction::Request,
            );
        }
        for (status, reply) in fields(&operation["responses"]) {
            self.made.insert(format!("{route} gives {status}"));
            for (media, body) in fields(&reply["content"]) {
                let place = format!("{route} gives {status} {media} ");
                self.schema(&place, &body["schema"], Direction::Reply);
            }
        }
    }

    fn schema(&mut self, place: &str, schema: &'a Value, direction: Direction) {
        self.made.insert(place.into());
        if let Some(reference) = schema["$ref"].as_str() {
            let target = self.document.pointer(&reference[1..]).unwrap();
            return self.schema(place, target, direction);
        }
        for part in ["allOf", "anyOf", "oneOf"]
            .iter()
            .flat_map(|key| items(&schema[key]))
        {
            self.schema(place, part, direction);
        }
        let types = items(&schema["type"]).filter_map(Value::as_str);
        for value in types.chain(schema["type"].as_str()) {
            self.made.insert(format!("{place} may be of type {value}"));
        }
        for value in items(&schema["enum"]) {
            self.made.insert(format!("{place} may be {value}"));
        }
        for name in items(&schema["required"]) {
            match direction {
                Direction::Request => self.demands.insert((place.into(), name.to_string())),
                Direction::Reply => self.made.insert(format!("{place} always has {name}")),
            };
        }
        for (name, field) in fields(&schema["properties"]) {
            self.schema(&format!("{place}.{name}"), field, direction);
        }
        for (key, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
            if schema[key].is_object() {
                self.schema(&format!("{place}{suffix}"), &schema[key], direction);
            }
        }
    }
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// What a client of `earlier` would trip over in `later`.
fn breaks(earlier: &Value, later: &Value) -> Vec<String> {
    let (earlier, later) = (Promises::of(earlier), Promises::of(later));
    let withdrawn = earlier.made.difference(&later.made);
    let demanded = later.demands.difference(&earlier.demands);
    let demanded = demanded.filter(|(place, _)| earlier.made.contains(place));
    withdrawn
        .map(|promise| format!("no longer: {promise}"))
        .chain(demanded.map(|(place, name)| format!("{place} now needs {name}")))
        .collect()
}

async fn assert_keeps(release: &str) {
    let harness = Harness::new().await;
    let today = Client::of(&harness).get("/openapi.json").await.ok();
    let breaks = breaks(&serde_json::from_str(release).unwrap(), &today);
    assert!(breaks.is_empty(), "{breaks:#?}");
}

#[tokio::test]
async fn every_route_and_field_of_release_0_1_is_still_there() {
    assert_keeps(RELEASE_0_1).await;
}

#[tokio::test]
async fn every_route_and_field_of_release_0_2_is_still_there() {
    assert_keeps(RELEASE_0_2).await;
}

#[test]
fn each_kind_of_break_with_release_0_1_is_found() {
    let released: Value = serde_json::from_str(RELEASE_0_1).unwrap();
    let cases = [
        (
            "/paths/~1v1~1events",
            json!({}),
            "no longer: get /v1/events",
        ),
        ("/paths/~1v1~1events/get/parameters", json!([]), "after"),
        (
            "/components/schemas/Task/properties",
            json!({}),
            ".attempts",
        ),
        ("/components/schemas/Task/required", json!([]), "always has"),
        (
            "/components/schemas/Task/properties/id/type",
            json!("string"),
            ".id may be of type integer",
        ),
        (
            "/components/schemas/TaskState/enum",
            json!(["ready"]),
            "may be \"parked\"",
        ),
        (
            "/components/schemas/NewTask/required",
            json!(["queue"]),
            "now needs \"queue\"",
        ),
    ];
    for (pointer, replacement, expected) in cases {
        let mut broken = released.clone();
        *broken.pointer_mut(pointer).expect(pointer) = replacement;
        let breaks = breaks(&released, &broken);
        assert!(
            breaks.iter().any(|found| found.contains(expected)),
            "{pointer}: {breaks:#?}"
        );
    }
}
