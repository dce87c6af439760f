//! A fair multi-tenant task queue on Postgres, scheduled by WebAssembly policies.

pub mod policy;
