//! The text of `compare`.

use gtd_sim::compare::{Best, Comparison, GridAxis, Label, Setting};
use gtd_sim::{Decay, Sampling};

use crate::render::format::{
    MISSING, format_3_digits, format_count, format_digits, format_exact, format_name,
    wrap_paragraph,
};
use crate::render::table::Table;

/// A value of a swept parameter, in its shortest form.
pub fn format_setting(value: Option<f64>) -> String {
    value.map_or(MISSING.into(), |value| {
        std::cmp::min_by_key(format_exact(value), format_digits(value, 6), String::len)
    })
}

/// The divisor of the step sizes at step t.
pub fn format_decay(Decay { delay, power }: Decay) -> String {
    format!("(1 + t/{delay})^{power}")
}

/// Each algorithm's best setting, as measured on fresh runs.
pub fn build_best_table(result: &Comparison) -> Table {
    let other_area = if result.select.is_value_error() {
        "rmspbe area"
    } else {
        "value error area"
    };
    let header = [
        "algorithm",
        "alpha",
        "eta",
        "lambda",
        "area",
        "±",
        "final",
        "±",
        other_area,
        "diverged",
    ];
    let mut table = Table::new(&header, "lrrrrlrlrr");
    for Best {
        algorithm,
        fresh,
        uses_eta,
        ..
    } in &result.best
    {
        let own = result.list_results(*algorithm);
        let diverged = format!(
            "{}/{}",
            own.clone().filter(|result| result.diverged > 0).count(),
            own.count()
        );
        let Some(fresh) = fresh else {
            table.push([
                algorithm, &MISSING, &MISSING, &MISSING, &MISSING, &"", &MISSING, &"", &MISSING,
                &diverged,
            ]);
            continue;
        };
        let (ranked, other) = if result.select.is_value_error() {
            (&fresh.value_error, &fresh.rmspbe)
        } else {
            (&fresh.rmspbe, &fresh.value_error)
        };
        let Setting {
            alpha, eta, lambda, ..
        } = fresh.setting;
        let [alpha, eta, lambda] =
            [alpha, eta.filter(|_| *uses_eta), Some(lambda)].map(format_setting);
        let [area, last, other] = [ranked.auc, ranked.last, other.auc].map(format_3_digits);
        let [area_error, last_error] = [ranked.auc_stderr, ranked.final_stderr]
            .map(|x| x.map_or(MISSING.into(), |x| format_digits(x, 2)));
        table.push([
            algorithm,
            &alpha,
            &eta,
            &lambda,
            &area,
            &area_error,
            &last,
            &last_error,
            &other,
            &diverged,
        ]);
    }
    table
}

/// `a`, `a and b` or `a, b and c`; `None` for no labels.
fn join_labels(labels: impl Iterator<Item = Label>) -> Option<String> {
    let labels: Vec<_> = labels.map(|label| label.to_string()).collect();
    let (last, others) = labels.split_last()?;
    Some(if others.is_empty() {
        last.clone()
    } else {
        format!("{} and {last}", others.join(", "))
    })
}

/// What the table shows, and its caveats. Each note appears once, with the algorithms that it concerns.
pub fn list_notes(result: &Comparison) -> Vec<String> {
    let (runs, steps) = (
        format_count(result.runs as f64),
        format_count(result.points[result.points.len() - 1] as f64),
    );
    let (select, is_value_error) = (format_name(&result.select), result.select.is_value_error());
    let measure = if is_value_error {
        "value error"
    } else {
        "rmspbe"
    };
    let unit = if result.sampling == Sampling::Iid {
        "independent samples"
    } else {
        "steps"
    };
    let mut notes = vec![format!(
        "Each row is the best setting by {select}, measured again on {runs} fresh runs of {steps} {unit}. Area and final are \
         of the {measure}, with standard errors. Diverged counts the settings that have a diverged run."
    )];
    notes.extend(result.decay.map(|decay| {
        format!(
            "Alpha is the first step size. Step t divides both step sizes by {}.",
            format_decay(decay)
        )
    }));
    if result.has_other_fixed_points {
        let consequence = if is_value_error {
            "so settings are ranked by the value error"
        } else {
            "so this ranking favours lambda 0 without emphasis; --select value-error-auc does not"
        };
        notes.push(format!(
            "Traces and emphasis move the fixed point away from the one where the rmspbe is 0, {consequence}."
        ));
    }
    let join_matching = |is_match: &dyn Fn(&Best) -> bool| {
        join_labels(
            result
                .best
                .iter()
                .filter(|best| is_match(best))
                .map(|best| best.algorithm),
        )
    };
    notes.extend(
        join_matching(&|best| best.fresh.is_none())
            .map(|names| format!("Every setting has a diverged run: {names}.")),
    );
    for axis in [GridAxis::Alpha, GridAxis::Eta, GridAxis::Lambda] {
        let (name, names) = (
            format_name(&axis),
            join_matching(&|best| best.on_edge.contains(&axis)),
        );
        notes.extend(names.map(|names| {
            format!("The best {name} lies on the grid's edge, so widen the grid: {names}.")
        }));
    }
    let unstable =
        join_matching(&|best| best.fresh.as_ref().is_some_and(|fresh| fresh.diverged > 0));
    notes.extend(unstable.map(|names| {
        format!("The best setting diverged on some fresh runs, so it is not safe: {names}.")
    }));
    let skipped = join_labels(result.skipped.iter().map(|skipped| skipped.algorithm));
    notes.extend(skipped.map(|names| format!("Run at lambda 0 only, having no traces: {names}.")));
    notes
}

/// The table of best settings, and its notes.
pub fn render_comparison(result: &Comparison) -> String {
    let notes: String = list_notes(result)
        .iter()
        .map(|note| wrap_paragraph(note))
        .collect();
    format!(
        "{}{}\n{notes}",
        wrap_paragraph(&result.problem),
        build_best_table(result)
    )
}
