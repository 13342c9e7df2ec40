//! Validates a [`ProblemSpec`], and builds the [`Problem`].

use super::definition::Problem;
use super::error::{Distribution, MAX_MAGNITUDE, ProblemError};
use super::features::Features;
use super::spec::{FeatureSpec, ProblemSpec, Transition, TransitionSpec};
use super::transition_table::read_transitions;
use crate::graph::mark_reachable;
use crate::{Error, limits};

/// Probabilities may be rounded to this few decimals.
const MIN_DECIMAL_COUNT: i32 = 4;

impl Problem {
    /// Validates a problem, and normalises probabilities that were rounded.
    pub fn new(mut spec: ProblemSpec) -> Result<Self, Error> {
        let (mut transitions, table_path) = match std::mem::take(&mut spec.transitions) {
            TransitionSpec::List(list) => (list, None),
            TransitionSpec::Csv(path) => (
                read_transitions(&path, spec.behaviour.len())
                    .map_err(|error| error.in_file(&path))?,
                Some(path),
            ),
        };
        fill_empty_policy_rows(&mut spec);
        check_shapes(&spec)?;
        check_transitions(&transitions, spec.behaviour.len(), spec.behaviour[0].len())?;
        for (distribution, weights) in [
            (Distribution::Start, &mut spec.start),
            (Distribution::StateWeights, &mut spec.state_weights),
        ] {
            weights
                .iter_mut()
                .try_for_each(|weights| normalize_distribution(distribution, weights, |p| p))?;
        }

        let state_count = spec.behaviour.len();
        transitions.sort_by_key(|transition| (transition.state, transition.action));
        let find_first = |state: usize| {
            transitions.partition_point(|transition| (transition.state as usize) < state)
        };
        let transition_ranges: Vec<_> = (0..state_count)
            .map(|s| find_first(s)..find_first(s + 1))
            .collect();
        let state_results: Vec<_> = (0..state_count)
            .map(|state| {
                normalize_state(
                    &mut spec,
                    state,
                    &mut transitions[transition_ranges[state].clone()],
                )
            })
            .collect();
        spec.transitions = TransitionSpec::List(transitions);
        let feature_table = Features::new(&spec.features, state_count);
        let (is_reachable, has_value) = (Vec::new(), Vec::new());
        let mut problem = Self {
            spec,
            transition_ranges,
            feature_table,
            is_reachable,
            has_value,
            table_path,
        };

        problem.is_reachable = mark_reachable_states(&problem);
        problem.has_value =
            mark_states_with_value(&problem, state_results.iter().map(Result::is_err).collect());
        let reachable_states = (0..state_count).filter(|&state| problem.is_reachable[state]);
        for state in reachable_states.clone() {
            state_results[state].clone()?;
            check_coverage(&problem.spec, state)?;
            check_estimated_ratios(&problem.spec, state)?;
        }
        match reachable_states
            .into_iter()
            .find(|&state| !problem.has_value[state])
        {
            Some(state) => Err(ProblemError::UndefinedValue { state }.into()),
            None => Ok(problem),
        }
    }
}

impl TryFrom<ProblemSpec> for Problem {
    type Error = Error;

    fn try_from(spec: ProblemSpec) -> Result<Self, Error> {
        Self::new(spec)
    }
}

/// An unreachable state needs no policy. If the state is reachable, its row of zeros is rejected later.
fn fill_empty_policy_rows(spec: &mut ProblemSpec) {
    let action_count = spec
        .behaviour
        .iter()
        .map(Vec::len)
        .find(|&length| length > 0)
        .unwrap_or(0);
    if limits::check_shape(
        spec.behaviour.len().max(spec.target.len()) as u64,
        action_count as u64,
        0,
    )
    .is_ok()
    {
        // A row of zero ratios is valid, so only a state without a behaviour policy may omit its ratios.
        for (ratios, behaviour) in spec.estimated_rho.iter_mut().flatten().zip(&spec.behaviour) {
            if ratios.is_empty() && behaviour.is_empty() {
                ratios.resize(action_count, 0.0);
            }
        }
        let rows = spec.behaviour.iter_mut().chain(&mut spec.target);
        rows.filter(|row| row.is_empty())
            .for_each(|row| row.resize(action_count, 0.0));
    }
}

fn check_shapes(spec: &ProblemSpec) -> Result<(), Error> {
    if !(0.0..=1.0).contains(&spec.gamma) {
        Err(ProblemError::ParameterOutOfRange {
            name: "gamma",
            value: spec.gamma,
            expected: "between 0 and 1",
        })?;
    }
    let (state_count, action_count) = (
        spec.behaviour.len(),
        spec.behaviour.first().map_or(0, Vec::len),
    );
    let feature_count = match &spec.features {
        FeatureSpec::Rows(rows) => rows.first().map_or(0, Vec::len),
        FeatureSpec::Tabular => state_count,
    };
    if action_count == 0 || feature_count == 0 {
        Err(ProblemError::EmptyField {
            field: if action_count == 0 {
                "behaviour"
            } else {
                "features"
            },
        })?;
    }
    limits::check_shape(
        state_count as u64,
        action_count as u64,
        feature_count as u64,
    )?;

    let check_rows = |field, rows: &[Vec<f64>], item, length| {
        if rows.len() != state_count {
            return Err(ProblemError::RowCount {
                field,
                expected: state_count,
                actual: rows.len(),
            });
        }
        rows.iter().enumerate().try_for_each(|(state, row)| {
            check_list(&format!("{field}[{state}]"), row, item, length)
        })
    };
    check_rows("behaviour", &spec.behaviour, "action", action_count)?;
    check_rows("target", &spec.target, "action", action_count)?;
    if let Some(rows) = &spec.estimated_rho {
        check_rows("estimated_rho", rows, "action", action_count)?;
    }
    if let FeatureSpec::Rows(rows) = &spec.features {
        check_rows("features", rows, "feature", feature_count)?;
    }
    for (field, list, item, length) in [
        ("start", &spec.start, "state", state_count),
        ("state_weights", &spec.state_weights, "state", state_count),
        (
            "initial_theta",
            &spec.initial_theta,
            "feature",
            feature_count,
        ),
    ] {
        list.iter()
            .try_for_each(|list| check_list(field, list, item, length))?;
    }
    Ok(())
}

fn check_transitions(
    transitions: &[Transition],
    state_count: usize,
    action_count: usize,
) -> Result<(), Error> {
    limits::TRANSITIONS.check(&[transitions.len() as u64])?;
    for (
        transition,
        &Transition {
            state,
            action,
            next,
            probability,
            reward,
            ..
        },
    ) in transitions.iter().enumerate()
    {
        for (field, index, count) in [
            ("state", state, state_count),
            ("action", action, action_count),
            ("next", next, state_count),
        ] {
            if index as usize >= count {
                Err(ProblemError::IndexOutOfRange {
                    transition,
                    field,
                    index,
                    count,
                })?;
            }
        }
        check_number(probability, || {
            format!("transitions[{transition}].probability")
        })?;
        check_number(reward, || format!("transitions[{transition}].reward"))?;
    }
    Ok(())
}

fn check_list(
    field: &str,
    list: &[f64],
    item: &'static str,
    expected: usize,
) -> Result<(), ProblemError> {
    if list.len() != expected {
        return Err(ProblemError::Length {
            field: field.to_owned(),
            item,
            expected,
            actual: list.len(),
        });
    }
    list.iter()
        .enumerate()
        .try_for_each(|(index, &value)| check_number(value, || format!("{field}[{index}]")))
}

fn check_number(value: f64, format_field: impl Fn() -> String) -> Result<(), ProblemError> {
    if value.abs() <= MAX_MAGNITUDE {
        Ok(())
    } else {
        Err(ProblemError::NumberOutOfRange {
            field: format_field(),
            value,
        })
    }
}

fn normalize_distribution<T>(
    distribution: Distribution,
    items: &mut [T],
    get_probability: impl Fn(&mut T) -> &mut f64,
) -> Result<(), ProblemError> {
    let (mut sum, mut term_count) = (0.0, 0_usize);
    for item in items.iter_mut() {
        let probability = *get_probability(item);
        if probability < 0.0 {
            return Err(ProblemError::NegativeProbability {
                distribution,
                probability,
            });
        }
        (sum, term_count) = (
            sum + probability,
            term_count + usize::from(probability > 0.0),
        );
    }
    if (sum - 1.0).abs() > gtd_table::get_sum_tolerance(term_count, MIN_DECIMAL_COUNT) {
        return Err(ProblemError::ProbabilitySum { distribution, sum });
    }
    // A sum within floating-point error of 1 is left unchanged, so that an exported problem reads back bit for bit.
    if (sum - 1.0).abs() > 2.0 * f64::EPSILON * items.len() as f64 {
        items
            .iter_mut()
            .for_each(|item| *get_probability(item) /= sum);
    }
    Ok(())
}

/// Normalises both policies in `state`, and the `transitions` out of it, which are sorted by action.
fn normalize_state(
    spec: &mut ProblemSpec,
    state: usize,
    mut transitions: &mut [Transition],
) -> Result<(), ProblemError> {
    let (behaviour, target) = (&mut spec.behaviour[state], &mut spec.target[state]);
    normalize_distribution(Distribution::Behaviour { state }, behaviour, |p| p)?;
    normalize_distribution(Distribution::Target { state }, target, |p| p)?;
    for action in 0..behaviour.len() {
        let count = transitions.partition_point(|transition| transition.action as usize == action);
        let action_transitions;
        (action_transitions, transitions) = transitions.split_at_mut(count);
        if behaviour[action] > 0.0 || target[action] > 0.0 {
            if count == 0 {
                return Err(ProblemError::MissingTransitions { state, action });
            }
            normalize_distribution(
                Distribution::Transitions { state, action },
                action_transitions,
                |t| &mut t.probability,
            )?;
        }
    }
    Ok(())
}

fn check_coverage(spec: &ProblemSpec, state: usize) -> Result<(), ProblemError> {
    let uncovered = spec.behaviour[state]
        .iter()
        .zip(&spec.target[state])
        .position(|(&mu, &pi)| pi > mu * MAX_MAGNITUDE);
    uncovered.map_or(Ok(()), |action| {
        Err(ProblemError::UncoveredAction { state, action })
    })
}

fn check_estimated_ratios(spec: &ProblemSpec, state: usize) -> Result<(), ProblemError> {
    let Some(rows) = &spec.estimated_rho else {
        return Ok(());
    };
    match rows[state].iter().position(|&ratio| ratio < 0.0) {
        Some(action) => Err(ProblemError::NegativeRatio {
            state,
            action,
            ratio: rows[state][action],
        }),
        None => Ok(()),
    }
}

fn mark_reachable_states(problem: &Problem) -> Vec<bool> {
    let (start, weights) = (problem.start(), problem.spec.state_weights.as_ref());
    let sources = (0..problem.states())
        .map(|state| start[state] > 0.0 || weights.is_some_and(|xi| xi[state] > 0.0));
    mark_reachable(sources.collect(), |state| {
        let transitions = problem.list_transitions(&problem.spec.behaviour, state);
        transitions
            .filter(|(t, _)| !t.terminated)
            .map(|(t, _)| t.next as usize)
    })
}

/// Marks the states from which the target policy reaches no invalid state and, if γ = 1, terminates with probability 1.
fn mark_states_with_value(problem: &Problem, mut is_invalid: Vec<bool>) -> Vec<bool> {
    if problem.gamma() == 1.0 {
        let can_terminate = problem.mark_terminating_states(&problem.spec.target);
        is_invalid
            .iter_mut()
            .zip(can_terminate)
            .for_each(|(is_invalid, can_terminate)| *is_invalid |= !can_terminate);
    }
    let predecessors = problem.list_predecessors(&problem.spec.target);
    let is_undefined = mark_reachable(is_invalid, |state| predecessors[state].iter().copied());
    is_undefined
        .into_iter()
        .map(|is_undefined| !is_undefined)
        .collect()
}
