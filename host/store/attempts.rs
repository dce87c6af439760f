//! The history of attempts.
