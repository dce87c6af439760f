//! The settings file. Each key is the name of a flag, and is read as that flag, so the two never differ.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Arg, CommandFactory, Parser};
use toml::{Table, Value};

use super::ServeArgs;
use crate::cli::exit::bad_input;
use crate::cli::input::read_text;
use crate::cli::{Cli, Command};

const MAX_FILE_BYTES: usize = 1 << 20;

/// The command line, with the file of `serve --config` filling in what it and the environment leave out.
pub fn with_file(cli: Cli) -> Result<Cli> {
    let Command::Serve(ServeArgs {
        config: Some(path), ..
    }) = &cli.command
    else {
        return Ok(cli);
    };
    let refusal = |problem: String| bad_input(format!("{}: {problem}", path.display()));
    let mut grammar = Cli::command();
    let matches = grammar.get_matches_mut();
    let (Some(serve), Some(given)) = (
        grammar.find_subcommand("serve"),
        matches.subcommand_matches("serve"),
    ) else {
        return Ok(cli);
    };
    let mut words: Vec<OsString> = env::args_os().collect();
    for (key, value) in read(path)? {
        let flag = key.replace('_', "-");
        let named =
            |arg: &&Arg| arg.get_long() == Some(&flag) && !["config", "help"].contains(&&*flag);
        let Some(arg) = serve.get_arguments().find(named) else {
            return Err(refusal(format!(
                "unknown setting `{key}`; the settings are the flags in `turnwise serve --help`"
            )));
        };
        let overridden = match given.value_source(arg.get_id().as_str()) {
            Some(ValueSource::CommandLine) => true,
            Some(ValueSource::EnvVariable) => arg
                .get_env()
                .and_then(env::var_os)
                .is_some_and(|value| !value.is_empty()),
            _ => false,
        };
        let flags = as_flags(&flag, arg.get_action().takes_values(), value)
            .map_err(|allowed| refusal(format!("`{key}` must be {allowed}")))?;
        if !overridden {
            words.extend(flags.into_iter().map(OsString::from));
        }
    }
    Cli::try_parse_from(words).map_err(|error| {
        let message = error.to_string();
        refusal(
            message
                .lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ")
                .into(),
        )
    })
}

fn read(path: &Path) -> Result<Table> {
    let text = read_text(path, MAX_FILE_BYTES)?;
    // The parser's own message quotes the line, which may hold a token.
    text.parse().map_err(|error: toml::de::Error| {
        let before = error
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        bad_input(format!(
            "{}: line {line}: {}",
            path.display(),
            error.message()
        ))
    })
}

/// The words that say the same as a setting, or else what it allows.
fn as_flags(flag: &str, takes_value: bool, value: Value) -> Result<Vec<String>, &'static str> {
    let word = |value| match value {
        Value::String(text) => Ok(format!("--{flag}={text}")),
        Value::Integer(number) => Ok(format!("--{flag}={number}")),
        _ => Err("a string or a whole number"),
    };
    match value {
        Value::Boolean(on) if !takes_value => Ok(Vec::from_iter(on.then(|| format!("--{flag}")))),
        _ if !takes_value => Err("true or false"),
        Value::Array(values) => values.into_iter().map(word).collect(),
        value => Ok(vec![word(value)?]),
    }
}
