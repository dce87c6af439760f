//! The schema's name. All SQL is written for the schema `turnwise`, and the configured name takes
//! its place.

use crate::model::Invalid;

/// A name that holds nothing that could end an SQL identifier or string.
pub(super) struct Schema(String);

impl Schema {
    pub fn new(name: &str) -> Result<Self, Invalid> {
        let plain = name
            .chars()
            .all(|character| character.is_alphanumeric() || "_- ".contains(character));
        if plain && (1..=63).contains(&name.len()) && !name.starts_with("pg_") {
            return Ok(Self(name.into()));
        }
        Err(Invalid::expected(
            "schema",
            "1 to 63 bytes of letters, digits, spaces, _ and -, not starting with pg_",
            name,
        ))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// Puts this name in place of the qualifier `turnwise.` and of the string `'turnwise'`.
    pub fn qualify(&self, sql: &str) -> String {
        sql.replace("turnwise.", &format!("\"{}\".", self.0))
            .replace("'turnwise'", &format!("'{}'", self.0))
    }
}
