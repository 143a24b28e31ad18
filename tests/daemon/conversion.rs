//! The conversion that follows a job's end.

use std::fs;

use nix::sys::signal::Signal;

use support::site::{Following, Site, assert_holds, folder_of};
use support::trace::Trace;
use support::{Daemon, Recording, fxtail, stdout_of};

fn merged(site: &Site, traces: &[std::path::PathBuf]) -> Vec<u8> {
    stdout_of(fxtail().args(["convert", "-d"]).arg(site.beside("direct")).arg("-i").args(traces));
    fs::read(site.beside("direct/paje.trace")).unwrap()
}

#[test]
fn a_job_is_converted_once_when_all_its_ranks_have_ended() {
    let (site, job) = (Site::new(), Recording::unpack("1.4.7-mpi-cholesky"));
    let config = "[convert]\nenabled = true\nwait_for_ranks = '0s'";
    let mut daemon = site.watch(config);
    let begin = |path: &std::path::PathBuf| {
        Trace::parse(fs::read(path).unwrap()).begin(&site.traces.join(path.file_name().unwrap()))
    };
    let mut writers: Vec<_> = job.traces.iter().map(begin).collect();
    writers.iter_mut().for_each(|writer| drop(daemon.reads(writer.flush(50))));
    let mut runs = Vec::new();
    for writer in writers.iter_mut().rev() {
        assert!(!daemon.logs().contains("converted"));
        writer.finish();
        runs.push(daemon.ends(&writer.trace, "finished"));
    }
    daemon.wait_for_log("converted into");
    let converted = folder_of(&runs[3]).join("converted");
    assert_holds(&converted.join("paje.trace"), &merged(&site, &job.traces));
    assert_holds(&converted.join("tasks.rec"), &fs::read(site.beside("direct/tasks.rec")).unwrap());
    assert!(["inputs", "part"].iter().all(|end| !converted.with_extension(end).exists()));
    daemon.stop(Signal::SIGTERM);
    site.watch(config).counts_refusals("old", 4);
}

#[test]
fn ranks_on_other_nodes_are_not_waited_for() {
    let (site, job) = (Site::new(), Recording::unpack("1.4.7-mpi-cholesky"));
    let mut command = site.command("convert.wait_for_ranks = '0s'");
    let daemon = Daemon::start(command.args(["--convert", "--no-paje"]).args(&job.traces[2..]));
    daemon.wait_for_log("converted into");
    let run = daemon.wait_for_trace("the lowest rank", |run| run["rank"] == 2);
    assert_holds(&folder_of(&run).join("converted/paje.trace"), &merged(&site, &job.traces[2..]));
    assert!(!folder_of(&run).join("paje.trace").exists());
}

#[test]
fn a_conversion_that_fails_says_why_and_the_next_daemon_tries_again() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut daemon = site.watch("[convert]\nenabled = true\narguments = ['--nonsense']");
    trace.write(&site.path);
    daemon.wait_for_log("not converted");
    assert!(daemon.logs().contains("--nonsense"), "{}", daemon.logs());
    daemon.stop(Signal::SIGTERM);
    site.watch("convert.enabled = true").wait_for_log("converted into");
    assert_holds(&site.run_folders()[0].join("converted/paje.trace"), trace.paje());
}
