use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use sqlx::PgPool;
use sqlx::postgres::PgConnectOptions;

use super::{Engine, Host};
use crate::claim::Dispatcher;
use crate::deploy::{Deployment, Overrides};
use crate::error::{Error, Result, within};
use crate::health::RunningServices;
use crate::lifecycle::Recorder;
use crate::model::{Invalid, Limits, Settings, Task, duration, names};
use crate::policy::{Sandbox, SandboxLimits};
use crate::retry::{Gate, GateDecision};
use crate::store::Store;

/// Configures an [`Engine`]. Settings are checked by [`build`](Self::build).
#[derive(Clone)]
#[must_use]
pub struct EngineBuilder {
    pool: PgPool,
    schema: String,
    migrate: bool,
    settings: Settings,
    sandbox_limits: SandboxLimits,
    compile_cache: Option<PathBuf>,
    gate: Option<Gate>,
    pooled: Option<bool>,
    direct: Option<PgConnectOptions>,
}

impl EngineBuilder {
    pub(super) fn new(pool: PgPool) -> Self {
        Self {
            pool,
            schema: "turnwise".into(),
            migrate: false,
            settings: Settings::default(),
            sandbox_limits: SandboxLimits::default(),
            compile_cache: None,
            gate: None,
            pooled: None,
            direct: None,
        }
    }

    /// The schema that holds every table. Default: `turnwise`.
    pub fn schema(self, schema: impl Into<String>) -> Self {
        Self {
            schema: schema.into(),
            ..self
        }
    }

    /// Whether [`build`](Self::build) creates or upgrades the schema. Any number of hosts may do
    /// so at once. Default: no.
    pub fn migrate(self, migrate: bool) -> Self {
        Self { migrate, ..self }
    }

    /// The sizes past which input is refused.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// What a policy may use.
    pub fn sandbox_limits(self, sandbox_limits: SandboxLimits) -> Self {
        Self {
            sandbox_limits,
            ..self
        }
    }

    /// A folder in which compiled policies outlive the process, as in [`Sandbox::with_cache`].
    /// Default: none.
    pub fn compile_cache(self, folder: impl Into<PathBuf>) -> Self {
        Self {
            compile_cache: Some(folder.into()),
            ..self
        }
    }

    /// How long this host keeps done and cancelled tasks. With zero, they are deleted as they
    /// finish, and completions write no event. Default: the deployment's
    /// [setting](crate::DeploymentSettings::retention), which is the better place for it.
    ///
    /// If this is shorter than the setting, the host warns that it deletes what others keep. If it
    /// is longer and no operator has set the setting, [`build`](Self::build) raises that to match.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.settings.retention = Some(retention);
        self
    }

    /// How long this host keeps events; otherwise like [`retention`](Self::retention).
    pub fn event_retention(mut self, retention: Duration) -> Self {
        self.settings.event_retention = Some(retention);
        self
    }

    /// The retries that one pass of the scan visits: 4 to 10,000. Default: 32. Without a gate, a
    /// background scan that is behind takes at least 1,000 until it has caught up.
    pub fn scan_batch(mut self, retries: u32) -> Self {
        self.settings.scan_batch = retries;
        self
    }

    /// How long the scan rests once it has caught up. Default: 500 ms.
    pub fn scan_interval(mut self, interval: Duration) -> Self {
        self.settings.scan_interval = interval;
        self
    }

    /// How often a waiting claim asks again without a wake-up. Default: 1 second.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.settings.poll_interval = interval;
        self
    }

    /// Postgres ends a transaction of this engine that sits idle for this long, so that a frozen
    /// host cannot hold a queue's lock. Default: 10 seconds.
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        self.settings.stall_timeout = timeout;
        self
    }

    /// The name under which this host reports the policies that it runs. Default: a unique one.
    pub fn host_name(mut self, name: impl Into<String>) -> Self {
        self.settings.host_name = name.into();
        self
    }

    /// The hosting server's check of each due retry: is the task still authorised, is its node
    /// online, is there capacity. It runs with the task locked, after the policy has ruled out expiry.
    /// If it panics, or takes half the [`stall_timeout`](Self::stall_timeout), a later pass asks again.
    pub fn gate<F: Future<Output = GateDecision> + Send + 'static>(
        self,
        gate: impl Fn(Task) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            gate: Some(Arc::new(move |task| gate(task).boxed())),
            ..self
        }
    }

    /// Says whether the pool goes through a pooler in transaction mode, such as PgBouncer. Then no
    /// statement is prepared by name, and waiting claims poll. Default: found out with a second,
    /// short-lived connection.
    pub fn transaction_pooler(self, pooled: bool) -> Self {
        Self {
            pooled: Some(pooled),
            ..self
        }
    }

    /// A way to Postgres past the pooler, used only to listen for wake-ups.
    pub fn direct_connection(self, options: PgConnectOptions) -> Self {
        Self {
            direct: Some(options),
            ..self
        }
    }

    pub(crate) fn pool(&self) -> &PgPool {
        &self.pool
    }

    pub(crate) fn checked_settings(&self) -> Result<&Settings, Invalid> {
        check(&self.settings).map(|()| &self.settings)
    }

    /// Connects, and checks that the schema suits this release.
    pub async fn build(self) -> Result<Engine> {
        self.checked_settings()?;
        let Self {
            settings,
            gate,
            direct,
            ..
        } = self;
        let sandbox = match &self.compile_cache {
            Some(folder) => Sandbox::with_cache(self.sandbox_limits, folder)?,
            None => Sandbox::new(self.sandbox_limits)?,
        };
        // A connection may go silent now as at any time. Only a migration may take as long as it likes.
        let limit = self
            .pool
            .options()
            .get_acquire_timeout()
            .saturating_add(settings.deadline());
        let opening = Store::open(self.pool, &self.schema, self.pooled, settings.stall_timeout);
        let store = within(limit, "connecting", opening).await?;
        match store
            .within(limit, "checking the schema", store.check_version())
            .await
        {
            Ok(_) => {}
            Err(Error::Schema(_)) if self.migrate => store.migrate().await?,
            Err(error) => return Err(error),
        }
        let opening = Deployment::open(store.clone(), sandbox, Overrides::new(&settings));
        let deployment = store
            .within(limit, "reading the deployment", opening)
            .await?;
        let deployment = Arc::new(deployment);
        Ok(Engine(Arc::new(Host {
            dispatcher: Arc::new(Dispatcher::new(
                store.clone(),
                deployment.clone(),
                &settings,
            )),
            recorder: Recorder::new(store.clone(), deployment.clone(), settings.clone()),
            store,
            deployment,
            settings,
            services: RunningServices::default(),
            gate,
            direct,
        })))
    }
}

fn check(settings: &Settings) -> Result<(), Invalid> {
    names::check_name("host_name", &settings.host_name)?;
    Invalid::check_range("scan_batch", 4..=10_000, settings.scan_batch)?;
    Invalid::check_range("claim_tasks", 1..=100_000, settings.limits.claim_tasks)?;
    for (name, own) in [
        ("retention", settings.retention),
        ("event_retention", settings.event_retention),
    ] {
        duration::check(name, own.unwrap_or_default(), Duration::ZERO)?;
    }
    duration::check_positive("scan_interval", settings.scan_interval)?;
    duration::check_positive("poll_interval", settings.poll_interval)?;
    duration::check_positive("stall_timeout", settings.stall_timeout)
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("EngineBuilder")
            .field("schema", &self.schema)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
