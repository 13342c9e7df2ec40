//! The tables of `fit`: its estimates, its checks, and facts about the log.

use gtd_fit::{Estimate, Estimator, Fit, FittedDetails, Units};

use crate::render::format::{
    MISSING, format_3_digits, format_count, format_digits, format_name, format_percent,
    format_to_margin,
};
use crate::render::table::Table;

/// The digits of a figure that has no interval.
const DEFAULT_DIGITS: usize = 4;

/// The widest cell of the diagnostics, and the most weights that it lists.
const MAX_CELL_WIDTH: usize = 75;
const MAX_LISTED_WEIGHTS: usize = 8;

/// A row of the main table.
pub(crate) struct EstimateRow<'a> {
    pub name: &'a str,
    pub is_candidate: bool,
    pub estimate: &'a Estimate,
    /// `None` for a difference.
    pub estimator: Option<Estimator>,
}

/// `number`, to as many digits as `estimate`'s interval supports.
pub(super) fn format_figure(number: f64, estimate: &Estimate) -> String {
    match estimate.interval {
        Some([low, high]) => format_to_margin(number, (high - low) / 2.0),
        None => format_digits(number, DEFAULT_DIGITS),
    }
}

fn format_value(estimate: &Estimate) -> String {
    estimate
        .value
        .map_or(MISSING.into(), |value| format_figure(value, estimate))
}

fn format_interval(estimate: &Estimate) -> String {
    let format_ends = |ends: [f64; 2]| ends.map(|end| format_figure(end, estimate)).join(" to ");
    estimate.interval.map_or(MISSING.into(), format_ends)
}

pub(crate) fn list_estimates(fit: &Fit) -> Vec<EstimateRow<'_>> {
    let make_row = |name, estimate, estimator| EstimateRow {
        name,
        is_candidate: false,
        estimate,
        estimator,
    };
    let behaviour = make_row(
        "behaviour policy",
        &fit.behaviour,
        Some(fit.behaviour_estimator),
    );
    match (fit.estimator, fit.policies.as_slice()) {
        (Estimator::Online, _) => vec![make_row(
            "learner's prediction",
            &fit.target,
            Some(fit.estimator),
        )],
        (_, []) => vec![
            make_row("target policy", &fit.target, Some(fit.estimator)),
            behaviour,
            make_row("difference", &fit.difference, None),
        ],
        (_, policies) => {
            let candidates = policies.iter().map(|policy| EstimateRow {
                is_candidate: true,
                ..make_row(&policy.name, &policy.estimate, Some(policy.estimator))
            });
            candidates.chain([behaviour]).collect()
        }
    }
}

/// Each estimate with its interval and its estimator. Several candidates also get their differences.
pub(crate) fn tabulate_estimates(fit: &Fit) -> Table {
    let interval_name = format!("{} interval", format_percent(fit.confidence));
    let mut table = Table::new(&["", "value", &interval_name, "estimator"], "lrllrll");
    for EstimateRow {
        name,
        estimate,
        estimator,
        ..
    } in list_estimates(fit)
    {
        let has_figure = estimate.value.is_some() || estimate.interval.is_some();
        let estimator = estimator
            .filter(|_| has_figure)
            .map(|estimator| format_name(&estimator));
        table.push([
            &name,
            &format_value(estimate),
            &format_interval(estimate),
            &estimator.unwrap_or_default(),
        ]);
    }
    if !fit.policies.is_empty() {
        table
            .header
            .extend(["minus best", "its interval", "vs behaviour"].map(String::from));
        for (row, policy) in table.rows.iter_mut().zip(&fit.policies) {
            let difference = &policy.difference_from_best;
            row.extend([
                format_value(difference),
                format_interval(difference),
                format_name(&policy.conclusion),
            ]);
        }
        table.rows[fit.policies.len()].extend([""; 3].map(String::from));
    }
    table
}

pub(crate) fn tabulate_checks(fit: &Fit) -> Table {
    let mut table = Table::new(
        &[
            "check",
            "policy",
            "estimator",
            "statistic",
            "threshold",
            "outcome",
        ],
        "lllrrl",
    );
    let format_number = |number: f64| match number {
        _ if number.fract() == 0.0 && (0.0..1e9).contains(&number) => format_count(number),
        _ => format_3_digits(number),
    };
    for check in &fit.checks {
        table.push([
            &check.code,
            &check.policy.clone().unwrap_or_default(),
            &check
                .estimator
                .map(|estimator| format_name(&estimator))
                .unwrap_or_default(),
            &format_number(check.statistic),
            &format_number(check.threshold),
            &if check.passed { "passed" } else { "FAILED" },
        ]);
    }
    table
}

/// Each fitted policy's name, and the parts of its estimate.
pub(crate) fn list_fitted(fit: &Fit) -> Vec<(&str, &FittedDetails)> {
    match fit.policies.as_slice() {
        [] => fit
            .fitted
            .iter()
            .map(|details| ("target policy", details))
            .collect(),
        policies => policies
            .iter()
            .filter_map(|policy| Some((policy.name.as_str(), policy.fitted.as_ref()?)))
            .collect(),
    }
}

/// The fitted values at each size of basis.
pub(crate) fn tabulate_bases(fit: &Fit) -> Table {
    let mut table = Table::new(&["", "features", "value", "without traces"], "lrrr");
    for (name, details) in list_fitted(fit) {
        let format_number =
            |number| format_to_margin(number, details.allowances[0] + details.sampling_margins[0]);
        for (index, basis) in details.bases.iter().enumerate() {
            let name = if index == 0 { name } else { "" };
            table.push([
                &name,
                &basis.features,
                &format_number(basis.value),
                &format_number(basis.one_step_value),
            ]);
        }
    }
    table
}

/// What each side of the fitted intervals consists of.
pub(crate) fn tabulate_interval_parts(fit: &Fit) -> Table {
    let header = [
        "",
        "side",
        "sampling",
        "allowance",
        "trace gap",
        "imbalance",
        "basis size",
        "half logs",
        "local residual",
    ];
    let mut table = Table::new(&header, "llrrrrrrr");
    for (name, details) in list_fitted(fit) {
        let terms = details.allowance_terms;
        for (side, labels) in [[name, "below"], ["", "above"]].into_iter().enumerate() {
            let margins = [details.sampling_margins[side], details.allowances[side]];
            let parts = margins.into_iter().chain([
                terms.trace_gap,
                terms.imbalance,
                terms.basis_size[side],
                terms.half_logs[side],
                terms.local_residual[side],
            ]);
            let cells = parts.map(|part| {
                format_to_margin(part, details.allowances[0] + details.sampling_margins[0])
            });
            table
                .rows
                .push(labels.map(String::from).into_iter().chain(cells).collect());
        }
    }
    table
}

fn describe_fixed_point(fit: &Fit) -> String {
    let value = format_value(&fit.fixed_point);
    match (fit.fixed_point.value, &fit.fixed_point.reason) {
        (None, Some(reason)) if fit.target.reason.as_ref() != Some(reason) => {
            textwrap::fill(&format!("none: {reason}"), MAX_CELL_WIDTH)
        }
        (None, _) => "none".into(),
        _ if fit.estimator == Estimator::Tabular && fit.horizon.is_none() => {
            format!("{value}, the same as the tabular value")
        }
        _ => {
            let source = if fit.is_labelled {
                "labels'"
            } else {
                "features'"
            };
            let steps = if fit.horizon.is_some() {
                " over all steps"
            } else {
                ""
            };
            format!("{value}, the {source} approximation of the target's value{steps}")
        }
    }
}

fn push_log_facts(fit: &Fit, table: &mut Table) {
    let diagnostics = &fit.diagnostics;
    let format_total = |count: u64| format_count(count as f64);
    if let Some(mean_return) = fit.mean_return {
        let mean_return = format_figure(mean_return, &fit.behaviour);
        table.push([
            &"mean return",
            &format!("{mean_return}, as the behaviour policy earned it in the log"),
        ]);
    }
    let rows = format_total(diagnostics.rows + diagnostics.rows_dropped);
    let rows = match diagnostics.rows_dropped {
        0 => rows,
        count => format!(
            "{rows}, of which {} have no next state",
            format_total(count)
        ),
    };
    table.push([&"rows", &rows]);
    let episodes = format_total(diagnostics.episodes);
    match fit.units {
        Units::Rows => {}
        Units::Blocks => table.push([&"episodes", &"one trajectory"]),
        units if fit.gamma == 0.0 => table.push([&units.get_name(), &episodes]),
        _ => table.push([
            &"episodes",
            &format!(
                "{episodes}, of which {} truncated",
                format_total(diagnostics.truncated_episodes)
            ),
        ]),
    }
    if !diagnostics.is_order_checked {
        table.push([
            &"order of rows",
            &"not checked: the log has no next-state, episode or step column",
        ]);
    }
    let passed_count = fit.checks.iter().filter(|check| check.passed).count();
    let mut failed_codes: Vec<_> = fit
        .checks
        .iter()
        .filter(|check| !check.passed)
        .map(|check| check.code)
        .collect();
    failed_codes.sort_unstable();
    failed_codes.dedup();
    let failures = if failed_codes.is_empty() {
        String::new()
    } else {
        format!("; failed: {}", failed_codes.join(", "))
    };
    table.push([
        &"checks",
        &format!("{passed_count} of {} passed{failures}", fit.checks.len()),
    ]);
    if !diagnostics.ignored_columns.is_empty() {
        let names = diagnostics.ignored_columns.join(", ");
        let names = if names.len() <= MAX_CELL_WIDTH {
            names
        } else {
            diagnostics.ignored_columns.len().to_string()
        };
        table.push([&"columns not read", &names]);
    }
}

fn push_target_facts(fit: &Fit, table: &mut Table) {
    let diagnostics = &fit.diagnostics;
    if !fit.policies.is_empty() {
        table.push([
            &"first candidate",
            &format!("{}, which the lines below describe", fit.target_name),
        ]);
    }
    if let Some(size) = diagnostics.effective_sample_size {
        let largest = format_3_digits(diagnostics.rho_max);
        let mean = format_3_digits(diagnostics.rho_mean);
        table.push([
            &"importance ratios",
            &format!("largest {largest}, mean {mean}"),
        ]);
        table.push([
            &"effective sample size",
            &format!("{} rows", format_count(size.round())),
        ]);
    }
    if let Some(details) = fit
        .fitted
        .as_ref()
        .filter(|_| fit.estimator == Estimator::Fitted)
    {
        let format_number = |number| format_figure(number, &fit.target);
        let values: Vec<_> = details
            .bases
            .iter()
            .map(|basis| format!("{} with {}", format_number(basis.value), basis.features))
            .collect();
        let sampling_margin =
            format_number(details.sampling_margins[0].max(details.sampling_margins[1]));
        table.push([&"fitted values", &format!("{} features", values.join(", "))]);
        table.push([
            &"margins",
            &format!(
                "up to {sampling_margin} for sampling, and {} for the features' error",
                format_number(details.allowances[0].max(details.allowances[1]))
            ),
        ]);
        return;
    }
    // Without a state, the fixed point is that of one constant.
    if fit.features == ["constant"] && !fit.is_labelled && fit.estimator == Estimator::DoublyRobust
    {
        return;
    }
    table.push([&"TD fixed point", &describe_fixed_point(fit)]);
    let rank = diagnostics
        .rank
        .map(|rank| format!(", of rank {rank}"))
        .unwrap_or_default();
    let kind = if fit.is_labelled {
        "state labels"
    } else {
        "features"
    };
    table.push([
        &kind,
        &format!("{}{rank}", format_count(fit.features.len() as f64)),
    ]);
    if let Some(theta) = fit
        .get_known_weights()
        .filter(|theta| !fit.is_labelled && theta.len() <= MAX_LISTED_WEIGHTS)
    {
        let weights: Vec<_> = theta
            .iter()
            .map(|&weight| format_3_digits(weight))
            .collect();
        table.push([&"weights", &weights.join(", ")]);
    }
}

/// Facts about the log, and the figures that stand beside the first target's estimate.
pub(crate) fn tabulate_diagnostics(fit: &Fit) -> Table {
    let mut table = Table::new(&[], "ll");
    push_log_facts(fit, &mut table);
    push_target_facts(fit, &mut table);
    table
}
