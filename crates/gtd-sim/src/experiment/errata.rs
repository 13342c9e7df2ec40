//! Counterexamples to the published bounds, recomputed on each call.

use gtd_bounds::published::{Eq40, eq43, lemma2, proposition4};
use gtd_bounds::{Family, Measure, Method, Reason, residual_bound, rmspbe_bound};
use gtd_core::Algorithm;
use serde::Serialize;

use crate::builtin::cycle;
use crate::linear::compute_norm;
use crate::verify::Verify;
use crate::{Analysis, BoundFamily, Error, Estimate, Model, Problem};

const DELTA: f64 = 0.05;

/// A printed claim, and a problem on which it fails.
#[derive(Clone, Debug, Serialize)]
pub struct Erratum {
    /// What the paper prints.
    pub claim: &'static str,
    /// What is wrong with it.
    pub fault: &'static str,
    /// The counterexample.
    pub example: &'static str,
    /// The quantity that the three figures measure.
    pub quantity: &'static str,
    /// The printed bound there.
    pub printed: f64,
    /// The true value there.
    pub actual: f64,
    /// The sound bound, in the same setting.
    pub sound: f64,
    /// Whether `actual` exceeds `printed`.
    pub refuted: bool,
    /// Whether `actual` is within `sound`. Two examples meet their sound bound exactly, so rounding is allowed for.
    pub sound_holds: bool,
}

impl Erratum {
    fn new(
        [claim, fault, example, quantity]: [&'static str; 4],
        printed: f64,
        actual: f64,
        sound: f64,
    ) -> Self {
        let (refuted, sound_holds) = (actual > printed, actual <= sound * (1.0 + 1e-12));
        Self {
            claim,
            fault,
            example,
            quantity,
            printed,
            actual,
            sound,
            refuted,
            sound_holds,
        }
    }
}

/// The five counterexamples.
#[derive(Clone, Debug, Serialize)]
pub struct Errata {
    /// Whether every printed bound is refuted, and every sound one holds.
    pub reproduced: bool,
    /// Their source, and what they do and do not show.
    pub note: &'static str,
    /// In the order of the paper.
    pub errata: [Erratum; 5],
}

/// Computes the counterexamples.
pub fn compute_errata() -> Result<Errata, Error> {
    let errata = [
        refute_lemma_2()?,
        refute_step_size()?,
        refute_proposition_4()?,
        refute_equation_43()?,
        refute_proposition_6()?,
    ];
    let reproduced = errata
        .iter()
        .all(|erratum| erratum.refuted && erratum.sound_holds);
    let note = "The claims are from Liu et al. (UAI 2015), main text and appendix. Its central result stands: GTD and \
        GTD2 are stochastic saddle-point methods. Counterexamples 3 and 4 refute the inequalities at a point's true \
        gap, and not with Proposition 3's bound in its place.";
    Ok(Errata {
        reproduced,
        note,
        errata,
    })
}

fn build_cycle_model(gamma: f64, reward: f64, features: Vec<Vec<f64>>) -> Result<Model, Error> {
    Model::new(Problem::new(cycle(gamma, reward, features))?)
}

fn refute_lemma_2() -> Result<Erratum, Error> {
    let features = (0..4).map(|state| (0..4).map(|j| if j == state { 0.9 } else { 1.0 }).collect());
    let model = build_cycle_model(0.5, 1.0, features.collect())?;
    let limits = Analysis::new(&model)?.published(Method::Gtd2, DELTA).limits;
    let text = [
        "Lemma 2: ‖b‖ ≤ ρ_max L R_max",
        "It lacks a factor √d.",
        "Four states in a cycle, four features near 1, and reward 1.",
        "‖b‖",
    ];
    let corrected = gtd_bounds::Constants::from_limits(Method::Gtd2, &limits)?.max_b;
    Ok(Erratum::new(
        text,
        lemma2(&limits)?.b,
        compute_norm(&model.b()),
        corrected,
    ))
}

fn refute_step_size() -> Result<Erratum, Error> {
    let models = vec![Model::load("errata-step")?];
    // The problem has no randomness, so one run is every run.
    let verify = Verify {
        algorithms: vec![Algorithm::Gtd2],
        families: vec![BoundFamily::Eq40],
        runs: 1,
        ..Verify::new(models)
    };
    let (analysis, steps) = (Analysis::new(&verify.models[0])?, verify.steps[0] as f64);
    let printed = Eq40(analysis.published(Method::Gtd2, DELTA)).guarantee(steps)?;
    let text = [
        "Eq. 40 and Proposition 3: gap ≤ √(5/n) (8 + 2 ln(2/δ)) M*, with the step 2/(M* √(5n))",
        "The step belongs to the proof's rescaled geometry. Taken as a plain step, it lacks a factor of order R².",
        "One state, reward 1000 and γ = 0; GTD2 at the paper's step, with n = 1e6 and δ = 0.05. It meets every \
         assumption of the paper.",
        "gap",
    ];
    let actual = verify.run(&())?.checks[0]
        .get_measure(Measure::Gap)
        .map_or(f64::NAN, |gap| gap.max);
    Ok(Erratum::new(
        text,
        printed.gap,
        actual,
        analysis
            .sound(Method::Gtd2, DELTA)
            .gap(steps, &printed.design)?,
    ))
}

fn refute_proposition_4() -> Result<Erratum, Error> {
    let model = build_cycle_model(0.5, 1.0, vec![vec![1.0]; 100])?;
    let analysis = Analysis::new(&model)?;
    let paper = analysis.published(Method::Gtd2, DELTA);
    let errors = model.errors(
        Method::Gtd2,
        &paper.guarantee(1.0)?.design,
        &model.create_initial_estimate(),
    );
    let gap = errors[Measure::Gap];
    let residual = residual_bound(gap, paper.tau, paper.radius)?;
    let rmspbe = rmspbe_bound(Method::Gtd2, gap, paper.tau, model.nu(), paper.radius)?;
    let text = [
        "Proposition 4: value error ≤ (‖V − ΠV‖ + (L/ν) √(2 d τ ξ_max gap)) / (1−γ)",
        "Its proof takes ‖Φ‖ ≤ L√d, which is true only of one row of Φ. Relatedly, Eq. 43 and Proposition 5 keep \
         Theorem 1's factor τξ_max after changing the norm that it belongs to.",
        "100 states in a cycle, one constant feature, reward 1 and γ = 0.5; at θ = y = 0, with its true gap.",
        "value error",
    ];
    let printed = proposition4(
        &paper.limits,
        &paper.value_constants.map_err(Reason::from)?,
        paper.tau,
        gap,
    )?;
    let sound = analysis
        .sound(Method::Gtd2, DELTA)
        .geometry
        .value_error(residual, rmspbe)?;
    Ok(Erratum::new(
        text,
        printed,
        errors[Measure::ValueError],
        sound,
    ))
}

fn refute_equation_43() -> Result<Erratum, Error> {
    let model = build_cycle_model(0.0, 1.0, vec![vec![1.0]])?;
    let paper = Analysis::new(&model)?.published(Method::Gtd2, DELTA);
    let estimate = Estimate {
        theta: vec![-paper.radius],
        y: vec![0.0],
    };
    let errors = model.errors(Method::Gtd2, &paper.guarantee(1.0)?.design, &estimate);
    let text = [
        "Eq. 43: ½ eᵀM⁻¹e ≤ τ ξ_max gap",
        "It needs M⁻¹e to lie inside the y-ball, which the paper does not state.",
        "One state, reward 1, γ = 0 and R = 1.1; at θ = −1.1 and y = 0.",
        "½ eᵀM⁻¹e",
    ];
    let printed = eq43(
        paper.tau,
        paper.value_constants.map_err(Reason::from)?.xi_max,
        errors[Measure::Gap],
    )?;
    let rmspbe = rmspbe_bound(
        Method::Gtd2,
        errors[Measure::Gap],
        paper.tau,
        model.nu(),
        paper.radius,
    )?;
    Ok(Erratum::new(
        text,
        printed,
        errors[Measure::Rmspbe].powi(2) / 2.0,
        rmspbe.powi(2) / 2.0,
    ))
}

fn refute_proposition_6() -> Result<Erratum, Error> {
    let model = Model::load("errata-ratios")?;
    let ratios = model
        .describe_estimated_ratios()
        .expect("the problem has estimated_rho");
    let text = [
        "Proposition 6: if E[ρ̂ − ρ] ≤ ε, then eᵀM⁻¹e ≤ O(1/√n) + O(ε)",
        "Errors of opposite signs cancel in that mean, but not in the update. The claim holds if ε bounds |ρ̂ − ρ|, \
         which is probably what was meant.",
        "One state, γ = 0, μ = (½, ½), π = (0.9, 0.1) and rewards (1, 0); GTD2 with ρ̂ = 1, as n grows. E[ρ̂ − ρ] is 0, \
         yet θ tends to 0.5 and not to 0.9.",
        "eᵀM⁻¹e",
    ];
    let sound = Analysis::new(&model)?.sound(Method::Gtd2, DELTA);
    // With ε = 0 the printed limit is 0, whatever constant O(ε) hides.
    let printed = ratios.mean_error.max(0.0);
    let actual = ratios.rmspbe.unwrap_or(f64::NAN).powi(2);
    let corrected = sound.compute_ratio_floor(Measure::Rmspbe)?.powi(2);
    Ok(Erratum::new(text, printed, actual, corrected))
}
