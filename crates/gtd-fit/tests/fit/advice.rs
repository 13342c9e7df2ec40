//! Each message's advice, followed to the right value.

use gtd_fit::{EpisodeEnd, Error, Estimator, Fit, Options, Remedy, Setting};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::{
    assert_covers, assert_error, assert_no_value, assert_value, fit_csv, fit_on_policy, fit_with,
    make_on_policy_options, make_rng, make_table_options, map_columns,
};

const GAMMA: f64 = 0.5;

/// Half the episodes have three steps and half have five, and each step pays 1.
const VALUE: f64 = (1.75 + 1.9375) / 2.0;

const PADDED_LENGTH: u32 = 7;

/// The log of `VALUE`, with a column for each `HEADER=MEANING` or `MEANING` in `columns`. It is padded if one of the
/// meanings is `valid`.
fn write_log(columns: &str) -> String {
    let columns: Vec<_> = columns
        .split(',')
        .map(|column| column.split_once('=').unwrap_or((column, column)))
        .collect();
    let is_padded = columns.iter().any(|&(_, meaning)| meaning == "valid");
    let mut log = columns
        .iter()
        .map(|&(header, _)| header)
        .collect::<Vec<_>>()
        .join(",")
        + "\n";
    let mut clock = 0;
    for episode in 0..100 {
        let length = 3 + 2 * (episode % 2);
        for step in 0..if is_padded { PADDED_LENGTH } else { length } {
            clock += 1;
            let format_cell = |&(_, meaning): &(&str, &str)| match meaning {
                "valid" => u8::from(step < length).to_string(),
                "reward" if step >= length => "NaN".into(),
                "zeros" => u8::from(step < length).to_string(),
                "reward" => "1".into(),
                "terminated" => u8::from(step + 1 == length).to_string(),
                "continues" => u8::from(step + 1 != length).to_string(),
                "gammas" => (GAMMA * f64::from(step + 1 != length)).to_string(),
                "episode_start" => u8::from(step == 0).to_string(),
                "episode" => (episode * 37 % 100).to_string(),
                "user" => (episode / 2).to_string(),
                "visit" => (episode % 2).to_string(),
                "step" => step.to_string(),
                "count_from_1" => (step + 1).to_string(),
                "days" => (7 * step as i32 - 14).to_string(),
                "seconds" => (0.1 * step as f32).to_string(),
                "clock" => clock.to_string(),
                _ => unreachable!("expected a known meaning"),
            };
            log += &(columns
                .iter()
                .map(format_cell)
                .collect::<Vec<_>>()
                .join(",")
                + "\n");
        }
    }
    log
}

fn shuffle_rows(log: &str) -> String {
    let mut lines: Vec<_> = log.lines().collect();
    lines[1..].shuffle(&mut make_rng(0));
    lines.join("\n")
}

fn apply_remedy(options: &mut Options, remedy: Remedy) {
    for setting in remedy {
        match setting {
            Setting::Column { name, header } => options.columns.push((name, header)),
            Setting::Switch("markov") => options.markov = true,
            Setting::Switch("continuing") => options.continuing = true,
            Setting::Choice("episode_end", value) => options.episode_end = value.parse().ok(),
            Setting::Choice("estimator", value) => options.estimator = value.parse().unwrap(),
            _ => panic!("expected a setting that needs no value from the user, got {setting:?}"),
        }
    }
}

/// Applies the first remedy of each error, of which there must be at least one.
#[track_caller]
pub fn follow_advice(log: &str, options: &Options) -> Fit {
    let mut options = options.clone();
    let mut result = Err(gtd_fit::fit(log.as_bytes(), &options).expect_err("expected a refusal"));
    for _ in 0..3 {
        let Err(error) = result else { break };
        apply_remedy(
            &mut options,
            error
                .list_remedies()
                .first()
                .unwrap_or_else(|| panic!("{error}"))
                .clone(),
        );
        result = gtd_fit::fit(log.as_bytes(), &options);
    }
    result.unwrap()
}

#[test]
fn reads_every_way_of_marking_episodes() {
    let options = make_on_policy_options(GAMMA);
    let terminated = Options {
        episode_end: Some(EpisodeEnd::Terminated),
        ..options.clone()
    };
    for (columns, options) in [
        ("reward,continues", &options),
        ("reward,continues=gammas", &options),
        ("reward,terminated,continues", &options),
        (
            "reward,terminated,not_terminal=continues,is_first=episode_start",
            &options,
        ),
        ("reward,terminated,valid", &options),
        ("reward,terminated,valid,episode,step", &options),
        ("reward,terminated,cluster=user", &options),
        ("reward,terminated,cluster=user,episode=visit", &options),
        ("reward,episode_start", &terminated),
        ("reward,step=count_from_1", &terminated),
        ("reward,step=days", &terminated),
        ("reward,step=seconds", &terminated),
        ("reward,step=clock,episode", &terminated),
        ("reward,step=clock,terminated", &options),
    ] {
        let fit = fit_with(write_log(columns), options);
        assert_value(&fit.target, VALUE);
        assert_eq!(
            (
                fit.diagnostics.episodes,
                fit.diagnostics.rows,
                fit.diagnostics.gaps
            ),
            (100, 400, 0),
            "{columns}"
        );
    }
    for step in ["count_from_1", "days", "seconds"] {
        let log = shuffle_rows(&write_log(&format!(
            "reward,episode,step={step},terminated"
        )));
        assert_value(&fit_with(log, &options).target, VALUE);
    }
}

/// The first block holds the rest of an episode whose start is not in the log.
#[test]
fn finds_the_first_step_anywhere_in_the_log() {
    let remainder: String = (5..20_000)
        .map(|step| format!("9,{step},{}\n", u8::from(step == 19_999)))
        .collect();
    let log = write_log("reward,step=count_from_1,terminated").replacen(
        '\n',
        &format!("\n{remainder}"),
        1,
    );
    assert_value(&fit_on_policy(log, GAMMA).target, VALUE);
}

#[test]
fn maps_an_unread_boundary_column_whatever_its_name() {
    for columns in [
        "reward,not_terminal=continues",
        "reward,not_done=continues",
        "reward,discount=continues",
        "reward,discount=gammas",
        "reward,masks=continues",
        "reward,z=continues",
        "reward,z=terminated",
        "reward,episode_starts=episode_start",
        "reward,mdp_id=episode",
        "reward,patient=episode",
        "reward=zeros,terminated,mask=valid",
        "reward=zeros,terminated,z=valid",
        "reward=zeros,terminated,episode,is_valid=valid",
    ] {
        assert_value(
            &follow_advice(&write_log(columns), &make_on_policy_options(GAMMA)).target,
            VALUE,
        );
    }
    for columns in [
        "reward,mdp_id=episode,sequence_number=count_from_1",
        "reward,episode,terminated,k=days",
    ] {
        assert_value(
            &follow_advice(
                &shuffle_rows(&write_log(columns)),
                &make_on_policy_options(GAMMA),
            )
            .target,
            VALUE,
        );
    }
}

#[test]
fn gives_the_episodes_of_each_reading() {
    let result = gtd_fit::fit(
        write_log("reward,z=episode_start").as_bytes(),
        &make_on_policy_options(GAMMA),
    );
    let readings = [
        "`episode_start` it gives 100 episodes with a mean length of 4.0",
        "`continues` it gives 300 episodes",
    ];
    assert_error(result, &readings);
}

#[test]
fn needs_a_statement_that_rows_without_boundaries_are_one_trajectory() {
    let log = format!("reward\n{}", "0\n1\n".repeat(500));
    let options = make_on_policy_options(GAMMA);
    let fit = follow_advice(&log, &options);
    assert!(
        (fit.target.value.unwrap() - 1.0).abs() < 0.01
            && fit.assumes.iter().any(|text| text.contains("never ends"))
    );
    let with_end = Options {
        episode_end: Some(EpisodeEnd::Truncated),
        ..options.clone()
    };
    assert!(matches!(
        gtd_fit::fit(log.as_bytes(), &with_end),
        Err(Error::NoEpisodesToEnd)
    ));
    let continuing = Options {
        continuing: true,
        ..options
    };
    assert_error(
        gtd_fit::fit(write_log("reward,terminated").as_bytes(), &continuing),
        &["100 episodes"],
    );
}

#[test]
fn refuses_columns_that_contradict_each_other() {
    let fit_log = |log: &str| gtd_fit::fit(log.as_bytes(), &make_on_policy_options(GAMMA));
    assert_error(
        fit_log("reward,terminated,continues\n1,0,1\n1,1,1\n"),
        &["line 3", "inverse"],
    );
    assert_error(
        fit_log("reward,episode,episode_start\n1,7,1\n1,7,1\n"),
        &["line 3", "same `episode`"],
    );
    assert_error(
        fit_log("reward,episode,cluster,terminated\n1,7,a,0\n1,7,b,1\n"),
        &["line 3", "cluster changes"],
    );
    assert_error(
        fit_log("reward,valid,terminated\n1,0,0\nx,0,0\nx,1,0\n"),
        &["line 4", "`x`"],
    );
    assert_error(
        fit_log("reward,valid,terminated\n1,0,0\n"),
        &["every row is padding"],
    );
    let episodes = "1,1,1\n0,0,0\n1,1,0\n1,1,0\n1,1,1\n0,0,0\n".repeat(10);
    assert_error(
        fit_log(&format!("reward,valid,terminated\n{episodes}")),
        &["padded to 2 rows"],
    );
}

#[test]
fn refuses_a_discount_for_each_row_until_it_is_left_unread() {
    let log = write_log("reward,terminated,discount=seconds");
    assert_value(
        &follow_advice(&log, &make_on_policy_options(GAMMA)).target,
        VALUE,
    );
}

#[test]
fn gives_counted_rows_the_result_of_repeating_them() {
    let rows = [
        ("a,0,0.2", 900),
        ("a,1,0.2", 20),
        ("a,0,1.8", 850),
        ("a,1,1.8", 60),
        ("b,5,1", 0),
    ];
    let counted: String = rows
        .iter()
        .map(|(row, count)| format!("{row},{count}\n"))
        .collect();
    let repeated: String = rows
        .iter()
        .map(|&(row, count)| format!("{row}\n").repeat(count))
        .collect();
    for (state, markov) in [("note", false), ("state", true)] {
        let options = Options {
            markov,
            ..Options::new(0.0)
        };
        let expected = fit_with(format!("{state},reward,rho\n{repeated}"), &options);
        let actual = follow_advice(
            &format!("{state},reward,rho,impressions\n{counted}"),
            &options,
        );
        let list_intervals = |fit: &Fit| {
            [
                fit.fixed_point.interval.unwrap(),
                fit.behaviour_fixed_point.interval.unwrap(),
            ]
            .concat()
        };
        assert!(gtd_testkit::is_close(
            &list_intervals(&actual),
            &list_intervals(&expected),
            1e-9
        ));
        assert!(gtd_testkit::is_close(
            &actual.difference.interval.unwrap(),
            &expected.difference.interval.unwrap(),
            1e-3
        ));
        assert_eq!(actual.diagnostics.rows, 1830);
    }
    assert_value(
        &follow_advice(
            &write_log("reward,terminated,count=step"),
            &make_on_policy_options(GAMMA),
        )
        .target,
        VALUE,
    );
}

/// Each user's 16 rows are equal, so the standard error is that of the users' rewards.
#[test]
fn takes_repeated_users_as_the_units() {
    let mut rng = make_rng(0);
    let rewards: Vec<f64> = (0..50).map(|_| rng.random()).collect();
    let rows: String = (0..800)
        .map(|row| format!("u{},{}\n", row % 50, rewards[row % 50]))
        .collect();
    let users: String = rewards.iter().map(|reward| format!("{reward}\n")).collect();
    let expected = fit_on_policy(format!("reward\n{users}"), 0.0)
        .target
        .standard_error
        .unwrap();
    let options = make_on_policy_options(0.0);
    for header in ["user_id", "patient", "customerId", "store_id"] {
        let log = format!("{header},reward\n{rows}");
        assert!(
            (follow_advice(&log, &options).target.standard_error.unwrap() - expected).abs() < 1e-12
        );
        for unread in [header, "cluster"] {
            let fit = fit_with(&log, &map_columns(options.clone(), &[(unread, "")]));
            assert!(fit.target.standard_error.unwrap() < expected / 3.0);
        }
    }
    let unique: String = (0..100)
        .map(|row| format!("{row},{},{}\n", row % 25, row % 2))
        .collect();
    assert_value(
        &fit_on_policy(format!("user_id,item_id,reward\n{unique}"), 0.0).target,
        0.5,
    );
    let episodes = follow_advice(
        &write_log("reward,terminated,user_id=user"),
        &make_on_policy_options(GAMMA),
    );
    assert_eq!(episodes.units, gtd_fit::Units::Clusters);
}

/// The options after the last remedy of the target's reason, which must be the Markov assumption.
fn follow_markov_advice(log: &str, options: &Options) -> Fit {
    let refusal = fit_with(log, options);
    assert_no_value(&refusal, "the state columns hold the whole state");
    let mut options = options.clone();
    apply_remedy(
        &mut options,
        refusal
            .target
            .reason
            .unwrap()
            .list_remedies()
            .pop()
            .unwrap(),
    );
    fit_with(log, &options)
}

#[test]
fn suggests_the_markov_assumption_where_it_gives_the_value() {
    let mut rng = make_rng(0);
    let make_row = |row| {
        let action = u8::from(rng.random_bool(0.5));
        format!(
            "a,a,{action},{},{},0.5,{action}\n",
            f64::from(action) + rng.random::<f64>(),
            row % 50 == 49
        )
    };
    let log = format!(
        "state,next_state,action,reward,truncated,behaviour_prob,target_prob\n{}",
        (0..5000).map(make_row).collect::<String>()
    );
    let without_probabilities = log.replace("behaviour_prob,target_prob", "x,y");
    for fit in [
        follow_markov_advice(&log, &Options::new(0.9)),
        follow_markov_advice(
            &without_probabilities,
            &make_table_options("state,action\na,1\n", 0.9),
        ),
    ] {
        assert_covers(&fit.target, 15.0);
        assert!(
            fit.estimator == Estimator::Tabular
                && fit.assumes.iter().any(|text| text.contains("whole state"))
        );
    }
    assert_covers(
        &fit_with(
            &log,
            &Options {
                horizon: Some(1),
                ..Options::new(0.9)
            },
        )
        .target,
        1.5,
    );
}

#[test]
fn refuses_truncated_episodes_without_a_reward_until_more_is_stated() {
    let log = format!(
        "state,next_state,reward,rho,truncated\n{}",
        "a,a,0,0.9,0\na,a,0,1.1,1\n".repeat(50)
    );
    assert_value(&follow_markov_advice(&log, &Options::new(0.3)).target, 0.0);
    assert_eq!(
        fit_csv(&log, 0.3)
            .unwrap()
            .target
            .reason
            .unwrap()
            .get_code(),
        "no_reward"
    );
    let fit = fit_with(
        &log,
        &Options {
            value_range: Some([0.0, 1.0]),
            ..Options::new(0.3)
        },
    );
    assert_value(&fit.target, 0.0);
    assert!(gtd_testkit::is_close(
        &fit.target.interval.unwrap(),
        &[0.0, 0.09],
        1e-12
    ));
}

#[test]
fn finds_episodes_and_users_that_other_columns_hide() {
    let options = make_on_policy_options(GAMMA);
    let terminated = Options {
        episode_end: Some(EpisodeEnd::Terminated),
        ..options.clone()
    };
    assert_value(
        &follow_advice(&write_log("reward,timestep=step"), &options).target,
        VALUE,
    );
    let numbered_by_user = write_log("reward,user_id=user,episode=visit,step");
    assert_value(&follow_advice(&numbered_by_user, &terminated).target, VALUE);
    let bandit = follow_advice(
        &write_log("reward,episode,user_id=user"),
        &make_on_policy_options(0.0),
    );
    assert_eq!(
        (bandit.units, bandit.diagnostics.episodes),
        (gtd_fit::Units::Clusters, 50)
    );
    assert!(matches!(
        gtd_fit::fit(write_log("reward,step=clock").as_bytes(), &options),
        Err(Error::NoEpisodes { .. })
    ));
    // Two environments take turns, and their episodes have two steps and three.
    let format_row = |row: u32| {
        format!(
            "{},1,{}\n",
            row % 2,
            (row / 2 + 1).is_multiple_of(2 + row % 2)
        )
    };
    let interleaved = format!(
        "env,reward,terminated\n{}",
        (0..120).map(format_row).collect::<String>()
    );
    assert_value(
        &follow_advice(&interleaved, &options).target,
        (30.0 * 1.5 + 20.0 * 1.75) / 50.0,
    );
}

#[test]
fn never_advises_ignoring_padding() {
    let log = write_log("reward=zeros,terminated,is_pad=valid")
        .replace(",0\n", ",x\n")
        .replace(",1\n", ",0\n")
        .replace('x', "1");
    let error = gtd_fit::fit(log.as_bytes(), &make_on_policy_options(GAMMA)).unwrap_err();
    assert!(error.list_remedies().is_empty() && error.to_string().contains("inverting"));
}

#[test]
fn accepts_covariates_whose_names_resemble_flags() {
    let mut rng = make_rng(0);
    let log = write_log("reward,episode,terminated");
    let (header, rows) = log.split_once('\n').unwrap();
    let extend_row = |row| {
        format!(
            "{row}{},{}\n",
            format!(",{}", u8::from(rng.random_bool(0.5))).repeat(4),
            rng.random::<f64>()
        )
    };
    let rows: String = rows.lines().map(extend_row).collect();
    let log =
        format!("{header},action_mask,first_visit,valid_coupon,last_click,response_time\n{rows}");
    assert_value(&fit_on_policy(log, GAMMA).target, VALUE);
}

#[test]
fn gives_no_interval_where_one_cluster_holds_most_rows() {
    let rows: String = (0..3000)
        .map(|row: u32| format!("{},{}\n", row.saturating_sub(2000) / 10, row % 7))
        .collect();
    let fit = fit_on_policy(format!("cluster,reward\n{rows}"), 0.0);
    assert!(
        fit.target.interval.is_none()
            && fit.target.reason.unwrap().get_code() == "unequal_clusters"
    );
}
