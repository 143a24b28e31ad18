//! Each diagnosis has a job that raises it, and healthy jobs raise none.

mod account;
mod applications;
mod live;
mod ranks;
mod recorded;
mod twins;

use std::path::PathBuf;

use serde_json::Value;
use support::{fxtail, source, stdout_of};

/// The recording of this name, or those of its ranks.
fn sick(name: &str) -> Vec<PathBuf> {
    let path = |stem: String| source(format!("tests/diagnoses/recordings/{stem}.xz"));
    let ranks = (0..).map(|rank| path(format!("{name}_{rank}"))).take_while(|it| it.exists());
    Some(path(name.into())).filter(|it| it.exists()).into_iter().chain(ranks).collect()
}

fn summary_of(name: &str) -> Value {
    serde_json::from_str(&stdout_of(fxtail().args(["summary", "--json"]).args(sick(name)))).unwrap()
}

fn job_of(name: &str) -> Value {
    summary_of(name)["jobs"][0].take()
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
