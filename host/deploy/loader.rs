//! Turns stored components into running policies, off the claim path.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::Result;
use crate::error::joined;
use crate::locking::lock;
use crate::policy::{Builtin, Component, Policy, Sandbox, digest};
use crate::store::Store;

/// Enough that a rollback finds its component still compiled.
const KEPT_COMPONENTS: usize = 16;

pub(super) struct Loader {
    store: Store,
    pub sandbox: Sandbox,
    /// Most recently used first.
    compiled: Mutex<VecDeque<Component>>,
}

impl Loader {
    pub fn new(store: Store, sandbox: Sandbox) -> Self {
        Self {
            store,
            sandbox,
            compiled: Mutex::default(),
        }
    }

    /// The stored component with this digest, configured.
    pub async fn load(&self, wanted: &str, config: &str) -> Result<Policy> {
        let component = match self.compiled(wanted) {
            Some(component) => component,
            None => self.compile(self.fetch(wanted).await?).await?,
        };
        Ok(component.configure(config).await?)
    }

    pub async fn compile(&self, wasm: Arc<[u8]>) -> Result<Component> {
        if let Some(component) = self.compiled(&digest(&wasm)) {
            return Ok(component);
        }
        let sandbox = self.sandbox.clone();
        let component =
            joined(tokio::task::spawn_blocking(move || sandbox.compile(&wasm))).await??;
        let mut compiled = lock(&self.compiled);
        compiled.push_front(component.clone());
        compiled.truncate(KEPT_COMPONENTS);
        Ok(component)
    }

    pub fn compiled(&self, digest: &str) -> Option<Component> {
        let mut compiled = lock(&self.compiled);
        let place = compiled
            .iter()
            .position(|component| component.digest() == digest)?;
        let component = compiled.remove(place)?;
        compiled.push_front(component.clone());
        Some(component)
    }

    async fn fetch(&self, wanted: &str) -> Result<Arc<[u8]>> {
        if let Some(builtin) = Builtin::from_digest(wanted) {
            return Ok(builtin.wasm().into());
        }
        let mut tx = self.store.begin_unpinned().await?;
        let wasm = tx.component(wanted).await?;
        tx.commit().await?;
        Ok(wasm.into())
    }
}
