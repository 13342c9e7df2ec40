//! Saving a learner, and resuming it exactly.

use alloc::{format, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use crate::hash::mix_word;
use crate::update::{PerBlock, RecurrentState};
use crate::{CheckpointErrorKind, Error, Float, Learner, Rule, Schedule, Store};

/// Format 1 differs in three ways: its state lacks the last [`FORMAT_2_WORD_COUNT`] words, its trace decay lacks the
/// factor λ, and its iterates have a positive weight in the mean even if the step size is 0.
const VERSION: u32 = 2;

/// The schedules in use (6 words) and `diverged_until`.
const FORMAT_2_WORD_COUNT: usize = 7;

/// A learner's whole state, for any serde format that has 64-bit unsigned integers.
///
/// Numbers are stored as their bits, so that a text format is lossless.
///
/// ```
/// use gtd_core::{Dense, Gtd2, Learner, Options, Transition};
/// let make_learner = || Learner::new(Gtd2, Dense::vec(2)?, Options::new(0.1));
/// let mut learner = make_learner()?;
/// learner.step(Transition::terminal(&[1.0, 0.5], 1.0))?;
/// let text = serde_json::to_string(&learner.checkpoint())?;
///
/// let mut resumed = make_learner()?;
/// resumed.restore(&serde_json::from_str(&text)?)?;
/// assert!(resumed.y().eq(learner.y()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    version: u32,
    /// The rule, the store, the number type and the number of features.
    learner: String,
    options: Vec<u64>,
    state: Vec<u64>,
    checksum: u64,
}

/// Why a checkpoint was rejected. The learner is unchanged. `?` converts it to an [`Error`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// Its format version is unsupported.
    #[error("the checkpoint's format version must be between 1 and {VERSION}, got {0}")]
    Version(u32),
    /// Its contents do not match their checksum.
    #[error("{}", CheckpointErrorKind::Damaged)]
    Damaged,
    /// It comes from another rule, store, number type or number of features.
    #[error("expected a checkpoint of {expected}, got one of {saved}")]
    OtherLearner {
        /// The learner that was saved.
        saved: String,
        /// The learner that was to be restored.
        expected: String,
    },
    /// It comes from other step sizes, radii, λ, averaging or rule parameter.
    #[error("{}", CheckpointErrorKind::OtherOptions)]
    OtherOptions,
}

impl From<CheckpointError> for Error {
    fn from(error: CheckpointError) -> Self {
        Self::Checkpoint(match error {
            CheckpointError::Version(version) => CheckpointErrorKind::Version(version),
            CheckpointError::Damaged => CheckpointErrorKind::Damaged,
            CheckpointError::OtherLearner { .. } => CheckpointErrorKind::OtherLearner,
            CheckpointError::OtherOptions => CheckpointErrorKind::OtherOptions,
        })
    }
}

impl Checkpoint {
    fn compute_checksum(&self) -> u64 {
        let lengths =
            [self.learner.len(), self.options.len(), self.state.len()].map(|length| length as u64);
        let words = self
            .options
            .iter()
            .chain(&self.state)
            .chain(&lengths)
            .copied();
        self.learner
            .bytes()
            .map(u64::from)
            .chain(words)
            .fold(self.version.into(), mix_word)
    }
}

fn encode_schedules(PerBlock { theta, y }: PerBlock<Schedule>) -> [u64; 6] {
    [
        theta.initial,
        theta.delay,
        theta.power,
        y.initial,
        y.delay,
        y.power,
    ]
    .map(f64::to_bits)
}

impl<R: Rule, T: Float, S: Store<Float = T>> Learner<R, S> {
    /// The learner's state. Resumed on the same SIMD path, it gives bit for bit what an uninterrupted run gives.
    pub fn checkpoint(&self) -> Checkpoint {
        let RecurrentState {
            squared_norms,
            trace_decay,
            follow_on,
        } = self.state.recurrent;
        let PerBlock {
            theta: theta_weight,
            y: y_weight,
        } = self.state.total_weights;
        let mut state = Vec::from([
            self.state.step_count,
            theta_weight.to_bits(),
            y_weight.to_bits(),
        ]);
        state
            .extend([squared_norms.theta, squared_norms.y, trace_decay, follow_on].map(T::to_word));
        self.store.save_words(&mut |word| state.push(word));
        state.extend(encode_schedules(self.state.schedules));
        state.push(self.diverged_until);

        let settings = self.state.options;
        let mut options = Vec::from(encode_schedules(settings.schedules));
        let (radii, is_averaged) = (settings.radii, f64::from(settings.is_averaged));
        options.extend(
            [
                radii.theta,
                radii.y,
                settings.lambda,
                is_averaged,
                self.rule.parameter(),
            ]
            .map(f64::to_bits),
        );

        let mut checkpoint = Checkpoint {
            version: VERSION,
            learner: self.describe_type(),
            options,
            state,
            checksum: 0,
        };
        checkpoint.checksum = checkpoint.compute_checksum();
        checkpoint
    }

    fn describe_type(&self) -> String {
        let (rule, bit_count) = (self.rule.name(), 8 * size_of::<T>());
        let mut description = format!(
            "{rule} with {} {} f{bit_count} features",
            self.features(),
            S::KIND
        );
        // `etd` and `etd:beta=0` have the same name and the same value of `Rule::parameter`.
        if let Some(parameter) = self
            .rule
            .parameter_name()
            .filter(|_| self.rule.is_emphatic())
        {
            description += &format!(" and parameter {parameter}");
        }
        description
    }

    /// Resumes from a checkpoint of a learner that was constructed with the same rule, kind of store, number type,
    /// number of features and options. Its memory may have been of another kind.
    ///
    /// Step sizes from [`set_step_sizes`](Self::set_step_sizes) are part of the state, and are restored.
    pub fn restore(&mut self, saved: &Checkpoint) -> Result<(), CheckpointError> {
        if !(1..=VERSION).contains(&saved.version) {
            return Err(CheckpointError::Version(saved.version));
        }
        if saved.checksum != saved.compute_checksum() {
            return Err(CheckpointError::Damaged);
        }
        let (expected, is_format_1) = (self.checkpoint(), saved.version == 1);
        if saved.learner != expected.learner {
            return Err(CheckpointError::OtherLearner {
                saved: saved.learner.clone(),
                expected: expected.learner,
            });
        }
        if saved.options != expected.options {
            return Err(CheckpointError::OtherOptions);
        }
        if saved.state.len() + if is_format_1 { FORMAT_2_WORD_COUNT } else { 0 }
            != expected.state.len()
        {
            return Err(CheckpointError::Damaged);
        }

        let state = &mut self.state;
        let format_1_defaults = encode_schedules(state.options.schedules)
            .into_iter()
            .chain([0]);
        let mut words = saved.state.iter().copied().chain(format_1_defaults);
        let mut read_word = || words.next().expect("the length of `state` was checked");
        state.step_count = read_word();
        state.total_weights = PerBlock::from_fn(|_| f64::from_bits(read_word()));
        let [theta, y, trace_decay, follow_on] = [(); 4].map(|()| T::from_word(read_word()));
        state.recurrent = RecurrentState {
            squared_norms: PerBlock { theta, y },
            trace_decay,
            follow_on,
        };
        self.store.load_words(&mut read_word);
        state.schedules = PerBlock::from_fn(|_| {
            let [initial, delay, power] = [(); 3].map(|()| f64::from_bits(read_word()));
            Schedule {
                initial,
                delay,
                power,
            }
        });
        self.diverged_until = read_word();
        state.evaluate_schedules();
        if is_format_1 {
            state.recurrent.trace_decay = trace_decay * state.parameters.lambda;
            let saved_weights = state
                .schedules
                .map(|schedule| T::from_f64(schedule.compute_decay(state.step_count as f64)));
            self.reweight_iterate(saved_weights);
        }
        Ok(())
    }
}
