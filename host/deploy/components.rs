//! Components that are uploaded first, and bound later by their digests.

use std::sync::Arc;

use super::Deployment;
use super::vet::check_policy_name;
use crate::Result;
use crate::model::text::short_digest;
use crate::model::{EventKind, PolicySource, names};
use crate::policy::{Component, SandboxLimits};

impl Deployment {
    pub fn sandbox_limits(&self) -> &SandboxLimits {
        self.serving.loader.sandbox.limits()
    }

    /// Stores `wasm`, if it compiles as a policy.
    pub async fn upload(&self, name: Option<&str>, wasm: Arc<[u8]>) -> Result<Component> {
        name.map_or(Ok(()), check_policy_name)?;
        let component = self.serving.loader.compile(wasm.clone()).await?;
        let (digest, interface) = (component.digest(), component.interface().as_str());
        let mut tx = self.store.begin_unpinned().await?;
        if tx.upload_component(digest, interface, &wasm, name).await? {
            let reason = format!("{}: {digest}", name.unwrap_or(interface));
            tx.log_event(EventKind::ComponentStored, None, &reason)
                .await?;
        }
        tx.commit().await?;
        Ok(component)
    }

    /// The stored component with this digest. One that never had a name goes by the digest's start.
    pub async fn uploaded(&self, digest: &str) -> Result<Option<PolicySource>> {
        names::check_name("policy", digest)?;
        let mut tx = self.store.begin_unpinned().await?;
        let stored = tx.named_component(digest).await?;
        tx.commit().await?;
        Ok(stored.map(|(wasm, name)| {
            PolicySource::new(name.unwrap_or_else(|| short_digest(digest)), wasm)
        }))
    }
}
