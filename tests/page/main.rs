//! The WebSocket and the page that it feeds.

mod crowd;
mod messages;
mod report;
mod views;

use std::path::Path;

use support::{Daemon, FXTAIL, clean_command, source};
use tempfile::TempDir;

/// A daemon that has read these traces to their end, and its output folder.
fn watch_finished(traces: &[impl AsRef<Path>]) -> (Daemon, TempDir) {
    let output = TempDir::new().unwrap();
    let mut command = Daemon::command("watch");
    command.args(["--no-paje", "--output"]).arg(output.path());
    let daemon = Daemon::start(command.args(traces.iter().map(AsRef::as_ref)));
    support::wait_until("every trace to be read", || {
        let read = |trace: &&serde_json::Value| {
            trace["status"] == "finished" && trace["caught_up"] == true
        };
        daemon.traces().iter().filter(read).count() == traces.len()
    });
    (daemon, output)
}

#[test]
fn the_page_allows_nothing_from_outside() {
    let recording = support::Recording::unpack("1.4.7-opencl");
    let (daemon, _output) = watch_finished(&recording.traces);
    let page = support::agent().get(daemon.url("/")).call().unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    let sources = policy.split(';').flat_map(|directive| directive.split_whitespace().skip(1));
    assert!(policy.starts_with("default-src 'none'"));
    assert!(sources.into_iter().all(|source| ["'none'", "'self'", "'script'"].contains(&source)));
}

#[test]
fn every_file_of_the_page_is_served() {
    let recording = support::Recording::unpack("1.4.7-opencl");
    let (daemon, _output) = watch_finished(&recording.traces);
    for file in source("web/page").read_dir().unwrap().map(Result::unwrap) {
        let route = match file.file_name().to_str().unwrap() {
            "index.html" => "/".into(),
            types if types.ends_with(".d.ts") => continue,
            name => format!("/assets/{name}"),
        };
        assert!(
            daemon.get(&route).body == std::fs::read_to_string(file.path()).unwrap(),
            "{route}"
        );
    }
}

/// Runs those of the browser tests whose names match.
fn browse(browser: &str, names: &str, sweep: Option<&Path>) {
    let mut node = clean_command("node");
    node.envs(sweep.map(|folder| ("FXTAIL_SWEEP", folder)));
    node.arg(format!("--test-name-pattern={names}")).arg(source("web/tests/browser.js"));
    let report = node.env("FXTAIL", *FXTAIL).env("FXTAIL_BROWSER", browser).output().unwrap();
    let (text, errors) =
        (String::from_utf8_lossy(&report.stdout), String::from_utf8_lossy(&report.stderr));
    assert!(report.status.success() && !text.contains("# pass 0\n"), "{text}{errors}");
}

#[test]
#[ignore = "needs StarPU, Chromium, Node and `npm ci`"]
fn the_page_works_in_chromium() {
    let sweep = TempDir::new().unwrap();
    for workers in ["1", "2", "6"] {
        for factor in ["3", "6", "12", "24"] {
            support::starpu::run_for_sweep(
                sweep.path(),
                workers,
                factor,
                &["--label", "day=<b>1</b>"],
            );
        }
    }
    browse("chromium", ".", Some(sweep.path()));
}

#[test]
#[ignore = "needs Firefox, Node and `npm ci`"]
fn the_page_works_in_firefox() {
    browse("firefox", "the demo's|by keys alone|drawn as unknown|one picture|its file alone", None);
}
