//! Looks for inputs on which a policy faults or contradicts itself, and makes them small.

use std::fmt;

use serde::Serialize;
use turnwise::policy::{Component, Fault, Interface, MAX_ITEMS, Policy, PolicyError};

use crate::cli::policy::inputs::{Attributes, Generator, Input};

const CLAIM_SIZES: [u32; 5] = [1, 2, 10, 100, 1000];
const INPUT_SIZES: [usize; 8] = [0, 1, 2, 3, 10, 32, 100, 1000];
/// Bounds the time spent on a policy that burns all its fuel at every try.
const MAX_SHRINK_TRIES: usize = 100;

#[derive(Clone, Copy)]
pub enum Depth {
    Quick,
    Full,
}

#[derive(Default, Serialize)]
pub struct Findings {
    pub sizes: Vec<Cost>,
    /// At most one of each kind.
    pub faults: Vec<Finding>,
}

/// The dearest of the good answers to inputs of one size.
#[derive(Default, Serialize)]
pub struct Cost {
    pub items: usize,
    pub inputs: usize,
    pub fuel: u64,
    pub fuel_limit: u64,
    pub memory_bytes: usize,
}

#[derive(Serialize)]
pub struct Finding {
    kind: &'static str,
    call: String,
    message: String,
    pub input: Option<Input>,
}

impl Finding {
    pub fn new(fault: &Fault, input: Input) -> Box<Self> {
        Self::about(fault.kind(), fault.to_string(), input)
    }

    fn about(kind: &'static str, message: String, input: Input) -> Box<Self> {
        let (function, noun) = match input {
            Input::Batch(_) => ("order", "candidates"),
            Input::Round(_) => ("share", "classes"),
            Input::Failures { .. } => ("decide", "failures"),
        };
        let call = format!("{function} ({noun}: {})", input.items());
        Box::new(Self {
            kind,
            call,
            message,
            input: Some(input),
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in {}, {}", self.call, self.message)
    }
}

pub struct Trial<'a> {
    component: &'a Component,
    config: &'a str,
    /// Answers every input, so that whatever state it keeps builds up.
    veteran: Policy,
}

impl<'a> Trial<'a> {
    pub async fn start(component: &'a Component, config: &'a str) -> Result<Self, PolicyError> {
        Ok(Self {
            component,
            config,
            veteran: component.configure(config).await?,
        })
    }

    /// Goes from the empty input up, and stops after the first size that shows a fault.
    pub async fn run(&self, depth: Depth, attributes: &Attributes, seed: u64) -> Findings {
        let mut findings = Findings::default();
        let largest = match self.largest_input().await {
            Ok(largest) => largest,
            Err(fault) => {
                return Findings {
                    faults: vec![*fault],
                    ..findings
                };
            }
        };
        let (largest, pairs) = match depth {
            Depth::Quick => (largest.min(100), 1),
            Depth::Full => (largest, 10),
        };
        let mut generators = [
            Generator::typical(seed, attributes),
            Generator::extreme(seed, attributes),
        ];
        for items in INPUT_SIZES
            .into_iter()
            .filter(|&items| items < largest)
            .chain([largest])
        {
            let mut cost = Cost {
                items,
                ..Cost::default()
            };
            for turn in 0..2 * pairs {
                let input = generators[turn % 2].input(self.component.interface(), items);
                match self.probe(input).await {
                    Ok(()) => cost.include(&self.veteran),
                    Err(fault) if findings.faults.iter().any(|known| known.kind == fault.kind) => {}
                    Err(fault) => findings.faults.push(self.shrink(*fault).await),
                }
            }
            findings.sizes.extend((cost.inputs > 0).then_some(cost));
            if !findings.faults.is_empty() {
                break;
            }
        }
        findings
    }

    /// The most items that the policy asks to see, and so the most that it will ever be shown.
    async fn largest_input(&self) -> Result<usize, Box<Finding>> {
        let mut largest = 0;
        for slots in CLAIM_SIZES {
            let (function, items) = match self.component.interface() {
                Interface::Ordering => (
                    "window-for",
                    self.veteran
                        .window_for(slots)
                        .await
                        .map(|window| window.size),
                ),
                Interface::Sharing => ("breadth", self.veteran.breadth(slots).await),
                _ => return Ok(MAX_ITEMS as usize),
            };
            let finding = |fault: Fault| Finding {
                kind: fault.kind(),
                call: format!("{function} (slots: {slots})"),
                message: fault.to_string(),
                input: None,
            };
            largest = largest.max(items.map_err(finding)? as usize);
        }
        Ok(largest)
    }

    /// Asks a new instance once and the veteran twice. All must give the same good answer.
    async fn probe(&self, input: Input) -> Result<(), Box<Finding>> {
        let agree = async {
            let started = self.component.configure(self.config).await;
            let recruit = started.map_err(|error| Fault::Unavailable(error.to_string()))?;
            let first = input.ask(&recruit).await?;
            Ok(first == input.ask(&self.veteran).await?
                && first == input.ask(&self.veteran).await?)
        };
        match agree.await {
            Ok(true) => Ok(()),
            Ok(false) => {
                let message = "the policy is not deterministic: one input got different answers";
                Err(Finding::about("non-determinism", message.into(), input))
            }
            Err(fault) => Err(Finding::new(&fault, input)),
        }
    }

    /// Takes ever shorter runs of items out of the input, for as long as the same fault remains.
    pub async fn shrink(&self, mut fault: Finding) -> Finding {
        let mut run = fault.input.as_ref().map_or(0, Input::items).div_ceil(2);
        let mut start = 0;
        for _ in 0..MAX_SHRINK_TRIES {
            let Some(input) = &fault.input else { break };
            if start >= input.items() {
                (run, start) = (run / 2, 0);
            }
            if run == 0 {
                break;
            }
            match self
                .probe(input.without(start..input.items().min(start + run)))
                .await
            {
                Err(smaller) if smaller.kind == fault.kind => fault = *smaller,
                _ => start += run,
            }
        }
        fault
    }
}

impl Cost {
    fn include(&mut self, policy: &Policy) {
        let usage = policy.last_usage();
        let share = |fuel, limit: u64| fuel as f64 / limit.max(1) as f64;
        if share(usage.fuel, usage.fuel_limit) >= share(self.fuel, self.fuel_limit) {
            (self.fuel, self.fuel_limit) = (usage.fuel, usage.fuel_limit);
        }
        self.memory_bytes = self.memory_bytes.max(usage.memory_bytes);
        self.inputs += 1;
    }
}
