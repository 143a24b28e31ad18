//! Reading traces: real recordings, other formats and layouts, damage, and any cutting of the input.

mod damage;
mod figures;
mod late_records;
mod layouts;
mod memory;
mod messages;
mod names;
mod pauses;
mod properties;
mod ranges;
mod recorded;
mod releases;
mod runs;

use fxtail::fuzzing::Plan;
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

/// Runs `convert` on these traces, and gives the folder of its outputs and how it ended.
pub fn convert(traces: &[Vec<u8>], flags: &[&str]) -> (tempfile::TempDir, std::process::Output) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = support::fxtail();
    command.current_dir(&folder).arg("convert").args(flags);
    for (index, bytes) in traces.iter().enumerate() {
        let name = format!("input{index}");
        std::fs::write(folder.path().join(&name), bytes).unwrap();
        command.args(["-i", &name]);
    }
    let output = command.output().unwrap();
    (folder, output)
}

pub fn figures(bytes: &[u8]) -> Value {
    let outcome = summarise(bytes, &[]);
    assert!(outcome.succeeded, "{}", outcome.stderr);
    outcome.figures
}

/// The final figures that a daemon would have.
pub fn figures_by(plan: &Plan, bytes: &[u8]) -> Value {
    serde_json::from_str::<Value>(&plan.decode(bytes).unwrap().figures).unwrap()[1].take()
}

/// The bytes of a file of tests/recordings/special, such as "starpu-1.1".
pub fn special(name: &str) -> Vec<u8> {
    support::unxz(&support::recordings().join(format!("special/{name}.xz")))
}

#[track_caller]
pub fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    let is_near = found.as_f64().is_some_and(|found| (found - expected).abs() <= tolerance);
    assert!(is_near, "{found}, and not {expected}");
}
