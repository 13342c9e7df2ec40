//! The result of a question about bounds.

use gtd_bounds::{Guarantee, Measure, Reason};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::family::BoundFamily;
use super::moment::MomentGuarantee;
use super::settings::Iterate;
use crate::{Errors, Sampling};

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
    /// The target, if the question was for the least sample count.
    pub target: Option<Target>,
    /// Whichever of `moment` and `sound` needs fewer samples or gives the lower bound. `None` if neither answers.
    pub recommended: Option<BoundFamily>,
    /// The largest power of ten, below `delta`, at which `sound` beats a recommended `moment` at its sample count.
    pub crossover_delta: Option<f64>,
    /// What the `sound` and `published` bounds assume.
    pub assumes: Vec<&'static str>,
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
        [&self.moment, &self.sound]
            .into_iter()
            .find(|report| Some(report.family) == self.recommended)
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
    /// Why the family has no answer.
    pub reason: Option<Reason>,
    measures: [MeasureReport; 4],
}

impl FamilyReport {
    pub(super) fn from_reason(family: BoundFamily, reason: Reason) -> Self {
        let measures = [MeasureReport {
            bound: Err(reason),
            informative: None,
            predicted_rms: None,
        }; 4];
        let [steps, alpha_theta, alpha_y, radius_theta, radius_y] = [None; 5];
        Self {
            family,
            steps,
            alpha_theta,
            alpha_y,
            radius_theta,
            radius_y,
            reason: Some(reason),
            measures,
        }
    }

    pub(super) fn from_guarantee(
        family: BoundFamily,
        guarantee: &Guarantee,
        start: Option<Errors>,
    ) -> Self {
        let design = guarantee.design;
        let [steps, alpha_theta, alpha_y, radius_theta, radius_y] = [
            guarantee.steps,
            design.alpha_theta,
            design.alpha_y,
            design.radius_theta,
            design.radius_y,
        ]
        .map(Some);
        let measures = Measure::ALL
            .map(|measure| MeasureReport::new(measure, guarantee.get_bound(measure), start));
        Self {
            family,
            steps,
            alpha_theta,
            alpha_y,
            radius_theta,
            radius_y,
            reason: None,
            measures,
        }
    }

    pub(super) fn from_moment(guarantee: &MomentGuarantee, start: Errors) -> Self {
        let [steps, alpha_theta, alpha_y] = [
            guarantee.steps as f64,
            guarantee.alpha_theta,
            guarantee.alpha_y,
        ]
        .map(Some);
        let measures = Measure::ALL.map(|measure| MeasureReport {
            predicted_rms: guarantee
                .get_moments(measure)
                .ok()
                .map(|moments| moments.compute_rms()),
            ..MeasureReport::new(measure, guarantee.get_bound(measure), Some(start))
        });
        let family = BoundFamily::Moment;
        Self {
            family,
            steps,
            alpha_theta,
            alpha_y,
            radius_theta: None,
            radius_y: None,
            reason: None,
            measures,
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

        let is_moment = self.family == BoundFamily::Moment;
        let measures = || {
            Measure::ALL
                .into_iter()
                .filter(|&measure| !is_moment || measure != Measure::Gap)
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
        if is_moment {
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
