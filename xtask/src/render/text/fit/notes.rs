//! The sentences of `fit`: why figures are missing, the conclusion, and what the values are.

use gtd_fit::{
    Conclusion, Estimator, Fit, RankedPolicy, Reason, Remedy, Setting, Uncovered, Units,
};

use super::tables::{EstimateRow, list_estimates};
use crate::render::format::{format_3_digits, format_count};

/// Writes settings in a front end's syntax: flags, or keyword arguments.
pub type SettingFormat = fn(&[Setting]) -> String;

/// A tail below this share of the value is not mentioned.
const MIN_NOTED_TAIL_SHARE: f64 = 1e-4;

const MAX_LISTED_STATES: usize = 10;

/// A sentence that offers each of `remedies`, if there are any.
pub fn format_remedies(remedies: &[Remedy], format_settings: SettingFormat) -> Option<String> {
    let alternatives: Vec<_> = remedies
        .iter()
        .map(|remedy| format_settings(remedy))
        .collect();
    (!remedies.is_empty()).then(|| format!("Use {}", alternatives.join(" or ")))
}

/// The items, with "and" before the last.
fn join_words(items: &[String]) -> String {
    match items {
        [] => String::new(),
        [item] => item.clone(),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}

fn describe_ranking(policies: &[RankedPolicy]) -> Option<String> {
    let (best, others) = policies
        .split_first()
        .filter(|(best, _)| best.estimate.value.is_some())?;
    if best.estimator == Estimator::FixedPoint {
        return Some(format!(
            "`{}` has the highest fixed point, which does not show that it is the best policy.",
            best.name
        ));
    }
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
            join_words(&rivals)
        ),
    };
    Some(conclusion + " The last three columns allow for the number of comparisons.")
}

fn describe_conclusion(fit: &Fit) -> Option<String> {
    if !fit.policies.is_empty() {
        return describe_ranking(&fit.policies);
    }
    let sentence = match fit.conclusion {
        _ if fit.estimator == Estimator::FixedPoint => {
            "Fixed points do not show which policy is better."
        }
        Conclusion::Unknown => "The log does not show that either policy is better.",
        Conclusion::Better => "The target policy is better than the behaviour policy.",
        Conclusion::Worse => "The target policy is worse than the behaviour policy.",
    };
    fit.difference.interval.map(|_| sentence.into())
}

fn describe_values(fit: &Fit) -> String {
    let steps = fit
        .horizon
        .map(|horizon| format!(" of the first {} steps", format_count(horizon as f64)));
    match fit.estimator {
        Estimator::FixedPoint if fit.target.value.is_some() => format!(
            "These are fixed points: what a linear TD learner with these features converges to, as {}. A policy's true \
             value can be far outside the interval.",
            fit.value_of
        ),
        Estimator::Online => format!("The prediction is {}.", fit.value_of),
        _ if fit.gamma == 0.0 => format!("A value is the expected reward: {}.", fit.value_of),
        _ => format!(
            "A value is the expected return{} at gamma {}: {}.",
            steps.unwrap_or_default(),
            fit.gamma,
            fit.value_of
        ),
    }
}

fn describe_tail(fit: &Fit) -> Option<String> {
    let share = fit
        .target
        .tail_share
        .filter(|&share| share >= MIN_NOTED_TAIL_SHARE && fit.target.interval.is_some())?;
    let origin = match (fit.estimator, fit.diagnostics.cut_step) {
        (Estimator::DoublyRobust, Some(step)) => {
            format!("past step {step}, where the importance weights degenerate")
        }
        (Estimator::DoublyRobust, None)
            if fit.diagnostics.truncated_episodes + fit.diagnostics.gaps > 0 =>
        {
            "past the ends of the logged episodes".into()
        }
        _ => "where the log lacks the policy's actions".into(),
    };
    let allowance = match fit.value_range {
        Some([low, high]) => format!(
            "The interval allows any value from {} to {} there.",
            format_3_digits(low),
            format_3_digits(high)
        ),
        None => "Its range is unknown, so the interval leaves it out.".into(),
    };
    Some(format!(
        "{}% of the target policy's discounted weight lies {origin}. {allowance}",
        format_3_digits(100.0 * share)
    ))
}

fn describe_truncation(fit: &Fit, format_settings: SettingFormat) -> Option<String> {
    let count = fit.diagnostics.truncated_episodes;
    let is_relevant = count > 0
        && fit.horizon.is_none()
        && fit.units != Units::Blocks
        && fit.estimator != Estimator::Online;
    is_relevant.then(|| {
        format!(
            "The values continue past the ends of the truncated episodes ({}). For the return within a time limit, use {}.",
            format_count(count as f64),
            format_settings(&[Setting::Placeholder("horizon", "H")])
        )
    })
}

/// Where the first target policy goes that the log does not cover, if anywhere.
pub(crate) fn describe_uncovered(fit: &Fit) -> Option<String> {
    let Uncovered { share, states, .. } = fit.diagnostics.uncovered.as_ref()?;
    let mut names: Vec<_> = states.iter().take(MAX_LISTED_STATES).cloned().collect();
    names.extend(
        (states.len() > MAX_LISTED_STATES)
            .then(|| format!("and {} more", states.len() - MAX_LISTED_STATES)),
    );
    let subject = match names.is_empty() {
        true => "States whose features the log's rows do not span".into(),
        false => format!(
            "States where the log lacks the policy's actions ({})",
            names.join(", ")
        ),
    };
    let policy = if fit.policies.is_empty() {
        "the target policy".into()
    } else {
        format!("`{}`", fit.target_name)
    };
    Some(format!(
        "{subject} get {}% of the discounted visits of {policy}.",
        format_3_digits(100.0 * share)
    ))
}

fn describe_reason(reason: &Reason, format_settings: SettingFormat) -> String {
    match format_remedies(&reason.list_remedies(), format_settings) {
        Some(remedies) => format!("{reason}. {remedies}."),
        None => format!("{reason}."),
    }
}

/// A sentence for each reason, which names every policy that it holds for, and then any further faults of the log.
fn explain_missing_figures(
    fit: &Fit,
    rows: &[EstimateRow<'_>],
    format_settings: SettingFormat,
) -> Vec<String> {
    let mut notes = Vec::new();
    let mut reasons = Vec::new();
    for row in rows {
        // A difference is missing because of a value, whose reason is given already.
        let is_derived = row.estimator.is_none() && !reasons.is_empty();
        let Some(reason) = row
            .estimate
            .reason
            .as_ref()
            .filter(|reason| !reasons.contains(reason) && !is_derived)
        else {
            continue;
        };
        let is_affected = |other: &&EstimateRow<'_>| {
            other.estimate.reason.as_ref() == Some(reason)
                && other.estimator.is_some() == row.estimator.is_some()
        };
        let format_subject = |row: &EstimateRow<'_>| {
            if row.is_candidate {
                format!("`{}`", row.name)
            } else {
                format!("the {}", row.name)
            }
        };
        let subjects: Vec<_> = rows
            .iter()
            .filter(is_affected)
            .map(format_subject)
            .collect();
        let figure = if row.estimate.value.is_some() {
            "interval"
        } else {
            "value"
        };
        notes.push(format!(
            "No {figure} for {}: {}",
            join_words(&subjects),
            describe_reason(reason, format_settings)
        ));
        reasons.push(reason);
    }
    // A failure of the rows' order holds for every policy, and would hide a fault of the ratios.
    if fit.mean_return.is_none() {
        let ratio_checks = fit
            .checks
            .iter()
            .filter(|check| check.policy.is_some() && check.estimator.is_none());
        let mut failures: Vec<_> = ratio_checks
            .filter_map(|check| check.policy.as_ref().zip(check.reason.as_ref()))
            .collect();
        failures.dedup_by_key(|(policy, _)| *policy);
        for (policy, reason) in failures {
            notes.push(format!(
                "Also, for the policy `{policy}`: {}",
                describe_reason(reason, format_settings)
            ));
        }
    }
    notes
}

pub(crate) fn list_notes(fit: &Fit, format_settings: SettingFormat) -> Vec<String> {
    let rows = list_estimates(fit);
    let mut notes = explain_missing_figures(fit, &rows, format_settings);
    if rows
        .iter()
        .all(|row| row.estimate.value.is_none() && row.estimate.interval.is_none())
    {
        return notes;
    }
    notes.extend(describe_conclusion(fit));
    notes.push(describe_values(fit));
    notes.extend(describe_tail(fit).filter(|_| fit.policies.is_empty()));
    if rows
        .iter()
        .any(|row| row.estimator == Some(Estimator::Fitted) && row.estimate.interval.is_some())
    {
        notes.push("A fitted interval allows for the features' error by a rule that is calibrated, not proven.".into());
    }
    notes.extend(describe_truncation(fit, format_settings));
    notes.push(format!(
        "Assumed, and not checked: {}.",
        fit.assumes.join("; ")
    ));
    notes
}
