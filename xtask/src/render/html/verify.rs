//! The page of a verification.

use anyhow::Result;
use gtd_bounds::Measure;
use gtd_sim::BoundFamily;
use gtd_sim::verify::{Check, Observed, ProblemReport, Verification, VerificationReport, Verify};
use maud::{Markup, html};

use super::page::{Page, build_page, render_command, render_plots, render_table};
use super::plot::{BLACK_INDEX, GREY_INDEX, Plot, Series, Stroke};
use crate::render::format::{format_6_digits, format_exact, format_list, format_name};
use crate::render::table::Table;
use crate::render::text::{describe, verify};

/// The value error is first, because every family can bound it.
const PLOTTED_MEASURES: [Measure; 3] = [Measure::ValueError, Measure::Rmspbe, Measure::Gap];

/// The overview and the verdicts, as a fragment of a page. It needs no further runs.
pub fn render_overview(result: &Verification) -> Markup {
    html! {
        (render_table(&verify::build_overview_table(result)))
        p { (verify::OVERVIEW_LEGEND) }
        @for line in verify::summarize_verdicts(result) { p { (line) } }
    }
}

/// The report of `result`. `sources` name the problems in the commands that reproduce it.
pub fn render_verification(
    request: &Verify,
    result: &Verification,
    report: &VerificationReport,
    sources: &[String],
) -> Result<Page> {
    let (flags, mut first_plot, mut sections) = (format_flags(request), None, Vec::new());
    for (index, (problem, source)) in report.problems.iter().zip(sources).enumerate() {
        let mut algorithms: Vec<_> = problem
            .checks
            .iter()
            .map(|check| check.algorithm.as_str())
            .collect();
        algorithms.dedup();
        // GTD2 has every family's bounds, so it is the one shown without a click.
        algorithms.sort_by_key(|&algorithm| algorithm != "gtd2");
        let mut rows = Vec::new();
        for algorithm in &algorithms {
            let plots = PLOTTED_MEASURES
                .into_iter()
                .filter_map(|measure| build_plot(problem, algorithm, measure));
            rows.push(
                plots
                    .map(|plot| plot.render_svg())
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        first_plot = first_plot.or(rows.iter().flatten().next().cloned());
        sections.push(html! {
            h2 id={ "problem-" (index) } { (problem.summary.name) }
            @if let Some(plots) = rows.first() { (render_plots(plots)) }
            @for (algorithm, plots) in algorithms.iter().zip(&rows).skip(1) {
                details { summary { "Plots of " (algorithm) } (render_plots(plots)) }
            }
            details open[report.problems.len() == 1] { summary { "Every bound" } (render_table(&verify::build_check_table(&problem.checks))) }
            details { summary { "Constants, designs and assumptions" } (render_constants(problem)) }
            details { summary { "Command" } (render_command("verify", source, &flags)) }
        });
    }
    let body = html! {
        (render_overview(result))
        p {
            "In the plots each n is run separately, with the step sizes and radii that its family gives for that n. A solid "
            "line is the root mean square over the runs, and its band spans them all. The black line is the exact root "
            "mean square, computed from the model without sampling. The sound y-ball shrinks with n, and so does the gap "
            "at the start."
        }
        nav { @for (index, problem) in report.problems.iter().enumerate() { a href={ "#problem-" (index) } { (problem.summary.name) } } }
        @for section in sections { (section) }
    };
    Ok(build_page("gtd verify", body, first_plot))
}

fn format_flags(request: &Verify) -> String {
    let Verify {
        runs,
        delta,
        seed,
        simd,
        ..
    } = *request;
    let step_sizes = [("alpha", request.alpha), ("eta", request.eta)];
    let step_sizes = step_sizes
        .into_iter()
        .filter_map(|(name, value)| Some(format!(" --{name} {}", format_exact(value?))));
    format!(
        "--algorithm {} --bound {} --steps {} --runs {runs} --delta {delta} --sampling {} --iterate {}{} --seed {seed} --simd {simd}",
        format_list(&request.algorithms),
        format_list(request.families.iter().map(format_name)),
        format_list(&request.steps),
        format_name(&request.sampling),
        format_name(&request.iterate),
        step_sizes.collect::<String>(),
    )
}

/// The observed error and each family's bound against n. `None` if no check has this measure.
fn build_plot(problem: &ProblemReport, algorithm: &str, measure: Measure) -> Option<Plot> {
    type GetValues = fn(&Observed) -> Option<[f64; 3]>;
    let create_series = |family: BoundFamily,
                         label: String,
                         colour: usize,
                         stroke: Stroke,
                         get_values: GetValues| {
        let checks = problem.shorter_checks.iter().chain(&problem.checks);
        let create_point = |check: &Check| {
            get_values(check.get_measure(measure)?)
                .map(|[y, low, high]| [check.steps as f64, y, low, high])
        };
        let points = checks
            .filter(|check| check.algorithm == algorithm && check.bound == family)
            .filter_map(create_point);
        Some(Series {
            label,
            colour,
            stroke,
            points: points.collect(),
        })
        .filter(|series| !series.points.is_empty())
    };
    let get_start: GetValues = |observed| Some([observed.start; 3]);
    let (mut series, mut references) = (Vec::new(), Vec::new());
    for (colour, family) in BoundFamily::ALL.into_iter().enumerate() {
        let name = family.get_name();
        series.extend(create_series(
            family,
            format!("{name} bound"),
            colour,
            Stroke::Dashed,
            |o| o.bound.map(|bound| [bound; 3]),
        ));
        series.extend(create_series(
            family,
            format!("{name} runs"),
            colour,
            Stroke::Solid,
            |o| Some([o.rms, o.min, o.max]),
        ));
        // Only the gap at the start depends on the family.
        references.extend(match measure {
            Measure::Gap => create_series(
                family,
                format!("{name} start"),
                colour,
                Stroke::Dotted,
                get_start,
            ),
            _ if references.is_empty() => create_series(
                family,
                "start".into(),
                GREY_INDEX,
                Stroke::Dotted,
                get_start,
            ),
            _ => None,
        });
    }
    series.extend(create_series(
        BoundFamily::Moment,
        "exact rms".into(),
        BLACK_INDEX,
        Stroke::Thin,
        |o| o.predicted_rms.map(|rms| [rms; 3]),
    ));
    series.extend(references);
    let title = format!("{algorithm}: {}", measure.get_name().replace('_', " "));
    (!series.is_empty()).then_some(Plot {
        title,
        x_label: "samples n",
        is_x_logarithmic: true,
        y_limit: f64::INFINITY,
        series,
    })
}

fn render_constants(problem: &ProblemReport) -> Markup {
    let (c, mut sizes) = (
        problem.constants,
        Table::new(&["one sample's", "largest", "rms"], "lrr"),
    );
    for (name, largest, rms) in [
        ("Â", c.max_a, c.rms_a),
        ("Âᵀ", c.max_a, c.rms_at),
        ("b̂", c.max_b, c.rms_b),
        ("φφᵀ", c.max_m, c.rms_m),
    ] {
        sizes.push([&name, &format_6_digits(largest), &format_6_digits(rms)]);
    }
    let mut designs = Table::new(
        &["algorithm", "family", "α_θ", "α_y", "R_θ", "R_y"],
        "llrrrr",
    );
    for check in &problem.checks {
        let [alpha_theta, alpha_y, radius_theta, radius_y] = [
            Some(check.alpha_theta),
            Some(check.alpha_y),
            check.radius_theta,
            check.radius_y,
        ]
        .map(format_6_digits);
        designs.push([
            &check.algorithm,
            &check.bound.get_name(),
            &alpha_theta,
            &alpha_y,
            &radius_theta,
            &radius_y,
        ]);
    }
    let mut assumptions = Table::new(&["bound", "its assumptions"], "ll");
    for (bound, result) in &problem.assumptions {
        assumptions.push([
            bound,
            &result.map_or_else(|failure| format!("fail: {failure}"), |()| "hold".into()),
        ]);
    }
    html! {
        .facts {
            div { h3 { "Constants" } (render_table(&describe::build_summary_table(&problem.summary))) }
            div { h3 { "Sizes and designs" } (render_table(&sizes)) (render_table(&designs)) }
            div { h3 { "Assumptions" } (render_table(&assumptions)) }
        }
    }
}
