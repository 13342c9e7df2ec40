//! The pairs of a state and an action that a log takes, with each policy's probability of them.

use gtd_table::get_sum_tolerance;
use rustc_hash::FxHashMap;

use crate::label::LabelIndex;
use crate::policy::Policy;
use crate::reason::{Reason, Warning};

/// Probabilities that sum to within this of 1 account for all of a policy.
const SUM_TOLERANCE: f64 = 2e-3;

/// More distinct actions than this are continuous, so that their probabilities are densities.
const MAX_DISCRETE_ACTIONS: usize = 1_000;

/// A target policy's untried action gets a warning from this probability.
const MIN_UNTRIED_PROBABILITY: f64 = 0.01;

pub struct Pair {
    pub state: u32,
    behaviour_probability: f64,
    /// Whether every row of this pair has the same probabilities.
    is_consistent: bool,
    row_count: u8,
}

/// Both policies' probabilities of one state's logged actions.
#[derive(Clone, Default)]
struct StateSums {
    behaviour: f64,
    target: f64,
    action_count: usize,
    /// Whether some target probability has more than two decimals.
    has_fine_probability: bool,
}

impl StateSums {
    /// The target's probability of actions that the behaviour policy never takes, unless rounding explains it.
    fn find_shortfall(&self) -> Option<f64> {
        let rounding = if self.has_fine_probability {
            SUM_TOLERANCE
        } else {
            get_sum_tolerance(self.action_count, 2)
        };
        let shortfall = self.behaviour.min(1.0) - self.target;
        ((self.behaviour - 1.0).abs() <= SUM_TOLERANCE && shortfall > rounding).then_some(shortfall)
    }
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
            behaviour_probability,
            is_consistent: true,
            row_count: 0,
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
        pair.row_count = pair.row_count.saturating_add(1);
        pair.is_consistent &= is_close(pair.behaviour_probability, behaviour_probability)
            && targets.all(|(target, ratio)| is_close(target, ratio * behaviour_probability));
    }

    /// The state whose logged actions have all of the behaviour probability and least of this target's.
    pub fn check_support(&self, target: usize, states: &LabelIndex) -> Result<(), Reason> {
        if self.is_continuous()
            || self
                .pairs
                .iter()
                .any(|pair| pair.behaviour_probability > 1.0)
        {
            return Ok(());
        }
        let mut sums = vec![StateSums::default(); states.get_count()];
        for (pair, probability) in self.pairs.iter().zip(&self.target_probabilities[target]) {
            // Probabilities that vary from row to row can sum to 1 by chance, so each must have been repeated.
            let is_fixed =
                pair.is_consistent && (pair.row_count > 1 || pair.behaviour_probability == 1.0);
            let sums = &mut sums[pair.state as usize];
            sums.behaviour += if is_fixed {
                pair.behaviour_probability
            } else {
                f64::NAN
            };
            sums.target += probability;
            sums.action_count += 1;
            sums.has_fine_probability |=
                (100.0 * probability - (100.0 * probability).round()).abs() > 1e-6;
        }
        let shortfalls = (0..)
            .zip(sums)
            .filter_map(|(state, sums)| Some((state, sums.find_shortfall()?)));
        match shortfalls.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((state, probability)) => Err(Reason::UnsupportedActions {
                state: states.get_label(state).to_string(),
                probability,
            }),
            None => Ok(()),
        }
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
