//! The repeated `--policy P [--config JSON] [--governor G [--governor-config JSON]]...`. A derived
//! parser would forget which follows which.

use clap::error::{Error, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};

pub struct Choices(pub Vec<Choice>);

/// One run.
pub struct Choice {
    pub fairness: Named,
    pub governors: Vec<Named>,
}

pub struct Named {
    pub policy: String,
    pub config: Option<String>,
    /// Where it stands among the arguments.
    place: usize,
}

impl clap::Args for Choices {
    fn augment_args(command: Command) -> Command {
        let repeated = |name, value| {
            Arg::new(name)
                .long(name)
                .value_name(value)
                .action(ArgAction::Append)
        };
        let policy = repeated("policy", "POLICY").required(true);
        command
            .arg(policy.help("A built-in's name or a .wasm file; repeat it to compare policies"))
            .arg(repeated("config", "JSON").help("The config of the --policy before it"))
            .arg(
                repeated("governor", "GOVERNOR")
                    .help("A governor beside the --policy before it; up to four"),
            )
            .arg(repeated("governor-config", "JSON").help("The config of the --governor before it"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Choices {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let policies = configured(matches, "policy", "config")?;
        let mut governors: Vec<Vec<Named>> = policies.iter().map(|_| Vec::new()).collect();
        for governor in configured(matches, "governor", "governor-config")? {
            governors[owner(&policies, governor.place)].push(governor);
        }
        let choice = |(fairness, governors)| Choice {
            fairness,
            governors,
        };
        Ok(Self(
            policies.into_iter().zip(governors).map(choice).collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn configured(matches: &ArgMatches, flag: &str, config_flag: &str) -> Result<Vec<Named>, Error> {
    let placed = |name| {
        let places = matches.indices_of(name).into_iter().flatten();
        places.zip(
            matches
                .get_many::<String>(name)
                .into_iter()
                .flatten()
                .cloned(),
        )
    };
    let mut named: Vec<_> = placed(flag)
        .map(|(place, policy)| Named {
            policy,
            config: None,
            place,
        })
        .collect();
    for (place, config) in placed(config_flag) {
        let owner = owner(&named, place);
        if named
            .get_mut(owner)
            .is_none_or(|owner| owner.config.replace(config).is_some())
        {
            let problem = format!("each --{config_flag} needs a --{flag} of its own before it");
            return Err(Error::raw(ErrorKind::ArgumentConflict, problem));
        }
    }
    Ok(named)
}

/// The last of `named` before `place`, or else the first.
fn owner(named: &[Named], place: usize) -> usize {
    named
        .partition_point(|named| named.place < place)
        .saturating_sub(1)
}
