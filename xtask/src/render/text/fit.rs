//! The text of `fit`.

use gtd_fit::{
    Conclusion, Estimate, Estimator, Fit, RankedPolicy, Remedy, Setting, Uncovered, Units,
};

use crate::render::format::{
    MISSING, format_3_digits, format_6_digits, format_count, format_percent, wrap_paragraph,
};
use crate::render::table::Table;

/// Writes settings in a front end's syntax: flags, or keyword arguments.
pub type SettingFormat = fn(&[Setting]) -> String;

/// A tail below this share of the value is not mentioned.
const MIN_NOTED_TAIL_SHARE: f64 = 1e-4;

/// A sentence that offers each of `remedies`, if there are any.
pub fn format_remedies(remedies: &[Remedy], format_settings: SettingFormat) -> Option<String> {
    let alternatives: Vec<_> = remedies
        .iter()
        .map(|remedy| format_settings(remedy))
        .collect();
    (!remedies.is_empty()).then(|| format!("Use {}", alternatives.join(" or ")))
}

fn format_interval(estimate: &Estimate) -> String {
    estimate.interval.map_or(MISSING.into(), |[low, high]| {
        format!("{} to {}", format_6_digits(low), format_6_digits(high))
    })
}

/// The rows of the main table.
pub(crate) fn list_estimates(fit: &Fit) -> Vec<(&str, &Estimate)> {
    let behaviour = ("behaviour policy", &fit.behaviour);
    match (fit.estimator, fit.policies.as_slice()) {
        (Estimator::Online, _) => vec![("learner's prediction", &fit.target)],
        (_, []) => vec![
            ("target policy", &fit.target),
            behaviour,
            ("difference", &fit.difference),
        ],
        (_, policies) => policies
            .iter()
            .map(|policy| (policy.name.as_str(), &policy.estimate))
            .chain([behaviour])
            .collect(),
    }
}

/// Each estimate with its interval. Several candidates also get their differences.
pub(crate) fn tabulate_estimates(fit: &Fit) -> Table {
    let interval_name = format!("{} interval", format_percent(fit.confidence));
    let mut table = Table::new(&["", "value", &interval_name], "lrlrll");
    for (name, estimate) in list_estimates(fit) {
        table.push([
            &name,
            &format_6_digits(estimate.value),
            &format_interval(estimate),
        ]);
    }
    if !fit.policies.is_empty() {
        table
            .header
            .extend(["minus best", "its interval", "vs behaviour"].map(String::from));
        for (row, policy) in table.rows.iter_mut().zip(&fit.policies) {
            let (difference, conclusion) = (
                &policy.difference_from_best,
                ["better", "worse", "unknown"][policy.conclusion as usize],
            );
            let interval = difference.interval.map(|[low, high]| {
                format!("{} to {}", format_3_digits(low), format_3_digits(high))
            });
            row.extend([
                format_3_digits(difference.value),
                interval.unwrap_or(MISSING.into()),
                conclusion.into(),
            ]);
        }
        table.rows[fit.policies.len()].extend([""; 3].map(String::from));
    }
    table
}

fn describe_ranking(policies: &[RankedPolicy]) -> Option<String> {
    let (best, others) = policies
        .split_first()
        .filter(|(best, _)| best.estimate.value.is_some())?;
    let rivals = others
        .iter()
        .filter(|policy| policy.conclusion_against_best != Conclusion::Worse);
    let format_name = |policy: &RankedPolicy| {
        format!(
            "`{}`{}",
            policy.name,
            if policy.estimate.value.is_some() {
                ""
            } else {
                " (no value)"
            }
        )
    };
    let conclusion = match rivals.map(format_name).collect::<Vec<_>>() {
        rivals if rivals.is_empty() => format!("`{}` is the best candidate.", best.name),
        rivals => format!(
            "`{}` has the highest estimate, but the log cannot tell it apart from {}.",
            best.name,
            rivals.join(", ")
        ),
    };
    Some(conclusion + " The last three columns allow for the number of comparisons.")
}

fn describe_conclusion(fit: &Fit) -> Option<String> {
    if !fit.policies.is_empty() {
        return describe_ranking(&fit.policies);
    }
    let sentence = match (fit.conclusion, fit.estimator) {
        (Conclusion::Unknown, _) => "The log does not show that either policy is better.",
        (Conclusion::Better, Estimator::FixedPoint) => {
            "The target policy has the higher fixed point."
        }
        (Conclusion::Worse, Estimator::FixedPoint) => {
            "The target policy has the lower fixed point."
        }
        (Conclusion::Better, _) => "The target policy is better than the behaviour policy.",
        (Conclusion::Worse, _) => "The target policy is worse than the behaviour policy.",
    };
    fit.difference.interval.map(|_| sentence.into())
}

/// What the values are, and how they were found.
fn describe_method(fit: &Fit) -> String {
    let steps = fit
        .horizon
        .map(|horizon| format!(" of the first {} steps", format_count(horizon as f64)))
        .unwrap_or_default();
    let expected_return = format!(
        "A value is the expected return{steps} at gamma {}: {}.",
        fit.gamma, fit.value_of
    );
    let method = match fit.estimator {
        Estimator::Tabular => {
            format!(
                "{expected_return} It is tabular: solved on the log's transitions between labels."
            )
        }
        Estimator::DoublyRobust => format!(
            "{expected_return} It is doubly robust: importance weights give it, and features only reduce its noise."
        ),
        Estimator::FixedPoint if fit.target.value.is_some() => format!(
            "These are fixed points: what a linear TD learner with these features converges to, as {}. A policy's true \
             value can be far outside the interval.",
            fit.value_of
        ),
        Estimator::FixedPoint => expected_return,
        Estimator::Online => format!("The prediction is {}.", fit.value_of),
    };
    let independence = fit.target.interval.map(|_| {
        format!(
            " The intervals treat {} as independent.",
            fit.units.get_name()
        )
    });
    method + &independence.unwrap_or_default()
}

fn describe_tail(fit: &Fit) -> Option<String> {
    let share = fit
        .target
        .tail_share
        .filter(|&share| share >= MIN_NOTED_TAIL_SHARE && fit.target.interval.is_some())?;
    let origin = match (fit.estimator, fit.diagnostics.cut_step) {
        (Estimator::DoublyRobust, Some(step)) => {
            format!("from step {step} on, where too few episodes hold the weights")
        }
        (Estimator::DoublyRobust, None) => "past the ends of the logged episodes".into(),
        _ => "in states where the log lacks the policy's actions".into(),
    };
    let allowance = fit.value_range.map_or(
        "Its range is unknown, so the interval leaves it out.".into(),
        |[low, high]| {
            format!(
                "The interval allows any value from {} to {} there.",
                format_3_digits(low),
                format_3_digits(high)
            )
        },
    );
    Some(format!(
        "{}% of the target policy's value lies {origin}. {allowance}",
        format_3_digits(100.0 * share)
    ))
}

fn describe_truncation(fit: &Fit, format_settings: SettingFormat) -> Option<String> {
    let count = fit.diagnostics.truncated_episodes;
    (count > 0 && fit.horizon.is_none() && fit.gamma > 0.0 && fit.units == Units::Episodes && fit.estimator != Estimator::Online).then(|| {
        format!(
            "The values continue past the ends of the truncated episodes ({}). For the return within a time limit, use {}.",
            format_count(count as f64),
            format_settings(&[Setting::Placeholder("horizon", "H")])
        )
    })
}

/// What the log does not cover.
pub(crate) fn describe_uncovered(Uncovered { share, states, .. }: &Uncovered) -> String {
    const MAX_LISTED_STATES: usize = 10;
    let mut names: Vec<_> = states.iter().take(MAX_LISTED_STATES).cloned().collect();
    names.extend(
        (states.len() > MAX_LISTED_STATES)
            .then(|| format!("and {} more", states.len() - MAX_LISTED_STATES)),
    );
    let subject = match names.is_empty() {
        true => "States whose features the log's rows do not span".into(),
        false => format!(
            "States where the log lacks the target policy's actions ({})",
            names.join(", ")
        ),
    };
    format!(
        "{subject} get {}% of that policy's discounted visits.",
        format_3_digits(100.0 * share)
    )
}

/// Why figures are missing, the conclusion, and what the values are.
pub(crate) fn list_notes(fit: &Fit, format_settings: SettingFormat) -> Vec<String> {
    let (mut notes, mut reasons) = (Vec::new(), Vec::new());
    for (name, estimate) in list_estimates(fit) {
        // A difference is missing because of a value, whose reason is given already.
        let is_derived = std::ptr::eq(estimate, &fit.difference) && !reasons.is_empty();
        let Some(reason) = estimate
            .reason
            .as_ref()
            .filter(|reason| !reasons.contains(reason) && !is_derived)
        else {
            continue;
        };
        let remedies = format_remedies(&reason.list_remedies(), format_settings)
            .map(|remedies| format!(" {remedies}."));
        let figure = if estimate.value.is_some() {
            "interval"
        } else {
            "value"
        };
        let subject = if fit.policies.iter().any(|policy| policy.name == name) {
            format!("`{name}`")
        } else {
            format!("the {name}")
        };
        notes.push(format!(
            "No {figure} for {subject}: {reason}.{}",
            remedies.unwrap_or_default()
        ));
        reasons.push(reason);
    }
    if list_estimates(fit)
        .iter()
        .all(|(_, estimate)| estimate.value.is_none() && estimate.interval.is_none())
    {
        return notes;
    }
    notes.extend(describe_conclusion(fit));
    notes.push(describe_method(fit));
    notes.extend(describe_tail(fit).filter(|_| fit.policies.is_empty()));
    notes.extend(describe_truncation(fit, format_settings));
    notes
}

/// The figures that stand beside the answer, and facts about the log.
pub(crate) fn tabulate_diagnostics(fit: &Fit) -> Table {
    let (diagnostics, mut table, count) =
        (&fit.diagnostics, Table::new(&[], "ll"), |count: u64| {
            format_count(count as f64)
        });
    if let Some(mean_return) = fit.mean_return {
        table.push([
            &"mean return",
            &format!(
                "{}, as the behaviour policy earned it in the log",
                format_6_digits(mean_return)
            ),
        ]);
    }
    let (approximation, kind) = if fit.is_labelled {
        ("labels'", "state labels")
    } else {
        ("features'", "features")
    };
    let fixed_point = match (fit.fixed_point.value, &fit.fixed_point.reason) {
        (None, Some(reason)) if fit.target.reason.as_ref() != Some(reason) => {
            textwrap::fill(&format!("none: {reason}"), 75)
        }
        (None, _) => "none".into(),
        (value, _) if fit.estimator == Estimator::Tabular && fit.horizon.is_none() => {
            format!("{}, the same as the tabular value", format_6_digits(value))
        }
        (value, _) => {
            let steps = if fit.horizon.is_some() {
                " over all steps"
            } else {
                ""
            };
            format!(
                "{}, the {approximation} approximation of the target's value{steps}",
                format_6_digits(value)
            )
        }
    };
    table.push([&"TD fixed point", &fixed_point]);
    let cause = if diagnostics.rows_dropped > 0 {
        " (their next state is not in the log)"
    } else {
        ""
    };
    table.push([
        &"rows",
        &format!(
            "{} used, {} dropped{cause}",
            count(diagnostics.rows),
            count(diagnostics.rows_dropped)
        ),
    ]);
    table.push([
        &"episodes",
        &format!(
            "{}, of which {} truncated",
            count(diagnostics.episodes),
            count(diagnostics.truncated_episodes)
        ),
    ]);
    if !diagnostics.is_order_checked {
        table.push([
            &"order of rows",
            &"not checked: the log has no next-state, episode or step column",
        ]);
    }
    if let Some(size) = diagnostics.effective_sample_size {
        let [largest, mean] = [diagnostics.rho_max, diagnostics.rho_mean].map(format_3_digits);
        table.push([
            &"importance ratios",
            &format!("largest {largest}, mean {mean}"),
        ]);
        table.push([
            &"effective sample size",
            &format!("{} rows", format_count(size.round())),
        ]);
    }
    let rank = diagnostics
        .rank
        .map(|rank| format!(", of rank {rank}"))
        .unwrap_or_default();
    table.push([
        &kind,
        &format!("{}{rank}", count(fit.features.len() as u64)),
    ]);
    if let Some(theta) = fit
        .get_known_weights()
        .filter(|theta| !fit.is_labelled && theta.len() <= 8)
    {
        table.push([
            &"weights",
            &theta
                .iter()
                .map(|&weight| format_3_digits(weight))
                .collect::<Vec<_>>()
                .join(", "),
        ]);
    }
    if !diagnostics.ignored_columns.is_empty() {
        let names = diagnostics.ignored_columns.join(", ");
        table.push([
            &"columns not read",
            &if names.len() <= 75 {
                names
            } else {
                diagnostics.ignored_columns.len().to_string()
            },
        ]);
    }
    table
}

/// The estimates, their notes and the diagnostics.
pub fn render_fit(fit: &Fit, format_settings: SettingFormat) -> String {
    let uncovered = fit
        .diagnostics
        .uncovered
        .as_ref()
        .filter(|_| fit.is_labelled && fit.target.value.is_some())
        .map(describe_uncovered);
    let notes: String = list_notes(fit, format_settings)
        .iter()
        .chain(&uncovered)
        .map(|note| wrap_paragraph(note))
        .collect();
    format!(
        "{}\n{notes}\n{}",
        tabulate_estimates(fit),
        tabulate_diagnostics(fit)
    )
}
