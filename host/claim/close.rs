//! The second round trip of a dispatch, which writes what was decided and brings the tasks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::Result;
use crate::model::{Claim, Lease, Task};
use crate::store::{Closing, Tx};

#[derive(Debug)]
pub(super) enum Answer {
    Tasks(Vec<Task>),
    Nothing,
    /// The next dispatch must try this claim.
    Again,
}

#[derive(Default)]
pub(super) struct Dispatched {
    /// For the first claims, in order. Any others must be tried again.
    pub answers: Vec<Answer>,
    /// If one got nothing: how soon a delay ends or a rate allows a start.
    pub due_in: Option<Duration>,
    /// The queue's count of arrivals, as of the read.
    pub arrivals: i64,
    /// Nothing was leased, because a chosen task was locked or had changed.
    pub collided: bool,
}

/// A dispatch that has decided, and still holds the queue's lock.
pub(super) struct Decided {
    pub tx: Tx<'static>,
    pub closing: Closing,
    pub claims: Vec<Arc<Claim>>,
    /// The leases of each of the first claims, or `None` if it must be tried again.
    pub granted: Vec<Option<Vec<Lease>>>,
    pub arrivals: i64,
}

impl Decided {
    pub async fn close(self) -> Result<Dispatched> {
        let closed = self.tx.close_dispatch(self.closing).await?;
        if !closed.written {
            return Ok(Dispatched {
                collided: true,
                ..Dispatched::default()
            });
        }
        Ok(Dispatched {
            answers: answers(&self.claims, self.granted, closed.tasks),
            due_in: closed.due_in,
            arrivals: self.arrivals,
            collided: false,
        })
    }
}

/// A task may have been cancelled between the commit and the reply.
fn answers(
    claims: &[Arc<Claim>],
    granted: Vec<Option<Vec<Lease>>>,
    mut tasks: HashMap<Lease, Task>,
) -> Vec<Answer> {
    let answer = |(claim, leases): (&Arc<Claim>, Option<Vec<Lease>>)| {
        let Some(leases) = leases else {
            return Answer::Again;
        };
        // Another claim with the same request id may need them too.
        let own = leases.iter().filter_map(|lease| match claim.request_id {
            Some(_) => tasks.get(lease).cloned(),
            None => tasks.remove(lease),
        });
        match own.collect::<Vec<_>>() {
            own if !own.is_empty() => Answer::Tasks(own),
            _ if leases.is_empty() => Answer::Nothing,
            _ => Answer::Again,
        }
    };
    claims.iter().zip(granted).map(answer).collect()
}
