//! The result of a question about bounds.

use gtd_bounds::{Guarantee, Measure, Reason};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::family::BoundFamily;
use super::moment::MomentGuarantee;
use super::settings::Iterate;
use super::simulated::SimulatedGuarantee;
use crate::{Decay, Errors, Sampling};

/// An error to be guaranteed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Target {
    /// The measure.
    #[serde(serialize_with = "serialize_measure")]
    pub measure: Measure,
    /// Its largest accepted value.
    pub error: f64,
}

fn serialize_measure<S: Serializer>(measure: &Measure, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(measure.get_name())
}

/// Each family's design and bounds, for a sample count or a target.
#[derive(Clone, Debug, Serialize)]
pub struct BoundReport {
    /// The problem's name, if there is one.
    pub problem: Option<String>,
    /// The algorithm, with its parameter.
    pub algorithm: String,
    /// The probability with which a bound may fail.
    pub delta: f64,
    /// How the samples are drawn.
    pub sampling: Sampling,
    /// The output that is bounded.
    pub iterate: Iterate,
    /// The trace decay.
    pub lambda: f64,
    /// The decay of the step sizes, if any.
    pub decay: Option<Decay>,
    /// The target, if the question was for the least sample count.
    pub target: Option<Target>,
    /// The measure that the plans are for: the target's, or else the rmspbe, or with traces or emphasis the value error.
    #[serde(serialize_with = "serialize_measure")]
    pub measure: Measure,
    /// Whichever of `simulated`, `moment` and `sound` needs the fewest samples or gives the lowest bound. `None` if none
    /// answers.
    pub recommended: Option<BoundFamily>,
    /// The largest power of ten, below `delta`, at which `sound` beats a `moment` plan at its sample count.
    pub crossover_delta: Option<f64>,
    /// What the `sound` and `published` bounds assume.
    pub assumes: Vec<&'static str>,
    /// A tolerance limit from simulated runs.
    pub simulated: FamilyReport,
    /// Theorem M.
    pub moment: FamilyReport,
    /// Theorem S and S1 to S4.
    pub sound: FamilyReport,
    /// The paper's bounds.
    pub published: FamilyReport,
}

impl BoundReport {
    /// The report of the recommended family.
    pub fn get_recommended(&self) -> Option<&FamilyReport> {
        [&self.simulated, &self.moment, &self.sound]
            .into_iter()
            .find(|report| Some(report.family) == self.recommended)
    }

    /// The better of `moment` and `sound`, if either answers.
    pub fn get_best_proven(&self) -> Option<&FamilyReport> {
        self.choose_best(&[&self.moment, &self.sound])
    }

    /// The best family that can be relied on. A proven one wins a tie.
    pub(super) fn find_best_family(&self) -> Option<&FamilyReport> {
        self.choose_best(&[&self.moment, &self.sound, &self.simulated])
    }

    fn choose_best<'a>(&self, reports: &[&'a FamilyReport]) -> Option<&'a FamilyReport> {
        let get_cost = |report: &FamilyReport| match self.target {
            Some(_) => report.steps.unwrap_or(f64::INFINITY),
            None => report
                .get_measure(self.measure)
                .bound
                .unwrap_or(f64::INFINITY),
        };
        let answered = reports
            .iter()
            .copied()
            .filter(|report| report.reason.is_none());
        answered.min_by(|a, b| get_cost(a).total_cmp(&get_cost(b)))
    }
}

/// One measure's bound.
#[derive(Clone, Copy, Debug)]
pub struct MeasureReport {
    /// The bound, or why there is none.
    pub bound: Result<f64, Reason>,
    /// Whether it is below the error at the start, if a model gives that.
    pub informative: Option<bool>,
    /// The exact root mean squared error, for `moment`.
    pub predicted_rms: Option<f64>,
}

/// One family's answer. Every number is `None` if it has none.
///
/// It serialises with a key for each measure's bound, and with `informative`, `predicted_rms` and `reasons` by measure.
#[derive(Clone, Debug)]
pub struct FamilyReport {
    /// The family.
    pub family: BoundFamily,
    /// The number of samples. It is a whole number, but may be beyond 2⁶⁴.
    pub steps: Option<f64>,
    /// θ's step size.
    pub alpha_theta: Option<f64>,
    /// y's step size.
    pub alpha_y: Option<f64>,
    /// The θ-ball's radius, for a projected learner.
    pub radius_theta: Option<f64>,
    /// The y-ball's radius.
    pub radius_y: Option<f64>,
    /// The runs that certify a `simulated` answer.
    pub runs: Option<u64>,
    /// The probability that such runs give a valid bound.
    pub confidence: Option<f64>,
    /// Why the family has no answer.
    pub reason: Option<Reason>,
    measures: [MeasureReport; 4],
}

impl FamilyReport {
    /// A report with only the bounds.
    fn from_measures(family: BoundFamily, measures: [MeasureReport; 4]) -> Self {
        Self {
            family,
            steps: None,
            alpha_theta: None,
            alpha_y: None,
            radius_theta: None,
            radius_y: None,
            runs: None,
            confidence: None,
            reason: None,
            measures,
        }
    }

    pub(super) fn from_reason(family: BoundFamily, reason: Reason) -> Self {
        let measures = Measure::ALL.map(|measure| MeasureReport::new(measure, Err(reason), None));
        Self {
            reason: Some(reason),
            ..Self::from_measures(family, measures)
        }
    }

    pub(super) fn from_guarantee(
        family: BoundFamily,
        guarantee: &Guarantee,
        start: Option<Errors>,
    ) -> Self {
        let design = guarantee.design;
        let measures = Measure::ALL
            .map(|measure| MeasureReport::new(measure, guarantee.get_bound(measure), start));
        Self {
            steps: Some(guarantee.steps),
            alpha_theta: Some(design.alpha_theta),
            alpha_y: Some(design.alpha_y),
            radius_theta: Some(design.radius_theta),
            radius_y: Some(design.radius_y),
            ..Self::from_measures(family, measures)
        }
    }

    pub(super) fn from_moment(
        answer: Result<MomentGuarantee, Reason>,
        start: Option<Errors>,
    ) -> Self {
        let guarantee = match answer {
            Ok(guarantee) => guarantee,
            Err(reason) => return Self::from_reason(BoundFamily::Moment, reason),
        };
        let measures = Measure::ALL.map(|measure| MeasureReport {
            predicted_rms: guarantee
                .get_moments(measure)
                .ok()
                .map(|moments| moments.compute_rms()),
            ..MeasureReport::new(measure, guarantee.get_bound(measure), start)
        });
        Self {
            steps: Some(guarantee.steps as f64),
            alpha_theta: Some(guarantee.alpha_theta),
            alpha_y: Some(guarantee.alpha_y),
            ..Self::from_measures(BoundFamily::Moment, measures)
        }
    }

    pub(super) fn from_simulated(
        answer: Result<SimulatedGuarantee, Reason>,
        start: Option<Errors>,
    ) -> Self {
        let guarantee = match answer {
            Ok(guarantee) => guarantee,
            Err(reason) => return Self::from_reason(BoundFamily::Simulated, reason),
        };
        let measures = Measure::ALL
            .map(|measure| MeasureReport::new(measure, guarantee.get_bound(measure), start));
        Self {
            steps: Some(guarantee.steps as f64),
            alpha_theta: Some(guarantee.alpha_theta),
            alpha_y: Some(guarantee.alpha_y),
            radius_theta: guarantee.settings.radius_theta,
            radius_y: guarantee.settings.radius_y,
            runs: Some(guarantee.runs),
            confidence: Some(guarantee.confidence),
            ..Self::from_measures(BoundFamily::Simulated, measures)
        }
    }

    /// The bound on `measure`.
    pub fn get_measure(&self, measure: Measure) -> MeasureReport {
        self.measures[measure as usize]
    }
}

impl MeasureReport {
    fn new(measure: Measure, bound: Result<f64, Reason>, start: Option<Errors>) -> Self {
        let informative = bound
            .ok()
            .zip(start)
            .map(|(bound, start)| bound < start[measure]);
        Self {
            bound,
            informative,
            predicted_rms: None,
        }
    }
}

impl Serialize for FamilyReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde_json::{Map, Value, json};

        let has_gap = !matches!(self.family, BoundFamily::Moment | BoundFamily::Simulated);
        let measures = || {
            Measure::ALL
                .into_iter()
                .filter(|&measure| has_gap || measure != Measure::Gap)
        };
        let collect_measures = |convert: fn(MeasureReport) -> Value| -> Map<_, _> {
            measures()
                .map(|measure| {
                    (
                        measure.get_name().to_owned(),
                        convert(self.get_measure(measure)),
                    )
                })
                .collect()
        };
        let mut map = serializer.serialize_map(None)?;
        match self.steps {
            Some(steps) if steps < u64::MAX as f64 => {
                map.serialize_entry("steps", &(steps as u64))?
            }
            steps => map.serialize_entry("steps", &steps)?,
        }
        map.serialize_entry("alpha_theta", &self.alpha_theta)?;
        map.serialize_entry("alpha_y", &self.alpha_y)?;
        map.serialize_entry("radius_theta", &self.radius_theta)?;
        map.serialize_entry("radius_y", &self.radius_y)?;
        measures().try_for_each(|measure| {
            map.serialize_entry(measure.get_name(), &self.get_measure(measure).bound.ok())
        })?;
        if self.family == BoundFamily::Simulated {
            map.serialize_entry("runs", &self.runs)?;
            map.serialize_entry("confidence", &self.confidence)?;
        }
        if self.family == BoundFamily::Moment {
            map.serialize_entry(
                "predicted_rms",
                &collect_measures(|measure| json!(measure.predicted_rms)),
            )?;
        }
        map.serialize_entry(
            "informative",
            &collect_measures(|measure| json!(measure.informative)),
        )?;
        map.serialize_entry("reason", &self.reason.map(|reason| reason.to_string()))?;
        map.serialize_entry(
            "reasons",
            &collect_measures(|m| json!(m.bound.err().map(|reason| reason.to_string()))),
        )?;
        map.end()
    }
}
