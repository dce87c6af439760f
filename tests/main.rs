//! The integration tests. They form one binary, so that they link once and share one server.

mod batches;
mod chaos;
mod cli;
mod cluster;
mod console;
mod docs;
mod engine;
mod flows;
mod http;
mod sandbox;
mod schedules;
mod simulate;
mod support;
mod task_life;
mod worker;
