//! What the integration tests and the benchmarks share: the binary, recordings, real StarPU jobs and outside tools.

#![allow(clippy::new_without_default, clippy::len_without_is_empty, reason = "no public API")]

pub mod account;
mod daemon;
pub mod edits;
mod http;
pub mod made_up;
mod metrics;
mod process;
mod prometheus;
mod receiver;
mod recordings;
pub mod records;
pub mod scene;
pub mod site;
pub mod starpu;
pub mod synthetic;
pub mod tail_file;
pub mod trace;
pub mod views;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use daemon::{Daemon, Socket};
pub use http::{Response, agent, get, get_with};
pub use metrics::{Metrics, Sample};
pub use process::{Process, clean_command, stdout_of};
pub use prometheus::{Prometheus, query, wait_for_query};
pub use receiver::{Answer, Receiver};
pub use recordings::{Recording, damaged, recording_names, recordings, unxz};

/// The longest that a test waits for anything. Only a failing test waits that long.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// Cargo's folder for this profile. Tests and benchmarks lie in its `deps`.
static BUILD_FOLDER: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::current_exe().unwrap().ancestors().nth(2).unwrap().into());

/// The path of the built binary.
pub static FXTAIL: LazyLock<&str> =
    LazyLock::new(|| BUILD_FOLDER.join("fxtail").to_str().unwrap().to_owned().leak());

/// Cargo's folder for the files of tests, which outlast a run.
fn scratch_folder() -> PathBuf {
    BUILD_FOLDER.with_file_name("tmp")
}

/// A path in the source tree.
pub fn source(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// The lines of each shell block in a section of a page of docs/.
pub fn commands_in(page: &str, heading: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(source("docs").join(page)).unwrap();
    let section = text.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let blocks = section.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.map(|block| block.lines().map(String::from).collect()).collect()
}

/// The built binary, out of reach of the developer's own settings.
pub fn fxtail() -> Command {
    clean_command(*FXTAIL)
}

/// Polls until `probe` gives a value, and fails the test at the deadline.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(probe) {
        Some(value) => value,
        None => panic!("gave up waiting for {what}"),
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let value = probe();
        if value.is_some() || start.elapsed() > DEADLINE {
            return value;
        }
        let pause = start.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(100)));
    }
}

/// What `pj_dump` makes of a Paje file as it is, unsorted. Fails the test if it refuses.
#[track_caller]
pub fn pj_dump(paje: &Path) -> String {
    stdout_of(clean_command("pj_dump").arg("--user-defined").arg(paje))
}

/// Where scripts/install-test-tools puts what it installs.
pub fn tool_cache() -> PathBuf {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let user_cache = variable("XDG_CACHE_HOME").or(variable("HOME").map(|it| it.join(".cache")));
    variable("FXTAIL_TEST_CACHE").or(user_cache.map(|it| it.join("fxtail-tests"))).unwrap()
}
