//! The text of `describe`.

use gtd_sim::{Description, EstimatedRatios, Summary};

use crate::render::format::{format_6_digits, wrap_paragraph};
use crate::render::table::Table;

/// Longer lists are complete only in the JSON.
const MAX_ROWS: usize = 20;

/// A model's scalar quantities.
pub fn build_summary_table(summary: &Summary) -> Table {
    let mut table = Table::new(&[], "lr");
    table.push([&"states", &summary.states]);
    table.push([&"features", &summary.features]);
    table.push([&"rank of C", &summary.rank]);
    table.push([&"discount γ", &summary.gamma]);
    for (label, value) in [
        ("largest ratio ρ_max", Some(summary.rho_max)),
        ("C's least non-zero eigenvalue ν", Some(summary.nu)),
        ("C's largest eigenvalue τ_C", Some(summary.tau_c)),
        ("value from the start", Some(summary.start_value)),
        (
            "approximation error ‖V − ΠV‖",
            Some(summary.approximation_error),
        ),
        ("fixed-point error ‖V − Φθ*‖", summary.fixed_point_error),
    ] {
        table.push([&label, &format_6_digits(value)]);
    }
    table
}

/// How far the estimated ratios are from the true ones, and the true errors at the learners' fixed point θ̂.
fn build_ratio_table(ratios: &EstimatedRatios) -> Table {
    let mut table = Table::new(&[], "lr");
    for (label, value) in [
        (
            "largest error of the ratios ε = max |ρ̂ − ρ|",
            Some(ratios.epsilon),
        ),
        ("their mean error E[ρ̂ − ρ]", Some(ratios.mean_error)),
        ("residual at θ̂", ratios.residual),
        ("rmspbe at θ̂", ratios.rmspbe),
        ("value error at θ̂", ratios.value_error),
    ] {
        table.push([&label, &format_6_digits(value)]);
    }
    table
}

/// The summary, and the first states and features.
pub fn render_description(description: &Description) -> String {
    let Description {
        summary,
        xi,
        b,
        theta_star,
        value,
        fixed_point_value,
        estimated_ratios,
        reasons,
        ..
    } = description;
    let format_entry = |vector: &Option<Vec<f64>>, index: usize| {
        format_6_digits(vector.as_ref().map(|v| v[index]))
    };
    let mut states = Table::new(&["state", "weight ξ", "value V", "fixed point Φθ*"], "rrrr");
    for state in 0..summary.states.min(MAX_ROWS) {
        states.push([
            &state,
            &format_6_digits(xi[state]),
            &format_6_digits(value[state]),
            &format_entry(fixed_point_value, state),
        ]);
    }
    let mut features = Table::new(&["feature", "θ*", "b"], "rrr");
    for (feature, &b) in b.iter().enumerate().take(MAX_ROWS) {
        features.push([
            &feature,
            &format_entry(theta_star, feature),
            &format_6_digits(b),
        ]);
    }
    let mut ratio_section = String::new();
    if let Some(ratios) = estimated_ratios {
        let heading = "Learners get estimated_rho, so without traces or emphasis they converge to θ̂ and not to θ*.";
        ratio_section = format!("{heading}\n{}\n", build_ratio_table(ratios));
        if let (Some(values), Some(theta)) = (&ratios.fixed_point_value, &ratios.theta) {
            states.push_column(
                "learners' Φθ̂",
                'r',
                values.iter().copied().map(format_6_digits),
            );
            features.push_column("θ̂", 'r', theta.iter().copied().map(format_6_digits));
        }
    }
    let notes: String = reasons
        .iter()
        .map(|reason| wrap_paragraph(&format!("Note: {reason}.")))
        .collect();
    let omitted = if summary.states.max(summary.features) > MAX_ROWS {
        "every state and feature, and "
    } else {
        ""
    };
    let (title, summary) = (wrap_paragraph(&summary.name), build_summary_table(summary));
    format!(
        "{title}{summary}\n{ratio_section}{states}\n{features}\n{notes}The JSON has {omitted}the matrices A and C."
    )
}
