//! Many traces, many clients, and clients that do not read.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::watch_finished;
use support::{Recording, Socket, wait_until};

/// Copies of a recording that differ in the time of their first record, and so are other runs.
fn many_traces(folder: &TempDir, count: u64) -> Vec<PathBuf> {
    let mut bytes = Recording::unpack("1.4.7-odd-names").bytes();
    let info_size = u64::from_le_bytes(bytes[4..12].try_into().unwrap()) as usize;
    let first_time = 4 + info_size + 16..4 + info_size + 24;
    let copy = |number| {
        let time = u64::from_le_bytes(bytes[first_time.clone()].try_into().unwrap());
        bytes[first_time.clone()].copy_from_slice(&(time - 1).to_le_bytes());
        let path = folder.path().join(format!("prof_file_user_{number}"));
        std::fs::write(&path, &bytes).unwrap();
        path
    };
    (0..count).map(copy).collect()
}

fn read_until_all_are_known(socket: &mut Socket, count: usize) {
    let mut known = BTreeSet::new();
    let mut received = 0;
    socket.wait_for("every trace", |message| {
        assert!(message.to_string().len() < 1 << 20);
        assert_eq!(message["order"].as_array().unwrap().len(), count);
        for trace in message["traces"].as_array().unwrap() {
            known.insert(trace["id"].to_string());
            received += 1;
        }
        // A run that has just ended changes once more, when the daemon lets go of it.
        assert!(received <= 2 * count, "unchanged traces were sent again");
        known.len() == count
    });
}

#[test]
fn each_of_100_traces_comes_once_in_bounded_messages_also_beside_450_clients_that_never_read() {
    let folder = TempDir::new().unwrap();
    let (daemon, _output) = watch_finished(&many_traces(&folder, 100));
    read_until_all_are_known(&mut daemon.websocket(), 100);
    let _deaf: Vec<_> = (0..450).map(|_| daemon.websocket()).collect();
    read_until_all_are_known(&mut daemon.websocket(), 100);
    assert_eq!(daemon.traces().len(), 100);
}

#[test]
fn a_client_that_never_reads_is_dropped_while_another_goes_on() {
    let folder = TempDir::new().unwrap();
    let (daemon, _output) = watch_finished(&many_traces(&folder, 5));
    let (_deaf, mut reader) = (daemon.websocket(), daemon.websocket());
    wait_until("the deaf client to be dropped", || {
        assert_eq!(reader.receive().unwrap()["traces"].as_array().unwrap().len(), 5);
        daemon.metrics().sum("fxtail_refusals_total", &[("reason", "slow_viewer")]) == Some(1.0)
    });
    assert_eq!(reader.receive().unwrap()["type"], "update");
}
