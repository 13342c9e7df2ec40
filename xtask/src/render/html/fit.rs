//! The report of `fit`.

use anyhow::Result;
use gtd_fit::{Estimate, Fit, RatioBin};
use maud::{Markup, html};

use super::page::{Page, build_page, render_plots, render_table};
use super::plot::{Plot, Series, Stroke, list_ticks};
use crate::render::format::{format_3_digits, format_count, format_to_margin};
use crate::render::text::fit::{
    EstimateRow, SettingFormat, describe_uncovered, list_estimates, list_fitted, list_notes,
    tabulate_bases, tabulate_checks, tabulate_diagnostics, tabulate_estimates,
    tabulate_interval_parts,
};

const BAR_WIDTH: f64 = 360.0;
const BAR_COLOUR: &str = "#0072b2";

/// The most points on the curve of effective sample sizes, and the most rows in the histogram.
const MAX_CURVE_POINTS: usize = 300;
const MAX_HISTOGRAM_ROWS: usize = 24;

/// The room at each end of a bar for half of a tick's label.
const BAR_MARGIN: f64 = 24.0;

fn to_pixels(share: f64) -> String {
    format!("{:.1}", BAR_MARGIN + share * (BAR_WIDTH - 2.0 * BAR_MARGIN))
}

/// A sentence, with what is between backticks as code.
fn render_sentence(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// An axis under the bars, from `low` to `high`.
fn render_axis(low: f64, high: f64) -> Markup {
    let ticks = list_ticks(low..high);
    let spacing = if let [first, second, ..] = ticks[..] {
        second - first
    } else {
        (high - low) / 10.0
    };
    html! {
        svg width=(BAR_WIDTH) height="24" role="img" {
            line x1=(to_pixels(0.0)) x2=(to_pixels(1.0)) y1="1" y2="1" stroke="#57606a" {}
            @for tick in ticks {
                @let x = to_pixels((tick - low) / (high - low));
                line x1=(x) x2=(x) y1="1" y2="6" stroke="#57606a" {}
                text x=(x) y="20" text-anchor="middle" font-size="12" { (format_to_margin(tick, 10.01 * spacing)) }
            }
        }
    }
}

/// A bar over `extent` with a dot at `marker`, all as shares of the width.
fn render_bar(extent: Option<[f64; 2]>, thickness: u32, marker: Option<f64>) -> Markup {
    html! {
        svg width=(BAR_WIDTH) height="14" role="img" {
            @if let Some([start, end]) = extent {
                line x1=(to_pixels(start)) x2=(to_pixels(end.max(start + 0.003))) y1="7" y2="7" stroke=(BAR_COLOUR) stroke-width=(thickness) {}
            }
            @if let Some(marker) = marker { circle cx=(to_pixels(marker)) cy="7" r="4" fill="#1c2128" {} }
        }
    }
}

/// Every policy's value and interval, on one axis.
fn render_intervals(fit: &Fit) -> Markup {
    let mut estimates = list_estimates(fit);
    estimates.retain(|row| {
        row.estimator.is_some() && (row.estimate.value.is_some() || row.estimate.interval.is_some())
    });
    let list_figures = |estimate: &Estimate| {
        estimate
            .value
            .into_iter()
            .chain(estimate.interval.into_iter().flatten())
    };
    let figures = estimates.iter().flat_map(|row| list_figures(row.estimate));
    let (low, high) = figures.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), figure| {
        (low.min(figure), high.max(figure))
    });
    let to_share = |figure: f64| (figure - low) / (high - low);
    html! {
        @if low < high {
            .scroll { table {
                @for EstimateRow { name, estimate, .. } in &estimates {
                    tr { td { (name) } td { (render_bar(estimate.interval.map(|ends| ends.map(to_share)), 3, estimate.value.map(to_share))) } }
                }
                tr { td {} td { (render_axis(low, high)) } }
            } }
        }
    }
}

/// The effective sample size against the step, with the threshold and the cut.
fn plot_effective_sample_sizes(fit: &Fit) -> Result<Option<String>> {
    let (profile, cut_step) = (&fit.weight_profile, fit.diagnostics.cut_step);
    // Far past the cut the curve shows nothing more.
    let step_count = profile
        .effective_sample_sizes
        .len()
        .min(cut_step.map_or(usize::MAX, |step| 3 * step as usize + 10));
    let Some(&first_size) = profile
        .effective_sample_sizes
        .first()
        .filter(|_| step_count > 1)
    else {
        return Ok(None);
    };
    let make_series = |label: String, colour, stroke, points: Vec<(f64, f64)>| Series {
        label,
        colour,
        stroke,
        points: points
            .into_iter()
            .map(|(step, size)| [step, size, size, size])
            .collect(),
    };
    let steps = (0..step_count).step_by(step_count.div_ceil(MAX_CURVE_POINTS));
    let curve = steps
        .map(|step| (step as f64, profile.effective_sample_sizes[step].max(1.0)))
        .collect();
    let threshold = [0, step_count - 1]
        .map(|step| (step as f64, profile.min_effective_sample_size))
        .into();
    let mut series = vec![
        make_series("effective size".into(), 0, Stroke::Solid, curve),
        make_series("least allowed".into(), 7, Stroke::Dotted, threshold),
    ];
    series.extend(cut_step.map(|step| {
        make_series(
            format!("cut at step {step}"),
            1,
            Stroke::Dashed,
            vec![(step as f64, 1.0), (step as f64, first_size.max(2.0))],
        )
    }));
    let plot = Plot {
        title: "Effective sample size".into(),
        x_label: "step",
        is_x_logarithmic: false,
        y_limit: f64::INFINITY,
        series,
    };
    plot.render_svg().map(Some)
}

fn render_histogram(bins: &[RatioBin]) -> Markup {
    let (zeros, positives) = bins.split_at(usize::from(bins[0].high == 0.0));
    // Adjacent bins are merged by the power of two that they fall in, or by the power of four, and so on.
    let merge_bins = |octaves: f64| {
        let groups = positives
            .chunk_by(|a, b| (a.low.log2() / octaves).floor() == (b.low.log2() / octaves).floor());
        groups
            .map(|group| RatioBin {
                high: group[group.len() - 1].high,
                row_count: group.iter().map(|bin| bin.row_count).sum(),
                ..group[0]
            })
            .collect::<Vec<_>>()
    };
    let merged = [0.125, 1.0, 2.0]
        .map(merge_bins)
        .into_iter()
        .find(|merged| merged.len() <= MAX_HISTOGRAM_ROWS)
        .unwrap_or_default();
    let max_count = zeros
        .iter()
        .chain(&merged)
        .map(|bin| bin.row_count)
        .max()
        .unwrap_or(1) as f64;
    html! {
        .scroll { table {
            tr { th { "ratio" } th.r { "rows" } th {} }
            @for bin in zeros.iter().chain(&merged) {
                tr {
                    td { (format_3_digits(bin.low)) @if bin.high > 0.0 { " to " (format_3_digits(bin.high)) } }
                    td.r { (format_count(bin.row_count as f64)) }
                    td { (render_bar(Some([0.0, bin.row_count as f64 / max_count]), 10, None)) }
                }
            }
        } }
    }
}

/// The page for the log called `log_name`.
pub fn render_report(fit: &Fit, log_name: &str, format_settings: SettingFormat) -> Result<Page> {
    let (plot, bins) = (
        plot_effective_sample_sizes(fit)?,
        &fit.weight_profile.ratio_bins,
    );
    let body = html! {
        .facts { div { (render_table(&tabulate_estimates(fit))) } div { (render_intervals(fit)) } }
        @for note in list_notes(fit, format_settings) { p { (render_sentence(&note)) } }
        @for warning in &fit.diagnostics.warnings { p { strong { "Warning: " } (render_sentence(&warning.to_string())) "." } }
        h2 { "Checks" }
        (render_table(&tabulate_checks(fit)))
        @if !list_fitted(fit).is_empty() {
            h2 { "The fitted estimate" }
            p { "The value at each size of basis. The largest gives the estimate, if it passes its checks." }
            (render_table(&tabulate_bases(fit)))
            p {
                "On each side, the sampling margin and the allowance are added in quadrature, and the interval is then cut to the "
                "range of possible values. At 95%, the allowance is the sum of the terms after it."
            }
            (render_table(&tabulate_interval_parts(fit)))
        }
        @if !bins.is_empty() {
            h2 { "Importance weights" }
            p {
                "A row's ratio is the target policy's probability of its action over the behaviour policy's. An episode's weight "
                "is the product of its ratios so far. The doubly robust estimate uses the weights up to the cut, where too few "
                "episodes hold them."
                @if !fit.policies.is_empty() { " These are the weights of " code { (fit.target_name) } ", the first candidate." }
            }
            @if plot.is_some() { (render_plots(plot.as_slice())) }
            (render_histogram(bins))
        }
        @if let Some(sentence) = describe_uncovered(fit) {
            h2 { "What the log does not cover" }
            p { (render_sentence(&sentence)) }
        }
        h2 { "The log" }
        (render_table(&tabulate_diagnostics(fit)))
    };
    Ok(build_page(
        &format!("Policy values from {log_name}"),
        body,
        plot,
    ))
}
