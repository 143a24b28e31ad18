//! `compare` on many real runs at once.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use support::starpu::run_for_sweep as run;
use support::{Answer, Daemon, Receiver, source};
use tempfile::TempDir;

use crate::Outcome;

fn files_in(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
#[ignore = "needs StarPU"]
fn a_sweep_is_ranked_with_its_repeats_and_only_the_settings_that_differ() {
    let scratch = TempDir::new().unwrap();
    let (first, second) = (scratch.path().join("first"), scratch.path().join("second"));
    let receiver = Receiver::start(Answer::Status(200), None);
    run(
        &first,
        "1",
        "1",
        &["--label", "note==2+2", "--label", "the-day=1", "--push", &receiver.url()],
    );
    let labels = [("label_note", "=2+2"), ("label_the_day", "1")];
    assert_eq!(receiver.latest().sum("starpu_run_info", &labels), Some(1.0));
    for (output, workers) in [(&first, "1"), (&second, "1"), (&second, "4")] {
        run(output, workers, "4", &["--label", "the-day=1"]);
    }

    let ranked = Outcome::of(&["compare", "--json"], &[scratch.path()]).json();
    assert_eq!(ranked["settings"], json!(["STARPU_NCPU", "argument 2", "note"]));
    let runs = ranked["runs"].as_array().unwrap();
    let row = |run: &Value| json!([run["setup"], run["jobs"].as_array().unwrap().len()]);
    let expected = json!([
        [{"STARPU_NCPU": "4", "argument 2": "4"}, 1],
        [{"STARPU_NCPU": "1", "argument 2": "4"}, 2],
        [{"STARPU_NCPU": "1", "argument 2": "1", "note": "=2+2"}, 1],
    ]);
    assert_eq!(Value::from_iter(runs.iter().map(row)), expected);
    assert!(runs[1]["least_seconds"].as_f64() < runs[1]["most_seconds"].as_f64());
    let headline = ranked["headline"].as_str().unwrap();
    assert!(headline.starts_with("Best: STARPU_NCPU=4, argument 2 4, in "), "{headline}");
    assert!(headline.ends_with("more time. CPU workers number 1, from 4."), "{headline}");

    // As the shell names them with `*/*`, beside files that are no runs.
    std::fs::write(first.join("url-n1-7.txt"), "http://127.0.0.1:1\n").unwrap();
    let all = [files_in(&first), files_in(&second)].concat();
    let text = Outcome::of(&["compare"], &all);
    assert!(
        text.code == Some(0) && text.text.starts_with(headline),
        "{}{}",
        text.text,
        text.errors
    );
    let csv = Outcome::of(&["compare", "--csv"], &all).text;
    let lines: Vec<_> = csv.lines().collect();
    assert!(lines[0].ends_with(",setup.STARPU_NCPU,setup.argument 2,setup.note"), "{csv}");
    assert!(
        lines[1].starts_with(&format!(
            "{},{},",
            runs[0]["id"].as_str().unwrap(),
            runs[0]["seconds"]
        )),
        "{csv}"
    );
    assert!(lines.len() == 4 && lines[3].ends_with(",1,1,'=2+2"), "{csv}");

    // A job's own files, away from its runs' folders.
    let fetched = TempDir::new().unwrap();
    let stem = format!("job-{}.", runs[0]["id"].as_str().unwrap());
    for file in all.iter().filter(|file| file.to_string_lossy().contains(&stem)) {
        std::fs::copy(file, fetched.path().join(file.file_name().unwrap())).unwrap();
    }
    let summary = Outcome::of(&["summary", "--json"], &files_in(fetched.path())).json();
    assert_eq!((summary["jobs"].as_array().unwrap().len(), &summary["errors"]), (1, &json!([])));
    assert_eq!(summary["jobs"][0]["labels"], json!({"the-day": "1"}));
}

#[test]
#[ignore = "needs StarPU"]
fn a_server_that_lets_everybody_in_shows_no_command() {
    let output = TempDir::new().unwrap();
    ["4", "8"].into_iter().for_each(|factor| run(output.path(), "4", factor, &[]));
    let shown = |flags: &[&str]| {
        let open = Daemon::start(Daemon::command("open").args(flags).arg(output.path()));
        let snapshot = open.websocket().receive().unwrap();
        [snapshot["jobs"][0]["setup"]["command"][1].clone(), snapshot["sweep"]["settings"].clone()]
    };
    assert_eq!(shown(&[]), [json!("locks"), json!(["argument 2"])]);
    assert_eq!(shown(&["--all-users"]), [Value::Null, Value::Null]);
}

#[test]
fn traces_alone_are_told_apart_by_their_workers_and_a_dead_run_is_not_ranked() {
    let recording = |name| source(format!("tests/diagnoses/recordings/{name}.xz"));
    let paths = ["shape_tree_on1", "hang_tag", "shape_tree_on8", "shape_tree_on2"].map(recording);
    let ranked = Outcome::of(&["compare", "--json"], &paths).json();
    let rows = ranked["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| json!([run["setup"]["CPU workers"], run["shortfall"]]));
    assert_eq!(
        Value::from_iter(rows),
        json!([["8", null], ["2", null], ["1", null], [null, "did not end cleanly"]])
    );
    let alone = Outcome::of(&["compare"], &paths[..1]);
    assert!(alone.code == Some(1) && alone.errors.contains("only one job"), "{}", alone.errors);
}

#[test]
fn a_large_change_in_a_names_total_is_no_noise() {
    let trace =
        |name| source(format!("tests/diagnoses/applications/tbfmm-{name}/prof_file_user_0.xz"));
    let found =
        Outcome::of(&["compare", "--json"], &["commute-chain", "block16"].map(trace)).json();
    for name in ["M2L-IN", "P2P"] {
        let change = found["changes"].as_array().unwrap().iter().find(|it| it["name"] == name);
        assert_eq!(change.unwrap()["is_noise"], false, "{name}");
    }
}
