//! Reading traces: real recordings, other formats and layouts, damage, and any cutting of the input.

#[path = "../support/mod.rs"]
mod support;

mod damage;
mod figures;
mod layouts;
mod properties;
mod recorded;
mod synthetic;

use serde_json::Value;

pub struct Outcome {
    pub succeeded: bool,
    /// The trace's JSON, or null.
    pub figures: Value,
    pub stderr: String,
}

/// Runs `summary --json` on a file named "trace" with these bytes.
pub fn summarise(bytes: &[u8], flags: &[&str]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("trace"), bytes).unwrap();
    let mut command = support::fxtail();
    let output = command
        .current_dir(&folder)
        .args(["summary", "--json", "trace"])
        .args(flags)
        .output()
        .unwrap();
    let json: Value = serde_json::from_slice(&output.stdout).unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    Outcome { succeeded: output.status.success(), figures: json["traces"][0].clone(), stderr }
}

pub fn figures(bytes: &[u8]) -> Value {
    let outcome = summarise(bytes, &[]);
    assert!(outcome.succeeded, "{}", outcome.stderr);
    outcome.figures
}
