//! Prints how often the 95% intervals cover the exact values, as a Markdown table.
//!
//! usage: coverage [LOG_COUNT [PROBLEM]], from the repository's root; 1,000 logs of every problem by default

mod study;

use study::{Columns, Failure, Length, Study};

/// For the standard problems whose episodes never end.
const TIME_LIMIT: u64 = 60;

fn list_studies() -> Result<Vec<Study<'static>>, Failure> {
    let make_study = |problem, count, time_limit, horizon| Study {
        problem,
        length: Length::Episodes { count, time_limit },
        horizon,
    };
    let mut studies = Vec::new();
    for problem in gtd_sim::Problem::list_standard_suite() {
        let time_limit = (!gtd_sim::Problem::load(problem)?.is_episodic()).then_some(TIME_LIMIT);
        studies.extend([200, 5_000].map(|count| make_study(problem, count, time_limit, None)));
    }
    studies.extend([
        make_study("problems/frozen-lake-8x8.json", 5_000, None, None),
        Study {
            problem: "chain-50",
            length: Length::Trajectory(20_000),
            horizon: None,
        },
        make_study("random-walk-off-policy", 1_000, Some(8), None),
        make_study("collision", 1_000, Some(4), None),
        make_study("random-walk-tabular", 1_000, Some(8), Some(8)),
        make_study("collision", 1_000, None, Some(5)),
        make_study("chain-50", 1_000, Some(10), Some(10)),
    ]);
    Ok(studies)
}

fn main() -> Result<(), Failure> {
    let mut arguments = std::env::args().skip(1);
    let (log_count, filter) = (
        arguments.next().map_or(Ok(1_000), |count| count.parse())?,
        arguments.next().unwrap_or_default(),
    );
    println!(
        "| problem | log | features | labels | one constant | no probabilities | difference |\n|---|---|---|---|---|---|---|"
    );
    for study in list_studies()?
        .into_iter()
        .filter(|study| study.problem.contains(&filter))
    {
        let log = match study.length {
            Length::Episodes {
                count,
                time_limit: None,
            } => count.to_string(),
            Length::Episodes {
                count,
                time_limit: Some(time_limit),
            } => format!("{count} × {time_limit}"),
            Length::Trajectory(row_count) => format!("1 × {row_count}"),
        };
        print!(
            "| `{}` | {log}{} |",
            study.problem,
            study
                .horizon
                .map(|horizon| format!(", horizon {horizon}"))
                .unwrap_or_default()
        );
        let mut min_difference_coverage = 1.0_f64;
        for columns in [
            Columns::Features,
            Columns::Labels,
            Columns::Constant,
            Columns::Actions,
        ] {
            let outcome = study.measure_coverage(columns, log_count)?;
            min_difference_coverage = min_difference_coverage.min(outcome.difference_coverage);
            print!(
                " {:.1}, {:.3}, {:.0} |",
                100.0 * outcome.coverage,
                outcome.median_width,
                100.0 * outcome.value_share
            );
        }
        println!(" {:.1} |", 100.0 * min_difference_coverage);
    }
    Ok(())
}
