//! What the tests share.

pub mod browser;
pub mod cleanup;
pub mod cli;
pub mod database;
pub mod harness;
pub mod pooler;
pub mod proxy;
pub mod replica;
