//! Logs that are chosen to mislead. The example `families` runs more of each.

use crate::families::{Kind, list_families};

#[test]
fn few_intervals_miss_and_few_verdicts_are_wrong() {
    for family in list_families() {
        let log_count = if family.name == "very rare clicks" {
            40
        } else {
            400
        };
        let outcome = family.measure_outcome(log_count);
        let min_value_share = match family.kind {
            // One log of "100 rows" has 29 of an action whose probability is 0.5, which the mean ratio's check refuses.
            Kind::Ordinary if family.name == "100 rows" => 399.0 / 400.0,
            Kind::Ordinary => 1.0,
            Kind::Identified => 0.9,
            Kind::Hard => 0.0,
        };
        let is_valid = outcome.miss_share <= 0.08 && outcome.wrong_verdict_share <= 0.06;
        assert!(
            is_valid && outcome.value_share >= min_value_share,
            "{}: {outcome:?}",
            family.name
        );
    }
}
