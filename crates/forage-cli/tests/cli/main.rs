//! Tests that run the real binary.

mod alerts;
mod browser;
mod estimate;
mod formats;
mod import;
mod main_job;
mod pipelines;
#[path = "../../../forage-store/tests/store/postgres.rs"]
mod postgres;
mod replicas;
mod serve;
mod simulate;

use std::path::Path;

use assert_cmd::Command;

/// `forage` with these space-separated arguments, run in `folder`.
fn forage(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_forage"));
    command.current_dir(folder).env_remove("FORAGE_DIR").args(arguments.split_whitespace());
    command
}

/// The standard output of a command that must succeed.
fn stdout(mut command: Command) -> String {
    String::from_utf8(command.assert().success().get_output().stdout.clone()).unwrap()
}

/// The result of a command that must succeed, as JSON.
fn json(mut command: Command) -> serde_json::Value {
    command.args(["--format", "json"]);
    serde_json::from_str(&stdout(command)).unwrap()
}

/// The message of a command that must fail, and not by a panic.
fn failure(mut command: Command) -> String {
    let output = command.assert().failure().get_output().clone();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!message.contains("panicked"), "{message}");
    message
}
