//! Each built-in policy as a component, beside the same source as native code, at 10, 100 and 1,000
//! items. The difference is the price of the sandbox: the call, the copy in, fuel, and the check.
//!
//! `TURNWISE_BENCH_POLICY=my.wasm` adds your own component, with `TURNWISE_BENCH_CONFIG` as its config.
#![allow(missing_docs)]

#[path = "policies/native.rs"]
mod native;

use std::{env, fs};

use anyhow::{Context, Result};
use criterion::{BenchmarkId, Criterion, Throughput};
use tokio::runtime::{Builder, Runtime};
use turnwise::policy::check::{Attributes, Input};
use turnwise::policy::{Builtin, Sandbox, SandboxLimits};

const SIZES: [usize; 3] = [10, 100, 1000];

struct Bench {
    criterion: Criterion,
    runtime: Runtime,
    sandbox: Sandbox,
}

fn main() -> Result<()> {
    let mut bench = Bench {
        criterion: Criterion::default().configure_from_args(),
        runtime: Builder::new_current_thread().build()?,
        sandbox: Sandbox::new(SandboxLimits::default())?,
    };
    if let Ok(path) = env::var("TURNWISE_BENCH_POLICY") {
        let wasm = fs::read(&path).with_context(|| format!("cannot read {path}"))?;
        let config = env::var("TURNWISE_BENCH_CONFIG").unwrap_or_else(|_| "{}".into());
        bench.policy("yours", &wasm, &config).context(path)?;
    }
    for builtin in Builtin::ALL {
        bench.policy(builtin.name(), builtin.wasm(), "{}")?;
    }
    bench.criterion.final_summary();
    Ok(())
}

impl Bench {
    fn policy(&mut self, name: &str, wasm: &[u8], config: &str) -> Result<()> {
        let policy = self
            .runtime
            .block_on(self.sandbox.compile(wasm)?.configure(config))?;
        let mut group = self.criterion.benchmark_group(name);
        for items in SIZES {
            let input = Input::typical(policy.interface(), items, &Attributes::default());
            self.runtime.block_on(input.ask(&policy))?;
            let usage = policy.last_usage();
            eprintln!(
                "{name}/wasm/{items}: {} fuel of {}",
                usage.fuel, usage.fuel_limit
            );

            group.throughput(Throughput::Elements(items as u64));
            group.bench_function(BenchmarkId::new("wasm", items), |bencher| {
                bencher.to_async(&self.runtime).iter(|| input.ask(&policy));
            });
            if let Some(builtin) = Builtin::from_name(name) {
                group.bench_function(BenchmarkId::new("native", items), |bencher| {
                    native::time(bencher, builtin, &input);
                });
            }
        }
        group.finish();
        Ok(())
    }
}
