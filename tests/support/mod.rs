//! What the tests share.

pub mod cli;
pub mod database;
pub mod harness;
