//! Traces as users really pack, pipe and link them, and as processes overwrite them.

use std::fs;
use std::io::Write;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::long_trace::summary_of;
use support::trace::Trace;
use support::{Daemon, fxtail, recordings, stdout_of, unxz, wait_for};

#[test]
fn every_kind_of_zstd_and_standard_input_are_read() {
    let (folder, trace) = (tempfile::tempdir().unwrap(), Trace::recorded("1.4.7-opencl"));
    let events = trace.events_until(trace.len());
    let skippable = b"\x50\x2a\x4d\x18\x04\0\0\0four";
    let of_pzstd = [&skippable[..], &zstd::encode_all(&trace.bytes()[..], 1).unwrap()].concat();
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(31).unwrap();
    // Written in two parts, its length is not known in advance, so it keeps its window.
    for part in trace.bytes().chunks(3000) {
        encoder.write_all(part).and_then(|()| encoder.flush()).unwrap();
    }
    let path = folder.path().join("trace");
    for packed in [of_pzstd, encoder.finish().unwrap()] {
        fs::write(&path, packed).unwrap();
        assert_eq!(summary_of(&path)["events"], events);
    }
    let piped =
        stdout_of(fxtail().args(["summary", "--json", "-"]).stdin(fs::File::open(path).unwrap()));
    assert_eq!(serde_json::from_str::<Value>(&piped).unwrap()["traces"][0]["events"], events);
}

#[test]
fn an_archive_that_is_not_unpacked_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let mut tar = [b"prof_file_user_0".to_vec(), vec![0; 1008]].concat();
    tar[257..262].copy_from_slice(b"ustar");
    let cases = [
        (zstd::encode_all(&tar[..], 1).unwrap(), "a tar archive"),
        (b"BZh91AY&SY".repeat(9), "a bzip2 file"),
        (b"PK\x03\x04".repeat(9), "a zip archive"),
    ];
    for (bytes, name) in cases {
        fs::write(folder.path().join("x"), bytes).unwrap();
        let output = fxtail().arg("summary").arg(folder.path().join("x")).output().unwrap();
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(name));
    }
}

/// Two MPI jobs of two ranks, with six tasks each, wrote the same two files at once. One file has
/// the header of process 28009 on the records of 28011.
#[test]
fn processes_that_overwrote_each_other_are_four_runs_and_no_phantom() {
    let folder = tempfile::tempdir().unwrap();
    let output = tempfile::tempdir().unwrap();
    let daemon = Daemon::watch(folder.path(), output.path());
    let packed = recordings().join("same-rank-twice").read_dir().unwrap();
    let packed: Vec<_> = packed.map(|entry| entry.unwrap().path()).collect();
    let paths: Vec<_> =
        packed.iter().map(|it| folder.path().join(it.file_stem().unwrap())).collect();
    daemon.signal(Signal::SIGSTOP);
    packed.iter().zip(&paths).for_each(|(packed, path)| fs::write(path, unxz(packed)).unwrap());
    daemon.signal(Signal::SIGCONT);
    let json = stdout_of(fxtail().args(["summary", "--json"]).args(&paths));
    let summed =
        serde_json::from_str::<Value>(&json).unwrap()["traces"].as_array().unwrap().clone();
    let followed = wait_for("four ends", || {
        let has_ended = |run: &Value| run["status"] == "finished" || run["status"] == "aborted";
        Some(daemon.traces()).filter(|runs| runs.len() >= 4 && runs.iter().all(has_ended))
    });
    for mut runs in [summed, followed] {
        runs.sort_by_key(|run| run["pid"].as_u64());
        let pids: Vec<_> = runs.iter().map(|run| &run["pid"]).collect();
        assert_eq!(pids, [28007, 28008, 28009, 28011]);
        for (run, is_whole) in runs.iter().zip([false, true, false, true]) {
            assert_eq!(run["tasks_executed"] == 6, is_whole, "{run}");
            assert_eq!(run["warnings"].to_string().contains("has overwritten"), !is_whole, "{run}");
        }
    }
}
