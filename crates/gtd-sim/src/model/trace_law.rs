//! The fixed point of a learner with traces or emphasis: the θ at which E[δe] = 0.

use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::{Col, Mat};
use gtd_core::Rule;
use gtd_core::rule::{Signals, TraceSignals};

use super::definition::Model;
use super::fixed_point::SpanSolver;
use crate::linear::{Matrix, multiply_dense};
use crate::problem::{Outcome, Ratios};

/// The fixed point takes dense systems over the states, so it is not computed for more.
const MAX_STATE_COUNT: usize = 1_500;

/// The values of ρ and δ at which a rule's update must be a fixed multiple of δe. The large δ exposes any clipping.
const PROBES: [(f64, f64); 4] = [(0.25, -3.0), (1.5, 0.5), (64.0, 1e30), (0.5, -1e30)];

/// How a rule accumulates its trace e, with the rule's type erased.
pub(crate) struct TraceLaw {
    lambda: f64,
    compute_trace_decay: Box<dyn Fn(TraceSignals<f64>) -> f64 + Send + Sync>,
    /// The follow-on trace's decay, for an emphatic rule.
    follow_on_decay: Option<f64>,
}

impl TraceLaw {
    /// `None` unless the rule comes to rest at y = 0 and E[δe] = 0. A midpoint moves that point with the step size.
    pub fn new(rule: impl Rule + Send + Sync + 'static, lambda: f64, gamma: f64) -> Option<Self> {
        let evaluate_at_zero_y = |rho, td_error| {
            rule.direction(Signals {
                td_error,
                phi_y: 0.0,
                trace_y: 0.0,
                rho,
                lambda,
            })
        };
        let unit = evaluate_at_zero_y(1.0, 1.0);
        let follows_trace = PROBES.into_iter().all(|(rho, td_error)| {
            let direction = evaluate_at_zero_y(rho, td_error);
            let is_proportional =
                |actual: f64, slope: f64| (actual / td_error - slope).abs() <= 1e-12 * slope.abs();
            [
                direction.theta_phi,
                direction.theta_difference,
                direction.y_phi,
            ] == [0.0; 3]
                && is_proportional(direction.theta_trace, unit.theta_trace)
                && is_proportional(direction.y_trace, unit.y_trace)
        });
        (follows_trace && !rule.uses_midpoint()).then(|| Self {
            lambda,
            compute_trace_decay: Box::new(move |signals| rule.compute_trace_decay(signals)),
            follow_on_decay: rule
                .is_emphatic()
                .then(|| rule.compute_follow_on_decay(gamma)),
        })
    }

    /// The fixed point of least norm. `None` if its values are not unique, or if it is too much work.
    pub fn compute_fixed_point(&self, model: &Model) -> Option<Vec<f64>> {
        let model = model.get_learner_model();
        if self.lambda == 0.0 && self.follow_on_decay.is_none() {
            let is_unique = model.get_whitened_inverse().is_ok();
            return model
                .theta_star()
                .filter(|_| is_unique)
                .map(<[f64]>::to_vec);
        }
        let problem = model.problem();
        let state_count = problem.states();
        if state_count > MAX_STATE_COUNT {
            return None;
        }
        let outcomes: Vec<_> = (0..state_count)
            .filter(|&state| model.xi()[state] > 0.0)
            .flat_map(|state| problem.list_outcomes(Ratios::Learner, state))
            .collect();
        let whitening = model.compute_whitening();
        let features = model.features.multiply(&whitening).to_dense().into_owned();
        let rank = features.ncols();

        // Row s is E[e/ρ; the state is s].
        let emphasis = self.compute_emphasis(model, &outcomes)?;
        let inputs = Mat::from_fn(state_count, rank, |state, j| {
            emphasis[state] * features[(state, j)]
        });
        let get_decay = |outcome: &Outcome| problem.gamma() * self.get_trace_decay(model, outcome);
        let traces = factor_recursion(state_count, &outcomes, &get_decay)?.solve(inputs);

        // Row s is E[ρΔφ], and entry s is E[ρr], given the state s.
        let mut kernel_rows = vec![Vec::new(); state_count];
        let mut rewards = Col::<f64>::zeros(state_count);
        for outcome in &outcomes {
            let weight = outcome.probability * outcome.rho;
            kernel_rows[outcome.state].extend([
                (outcome.state, weight),
                (outcome.next, -problem.gamma() * weight),
            ]);
            rewards[outcome.state] += weight * outcome.reward;
        }
        let differences =
            Matrix::from_rows(kernel_rows, state_count + 1).multiply(&Matrix::Dense(features));

        let a = multiply_dense(traces.transpose(), differences.to_dense().as_ref().as_ref());
        let b: Vec<_> = (traces.transpose() * rewards).iter().copied().collect();
        let solver = SpanSolver::factor(&Matrix::Dense(a)).ok()?;
        Some(whitening.apply(&solver.solve(&b, false)))
    }

    fn get_trace_decay(&self, model: &Model, outcome: &Outcome) -> f64 {
        if self.lambda == 0.0 {
            return 0.0;
        }
        let probability = model.problem().get_spec().behaviour[outcome.state][outcome.action];
        (self.compute_trace_decay)(TraceSignals::new(self.lambda, outcome.rho, probability))
    }

    /// For each state s, E[the multiple of φ that enters the trace; the state is s].
    fn compute_emphasis(&self, model: &Model, outcomes: &[Outcome]) -> Option<Col<f64>> {
        let xi = Col::from_fn(model.xi().len(), |state| model.xi()[state]);
        let Some(decay) = self.follow_on_decay else {
            return Some(xi);
        };
        let follow_on = factor_recursion(xi.nrows(), outcomes, &|_| decay)?.solve(&xi);
        Some(xi * self.lambda + follow_on * (1.0 - self.lambda))
    }
}

/// Factors the system for the long-run means, by state, of x ← input + decay′ ρ′ x. `None` if they are infinite.
fn factor_recursion(
    state_count: usize,
    outcomes: &[Outcome],
    get_decay: &dyn Fn(&Outcome) -> f64,
) -> Option<PartialPivLu<f64>> {
    let mut system = Mat::<f64>::identity(state_count, state_count);
    for outcome in outcomes.iter().filter(|outcome| outcome.next < state_count) {
        system[(outcome.next, outcome.state)] -=
            outcome.probability * outcome.rho * get_decay(outcome);
    }
    let factors = system.partial_piv_lu();
    // A non-negative recursion converges exactly when a positive input has a positive solution.
    let solution = factors.solve(Col::<f64>::ones(state_count));
    solution
        .iter()
        .all(|&mean| mean > 0.0 && mean.is_finite())
        .then_some(factors)
}
