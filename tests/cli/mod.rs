//! The commands, through the real binary.

pub mod apply;
mod bulk;
mod concurrency;
mod controls;
mod demo;
mod enqueue;
mod governors;
mod lifecycle;
mod limits;
mod logs;
mod policy_tools;
mod remote;
mod rollout;
mod settings;
mod setup;
mod urls;
