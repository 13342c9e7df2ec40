//! The text of `bound`.

use gtd_bounds::Measure;
use gtd_sim::bounds::{BoundReport, FamilyReport, Iterate, MomentSettings};
use gtd_sim::verify::{Verdict, VerifyOptions};
use gtd_sim::{BoundFamily, Sampling, limits};

use super::compare::format_decay;
use crate::render::format::{
    MISSING, format_3_digits, format_6_digits, format_count, format_exact, format_name,
    format_percent, format_upper_bound, wrap_paragraph,
};
use crate::render::table::Table;

fn list_families(report: &BoundReport) -> [&FamilyReport; 4] {
    [
        &report.simulated,
        &report.moment,
        &report.sound,
        &report.published,
    ]
}

/// The question and the recommended plan in words, and after a simulated plan the best proven one.
pub fn describe_plan(report: &BoundReport) -> Vec<String> {
    let mut title = report.algorithm.clone();
    if report.lambda > 0.0 {
        title += &format!(" with λ = {}", report.lambda);
    }
    if let Some(name) = &report.problem {
        title += &format!(" on {name}");
    }
    if let Some(target) = report.target {
        title += &format!(", for {} ≤ {}", target.measure.get_name(), target.error);
    }
    title += &format!(
        ", with probability at least {}",
        format_percent(1.0 - report.delta)
    );

    let mut paragraphs = vec![title];
    let proven = report
        .get_best_proven()
        .filter(|proven| Some(proven.family) != report.recommended);
    for (label, plan) in [("Plan", report.get_recommended()), ("Proven plan", proven)] {
        let description = plan.and_then(|plan| describe_family_plan(report, plan));
        paragraphs.extend(description.map(|description| format!("{label}: {description}")));
    }
    paragraphs
}

/// How to run `plan`, its bound, and the kind of its guarantee.
fn describe_family_plan(report: &BoundReport, plan: &FamilyReport) -> Option<String> {
    let steps = format_count(plan.steps?);
    let samples = match report.sampling {
        Sampling::Iid => "independent samples",
        Sampling::Trajectory => "steps of one trajectory",
    };
    let design = describe_design(report, plan)?;
    let output = match (report.iterate, report.decay) {
        (Iterate::Average, None) => "the average of the iterates",
        (Iterate::Average, Some(_)) => "the average of the iterates, weighted by their step sizes",
        (Iterate::Last, _) => "the last iterate",
    };
    let mut text = format!("run {steps} {samples} with {design}, and use {output}.");
    if let Ok(bound) = plan.get_measure(report.measure).bound {
        let measure = report.measure.get_name().replace('_', " ");
        let bound = report.target.map_or_else(
            || format_upper_bound(Some(bound)),
            |target| target.error.to_string(),
        );
        text += &format!(" Its {measure} is then at most {bound}.");
    }
    text += &match (plan.runs, plan.confidence) {
        (Some(runs), Some(confidence)) => format!(
            " This is certified by {} simulated runs, with {} confidence.",
            format_count(runs as f64),
            format_percent(confidence)
        ),
        _ => format!(" This is proven by the {} bound.", plan.family.get_name()),
    };
    Some(text)
}

/// The step sizes and the projection of `plan`.
fn describe_design(report: &BoundReport, plan: &FamilyReport) -> Option<String> {
    if plan.family == BoundFamily::Sound {
        return Some("the step sizes and radii of the sound column".to_owned());
    }
    let alpha_theta = format_exact(plan.alpha_theta?);
    let alpha_y = format_exact(plan.alpha_y?);
    let divisor = report
        .decay
        .map(|decay| format!(" / {}", format_decay(decay)))
        .unwrap_or_default();
    let step_sizes = if alpha_y == alpha_theta {
        format!("step size {alpha_theta}{divisor}")
    } else {
        format!("step sizes {alpha_theta}{divisor} for θ and {alpha_y}{divisor} for y,")
    };
    let projection = match (plan.radius_theta, plan.radius_y) {
        (None, None) => "no projection".to_owned(),
        (Some(theta), None) => format!("θ projected on radius {theta}"),
        (None, Some(y)) => format!("y projected on radius {y}"),
        (Some(theta), Some(y)) => format!("θ and y projected on radii {theta} and {y}"),
    };
    Some(format!("{step_sizes} and {projection}"))
}

/// The design and the bounds of each family that answers, side by side.
pub fn build_family_table(report: &BoundReport) -> Table {
    let mut table = Table::new(&[""], "l");
    let design_names = [
        "steps",
        "alpha_theta",
        "alpha_y",
        "radius_theta",
        "radius_y",
    ]
    .map(String::from);
    let bound_names = Measure::ALL.map(|measure| format!("{} ≤", measure.get_name()));
    table.rows = design_names
        .into_iter()
        .chain(bound_names)
        .map(|name| vec![name])
        .collect();
    for family in list_families(report)
        .into_iter()
        .filter(|family| family.reason.is_none())
    {
        let measures = Measure::ALL.map(|measure| family.get_measure(measure));
        let design = [
            family.steps.map_or(MISSING.into(), format_count),
            format_6_digits(family.alpha_theta),
            format_6_digits(family.alpha_y),
            format_6_digits(family.radius_theta),
            format_6_digits(family.radius_y),
        ];
        let blank_design = design.each_ref().map(|_| String::new());
        let bounds = measures.map(|measure| format_upper_bound(measure.bound.ok()));
        table.push_column(
            family.family.get_name(),
            'r',
            design.into_iter().chain(bounds),
        );
        let is_vacuous = measures.map(|measure| measure.informative == Some(false));
        if is_vacuous.contains(&true) {
            let marks =
                is_vacuous.map(|is_vacuous| if is_vacuous { "vacuous" } else { "" }.to_owned());
            table.push_column("", 'l', blank_design.iter().cloned().chain(marks));
        }
        if family.family == BoundFamily::Moment {
            let rms = measures.map(|measure| format_3_digits(measure.predicted_rms));
            table.push_column("exact rms", 'r', blank_design.into_iter().chain(rms));
        }
    }
    table
}

/// Which family to use, why some figures are missing, and the assumptions.
pub fn list_notes(report: &BoundReport) -> Vec<String> {
    let mut notes = Vec::new();
    notes.extend(report.crossover_delta.map(|delta| {
        format!("The sound bound is the better choice if δ is {delta:e} or less, or if you have no model.")
    }));
    let best_proven = report.get_best_proven().map(|proven| proven.family);
    if best_proven == Some(BoundFamily::Sound) && report.moment.reason.is_none() {
        notes.push("The sound bound beats the moment bound here, which grows like 1/√δ.".into());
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
    if report.simulated.reason.is_none() {
        notes.push(
            "The simulated bounds are certified by simulation, and not proven. They assume this model and its θ₁, and \
             y₁ = 0. Each holds on its own.".into(),
        );
    }
    if report.moment.reason.is_none() {
        notes.push(
            "The moment bounds are proven. They assume this model and its θ₁, y₁ = 0 and no traces. Each holds on its own.".into(),
        );
    }
    if report.sound.reason.is_none() {
        notes.push(format!(
            "The sound bounds are proven. They hold together, and assume {}.",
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

/// The `verify` command that runs the best proven plan on the problem named `source`, if it is short enough to run.
pub fn format_trial_command(report: &BoundReport, source: &str) -> Option<String> {
    let (plan, defaults) = (report.get_best_proven()?, MomentSettings::default());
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

/// The `compare` command that shows the mean errors of the simulated plan on the problem named `source`.
fn format_sweep_command(report: &BoundReport, source: &str) -> Option<String> {
    let plan = &report.simulated;
    let steps = plan.steps?;
    let alpha = plan.alpha_theta?;
    let mut flags = vec![
        format!("--algorithm {}", report.algorithm),
        format!("--alpha {}", format_exact(alpha)),
        format!("--steps {steps}"),
        format!("--sampling {}", format_name(&report.sampling)),
    ];
    let eta = plan.alpha_y? / alpha;
    flags.extend((eta != 1.0).then(|| format!("--eta {}", format_exact(eta))));
    flags.extend((report.lambda > 0.0).then(|| format!("--lambda {}", report.lambda)));
    flags.extend(report.decay.map(|decay| format!("--decay {decay}")));
    flags.extend(plan.radius_theta.map(|radius| format!("--radius {radius}")));
    if plan.radius_y != plan.radius_theta {
        flags.push(format!(
            "--radius-y {}",
            plan.radius_y.unwrap_or(f64::INFINITY)
        ));
    }
    flags.extend((report.iterate == Iterate::Average).then(|| "--average".to_owned()));
    let source = shlex::try_quote(source).ok()?;
    Some(format!("gtd compare {source} {}", flags.join(" ")))
}

/// The plan, the table and the notes. With `source`, the problem as the user named it, also commands to try them.
pub fn render_bounds(report: &BoundReport, source: Option<&str>) -> String {
    let wrap_all = |paragraphs: Vec<String>| {
        paragraphs
            .iter()
            .map(|text| wrap_paragraph(text))
            .collect::<String>()
    };
    let mut commands = String::new();
    if let Some(command) = source.and_then(|source| format_trial_command(report, source)) {
        commands += &format!("To check the proven plan:\n  {command}\n");
    }
    if let Some(command) = source.and_then(|source| format_sweep_command(report, source)) {
        commands += &format!("To see the mean errors of the simulated plan:\n  {command}\n");
    }
    let table = if list_families(report)
        .iter()
        .any(|family| family.reason.is_none())
    {
        format!("{}\n", build_family_table(report))
    } else {
        String::new()
    };
    format!(
        "{}{commands}\n{table}{}",
        wrap_all(describe_plan(report)),
        wrap_all(list_notes(report))
    )
}
