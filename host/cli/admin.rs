//! The one way in which operator commands reach a deployment: they send it requests.

use anyhow::Result;
use turnwise::Engine;
use turnwise::admin::{Paged, Request};

use super::Globals;

pub struct Admin(Engine);

impl Admin {
    pub async fn open(globals: &Globals) -> Result<Self> {
        globals.engine.open().await.map(Self)
    }

    pub async fn send<R: Request>(&self, request: &R) -> turnwise::Result<R::Reply> {
        request.run(&self.0).await
    }

    /// Asks for page after page, and hands each to `take` before it asks for the next.
    pub async fn each_page<R: Paged>(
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
