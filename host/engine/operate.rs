//! For operators: policies, settings, keys, limits and pauses, and tasks that need a hand.

use super::Engine;
use crate::Result;
use crate::deploy::{HOST_SILENCE, Manifest, list_limits, summarize};
use crate::lifecycle::Action;
use crate::model::{
    Binding, Change, DeploymentSetting, DeploymentSettings, HostPolicy, KeyChange, KeySettings,
    LimitChange, LimitSettings, LimitSubject, PolicySlot, PolicySource, Selection, Task, names,
};
use crate::store::Tx;

impl Engine {
    /// Binds a policy on every host. Binding what is already bound changes nothing; a policy or
    /// config that is refused leaves the active one in place. One that faults on generated inputs or
    /// on the keys' attributes is refused, unless it is [`unchecked`](PolicySource::unchecked).
    pub async fn use_policy(&self, policy: impl Into<PolicySource>) -> Result<Binding> {
        self.0.deployment.bind(&policy.into()).await
    }

    /// Returns a queue's slot to the deployment's policy, or the deployment's to the built-in default.
    pub async fn unbind_policy(&self, slot: PolicySlot, queue: Option<&str>) -> Result<Binding> {
        self.0.deployment.unbind(queue, slot, None, None).await
    }

    /// Unbinds the governor of this name. [`unbind_policy`](Self::unbind_policy) takes the only one.
    pub async fn unbind_governor(&self, name: &str, queue: Option<&str>) -> Result<Binding> {
        self.0
            .deployment
            .unbind(queue, PolicySlot::Governor, Some(name), None)
            .await
    }

    /// Returns a slot to what it held before its last change. Doing it again goes further back.
    pub async fn rollback_policy(&self, slot: PolicySlot, queue: Option<&str>) -> Result<Binding> {
        self.0.deployment.roll_back(queue, slot, None, None).await
    }

    /// Rolls back the governor of this name. [`rollback_policy`](Self::rollback_policy) takes the only one.
    pub async fn rollback_governor(&self, name: &str, queue: Option<&str>) -> Result<Binding> {
        self.0
            .deployment
            .roll_back(queue, PolicySlot::Governor, Some(name), None)
            .await
    }

    /// The policies in force: the deployment's, then those of single queues.
    pub async fn policies(&self) -> Result<Vec<Binding>> {
        self.0.deployment.in_force().await
    }

    /// Every change of policy, oldest first; with `queue`, its own and the deployment's.
    pub async fn policy_history(&self, queue: Option<&str>) -> Result<Vec<Binding>> {
        self.history_page(queue, 0, None).await
    }

    pub(crate) async fn history_page(
        &self,
        queue: Option<&str>,
        after: i64,
        limit: Option<u32>,
    ) -> Result<Vec<Binding>> {
        let mut tx = self.begin_reading(queue).await?;
        let history = tx.binding_history(queue, after, limit).await?;
        tx.commit().await?;
        Ok(history)
    }

    /// What each [started](Self::start) host runs.
    pub async fn hosts(&self) -> Result<Vec<HostPolicy>> {
        let mut tx = self.0.store.begin_unpinned().await?;
        let hosts = tx.host_policies(HOST_SILENCE).await?;
        tx.commit().await?;
        Ok(hosts)
    }

    /// Makes the deployment match `manifest`, all at once, and returns what changed.
    pub async fn apply(&self, manifest: &Manifest) -> Result<Vec<Change>> {
        self.0.deployment.apply(manifest, self.limits(), true).await
    }

    /// What [`apply`](Self::apply) would change.
    pub async fn diff(&self, manifest: &Manifest) -> Result<Vec<Change>> {
        self.0
            .deployment
            .apply(manifest, self.limits(), false)
            .await
    }

    /// The settings that the deployment stores.
    pub async fn settings(&self) -> Result<DeploymentSettings> {
        let mut tx = self.0.store.begin().await?;
        let settings = tx.settings().await?;
        tx.commit().await?;
        Ok(settings)
    }

    /// Changes one of the deployment's settings, and returns them all. Every other host follows
    /// from its next claim, or within half a second if it is [started](Self::start).
    pub async fn set_setting(&self, setting: DeploymentSetting) -> Result<DeploymentSettings> {
        self.0.deployment.set_setting(&setting).await
    }

    /// Changes a key's controls, from the very next claim on any host.
    pub async fn set_key(&self, change: &KeyChange) -> Result<KeySettings> {
        self.0.deployment.set_key(change).await
    }

    /// Removes what is set for a key on `queue`, or what is set for it on every queue.
    /// Returns whether there was anything.
    pub async fn clear_key(&self, key: &str, queue: Option<&str>) -> Result<bool> {
        self.0.deployment.clear_key(key, queue).await
    }

    /// What is set for each key; with `queue`, only what bears on that queue.
    pub async fn keys(&self, queue: Option<&str>) -> Result<Vec<KeySettings>> {
        let mut tx = self.begin_reading(queue).await?;
        let layers = tx.layers(queue, None).await?;
        tx.commit().await?;
        Ok(summarize(layers))
    }

    /// Changes the limits of a queue or of a task type, from the very next claim on any host.
    pub async fn set_limit(&self, change: &LimitChange) -> Result<LimitSettings> {
        self.0.deployment.set_limit(change).await
    }

    /// Removes the cap and the rate of `queue`, or those that are set for each queue. Returns whether
    /// there were any. A pause stays.
    pub async fn clear_queue_limits(&self, queue: Option<&str>) -> Result<bool> {
        let subject = LimitSubject::new(queue, None);
        self.0.deployment.clear_limit(&subject).await
    }

    /// Removes what is set for a task type on `queue`, or what is set for it on each queue.
    /// Returns whether there was anything.
    pub async fn clear_type_limits(&self, task_type: &str, queue: Option<&str>) -> Result<bool> {
        let subject = LimitSubject::new(queue, Some(task_type));
        self.0.deployment.clear_limit(&subject).await
    }

    /// The queues and task types that have limits or are paused; with `queue`, only what bears on it.
    pub async fn limit_settings(&self, queue: Option<&str>) -> Result<Vec<LimitSettings>> {
        let mut tx = self.begin_reading(queue).await?;
        let limits = list_limits(&mut tx, queue).await?;
        tx.commit().await?;
        Ok(limits)
    }

    /// Stops all claims on a queue. Enqueueing and running tasks go on.
    pub async fn pause_queue(&self, queue: &str) -> Result<()> {
        self.0.deployment.set_paused(queue, true).await
    }

    /// Lets claims on a queue go on.
    pub async fn resume_queue(&self, queue: &str) -> Result<()> {
        self.0.deployment.set_paused(queue, false).await
    }

    /// Cancels the selected live tasks, and returns them. A running task's worker learns of it at
    /// the next heartbeat, as a lost lease. Until then, or the lease's end, it counts against its key's cap.
    ///
    /// Each transaction takes up to 1,000 tasks or 16 MiB. After an error, repeat the call for the
    /// rest. To bound the memory that the result takes, call it with a [`Selection::limit`].
    pub async fn cancel(&self, selection: &Selection) -> Result<Vec<Task>> {
        self.lifecycle().change_all(Action::Cancel, selection).await
    }

    /// Makes the parked ones among the selected tasks ready again, with their attempts and retry
    /// window reset and a passed deadline dropped, and returns them. One whose unique key a live task
    /// has taken meanwhile is returned still parked. It goes in pages, like [`cancel`](Self::cancel).
    pub async fn redrive(&self, selection: &Selection) -> Result<Vec<Task>> {
        self.lifecycle()
            .change_all(Action::Redrive, selection)
            .await
    }

    /// Begins a read that may be about one queue, whose name must be valid.
    pub(super) async fn begin_reading(&self, queue: Option<&str>) -> Result<Tx<'static>> {
        queue.map_or(Ok(()), |queue| names::check_name("queue", queue))?;
        Ok(self.0.store.begin_unpinned().await?)
    }
}
