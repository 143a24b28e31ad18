//! The timeline and the charts, for a client that asks.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::Message;

use crate::watch_finished;
use support::{Daemon, Recording, Socket, starpu};

fn ask(socket: &mut Socket, mut request: Value, number: u64) -> Value {
    request["request"] = number.into();
    socket.0.send(Message::text(request.to_string())).unwrap();
    socket.wait_for("the answer", |message| message["request"] == number)
}

/// The only trace, and a view of all of it.
fn whole_run(daemon: &Daemon) -> (Value, Value) {
    let trace = daemon.traces().remove(0);
    let request = json!({"type": "view", "trace": trace["id"], "span_seconds": trace["elapsed_seconds"], "columns": 2000});
    let view = ask(&mut daemon.websocket(), request, 1);
    (trace, view)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

/// One code for each column.
fn cells(row: &Value) -> Vec<u64> {
    let run = |run: &[Value]| vec![run[1].as_u64().unwrap(); number(&run[0]) as usize];
    list(row).chunks(2).flat_map(run).collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected, "{found} is not {expected}");
}

#[test]
fn a_view_of_the_whole_run_adds_up_to_the_figures_of_the_api() {
    let recording = Recording::unpack("1.4.7-simulated-gpus");
    let (daemon, _output) = watch_finished(&recording.traces);
    let (trace, view) = whole_run(&daemon);

    assert_eq!((list(&view["workers"]).len(), list(&view["links"]).len()), (12, 12));
    for (row, worker) in list(&view["workers"]).iter().zip(list(&view["legend"]["workers"])) {
        let shades = cells(row).iter().map(|code| (code & 7) as f64 / 7.0).sum::<f64>();
        let figures = &trace["worker_details"][number(&worker[0]) as usize];
        assert_eq!(figures["name"], worker[1]);
        let executing = number(&figures["state_seconds"]["executing"]);
        assert_near(shades * number(&view["step_seconds"]), executing, 0.02);
    }

    let charts = &view["charts"];
    let integral = |curve: &Value| {
        let lengths = list(&charts["traced_seconds"]).iter().map(number);
        list(curve).iter().zip(lengths).map(|(rate, length)| number(rate) * length).sum::<f64>()
    };
    let kinds = list(&charts["kinds"]);
    assert_near(kinds.iter().map(|kind| integral(&kind["tasks_per_second"])).sum(), 1540.0, 1e-4);
    assert_near(integral(&kinds[0]["flops_per_second"]), number(&trace["kinds"][0]["flops"]), 1e-4);
    for (link, bytes) in trace["transfer_bytes"].as_object().unwrap() {
        assert_near(integral(&charts["transfer_bytes_per_second"][link]), number(bytes), 1e-4);
    }
    for (curve, peak) in [("ready", "ready_peak"), ("submitted", "submitted_peak")] {
        assert_eq!(
            list(&charts[curve]).iter().map(number).fold(0.0, f64::max),
            number(&trace[peak])
        );
    }
}

#[test]
fn a_wait_for_mpi_is_charted_when_it_happened_and_not_when_its_cause_became_known() {
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let (daemon, _output) = watch_finished(&recording.traces[2..3]);
    let view = whole_run(&daemon).1;
    let kind = &view["charts"]["kinds"][0];
    let causes = kind["idle_share"].as_object().unwrap();
    assert!(list(&causes["mpi_wait"]).iter().filter(|share| number(share) > 0.9).count() > 3);
    for (index, busy) in
        list(&kind["busy_share"]).iter().enumerate().filter(|(_, busy)| !busy.is_null())
    {
        let idle: f64 = causes.values().map(|curve| number(&curve[index])).sum();
        assert_near(number(busy) + idle, 1.0, 0.01);
    }
}

#[test]
fn an_inspection_names_the_task_at_a_place_and_absurd_ranges_get_answers() {
    let recording = Recording::unpack("1.4.7-cholesky");
    let (daemon, _output) = watch_finished(&recording.traces);
    let mut socket = daemon.websocket();
    let trace = socket.receive().unwrap()["traces"][0].take();
    let view = |span: f64, end: f64, columns: u64| json!({"type": "view", "trace": trace["id"], "span_seconds": span, "end_seconds": end, "columns": columns});
    let inspect = |lane: usize, start: f64, end: f64| json!({"type": "inspect", "lane": {"worker": lane}, "start_seconds": start, "end_seconds": end});
    let legend = ask(&mut socket, view(1.0, 1.0, 100), 1)["legend"].take();
    let task = &trace["recent_tasks"][20];
    let lane =
        list(&legend["workers"]).iter().position(|worker| worker[1] == task["worker"]).unwrap();
    let middle = f64::midpoint(number(&task["start_seconds"]), number(&task["end_seconds"]));
    let found = ask(&mut socket, inspect(lane, middle, middle + 1e-8), 2)["found"].take();
    for key in ["name", "job", "start_seconds", "end_seconds"] {
        assert_eq!(found[key], task[key], "{key}");
    }

    let absurd = [(0.0, 0.0, 0), (-1.0, 1e300, u64::MAX), (1e300, 1e300, 1), (1e300, -5.0, 9)];
    for (round, (first, second, columns)) in (2..).zip(absurd) {
        let answer = ask(&mut socket, view(first, second, columns), 2 * round);
        assert!(cells(&answer["workers"][0]).len() <= 4097);
        assert_eq!(
            ask(&mut socket, inspect(999, first, second), 2 * round + 1)["found"],
            Value::Null
        );
    }
}

#[test]
fn the_columns_that_come_bit_by_bit_are_those_that_a_latecomer_gets_at_once() {
    let output = TempDir::new().unwrap();
    let daemon = Daemon::start(Daemon::command("demo").arg("--output").arg(output.path()));
    let trace =
        daemon.wait_for_trace("a task's end", |trace| number(&trace["tasks_executed"]) > 0.0);
    let end = number(&trace["elapsed_seconds"]) + 3.0;
    let request = json!({"type": "view", "trace": trace["id"], "span_seconds": end, "end_seconds": end, "columns": 1000});
    let rows = |view: &Value| -> Vec<_> {
        list(&view["workers"]).iter().chain(list(&view["links"])).map(cells).collect()
    };

    let mut socket = daemon.websocket();
    let mut picture = rows(&ask(&mut socket, request.clone(), 1));
    socket.wait_for("the run to be well past the view", |view| {
        if view["type"] == "view" {
            let news = rows(view);
            picture.resize(news.len(), Vec::new());
            for (row, news) in picture.iter_mut().zip(news) {
                row.splice(number(&view["first_column"]) as usize.., news);
            }
        }
        number(&view["until_seconds"]) > end + 2.0
    });
    assert!(picture[0].iter().any(|&code| code != 0));
    assert!(picture == rows(&ask(&mut daemon.websocket(), request, 1))[..picture.len()]);
}

#[test]
#[ignore = "needs StarPU"]
fn the_charts_of_a_hanging_job_show_the_hang_and_not_what_came_just_before() {
    let folder = TempDir::new().unwrap();
    let mut command = Daemon::command("run");
    starpu::environment(&mut command)
        .arg("--output")
        .arg(folder.path())
        .arg("--trace-dir")
        .arg(folder.path());
    let mut daemon = Daemon::start(
        command.arg("--").arg(starpu::program("known-job")).args(["20", "1000", "2", "90"]),
    );
    daemon.wait_for_trace("a second of the hang", |trace| {
        trace["tasks_executed"] == 20
            && trace["submitted"] == 10
            && number(&trace["elapsed_seconds"]) > number(&trace["last_record_seconds"]) + 1.0
    });
    let (trace, view) = whole_run(&daemon);
    let last = |curve: &Value| list(curve).last().unwrap().as_f64();
    let charts = &view["charts"];
    assert_eq!(last(&charts["kinds"][0]["tasks_per_second"]), Some(0.0));
    assert_eq!((last(&charts["ready"]), last(&charts["submitted"])), (Some(0.0), Some(10.0)));
    let hang =
        list(&view["legend"]["names"]).iter().position(|name| name == "hang").unwrap() as u64;
    let ends_in_hang = |row: &&Value| cells(row).iter().nth_back(1) == Some(&(hang << 4 | 7));
    assert_eq!(list(&view["workers"]).iter().filter(ends_in_hang).count(), 1, "{trace}");
    daemon.stop(Signal::SIGTERM);
}
