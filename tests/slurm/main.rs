//! An MPI job of four ranks on two nodes of a real Slurm, through each way in which it can end.

mod cluster;
mod recipe;

use std::sync::{Mutex, MutexGuard, PoisonError};

use cluster::{Cluster, the_one_verdict};
use serde_json::{Value, json};
use support::views::{Told, last_job_on};
use support::{Answer, Metrics, Process, Receiver, get, starpu, stdout_of};

/// MPI's ranks poll, so two jobs at once would starve each other on a small machine.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
#[ignore = "needs Slurm and StarPU"]
fn as_root_a_job_that_ends_has_one_url_one_verdict_and_one_conversion() {
    let _turn = alone();
    let cluster = Cluster::start();
    let mut command = cluster.command("srun");
    command.args(["--nodes=2", "--ntasks-per-node=2", "fxtail", "run", "--convert", "--"]);
    let mut srun = Process::spawn(command.arg(starpu::program("mpi-hang")).args(["ok", "20"]));
    assert!(srun.wait().success());

    let (output, folder) = (srun.logs(), cluster.work().join("fxtail-output"));
    assert_eq!(output.matches("http://").count(), 1, "{output}");
    assert_eq!(output.matches("ssh -N -L").count(), 1, "{output}");
    let job = the_one_verdict(&output, &folder, "1.0");
    let figures = ["severity", "ranks_seen", "tasks_executed", "culprit_rank"].map(|key| &job[key]);
    assert_eq!(json!(figures), json!(["finished", 4, 80, null]));
    assert!(folder.join("job-1.0.html").exists());

    let entries: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let name = |path: &std::path::PathBuf| path.file_name().unwrap().to_string_lossy().into_owned();
    assert!(entries.iter().map(name).all(|name| !name.starts_with('.')), "{entries:?}");
    assert!(entries.iter().all(|run| !run.join("converted.inputs").exists()));
    let merged = entries.iter().map(|run| run.join("converted/paje.trace"));
    let [merged] = &merged.filter(|path| path.exists()).collect::<Vec<_>>()[..] else {
        panic!("not one conversion: {output}")
    };
    let dump = support::pj_dump(merged);
    let messages = dump.lines().filter(|line| line.starts_with("Link") && line.contains("MPI"));
    assert_eq!(messages.count(), 80);
}

#[test]
#[ignore = "needs Slurm and StarPU"]
fn as_root_one_page_shows_every_rank_and_the_slow_one_until_scancel() {
    let _turn = alone();
    let cluster = Cluster::start();
    let batch = cluster.submit(&["slowrank", "2000"]);
    let job = batch.wait_for("the slow rank", |job| job["culprit_rank"] == 2);
    assert_eq!(
        (&job["severity"], &job["diagnoses"][0]["name"]),
        (&json!("slow"), &json!("slow_rank"))
    );
    assert!(job["elapsed_seconds"].as_f64() < Some(15.0), "{job}");

    let metrics = Metrics::parse(get(&format!("{}/metrics", batch.url())).body);
    for (rank, host) in [("0", "n1"), ("1", "n1"), ("2", "n2"), ("3", "n2")] {
        let labels = [("rank", rank), ("host", host), ("starpu_job", "1.0")];
        assert_eq!(metrics.sum("starpu_run_info", &labels), Some(1.0), "rank {rank}");
    }
    let targets = std::fs::read(batch.folder().join("prometheus-1.0.json")).unwrap();
    let targets: Value = serde_json::from_slice(&targets).unwrap();
    assert_eq!(format!("http://{}", targets[0]["targets"][0].as_str().unwrap()), batch.url());

    let mut socket = batch.websocket();
    let view = json!({"type": "view", "trace": job["traces"][0], "span_seconds": 5, "columns": 50});
    socket.0.send(view.to_string().into()).unwrap();
    let view = socket.wait_for("the other node's timeline", |message| message["type"] == "view");
    assert!(view["legend"]["names"].as_array().unwrap().contains(&json!("step")), "{view}");

    stdout_of(cluster.command("scancel").arg(&batch.id));
    let output = batch.end();
    let job = the_one_verdict(&output, &batch.folder(), "1.0");
    assert!(
        job["severity"] == "aborted" && output.contains("told to end with SIGTERM"),
        "{output}"
    );
}

/// tests/launch has the other ways of launching.
#[test]
#[ignore = "needs Slurm and StarPU"]
fn as_root_every_view_tells_the_same_ending() {
    const WORKING: &str = "ok 2000";
    // `$0` is the pid of rank 3. Its parent is the supervisor of its `run`.
    const LOSE_RANK: &str =
        "run=$(ps -o ppid= -p $0); kill -STOP $run; kill -KILL $0 $run $(ps -o ppid= -p $run)";
    let cases = [
        ("ok 60", "true", "clean", "Finished after", None),
        ("fail 60", "true", "failed", "rank 2 failed first, with status 3", Some(2)),
        ("stucktask", "true", "hung", "has been running on CPU", Some(2)),
        // Slurm looks at its jobs' limits twice a minute.
        (
            WORKING,
            "scontrol update JobId=1 EndTime=now+2",
            "time_limit",
            "told to end with SIGTERM, at its time limit",
            None,
        ),
        (WORKING, "scancel 1", "cancelled", "the job was told to end with SIGTERM.", None),
        (WORKING, "kill -KILL $0", "killed", "rank 3 died first, of SIGKILL.", Some(3)),
        (WORKING, "kill -SEGV $0", "crashed", "rank 3 died first, of SIGSEGV", Some(3)),
        (WORKING, LOSE_RANK, "lost", "rank 3 vanished from n2", Some(3)),
    ];
    let _turn = alone();
    for (mode, act, kind, words, culprit) in cases {
        eprintln!("--- {kind}");
        let (cluster, told) = (Cluster::start(), Told { kind, words, culprit });
        let receiver = Receiver::start(Answer::Status(200), None);
        std::fs::write(cluster.work().join("config"), "[diagnoses]\nstuck_after = '3s'\n").unwrap();
        let options = ["--push", &receiver.url(), "--config", "config", "--end-after-hang", "1s"];
        let batch = cluster.submit_with(&options, &Vec::from_iter(mode.split(' ')));
        batch.wait_for_work_on_every_rank();
        let runs = get(&format!("{}/api/v1/traces", batch.url())).json();
        let victim =
            runs["traces"].as_array().unwrap().iter().find(|run| run["rank"] == 3).unwrap();
        let page = batch.websocket();
        let page = std::thread::spawn(|| last_job_on(page));
        stdout_of(cluster.command("bash").args(["-c", act, &victim["pid"].to_string()]));

        let output = batch.end();
        told.assert_in_text("the terminal", &output);
        told.assert_in_job("the job's file", &the_one_verdict(&output, &batch.folder(), "1.0"));
        told.assert_in_job("the live page", &page.join().unwrap());
        told.assert_in_metrics("the push", &receiver.latest());
        told.assert_in_folder(&batch.folder());
    }
}

#[test]
#[ignore = "needs Slurm and StarPU"]
fn as_root_the_example_shares_out_each_nodes_cpus_and_sallocs_ranks_are_one_job() {
    let _turn = alone();
    let cluster = Cluster::start();
    let tell_cpus = ["--", "sh", "-c", "echo has $SLURM_CPUS_PER_TASK CPUs; exec \"$0\" \"$@\""];
    let output = cluster.submit_with(&tell_cpus, &["ok", "2"]).end();
    assert_eq!(output.matches("has 16 CPUs").count(), 4, "{output}");

    // The shell of salloc has this variable, and srun passes it on.
    let mut command = cluster.command("srun");
    command.args(["--export=ALL,SLURM_PTY_PORT=1", "--nodes=2", "--ntasks-per-node=2"]);
    command.args(["fxtail", "run", "--"]).arg(starpu::program("mpi-hang")).args(["ok", "2"]);
    let mut srun = Process::spawn(&mut command);
    assert!(srun.wait().success());
    let job = the_one_verdict(&srun.logs(), &cluster.work().join("fxtail-output"), "2.0");
    assert_eq!(job["ranks_seen"], 4);
}

#[test]
#[ignore = "needs Slurm and StarPU"]
fn as_root_a_command_whose_ranks_are_all_elsewhere_gets_a_verdict() {
    let _turn = alone();
    let cluster = Cluster::start();
    // These nodes share /tmp, and each has a $TMPDIR of its own.
    for (flags, words) in [
        (&["--trace-dir", "../local"][..], "status 3, and no StarPU worker was seen on this node"),
        (&[], "the command exited with status 3"),
    ] {
        let mut command = cluster.command("fxtail");
        command.arg("run").args(flags).args(["--", "srun", "--nodes=2", "--ntasks-per-node=2"]);
        let mut run = Process::spawn(command.arg(starpu::program("mpi-hang")).args(["fail", "2"]));
        assert_eq!(run.wait().code(), Some(3));
        let said = run.logs();
        assert!(said.contains(words), "{said}");
        let traces = said.lines().filter_map(|line| line.strip_prefix("fxtail: traces: "));
        traces.for_each(|folder| std::fs::remove_dir_all(folder).unwrap());
    }
}
