//! `watch` follows rastro and mapped FxT files as they grow, and turns OTF2 away.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::Foreign;
use crate::paje::rows;
use support::site::Site;
use support::{Daemon, wait_for, wait_until};

const COUNT: &str = "fxtail_other_states_total";

/// Writes each file's first half, lets the daemon read that, and then writes the rest.
fn follow(trace: &Foreign, state: &str) -> (Daemon, TempDir) {
    let scratch = TempDir::new().unwrap();
    let (traces, output) = (scratch.path().join("traces"), scratch.path().join("output"));
    fs::create_dir(&traces).unwrap();
    let mut watch = Daemon::command("watch");
    let daemon =
        Daemon::start(watch.args(trace.map_flags()).arg("--output").arg(output).arg(&traces));
    let mut growing = Vec::new();
    for path in &trace.traces {
        let mut bytes = fs::read(path).unwrap();
        let rest = bytes.split_off((bytes.len() / 2) | 1);
        let mut file = File::create(traces.join(path.file_name().unwrap())).unwrap();
        file.write_all(&bytes).unwrap();
        growing.push((file, rest));
    }
    let total = trace.summary(&[])["states"][state].clone();
    let count = total["count"].as_f64().unwrap();
    let labels = [("state", state)];
    assert!(wait_for("the first half", || daemon.metrics().sum(COUNT, &labels)) < count);

    growing.iter_mut().for_each(|(file, rest)| file.write_all(rest).unwrap());
    daemon.wait_for_metric(COUNT, &labels, count);
    let seconds = total["own_seconds"].as_f64().unwrap();
    daemon.wait_for_metric("fxtail_other_state_seconds_total", &labels, seconds);
    (daemon, scratch)
}

fn only_paje_file(scratch: &Path) -> PathBuf {
    let paths = scratch.join("output").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    assert_eq!(folders.len(), 1, "{folders:?}");
    folders[0].join("paje.trace")
}

#[test]
#[ignore = "needs pj_dump"]
fn growing_files_give_the_paje_file_that_convert_gives() {
    for (name, state) in [("rastro-mpi", "MPI_Recv"), ("fxt-probes-logged", "produce")] {
        let trace = Foreign::unpack(name);
        let converted = trace.convert(&[]);
        let (_daemon, scratch) = follow(&trace, state);
        for kind in ["State", "Link"] {
            let expected = rows(&converted, kind);
            wait_until("every row", || rows(&only_paje_file(scratch.path()), kind) == expected);
        }
    }
}

#[test]
fn an_otf2_archive_is_turned_away_with_the_reason() {
    let archive = Foreign::unpack("otf2-mapped");
    let output = TempDir::new().unwrap();
    Daemon::watch(&archive.traces[0], output.path())
        .wait_for_log("an OTF2 archive cannot be followed");
}

#[test]
fn rastro_jobs_have_places_as_any_run_and_retention_removes_their_outputs() {
    let (site, trace) = (Site::new(), Foreign::unpack("rastro-mpi"));
    let mut daemon = site.watch("limits.traces_per_user = 2");
    for job in ["a", "b", "c"] {
        // Half of a rank's file, so that no job ends.
        let bytes = fs::read(&trace.traces[0]).unwrap();
        fs::create_dir(site.traces.join(job)).unwrap();
        fs::write(site.traces.join(job).join("rastro-0-0.rst"), &bytes[..bytes.len() / 2]).unwrap();
    }
    daemon.wait_for_log("its owner has 2 traces already (limits.traces_per_user)");
    wait_until("two outputs", || site.run_folders().len() == 2);
    // The third has its turn when one of the others has gone.
    let (first, second) = (site.traces.join("a"), site.traces.join("b"));
    let gone =
        if daemon.logs().contains("/a/rastro-0-0.rst: not followed") { second } else { first };
    fs::remove_dir_all(gone).unwrap();
    let paje_files = || site.run_folders().into_iter().map(|folder| folder.join("paje.trace"));
    wait_until("a third", || paje_files().filter(|path| path.exists()).count() == 3);
    daemon.stop(Signal::SIGTERM);

    let users_own = site.output.join("rastro-notes");
    fs::create_dir(&users_own).unwrap();
    fs::write(users_own.join("paje.trace"), "").unwrap();
    for path in paje_files() {
        File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    let _daemon = site.watch("output.retention = '1 day'");
    wait_until("their removal", || site.run_folders() == [users_own.clone()]);
}
