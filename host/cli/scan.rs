//! `turnwise scan`

use anyhow::Result;
use clap::Args;
use turnwise::ScanReport;

use super::{Globals, signals};

#[derive(Args)]
pub struct ScanArgs {
    /// Make one pass and exit, instead of scanning until stopped
    #[arg(long)]
    once: bool,
}

pub async fn run(args: ScanArgs, globals: &Globals) -> Result<()> {
    let engine = globals.engine.open().await?;
    if !args.once {
        let stop = signals::stop_requested()?;
        let services = engine.start();
        tracing::info!("scanning the schema {}; stop with Ctrl-C", engine.schema());
        stop.await;
        services.shutdown().await;
        return Ok(());
    }
    let report = engine.scan().await?;
    engine.end_batches().await?;
    engine.enqueue_ticks().await?;
    engine.upkeep().await?;
    engine.govern().await?;
    engine.watch_for_stalls().await?;
    let ScanReport {
        visited,
        offered,
        deferred,
        parked,
        skipped,
        ..
    } = report;
    let text = format!(
        "Retries visited: {visited} ({offered} offered, {deferred} deferred, {parked} parked, {skipped} skipped)."
    );
    globals.output.item(&report, text)
}
