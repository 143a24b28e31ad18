//! `fxtail doctor` on folders, ports and configurations.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use support::fxtail;

/// A doctor that finds all well, until a test changes something.
pub fn doctor(folder: &Path) -> Command {
    let mut command = doctor_on(folder, "127.0.0.1:0");
    command.env("STARPU_FXT_TRACE", "1");
    command
}

fn doctor_on(folder: &Path, address: &str) -> Command {
    let mut command = fxtail();
    command.current_dir(folder).env("STARPU_FXT_PREFIX", folder);
    command.args(["doctor", "--listen", address]);
    command
}

/// Checks the exit status, and that the report has each text.
#[track_caller]
pub fn assert_report(command: &mut Command, code: i32, texts: &[&str]) -> String {
    let output = command.output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(code), "{report}");
    texts.iter().for_each(|text| assert!(report.contains(text), "no {text:?} in:\n{report}"));
    report
}

#[test]
fn a_sound_setup_passes_and_is_left_untouched() {
    let folder = TempDir::new().unwrap();
    let checked = ["ok    tracing", "ok    config", "ok    watch", "ok    output", "ok    server"];
    assert_report(&mut doctor(folder.path()), 0, &checked);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn tracing_that_is_off_is_a_warning() {
    let folder = TempDir::new().unwrap();
    let texts = ["warn  tracing", "export STARPU_FXT_TRACE=1"];
    assert_report(doctor(folder.path()).env_remove("STARPU_FXT_TRACE"), 0, &texts);
    assert_report(doctor(folder.path()).env("STARPU_FXT_TRACE", "0"), 0, &texts);
    assert_report(doctor(folder.path()).env("STARPU_FXT_TRACE", "yes"), 1, &["wants a number"]);
}

#[test]
fn a_taken_port_fails() {
    let (folder, taken) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    assert_report(&mut doctor_on(folder.path(), &address), 1, &["FAIL  server", &address]);
}

#[test]
fn a_missing_token_file_fails() {
    let folder = TempDir::new().unwrap();
    let texts = ["FAIL  server", "no-token"];
    assert_report(doctor(folder.path()).args(["--token-file", "no-token"]), 1, &texts);
}

#[test]
fn a_wrong_configuration_fails_with_its_line() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("c.toml"), "[watch]\npahts = []\n").unwrap();
    let texts = ["FAIL  config", "c.toml", "line 2", "pahts"];
    assert_report(doctor(folder.path()).args(["--config", "c.toml"]), 1, &texts);
}

#[test]
fn an_output_folder_that_cannot_be_made_fails_unless_it_is_unused() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("file"), "").unwrap();
    let mut command = doctor(folder.path());
    assert_report(command.args(["--output", "file/out"]), 1, &["FAIL  output", "not a directory"]);
    assert_report(command.arg("--no-paje"), 0, &[]);
}

#[test]
fn a_disk_below_its_floor_is_a_warning() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("c.toml"), "output.min_free = \"900 PB\"").unwrap();
    let texts = ["warn  output", "output.min_free"];
    assert_report(doctor(folder.path()).args(["--config", "c.toml"]), 0, &texts);
}

#[test]
fn watched_folders_that_miss_the_traces_are_pointed_out() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("c.toml"), "watch.paths = [\"else\\u001bwhere\"]").unwrap();
    let texts = ["else\\u{1b}where does not exist yet", "which is not watched"];
    assert_report(doctor(folder.path()).args(["--config", "c.toml"]), 0, &texts);
}
