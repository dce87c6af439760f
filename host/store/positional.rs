//! Statements that are written in Rust strings, with numbered parameters.

use super::query::{SqlxQuery, Statement};
use super::{Result, Store, Tx};

impl Store {
    pub(super) fn query(&self, text: &'static str) -> SqlxQuery {
        sqlx::query(self.in_schema(text)).persistent(!self.is_pooled())
    }
}

impl Tx<'_> {
    pub(super) fn query(&self, text: &'static str) -> SqlxQuery {
        self.store.query(text)
    }
}

impl Statement for SqlxQuery {
    fn build(self, _: &Store) -> Result<SqlxQuery> {
        Ok(self)
    }
}
