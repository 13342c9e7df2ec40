//! Sweeps a rule of your own beside built-in ones.

use gtd_core::rule::{Direction, Signals};
use gtd_core::{Number, Rule};
use gtd_sim::Model;
use gtd_sim::compare::{Compare, Contender};

/// Baird's residual gradient: θ += α ρδ Δφ. It is stable, but biased where transitions are random.
#[derive(Clone, Copy)]
struct ResidualGradient;

impl Rule for ResidualGradient {
    const USES_Y: bool = false;

    fn name(&self) -> &'static str {
        "residual-gradient"
    }
    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        Direction {
            theta_difference: signals.rho * signals.td_error,
            ..signals.still()
        }
    }
    fn allows_traces(&self) -> bool {
        false
    }
}

fn main() -> Result<(), gtd_sim::Error> {
    let contenders = vec![
        Contender::custom(ResidualGradient),
        "gtd2".parse()?,
        "tdrc".parse()?,
    ];
    let sweep = Compare::new(Model::load("random-walk-tabular")?, contenders).run(&())?;
    for best in sweep.best.iter().filter_map(|best| best.fresh.as_ref()) {
        println!(
            "{}: alpha {:?}, final rmspbe {:?}",
            best.setting.algorithm, best.setting.alpha, best.rmspbe.last
        );
    }
    Ok(())
}

#[test]
fn it_is_td_without_a_discount_and_not_otherwise() {
    use gtd_sim::{Problem, builtin};

    for gamma in [0.0, 0.9] {
        let problem = Problem::new(builtin::random_walk(
            5,
            gamma,
            0.6,
            builtin::inverted_features(5),
        ))
        .unwrap();
        let contenders = vec![Contender::custom(ResidualGradient), "td".parse().unwrap()];
        let sweep = Compare::new(Model::new(problem).unwrap(), contenders);
        let results = Compare {
            alphas: vec![0.01, 0.02],
            steps: 1000,
            ..sweep
        }
        .run(&())
        .unwrap()
        .results;
        let ratio = results[1].rmspbe.auc.unwrap() / results[3].rmspbe.auc.unwrap();
        assert_eq!((ratio - 1.0).abs() < 1e-12, gamma == 0.0, "{ratio}");
    }
}
