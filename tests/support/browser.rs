//! Headless Chromium, driven through its DevTools protocol on a pipe. It clicks and types as a person does.

use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::{Instant, sleep, timeout};

/// It only ends a failing test.
const PATIENCE: Duration = Duration::from_secs(120);

/// Finds what a person would: the first visible match, inside the open dialog if there is one.
const FIND: &str = "((selector, text) => [
    ...(document.querySelector(':popover-open') ?? document).querySelectorAll(selector)
].find(it => it.checkVisibility() && it.textContent.trim().startsWith(text)))";

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<String>,
    calls: u64,
    /// Exceptions of the page's script, and what its security policy refused.
    pub faults: Vec<String>,
    _profile: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        // Chromium reads the protocol on descriptor 3, and writes it on 4.
        command
            .args([
                "-c",
                r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#,
                "sh",
            ])
            .args([
                "--headless",
                "--remote-debugging-pipe",
                "--disable-gpu",
                "--hide-scrollbars",
            ])
            .args([
                "--no-first-run",
                "--no-proxy-server",
                "--disable-quic",
                "--disable-sync",
            ])
            .args([
                "--disable-background-networking",
                "--disable-component-update",
            ])
            .arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
            .arg(format!("--user-data-dir={}", profile.path().display()));
        if nix::unistd::geteuid().is_root() {
            command.arg("--no-sandbox");
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.kill_on_drop(true).spawn().unwrap();
        let mut browser = Self {
            replies: BufReader::new(process.stdout.take().unwrap()),
            process,
            session: None,
            calls: 0,
            faults: Vec::new(),
            _profile: profile,
        };
        let tab = browser
            .call("Target.createTarget", json!({"url": "about:blank"}))
            .await;
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        let attached = browser.call("Target.attachToTarget", attach).await;
        browser.session = attached["sessionId"].as_str().map(Into::into);
        browser.call("Runtime.enable", json!({})).await;
        browser.call("Log.enable", json!({})).await;
        browser.resize(1280, 900).await;
        browser
    }

    pub async fn at(url: &str) -> Self {
        let mut browser = Self::start().await;
        browser.open(url).await;
        browser
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Value {
        let mut reply = self.exchange(method, params).await;
        assert!(reply["error"].is_null(), "{method}: {reply}");
        reply["result"].take()
    }

    async fn exchange(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            call["sessionId"] = session.as_str().into();
        }
        let pipe = self.process.stdin.as_mut().unwrap();
        pipe.write_all(format!("{call}\0").as_bytes())
            .await
            .unwrap();
        loop {
            let mut bytes = Vec::new();
            let read = timeout(PATIENCE, self.replies.read_until(0, &mut bytes)).await;
            read.expect("an answer from Chromium").unwrap();
            assert!(
                bytes.pop().is_some(),
                "this needs chromium, which scripts/test installs"
            );
            let message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.calls {
                return message;
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["source"] == "security"
            {
                self.faults.push(message.to_string());
            }
        }
    }

    pub async fn eval(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut result = self.call("Runtime.evaluate", params).await;
        assert!(
            result["exceptionDetails"].is_null(),
            "{expression}: {result}"
        );
        result["result"]["value"].take()
    }

    /// Waits until `condition` is true, across any navigation.
    pub async fn until(&mut self, condition: &str) {
        let began = Instant::now();
        let params = json!({"expression": format!("!!({condition})")});
        while self.exchange("Runtime.evaluate", params.clone()).await["result"]["result"]["value"]
            != true
        {
            if began.elapsed() > PATIENCE {
                panic!(
                    "gave up waiting until {condition}, on\n{}\n{:?}",
                    self.text().await,
                    self.faults
                );
            }
            sleep(Duration::from_millis(30)).await;
        }
    }

    /// What the page shows, with single spaces for all white space.
    pub async fn text(&mut self) -> String {
        self.text_of("body").await
    }

    pub async fn text_of(&mut self, selector: &str) -> String {
        let text = self
            .eval(&format!(
                "document.querySelector({}).innerText",
                json!(selector)
            ))
            .await;
        Vec::from_iter(text.as_str().unwrap().split_whitespace()).join(" ")
    }

    /// Asserts that the page shows each of `phrases` now.
    pub async fn shows(&mut self, phrases: &[&str]) {
        let text = self.text().await;
        for phrase in phrases {
            assert!(text.contains(phrase), "`{phrase}` is not in\n{text}");
        }
    }

    pub async fn wait_for(&mut self, phrase: &str) {
        let text = r"document.body?.innerText.replace(/\s+/g, ' ')";
        self.until(&format!("{text}.includes({})", json!(phrase)))
            .await;
    }

    /// Does something that leads to another page, and waits for that.
    pub async fn leave(&mut self, act: impl AsyncFnOnce(&mut Self)) {
        self.eval("window.isLeft = true").await;
        act(self).await;
        self.until("!window.isLeft && document.readyState == 'complete'")
            .await;
    }

    pub async fn open(&mut self, url: &str) {
        let go = async |browser: &mut Self| {
            drop(browser.call("Page.navigate", json!({"url": url})).await)
        };
        self.leave(go).await;
    }

    /// Clicks the link or button whose text begins with `text`, and waits for the next page.
    pub async fn follow(&mut self, text: &str) {
        self.leave(async |browser| browser.click(text).await).await;
    }

    pub async fn click(&mut self, text: &str) {
        self.click_on("main a, main button", text).await;
    }

    pub async fn click_on(&mut self, selector: &str, text: &str) {
        let find = format!("{FIND}({}, {})", json!(selector), json!(text));
        self.until(&find).await;
        let middle = format!(
            "{{ const it = {find}; it.scrollIntoView({{block: 'center'}}); const box = it.getClientRects()[0];
               [box.x + box.width / 2, box.y + box.height / 2] }}"
        );
        let at = self.eval(&middle).await;
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event).await;
        }
    }

    /// Replaces what is in the field with this label.
    pub async fn fill(&mut self, label: &str, text: &str) {
        self.click_on("label", label).await;
        self.eval("document.activeElement.select()").await;
        self.write(text).await;
    }

    pub async fn write(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text})).await;
    }

    pub async fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Enter" => (13, "\r"),
            "Tab" => (9, ""),
            "Escape" => (27, ""),
            character => (0, character),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            let event =
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.call("Input.dispatchKeyEvent", event).await;
        }
    }

    pub async fn resize(&mut self, width: u64, height: u64) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen)
            .await;
    }

    pub async fn prefer(&mut self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.call("Emulation.setEmulatedMedia", features).await;
    }

    /// The whole page, as a PNG.
    pub async fn screenshot(&mut self) -> Vec<u8> {
        let whole = "({x: 0, y: 0, scale: 1, width: innerWidth, height: document.documentElement.scrollHeight})";
        let params = json!({"captureBeyondViewport": true, "clip": self.eval(whole).await});
        let shot = self.call("Page.captureScreenshot", params).await;
        BASE64_STANDARD
            .decode(shot["data"].as_str().unwrap())
            .unwrap()
    }
}
