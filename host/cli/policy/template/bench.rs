//! Times the component in the sandbox of the installed `turnwise`, or of the one that `TURNWISE`
//! names. That reports the time of the calls alone, so starting it is not counted.

use std::env;
use std::process::{Command, Stdio};
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use serde_json::Value;

const CONFIG: &str = "{}";

fn turnwise(args: &[&str]) -> Value {
    let output = Command::new(env::var_os("TURNWISE").unwrap_or("turnwise".into()))
        .args(["--json", "policy"])
        .args(args)
        .stderr(Stdio::inherit())
        .output()
        .expect("turnwise should be on PATH, or named by TURNWISE");
    assert!(output.status.success(), "turnwise policy {args:?} failed");
    serde_json::from_slice(&output.stdout).expect("turnwise should print JSON")
}

fn component(criterion: &mut Criterion) {
    let built = turnwise(&["build"]);
    let path = built["path"].as_str().expect("a path");
    for items in ["10", "100", "1000"] {
        let time = |calls: u64| {
            let calls = calls.to_string();
            turnwise(&[
                "bench", path, "--config", CONFIG, "--items", items, "--calls", &calls,
            ])
        };
        println!("{items} items: {} fuel", time(1)["fuel"]);
        criterion.bench_function(&format!("component/{items}"), |bencher| {
            bencher.iter_custom(|calls| {
                Duration::from_nanos(time(calls)["total_ns"].as_u64().expect("a time"))
            });
        });
    }
}

criterion_group!(benches, component);
criterion_main!(benches);
