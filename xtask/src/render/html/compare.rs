//! The page of a sweep.

use anyhow::Result;
use gtd_sim::compare::{Compare, Comparison, Curve, Setting, SettingResult};
use maud::html;

use super::page::{Page, build_page, render_command, render_plots, render_table};
use super::plot::{Plot, Series, Stroke};
use crate::render::format::{format_3_digits, format_exact, format_list, format_name};
use crate::render::table::Table;
use crate::render::text::{compare, describe};

/// A curve is subsampled to about this many points.
const MAX_POINTS: usize = 400;

/// The table of settings is truncated here; the JSON and the CSV have them all.
const MAX_ROWS: usize = 2_000;

/// After this many series, colours repeat with another stroke.
const COLOUR_COUNT: usize = 8;

#[derive(Clone, Copy)]
struct Measure {
    name: &'static str,
    get_curve: fn(&SettingResult) -> &Curve,
}

const RMSPBE: Measure = Measure {
    name: "rmspbe",
    get_curve: |result| &result.rmspbe,
};
const VALUE_ERROR: Measure = Measure {
    name: "value error",
    get_curve: |result| &result.value_error,
};

/// The report of `result`. `source` names the problem in the command that reproduces it.
pub fn render_comparison(request: &Compare, result: &Comparison, source: &str) -> Result<Page> {
    let measures = if result.select.is_value_error() {
        [VALUE_ERROR, RMSPBE]
    } else {
        [RMSPBE, VALUE_ERROR]
    };
    let render_measures = |build_plot: fn(&Comparison, Measure) -> Plot| {
        measures
            .iter()
            .map(|&measure| build_plot(result, measure).render_svg())
            .collect::<Result<Vec<_>>>()
    };
    let (curves, alpha_plots) = (
        render_measures(plot_learning_curves)?,
        render_measures(plot_alpha_sensitivity)?,
    );
    let has_several_lambdas = request
        .lambdas
        .iter()
        .any(|&lambda| lambda != request.lambdas[0]);
    let lambda_plots = has_several_lambdas
        .then(|| render_measures(plot_lambda_sensitivity))
        .transpose()?;
    let body = html! {
        h2 { (result.problem) }
        (render_table(&compare::build_best_table(result)))
        @for note in compare::list_notes(result) { p { (note) } }
        h3 { "Learning curves" }
        p { "Each algorithm's best setting on fresh runs, or its smallest step if all diverged. Bands are ± 2 standard errors." }
        (render_plots(&curves))
        h3 { "Step-size sensitivity" }
        p { "The area at each α, with the best setting's η and λ. A line that ends early or leaves the plot has diverged." }
        (render_plots(&alpha_plots))
        @if let Some(plots) = &lambda_plots {
            h3 { "Error against λ" }
            p { "The area at each λ, with the best α and η for that λ, on the grid's own runs." }
            (render_plots(plots))
        }
        details { summary { "Every setting" } (render_table(&build_settings_table(result))) }
        h3 { "Constants" }
        (render_table(&describe::build_summary_table(&request.model.summarize())))
        (render_command("compare", source, &format_flags(request, result)))
    };
    Ok(build_page("gtd compare", body, curves.first().cloned()))
}

fn format_flags(request: &Compare, result: &Comparison) -> String {
    let Compare {
        steps,
        runs,
        every,
        seed,
        simd,
        ..
    } = request;
    let [alphas, etas, lambdas] = [&request.alphas, &request.etas, &request.lambdas]
        .map(|grid| format_list(grid.iter().map(|&x| format_exact(x))));
    let (names, sampling, select) = (
        format_list(&request.contenders),
        format_name(&request.sampling),
        format_name(&result.select),
    );
    let mut parameters = request
        .contenders
        .iter()
        .filter_map(|contender| contender.get_unlabelled_parameter());
    let kappa = parameters
        .find(|(name, _)| *name == "kappa")
        .map(|(_, kappa)| format!(" --kappa {kappa}"));
    let radii = request.radius_theta.or(request.radius_y).map(|_| {
        let [theta, y] =
            [request.radius_theta, request.radius_y].map(|radius| radius.unwrap_or(f64::INFINITY));
        format!(" --radius {theta} --radius-y {y}")
    });
    let decay = request.decay.map(|decay| format!(" --decay {decay}"));
    let options: String = [
        kappa,
        decay,
        radii,
        request.averaged.then(|| " --average".into()),
    ]
    .into_iter()
    .flatten()
    .collect();
    format!(
        "--algorithm {names} --alpha {alphas} --eta {etas} --lambda {lambdas} --steps {steps} --runs {runs} --every {every} \
         --sampling {sampling} --select {select}{options} --seed {seed} --simd {simd}"
    )
}

/// For each algorithm, its best result, or that of its smallest step size if it has none.
fn list_plotted_results(result: &Comparison) -> impl Iterator<Item = &SettingResult> {
    let get_alpha = |result: &SettingResult| result.setting.alpha.unwrap_or(0.0);
    result.best.iter().filter_map(move |best| {
        let find_smallest_step = || {
            result
                .list_results(best.algorithm)
                .min_by(|a, b| get_alpha(a).total_cmp(&get_alpha(b)))
        };
        best.fresh.as_ref().or_else(find_smallest_step)
    })
}

fn build_point(x: f64, mean: Option<f64>, stderr: Option<f64>) -> Option<[f64; 4]> {
    let half_width = 2.0 * stderr.unwrap_or(0.0);
    mean.map(|mean| {
        [
            x,
            mean,
            (mean - half_width).max(mean / 10.0),
            mean + half_width,
        ]
    })
}

/// One series for each algorithm, from the label and the points that `build_series` gives for its plotted result.
fn build_plot(
    result: &Comparison,
    measure: Measure,
    (title, x_label): (String, &'static str),
    build_series: impl Fn(&SettingResult) -> (String, Vec<[f64; 4]>),
) -> Plot {
    let series = list_plotted_results(result)
        .enumerate()
        .map(|(index, plotted)| {
            let (label, points) = build_series(plotted);
            let stroke = [Stroke::Solid, Stroke::Dashed, Stroke::Dotted][index / COLOUR_COUNT % 3];
            Series {
                label,
                colour: index % COLOUR_COUNT,
                stroke,
                points,
            }
        });
    // Without a limit, a diverging line would flatten the rest.
    let best_areas = result
        .best
        .iter()
        .filter_map(|best| (measure.get_curve)(best.fresh.as_ref()?).auc);
    let y_limit = 10.0
        * best_areas
            .chain((measure.get_curve)(&result.results[0]).mean[0])
            .fold(0.0, f64::max);
    Plot {
        title,
        x_label,
        is_x_logarithmic: false,
        y_limit,
        series: series.collect(),
    }
}

/// The algorithm, then α if given, then λ if any setting has traces.
fn format_legend(result: &Comparison, setting: Setting, alpha: Option<f64>) -> String {
    let lambda = result
        .results
        .iter()
        .any(|result| result.setting.lambda > 0.0)
        .then_some(setting.lambda);
    let values = [("α", alpha), ("λ", lambda)]
        .into_iter()
        .filter(|(_, value)| value.is_some());
    let suffix: String = values
        .map(|(name, value)| format!(", {name} = {}", compare::format_setting(value)))
        .collect();
    format!("{}{suffix}", setting.algorithm)
}

fn plot_learning_curves(result: &Comparison, measure: Measure) -> Plot {
    build_plot(
        result,
        measure,
        (measure.name.into(), "updates"),
        |plotted| {
            let (curve, point_count) = ((measure.get_curve)(plotted), result.points.len());
            let indices = (0..point_count).step_by(point_count.div_ceil(MAX_POINTS));
            let points = indices.filter_map(|k| {
                build_point(result.points[k] as f64, curve.mean[k], curve.stderr[k])
            });
            (
                format_legend(result, plotted.setting, plotted.setting.alpha),
                points.collect(),
            )
        },
    )
}

fn build_area_point(x: f64, result: &SettingResult, measure: Measure) -> Option<[f64; 4]> {
    let curve = (measure.get_curve)(result);
    build_point(x, curve.auc, curve.auc_stderr)
}

fn plot_alpha_sensitivity(result: &Comparison, measure: Measure) -> Plot {
    let alphas = result
        .results
        .iter()
        .filter_map(|result| result.setting.alpha);
    let alpha_range = [
        alphas.clone().fold(f64::INFINITY, f64::min),
        alphas.fold(0.0, f64::max),
    ];
    let plot = build_plot(
        result,
        measure,
        (format!("{} area", measure.name), "step size α"),
        |plotted| {
            let mut points = Vec::new();
            for other in result.results.iter().filter(|other| {
                Setting {
                    alpha: plotted.setting.alpha,
                    ..other.setting
                } == plotted.setting
            }) {
                // LSTD has no step size, so it is a horizontal line.
                let alphas = if other.setting.alpha.is_some() {
                    other.setting.alpha.as_slice()
                } else {
                    &alpha_range
                };
                points.extend(
                    alphas
                        .iter()
                        .filter_map(|&alpha| build_area_point(alpha, other, measure)),
                );
            }
            points.sort_by(|a, b| a[0].total_cmp(&b[0]));
            (format_legend(result, plotted.setting, None), points)
        },
    );
    Plot {
        is_x_logarithmic: true,
        ..plot
    }
}

fn plot_lambda_sensitivity(result: &Comparison, measure: Measure) -> Plot {
    build_plot(
        result,
        measure,
        (format!("{} area", measure.name), "trace decay λ"),
        |plotted| {
            let best_results = result
                .list_best_by_lambda(plotted.setting.algorithm)
                .into_iter();
            let points = best_results
                .filter_map(|best| build_area_point(best.setting.lambda, best, measure));
            (plotted.setting.algorithm.to_string(), points.collect())
        },
    )
}

fn build_settings_table(result: &Comparison) -> Table {
    let header = [
        "algorithm",
        "α",
        "η",
        "λ",
        "diverged runs",
        "rmspbe area",
        "final",
        "value error area",
        "final",
    ];
    let mut table = Table::new(&header, "lrrrrrrrr");
    for SettingResult {
        setting,
        diverged,
        rmspbe,
        value_error,
    } in result.results.iter().take(MAX_ROWS)
    {
        let [alpha, eta, lambda] =
            [setting.alpha, setting.eta, Some(setting.lambda)].map(compare::format_setting);
        let [a, b, c, d] =
            [rmspbe.auc, rmspbe.last, value_error.auc, value_error.last].map(format_3_digits);
        table.push([
            &setting.algorithm,
            &alpha,
            &eta,
            &lambda,
            diverged,
            &a,
            &b,
            &c,
            &d,
        ]);
    }
    if result.results.len() > MAX_ROWS {
        table.push([&format!(
            "and {} more, in --json and --areas",
            result.results.len() - MAX_ROWS
        )]);
    }
    table
}
