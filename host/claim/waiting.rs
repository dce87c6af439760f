//! Lets claims wait for work without a connection each, and without all asking at once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::watch;

use crate::model::Claim;

/// Claims that could take the same tasks: queue, types and capabilities.
type Filter = (String, Option<Vec<String>>, Vec<String>);

/// The claims that wait on this host.
#[derive(Default)]
pub(crate) struct Waiting {
    bells: Registry<String, watch::Sender<()>>,
    lines: Registry<Filter, tokio::sync::Mutex<()>>,
    listening: AtomicBool,
}

/// One claim's place. Only the first in a line asks the database; if it finds nothing, neither would the rest.
pub(crate) struct Place {
    pub line: Arc<tokio::sync::Mutex<()>>,
    /// Changes when the queue may have new work.
    pub bell: watch::Receiver<()>,
    _ringer: Arc<watch::Sender<()>>,
}

impl Waiting {
    pub fn join(&self, claim: &Claim) -> Place {
        let ringer = self.bells.share(claim.queue.clone());
        let line = match claim.eligibility {
            // What its own check refuses, another's may accept.
            Some(_) => Arc::default(),
            None => self.lines.share((
                claim.queue.clone(),
                claim.types.clone(),
                claim.capabilities.clone(),
            )),
        };
        Place {
            line,
            bell: ringer.subscribe(),
            _ringer: ringer,
        }
    }

    pub fn wake(&self, queue: &str) {
        if let Some(bell) = self.bells.lock().get(queue).and_then(Weak::upgrade) {
            bell.send_replace(());
        }
    }

    pub fn wake_all(&self) {
        for bell in self.bells.lock().values().filter_map(Weak::upgrade) {
            bell.send_replace(());
        }
    }

    /// Wakes claims for work that this host added, unless the database's notice will.
    pub fn wake_unless_listening<'a>(&self, queues: impl Iterator<Item = &'a str>) {
        if !self.listening.load(Ordering::Relaxed) {
            queues.for_each(|queue| self.wake(queue));
        }
    }

    pub fn set_listening(&self, listening: bool) {
        self.listening.store(listening, Ordering::Relaxed);
    }
}

/// Values that live as long as someone uses them.
struct Registry<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K: Eq + Hash, V: Default> Registry<K, V> {
    fn share(&self, key: K) -> Arc<V> {
        let mut entries = self.lock();
        if let Some(value) = entries.get(&key).and_then(Weak::upgrade) {
            return value;
        }
        if entries.len() == entries.capacity() {
            entries.retain(|_, value| value.strong_count() > 0);
        }
        let value = Arc::default();
        entries.insert(key, Arc::downgrade(&value));
        value
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, HashMap<K, Weak<V>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<K, V> Default for Registry<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
