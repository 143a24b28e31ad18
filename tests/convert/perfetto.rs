//! Perfetto files, as Perfetto's own trace processor reads them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{Converted, nanoseconds, records};
use support::{Daemon, Recording, clean_command, recording_names, source, stdout_of, wait_until};

/// Perfetto rates some failures to parse as mere information.
const ERRORS: &str = "select name, value from stats
    where value > 0 and (severity != 'info' or name like '%error%')";
const JOB: &str = "extract_arg(slice.arg_set_id, 'debug.job')";

/// Where scripts/install-test-tools puts the engine.
fn engine() -> PathBuf {
    support::tool_cache().join("perfetto")
}

/// For each file, the rows of each query, which has this many columns. No file may have an error.
pub fn query(files: &[PathBuf], queries: &[(usize, &str)]) -> Vec<Vec<Vec<Value>>> {
    let as_json = |(columns, query): &(usize, &str)| {
        let names = (0..*columns).map(|index| format!("c{index}")).collect::<Vec<_>>().join(",");
        format!(
            "with found({names}) as ({query}) select json_group_array(json_array({names})) from found"
        )
    };
    let mut node = clean_command("node");
    node.arg(source("tests/convert/trace-processor.mjs")).arg(engine()).args(files).arg("--");
    let printed = stdout_of(node.args(queries.iter().chain([&(2, ERRORS)]).map(as_json)));
    assert_eq!(printed.lines().count(), files.len());
    let answers = printed.lines().zip(files).map(|(line, file)| {
        let texts: Vec<String> = serde_json::from_str(line).unwrap();
        let mut tables: Vec<Vec<Value>> =
            texts.iter().map(|text| serde_json::from_str(text).unwrap()).collect();
        assert_eq!(tables.pop().unwrap(), Vec::<Value>::new(), "{file:?}");
        tables
    });
    answers.collect()
}

fn as_set(rows: &[Value]) -> BTreeSet<String> {
    rows.iter().map(Value::to_string).collect()
}

/// "1_17" is job 17 of rank 1.
fn job_number(id: &str) -> u64 {
    id.rsplit('_').next().unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn every_recording_has_the_tasks_the_times_and_the_arrows_of_the_rec_files() {
    let names = recording_names();
    let convert = |name: &String| {
        let recording = Recording::unpack(name);
        Converted::ours(&recording.traces, &["--only", "perfetto,tasks,comms"])
    };
    let converted: Vec<_> = names.iter().map(convert).collect();
    let files: Vec<_> = converted.iter().map(|ours| ours.path("trace.pftrace")).collect();
    let tasks = format!("select {JOB}, ts, ts + dur from slice where {JOB} is not null");
    let flows = |condition| {
        format!(
            "select earlier.ts, later.ts from flow join slice earlier on earlier.id = slice_out
            join slice later on later.id = slice_in where earlier.name {condition} 'send'"
        )
    };
    let unfinished = "select name from slice where dur < 0";
    let queries = [(3, &*tasks), (2, &flows("!=")), (2, &flows("=")), (1, unfinished)];
    let mut arrows = [0, 0];
    for ((name, ours), found) in names.iter().zip(&converted).zip(query(&files, &queries)) {
        let text = ours.text("tasks.rec");
        let mut tasks = records(&text);
        tasks.retain(|task| task.contains_key("StartTime") && task.contains_key("EndTime"));
        let time = |task: &std::collections::BTreeMap<&str, &str>, key| nanoseconds(task[key]);
        let spans = tasks.iter().map(|task| {
            json!([job_number(task["JobId"]), time(task, "StartTime"), time(task, "EndTime")])
        });
        let spans = as_set(&spans.collect::<Vec<_>>());
        assert_eq!(found[3], Vec::<Value>::new(), "{name}");
        // tasks.rec joins the workers of a parallel task, and the two sides of a pause.
        if name.ends_with("parallel-tasks") || name.ends_with("paused") {
            assert!(found[0].len() >= spans.len() && !spans.is_empty(), "{name}");
            continue;
        }
        let drawn = as_set(&found[0]);
        assert_eq!(spans.difference(&drawn).next(), None, "{name}");
        assert!(drawn.len() <= spans.len() + 8, "{name}: only running tasks may be added");

        let starts: std::collections::BTreeMap<_, _> =
            tasks.iter().map(|task| (task["JobId"], time(task, "StartTime"))).collect();
        let mut edges = Vec::new();
        for task in &tasks {
            let earlier = task.get("DependsOn").into_iter().flat_map(|ids| ids.split(' '));
            edges.extend(
                earlier.filter_map(|id| Some(json!([starts.get(id)?, starts[task["JobId"]]]))),
            );
        }
        let (edges, drawn_edges) = (as_set(&edges), as_set(&found[1]));
        assert_eq!(edges.difference(&drawn_edges).next(), None, "{name}");
        assert!(drawn.len() > spans.len() || edges == drawn_edges, "{name}");

        let comms = ours.text("comms.rec");
        let message = |it| json!([time(it, "SendTime"), time(it, "RecvTime")]);
        assert_eq!(
            as_set(&records(&comms).iter().map(message).collect::<Vec<_>>()),
            as_set(&found[2]),
            "{name}"
        );
        arrows = [arrows[0] + edges.len(), arrows[1] + found[2].len()];
    }
    assert!(arrows[0] > 10_000 && arrows[1] > 400, "{arrows:?}");
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn ranks_transfers_counters_details_and_states_are_where_users_look() {
    let [gpus, ranks] = ["1.4.7-simulated-gpus", "1.4.7-mpi-cholesky"].map(Recording::unpack);
    let converted = [
        Converted::ours(&gpus.traces, &["--only", "perfetto", "--runtime-states", "-o", "out.gz"]),
        Converted::ours(&ranks.traces, &["--only", "perfetto", "-o", "out.gz"]),
    ];
    let found = query(
        &converted.each_ref().map(|ours| ours.path("out.gz")),
        &[
            (1, "select name from process where pid > 0 order by pid"),
            (
                1,
                "select sum(extract_arg(slice.arg_set_id, 'debug.bytes')) from slice
                join track on track.id = track_id where track.name like 'Memory node 0 to 1%'",
            ),
            (
                1,
                "select cast(max(value) as int) from counter
                join track on track.id = track_id where track.name = 'Ready tasks'",
            ),
            (1, "select count(*) > 0 from slice where name = 'Sleeping'"),
            (1, "select count(*) from slice where extract_arg(arg_set_id, 'debug.gflop') > 0"),
        ],
    );
    let expected = &gpus.expected()["traces"][0];
    let bytes = expected["transfer_bytes"].as_object().unwrap();
    let from_0_to_1 =
        bytes.iter().find(|(route, _)| route.starts_with('0') && route.ends_with('1'));
    assert_eq!(found[0][1], [json!([from_0_to_1.unwrap().1])]);
    assert_eq!(found[0][2], [json!([expected["ready_peak"]])]);
    assert_eq!(found[0][4], [json!([expected["tasks_executed"]])]);
    assert_eq!([&found[0][3][0], &found[1][3][0]], [&json!([1]), &json!([0])]);
    assert_eq!(found[1][0], [0, 1, 2, 3].map(|rank| json!([format!("rank {rank}")])));
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn a_range_holds_the_tasks_in_it_cut_at_its_ends() {
    let recording = Recording::unpack("1.4.7-cholesky");
    let text = Converted::ours(&recording.traces, &["--only", "tasks"]).text("tasks.rec");
    let mut spans: Vec<_> = (records(&text).iter().filter(|task| task.contains_key("EndTime")))
        .map(|task| {
            (
                nanoseconds(task["StartTime"]),
                nanoseconds(task["EndTime"]),
                job_number(task["JobId"]),
            )
        })
        .collect();
    spans.sort();
    let [from, to] = [200, 400].map(|nth| spans[nth].0.midpoint(spans[nth].1));
    let range = [from, to].map(|time| (time as f64 / 1e9).to_string());
    let flags = ["--only", "perfetto", "--from", &range[0], "--to", &range[1]];
    let ours = Converted::ours(&recording.traces, &flags);
    let tasks = format!("select {JOB}, ts, ts + dur from slice where {JOB} is not null");
    let bounds = "select min(ts), max(ts) < (select max(ts + dur) from slice) from counter";
    let found = &query(&[ours.path("trace.pftrace")], &[(3, &tasks), (2, bounds)])[0];
    spans.retain(|&(start, end, _)| end >= from && start < to);
    let expected: Vec<_> =
        spans.iter().map(|&(start, end, job)| json!([job, start.max(from), end.min(to)])).collect();
    assert_eq!(as_set(&found[0]), as_set(&expected));
    assert_eq!(found[1], [json!([from, 1])]);
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn the_daemons_file_loads_while_it_grows() {
    let recording = Recording::unpack("1.4.7-killed");
    let mut watch = Daemon::command("watch");
    watch.arg("--perfetto").arg("--output").arg(recording.path().join("output"));
    let daemon = Daemon::start(watch.args(&recording.traces));
    let run = daemon.wait_for_trace("the records", |run| run["caught_up"] == true);
    let file = PathBuf::from(run["output"]["folder"].as_str().unwrap()).join("trace.pftrace");
    let ended = format!("select count(*) from slice where {JOB} is not null and dur >= 0");
    let copy = [recording.path().join("copy.pftrace")];
    wait_until("every task to be in the file", || {
        std::fs::copy(&file, &copy[0]).is_ok_and(|bytes| bytes > 0)
            && query(&copy, &[(1, &ended)])[0][0][0][0].as_u64() >= run["tasks_executed"].as_u64()
    });
}
