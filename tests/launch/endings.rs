//! Each way of ending, under each way of launching: all views tell one story. tests/slurm has the
//! endings that take Slurm.

use std::fs;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use support::scene::{Scene, children_of, summaries};
use support::views::{Told, last_job_on};
use support::{Answer, Daemon, FXTAIL, Process, Receiver, fxtail, starpu, wait_for, wait_until};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Run,
    RunScript,
    Service,
    RunMpirun,
    MpirunRun,
}

/// What is done to the job once it is at work. The victim is its only process, or rank 2.
#[derive(Clone, Copy, PartialEq)]
enum Act {
    Nothing,
    SignalVictim(Signal),
    SignalEachRun(Signal),
    /// As when its node goes down.
    KillVictimWithItsRun,
}

struct Case {
    kind: &'static str,
    steps: &'static str,
    mpi_mode: &'static str,
    act: Act,
    /// Of one process, and of an MPI job.
    words: [&'static str; 2],
    blames_victim: bool,
}

const WORKING: &str = "init trickle=never";
const CASES: [Case; 7] = [
    Case {
        kind: "clean",
        steps: "init trickle=go shutdown",
        mpi_mode: "ok 40",
        act: Act::Nothing,
        words: ["Finished after"; 2],
        blames_victim: false,
    },
    Case {
        kind: "failed",
        steps: "init trickle=go shutdown exit=3",
        mpi_mode: "fail 40",
        act: Act::Nothing,
        words: [
            "exited with status 3, after StarPU's shutdown",
            "rank 2 failed first, with status 3",
        ],
        blames_victim: true,
    },
    Case {
        kind: "crashed",
        steps: WORKING,
        mpi_mode: "ok 2000",
        act: Act::SignalVictim(Signal::SIGSEGV),
        words: ["died of SIGSEGV", "rank 2 died first, of SIGSEGV"],
        blames_victim: true,
    },
    Case {
        kind: "killed",
        steps: WORKING,
        mpi_mode: "ok 2000",
        act: Act::SignalVictim(Signal::SIGKILL),
        words: ["died of SIGKILL", "rank 2 died first, of SIGKILL"],
        blames_victim: true,
    },
    Case {
        kind: "cancelled",
        steps: WORKING,
        mpi_mode: "ok 2000",
        act: Act::SignalEachRun(Signal::SIGTERM),
        words: ["the job was told to end with SIGTERM"; 2],
        blames_victim: false,
    },
    Case {
        kind: "hung",
        steps: "init trickle=go block=never",
        mpi_mode: "stucktask 40",
        act: Act::Nothing,
        words: ["has been running on CPU"; 2],
        blames_victim: true,
    },
    Case {
        kind: "lost",
        steps: WORKING,
        mpi_mode: "ok 2000",
        act: Act::KillVictimWithItsRun,
        words: ["left no word of its end", "rank 2 vanished from"],
        blames_victim: true,
    },
];

impl Way {
    fn is_mpi(self) -> bool {
        matches!(self, Way::RunMpirun | Way::MpirunRun)
    }

    /// A service neither passes signals on nor ends a hang, and one `run` is lost with all its ranks.
    fn has(self, case: &Case) -> bool {
        match self {
            Way::Service => !["cancelled", "hung", "lost"].contains(&case.kind),
            Way::RunMpirun => case.kind != "lost",
            _ => true,
        }
    }

    fn command(self, scene: &Scene, case: &Case, push: &str) -> Command {
        let flags = ["--config", "config", "--end-after-hang", "1s", "--push", push];
        let run = scene.run_with(&flags);
        let words = |command: &Command| Vec::from_iter(command.get_args().map(|it| it.to_owned()));
        let mut command = match self {
            Way::Service => return scene.job_alone(case.steps),
            Way::MpirunRun => {
                let mut mpirun = support::clean_command("mpirun");
                mpirun.args(["-np", "4", *FXTAIL]).args(words(&run)).current_dir(scene.path(""));
                mpirun
            }
            _ => run,
        };
        starpu::environment(&mut command);
        match self {
            Way::RunScript => {
                _ = command.args(["bash", "-c", r#"trap 'kill $!' TERM; "$0" "$@" & wait $!"#])
            }
            Way::RunMpirun => _ = command.args(["mpirun", "-np", "4"]),
            _ => {}
        }
        match self.is_mpi() {
            true => command
                .env("STARPU_NCPU", "1")
                .arg(starpu::program("mpi-hang"))
                .args(case.mpi_mode.split(' ')),
            false => command.arg(starpu::program("steered-job")).args(case.steps.split(' ')),
        };
        command
    }
}

fn parent_of(pid: Pid) -> Pid {
    let parent = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let parent = parent.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap();
    Pid::from_raw(parent.trim().parse().unwrap())
}

/// Returns the victim's pid.
fn at_work(daemon: &Daemon, way: Way) -> Pid {
    wait_for("work on every rank", || {
        let mut runs = daemon.traces();
        runs.retain(|run| run["tasks_executed"].as_u64() > Some(2));
        let victim = runs.iter().find(|run| !way.is_mpi() || run["rank"] == 2)?;
        let pid = Pid::from_raw(victim["pid"].as_i64()? as i32);
        (!way.is_mpi() || runs.len() == 4).then_some(pid)
    })
}

fn check(way: Way, case: &Case) {
    eprintln!("--- {way:?}, {}", case.kind);
    let scene = Scene::new();
    fs::write(scene.path("config"), "[diagnoses]\nstuck_after = '3s'\n").unwrap();
    let receiver = Receiver::start(Answer::Status(200), None);
    let culprit = (way.is_mpi() && case.blames_victim).then_some(2);
    let told = Told { kind: case.kind, words: case.words[usize::from(way.is_mpi())], culprit };

    let mut command = way.command(&scene, case, &receiver.url());
    let job = (way == Way::Service).then(|| Process::spawn(&mut command));
    let mut daemon = match &job {
        Some(job) => {
            let mut watch = Daemon::command("watch");
            watch.args(["--pid", &job.pid().to_string(), "--output"]).arg(scene.path("output"));
            watch.args(["--push", &receiver.url()]);
            Daemon::start(&mut watch)
        }
        None => Daemon::start(&mut command),
    };
    let victim = at_work(&daemon, way);
    // Nobody is left to speak of a job whose only `run` is gone.
    let is_told_live = case.kind != "lost" || way.is_mpi();
    let page = is_told_live.then(|| daemon.websocket());
    let page = page.map(|page| std::thread::spawn(|| last_job_on(page)));
    let launcher = Pid::from_raw(daemon.pid() as i32);
    match case.act {
        Act::Nothing => scene.open("go"),
        Act::SignalVictim(signal) => kill(victim, signal).unwrap(),
        Act::SignalEachRun(signal) if way == Way::MpirunRun => {
            let runs = children_of(daemon.pid()).into_iter();
            runs.for_each(|run| kill(Pid::from_raw(run as i32), signal).unwrap());
        }
        Act::SignalEachRun(signal) => kill(launcher, signal).unwrap(),
        Act::KillVictimWithItsRun => {
            let is_saved = |entry: fs::DirEntry| {
                let is_victims =
                    entry.file_name().to_string_lossy().contains(&format!("-{victim}-"));
                let result = fs::read(entry.path().join("summary.json")).unwrap_or_default();
                let result: Value = serde_json::from_slice(&result).unwrap_or_default();
                is_victims && result["tasks_executed"].as_u64() > Some(0)
            };
            wait_until("a result", || {
                scene.path("output").read_dir().unwrap().flatten().any(is_saved)
            });
            let parents = std::iter::successors(Some(victim), |&pid| Some(parent_of(pid)));
            let family: Vec<_> = parents.take(if way == Way::RunScript { 4 } else { 3 }).collect();
            // The supervisor goes first, or it would see the others go.
            let supervisor = family[family.len() - 2];
            kill(supervisor, Signal::SIGSTOP).unwrap();
            family.iter().for_each(|&pid| _ = kill(pid, Signal::SIGKILL));
            let threads =
                || fs::read_dir(format!("/proc/{victim}/task")).map_or(0, Iterator::count);
            let is_there = || fs::read_link(format!("/proc/{victim}/exe")).is_ok();
            wait_until("the victim's end", || threads() <= 1 && !is_there());
        }
    }
    daemon.wait();

    if let Some(page) = page {
        told.assert_in_job("the live page", &page.join().unwrap());
        if way != Way::Service {
            told.assert_in_text("the terminal", &daemon.logs());
        }
        told.assert_in_metrics("the push", &receiver.latest());
    }
    if case.kind == "lost" {
        fs::remove_dir_all(scene.path("traces")).unwrap();
    }
    told.assert_in_folder(&scene.path("output"));
    if case.kind == "lost" && way == Way::Run {
        check_from_another_node(&scene, &told);
    }
}

/// There the process cannot be looked for, and only the result's age tells.
fn check_from_another_node(scene: &Scene, told: &Told) {
    let folders = scene.path("output").read_dir().unwrap().flatten();
    let path = folders.map(|it| it.path().join("summary.json")).find(|it| it.exists()).unwrap();
    let mut result: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    *result.pointer_mut("/process/boot_id").unwrap() = "another".into();
    fs::write(&path, result.to_string()).unwrap();
    assert_eq!(summaries(&[scene.path("output")])[0]["status"], "stale");

    result["known_until"] = (result["known_until"].as_f64().unwrap() - 8.0 * 3600.0).into();
    fs::write(&path, result.to_string()).unwrap();
    told.assert_in_folder(&scene.path("output"));
    assert_eq!(summaries(&[scene.path("output")])[0]["running"], 0);
}

#[test]
#[ignore = "needs StarPU"]
fn every_view_tells_the_same_ending_however_the_job_was_launched() {
    let check_all = |ways: &[Way]| {
        for &way in ways {
            CASES.iter().filter(|case| way.has(case)).for_each(|case| check(way, case));
        }
    };
    std::thread::scope(|threads| {
        threads.spawn(|| check_all(&[Way::Run, Way::RunScript, Way::Service]));
        check_all(&[Way::MpirunRun, Way::RunMpirun]);
    });
}

#[test]
#[ignore = "needs StarPU"]
fn a_stopped_rank_is_named_and_its_job_has_no_time_left() {
    let scene = Scene::new();
    fs::write(scene.path("config"), "").unwrap();
    let receiver = Receiver::start(Answer::Status(200), None);
    let mut run = Daemon::start(&mut Way::RunMpirun.command(&scene, &CASES[3], &receiver.url()));
    let victim = at_work(&run, Way::RunMpirun);
    kill(victim, Signal::SIGSTOP).unwrap();
    let is_stopped = |message: &Value| message["jobs"][0]["severity"] == "stale";
    let job = run.websocket().wait_for("the stop", is_stopped)["jobs"][0].take();
    kill(victim, Signal::SIGCONT).unwrap();
    assert_eq!(job["headline"], "Stopped: a signal or a debugger has stopped rank 2.");
    assert!(
        job["culprit_rank"] == 2 && job["remaining_seconds"].is_null() && job["ending"].is_null()
    );
    run.stop(Signal::SIGTERM);
}

#[test]
#[ignore = "needs StarPU"]
fn a_silence_that_is_too_short_for_a_hang_is_told_with_the_end() {
    let scene = Scene::new();
    let mut run = Daemon::start(&mut scene.steer(&[], "init work=50 block=never"));
    run.wait_for_trace("three seconds", |run| {
        run["elapsed_seconds"].as_f64()
            > run["last_task_seconds"].as_f64().map(|end| end + 3.0).or(Some(f64::MAX))
    });
    run.stop(Signal::SIGTERM);
    let words = r#"with SIGTERM, while task "never" was running. No task had ended in the last "#;
    assert!(run.logs().contains(words), "{}", run.logs());
}

#[test]
fn a_rank_that_fails_before_it_starts_starpu_fails_its_folder() {
    let scene = Scene::new();
    let mut run = scene.run();
    run.args(["sh", "-c", "exit 3"]).env("SLURM_JOB_ID", "7").env("SLURM_STEP_ID", "0");
    support::scene::finish(run.env("SLURM_PROCID", "0").env("SLURM_STEP_NUM_TASKS", "2"), 3);
    let gate = fxtail().args(["summary", "--fail-on", "hang"]).arg(scene.path("output")).output();
    let gate = gate.unwrap();
    assert_eq!(gate.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&gate.stderr).contains("rank 0 failed first, with status 3"));
}
