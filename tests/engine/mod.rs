//! The library against real Postgres and real components.

mod admin;
mod controls;
mod costs;
mod database;
mod dispatch;
mod enqueue;
mod fairness;
mod key_case;
mod later_releases;
mod leases;
mod lifecycle;
mod migrations;
mod operations;
mod ordering;
mod plans;
mod policy_faults;
mod pooler;
mod promises;
mod properties;
mod released;
mod retries;
mod rollout;
mod settings;
mod stored_values;
mod upkeep;
