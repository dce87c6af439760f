//! One generated input, of whichever interface.

use std::ops::Range;

use serde::Serialize;

use crate::policy::generator::{Attributes, Generator, NOW};
use crate::policy::governing::{self, Decision, Tick};
use crate::policy::{
    Batch, Failure, Fault, Grant, Interface, Policy, Round, Verdict, ordering, retry, sharing,
};

/// The arguments of a policy's deciding function.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Input {
    /// For [`Policy::order`].
    Batch(Batch),
    /// For [`Policy::share`].
    Round(Round),
    /// For [`Policy::decide`].
    Failures {
        /// The time on the database's clock.
        now: u64,
        /// The failed tasks.
        failures: Vec<Failure>,
    },
    /// For [`Policy::govern`].
    Tick(Tick),
}

#[derive(PartialEq)]
pub(super) enum Answer {
    Order(Vec<u32>),
    Grants(Vec<Grant>),
    Verdicts(Vec<Verdict>),
    Decision(Decision),
}

impl Input {
    /// An input of this many items, such as a healthy queue gives. It is the same every time.
    #[doc(hidden)]
    pub fn typical(interface: Interface, items: usize, attributes: &Attributes) -> Self {
        Self::generate(&mut Generator::typical(0, attributes), interface, items)
    }

    /// Puts it to `policy`, and checks the answer.
    #[doc(hidden)]
    pub async fn ask(&self, policy: &Policy) -> Result<(), Fault> {
        self.answer(policy).await.map(drop)
    }

    /// How many candidates, classes, failures or keys it has.
    pub fn items(&self) -> usize {
        match self {
            Self::Batch(batch) => batch.candidates.len(),
            Self::Round(round) => round.classes.len(),
            Self::Failures { failures, .. } => failures.len(),
            Self::Tick(tick) => tick.keys.len(),
        }
    }

    /// The first key in it that has attributes, with them.
    pub(crate) fn attributes(&self) -> Option<(&str, &str)> {
        let all: Vec<(&String, &String)> = match self {
            Self::Batch(batch) => batch
                .classes
                .iter()
                .map(|class| (&class.key, &class.attributes))
                .collect(),
            Self::Round(round) => round
                .classes
                .iter()
                .map(|class| (&class.key, &class.attributes))
                .collect(),
            Self::Failures { failures, .. } => failures
                .iter()
                .map(|failure| (&failure.key, &failure.attributes))
                .collect(),
            Self::Tick(tick) => tick
                .keys
                .iter()
                .map(|key| (&key.name, &key.attributes))
                .collect(),
        };
        all.into_iter()
            .find(|(_, json)| !json.is_empty())
            .map(|(key, json)| (key.as_str(), json.as_str()))
    }

    pub(super) fn generate(generator: &mut Generator, interface: Interface, items: usize) -> Self {
        match interface {
            Interface::Ordering => Self::Batch(ordering::samples::batch(generator, items)),
            Interface::Sharing => Self::Round(sharing::samples::round(generator, items)),
            Interface::Retry => Self::Failures {
                now: NOW,
                failures: retry::samples::failures(generator, items),
            },
            Interface::Governing => Self::Tick(governing::samples::tick(generator, items)),
        }
    }

    pub(super) async fn answer(&self, policy: &Policy) -> Result<Answer, Fault> {
        match self {
            Self::Batch(batch) => policy.order(batch).await.map(Answer::Order),
            Self::Round(round) => policy.share(round).await.map(Answer::Grants),
            Self::Failures { now, failures } => {
                policy.decide(*now, failures).await.map(Answer::Verdicts)
            }
            Self::Tick(tick) => policy.govern(tick).await.map(Answer::Decision),
        }
    }

    /// The call that takes it, as in `order (candidates: 3)`.
    pub(super) fn call(&self) -> String {
        let (function, noun) = match self {
            Self::Batch(_) => ("order", "candidates"),
            Self::Round(_) => ("share", "classes"),
            Self::Failures { .. } => ("decide", "failures"),
            Self::Tick(_) => ("govern", "keys"),
        };
        format!("{function} ({noun}: {})", self.items())
    }

    pub(super) fn without(&self, items: Range<usize>) -> Self {
        let mut rest = self.clone();
        match &mut rest {
            Self::Batch(batch) => *batch = ordering::samples::without(batch, items),
            Self::Round(round) => drop(round.classes.drain(items)),
            Self::Failures { failures, .. } => drop(failures.drain(items)),
            Self::Tick(tick) => drop(tick.keys.drain(items)),
        }
        rest
    }
}
