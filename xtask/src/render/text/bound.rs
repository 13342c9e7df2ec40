//! The text of `bound`.

use gtd_bounds::Measure;
use gtd_sim::bounds::{BoundReport, FamilyReport, Iterate, MomentSettings};
use gtd_sim::verify::{Verdict, VerifyOptions};
use gtd_sim::{BoundFamily, Sampling, limits};

use crate::render::format::{
    MISSING, format_3_digits, format_6_digits, format_count, format_exact, format_name,
    format_percent, wrap_paragraph,
};
use crate::render::table::Table;

fn list_families(report: &BoundReport) -> [&FamilyReport; 3] {
    [&report.moment, &report.sound, &report.published]
}

/// The question, and the recommended family's answer in words.
pub fn describe_plan(report: &BoundReport) -> Vec<String> {
    let problem = report
        .problem
        .as_ref()
        .map(|name| format!(" on {name}"))
        .unwrap_or_default();
    let target = report
        .target
        .map(|t| format!(", for {} ≤ {}", t.measure.get_name(), t.error))
        .unwrap_or_default();
    let title = format!(
        "{}{problem}{target}, with probability at least {}",
        report.algorithm,
        format_percent(1.0 - report.delta)
    );
    let plan = report.get_recommended().and_then(|plan| {
        let (steps, alpha_theta, alpha_y) =
            (format_count(plan.steps?), plan.alpha_theta?, plan.alpha_y?);
        let samples = if report.sampling == Sampling::Iid {
            "independent samples"
        } else {
            "steps of one trajectory"
        };
        let design = match plan.family {
            BoundFamily::Moment if alpha_y == alpha_theta => {
                format!("step size {} and no projection", format_exact(alpha_theta))
            }
            BoundFamily::Moment => format!(
                "step sizes {} for θ and {} for y, and no projection",
                format_exact(alpha_theta),
                format_exact(alpha_y)
            ),
            _ => "the step sizes and radii of the sound column".to_owned(),
        };
        let output = if report.iterate == Iterate::Average {
            "the average of the iterates"
        } else {
            "the last iterate"
        };
        let measure = report
            .target
            .map_or(Measure::Rmspbe, |target| target.measure);
        let format_bound = |bound: f64| {
            report
                .target
                .map_or_else(|| format_6_digits(bound), |target| target.error.to_string())
        };
        let bound = plan.get_measure(measure).bound.map(|bound| {
            format!(
                " Its {} is then at most {}.",
                measure.get_name().replace('_', " "),
                format_bound(bound)
            )
        });
        Some(format!(
            "Plan: run {steps} {samples} with {design}, and use {output}.{}",
            bound.unwrap_or_default()
        ))
    });
    [title].into_iter().chain(plan).collect()
}

/// Each family's design and bounds, side by side.
pub fn build_family_table(report: &BoundReport) -> Table {
    let mut table = Table::new(
        &["", "moment", "", "exact rms", "sound", "", "published", ""],
        "lrlrrlrl",
    );
    type FormatField = fn(&FamilyReport) -> String;
    let design_rows: [(&str, FormatField); 5] = [
        ("steps", |family| {
            family.steps.map_or(MISSING.into(), format_count)
        }),
        ("alpha_theta", |family| format_6_digits(family.alpha_theta)),
        ("alpha_y", |family| format_6_digits(family.alpha_y)),
        ("radius_theta", |family| {
            format_6_digits(family.radius_theta)
        }),
        ("radius_y", |family| format_6_digits(family.radius_y)),
    ];
    for (name, format_field) in design_rows {
        let [moment, sound, published] = list_families(report).map(format_field);
        table.push([&name, &moment, &"", &"", &sound, &"", &published, &""]);
    }
    for measure in Measure::ALL {
        let measures = list_families(report).map(|family| family.get_measure(measure));
        let [moment, sound, published] =
            measures.map(|measure| format_6_digits(measure.bound.ok()));
        let marks = measures.map(|measure| {
            if measure.informative == Some(false) {
                "vacuous"
            } else {
                ""
            }
        });
        let (name, rms) = (
            format!("{} ≤", measure.get_name()),
            format_3_digits(measures[0].predicted_rms),
        );
        table.push([
            &name, &moment, &marks[0], &rms, &sound, &marks[1], &published, &marks[2],
        ]);
    }
    table
}

/// Which family to use, why some figures are missing, and the assumptions.
pub fn list_notes(report: &BoundReport) -> Vec<String> {
    let mut notes = Vec::new();
    notes.extend(report.crossover_delta.map(|delta| {
        format!("The sound bound is the better choice if δ is {delta:e} or less, or if you have no model.")
    }));
    if report.recommended == Some(BoundFamily::Sound) && report.moment.reason.is_none() {
        notes.push(
            "The sound bound is the better choice here: the moment bound grows like 1/√δ.".into(),
        );
    }
    for family in list_families(report) {
        let name = family.family.get_name();
        match family.reason {
            Some(reason) => notes.push(format!("No {name} answer: {reason}.")),
            None if family.family == BoundFamily::Sound => {
                notes.extend(Measure::ALL.into_iter().filter_map(|measure| {
                    family
                        .get_measure(measure)
                        .bound
                        .err()
                        .map(|reason| format!("No {name} {}: {reason}.", measure.get_name()))
                }))
            }
            None => {}
        }
    }
    if report.moment.reason.is_none() {
        notes.push(
            "The moment bounds assume this model and its θ₁, y₁ = 0 and no traces. Each holds on its own.".into(),
        );
    }
    if report.sound.reason.is_none() {
        notes.push(format!(
            "The sound bounds hold together, and assume {}.",
            report.assumes.join("; ")
        ));
    }
    if report.published.reason.is_none() {
        notes.push(
            "Do not rely on the published bounds: they can be false (see `gtd errata`).".into(),
        );
    }
    notes
}

/// The `verify` command that runs the recommended plan on the problem named `source`, if it is short enough to run.
pub fn format_trial_command(report: &BoundReport, source: &str) -> Option<String> {
    let (plan, defaults) = (report.get_recommended()?, MomentSettings::default());
    let steps = plan
        .steps
        .filter(|&steps| steps <= limits::STEPS.maximum as f64)?;
    let (source, family) = (shlex::try_quote(source).ok()?, plan.family.get_name());
    let mut command = format!(
        "gtd verify {source} --algorithm {} --bound {family} --steps {steps}",
        report.algorithm
    );
    let mut add_flag = |is_needed: bool, name: &str, value: String| {
        if is_needed {
            command += &format!(" --{name} {value}");
        }
    };
    let (is_moment, alpha, eta) = (
        plan.family == BoundFamily::Moment,
        plan.alpha_theta?,
        plan.alpha_y? / plan.alpha_theta?,
    );
    let runs = Verdict::count_required_runs(report.delta);
    add_flag(is_moment, "alpha", format_exact(alpha));
    add_flag(is_moment && eta != 1.0, "eta", format_exact(eta));
    add_flag(
        report.sampling != defaults.sampling,
        "sampling",
        format_name(&report.sampling),
    );
    add_flag(
        report.iterate != defaults.iterate,
        "iterate",
        format_name(&report.iterate),
    );
    add_flag(
        report.delta != defaults.delta,
        "delta",
        format_exact(report.delta),
    );
    add_flag(
        runs > VerifyOptions::default().runs as f64 && runs <= limits::RUNS.maximum as f64,
        "runs",
        runs.to_string(),
    );
    Some(command)
}

/// The plan, the table and the notes. With `source`, the problem as the user named it, also the command to try the plan.
pub fn render_bounds(report: &BoundReport, source: Option<&str>) -> String {
    let wrap_all = |paragraphs: Vec<String>| {
        paragraphs
            .iter()
            .map(|text| wrap_paragraph(text))
            .collect::<String>()
    };
    let command = source.and_then(|source| format_trial_command(report, source));
    let command = command
        .map(|command| format!("To try it:\n  {command}\n"))
        .unwrap_or_default();
    let table = if list_families(report)
        .iter()
        .any(|family| family.reason.is_none())
    {
        format!("{}\n", build_family_table(report))
    } else {
        String::new()
    };
    format!(
        "{}{command}\n{table}{}",
        wrap_all(describe_plan(report)),
        wrap_all(list_notes(report))
    )
}
