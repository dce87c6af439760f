//! A statement from a file, with its arguments.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use sqlx::error::BoxDynError;
use sqlx::postgres::PgArguments;
use sqlx::{Arguments, AssertSqlSafe, Encode, Postgres, SqlSafeStr, SqlStr, Type};

use super::{Result, Schema, Store, template};

/// The [`Query`] in the file `host/store/sql/NAME.sql`.
macro_rules! sql {
    ($name:literal) => {
        $crate::store::Query::new(
            $name,
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/host/store/sql/",
                $name,
                ".sql"
            )),
        )
    };
}

pub(super) use sql;

pub(super) type SqlxQuery = sqlx::query::Query<'static, Postgres, PgArguments>;

/// Made by [`sql!`], and run by a [`Tx`](super::Tx).
#[must_use]
pub(super) struct Query {
    text: &'static str,
    signature: Signature,
    arguments: Result<PgArguments, BoxDynError>,
}

/// A file, and its parameters in the order in which they were bound: the first becomes `$1`.
#[derive(PartialEq, Eq, Hash)]
struct Signature {
    file: &'static str,
    parameters: Vec<&'static str>,
    planned_afresh: bool,
}

/// The text of each statement that has run, so that a file is expanded only once.
#[derive(Default)]
pub(super) struct Expanded(RwLock<HashMap<Signature, SqlStr>>);

impl Query {
    pub fn new(file: &'static str, text: &'static str) -> Self {
        Self {
            text,
            signature: Signature {
                file,
                parameters: Vec::new(),
                planned_afresh: false,
            },
            arguments: Ok(PgArguments::default()),
        }
    }

    /// Gives `@name` its value. A query fails unless exactly the names in its file are bound.
    pub fn bind<'v>(
        mut self,
        name: &'static str,
        value: impl Encode<'v, Postgres> + Type<Postgres>,
    ) -> Self {
        self.signature.parameters.push(name);
        self.arguments = self
            .arguments
            .and_then(|mut arguments| arguments.add(value).map(|()| arguments));
        self
    }
}

/// What a [`Tx`](super::Tx) can run.
pub(super) trait Statement: Sized {
    /// The form that sqlx runs, on any connection to the store's database.
    fn build(self, store: &Store) -> Result<SqlxQuery>;

    /// Neither uses nor leaves a cached plan. One that was made while plans are not pinned may scan
    /// a table that was small then, and every later use of the connection would inherit it.
    fn planned_afresh(self) -> Self {
        self
    }
}

impl Statement for Query {
    fn planned_afresh(mut self) -> Self {
        self.signature.planned_afresh = true;
        self
    }

    fn build(self, store: &Store) -> Result<SqlxQuery> {
        let persistent = !store.is_pooled() && !self.signature.planned_afresh;
        let Expanded(cache) = &store.0.expanded;
        let cached = cache
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&self.signature)
            .cloned();
        let sql = match cached {
            Some(sql) => sql,
            None => {
                let sql = self.signature.expand(self.text, &store.0.schema)?;
                let mut cache = cache.write().unwrap_or_else(PoisonError::into_inner);
                cache.insert(self.signature, sql.clone());
                sql
            }
        };
        let arguments = self.arguments.map_err(sqlx::Error::Encode)?;
        Ok(sqlx::query_with(sql, arguments).persistent(persistent))
    }
}

impl Signature {
    /// The text begins with the file's name, for whoever meets it in `pg_stat_activity` or a log.
    fn expand(&self, text: &str, schema: &Schema) -> Result<SqlStr> {
        let Self {
            file,
            parameters,
            planned_afresh,
        } = self;
        let mistake = |name: &str, what: &str| {
            sqlx::Error::InvalidArgument(format!("{file}.sql: @{name} is {what}"))
        };
        let mut unused = parameters.clone();
        let sql = template::expand(text, |name| {
            unused.retain(|parameter| *parameter != name);
            let index = parameters.iter().position(|parameter| *parameter == name);
            index
                .map(|index| format!("${}", index + 1))
                .ok_or_else(|| mistake(name, "not bound"))
        })?;
        if let Some(name) = unused.first() {
            return Err(mistake(name, "bound but not used"));
        }
        // sqlx reuses a prepared statement that has the same text, even when told not to keep one.
        let mark = if *planned_afresh { ", afresh" } else { "" };
        let sql = format!("/* {file}{mark} */ {}", schema.qualify(&sql));
        Ok(AssertSqlSafe(Arc::<str>::from(sql)).into_sql_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str, parameters: &[&'static str]) -> Result<String, String> {
        let signature = Signature {
            file: "test",
            parameters: parameters.to_vec(),
            planned_afresh: false,
        };
        match signature.expand(text, &Schema::new("jobs").unwrap()) {
            Ok(sql) => Ok(sql.as_str().into()),
            Err(error) => Err(error.to_string()),
        }
    }

    #[test]
    fn parameters_are_numbered_in_the_order_of_binding() {
        let text =
            "-- It's @nothing.\nSELECT @id - 1, @ids <@ @ids, 'a@b -- c' FROM turnwise.t -- end";
        assert_eq!(
            expand(text, &["ids", "id"]).unwrap(),
            r#"/* test */ SELECT $2 - 1, $1 <@ $1, 'a@b -- c' FROM "jobs".t"#
        );
    }

    #[test]
    fn a_name_on_one_side_only_is_an_error() {
        let error = |parameters| expand("SELECT @id", parameters).unwrap_err();
        assert!(error(&[]).contains("test.sql: @id is not bound"));
        assert!(error(&["id", "key"]).contains("test.sql: @key is bound but not used"));
    }
}
