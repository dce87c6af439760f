//! The charts of shares: each tenant's part of the workers' time, stacked, slice by slice.

use maud::{Markup, html};

use super::svg::{COLOURS, Svg, WIDTH};
use crate::simulate::figures::span;
use crate::simulate::{Comparison, PolicyRun};

const SLICES: usize = 160;
const LEFT: f64 = 44.0;
const RIGHT: f64 = WIDTH - 22.0;
const HEIGHT: f64 = 140.0;
const OTHERS: (&str, &str) = ("(others)", "#afb8c1");

/// What every policy's chart has in common, so that they can be compared.
pub struct Shares<'a> {
    comparison: &'a Comparison,
    /// The tenants that ran longest. Each has a layer, and the rest share one more.
    named: Vec<usize>,
    start_s: f64,
    length_s: f64,
}

impl<'a> Shares<'a> {
    pub fn new(comparison: &'a Comparison) -> Self {
        let runs = || comparison.runs.iter();
        let run_s = |tenant: usize| runs().map(|run| run.by_tenant[tenant].run_s).sum::<f64>();
        let mut named: Vec<usize> = (0..comparison.tenants.len()).collect();
        named.sort_by(|a, b| run_s(*b).total_cmp(&run_s(*a)));
        named.truncate(COLOURS.len());
        let executions = || runs().flat_map(|run| &run.replay.executions);
        let start = executions().map(|e| e.started_at).min().unwrap_or_default();
        let end = executions().map(|e| e.finished_at).max().unwrap_or(start);
        Self {
            comparison,
            named,
            start_s: start.as_secs_f64(),
            length_s: (end - start).as_secs_f64().max(0.001),
        }
    }

    pub fn chart(&self, run: &PolicyRun) -> Markup {
        let tenants = &self.comparison.tenants;
        let names = self.named.iter().map(|tenant| tenants[*tenant].as_str());
        let others = (tenants.len() > self.named.len()).then_some(OTHERS);
        let legend = names.zip(COLOURS).chain(others);

        let mut svg = Svg::default();
        let top = svg.legend(LEFT, legend.clone());
        let x = |fraction: f64| LEFT + fraction * (RIGHT - LEFT);
        let y = |fraction: f64| top + (1.0 - fraction) * HEIGHT;
        for quarter in [0.0, 0.25, 0.5, 0.75, 1.0] {
            svg.grid_line((LEFT, y(quarter)), (RIGHT, y(quarter)));
            let percent = format!("{}%", quarter * 100.0);
            svg.text((LEFT - 8.0, y(quarter)), "end", &percent);
            let time = span(quarter * self.length_s);
            svg.text((x(quarter), y(0.0) + 16.0), "middle", &time);
        }
        // Each layer is filled down to the axis, so the highest is drawn first.
        let layers: Vec<_> = legend.zip(self.stack(run)).collect();
        for ((_, colour), heights) in layers.into_iter().rev() {
            let mut outline = format!("M{LEFT} {}", y(0.0));
            for (slice, height) in heights.into_iter().enumerate() {
                let end = x((slice + 1) as f64 / SLICES as f64);
                outline += &format!("V{:.1}H{end:.1}", y(height));
            }
            outline += &format!("V{}Z", y(0.0));
            svg.draw(html! { path fill=(colour) d=(outline) {} });
        }
        let description = format!("Share of the workers over time under {}", run.label);
        svg.finish(&description, y(0.0) + 30.0)
    }

    /// For each layer and slice, the share of the workers that it and the layers below it had.
    fn stack(&self, run: &PolicyRun) -> Vec<[f64; SLICES]> {
        let in_slices = |seconds: f64| (seconds - self.start_s) / self.length_s * SLICES as f64;
        let mut layers = vec![[0.0; SLICES]; self.named.len() + 1];
        for execution in &run.replay.executions {
            let tenant = self.comparison.tenant_of[execution.task];
            let layer = self.named.iter().position(|named| *named == tenant);
            let from = in_slices(execution.started_at.as_secs_f64());
            let to = in_slices(execution.finished_at.as_secs_f64());
            for slice in from as usize..(to.ceil() as usize).min(SLICES) {
                let overlap = to.min(slice as f64 + 1.0) - from.max(slice as f64);
                for heights in &mut layers[layer.unwrap_or(self.named.len())..] {
                    heights[slice] += overlap / f64::from(self.comparison.workers);
                }
            }
        }
        layers
    }
}
