//! Several statements in one round trip.
//!
//! sqlx cannot pipeline, and only the simple protocol, which has no parameters, takes more than one
//! statement. So each `@name` becomes a literal. Text goes as hexadecimal digits, which nothing that
//! a user writes can break out of.

use std::fmt::Write;

use futures_util::TryStreamExt;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Either, Executor};
use tokio::time::Instant;
use uuid::Uuid;

use super::{Connection, Result, Store, template};
use crate::model::Timestamp;

/// The [`Inline`] in the file `host/store/sql/NAME.sql`.
macro_rules! inline_sql {
    ($name:literal) => {
        $crate::store::script::Inline::new(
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

pub(super) use inline_sql;

/// A statement for a [`Script`]. Its file casts each parameter, since a literal has no type.
#[must_use]
pub(super) struct Inline {
    file: &'static str,
    text: &'static str,
    literals: Vec<(&'static str, String)>,
}

impl Inline {
    pub fn new(file: &'static str, text: &'static str) -> Self {
        let literals = Vec::new();
        Self {
            file,
            text,
            literals,
        }
    }

    pub fn bind(mut self, name: &'static str, value: impl Literal) -> Self {
        self.literals.push((name, value.to_sql()));
        self
    }
}

pub(super) struct Script<'a> {
    store: &'a Store,
    text: String,
    statements: usize,
}

/// Where a statement's rows will be among a script's [`Replies`].
#[derive(Clone, Copy)]
pub(super) struct Slot(usize);

pub(super) struct Replies {
    /// When the script was sent.
    pub sent: Instant,
    statements: Vec<Vec<PgRow>>,
}

impl Store {
    pub(super) fn script(&self) -> Script<'_> {
        Script {
            store: self,
            text: String::new(),
            statements: 0,
        }
    }
}

impl Script<'_> {
    /// Begins a transaction like that of [`Store::begin`].
    pub fn begin(&mut self) {
        self.command(&self.store.begin_statements());
    }

    /// Adds fixed statements whose rows do not matter.
    pub fn command(&mut self, statements: &str) {
        self.statements += statements.split(';').count();
        self.text.extend([statements, ";\n"]);
    }

    pub fn push(&mut self, statement: Inline) -> Result<Slot> {
        let Inline {
            file,
            text,
            literals,
        } = statement;
        let sql = template::expand(text, |name| {
            let bound = literals.iter().find(|(bound, _)| *bound == name);
            let unbound =
                || sqlx::Error::InvalidArgument(format!("{file}.sql: @{name} is not bound"));
            bound
                .map(|(_, literal)| literal.clone())
                .ok_or_else(unbound)
        })?;
        let sql = self.store.0.schema.qualify(&sql);
        self.text.extend(["/* ", file, " */ ", &sql, ";\n"]);
        self.statements += 1;
        Ok(Slot(self.statements - 1))
    }

    /// Runs it in the connection's transaction, or in one that it begins and leaves open.
    pub async fn run(&self, connection: &mut Connection) -> Result<Replies> {
        connection.in_transaction = true;
        let sent = Instant::now();
        let mut results = connection.fetch_many(AssertSqlSafe(self.text.as_str()));
        let (mut statements, mut rows) = (Vec::new(), Vec::new());
        while let Some(result) = results.try_next().await? {
            match result {
                Either::Left(_statement_ended) => statements.push(std::mem::take(&mut rows)),
                Either::Right(row) => rows.push(row),
            }
        }
        Ok(Replies { sent, statements })
    }

    /// Runs it, and commits in the same round trip.
    pub async fn commit(&mut self, connection: &mut Connection) -> Result<Replies> {
        self.command("COMMIT");
        let replies = self.run(connection).await?;
        connection.in_transaction = false;
        Ok(replies)
    }

    /// Like [`run`](Self::run), on a connection of the pool. The pool's ping would cost a round trip,
    /// so an idle connection is used as it is, and the script runs again if that has been cut.
    pub async fn start(&self) -> Result<(Connection, Replies)> {
        if let Some(mut connection) = self.store.acquire_unchecked() {
            match self.run(&mut connection).await {
                Err(error) if is_cut_off(&error) => {
                    tracing::debug!(%error, "an idle connection was cut")
                }
                replies => return Ok((connection, replies?)),
            }
        }
        let mut connection = self.store.acquire().await?;
        let replies = self.run(&mut connection).await?;
        Ok((connection, replies))
    }

    /// Like [`start`](Self::start), and commits in the same round trip.
    pub async fn commit_alone(&mut self) -> Result<Replies> {
        self.command("COMMIT");
        let (mut connection, replies) = self.start().await?;
        connection.in_transaction = false;
        self.store.keep_warm(connection);
        Ok(replies)
    }
}

/// Class 57P is a server that has ended the session.
fn is_cut_off(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    matches!(error, sqlx::Error::Io(_)) || code.is_some_and(|code| code.starts_with("57P"))
}

impl Replies {
    pub fn rows(&self, Slot(place): Slot) -> &[PgRow] {
        self.statements.get(place).map_or(&[], Vec::as_slice)
    }

    pub fn one(&self, slot: Slot) -> Result<&PgRow> {
        self.rows(slot).first().ok_or(sqlx::Error::RowNotFound)
    }
}

/// A value that can stand in SQL text.
pub(super) trait Literal {
    fn to_sql(&self) -> String;
}

/// A value whose printed form never holds a quote or a backslash.
pub(super) trait Plain: std::fmt::Display {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        impl Plain for $type {}

        impl Literal for $type {
            fn to_sql(&self) -> String {
                format!("'{self}'")
            }
        }
    )*};
}

plain!(bool, i16, i32, i64, Uuid, super::Address);

impl Literal for Timestamp {
    fn to_sql(&self) -> String {
        format!("'{}'", self.to_rfc3339())
    }
}

impl Literal for &str {
    fn to_sql(&self) -> String {
        format!(
            "convert_from(decode('{}', 'hex'), 'UTF8')",
            hex::encode(self)
        )
    }
}

impl Literal for &[String] {
    fn to_sql(&self) -> String {
        let texts: Vec<_> = self.iter().map(|text| text.as_str().to_sql()).collect();
        format!("ARRAY[{}]", texts.join(", "))
    }
}

impl<T: Plain> Literal for Vec<T> {
    fn to_sql(&self) -> String {
        let mut sql = String::from("'{");
        for (place, value) in self.iter().enumerate() {
            let comma = if place == 0 { "" } else { "," };
            let _cannot_fail = write!(sql, "{comma}\"{value}\"");
        }
        sql + "}'"
    }
}

impl<T: Literal> Literal for Option<T> {
    fn to_sql(&self) -> String {
        self.as_ref().map_or("NULL".into(), T::to_sql)
    }
}
