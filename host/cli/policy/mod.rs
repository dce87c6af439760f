//! `turnwise policy ...`

pub mod file;

use anyhow::Result;
use clap::Subcommand;

use super::Globals;

#[derive(Subcommand)]
pub enum Command {}

pub async fn run(command: Command, _globals: &Globals) -> Result<()> {
    match command {}
}
