//! Results and attempts.
