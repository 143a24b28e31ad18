//! Real StarPU jobs under plain `watch`.

use nix::sys::signal::Signal;

use support::site::{Site, assert_holds, paje_of};
use support::trace::converted;
use support::{Daemon, Process, starpu, stdout_of, wait_until};

fn unix_now() -> f64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

#[test]
#[ignore = "needs StarPU"]
fn a_killed_job_and_its_reruns_each_get_their_own_output() {
    let site = Site::new();
    let daemon = site.watch("");
    let job = || {
        let mut job = starpu::job("known-job", &site.traces);
        job.env("STARPU_TRACE_BUFFER_SIZE", "1");
        job
    };
    let mut killed = Process::spawn(job().args(["2000", "100", "2", "600"]));
    daemon.wait_for_trace("a flush", |run| run["tasks_executed"].as_u64() > Some(0));
    killed.stop(Signal::SIGKILL);
    let run = daemon.wait_for_trace("its end", |run| run["status"] == "aborted");
    assert_holds(&paje_of(&run), &converted(&site.path));

    for tasks in [3000, 100] {
        let before = unix_now();
        stdout_of(job().args([&tasks.to_string(), "100", "2"]));
        let run = daemon.wait_for_trace("its end", |run| {
            run["status"] == "finished" && run["tasks_executed"] == tasks
        });
        assert_holds(&paje_of(&run), &converted(&site.path));
        let [start, end] = ["start_time", "known_until"].map(|key| run[key].as_f64().unwrap());
        assert!(before < start && end < unix_now(), "the run is dated exactly");
    }
    assert_eq!(site.run_folders().len(), 3);
}

#[test]
#[ignore = "needs StarPU"]
fn a_job_that_runs_already_is_seen_by_its_pid() {
    let site = Site::new();
    // The shell becomes the daemon, which may then read its child's memory whatever Yama says.
    let (job, watch) = (starpu::job("known-job", &site.traces), site.command(""));
    let mut shell = support::clean_command("sh");
    shell.args(["-c", "\"$0\" 20 1000 2 600 & exec \"$@\" --pid $!"]).arg(job.get_program());
    shell.envs(job.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let daemon = Daemon::start(shell.arg(watch.get_program()).args(watch.get_args()));
    let run = daemon.wait_for_trace("the hang", |run| {
        run["running"] == 1 && run["submitted"] == 10 && run["tasks_executed"] == 20
    });
    assert!(!site.path.exists());
    nix::sys::signal::kill(
        nix::unistd::Pid::from_raw(run["pid"].as_i64().unwrap() as i32),
        Signal::SIGKILL,
    )
    .unwrap();
    wait_until("its end", || daemon.traces()[0]["status"] == "aborted");
    assert_holds(&paje_of(&run), &converted(&site.path));
}
