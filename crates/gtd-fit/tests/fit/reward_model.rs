//! A bandit's model of each action's reward, against the textbook estimator with the true means.

use gtd_fit::Options;

use crate::environments::{draw_index, draw_normal};
use crate::table::Table;
use crate::{make_rng, make_table_options};

const BEHAVIOUR: [f64; 3] = [0.7, 0.2, 0.1];
const MEANS: [f64; 3] = [0.0, 4.0, -6.0];
const ROW_COUNT: u32 = 2000;

/// Each action's mean is also its slope in a context of −1 or 1, and the noise has a variance of 1.
fn sample_bandit(context_header: &str, seed: u64) -> Table {
    let mut rng = make_rng(seed);
    let mut table = Table::new(&format!(
        "{context_header},action,reward,behaviour_prob,target_probs_0,target_probs_1,target_probs_2"
    ));
    for _ in 0..ROW_COUNT {
        let context = draw_normal(&mut rng).signum();
        let action = draw_index(&mut rng, &BEHAVIOUR);
        let reward = MEANS[action] * (1.0 + context) + draw_normal(&mut rng);
        table.push_row(&[
            context,
            action as f64,
            reward,
            BEHAVIOUR[action],
            1.0 / 3.0,
            1.0 / 3.0,
            1.0 / 3.0,
        ]);
    }
    table
}

#[test]
fn reaches_the_textbook_standard_error_for_a_uniform_target() {
    let value = MEANS.iter().sum::<f64>() / 3.0;
    let variance = value * value
        + BEHAVIOUR
            .iter()
            .map(|probability| 1.0 / (9.0 * probability))
            .sum::<f64>();
    let textbook_error = (variance / f64::from(ROW_COUNT)).sqrt();
    let entries: String = (0..6)
        .map(|index| format!("{},{},0.3333\n", 2 * (index / 3) - 1, index % 3))
        .collect();
    let table_options = make_table_options(&format!("state,action,probability\n{entries}"), 0.0);
    for (header, options) in [
        ("phi_0", Options::new(0.0)),
        ("state", Options::new(0.0)),
        ("state", table_options),
    ] {
        let estimates: Vec<_> = (0..200)
            .map(|seed| sample_bandit(header, seed).fit(&options).unwrap().target)
            .collect();
        let mean_error = estimates
            .iter()
            .map(|estimate| estimate.standard_error.unwrap())
            .sum::<f64>()
            / 200.0;
        let intervals = estimates.iter().map(|estimate| estimate.interval.unwrap());
        let covered_count = intervals
            .filter(|[low, high]| (low..high).contains(&&value))
            .count();
        assert!(
            mean_error < 1.05 * textbook_error && covered_count >= 184,
            "{header}: {mean_error}, {covered_count}"
        );
    }
}
