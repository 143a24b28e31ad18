//! What is said of real applications, against what is known to be true of them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use support::scene::Scene;
use support::{fxtail, source};

use crate::number;

pub fn application(name: &str) -> PathBuf {
    source("tests/diagnoses/applications").join(name)
}

pub fn applications() -> Vec<PathBuf> {
    let entries = application("").read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|path| path.is_dir()).collect()
}

/// A new folder with the traces and tail files of a recording.
pub fn unpacked(folder: &Path, scene: &Scene) -> PathBuf {
    let traces = scene.path("traces");
    std::fs::create_dir(&traces).unwrap();
    for file in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if file.extension() == Some("xz".as_ref()) && !file.ends_with("reference.paje.xz") {
            std::fs::write(traces.join(file.file_stem().unwrap()), support::unxz(&file)).unwrap();
        }
    }
    traces
}

fn summary(folder: &Path, flags: &[&str]) -> String {
    let scene = Scene::new();
    std::fs::write(scene.path("config"), "[diagnoses]\nstalled_after = '8s'\n").unwrap();
    let mut command = fxtail();
    command.current_dir(unpacked(folder, &scene)).args(["summary", ".", "--config", "../config"]);
    String::from_utf8(command.args(flags).output().unwrap().stdout).unwrap()
}

pub fn figures(path: &Path) -> Value {
    serde_json::from_str(&summary(path, &["--json"])).unwrap()
}

/// Read a new text as that application's author would, against README.md, before you commit it.
#[test]
fn each_gets_the_whole_text_that_is_committed_beside_it() {
    for folder in applications() {
        let (text, file) = (summary(&folder, &[]), folder.join("summary.txt"));
        if std::env::var_os("FXTAIL_BLESS").is_some() {
            std::fs::write(&file, &text).unwrap();
        }
        let committed = std::fs::read_to_string(&file).unwrap();
        assert!(
            text == committed,
            "{file:?} differs; if that is meant, set FXTAIL_BLESS=1:\n{text}"
        );
    }
}

#[test]
fn each_gets_what_is_true_of_it_and_none_of_what_is_false() {
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("chameleon-default-untraced", &["The program kept tracing off"], &[]),
        (
            "chameleon-four-tile-sizes",
            &["for 1.3 s: 2600 tasks", "for 1.1 s: 4 tasks", "In the phase from 5.2 s"],
            &["took 254"],
        ),
        (
            "chameleon-getrf-iterations",
            &["163.1 ms of computation"],
            &["An iteration", "starpu_mpi_"],
        ),
        ("chameleon-mpi-1x4", &["rank 1 holds the others up: it has more work"], &["larger tasks"]),
        ("chameleon-mpi-2x1-chain", &["88% busy", "is healthy"], &["The chain", "the earliest"]),
        ("chameleon-mpi-2x2", &["the job's workers lost 40%"], &["and 3 more", "See whether"]),
        (
            "chameleon-mpi-hang",
            &["it waits for an MPI message"],
            &["never submitted", "larger tasks"],
        ),
        ("chameleon-pause-hang", &["starpu_pause", "STARPU_LIMIT_MAX_SUBMITTED_TASKS."], &[]),
        ("chameleon-pause-hang-untraced", &["no thread has worked for 30.1 s"], &[]),
        (
            "chameleon-potrf-healthy",
            &[
                "914.3 ms of computation, 9.1 s with tracing off",
                "98% busy\n",
                "The run is healthy",
            ],
            &["shutdown", "The chain", "the earliest"],
        ),
        ("ending-judged", &["62% busy"], &["Workers lost", "waited for tasks"]),
        ("nested-iterations", &["An inner iteration takes 363.1 ms"], &[]),
        (
            "opencl-slow-submitter",
            &["GPUs lost 78% of their time waiting for the application"],
            &["in the runtime"],
        ),
        (
            "pastix-double-abort",
            &["while task \"cblk_dpotrfsp1d_panel\" was running", "212 submitted"],
            &["0 tasks"],
        ),
        (
            "pastix-double-abort-repaired",
            &["cblk_dpotrfsp1d_panel on"],
            &["Workers lost", "would save"],
        ),
        ("pastix-flush-outlier", &["while FxT wrote the trace"], &["task took", "larger tasks"]),
        (
            "pastix-healthy",
            &["the measurement is most of the loss", "for 81.6 ms", "for 99.7 ms"],
            &["further ahead"],
        ),
        ("slow-worker-dated-late", &["is healthy"], &["as long as its peers"]),
        ("starpu-cholesky-flops", &["16.1 GFlop/s", "94% busy"], &["declares its flops", "peers"]),
        ("start-up-in-busy-share", &["6.3 s before the first task", "90% busy"], &[]),
        ("tbfmm-arbiter-healthy", &["only faster tasks"], &["Workers lost", "The chain"]),
        (
            "tbfmm-commute-chain",
            &["78% in \"M2L-IN\"", "Split the data into more blocks"],
            &["priority", "out of the loop", "waiting for a worker"],
        ),
        ("tbfmm-commute-locks", &["locks on data (36%)", "arbiter"], &["use STARPU_COMMUTE"]),
        ("tbfmm-segv", &["M2L on CPU1"], &["priority", "would save"]),
    ];
    for (name, true_parts, false_parts) in cases.iter().copied() {
        let text = summary(&application(name), &[]);
        for part in true_parts {
            assert!(text.contains(part), "{name} lacks {part:?}:\n{text}");
        }
        for part in false_parts {
            assert!(!text.contains(part), "{name} has {part:?}:\n{text}");
        }
    }
}

/// By the program's own timer, its 6 iterations take 0.183 s.
#[test]
fn iterations_that_overlap_share_the_time() {
    let all = figures(&application("chameleon-getrf-iterations"));
    let iterations = &all["traces"][0]["iterations"];
    assert!((0.02..0.031).contains(&number(&iterations["mean_seconds"])), "{iterations}");
    assert_eq!(iterations["drift"], json!(null));
}

#[test]
fn compare_names_the_tasks_that_smaller_blocks_have_cured() {
    let [before, after] = ["tbfmm-commute-chain", "tbfmm-block16"].map(application);
    let text = support::stdout_of(fxtail().arg("compare").args([before, after]));
    let line = text.lines().find(|line| line.contains("M2L-IN"));
    assert!(line.is_some_and(|line| line.contains("6.0 s")), "{text}");
}
