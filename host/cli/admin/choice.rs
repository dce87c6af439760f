//! Whether a command goes to a server or to the database.

use std::env;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args};

use crate::cli::Command;
use crate::cli::exit::bad_input;

#[derive(Args)]
pub struct ServerArgs {
    /// Send an operator's command to this `turnwise serve`, with the token in TURNWISE_ADMIN_TOKEN
    #[arg(long, global = true, env = "TURNWISE_URL", hide_env_values = true)]
    url: Option<String>,
}

impl ServerArgs {
    pub(super) fn url(&self) -> Option<&str> {
        self.url.as_deref().filter(|url| !url.is_empty())
    }

    /// Keeps the URL only if `command` is to use it.
    ///
    /// Workers read `TURNWISE_URL` too, so beside `DATABASE_URL` it counts only with an operator's token.
    pub(in crate::cli) fn choose(&mut self, command: &Command, given: &ArgMatches) -> Result<()> {
        let is_flag = |id| given.value_source(id) == Some(ValueSource::CommandLine);
        let database = given.get_one::<String>("database_url");
        let has_database = database.is_some_and(|url| !url.is_empty());
        if is_flag("url") && is_flag("database_url") {
            return Err(bad_input("give --url or --database-url, not both"));
        }
        let is_chosen = match Needs::of(command) {
            _ if is_flag("url") => true,
            Needs::AnyDatabase => false,
            Needs::Database => !has_database,
            Needs::Either => !is_flag("database_url") && (!has_database || token().is_some()),
        };
        if !is_chosen {
            self.url = None;
        }
        if self.url().is_some() && Needs::of(command) != Needs::Either {
            return Err(bad_input(format!(
                "`{}` does not work through a server (--url, TURNWISE_URL); \
                 it needs DATABASE_URL or --database-url",
                given.subcommand_name().unwrap_or_default()
            )));
        }
        Ok(())
    }
}

#[derive(PartialEq)]
enum Needs {
    /// The deployment's database.
    Database,
    /// That, or a private one of its own.
    AnyDatabase,
    /// The database or a server, if it needs a deployment at all.
    Either,
}

impl Needs {
    fn of(command: &Command) -> Self {
        use Command::*;
        match command {
            Migrate | Enqueue(_) | Work(_) | Claim(_) | Complete(_) | Fail(_) | Release(_)
            | Heartbeat(_) | Scan(_) | Record(_) => Self::Database,
            Demo(_) | Serve(_) => Self::AnyDatabase,
            _ => Self::Either,
        }
    }
}

/// The admin's token, or else the viewer's. A variable that a server shares may hold several.
pub(super) fn token() -> Option<String> {
    let first = |name| Some(env::var(name).ok()?.split_whitespace().next()?.to_owned());
    first("TURNWISE_ADMIN_TOKEN").or_else(|| first("TURNWISE_VIEWER_TOKEN"))
}
