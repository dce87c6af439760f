use std::fmt::Display;
use std::ops::RangeInclusive;

use super::text;

/// A value that was refused: which field held it, and what is allowed there.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
#[non_exhaustive]
pub struct Invalid {
    /// The field's name, as users write it.
    pub field: String,
    /// What is allowed, and what was given.
    pub problem: String,
}

impl Invalid {
    pub(crate) fn new(field: &str, problem: impl Into<String>) -> Self {
        Self {
            field: text::excerpt(field),
            problem: problem.into(),
        }
    }

    pub(crate) fn expected(field: &str, allowed: impl Display, given: impl Display) -> Self {
        let given = text::excerpt(&given.to_string());
        Self::new(field, format!("must be {allowed}, got `{given}`"))
    }

    /// The same refusal, of the task that `field` holds.
    pub(crate) fn within(self, field: &str) -> Self {
        match self.field.as_str() {
            "task" => Self::new(field, self.problem),
            _ => Self::new(field, self.to_string()),
        }
    }

    pub(crate) fn outside<T: Display>(
        field: &str,
        range: &RangeInclusive<T>,
        given: impl Display,
    ) -> Self {
        let allowed = format_args!("a whole number from {} to {}", range.start(), range.end());
        Self::expected(field, allowed, given)
    }

    pub(crate) fn check_range<T: PartialOrd + Display>(
        field: &str,
        range: RangeInclusive<T>,
        value: T,
    ) -> Result<(), Self> {
        if range.contains(&value) {
            Ok(())
        } else {
            Err(Self::outside(field, &range, value))
        }
    }
}
