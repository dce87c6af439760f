//! Looks for inputs on which a policy faults or contradicts itself, and makes them small.

use super::{Cost, Depth, Finding, Findings, Input};
use crate::policy::generator::{Attributes, Generator};
use crate::policy::{Component, Fault, Interface, MAX_ITEMS, Policy, PolicyError};

const CLAIM_SIZES: [u32; 5] = [1, 2, 10, 100, 1000];
const INPUT_SIZES: [usize; 8] = [0, 1, 2, 3, 10, 32, 100, 1000];
/// Bounds the time spent on a policy that burns all its fuel at every try.
const MAX_SHRINK_TRIES: usize = 100;

pub(super) struct Trial<'a> {
    component: &'a Component,
    config: &'a str,
    /// Answers every input, so that whatever state it keeps builds up.
    reused: Policy,
}

impl<'a> Trial<'a> {
    pub async fn start(component: &'a Component, config: &'a str) -> Result<Self, PolicyError> {
        Ok(Self {
            component,
            config,
            reused: component.configure(config).await?,
        })
    }

    /// Goes from the empty input up, and stops after the first size that shows a fault.
    pub async fn run(&self, depth: Depth, attributes: &Attributes, seed: u64) -> Findings {
        let mut findings = Findings::new(self.component.limits.memory_bytes);
        let largest = match self.largest_input().await {
            Ok(largest) => largest,
            Err(fault) => {
                return Findings {
                    faults: vec![*fault],
                    ..findings
                };
            }
        };
        let (largest, tries_per_generator) = match depth {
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
            for turn in 0..generators.len() * tries_per_generator {
                let generator = &mut generators[turn % 2];
                let input = Input::generate(generator, self.component.interface(), items);
                match self.probe(input).await {
                    Ok(()) => cost.include(self.reused.last_usage()),
                    Err(fault) if findings.faults.iter().any(|known| known.kind == fault.kind) => {}
                    Err(fault) => findings.faults.push(self.shrink(*fault).await),
                }
            }
            findings.sizes.extend((cost.inputs > 0).then_some(cost));
            if !findings.faults.is_empty() {
                return findings;
            }
        }
        // Those inputs had room for only the first keys' attributes.
        for attributes in attributes.in_groups(largest).skip(1) {
            let generator = &mut Generator::typical(seed, &attributes);
            let input = Input::generate(generator, self.component.interface(), largest);
            if let Err(fault) = input.answer(&self.reused).await {
                let fault = *Finding::of_fault(&fault, input);
                findings.faults.push(self.shrink(fault).await);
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
                    self.reused
                        .window_for(slots)
                        .await
                        .map(|window| window.size),
                ),
                Interface::Sharing => ("breadth", self.reused.breadth(slots).await),
                Interface::Retry | Interface::Governing => return Ok(MAX_ITEMS as usize),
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

    /// Asks a new instance once and the reused one twice. All must give the same good answer.
    async fn probe(&self, input: Input) -> Result<(), Box<Finding>> {
        let agree = async {
            let started = self.component.configure(self.config).await;
            let fresh = started.map_err(|error| Fault::Unavailable(error.to_string()))?;
            let first = input.answer(&fresh).await?;
            Ok(first == input.answer(&self.reused).await?
                && first == input.answer(&self.reused).await?)
        };
        match agree.await {
            Ok(true) => Ok(()),
            Ok(false) => {
                let message = "the policy is not deterministic: one input got different answers";
                Err(Finding::new("non-determinism", message.into(), input))
            }
            Err(fault) => Err(Finding::of_fault(&fault, input)),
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
