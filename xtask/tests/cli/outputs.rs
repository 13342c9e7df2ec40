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
mod signals {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, Command};

    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;

    use crate::TestDirectory;

    /// Starts `sample --out log.csv` with SIGHUP ignored, as under `nohup`, and sends `signal` while it is writing.
    fn signal_while_writing(directory: &TestDirectory, row_count: &str, signal: Signal) -> Child {
        directory.write_file("log.csv", "kept");
        let script =
            format!("trap '' HUP; exec \"$0\" sample baird --steps {row_count} --out log.csv");
        let mut child = Command::new("sh")
            .args(["-c", &script, env!("CARGO_BIN_EXE_gtd")])
            .current_dir(&directory.0)
            .spawn()
            .unwrap();
        let is_large =
            |entry: std::fs::DirEntry| entry.metadata().is_ok_and(|found| found.len() > 100);
        let is_writing = || {
            std::fs::read_dir(&directory.0)
                .unwrap()
                .flatten()
                .any(is_large)
        };
        while !is_writing() {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::yield_now();
        }
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        child
    }

    #[test]
    fn the_command_dies_by_the_signal_and_leaves_only_the_old_file() {
        // A background job of a script inherits an ignored SIGINT, and the command keeps that choice.
        let probe = Command::new("sh").args(["-c", "kill -INT $$"]).status();
        let is_sigint_fatal = !probe.unwrap().success();
        let signals = is_sigint_fatal.then_some(Signal::SIGINT);
        for signal in signals.into_iter().chain([Signal::SIGTERM]) {
            let directory = TestDirectory::new();
            let status = signal_while_writing(&directory, "1e12", signal).wait();
            assert_eq!(status.unwrap().signal(), Some(signal as i32));
            assert_eq!(directory.count_files(), 1);
            assert_eq!(directory.read_file("log.csv"), "kept");
        }
    }

    #[test]
    fn an_ignored_signal_loses_no_output() {
        let directory = TestDirectory::new();
        let status = signal_while_writing(&directory, "3e5", Signal::SIGHUP).wait();
        assert!(status.unwrap().success());
        assert_eq!(directory.count_files(), 1);
        assert!(
            directory.read_file("log.csv")
                == directory.capture_stdout("sample baird --steps 3e5", 0)
        );
    }
}
