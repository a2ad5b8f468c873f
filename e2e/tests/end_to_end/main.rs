//! The whole product, end to end. With `BLINDPROP_TEST_DATABASE_URL` the services use Postgres.

// The example uses the name under which other projects depend on the library.
extern crate owner as blindprop_owner;

mod agents;
mod commands;
mod kinds;
mod library;
mod prediction;
#[cfg(unix)]
mod services;
mod studies;
mod training;
#[cfg(unix)]
mod tutorial;
#[cfg(unix)]
mod workers;

use std::path::Path;
use std::process::{Command, Output};

const PROGRAMS: &str = env!("CARGO_BIN_EXE_blindprop-e2e");

fn demo_program() -> Command {
    let mut command = Command::new(PROGRAMS);
    command.arg("blindprop-demo");
    command
}

fn database_url() -> Option<String> {
    std::env::var("BLINDPROP_TEST_DATABASE_URL").ok()
}

#[track_caller]
fn json_result(output: Output) -> serde_json::Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The command failed with one message, which has each of `parts`, and printed no result.
#[track_caller]
fn assert_refused(output: Output, parts: &[&str]) {
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{errors}");
    assert_eq!(errors.lines().filter(|line| line.starts_with("error:")).count(), 1, "{errors}");
    assert!(parts.iter().all(|part| errors.contains(part)), "{errors:?} should have {parts:?}");
}

fn write_csv(folder: &Path, name: &str, header: &str, rows: std::ops::Range<usize>, row: impl Fn(usize) -> String) {
    let text = rows.fold(format!("{header}\n"), |text, index| text + &row(index) + "\n");
    std::fs::write(folder.join(name), text).unwrap();
}
