//! A worker's side of the HTTP API, on one kept connection.
//!
//! Real workers have machines of their own, whereas these share the cores with the host and
//! Postgres. So the client speaks only as much HTTP as the API's replies need.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::fixture::Numbered;

pub struct Client {
    address: SocketAddr,
    stream: BufReader<TcpStream>,
}

#[derive(Deserialize)]
pub struct Leased {
    id: i64,
    execution_id: String,
    pub payload: Numbered,
}

impl Client {
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let stream = BufReader::new(stream);
        Ok(Self { address, stream })
    }

    pub async fn claim(&mut self, max: u32) -> Result<Vec<Leased>> {
        #[derive(Deserialize)]
        struct Claimed {
            tasks: Vec<Leased>,
        }
        let claim = json!({ "max": max, "wait": "1s" });
        let reply = self.post("queues/default/claims", claim).await?;
        Ok(serde_json::from_slice::<Claimed>(&reply)?.tasks)
    }

    /// In one request: to the task's own route if there is only one.
    pub async fn complete(&mut self, tasks: &[Leased]) -> Result<()> {
        let (path, body) = match tasks {
            [] => return Ok(()),
            [
                Leased {
                    id, execution_id, ..
                },
            ] => (
                format!("tasks/{id}/complete"),
                json!({ "execution_id": execution_id }),
            ),
            _ => {
                let outcomes: Vec<_> = tasks.iter().map(Leased::completion).collect();
                ("outcomes".into(), json!({ "outcomes": outcomes }))
            }
        };
        self.post(&path, body).await.map(drop)
    }

    async fn post(&mut self, path: &str, body: Value) -> Result<Vec<u8>> {
        let body = body.to_string();
        let request = format!(
            "POST /v1/{path} HTTP/1.1\r\nhost: {}\r\ncontent-type: application/json\r\n\
             content-length: {}\r\n\r\n{body}",
            self.address,
            body.len()
        );
        self.stream.write_all(request.as_bytes()).await?;

        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let read = self.stream.read_line(&mut head).await?;
            ensure!(read > 0, "the host closed the connection");
        }
        let length = (head.lines())
            .find_map(|line| line.strip_prefix("content-length: "))
            .with_context(|| format!("a reply has no length: {head}"))?;
        let mut reply = vec![0; length.parse()?];
        self.stream.read_exact(&mut reply).await?;
        ensure!(
            head.starts_with("HTTP/1.1 200 "),
            "the API refused {path}: {}",
            String::from_utf8_lossy(&reply)
        );
        Ok(reply)
    }
}

impl Leased {
    fn completion(&self) -> Value {
        json!({ "id": self.id, "execution_id": self.execution_id, "outcome": "complete" })
    }
}
