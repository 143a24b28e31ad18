//! The metrics as a file for node_exporter.

use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use crate::setup::Setup;
use support::{Metrics, Process, Recording, clean_command, get, wait_for, wait_until};

fn with_textfile() -> Setup {
    let setup = Setup::new("[metrics]\ntextfile = 'FOLDER/collected'\ntextfile_interval = '100ms'");
    std::fs::create_dir(setup.path("collected")).unwrap();
    setup
}

fn wait_for_text(setup: &Setup, file: &str, text: &str) {
    wait_until(text, || {
        let found = std::fs::read_to_string(setup.path(&format!("collected/{file}.prom")));
        found.is_ok_and(|found| found.contains(text))
    });
}

#[test]
fn the_file_outlives_a_fault_of_its_folder_but_not_the_daemon() {
    let setup = with_textfile();
    let mut daemon = setup.start();
    let file = setup.path("collected/fxtail.prom");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o007, 0);

    std::fs::rename(setup.path("collected"), setup.path("moved")).unwrap();
    daemon.wait_for_log("cannot write the textfile");
    assert!(daemon.metrics().sum("fxtail_textfile_errors_total", &[]) > Some(0.0));
    std::fs::create_dir(setup.path("collected")).unwrap();
    wait_for_text(&setup, "fxtail", "fxtail_build_info");

    assert!(daemon.stop(Signal::SIGTERM).success());
    assert_eq!(setup.path("collected").read_dir().unwrap().count(), 0);
}

#[test]
fn a_file_that_node_exporter_would_not_find_stops_the_start() {
    for path in ["FOLDER/missing/fxtail.prom", "FOLDER/metrics.txt"] {
        let setup = Setup::new(&format!("[metrics]\ntextfile = '{path}'"));
        assert!(setup.refusal("off").contains("textfile"));
    }
}

#[test]
#[ignore = "needs node_exporter"]
fn node_exporter_serves_the_files_of_two_daemons_that_listen_nowhere() {
    let (setup, recording) = (with_textfile(), Recording::unpack("1.4.7-odd-names"));
    let _daemons = [(); 2].map(|()| Process::spawn(setup.command("off").args(&recording.traces)));
    for file in ["fxtail", "fxtail-2"] {
        wait_for_text(&setup, file, "status=\"finished\"} 1");
        wait_for_text(&setup, file, "starpu_tasks_executed_total{");
    }

    let mut command = clean_command("prometheus-node-exporter");
    command.args(["--web.listen-address=127.0.0.1:0", "--collector.disable-defaults"]);
    command.args(["--collector.textfile", "--collector.textfile.directory"]);
    let exporter = Process::spawn(command.arg(setup.path("collected")));
    let port: u16 = wait_for("node_exporter to listen", || {
        let logs = exporter.logs();
        logs.split_once("address=127.0.0.1:")?.1.split_once(['\n', ' '])?.0.parse().ok()
    });
    let metrics = Metrics::parse(get(&format!("http://127.0.0.1:{port}/metrics")).body);
    assert_eq!(metrics.sum("node_textfile_scrape_error", &[]), Some(0.0));
    let tasks = recording.expected()["traces"][0]["tasks_executed"].as_f64();
    assert_eq!(metrics.sum("starpu_tasks_executed_total", &[("daemon", "fxtail-2")]), tasks);
    assert_eq!(metrics.sum("starpu_tasks_executed_total", &[]), tasks.map(|tasks| 2.0 * tasks));
    assert_eq!(metrics.sum("fxtail_build_info", &[]), Some(2.0));
    assert!(!exporter.logs().contains("level=error"), "{}", exporter.logs());
}
