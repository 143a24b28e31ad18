//! The dashboards follow the rules of grafana/dashboard-linter, and Grafana's schema.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use support::{clean_command, source, stdout_of};

pub fn files() -> [PathBuf; 3] {
    ["cluster", "daemon", "job"]
        .map(|name| source(format!("dashboards/grafana/fxtail-{name}.json")))
}

pub fn read(file: &PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn panels(dashboard: &Value) -> impl Iterator<Item = &Value> {
    list(&dashboard["panels"]).iter().filter(|panel| panel["type"] != "row")
}

pub fn queries(panel: &Value) -> impl Iterator<Item = &str> {
    list(&panel["targets"]).iter().map(|target| target["expr"].as_str().unwrap())
}

#[test]
fn dashboards_can_be_provisioned_anywhere() {
    for file in files() {
        let dashboard = read(&file);
        assert_eq!(dashboard["uid"], file.file_stem().unwrap().to_str().unwrap());
        assert!(dashboard.get("__inputs").is_none());
        assert_eq!(dashboard["editable"], false);
        let variables = list(&dashboard["templating"]["list"]);
        assert_eq!(variables[0]["name"], "datasource");
        assert_eq!(variables[0]["label"], "Data source");
        assert_eq!(variables[0]["query"], "prometheus");
        for variable in &variables[1..] {
            assert_eq!(variable["type"], "query");
            assert_eq!(variable["datasource"]["uid"], "${datasource}");
            assert_eq!(variable["refresh"], 2, "variables reload when the time range changes");
        }
        for (variable, label) in variables[1..3].iter().zip(["Job", "Instance"]) {
            assert_eq!(variable["name"], label.to_lowercase());
            assert_eq!(variable["label"], label);
            assert_eq!(variable["multi"], true);
            assert_eq!(variable["allValue"], ".+");
        }
    }
}

#[test]
fn every_panel_says_what_it_shows() {
    let units = ["none", "short", "s", "bytes", "Bps", "ops", "flops", "percentunit"];
    for dashboard in files().iter().map(read) {
        let mut titles = BTreeSet::new();
        for panel in panels(&dashboard) {
            let title = panel["title"].as_str().unwrap();
            assert!(!title.is_empty() && titles.insert(title), "{title}");
            assert!(panel["description"].as_str().unwrap().ends_with('.'), "{title}");
            assert!(units.contains(&panel["fieldConfig"]["defaults"]["unit"].as_str().unwrap()));
            assert_eq!(panel["datasource"]["uid"], "${datasource}", "{title}");
            assert!(queries(panel).count() > 0, "{title}");
        }
    }
}

#[test]
fn every_selector_is_scoped_and_every_rate_follows_the_zoom() {
    for dashboard in files().iter().map(read) {
        for query in panels(&dashboard).flat_map(queries) {
            let words = query.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let is_metric = |word: &&str| {
                *word == "up" || word.starts_with("fxtail_") || word.starts_with("starpu_")
            };
            let metrics = words.filter(is_metric).filter(|&word| word != "starpu_job");
            let scoped = query.matches(r#"{job=~"$job", instance=~"$instance""#).count();
            assert_eq!(metrics.count(), scoped, "{query}");
            assert_eq!(query.matches("rate(").count(), query.matches("[$__rate_interval]").count());
        }
    }
}

/// dashboard-linter wants a rate of every counter. A run's totals are meant as they are.
#[test]
fn counters_are_shown_raw_only_as_totals_of_a_run() {
    let mut raw = BTreeSet::new();
    for dashboard in files().iter().map(read) {
        for panel in panels(&dashboard) {
            let is_raw = |query: &str| {
                let mut rests = query.split("_total{").skip(1);
                rests.any(|rest| !rest.split_once('}').unwrap().1.starts_with('['))
            };
            raw.extend(queries(panel).any(is_raw).then(|| panel["title"].to_string()));
        }
    }
    let exclusions = std::fs::read_to_string(source("dashboards/grafana/.lint")).unwrap();
    let excluded = exclusions.lines().filter_map(|line| Some(line.split_once("panel: ")?.1.into()));
    assert_eq!(raw, excluded.collect());
}

#[test]
#[ignore = "needs Node.js"]
fn the_files_are_what_their_source_gives() {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(clean_command("node").arg(source("web/dashboards/build.js")).arg(folder.path()));
    for file in files() {
        let built = read(&folder.path().join(file.file_name().unwrap()));
        assert!(
            built == read(&file),
            "{file:?} is out of date: run `npm --prefix web run dashboards`"
        );
    }
}

#[test]
#[ignore = "needs Node.js and `npm ci`"]
fn grafanas_schema_accepts_the_files_and_not_a_spoilt_one() {
    let mut spoilt = read(&files()[0]);
    spoilt["panels"][0]["options"]["colorMode"] = "plaid".into();
    spoilt["panels"][1]["gridPosition"] = 1.into();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, spoilt.to_string()).unwrap();

    let mut check = clean_command("node");
    check.arg(source("web/dashboards/check-schema.js")).args(files()).arg(file.path());
    let complaints = String::from_utf8(check.output().unwrap().stderr).unwrap();
    let is_of_spoilt = |line: &str| line.starts_with(file.path().to_str().unwrap());
    assert!(complaints.lines().all(is_of_spoilt), "{complaints}");
    assert!(complaints.contains("colorMode") && complaints.contains("additional"), "{complaints}");
}
