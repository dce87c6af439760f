//! The one way in which operator commands reach a deployment: they send it requests.
//!
//! A request runs in this process, on the database, or with `--url` in a server. No command can tell.

mod choice;
mod remote;
mod routes;

use anyhow::Result;
use turnwise::admin::Paged;
use turnwise::{Engine, Error};

use super::Globals;
pub use choice::ServerArgs;
use remote::{Remote, Unavailable};
pub use routes::Routed;

pub enum Admin {
    Local(Engine),
    Remote(Box<Remote>),
}

impl Admin {
    pub async fn open(globals: &Globals) -> Result<Self> {
        Ok(match globals.server.url() {
            Some(url) => Self::Remote(Remote::new(url, choice::token())?.into()),
            None => Self::Local(globals.engine.open().await?),
        })
    }

    pub async fn send<R: Routed>(&self, request: &R) -> Result<R::Reply> {
        match self {
            Self::Local(engine) => Ok(request.run(engine).await?),
            Self::Remote(server) => server.send(request).await,
        }
    }

    /// Asks for page after page, and hands each to `take` before it asks for the next.
    pub async fn each_page<R: Paged + Routed>(
        &self,
        first: R,
        mut take: impl FnMut(R::Reply) -> Result<()>,
    ) -> Result<()> {
        let mut next = Some(first);
        while let Some(request) = next {
            let page = self.send(&request).await?;
            next = request.next_page(&page);
            take(page)?;
        }
        Ok(())
    }
}

/// Whether the same request may succeed later.
pub fn is_transient(error: &anyhow::Error) -> bool {
    error.is::<Unavailable>() || error.downcast_ref().is_some_and(Error::is_transient)
}
