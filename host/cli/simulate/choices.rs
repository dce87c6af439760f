//! The repeated `--policy P [--config JSON]`. A derived parser would forget which follows which.

use clap::error::{Error, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};

pub struct Choices(pub Vec<Choice>);

pub struct Choice {
    pub policy: String,
    pub config: Option<String>,
}

impl clap::Args for Choices {
    fn augment_args(command: Command) -> Command {
        let repeated = |name| Arg::new(name).long(name).action(ArgAction::Append);
        let policy = repeated("policy").value_name("POLICY").required(true);
        let config = repeated("config").value_name("JSON");
        command
            .arg(policy.help("A built-in's name or a .wasm file; repeat it to compare policies"))
            .arg(config.help("The config of the --policy before it"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Choices {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let placed = |name| {
            let places = matches.indices_of(name).into_iter().flatten();
            places.zip(matches.get_many::<String>(name).into_iter().flatten())
        };
        let choice = |(_, policy): (_, &String)| Choice {
            policy: policy.clone(),
            config: None,
        };
        let mut choices: Vec<_> = placed("policy").map(choice).collect();
        for (place, config) in placed("config") {
            let before = placed("policy").filter(|(at, _)| *at < place).count();
            let owner = &mut choices[before.saturating_sub(1)];
            if owner.config.replace(config.clone()).is_some() {
                return Err(Error::raw(
                    ErrorKind::ArgumentConflict,
                    "each --config needs a --policy of its own before it",
                ));
            }
        }
        Ok(Self(choices))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
