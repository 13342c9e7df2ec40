//! The `gtd` command, as a user runs it.

mod bounds;
mod commands;
mod compare;
mod fit;
mod outputs;

use std::process::Command;

use assert_cmd::assert::{Assert, OutputAssertExt};
use serde_json::Value;
use tempfile::TempDir;

/// An empty directory to run commands in.
struct TestDirectory(TempDir);

impl TestDirectory {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// `ROOT` in an argument stands for the repository.
    fn build_command(&self, arguments: &str) -> Command {
        let (mut command, root) = (
            Command::new(env!("CARGO_BIN_EXE_gtd")),
            concat!(env!("CARGO_MANIFEST_DIR"), "/.."),
        );
        command.current_dir(&self.0).args(
            arguments
                .split(' ')
                .map(|argument| argument.replace("ROOT", root)),
        );
        command
    }

    fn run(&self, arguments: &str, status: i32) -> Assert {
        self.build_command(arguments).assert().code(status)
    }

    fn capture_stdout(&self, arguments: &str, status: i32) -> String {
        String::from_utf8(self.run(arguments, status).get_output().stdout.clone()).unwrap()
    }

    fn capture_stderr(&self, arguments: &str, status: i32) -> String {
        String::from_utf8(self.run(arguments, status).get_output().stderr.clone()).unwrap()
    }

    fn capture_json(&self, arguments: &str, status: i32) -> Value {
        serde_json::from_str(&self.capture_stdout(&format!("{arguments} --json"), status)).unwrap()
    }

    fn write_file(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read_file(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn count_files(&self) -> usize {
        std::fs::read_dir(&self.0).unwrap().count()
    }
}
