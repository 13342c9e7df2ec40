//! The text of `verify`.

use gtd_sim::BoundFamily;
use gtd_sim::verify::{CONFIDENCE, Check, Skipped, Totals, Verification};

use crate::render::format::{
    MISSING, format_3_digits, format_count, format_digits, format_percent, wrap_paragraph,
};
use crate::render::table::Table;

/// What the overview's cells mean.
pub const OVERVIEW_LEGEND: &str = "Under each family is its bound divided by the observed error, from the closest \
    algorithm to the furthest: for the rmspbe, or for the gap if the family does not bound the rmspbe. \
    In brackets is how many of its bounds are vacuous.";

fn split_by_problem(result: &Verification) -> impl Iterator<Item = &[Check]> {
    result
        .checks
        .chunk_by(|a, b| a.problem_index == b.problem_index)
}

fn select_family(checks: &[Check], family: BoundFamily) -> impl Iterator<Item = &Check> {
    checks.iter().filter(move |check| check.bound == family)
}

fn list_families(result: &Verification) -> Vec<BoundFamily> {
    BoundFamily::ALL
        .into_iter()
        .filter(|&family| select_family(&result.checks, family).next().is_some())
        .collect()
}

/// The counts of the verdicts that occur.
fn format_verdicts(totals: Totals) -> String {
    let inconclusive_count = totals.check_count - totals.confirmed_count - totals.refuted_count;
    let counts = [
        (totals.confirmed_count, "confirmed"),
        (totals.refuted_count, "refuted"),
        (inconclusive_count, "inconclusive"),
    ];
    let parts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!("{count} {name}"))
        .collect();
    parts.join(", ")
}

fn format_slack_range<'a>(checks: impl Iterator<Item = &'a Check>) -> String {
    let mut slacks: Vec<_> = checks.filter_map(Check::compute_slack).collect();
    slacks.sort_by(f64::total_cmp);
    let format_slack = |&slack: &f64| {
        if slack < 1e4 {
            format_digits(slack, 2)
        } else {
            format!("{slack:.0e}")
        }
    };
    match (
        slacks.first().map(format_slack),
        slacks.last().map(format_slack),
    ) {
        (Some(low), Some(high)) if low != high => format!("{low}–{high}×"),
        (Some(only), _) => format!("{only}×"),
        _ => MISSING.into(),
    }
}

/// One row for each problem: how close each family comes, how many of its bounds are vacuous, and the verdicts.
pub fn build_overview_table(result: &Verification) -> Table {
    let families = list_families(result);
    let columns = families.iter().map(|family| family.get_name());
    let header: Vec<_> = ["problem"]
        .into_iter()
        .chain(columns)
        .chain(["checks"])
        .collect();
    let mut table = Table::new(&header, &format!("l{}l", "r".repeat(families.len())));
    for checks in split_by_problem(result) {
        let cells = families.iter().map(|&family| {
            let Totals {
                bound_count,
                vacuous_count,
                ..
            } = select_family(checks, family).collect();
            let slack_range = format_slack_range(select_family(checks, family));
            format!("{slack_range} ({vacuous_count}/{bound_count})")
        });
        let (name, verdicts) = (
            checks[0].problem.clone(),
            format_verdicts(checks.iter().collect()),
        );
        table
            .rows
            .push([name].into_iter().chain(cells).chain([verdicts]).collect());
    }
    table
}

/// One row for each measure that has a bound.
pub fn build_check_table(checks: &[Check]) -> Table {
    let header = [
        "algorithm",
        "family",
        "measure",
        "observed",
        "bound",
        "ratio",
        "bound is",
        "verdict",
    ];
    let mut table = Table::new(&header, "lllrrrll");
    for check in checks {
        let violations = if check.violations > 0 {
            format!(" {}/{}", check.violations, check.runs)
        } else {
            String::new()
        };
        let mut heading = [
            check.algorithm.clone(),
            check.bound.get_name().to_owned(),
            check.verdict.get_name().to_owned() + &violations,
        ];
        for observed in &check.measures {
            let Some(bound) = observed.bound else {
                continue;
            };
            let [algorithm, family, verdict] = std::mem::take(&mut heading);
            let quality = if observed.informative == Some(true) {
                "informative"
            } else {
                "vacuous"
            };
            let [quantile, ratio, bound] =
                [observed.quantile, observed.quantile / bound, bound].map(format_3_digits);
            table.push([
                &algorithm,
                &family,
                &observed.measure.get_name(),
                &quantile,
                &bound,
                &ratio,
                &quality,
                &verdict,
            ]);
        }
    }
    table
}

fn list_distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut distinct = Vec::new();
    items.for_each(|item| {
        if !distinct.contains(&item) {
            distinct.push(item);
        }
    });
    distinct
}

/// One sentence for each family and reason.
fn describe_skipped(result: &Verification) -> Vec<String> {
    let all_problems = result
        .checks
        .iter()
        .map(|check| &check.problem)
        .chain(result.skipped.iter().map(|s| &s.problem));
    let problem_count = list_distinct(all_problems).len();
    let describe_group = |(family, reason): (BoundFamily, _)| {
        let list_names = |get_name: fn(&Skipped) -> &str| {
            list_distinct(
                result
                    .skipped
                    .iter()
                    .filter(|s| (s.bound, s.reason) == (family, reason))
                    .map(get_name),
            )
        };
        let (algorithms, problems) = (
            list_names(|s| &s.algorithm).join(", "),
            list_names(|s| &s.problem),
        );
        let problems = if problems.len() < problem_count {
            format!(" on {}", problems.join(", "))
        } else {
            String::new()
        };
        format!(
            "Skipped {algorithms} with {}{problems}: {reason}.",
            family.get_name()
        )
    };
    list_distinct(result.skipped.iter().map(|s| (s.bound, s.reason)))
        .into_iter()
        .map(describe_group)
        .collect()
}

/// Each family's verdicts, what was skipped, and what the terms mean.
pub fn summarize_verdicts(result: &Verification) -> Vec<String> {
    let summarize_family = |family: BoundFamily| {
        let totals @ Totals {
            check_count,
            bound_count,
            vacuous_count,
            ..
        } = select_family(&result.checks, family).collect();
        let (name, noun) = (
            family.get_name(),
            if check_count == 1 { "check" } else { "checks" },
        );
        let (verdicts, informative_count) = (format_verdicts(totals), bound_count - vacuous_count);
        format!(
            "{name}: {check_count} {noun}, {verdicts}; of the bounds, {informative_count} informative, {vacuous_count} vacuous."
        )
    };
    let definitions = result.checks.first().map(|Check { runs, steps, delta, .. }| {
        format!(
            "Confirmed means that, with {} confidence, the bounds fail in at most {} of runs; each check is {} runs of {} \
             samples. Observed is the {} quantile over them. A vacuous bound is no lower than the error at the start.",
            format_percent(CONFIDENCE),
            format_percent(*delta),
            format_count(*runs as f64),
            format_count(*steps as f64),
            format_percent(1.0 - delta)
        )
    });
    list_families(result)
        .into_iter()
        .map(summarize_family)
        .chain(describe_skipped(result))
        .chain(definitions)
        .collect()
}

fn render_summary(result: &Verification) -> String {
    summarize_verdicts(result)
        .iter()
        .map(|line| wrap_paragraph(line))
        .collect()
}

/// One line for each problem, and the verdicts.
pub fn render_overview(result: &Verification) -> String {
    format!(
        "{}{}\n{}",
        build_overview_table(result),
        wrap_paragraph(OVERVIEW_LEGEND),
        render_summary(result)
    )
}

/// Every bound of every check, and the verdicts.
pub fn render_verification(result: &Verification) -> String {
    // One table for all problems, so that their columns line up.
    let (mut lines, mut text) = (
        build_check_table(&result.checks).format_lines().into_iter(),
        String::new(),
    );
    let header = lines.next().unwrap_or_default();
    for checks in split_by_problem(result) {
        text += &format!("{}  {header}\n", wrap_paragraph(&checks[0].problem));
        lines
            .by_ref()
            .take(build_check_table(checks).rows.len())
            .for_each(|line| text += &format!("  {line}\n"));
        text += "\n";
    }
    text + &render_summary(result)
}
