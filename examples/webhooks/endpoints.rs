//! Customers' endpoints as they really are, on loopback.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Temper {
    Healthy,
    /// It hangs up on every request.
    Dead,
    Slow,
    /// It answers its third request with 429.
    Throttling,
}

#[derive(Debug, Clone, Default)]
pub struct Log {
    pub requests: u32,
    pub accepted: Vec<u32>,
}

pub struct Endpoint {
    pub temper: Temper,
    pub url: String,
    pub log: Arc<Mutex<Log>>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl Endpoint {
    pub async fn start(temper: Temper) -> std::io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (url, log) = (
            format!("http://{}/", listener.local_addr()?),
            Arc::default(),
        );
        let serving = tokio::spawn(serve(listener, temper, Arc::clone(&log)));
        Ok(Self {
            temper,
            url,
            log,
            _serving: AbortOnDropHandle::new(serving),
        })
    }
}

async fn serve(listener: TcpListener, temper: Temper, log: Arc<Mutex<Log>>) -> std::io::Result<()> {
    if temper == Temper::Dead {
        loop {
            let _dropped = listener.accept().await?;
            log.lock().await.requests += 1;
        }
    }
    let app = Router::new().route("/", post(receive));
    axum::serve(listener, app.with_state((temper, log))).await
}

async fn receive(
    State((temper, log)): State<(Temper, Arc<Mutex<Log>>)>,
    Json(event): Json<u32>,
) -> Response {
    if temper == Temper::Slow {
        // Later events take less, so they would overtake if they were sent side by side.
        tokio::time::sleep(Duration::from_millis(400) / event).await;
    }
    let mut log = log.lock().await;
    log.requests += 1;
    if temper == Temper::Throttling && log.requests == 3 {
        return (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "1")]).into_response();
    }
    log.accepted.push(event);
    StatusCode::NO_CONTENT.into_response()
}
