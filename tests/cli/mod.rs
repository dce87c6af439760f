//! The commands, through the real binary.

mod apply;
mod concurrency;
mod controls;
mod demo;
mod enqueue;
mod lifecycle;
mod rollout;
mod setup;
