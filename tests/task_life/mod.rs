//! What a task may carry, and what it leaves.
