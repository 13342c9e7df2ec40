//! The order of rows, and how episodes end.

use gtd_fit::{EpisodeEnd, Error, Options, Warning};
use rand::seq::SliceRandom;

use crate::advice::follow_advice;
use crate::{
    assert_error, assert_no_value, assert_value, assume_markov, fit_csv, fit_markov_on_policy,
    fit_on_policy, fit_with, make_on_policy_options, make_rng, map_columns, sample_csv,
};

/// 100 episodes of four steps that pay 1 at the end, so worth 0.125 at γ = 0.5, with only these columns.
fn write_chain(header: &str, reorder: impl FnOnce(&mut Vec<(u32, u32)>)) -> String {
    let mut rows: Vec<_> = (0..400).map(|row| (row / 4, row % 4)).collect();
    reorder(&mut rows);
    let format_row = |(episode, step): (u32, u32)| {
        let format_cell = |name| match name {
            "episode" => episode,
            "step" | "state" => step,
            "next_state" => step + 1,
            "reward" | "terminated" | "finished" | "isDone" | "z" => u32::from(step == 3),
            "truncated" => u32::from(step == 0 && episode > 0),
            _ => unreachable!("expected a known column"),
        };
        header
            .split(',')
            .map(|name| format_cell(name).to_string())
            .collect::<Vec<_>>()
            .join(",")
            + "\n"
    };
    format!(
        "{header}\n{}",
        rows.into_iter().map(format_row).collect::<String>()
    )
}

#[allow(clippy::ptr_arg, reason = "it is passed to `write_chain`")]
fn shuffle(rows: &mut Vec<(u32, u32)>) {
    rows.shuffle(&mut make_rng(0));
}

#[test]
fn refuses_rows_that_are_not_trajectories() {
    const HEADER: &str = "state,next_state,reward,terminated";
    for log in [
        write_chain(HEADER, shuffle),
        write_chain(HEADER, |rows| rows.reverse()),
        write_chain(HEADER, |rows| {
            rows.sort_by_key(|&(episode, step)| (episode / 4, step))
        }),
        write_chain("state,next_state,reward", |_| ()),
        write_chain("state,next_state,reward,truncated", |_| ()),
    ] {
        let fit = fit_on_policy(log, 0.5);
        assert_no_value(&fit, "not trajectories");
        assert_eq!((fit.fixed_point.value, fit.mean_return), (None, None));
    }
    assert_no_value(
        &fit_on_policy(
            write_chain("state,reward,terminated", |rows| rows.reverse()),
            0.5,
        ),
        "newest first",
    );
    let reversed = write_chain("episode,state,reward,terminated", |rows| rows.reverse());
    assert_error(
        gtd_fit::fit(reversed.as_bytes(), &make_on_policy_options(0.5)),
        &["line 3", "goes on after its end"],
    );
}

#[test]
fn orders_rows_by_their_steps() {
    for header in [
        "episode,step,state,reward,terminated",
        "step,state,next_state,reward,terminated",
    ] {
        let fit = fit_markov_on_policy(write_chain(header, shuffle), 0.5);
        assert_value(&fit.target, 0.125);
        assert_eq!(
            (
                fit.diagnostics.episodes,
                fit.diagnostics.gaps,
                fit.mean_return
            ),
            (100, 0, Some(0.125))
        );
    }
    let options = make_on_policy_options(0.5);
    assert_error(
        gtd_fit::fit(
            "episode,step,reward,terminated\n1,0,1,0\n1,0,1,1\n".as_bytes(),
            &options,
        ),
        &["line 3", "`step` 0"],
    );
}

#[test]
fn gives_a_shuffled_or_interleaved_log_the_ordered_logs_result() {
    let ordered = sample_csv("collision", 6000).replace(",next_state,", ",unused,");
    let (header, body) = ordered.split_once('\n').unwrap();
    let episodes: Vec<_> = body.lines().collect();
    let episodes = episodes.chunk_by(|a, b| a.split(',').next() == b.split(',').next());
    let mut rows: Vec<_> = episodes.flat_map(|rows| rows.iter().enumerate()).collect();
    // Interleaved with text labels and no next states, and then shuffled with steps.
    rows.sort_by_key(|&(step, _)| step);
    let interleaved: String = rows.iter().map(|(_, row)| format!("run-{row}\n")).collect();
    rows.shuffle(&mut make_rng(1));
    let shuffled: String = rows
        .iter()
        .map(|(step, row)| format!("{step},{row}\n"))
        .collect();
    let expected = fit_csv(&ordered, 0.9).unwrap();
    for log in [
        format!("{}\n{interleaved}", header.replace("next_phi", "x")),
        format!("step,{header}\n{shuffled}"),
    ] {
        let actual = fit_csv(log, 0.9).unwrap();
        assert_eq!(
            (&actual.target, &actual.theta),
            (&expected.target, &expected.theta)
        );
    }
}

#[test]
fn treats_an_isolated_break_as_a_gap_that_starts_no_episode() {
    let log = write_chain("state,next_state,reward,terminated", |rows| {
        rows.retain(|&row| row != (50, 1))
    });
    let fit = fit_on_policy(log, 0.5);
    assert_value(&fit.target, 0.125);
    assert_eq!(fit.diagnostics.episodes, 100);
    assert_eq!(
        fit.diagnostics.warnings,
        [Warning::Gaps {
            count: 1,
            location: gtd_fit::Location::Line(203)
        }]
    );
}

#[test]
fn refuses_long_episodes_whose_only_sign_is_regular_breaks() {
    let rows: String = (0..25_000)
        .map(|row| format!("{},{},{}\n", row % 2500, row % 2500 + 1, row % 2))
        .collect();
    assert_no_value(
        &fit_on_policy(format!("state,next_state,reward\n{rows}"), 0.9),
        "not trajectories",
    );
}

#[test]
fn accepts_a_bandit_whose_step_counts_all_rows() {
    let rows: String = (1..=100)
        .map(|row| format!("{row},{},{},1\n", row % 7, row % 2))
        .collect();
    for header in [
        "step,note,reward,terminated",
        "step,episode,reward,terminated",
        "step,episode,reward,note",
    ] {
        let fit = fit_on_policy(format!("{header}\n{rows}"), 0.0);
        assert_value(&fit.target, 0.5);
        assert_eq!(fit.mean_return, Some(0.5));
    }
}

#[test]
fn never_pairs_a_truncated_row_with_the_next_episode() {
    let fit = fit_on_policy(
        "state,reward,terminated,truncated\na,1,0,0\nb,100,0,1\na,1,0,0\nb,4,1,0\n",
        0.25,
    );
    assert_eq!(
        (fit.mean_return, fit.target.tail_share),
        (Some(14.0), Some(0.03125))
    );
    assert_eq!(
        (
            fit.diagnostics.rows,
            fit.diagnostics.rows_dropped,
            fit.diagnostics.truncated_episodes
        ),
        (3, 1, 1)
    );
}

/// One state pays 1 and terminates with probability ½. Half the episodes have a time limit of 1, and half of 3.
#[test]
fn keeps_the_rate_of_termination_under_unequal_time_limits() {
    let [stop, go_on, cut] = ["1,1,1,0\n", "1,1,0,0\n", "1,1,0,1\n"];
    let short = [stop, cut].concat().repeat(4);
    let long = stop.repeat(4)
        + &[go_on, stop].concat().repeat(2)
        + &[go_on, go_on, stop, go_on, go_on, cut].concat();
    let rows = (short + &long).repeat(10);
    assert_value(
        &fit_markov_on_policy(format!("state,reward,terminated,truncated\n{rows}"), 1.0).target,
        2.0,
    );
    assert_value(
        &fit_on_policy(format!("phi_0,reward,terminated,truncated\n{rows}"), 1.0).fixed_point,
        2.0,
    );
}

#[test]
fn reports_faults_of_the_order_and_of_the_ratios_together() {
    let log = write_chain("state,next_state,reward,terminated", shuffle)
        .replace('\n', ",0.96\n")
        .replacen("0.96", "rho", 1);
    let fit = fit_csv(log, 0.5).unwrap();
    let has_failed = |code| {
        fit.checks
            .iter()
            .any(|check| check.code == code && !check.passed)
    };
    assert!(has_failed("row_order") && has_failed("missing_actions") && fit.theta.is_none());
}

/// One state pays 1 and terminates with probability ½, under a time limit of 2.
#[test]
fn keeps_the_rate_of_termination_at_a_time_limit() {
    for flags in ["1,1", "1,0"] {
        let episodes = format!("a,1,1,0\na,1,1,0\na,1,0,0\na,1,{flags}\na,1,0,0\na,1,0,1\n");
        let log = format!("state,reward,terminated,truncated\n{}", episodes.repeat(25));
        assert_value(&fit_markov_on_policy(&log, 1.0).target, 2.0);
        for log in [
            log.clone(),
            log.replace("state,", "phi_0,").replace("a,1,", "1,1,"),
        ] {
            assert_value(
                &fit_with(
                    log,
                    &Options {
                        horizon: Some(2),
                        ..make_on_policy_options(1.0)
                    },
                )
                .target,
                1.5,
            );
        }
    }
}

#[test]
fn refuses_an_unmapped_end_flag_with_advice_that_works() {
    let options = assume_markov(make_on_policy_options(0.5));
    for header in [
        "episode,state,next_state,reward,finished",
        "state,reward,isDone",
        "state,reward,z",
    ] {
        assert_value(
            &follow_advice(&write_chain(header, |_| ()), &options).target,
            0.125,
        );
    }
    // d3rlpy sets `episode_terminals` at every end.
    let d3rlpy = "state,reward,terminals,episode_terminals\na,1,0,0\na,1,0,1\nb,10,1,1\n";
    for log in [d3rlpy.to_owned(), d3rlpy.replace("episode_terminals", "z")] {
        assert_value(
            &follow_advice(
                &log,
                &map_columns(options.clone(), &[("terminated", "terminals")]),
            )
            .target,
            6.0,
        );
    }
    assert_value(&follow_advice(d3rlpy, &options).target, 6.0);
    let mappings = [
        ("terminated", "terminals"),
        ("truncated", "episode_terminals"),
    ];
    assert_value(
        &fit_with(d3rlpy, &map_columns(options.clone(), &mappings)).target,
        6.0,
    );
    // In stable-baselines3, `dones` includes the time limits.
    let buffer = format!(
        "state,next_state,reward,dones,timeouts\n{}",
        "a,a,1,0,0\na,a,1,1,1\n".repeat(20)
    );
    for log in [buffer.clone(), buffer.replace("dones", "done")] {
        assert_value(
            &follow_advice(&log, &assume_markov(make_on_policy_options(0.9))).target,
            10.0,
        );
    }
    let options = map_columns(
        options,
        &[("terminated", "terminals"), ("truncated", "timeouts")],
    );
    let result = gtd_fit::fit(buffer.replace("dones", "terminals").as_bytes(), &options);
    assert!(matches!(
        result,
        Err(Error::TerminatedIncludesTruncated { .. })
    ));
}

#[test]
fn accepts_an_unrelated_flag() {
    let rows: String = (0..60)
        .map(|row| format!("{},1,{},{}\n", row % 3, row % 3 / 2, row % 2))
        .collect();
    assert_value(
        &fit_on_policy(format!("state,reward,terminated,is_weekend\n{rows}"), 0.5).target,
        1.75,
    );
}

#[test]
fn refuses_episodes_without_flags_until_their_end_is_given() {
    let (log, options) = (
        write_chain("episode,state,next_state,reward", |_| ()),
        assume_markov(make_on_policy_options(0.5)),
    );
    assert_error(
        gtd_fit::fit(log.as_bytes(), &options),
        &["100 episodes end with no", "flag"],
    );
    assert_value(
        &fit_with(
            &log,
            &Options {
                episode_end: Some(EpisodeEnd::Terminated),
                ..options.clone()
            },
        )
        .target,
        0.125,
    );
    let truncated = fit_with(
        &log,
        &Options {
            episode_end: Some(EpisodeEnd::Truncated),
            ..options
        },
    );
    assert_eq!(
        (
            truncated.target.tail_share,
            truncated.diagnostics.truncated_episodes
        ),
        (Some(0.0625), 100)
    );
}
