//! The tables, as pyarrow and DuckDB read them, against `summary`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use support::{clean_command, fxtail, recordings, source, stdout_of};
use tempfile::TempDir;

/// By rank and name.
type Sums = BTreeMap<(u64, String), f64>;

fn traces_in(folder: &Path) -> Vec<PathBuf> {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|file| file.file_name().unwrap().to_string_lossy().starts_with("prof_file"))
        .collect()
}

fn of_rows(rows: &Value, column: usize) -> Sums {
    let sum = |row: &Value| {
        ((row[0].as_u64().unwrap(), row[1].as_str().unwrap().into()), row[column].as_f64().unwrap())
    };
    rows.as_array().unwrap().iter().map(sum).filter(|(_, sum)| *sum != 0.0).collect()
}

fn of_runs(runs: &[Value], amounts: impl Fn(&Value) -> Vec<(String, Value)>) -> Sums {
    let mut sums = Sums::new();
    for run in runs {
        for (name, amount) in amounts(run) {
            *sums.entry((run["rank"].as_u64().unwrap_or(0), name)).or_default() +=
                amount.as_f64().unwrap();
        }
    }
    sums.retain(|_, sum| *sum != 0.0);
    sums
}

#[track_caller]
fn assert_same_sums(folder: &Path, ours: &Value, runs: &[Value]) {
    let members = |key: &'static str| {
        move |run: &Value| Vec::from_iter(run[key].as_object().cloned().unwrap_or_default())
    };
    let tasks = |key: &'static str| {
        move |run: &Value| {
            let groups = run["task_details"].as_array().unwrap().iter();
            groups
                .map(|group| (group["name"].as_str().unwrap().into(), group[key].clone()))
                .collect()
        }
    };
    for (table, column, expected) in [
        ("tasks", 2, of_runs(runs, tasks("count"))),
        ("tasks", 3, of_runs(runs, tasks("seconds"))),
        ("workers", 2, of_runs(runs, members("workers"))),
        ("transfers", 2, of_runs(runs, members("transfer_bytes"))),
        ("messages", 2, of_runs(runs, members("mpi_sent_bytes"))),
    ] {
        let found = of_rows(&ours[table], column);
        assert!(found.keys().eq(expected.keys()), "{folder:?}: {found:?} against {expected:?}");
        // The ranks' clocks are stretched a little to agree.
        let tolerance = if (table, column) == ("tasks", 3) { 1e-4 } else { 0.0 };
        for (key, sum) in expected {
            assert!(
                (found[&key] - sum).abs() <= sum * tolerance,
                "{folder:?}: {table} {key:?}: {} against {sum}",
                found[&key]
            );
        }
    }
    for key in ["tasks_without_worker", "repeated_data", "unknown_data"] {
        assert_eq!(ours[key], json!([[0]]), "{folder:?}: {key}");
    }
}

#[test]
#[ignore = "needs pyarrow and DuckDB"]
fn every_recordings_tables_load_and_add_up_to_its_summary() {
    let parents = [recordings(), source("tests/diagnoses/applications")];
    let folders = parents.iter().flat_map(|it| it.read_dir().unwrap()).map(|it| it.unwrap().path());
    let folders: Vec<_> = folders.filter(|it| it.is_dir() && !traces_in(it).is_empty()).collect();
    let output = TempDir::new().unwrap();
    let mut python = clean_command(support::tool_cache().join("python/bin/python"));
    python.arg(source("tests/convert/tables.py"));
    for folder in &folders {
        let target = output.path().join(folder.file_name().unwrap());
        let mut convert = fxtail();
        stdout_of(
            convert
                .args(["convert", "--only", "csv,parquet", "-d"])
                .arg(&target)
                .arg("-i")
                .args(traces_in(folder)),
        );
        assert_eq!(target.read_dir().unwrap().count(), 1);
        python.arg(target.join("tables"));
    }
    let lines = stdout_of(&mut python);
    assert_eq!(lines.lines().count(), folders.len());
    for (folder, line) in folders.iter().zip(lines.lines()) {
        let ours: Value = serde_json::from_str(line).unwrap();
        let summary = stdout_of(fxtail().args(["summary", "--json"]).args(traces_in(folder)));
        let summary: Value = serde_json::from_str(&summary).unwrap();
        assert_same_sums(folder, &ours, summary["traces"].as_array().unwrap());
        if folder.ends_with("1.4.7-mpi-cholesky") {
            let is_positive = |key: &str| ours[key][0][0].as_u64() > Some(0);
            assert!(is_positive("received") && is_positive("dependencies"), "{ours}");
            assert!(ours["traffic_by_tile"].as_array().unwrap().len() > 1, "{ours}");
        }
    }
    assert!(folders.iter().any(|folder| folder.ends_with("1.4.7-mpi-cholesky")));
}

#[test]
fn a_name_is_no_formula_in_a_spreadsheet() {
    let mut trace = support::synthetic::Trace::new();
    trace.worker(0x100, 0, true);
    for (job, name) in (1..).zip(["=1+1", "@x", "-2", "'a", "a,\"b\""]) {
        trace.at(job).submit(job).start(job, 0, name).end(job, 0);
    }
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("trace"), trace.bytes()).unwrap();
    stdout_of(fxtail().current_dir(&folder).args(["convert", "--only", "csv", "-i", "trace"]));
    let mut tasks = csv::Reader::from_path(folder.path().join("tables/tasks.csv")).unwrap();
    let names = tasks.records().map(|row| row.unwrap()[2].to_owned());
    assert_eq!(Vec::from_iter(names), ["'=1+1", "'@x", "-2", "''a", "a,\"b\""]);
}
