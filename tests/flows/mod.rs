//! Flows, their order, and limits over all keys.
