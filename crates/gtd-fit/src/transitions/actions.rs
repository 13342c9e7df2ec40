//! The pairs of a state and an action that a log takes, with each policy's probability of them.

use gtd_table::get_sum_tolerance;
use rustc_hash::FxHashMap;

use crate::label::LabelIndex;
use crate::policy::Policy;
use crate::reason::Warning;
use crate::thresholds::{MIN_UNTRIED_PROBABILITY, PROBABILITY_ROUNDING, PROBABILITY_SUM_ROUNDING};

/// More distinct actions than this are continuous, so that their probabilities are densities.
pub const MAX_DISCRETE_ACTIONS: usize = 1_000;

pub struct Pair {
    pub state: u32,
    pub action: u32,
    behaviour_probability: f64,
    /// Whether every row of this pair has the same probabilities.
    is_consistent: bool,
    row_count: f64,
}

/// Both policies' probabilities of one state's logged actions.
#[derive(Clone, Default)]
struct StateSums {
    behaviour: f64,
    target: f64,
    action_count: usize,
    row_count: f64,
    /// Whether some target probability has more than two decimals.
    has_fine_probability: bool,
}

impl StateSums {
    /// The target's probability of the actions that the state's rows lack, unless rounding explains it.
    fn find_missing_probability(&self) -> Option<f64> {
        let rounding = if self.has_fine_probability {
            PROBABILITY_SUM_ROUNDING
        } else {
            get_sum_tolerance(self.action_count, 2)
        };
        let is_distribution = self.behaviour <= 1.0 + PROBABILITY_SUM_ROUNDING;
        (is_distribution && 1.0 - self.target > rounding).then_some(1.0 - self.target)
    }
}

/// A target policy's actions that no logged ratio stands for, as the states' logged probabilities show them.
#[derive(Default)]
pub struct MissingActions {
    /// Their mean probability over the rows.
    pub mean_probability: f64,
    /// The largest probability of actions that the behaviour policy cannot take, and its state.
    pub max_impossible_probability: f64,
    pub impossible_state: Option<u32>,
}

#[derive(Default)]
pub struct ActionTable {
    pub labels: LabelIndex,
    pub pairs: Vec<Pair>,
    indices: FxHashMap<(u32, u32), u32>,
    /// For each target policy, its probability of each pair.
    pub target_probabilities: Vec<Vec<f64>>,
}

impl ActionTable {
    pub fn new(target_count: usize) -> Self {
        Self {
            target_probabilities: vec![Vec::new(); target_count],
            ..Self::default()
        }
    }

    pub fn is_continuous(&self) -> bool {
        self.labels.get_count() > MAX_DISCRETE_ACTIONS
    }

    /// Whether the log shows that each pair has the same probabilities in all of its rows.
    pub fn has_fixed_probabilities(&self) -> bool {
        !self.pairs.is_empty()
            && self
                .pairs
                .iter()
                .all(|pair| pair.is_consistent && pair.row_count > 0.0)
    }

    #[inline]
    pub fn find_pair(&self, state: u32, action: u32) -> Option<u32> {
        self.indices.get(&(state, action)).copied()
    }

    pub fn insert_pair(
        &mut self,
        state: u32,
        action: u32,
        behaviour_probability: f64,
        targets: &[f64],
    ) -> u32 {
        let index = self.pairs.len() as u32;
        self.indices.insert((state, action), index);
        self.pairs.push(Pair {
            state,
            action,
            behaviour_probability,
            is_consistent: true,
            row_count: 0.0,
        });
        self.target_probabilities
            .iter_mut()
            .zip(targets)
            .for_each(|(probabilities, &target)| probabilities.push(target));
        index
    }

    /// Records the probabilities that another row gives to `pair`.
    #[inline]
    pub fn observe_pair(
        &mut self,
        pair: u32,
        count: f64,
        behaviour_probability: f64,
        ratios: impl Iterator<Item = f64>,
    ) {
        let is_close = |a: f64, b: f64| (a - b).abs() <= 1e-6;
        let mut targets = self
            .target_probabilities
            .iter()
            .map(|probabilities| probabilities[pair as usize])
            .zip(ratios);
        let pair = &mut self.pairs[pair as usize];
        pair.row_count += count;
        pair.is_consistent &= is_close(pair.behaviour_probability, behaviour_probability)
            && targets.all(|(target, ratio)| is_close(target, ratio * behaviour_probability));
    }

    /// The target's actions that the log lacks, and whose ratios would exceed `max_ratio`, the largest in the log.
    /// For the others, the ratios of the states that did draw such an action make up.
    pub fn find_missing_actions(
        &self,
        target: usize,
        state_count: usize,
        max_ratio: f64,
    ) -> MissingActions {
        let mut missing = MissingActions::default();
        if self.pairs.is_empty()
            || self.is_continuous()
            || self
                .pairs
                .iter()
                .any(|pair| pair.behaviour_probability > 1.0)
        {
            return missing;
        }
        let mut sums = vec![StateSums::default(); state_count];
        for (pair, probability) in self.pairs.iter().zip(&self.target_probabilities[target]) {
            // Probabilities that vary from row to row can sum to 1 by chance, so each must have been repeated.
            let is_fixed =
                pair.is_consistent && (pair.row_count > 1.0 || pair.behaviour_probability == 1.0);
            let sums = &mut sums[pair.state as usize];
            sums.behaviour += if is_fixed {
                pair.behaviour_probability
            } else {
                f64::NAN
            };
            sums.target += probability;
            sums.action_count += 1;
            sums.row_count += pair.row_count;
            sums.has_fine_probability |=
                (100.0 * probability - (100.0 * probability).round()).abs() > 1e-6;
        }
        let row_count: f64 = sums.iter().map(|sums| sums.row_count).sum();
        for (state, sums) in (0..).zip(&sums) {
            let Some(probability) = sums.find_missing_probability() else {
                continue;
            };
            let behaviour_probability = 1.0 - sums.behaviour;
            if probability > (1.0 + PROBABILITY_ROUNDING) * max_ratio * behaviour_probability {
                missing.mean_probability += probability * sums.row_count / row_count;
            }
            if behaviour_probability <= PROBABILITY_ROUNDING
                && probability > missing.max_impossible_probability
            {
                missing.max_impossible_probability = probability;
                missing.impossible_state = Some(state);
            }
        }
        missing
    }

    /// A warning if the log never takes a likely action of `policy`, in a state that it does leave.
    pub fn find_untried_actions(&self, policy: &Policy, states: &LabelIndex) -> Option<Warning> {
        let mut taken_actions = FxHashMap::<_, Vec<_>>::default();
        self.indices.keys().for_each(|&(state, action)| {
            taken_actions
                .entry(state)
                .or_default()
                .push(self.labels.get_label(action))
        });
        let mut untried = Vec::new();
        for (state, taken) in &taken_actions {
            let actions = policy.list_other_actions(states.get_label(*state), taken);
            untried.extend(
                actions
                    .filter(|entry| entry.1 >= MIN_UNTRIED_PROBABILITY)
                    .map(|(action, probability)| (*state, action, probability)),
            );
        }
        let &(state, action, probability) = untried
            .iter()
            .max_by(|a, b| a.2.total_cmp(&b.2).then(b.0.cmp(&a.0)))?;
        let (state, action) = (states.get_label(state).to_string(), action.to_string());
        Some(Warning::UntriedActions {
            count: untried.len(),
            state,
            action,
            probability,
        })
    }
}
