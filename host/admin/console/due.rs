//! What a tenant's weight is due.
//!
//! A weight does not entitle a tenant to work that it never asked for. So the service that a tier gave
//! is dealt out again by weighted max-min fairness: in proportion to weight, but to none beyond its demand.

/// One class's claim on its tier's service.
pub(super) struct Contender {
    pub weight: f64,
    /// What it got, and what it would have taken besides.
    pub demand: f64,
}

/// The service that a weight of 1 is due, when `total` is shared among `contenders`.
pub(super) fn level(mut contenders: Vec<Contender>, total: f64) -> f64 {
    contenders.sort_by(|a, b| (a.demand / a.weight).total_cmp(&(b.demand / b.weight)));
    let mut left = total;
    let mut weights: f64 = contenders.iter().map(|contender| contender.weight).sum();
    for Contender { weight, demand } in contenders {
        if demand / weight > left / weights {
            return left / weights;
        }
        left -= demand;
        weights -= weight;
    }
    f64::INFINITY
}

/// A tenant's part of its queue's recent service, against the part that it was due. Both are from 0 to 1.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Standing {
    pub share: f64,
    pub due: f64,
    /// How many executions it is short of what it was due; negative if it had more.
    pub shortfall: f64,
}

impl Standing {
    /// Turns are whole, so a gap of a few executions says nothing.
    const NOISE: f64 = 3.0;
    const TOLERANCE: f64 = 1.25;

    pub fn is_behind(&self) -> bool {
        self.shortfall > Self::NOISE && self.share * Self::TOLERANCE < self.due
    }

    pub fn is_ahead(&self) -> bool {
        self.shortfall < -Self::NOISE && self.share > self.due * Self::TOLERANCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn level_of(contenders: &[(f64, f64)], total: f64) -> f64 {
        let contender = |&(weight, demand)| Contender { weight, demand };
        level(contenders.iter().map(contender).collect(), total)
    }

    #[test]
    fn what_a_light_tenant_leaves_goes_to_the_others_by_weight() {
        assert_eq!(level_of(&[(1.0, 1e6), (3.0, 1e6)], 100.0), 25.0);
        assert_eq!(
            level_of(&[(1.0, 1e6), (50.0, 20.0), (3.0, 1e6)], 100.0),
            20.0
        );
    }

    #[test]
    fn without_contention_each_is_due_all_that_it_asked_for() {
        assert_eq!(level_of(&[(1.0, 90.0), (1.0, 10.0)], 100.0), f64::INFINITY);
    }
}
