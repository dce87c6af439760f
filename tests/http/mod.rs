//! The HTTP API, over real sockets on loopback.

mod access;
mod batches;
mod codes;
mod connections;
mod events;
mod failover;
mod health;
mod limits;
mod metrics;
mod operations;
mod outage;
mod polling;
mod refusals;
mod released;
mod restore;
mod routes;
mod schedules;
mod serve;
mod upgrade;
mod workers;

use std::process::{Command, ExitStatus};

use axum::Router;
use nix::sys::signal::{Signal, kill};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Body, Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpSocket, TcpStream};
use turnwise::Engine;
use turnwise::http::Api;

use crate::support::cli::{Running, turnwise};

#[derive(Clone)]
pub struct Client {
    pub url: String,
    http: reqwest::Client,
}

impl Client {
    pub fn new(url: String) -> Self {
        Self {
            url,
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
        }
    }

    /// Serves the API with its defaults until the test ends.
    pub fn of(engine: &Engine) -> Self {
        Self::serving(Api::new(engine.clone()))
    }

    /// It is nested under a prefix with a parameter of its own, so every test covers that too.
    pub fn serving(api: Api) -> Self {
        let app = Router::new().nest("/sites/{site}", api.router().unwrap());
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}/sites/main", socket.local_addr().unwrap());
        tokio::spawn(axum::serve(socket.listen(2048).unwrap(), app).into_future());
        Self::new(url)
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub async fn get(&self, path: &str) -> Reply {
        send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.post_bytes(path, body.to_string()).await
    }

    async fn put(&self, path: &str, body: Value) -> Reply {
        send(self.request(Method::PUT, path).json(&body)).await
    }

    async fn delete(&self, path: &str) -> Reply {
        send(self.request(Method::DELETE, path)).await
    }

    async fn upload(&self, query: &str, wasm: impl Into<Body>) -> Reply {
        let request = self.request(Method::POST, &format!("/v1/components{query}"));
        send(request.header(CONTENT_TYPE, "application/wasm").body(wasm)).await
    }

    async fn post_bytes(&self, path: &str, body: impl Into<Body>) -> Reply {
        let request = self.request(Method::POST, path);
        send(request.header(CONTENT_TYPE, "application/json").body(body)).await
    }

    async fn claim(&self, body: Value) -> Vec<Value> {
        serde_json::from_value(self.post(CLAIMS, body).await.ok()["tasks"].take()).unwrap()
    }

    /// Sends an outcome or a heartbeat for a claimed task.
    async fn report(&self, task: &Value, verb: &str, mut fields: Value) -> Reply {
        fields["execution_id"] = task["execution_id"].clone();
        self.post(&format!("/v1/tasks/{}/{verb}", task["id"]), fields)
            .await
    }

    /// Starts a POST by hand, with `rest` as its last headers and its body.
    async fn post_raw(&self, path: &str, rest: &str) -> TcpStream {
        let url = reqwest::Url::parse(&format!("{}{path}", self.url)).unwrap();
        let mut stream = TcpStream::connect(url.authority()).await.unwrap();
        let head =
            "HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json";
        stream
            .write_all(format!("POST {} {head}\r\n{rest}", url.path()).as_bytes())
            .await
            .unwrap();
        stream
    }

    async fn start_long_poll(&self) -> TcpStream {
        let body = json!({"wait": "5m"}).to_string();
        self.post_raw(
            CLAIMS,
            &format!("Content-Length: {}\r\n\r\n{body}", body.len()),
        )
        .await
    }
}

const CLAIMS: &str = "/v1/queues/default/claims";
const TASKS: &str = "/v1/queues/default/tasks";

const REVERSE: &[u8] = include_bytes!("../guests/reverse.wasm");

/// One field of each item in `list`.
fn each(list: &Value, field: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[field].clone()).collect()
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

pub async fn send(request: RequestBuilder) -> Reply {
    let response = request.send().await.unwrap();
    Reply {
        status: response.status().as_u16(),
        headers: response.headers().clone(),
        text: response.text().await.unwrap(),
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// Asserts a problem with this status, whose detail says `phrase`.
    #[track_caller]
    pub fn problem(&self, status: u16, phrase: &str) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        assert_eq!(self.headers[CONTENT_TYPE], "application/problem+json");
        let problem: Value = serde_json::from_str(&self.text).unwrap();
        assert_eq!(problem["status"], status);
        assert!(
            problem["detail"].as_str().unwrap().contains(phrase),
            "`{phrase}` is not in {problem}"
        );
        problem
    }
}

/// `turnwise serve` on a free port, with no database yet.
pub fn serve_command() -> Command {
    let mut command = turnwise();
    command.args(["serve", "--json", "--listen", "127.0.0.1:0"]);
    command
}

/// The real binary, killed when dropped.
pub struct Served {
    process: Running,
    pub client: Client,
    announcement: Value,
}

impl Served {
    pub fn start(command: &mut Command) -> Self {
        Self::once_listening(Running::start(command))
    }

    pub fn on(database_url: &str, schema: &str) -> Self {
        Self::start(serve_command().args(["--database-url", database_url, "--schema", schema]))
    }

    fn once_listening(mut process: Running) -> Self {
        let announcement: Value = serde_json::from_str(&process.next_line()).unwrap();
        let client = Client::new(announcement["url"].as_str().unwrap().into());
        Self {
            process,
            client,
            announcement,
        }
    }

    async fn stop(mut self, signal: Signal) -> ExitStatus {
        kill(self.process.pid(), signal).unwrap();
        tokio::task::spawn_blocking(move || self.process.child.wait().unwrap())
            .await
            .unwrap()
    }
}
