//! Each diagnosis has a job that raises it, and healthy jobs raise none.

mod account;
mod applications;
mod live;
mod ranks;
mod recorded;
mod twins;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use support::scene::Scene;
use support::{fxtail, source, stdout_of, unxz};

/// The recording of this name, or those of its ranks.
fn sick(name: &str) -> Vec<PathBuf> {
    let path = |stem: String| source(format!("tests/diagnoses/recordings/{stem}.xz"));
    let ranks = (0..).map(|rank| path(format!("{name}_{rank}"))).take_while(|it| it.exists());
    Some(path(name.into())).filter(|it| it.exists()).into_iter().chain(ranks).collect()
}

fn summary_of(name: &str) -> Value {
    summary_with(name, "")
}

/// A recording that has a tail file is read through that, for the sake of its threads.
fn summary_with(name: &str, config: &str) -> Value {
    let scene = Scene::new();
    fs::write(scene.path("config"), config).unwrap();
    let mut traces = sick(name);
    if let Some(tail) = sick(&format!("{name}.tail")).pop() {
        fs::write(scene.path("prof_file__0"), unxz(&traces[0])).unwrap();
        fs::write(scene.path("tail"), unxz(&tail)).unwrap();
        traces = vec![scene.path("tail")];
    }
    let mut summary = fxtail();
    summary.args(["summary", "--json", "--config"]).arg(scene.path("config")).args(traces);
    serde_json::from_str(&stdout_of(&mut summary)).unwrap()
}

fn job_of(name: &str) -> Value {
    summary_of(name)["jobs"][0].take()
}

/// The recorded hangs last only a few seconds.
fn impatient_job_of(name: &str) -> Value {
    let config = "[diagnoses]\nstalled_after = '1s'\nstuck_after = '1s'\nworking_after = '2s'\n";
    summary_with(name, config)["jobs"][0].take()
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
