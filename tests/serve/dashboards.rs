//! The dashboards' queries and the rules, in a real Prometheus.

use std::io::Write;
use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::dashboard_rules::{files, list, panels, queries, read};
use crate::setup::Setup;
use support::{Daemon, Prometheus, Recording, clean_command, source, starpu, stdout_of};

fn text_of(path: &str) -> String {
    std::fs::read_to_string(source(path)).unwrap()
}

/// The values that follow a key in a file of rules.
fn values<'a>(rules: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    rules.lines().filter_map(move |line| Some(line.split_once(key)?.1))
}

#[test]
#[ignore = "needs promtool"]
fn each_alert_has_a_firing_and_a_quiet_case() {
    let promtool = |arguments: [&str; 3]| {
        stdout_of(clean_command("promtool").current_dir(source("")).args(arguments))
    };
    promtool(["check", "config", "dashboards/prometheus/prometheus.yml"]);
    promtool(["test", "rules", "tests/serve/alerts.test.yml"]);
    let cases = text_of("tests/serve/alerts.test.yml");
    for alert in values(&text_of("dashboards/prometheus/alerts.yml"), "- alert: ") {
        assert!(cases.contains(&format!("- alertname: {alert}\n")), "{alert} never fires");
        assert!(cases.contains(&format!("{{ alertname: {alert},")), "{alert} is never quiet");
    }
}

/// A query as Grafana sends it, with one job chosen and "All" for the rest.
pub fn expand(query: &str, job: &str) -> String {
    let all =
        ["$job", "$instance", "$trace"].iter().fold(query.to_owned(), |q, v| q.replace(v, ".+"));
    let all = all.replace("$user", ".*").replace("$hpc_job", ".*").replace("$__range", "30m");
    all.replace("$starpu_job", job).replace("$__rate_interval", "5m")
}

/// A finished recording has no time left, no time limit and no growing trace.
fn needs_a_live_job(query: &str) -> bool {
    let metrics = ["_remaining_", "_progress_", "_time_limit_", "_full_in_"];
    metrics.iter().any(|metric| query.contains(metric))
}

/// Only a job's `run` tells how it has ended.
pub fn needs_a_verdict(query: &str) -> bool {
    query.contains("starpu_job_ending")
}

/// Each of the two nodes has only some of the job's ranks.
fn needs_all_ranks(query: &str) -> bool {
    query.contains("starpu_job_efficiency_ratio")
}

/// A scrape times out at its interval, so that is long enough for a debug build on a busy machine.
fn with_the_rules(targets: &[SocketAddr]) -> Prometheus {
    let rules = ["rules", "alerts"].map(|name| source(format!("dashboards/prometheus/{name}.yml")));
    let config = json!({
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": rules,
        "scrape_configs": [{"job_name": "fxtail", "static_configs": [{"targets": targets}]}],
    });
    Prometheus::with_config(&config.to_string())
}

pub fn panel_query(dashboard: &Value, title: &str, index: usize, job: &str) -> String {
    let panel = panels(dashboard).find(|panel| panel["title"] == title).unwrap();
    expand(queries(panel).nth(index).unwrap(), job)
}

#[test]
#[ignore = "needs Prometheus"]
fn every_query_gives_data_from_two_nodes_with_an_mpi_job_and_a_gpu_job() {
    let [mpi, gpus] = ["1.4.7-mpi-cholesky", "1.4.7-simulated-gpus"].map(Recording::unpack);
    let traces: Vec<_> = mpi.traces.iter().chain(&gpus.traces).collect();
    let contents: Vec<_> = traces.iter().map(|trace| std::fs::read(trace).unwrap()).collect();
    for (trace, bytes) in traces.iter().zip(&contents) {
        std::fs::write(trace, &bytes[..bytes.len() / 2]).unwrap();
    }
    // Each trace grows in bursts, as FxT's do.
    let grow_to = |tenths: usize| {
        for (trace, bytes) in traces.iter().zip(&contents) {
            let mut file = std::fs::OpenOptions::new().append(true).open(trace).unwrap();
            let written = file.metadata().unwrap().len() as usize;
            file.write_all(&bytes[written..bytes.len() * tenths / 10]).unwrap();
        }
    };
    let nodes = [&traces[..2], &traces[2..]].map(|traces| {
        let setup = Setup::new("[watch]\nstale_after = '1h'");
        (Daemon::start(setup.command("127.0.0.1:0").args(traces)), setup)
    });
    let prometheus = with_the_rules(&nodes.each_ref().map(|(daemon, _)| daemon.address));
    prometheus.wait_for("count(starpu_run_info) == 5");
    grow_to(9);
    prometheus.wait_for("count(rate(starpu_trace_seconds_total[5m]) > 0) == 5");
    for rule in values(&text_of("dashboards/prometheus/rules.yml"), "- record: ") {
        if !needs_a_live_job(rule) {
            prometheus.wait_for(rule);
        }
    }
    let job_of = |ranks| {
        let jobs = prometheus.wait_for(&format!("starpu_job:starpu_run_info:count == {ranks}"));
        jobs[0].labels["starpu_job"].clone()
    };
    let jobs = [job_of(4), job_of(1)];
    grow_to(10);
    prometheus.wait_for("sum(starpu_trace_status{status='finished'}) == 5");

    let [cluster, daemon, job] = files().each_ref().map(read);
    for dashboard in [&cluster, &daemon, &job] {
        for variable in &list(&dashboard["templating"]["list"])[1..] {
            let query = variable["query"].as_str().unwrap().strip_prefix("label_values(").unwrap();
            let (series, label) = query.strip_suffix(')').unwrap().rsplit_once(", ").unwrap();
            let found = prometheus.query(&expand(series, &jobs[0]));
            // These recordings are of no batch job.
            assert!(found[0].labels.contains_key(label) || label == "hpc_job", "{query}");
        }
        for panel in panels(dashboard) {
            let is_share = panel["fieldConfig"]["defaults"]["unit"] == "percentunit";
            let needs = [needs_a_live_job, needs_a_verdict, needs_all_ranks];
            for query in queries(panel).filter(|query| !needs.iter().any(|it| it(query))) {
                let samples = jobs.iter().flat_map(|job| prometheus.query(&expand(query, job)));
                let figures: Vec<_> = samples.map(|s| s.value).filter(|v| !v.is_nan()).collect();
                assert!(!figures.is_empty(), "no data for {}: {query}", panel["title"]);
                // These stand for an order, or for "none" by -1.
                let is_signed = query.contains("bottomk") || query.contains("culprit_rank");
                let most = if is_share && dashboard != &daemon { 1.001 } else { f64::MAX };
                assert!(
                    figures.iter().all(|&v| (0.0..=most).contains(&v) || is_signed),
                    "{}: {figures:?}",
                    panel["title"]
                );
            }
        }
    }

    let expected = mpi.expected();
    let tasks =
        list(&expected["traces"]).iter().map(|rank| rank["tasks_executed"].as_f64().unwrap());
    let figure = |title| prometheus.query(&panel_query(&job, title, 0, &jobs[0]))[0].value;
    assert_eq!(figure("Tasks done"), tasks.sum::<f64>());
    assert_eq!((figure("Processes"), figure("Condition")), (4.0, 0.0));
    assert_eq!(prometheus.query(&panel_query(&job, "Busy share by rank", 0, &jobs[0])).len(), 4);
    assert_eq!(prometheus.query(&panel_query(&cluster, "Jobs, worst first", 0, "")).len(), 2);
    let workers = prometheus.query(&panel_query(&job, "Busy share by worker", 0, &jobs[1]));
    let names: Vec<_> = workers.iter().map(|row| row.labels["worker"].as_str()).collect();
    assert!(names.contains(&"CPU0002") && names.contains(&"CUDA0001_0"), "{names:?}");
    let failures = support::get(&format!("{}/api/v1/rules", prometheus.url)).body;
    assert!(!failures.contains("\"health\":\"err\""), "{failures}");
}

#[test]
#[ignore = "needs StarPU and Prometheus"]
fn a_job_under_run_gives_its_time_left_and_warns_that_it_will_miss_its_limit() {
    let folder = tempfile::tempdir().unwrap();
    let limit = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 30;
    let mut command = Daemon::command("run");
    starpu::environment(&mut command).current_dir(&folder).env("TMPDIR", folder.path());
    command.env("SLURM_JOB_ID", "7").env("SLURM_JOB_END_TIME", limit.to_string());
    // These 11,480 tasks would take some minutes.
    command.arg("--").arg(starpu::program("cholesky")).args(["40", "50000"]);
    let run = Daemon::start(&mut command);
    let prometheus = with_the_rules(&[run.address]);

    prometheus.wait_for("ALERTS{alertname='StarpuJobWillMissTimeLimit'}");
    assert_eq!(prometheus.query("starpu_time_limit_timestamp_seconds")[0].value, limit as f64);
    prometheus.wait_for(
        "starpu_remaining_low_seconds <= starpu_remaining_seconds <= starpu_remaining_high_seconds",
    );
    let records = text_of("dashboards/prometheus/rules.yml");
    let boards = files().each_ref().map(read);
    let all =
        boards.iter().flat_map(panels).flat_map(queries).chain(values(&records, "- record: "));
    for query in all.filter(|query| needs_a_live_job(query)) {
        prometheus.wait_for(&expand(query, ".+"));
    }
}

#[test]
#[ignore = "needs promtool"]
fn the_table_of_jobs_shows_each_in_its_worst_condition() {
    // A job, the status and diagnosis of its second rank, and what the table must say.
    let cases = [
        ("well", "running", None, "Healthy"),
        ("slow", "running", Some("imbalance"), "Slow"),
        ("silent", "stale", Some("imbalance"), "Stale"),
        ("old", "running", None, "Stale"),
        ("hung", "running", Some("stalled"), "No progress"),
        ("killed", "aborted", Some("stuck_task"), "Aborted"),
    ];
    let cluster = read(&files()[0]);
    let table = panels(&cluster).find(|panel| panel["type"] == "table").unwrap();
    let words = table.pointer("/fieldConfig/overrides/0/properties/1/value/0/options").unwrap();
    let (mut inputs, mut expected) = (Vec::new(), Vec::new());
    for (job, status, diagnosis, word) in cases {
        for (rank, status, diagnosis) in [(0, "running", None), (1, status, diagnosis)] {
            let run = format!("job='fxtail', instance='node{rank}', trace='{job}'");
            let known_until = if (job, rank) == ("old", 1) { "-3600" } else { "0" };
            let series = format!("starpu_trace_timestamp_seconds{{{run}}}");
            inputs.push(json!({"series": series, "values": known_until}));
            let mut add = |metric: &str, label: &str, value: &str, holds: bool| {
                let series = format!("{metric}{{{run}, {label}='{value}'}}");
                inputs.push(json!({"series": series, "values": u8::from(holds).to_string()}));
            };
            add("starpu_run_info", &format!("run='d-{job}-{rank}', starpu_job"), job, true);
            for known in ["running", "stale", "aborted"] {
                add("starpu_trace_status", "status", known, known == status);
            }
            for known in ["imbalance", "stalled", "stuck_task"] {
                add("starpu_diagnosis", "name", known, Some(known) == diagnosis);
            }
        }
        let value = words.as_object().unwrap().iter().find(|(_, shown)| shown["text"] == word);
        let value: u32 = value.unwrap().0.parse().unwrap();
        expected.push(json!({"labels": format!("{{starpu_job='{job}'}}"), "value": value}));
    }
    let query = panel_query(&cluster, "Jobs, worst first", 0, "");
    check(&inputs, json!([{"expr": query, "eval_time": "0m", "exp_samples": expected}]));
}

/// Has promtool evaluate queries on series that have a value each minute.
#[track_caller]
fn check(inputs: &[Value], checks: Value) {
    let case = json!({"interval": "1m", "input_series": inputs, "promql_expr_test": checks});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        json!({"rule_files": [source("dashboards/prometheus/rules.yml")], "tests": [case]})
            .to_string(),
    )
    .unwrap();
    stdout_of(clean_command("promtool").args(["test", "rules"]).arg(file.path()));
}

fn series(name: &str, labels: &str, values: &str) -> Value {
    json!({"series": format!("{name}{{job='nodes', instance='n1', {labels}}}"), "values": values})
}

/// A check that a panel with one figure has this value, twenty minutes in.
fn shows(dashboard: &Value, title: &str, value: f64) -> Value {
    let query = format!("sum({})", panel_query(dashboard, title, 0, "7"));
    json!({"expr": query, "eval_time": "20m", "exp_samples": [{"labels": "{}", "value": value}]})
}

#[test]
#[ignore = "needs promtool"]
fn the_boards_have_figures_when_all_daemons_are_down_or_no_job_runs() {
    let [cluster, daemon, _] = files().each_ref().map(read);
    let down = [series("up", "", "1x5 0x20"), series("fxtail_build_info", "", "1x5 stale")];
    check(&down, json!([shows(&daemon, "Down", 1.0), shows(&daemon, "Daemons", 0.0)]));
    let figures = panels(&cluster).filter(|panel| panel["type"] == "stat");
    let zeros = figures.map(|panel| shows(&cluster, panel["title"].as_str().unwrap(), 0.0));
    check(&[series("fxtail_build_info", "", "1x25")], zeros.collect());
}

#[test]
#[ignore = "needs promtool"]
fn an_ended_job_keeps_its_last_figures_though_another_takes_its_path() {
    let job = read(&files()[2]);
    let words = list(&job["panels"])[0].pointer("/fieldConfig/defaults/mappings/0/options");
    let value_of = |word: &str| {
        let mut words = words.unwrap().as_object().unwrap().iter();
        words.find(|(_, shown)| shown["text"] == word).unwrap().0.parse().unwrap()
    };
    for (status, word) in [("finished", "Finished"), ("running", "No longer seen")] {
        let inputs = [
            series("starpu_run_info", "trace='t', run='d-a', starpu_job='7'", "1x5 stale"),
            series("starpu_run_info", "trace='t', run='d-b', starpu_job='8'", "_x6 1x20"),
            series("starpu_trace_status", &format!("trace='t', status='{status}'"), "1x25"),
            series("starpu_tasks_executed_total", "trace='t', task='a'", "0+10x5 3x20"),
        ];
        let figures = [("Tasks done", 50.0), ("Processes", 1.0), ("Condition", value_of(word))];
        check(&inputs, figures.map(|(title, value)| shows(&job, title, value)).into());
    }
}

#[test]
#[ignore = "needs promtool"]
fn the_job_board_tells_two_users_jobs_of_one_name_apart() {
    let inputs = [
        series("starpu_run_info", "trace='a', user='ada', starpu_job='7'", "1x25"),
        series("starpu_run_info", "trace='b', user='bob', starpu_job='7'", "1x25"),
    ];
    let mut one_user = shows(&read(&files()[2]), "Processes", 1.0);
    one_user["expr"] =
        one_user["expr"].as_str().unwrap().replace(r#"user=~".*""#, "user='ada'").into();
    check(&inputs, json!([one_user]));
}

/// Job 7 has two ranks. Each node's service has one, and rank 0's also what its `run` has handed over.
/// Both ranks have been pushed too, and one node has another date and variant in its run's id.
fn a_job_that_arrives_twice() -> Vec<Value> {
    let mut inputs = Vec::new();
    let mut add = |metric: &str, source: &str, labels: &str, values: &str| {
        let series = format!("{metric}{{{source}, user='ada', hpc_job='7', {labels}}}");
        inputs.push(json!({"series": series, "values": values}));
    };
    let [n1, n2, push] = [("nodes", "n1"), ("nodes", "n2"), ("push", "7")]
        .map(|(job, instance)| format!("job='{job}', instance='{instance}'"));
    for (source, rank, id) in [
        (&n1, 0, "1Z-n1-5-a"),
        (&n2, 1, "2Z-n2-5-b.2"),
        (&push, 0, "1Z-n1-5-a"),
        (&push, 1, "1Z-n2-5-b"),
    ] {
        let run = format!("trace='t{rank}', rank='{rank}'");
        let info = format!("{run}, starpu_job='7', run='{id}', host='n{}'", rank + 1);
        add("starpu_run_info", source, &info, "1x25");
        add("starpu_trace_status", source, &format!("{run}, status='running'"), "1x25");
        add("starpu_workers", source, &run, "4x25");
        add("starpu_tasks_executed_total", source, &format!("{run}, task='a'"), "10x25");
    }
    for (source, seen, culprit) in
        [(&n1, "2x25", "1x25"), (&n2, "1x25", "9x25"), (&push, "2x25", "1x25")]
    {
        add("starpu_job_ranks_seen", source, "starpu_job='7'", seen);
        add("starpu_job_culprit_rank", source, "starpu_job='7'", culprit);
        add("starpu_job_severity", source, "starpu_job='7', severity='slow'", "1x25");
        add("starpu_job_diagnosis", source, "starpu_job='7', name='slow_rank'", "1x25");
    }
    add("starpu_job_diagnosis", &n2, "starpu_job='7', name='stalled'", "1x25");
    inputs
}

#[test]
#[ignore = "needs promtool"]
fn a_job_that_is_scraped_and_pushed_counts_once_and_is_judged_by_who_sees_all_of_it() {
    let [cluster, _, job] = files().each_ref().map(read);
    let slow = 4.0;
    let mut checks = vec![
        shows(&cluster, "Jobs", 1.0),
        shows(&cluster, "Workers", 8.0),
        shows(&cluster, "Jobs, worst first", slow),
    ];
    for (title, value) in
        [("Condition", slow), ("Tasks done", 20.0), ("Processes", 2.0), ("Culprit rank", 1.0)]
    {
        checks.push(shows(&job, title, value));
    }
    let gives = |query: &str, labels: &str, value: f64| json!({"expr": query, "eval_time": "20m", "exp_samples": [{"labels": labels, "value": value}]});
    checks.push(gives(
        &panel_query(&job, "Diagnoses over time", 0, "7"),
        "{name='slow_rank'}",
        1.0,
    ));
    let worst = panel_query(&cluster, "Jobs, worst first", 1, "7");
    checks.push(gives(&worst, "{name='slow_rank', starpu_job='7', user='ada'}", 0.0));
    checks.push(gives("sum(starpu_job:starpu_tasks_executed:sum)", "{}", 20.0));
    check(&a_job_that_arrives_twice(), checks.into());
}

#[test]
fn no_query_grows_with_the_job_or_is_long() {
    for dashboard in files().iter().map(read) {
        for variable in &list(&dashboard["templating"]["list"])[1..] {
            assert!(
                variable["includeAll"] == false || variable["allValue"].is_string(),
                "{variable}"
            );
        }
        for query in panels(&dashboard).flat_map(queries) {
            let sent = expand(query, "4711.0");
            assert!(sent.len() < 4000, "{} characters: {sent}", sent.len());
        }
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn a_node_with_all_ranks_gives_the_efficiencies_and_a_device_is_busy_whatever_its_streams_do() {
    let mpi = Recording::unpack("1.4.7-mpi-cholesky");
    let folder = tempfile::tempdir().unwrap();
    let gpu = folder.path().join("prof_file_user_0");
    let bytes = support::unxz(&support::source("tests/diagnoses/recordings/cuda_streams_one.xz"));
    std::fs::write(&gpu, &bytes[..bytes.len() / 2]).unwrap();
    let setup = Setup::new("[watch]\nstale_after = '1h'");
    let daemon = Daemon::start(setup.command("127.0.0.1:0").args(&mpi.traces).arg(&gpu));
    let prometheus = with_the_rules(&[daemon.address]);
    prometheus.wait_for("count_over_time(starpu_device_seconds_total[5m]) > 1");
    let mut file = std::fs::OpenOptions::new().append(true).open(&gpu).unwrap();
    file.write_all(&bytes[bytes.len() / 2..]).unwrap();
    prometheus.wait_for("sum(starpu_trace_status{status='finished'}) == 5");

    let job = read(&files()[2]);
    assert_eq!(prometheus.query(&panel_query(&job, "Parallel efficiency", 0, ".+")).len(), 3);
    let busy = prometheus.query(&panel_query(&job, "Busy share", 0, ".+"));
    let device = busy.iter().find(|sample| sample.labels["kind"] == "cuda").unwrap();
    assert!(device.value > 0.9, "{}", device.value);
}
