//! A fair multi-tenant task queue on Postgres, scheduled by WebAssembly policies.

#[cfg(feature = "cluster")]
pub mod cluster;
pub mod policy;
