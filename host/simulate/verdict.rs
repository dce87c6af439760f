//! Which policy is better for whom. Each run is held against the first.

use std::collections::BTreeSet;

use super::figures::span;
use super::{Comparison, Figures, PolicyRun};

/// A time to finish must change by this factor to count.
const NOTICEABLE: f64 = 1.1;

/// What one tenant gets from one run.
struct Gain {
    tenant: usize,
    /// Above 1 if it is better off. Tasks that are left undone outweigh any time.
    factor: f64,
}

impl Comparison {
    /// For each policy after the first, a sentence on the tenants that gain by it and that lose.
    ///
    /// A tenant gains if more of its tasks are done, or else if its 99th percentile of the time to
    /// finish is shorter by a tenth.
    pub fn verdicts(&self) -> Vec<String> {
        self.runs
            .iter()
            .skip(1)
            .map(|run| self.verdict(run))
            .collect()
    }

    /// Up to `count` tenants, in their usual order: those who gain or lose most, and the largest.
    pub(super) fn notable_tenants(&self, count: usize) -> Vec<usize> {
        let mut gains: Vec<_> = self
            .runs
            .iter()
            .skip(1)
            .flat_map(|run| self.gains(run))
            .collect();
        gains.sort_by(|a, b| b.factor.total_cmp(&a.factor));
        let gainers = gains
            .iter()
            .filter(|gain| gain.factor > 1.0)
            .take(count / 3);
        let losers = gains
            .iter()
            .rev()
            .filter(|gain| gain.factor < 1.0)
            .take(count / 3);
        let mut chosen: BTreeSet<_> = gainers.chain(losers).map(|gain| gain.tenant).collect();
        for tenant in 0..self.tenants.len() {
            if chosen.len() < count {
                chosen.insert(tenant);
            }
        }
        chosen.into_iter().collect()
    }

    fn verdict(&self, run: &PolicyRun) -> String {
        let (base, gains) = (&self.runs[0], self.gains(run));
        let (gainers, losers): (Vec<_>, Vec<_>) = gains.iter().partition(|gain| gain.factor > 1.0);
        let clause = |word: &str, group: &[&Gain]| {
            let most = group
                .iter()
                .rev()
                .max_by(|a, b| a.factor.ln().abs().total_cmp(&b.factor.ln().abs()))?
                .tenant;
            let change = describe(&base.by_tenant[most], &run.by_tenant[most]);
            Some(format!(
                "{word} for {} (most for {}: {change})",
                group.len(),
                self.tenants[most]
            ))
        };
        let same = self.tenants.len() - gains.len();
        let same = (same > 0).then(|| format!("about the same for {same}"));
        let clauses: Vec<_> = [clause("better", &gainers), clause("worse", &losers), same]
            .into_iter()
            .flatten()
            .collect();
        let tenants = match self.tenants.len() {
            1 => "1 tenant".to_owned(),
            count => format!("{count} tenants"),
        };
        let mut verdict = format!(
            "Of {tenants}, against {}, {} is {}.",
            base.label,
            run.label,
            clauses.join(", and ")
        );
        let [before, after] = [base, run].map(|run| run.overall.executions - run.overall.done);
        if before != after {
            verdict += &format!(" Failed executions go from {before} to {after}.");
        }
        verdict
    }

    /// Of the tenants that notice a difference.
    fn gains(&self, run: &PolicyRun) -> Vec<Gain> {
        let factor =
            |(before, after): (&Figures, &Figures)| match after.done as f64 - before.done as f64 {
                more @ 1.0.. => more * 1e15,
                fewer @ ..=-1.0 => 1e-15 / -fewer,
                _ => {
                    let [before, after] = [before, after]
                        .map(|figures| figures.finish_p99_s.unwrap_or(0.0).max(0.001));
                    before / after
                }
            };
        let factors = self.runs[0]
            .by_tenant
            .iter()
            .zip(&run.by_tenant)
            .map(factor);
        let gains = factors
            .enumerate()
            .map(|(tenant, factor)| Gain { tenant, factor });
        gains
            .filter(|gain| gain.factor.max(gain.factor.recip()) > NOTICEABLE)
            .collect()
    }
}

fn describe(before: &Figures, after: &Figures) -> String {
    if before.done != after.done {
        return format!("{} tasks are done, not {}", after.done, before.done);
    }
    let [before, after] = [before, after].map(|figures| span(figures.finish_p99_s.unwrap_or(0.0)));
    format!("99% of its tasks finish within {after}, not {before}")
}
