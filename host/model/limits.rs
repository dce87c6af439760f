/// The JSON of the tasks that one claim or one page of a list returns. It returns one task, however large.
pub(crate) const REPLY_BYTES: u64 = 64 << 20;

/// A task's metadata, and its progress.
pub(super) const NOTE_BYTES: usize = 8 << 10;

/// The sizes past which input is refused. Start from [`Limits::default`] and change fields.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The largest payload or result: 1 MiB.
    pub payload_bytes: usize,
    /// The deepest nesting of a payload or a result: 128 levels.
    pub payload_depth: usize,
    /// The most tasks in one claim: 1,000.
    pub claim_tasks: u32,
    /// Error text and park reasons are cut to this, never refused: 8 KiB.
    pub error_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            payload_bytes: 1 << 20,
            payload_depth: 128,
            claim_tasks: 1000,
            error_bytes: 8 << 10,
        }
    }
}
