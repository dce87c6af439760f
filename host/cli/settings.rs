//! `turnwise settings ...`

use anyhow::Result;
use clap::Subcommand;
use turnwise::admin::{ListSettings, SetSetting};

use super::Globals;
use super::admin::Admin;

#[derive(Subcommand)]
pub enum Command {
    /// Change a setting on every host, as in `settings set retention 30d`
    Set {
        /// One of the names in `settings list`
        name: String,
        /// A duration such as 30d, or on or off
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Show every setting, and its default
    List,
}

pub async fn run(command: Command, globals: &Globals) -> Result<()> {
    let admin = Admin::open(globals).await?;
    let settings = match command {
        Command::Set { name, value } => vec![admin.send(&SetSetting { name, value }).await?],
        Command::List => admin.send(&ListSettings {}).await?.settings,
    };
    let headings = ["NAME", "VALUE", "DEFAULT"];
    globals.output.table(&settings, headings, |setting| {
        [&setting.name, &setting.value, &setting.default].map(String::clone)
    })
}
