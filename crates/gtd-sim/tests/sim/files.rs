//! Problem files and transition tables, valid, in other dialects, and mutated.

use std::cell::Cell;
use std::fs;

use gtd_sim::{Error, Format, Model, Problem, ProblemSpec};
use gtd_testkit::{make_seeded_config, mutate_text};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tempfile::TempDir;

const TOML: &str = r#"
name = "two"
gamma = 0.5
features = "tabular"
behavior = [[1], [1]]
target = [[1], [1]]
start = [1, 0]
transitions = "moves.csv"
"#;
const TABLE: &str =
    "state,action,next,probability,reward,terminated\n0,0,1,1,2,false\n1,0,0,1,4,true\n";

fn load_files(
    name: &str,
    problem: impl AsRef<[u8]>,
    table: impl AsRef<[u8]>,
) -> Result<Problem, Error> {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join(name), problem).unwrap();
    fs::write(directory.path().join("moves.csv"), table).unwrap();
    Problem::from_file(directory.path().join(name))
}

fn export_text(problem: &Problem, format: Format) -> String {
    problem.export_text(format).unwrap()
}

#[test]
fn an_exported_problem_reads_back_unchanged() {
    for problem in
        ["baird", "kolter", "chain-50", "random"].map(|name| Problem::load(name).unwrap())
    {
        for (name, format) in [("p.json", Format::Json), ("p.toml", Format::Toml)] {
            let windows = format!(
                "\u{feff}{}",
                export_text(&problem, format).replace('\n', "\r\n")
            );
            assert_eq!(
                load_files(name, windows, "").unwrap().get_spec(),
                problem.get_spec()
            );
        }
    }
}

#[test]
fn reads_every_csv_dialect_as_the_same_problem() {
    let clean = load_files("p.toml", TOML, TABLE).unwrap();
    assert_eq!(Model::new(clean.clone()).unwrap().start_value(), 4.0);
    for table in [
        format!("\u{feff}{}\r\n;;;;;\r\n", TABLE.replace(',', ";").replace('\n', "\r\n").to_uppercase()),
        TABLE.replace(',', "\t"),
        TABLE.replace(',', ", "),
        ",state,action,next,probability,reward,terminated\n0,1.0,0.0,0.0,1.0,4.0,True\n1,0.0,0.0,1.0,1.0,2.0,0.0"
            .into(),
    ] {
        assert_eq!(load_files("p.toml", TOML, &table).unwrap().get_spec(), clean.get_spec(), "{table}");
    }
}

#[test]
fn errors_name_the_file_the_position_and_the_cause() {
    let json = export_text(&Problem::load("kolter").unwrap(), Format::Json);
    for (result, fragments) in [
        (
            load_files("p.json", json.replace("gamma", "gama"), ""),
            ["p.json", "unknown field `gama`"],
        ),
        (
            load_files("p.json", json.replace("1.051", "NaN"), ""),
            ["features[1][0]", "NaN and infinity"],
        ),
        (
            load_files("p.json", b"\xff\xfe{\0", ""),
            ["p.json", "UTF-8"],
        ),
        (
            load_files("p.toml", TOML, TABLE.replace(",4,", ",x,")),
            ["moves.csv", "line 3, column `reward`"],
        ),
        (
            load_files("p.toml", TOML, TABLE.replace("reward", "rewrd")),
            ["moves.csv", "unknown column `rewrd`"],
        ),
        (
            load_files("p.toml", TOML.replace("moves", "gone"), ""),
            ["p.toml", "gone.csv"],
        ),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(
            fragments
                .iter()
                .all(|fragments| message.contains(fragments)),
            "{message}"
        );
    }
}

fn export_collision(format: Format) -> String {
    export_text(&Problem::load("collision").unwrap(), format).replace("  ", "")
}

/// Every accepted mutation has a model with a distribution over its states, and each reader both accepts and rejects some.
#[test]
fn mutated_files_give_a_valid_model_or_an_error() {
    type Reader<'a> = &'a dyn Fn(&[u8]) -> Result<Problem, Error>;
    let parse = |bytes: &[u8], format| {
        ProblemSpec::parse(&String::from_utf8_lossy(bytes), format).and_then(Problem::new)
    };
    let readers: [(String, Reader<'_>); 3] = [
        (export_collision(Format::Json), &|bytes| {
            parse(bytes, Format::Json)
        }),
        (export_collision(Format::Toml), &|bytes| {
            parse(bytes, Format::Toml)
        }),
        (TABLE.into(), &|bytes| load_files("p.toml", TOML, bytes)),
    ];
    for (text, read) in readers {
        let accepted_count = Cell::new(0);
        let result = TestRunner::new(make_seeded_config(2000)).run(&mutate_text(text), |bytes| {
            if let Ok(model) = read(&bytes).and_then(Model::new) {
                prop_assert!(
                    (model.xi().iter().sum::<f64>() - 1.0).abs() < 1e-9
                        && model.start_value().is_finite()
                );
                accepted_count.set(accepted_count.get() + 1);
            }
            Ok(())
        });
        result.unwrap();
        assert!(
            (20..1900).contains(&accepted_count.get()),
            "{} of 2000 were accepted",
            accepted_count.get()
        );
    }
}

#[test]
fn rejects_a_toml_export_that_could_not_be_read_back() {
    let problem = Problem::load("random:states=20000,actions=5,branching=4,features=1").unwrap();
    assert!(matches!(
        problem.export_text(Format::Toml),
        Err(Error::TooLarge {
            maximum: 33_554_432,
            ..
        })
    ));
}
