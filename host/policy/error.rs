//! Why a policy was refused, or failed to decide.

use std::time::Duration;

use wasmtime::Trap;

use super::interface::{Interface, WIT_VERSIONS};
use crate::model::text::{is_unprintable, shorten};

const MAX_MESSAGE_CHARS: usize = 300;

/// Why one call to a policy gave no usable answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// It ran for longer than its fuel allows.
    #[error("the policy ran out of fuel")]
    OutOfFuel,
    /// It asked for more memory than its limit.
    #[error("the policy ran out of memory")]
    OutOfMemory,
    /// It recursed too deeply.
    #[error("the policy overflowed its stack")]
    StackOverflow,
    /// It panicked, threw, or broke a rule of WebAssembly.
    #[error("the policy trapped: {0}")]
    Trap(String),
    /// Its answer breaks a rule of the interface.
    #[error("the policy answered wrongly: {0}")]
    WrongAnswer(String),
    /// It could not be started, or does not export the function that was called.
    #[error("the policy is unavailable: {0}")]
    Unavailable(String),
    /// By the clock, it took longer than one call may, or than one operation's calls may together.
    #[error("the policy ran out of time")]
    OutOfTime,
}

impl Fault {
    /// A fixed label for this kind of fault, for metrics.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::OutOfFuel => "fuel",
            Self::OutOfMemory => "memory",
            Self::StackOverflow => "stack",
            Self::Trap(_) => "trap",
            Self::WrongAnswer(_) => "answer",
            Self::Unavailable(_) => "unavailable",
            Self::OutOfTime => "time",
        }
    }

    pub(super) fn from_wasmtime(error: wasmtime::Error) -> Self {
        if let Some(fault) = error.downcast_ref::<Self>() {
            return fault.clone();
        }
        match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => Self::OutOfFuel,
            Some(Trap::StackOverflow) => Self::StackOverflow,
            Some(Trap::UnreachableCodeReached) => Self::Trap("it panicked or aborted".into()),
            _ => Self::Trap(describe(&error)),
        }
    }
}

/// Why a policy cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError {
    /// The file is over [`SandboxLimits::component_bytes`](super::SandboxLimits::component_bytes).
    #[error("the component is larger than the limit of {limit} bytes")]
    #[non_exhaustive]
    TooLarge {
        /// The most bytes allowed.
        limit: usize,
    },
    /// The file does not start as WebAssembly does.
    #[error("not a WebAssembly file")]
    NotWasm,
    /// The file is WebAssembly, but has not been made into a component.
    #[error(
        "a core WebAssembly module, not a component; `turnwise policy build` makes a component"
    )]
    CoreModule,
    /// The component is damaged, or uses a feature that the sandbox lacks.
    #[error("not a valid component: {0}")]
    Invalid(String),
    /// It was built against this version of the WIT, which this host does not know.
    #[error("built for version {} of turnwise:policy; this host accepts {}", .0, WIT_VERSIONS.join(", "))]
    WrongVersion(String),
    /// It exports no policy interface.
    #[error(
        "the component exports none of turnwise:policy's interfaces ordering, sharing and retry, nor turnwise:governor's governing"
    )]
    NoInterface,
    /// It exports all of these.
    #[error("the component exports {}; a policy exports only one", names(.0))]
    SeveralInterfaces(Vec<Interface>),
    /// It imports something other than WASI.
    #[error("the component imports `{0}`; a policy may import only WASI, which grants it nothing")]
    ForbiddenImport(String),
    /// A function is missing, or its types differ from the WIT's.
    #[error("the component does not match the WIT: {0}")]
    WrongExport(String),
    /// It faulted while starting or in `configure`.
    #[error("{0} while starting")]
    Start(Fault),
    /// `configure` returned this error.
    #[error("the policy refused its config: {0}")]
    ConfigRefused(String),
    /// No [`Interface`] has this name.
    #[error("unknown interface `{0}`; the interfaces are ordering, sharing, retry and governing")]
    UnknownInterface(String),
    /// The sandbox itself could not be set up on this machine.
    #[error("cannot set up the sandbox: {0}")]
    Sandbox(String),
    /// Compiling took over [`SandboxLimits::compile_time`](super::SandboxLimits::compile_time).
    #[error("compiling the component took longer than the limit of {}", humantime::format_duration(*.limit))]
    #[non_exhaustive]
    SlowToCompile {
        /// The most time allowed.
        limit: Duration,
    },
}

fn names(interfaces: &[Interface]) -> String {
    let names: Vec<_> = interfaces
        .iter()
        .map(|interface| interface.as_str())
        .collect();
    names.join(" and ")
}

/// A wasmtime error with its causes. It may quote names that the guest chose.
pub(super) fn describe(error: &wasmtime::Error) -> String {
    one_line(&format!("{error:#}"))
}

/// Makes a guest's text safe for a log line or a terminal.
pub(super) fn one_line(text: &str) -> String {
    let unfit = |c| is_unprintable(c) || matches!(c, '\u{2028}' | '\u{2029}');
    shorten(text.trim(), MAX_MESSAGE_CHARS).replace(unfit, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guest_text_becomes_one_short_line() {
        assert_eq!(one_line("a\n\u{1b}[2Jb\0c\u{202e}d\n"), "a  [2Jb c d");
        assert_eq!(
            one_line(&"é".repeat(10_000)),
            "é".repeat(MAX_MESSAGE_CHARS) + "…"
        );
    }
}
