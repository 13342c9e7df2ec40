//! Reports, and files that appear whole or not at all.

use std::io::Read;
use std::process::Stdio;

use crate::TestDirectory;

#[test]
fn reports_are_self_contained_and_keep_names_as_text() {
    let directory = TestDirectory::new();
    directory.run("describe boyan --export p.json", 0);
    directory.write_file(
        "p.json",
        &directory
            .read_file("p.json")
            .replace("\"boyan\"", "\"<script>&\""),
    );
    for (command, plots) in [
        ("verify p.json --steps 1e4 --algorithm gtd2", 3),
        ("compare p.json --steps 500", 4),
    ] {
        directory.run(&format!("{command} --seed 5 --report page.html"), 0);
        let page = directory
            .read_file("page.html")
            .replace("http://www.w3.org/2000/svg", "");
        assert!(page.contains("&lt;script&gt;&amp;") && page.contains("--seed 5"));
        assert!(
            ["<script", "http", "src=", "NaN"]
                .iter()
                .all(|text| !page.contains(text))
        );
        assert_eq!(page.matches("<svg").count(), plots);
    }
}

/// Any of these would run for hours if the work came first.
#[test]
fn an_unwritable_path_is_found_before_the_work() {
    let directory = TestDirectory::new();
    directory.write_file("file", "kept");
    for arguments in [
        "verify --steps 1e12 --report gone/page.html",
        "compare baird --steps 1e12 --every 1e12 --csv .",
        "verify --steps 1e12 --shard 0/2 --out file",
        "sample baird --steps 1e12 --out gone/log.csv",
        "fit file --gamma 0 --out file",
    ] {
        assert!(
            directory
                .capture_stderr(arguments, 2)
                .contains("cannot write"),
            "{arguments}"
        );
    }
    assert_eq!(
        (
            directory.count_files(),
            directory.read_file("file").as_str()
        ),
        (1, "kept")
    );
}

#[test]
fn no_output_replaces_an_input_or_another_output() {
    let (directory, table) = (
        TestDirectory::new(),
        "state,action,next,probability\n0,0,0,1\n",
    );
    let problem = r#"{"gamma": 0, "features": [[1]], "behaviour": [[1]], "target": [[1]], "transitions": "t.csv"}"#;
    directory.write_file("p.json", problem);
    directory.write_file("t.csv", table);
    for arguments in [
        "verify --csv p.json",
        "verify --csv baird",
        "compare p.json --csv t.csv",
        "sample p.json --steps 1 --out t.csv",
        "verify p.json --report ./page --plot page",
    ] {
        directory.run(arguments, 2);
    }
    assert_eq!(
        (
            directory.count_files(),
            directory.read_file("p.json"),
            directory.read_file("t.csv")
        ),
        (2, problem.into(), table.into())
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let directory = TestDirectory::new();
    let mut command = directory.build_command("sample baird --steps 1e12");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 100])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_the_old_file_and_no_other() {
    let directory = TestDirectory::new();
    directory.write_file("log.csv", "kept");
    let mut child = directory
        .build_command("sample baird --steps 1e12 --out log.csv")
        .spawn()
        .unwrap();
    let is_large = |entry: std::fs::DirEntry| entry.metadata().is_ok_and(|found| found.len() > 100);
    while !std::fs::read_dir(&directory.0)
        .unwrap()
        .flatten()
        .any(is_large)
        && child.try_wait().unwrap().is_none()
    {
        std::thread::yield_now();
    }
    let signal = format!("kill -TERM {}", child.id());
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &signal])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        (child.wait().unwrap().code(), directory.count_files()),
        (Some(130), 1)
    );
    assert_eq!(directory.read_file("log.csv"), "kept");
}
