//! The public handle. Each file adds the methods for one kind of caller.

#[cfg(feature = "http")]
mod admin;
mod batches;
mod builder;
mod doctor;
mod events;
mod health;
mod inspect;
mod operate;
mod produce;
mod results;
mod schedules;
mod services;
mod why;
mod work;

use std::fmt;
use std::sync::Arc;

pub(crate) use batches::BatchRound;
pub use builder::EngineBuilder;
use sqlx::PgPool;
use sqlx::postgres::PgConnectOptions;

use crate::claim::Dispatcher;
use crate::deploy::Deployment;
use crate::health::RunningServices;
use crate::lifecycle::{Lifecycle, Recorder};
use crate::model::{Limits, Settings};
use crate::retry::{Gate, Retries};
use crate::store::Store;

/// A Turnwise host on the application's pool. Clones are cheap and share everything.
///
/// It installs nothing global but Wasmtime's signal handlers, and does nothing in the background
/// until [`start`](Self::start).
#[derive(Clone)]
pub struct Engine(Arc<Host>);

struct Host {
    store: Store,
    deployment: Arc<Deployment>,
    settings: Settings,
    services: RunningServices,
    gate: Option<Gate>,
    direct: Option<PgConnectOptions>,
    dispatcher: Arc<Dispatcher>,
    recorder: Recorder,
}

impl Engine {
    /// Starts to configure an engine that uses `pool`.
    pub fn builder(pool: PgPool) -> EngineBuilder {
        EngineBuilder::new(pool)
    }

    /// The application's pool.
    pub fn pool(&self) -> &PgPool {
        self.0.store.pool()
    }

    /// The schema that holds every table.
    pub fn schema(&self) -> &str {
        self.0.store.schema()
    }

    /// The sizes past which this host refuses input.
    pub fn limits(&self) -> &Limits {
        &self.0.settings.limits
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn lifecycle(&self) -> Lifecycle<'_> {
        Lifecycle {
            store: &self.0.store,
            deployment: &self.0.deployment,
            settings: &self.0.settings,
        }
    }

    pub(crate) fn retries(&self) -> Retries<'_> {
        let Host {
            store,
            deployment,
            settings,
            gate,
            ..
        } = &*self.0;
        Retries {
            store,
            deployment,
            settings,
            gate: gate.as_ref(),
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Engine")
            .field("schema", &self.schema())
            .finish_non_exhaustive()
    }
}
