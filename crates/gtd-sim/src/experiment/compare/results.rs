//! What a sweep finds.

use serde::{Deserialize, Serialize, Serializer};

use super::label::Label;
use crate::{Decay, Sampling};

/// The figure by which settings are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Selection {
    /// [`ValueErrorAuc`](Self::ValueErrorAuc) if a sweep [has other fixed points](Comparison::has_other_fixed_points),
    /// and otherwise [`RmspbeAuc`](Self::RmspbeAuc).
    Auto,
    /// The area under the rmspbe's curve.
    RmspbeAuc,
    /// The final rmspbe.
    RmspbeFinal,
    /// The area under the value error's curve.
    ValueErrorAuc,
    /// The final value error.
    ValueErrorFinal,
}

impl Selection {
    /// That figure, and its standard error.
    pub fn get_score(self, result: &SettingResult) -> (Option<f64>, Option<f64>) {
        match self {
            Self::Auto | Self::RmspbeAuc => (result.rmspbe.auc, result.rmspbe.auc_stderr),
            Self::RmspbeFinal => (result.rmspbe.last, result.rmspbe.final_stderr),
            Self::ValueErrorAuc => (result.value_error.auc, result.value_error.auc_stderr),
            Self::ValueErrorFinal => (result.value_error.last, result.value_error.final_stderr),
        }
    }

    /// Whether the figure is of the value error.
    pub fn is_value_error(self) -> bool {
        matches!(self, Self::ValueErrorAuc | Self::ValueErrorFinal)
    }

    /// The first result with the least figure, among those with no diverged run.
    pub(super) fn find_best<'a>(
        self,
        results: impl IntoIterator<Item = &'a SettingResult>,
    ) -> Option<&'a SettingResult> {
        let stable = results.into_iter().filter(|result| result.diverged == 0);
        let scored = stable.filter_map(|result| Some((self.get_score(result).0?, result)));
        scored
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, result)| result)
    }
}

/// The result of a [`Compare`](super::Compare).
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The problem's name.
    pub problem: String,
    /// The runs of each setting.
    pub runs: u64,
    /// How the samples were drawn.
    pub sampling: Sampling,
    /// The decay of the step sizes, if any. Each setting has its first step sizes.
    pub decay: Option<Decay>,
    /// The ranking behind `best`; never [`Selection::Auto`].
    pub select: Selection,
    /// Whether some setting has traces or emphasis. It then converges to another point than the one where the rmspbe,
    /// which is that of λ = 0, is 0; so the rmspbe cannot rank it.
    pub has_other_fixed_points: bool,
    /// The number of updates at each point of the curves.
    pub points: Vec<u64>,
    /// By contender, then λ, η and α.
    pub results: Vec<SettingResult>,
    /// One for each contender.
    pub best: Vec<Best>,
    /// What was left out of the grid, and why.
    pub skipped: Vec<SkippedTraces>,
}

/// One point of the grid. LSTD has no step sizes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Setting {
    /// The contender's name.
    pub algorithm: Label,
    /// θ's step size.
    pub alpha: Option<f64>,
    /// y's step size over θ's.
    pub eta: Option<f64>,
    /// The trace decay.
    pub lambda: f64,
}

/// One setting over its runs. No run is dropped or clipped.
#[derive(Clone, Debug, Serialize)]
pub struct SettingResult {
    /// The setting.
    #[serde(flatten)]
    pub setting: Setting,
    /// The runs in which an error stopped being finite, or passed 10⁶ times the larger of its start and ‖V‖_ξ.
    pub diverged: u64,
    /// The root mean squared projected Bellman error.
    pub rmspbe: Curve,
    /// ‖V − Φθ‖_ξ.
    pub value_error: Curve,
}

/// A mean learning curve. Figures are `None` from the point where some run is not finite.
#[derive(Clone, Debug, Serialize)]
pub struct Curve {
    /// The mean over runs at each point.
    pub mean: Vec<Option<f64>>,
    /// Its standard error.
    pub stderr: Vec<Option<f64>>,
    /// The area under the curve, as the mean of its points.
    pub auc: Option<f64>,
    /// Its standard error.
    pub auc_stderr: Option<f64>,
    /// The mean at the last point.
    #[serde(rename = "final")]
    pub last: Option<f64>,
    /// Its standard error.
    pub final_stderr: Option<f64>,
    /// Why some figures are `None`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<CurveReason>,
}

/// A contender's best setting among those with no diverged run.
#[derive(Clone, Debug, Serialize)]
pub struct Best {
    /// The contender's name.
    pub algorithm: Label,
    /// That setting, measured again on fresh samples to remove the bias of selection.
    pub fresh: Option<SettingResult>,
    /// Why there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<NoBestReason>,
    /// The axes on which it lies at the grid's edge, beyond which there may be a better setting.
    pub on_edge: Vec<GridAxis>,
    /// False for a contender without y, whose results are the same at every η.
    pub uses_eta: bool,
}

/// An axis of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "named after the fields of `Setting`")]
pub enum GridAxis {
    Alpha,
    Eta,
    Lambda,
}

/// Why a [`Curve`] lacks some figures. It serialises as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum CurveReason {
    /// A standard error needs two runs.
    #[serde(rename = "one run gives no standard error")]
    SingleRun,
    /// Some run's error, or its square, is not finite.
    #[serde(rename = "a run's error overflowed")]
    Overflow,
}

/// Why a contender has no best setting. It serialises as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum NoBestReason {
    /// No setting is free of diverged runs.
    #[serde(rename = "every setting has a diverged run")]
    AllDiverged,
}

/// A contender without traces, which ran at λ = 0 only. It serialises as a sentence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SkippedTraces {
    /// The contender.
    pub algorithm: Label,
}

impl Serialize for SkippedTraces {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!(
            "{} has no traces, so it ran at lambda 0 only",
            self.algorithm
        ))
    }
}

impl Comparison {
    /// The results of one contender.
    pub fn list_results(&self, algorithm: Label) -> impl Iterator<Item = &SettingResult> + Clone {
        self.results
            .iter()
            .filter(move |result| result.setting.algorithm == algorithm)
    }

    /// For each λ in increasing order, a contender's best result on the grid's own runs, if it has one.
    pub fn list_best_by_lambda(&self, algorithm: Label) -> Vec<&SettingResult> {
        let mut results: Vec<_> = self.list_results(algorithm).collect();
        results.sort_by(|a, b| a.setting.lambda.total_cmp(&b.setting.lambda));
        let by_lambda = results.chunk_by(|a, b| a.setting.lambda == b.setting.lambda);
        by_lambda
            .filter_map(|results| self.select.find_best(results.iter().copied()))
            .collect()
    }
}
