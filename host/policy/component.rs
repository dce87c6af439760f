//! A compiled policy, before it has a config.

use std::fmt;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::InstancePre;

use super::error::describe;
use super::limits::Meter;
use super::{Interface, Policy, PolicyError, SandboxLimits, wasi};

/// The name of a component's bytes: `sha256:` and 64 hexadecimal digits.
pub fn digest(wasm: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(wasm))
}

/// A compiled policy, from [`Sandbox::compile`](super::Sandbox::compile). Clones share the code.
#[derive(Clone)]
pub struct Component {
    pub(super) linked: InstancePre<Meter>,
    pub(super) limits: SandboxLimits,
    interface: Interface,
    digest: Arc<str>,
}

impl Component {
    pub(super) fn compile(
        engine: &Engine,
        limits: SandboxLimits,
        wasm: &[u8],
    ) -> Result<Self, PolicyError> {
        // After the magic number come two bytes of version and two of layer; layer 0 is a module.
        match wasm.strip_prefix(b"\0asm") {
            None => return Err(PolicyError::NotWasm),
            Some([_, _, 0, 0, ..]) => return Err(PolicyError::CoreModule),
            Some(_) => {}
        }
        let invalid = |error| PolicyError::Invalid(describe(&error));
        let code = wasmtime::component::Component::from_binary(engine, wasm).map_err(invalid)?;
        let interface =
            Interface::among(code.component_type().exports(engine).map(|(name, _)| name))?;
        let linked = wasi::stubs_for(&code)?
            .instantiate_pre(&code)
            .map_err(invalid)?;
        Ok(Self {
            linked,
            limits,
            interface,
            digest: digest(wasm).into(),
        })
    }

    /// The decision that it makes.
    pub fn interface(&self) -> Interface {
        self.interface
    }

    /// The [`digest`] of its bytes.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Starts it, checks the types of its functions, and hands it `config`, a JSON text.
    pub async fn configure(&self, config: &str) -> Result<Policy, PolicyError> {
        Policy::start(self.clone(), config).await
    }
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Component")
            .field("interface", &self.interface)
            .field("digest", &self.digest)
            .finish_non_exhaustive()
    }
}
