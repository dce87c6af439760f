//! What operators can ask for: each action is a request and a reply, and both are plain data.
//!
//! A surface only reads a [`Request`] from its flags, route or form, has it run, and shows the
//! reply. Every rule about what a request means is here, so the surfaces cannot disagree, and a
//! request that is sent to a server does what it would do in this process.
//!
//! A list that can grow without bound is [`Paged`], and so is a change to many tasks. The server
//! keeps nothing between pages: each reply says where the next one starts.
//!
//! This module is public for the `turnwise` binary alone, and is not part of the stable API, since
//! requests gain fields. Applications call [`Engine`].

mod apply;
mod batches;
pub(crate) mod console;
mod events;
mod keys;
mod limits;
mod manifest;
pub(crate) mod measures;
pub mod parse;
mod policies;
mod schedules;
mod settings;
mod status;
mod task_changes;
mod tasks;
mod wire;

pub use apply::{Applied, Apply};
pub use batches::{BatchPage, CancelBatch, CloseBatch, ListBatches, OpenBatch, ShowBatch};
pub use events::{Events, ListEvents};
pub(crate) use keys::Resume;
pub use keys::{ClearKey, ClearedKey, KeyPage, ListKeys, PauseQueue, SetKey};
pub use limits::{ClearLimit, ClearedLimit, LimitPage, ListLimits, SetLimit};
pub use manifest::{ManifestFile, PolicyEntry};
pub use policies::{
    HistoryPage, ListPolicies, Policies, PolicyHistory, RollBackPolicy, StoreComponent,
    StoredComponent, UnbindPolicy, Upload, UsePolicy,
};
pub use schedules::{
    DeleteSchedule, DeletedSchedule, ListSchedules, PauseSchedule, SchedulePage, SetSchedule,
    ShowSchedule,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use settings::{ListSettings, SetSetting, SettingStatus, Settings};
pub use status::{Diagnosis, Doctor, Fairness, Finding, ListClasses, ListQueues, Queues};
pub use task_changes::{CancelTasks, ChangedTasks, RedriveTasks, TaskChange};
pub use tasks::{
    Attempts, AwaitTask, ExplainTask, Explanation, ListAttempts, ListTasks, ShowTask, TaskPage,
};
pub use wire::Order;

use crate::model::Invalid;
use crate::{Engine, Result};

/// The most items that a page may have.
pub const LARGEST_PAGE: u32 = 1000;

/// One action of an operator.
pub trait Request: Serialize + DeserializeOwned {
    /// What it answers with.
    type Reply: Serialize + DeserializeOwned;

    /// Checks the request, and carries it out. One that is refused changes nothing.
    fn run(&self, engine: &Engine) -> impl Future<Output = Result<Self::Reply>> + Send;
}

/// A request whose reply is one page of the whole answer.
pub trait Paged: Request {
    /// The request for the page after `reply`, unless that was the last.
    fn next_page(self, reply: &Self::Reply) -> Option<Self>;
}

/// The items in a page whose request gives this `limit`.
pub(crate) fn page_size(limit: Option<u32>) -> Result<u32, Invalid> {
    let limit = limit.unwrap_or(100);
    Invalid::check_range("limit", 1..=LARGEST_PAGE, limit).map(|()| limit)
}

/// The last item of a full page, after which there may be more.
fn last_of_full<T>(items: &[T], page_size: u32) -> Option<&T> {
    items.last().filter(|_| items.len() >= page_size as usize)
}
