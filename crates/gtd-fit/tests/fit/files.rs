//! CSV logs as people save them, and mutated ones.

use std::sync::atomic::{AtomicUsize, Ordering};

use gtd_fit::{Algorithm, Candidate, Error, Fit, Online, Options, Policy, Ratios};
use gtd_testkit::{make_seeded_config, mutate_text};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::{assert_error, assert_value, fit_csv, sample_csv};

#[test]
fn logs_as_people_save_them_give_the_same_result() {
    let clean = sample_csv("random-walk-dependent", 1500);
    let map_lines = |change: &dyn Fn(usize, &str) -> String| {
        clean
            .lines()
            .enumerate()
            .map(|(index, line)| change(index, line) + "\n")
            .collect::<String>()
    };
    let expected = fit_csv(&clean, 0.9).unwrap();
    assert!(expected.target.interval.is_some());
    let texts = [
        (
            "Windows",
            format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        ),
        ("semicolons", clean.replace(',', ";") + ";;;;\n"),
        (
            "decimal commas",
            format!("sep=;\n{}", clean.replace(',', ";").replace('.', ",")),
        ),
        (
            "titles",
            format!("The reward log, as run\n,,,\nstate of play,good\n{clean}"),
        ),
        ("PowerShell", format!("#TYPE System.Data.DataRow\n{clean}")),
        ("numpy", format!("# {clean}")),
        ("tabs", clean.replace(',', "\t")),
        ("spaces", clean.replace(',', ", ")),
        ("blank lines", format!("\n{}", clean.replace('\n', "\n\n"))),
        ("capitals", clean.to_uppercase()),
        (
            "numbers as flags",
            clean.replace("true", "1.0").replace("false", "0"),
        ),
        (
            "words as flags",
            clean.replace("true", "Yes").replace("false", "no"),
        ),
        (
            "pandas' index",
            map_lines(&|index, line| {
                format!(
                    "{},{line}",
                    if index == 0 {
                        String::new()
                    } else {
                        index.to_string()
                    }
                )
            }),
        ),
        (
            "notes",
            map_lines(&|_, line| format!("{line},\"a, b; \"\"c\"\"\nd\"")),
        ),
        (
            "quotes",
            map_lines(&|_, line| format!("\"{}\"", line.replace(',', "\",\""))),
        ),
    ];
    let encodings = [
        (
            "UTF-16",
            format!("\u{feff}{clean}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
        ),
        (
            "Latin-1",
            clean
                .replace('\n', ",caf\u{e9}\n")
                .chars()
                .map(|c| c as u8)
                .collect(),
        ),
    ];
    for (name, log) in texts
        .map(|(name, text)| (name, text.into_bytes()))
        .into_iter()
        .chain(encodings)
    {
        let actual = fit_csv(log, 0.9).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(
            (&actual.target, &actual.theta),
            (&expected.target, &expected.theta),
            "{name}"
        );
        assert_eq!(actual.diagnostics.episodes, 1500, "{name}");
    }
    assert_value(
        &fit_csv("reward;rho\n1,250;1\n1;1\n", 0.0).unwrap().target,
        1.125,
    );
}

#[test]
fn ambiguous_logs_are_refused_with_the_location_and_the_cause() {
    let unmarked_utf16: Vec<_> = "reward,rho\n1,1\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_error(fit_csv(unmarked_utf16, 0.0), &["UTF-16"]);
    for (log, words) in [
        (
            "reward;rho\n0,5;1\n1.250;1\n",
            ["line 3, column `reward`", "thousands separator"],
        ),
        (
            "reward\trho\n1\t1\n1,250\t1\n",
            ["line 3, column `reward`", "thousands separator"],
        ),
        ("reward,rho\n1,1\n0,5,1\n", ["line 3", "decimal comma"]),
        (
            "reward,rho\n\nNaN,1\n",
            ["line 3, column `reward`", "not finite"],
        ),
        (
            "reward,rho,terminated\n1,1,maybe\n",
            ["line 2, column `terminated`", "`maybe`"],
        ),
        ("reward,rho,Reward\n1,1,1\n", ["two columns", "`reward`"]),
        (
            "phi_a,next_phi_b,reward,rho\n1,1,1,1\n",
            ["`next_phi_b`", "no `phi_b`"],
        ),
        (
            "state,next_state,reward,rho\na,,1,1\n",
            ["line 2, column `next_state`", "empty"],
        ),
        ("reward,rho\n", ["a header", "no rows"]),
        ("", ["empty", "header"]),
    ] {
        assert_error(fit_csv(log, 0.5), &words);
    }
}

const LABELLED: &str = "episode,step,state,action,reward,terminated,truncated,behaviour_prob\n\
    1,0,a,x,1,0,0,0.5\n2,0,a,y,0,0,0,0.5\n1,1,b,x,2,1,0,1\n2,1,b,x,1,0,1,1\n";
const POLICY: &str = "state,action,probability\na,x,0.25\na,y,0.75\nb,x,1\n";

/// Whether every missing interval has a reason, and no figure is NaN.
pub fn is_consistent(fit: &Fit) -> bool {
    [
        &fit.target,
        &fit.behaviour,
        &fit.difference,
        &fit.fixed_point,
    ]
    .into_iter()
    .all(|estimate| {
        let is_explained =
            estimate.interval.is_some() && estimate.value.is_some() || estimate.reason.is_some();
        is_explained
            && estimate
                .value
                .into_iter()
                .chain(estimate.interval.into_iter().flatten())
                .all(f64::is_finite)
    })
}

#[test]
fn mutated_logs_and_policies_give_consistent_fits_or_errors() {
    const CASE_COUNT: u32 = 1500;
    let texts = (
        mutate_text(sample_csv("random-walk-dependent", 25)),
        mutate_text(LABELLED.into()),
        mutate_text(POLICY.into()),
    );
    let settings = (
        prop::sample::select(vec![0.0, 0.9, 1.0]),
        prop::option::of(1..5_u64),
    );
    let accepted_counts = [const { AtomicUsize::new(0) }; 4];
    let result = TestRunner::new(make_seeded_config(CASE_COUNT)).run(
        &(texts, settings),
        |((numeric, labelled, policy), (gamma, horizon))| {
            let read_policy = |policy: &[u8]| {
                Ok(Ratios::Candidates(vec![Candidate::Table {
                    name: String::new(),
                    policy: Policy::read(policy)?,
                }]))
            };
            let without_probabilities = LABELLED.replace("behaviour_prob", "note");
            let cases: [(&[u8], Result<_, Error>); 4] = [
                (&numeric, Ok(Ratios::Columns)),
                (&labelled, read_policy(POLICY.as_bytes())),
                (LABELLED.as_bytes(), read_policy(&policy)),
                (without_probabilities.as_bytes(), read_policy(&policy)),
            ];
            for ((log, ratios), accepted_count) in cases.into_iter().zip(&accepted_counts) {
                let Ok(ratios) = ratios else { continue };
                let online = Options {
                    ratios: ratios.clone(),
                    online: Some(Online::new(Algorithm::Tdc, 0.1)),
                    ..Options::new(gamma)
                };
                for fit in [
                    Options {
                        ratios,
                        horizon,
                        ..Options::new(gamma)
                    },
                    online,
                ]
                .iter()
                .flat_map(|options| gtd_fit::fit(log, options))
                {
                    prop_assert!(is_consistent(&fit), "{fit:?}");
                    accepted_count.fetch_add(1, Ordering::Relaxed);
                }
            }
            Ok(())
        },
    );
    result.unwrap();
    assert!(
        accepted_counts
            .iter()
            .all(|count| count.load(Ordering::Relaxed) >= 20),
        "{accepted_counts:?}"
    );
}
