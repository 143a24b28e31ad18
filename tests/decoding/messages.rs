//! The bytes that ranks send and receive.

use serde_json::{Value, json};

use crate::{figures, special};
use support::Recording;

fn ranks_of(name: &str) -> Vec<Value> {
    let recording = Recording::unpack(name);
    recording.traces.iter().map(|trace| figures(&std::fs::read(trace).unwrap())).collect()
}

#[test]
fn each_rank_receives_what_its_peers_send_it() {
    for name in ["1.4.7-mpi-cholesky", "1.5-mpi-cholesky"] {
        let ranks = ranks_of(name);
        assert!(ranks[0]["mpi_sent_bytes"]["1"].as_u64() > Some(0), "{name}");
        for (from, sender) in ranks.iter().enumerate() {
            assert_eq!([&sender["caveats"], &sender["anomalies"]], [&json!([]), &json!({})]);
            for (to, receiver) in ranks.iter().enumerate() {
                let sent = &sender["mpi_sent_bytes"][to.to_string()];
                let received = &receiver["mpi_received_bytes"][from.to_string()];
                assert_eq!(sent, received, "{name}: {from}>{to}");
            }
        }
    }
}

#[test]
fn received_bytes_are_unknown_where_a_receive_does_not_name_its_data() {
    let rank = &ranks_of("1.3.10-mpi-cholesky")[1];
    assert!(rank["mpi_sent_bytes"].is_object() && rank["mpi_received_bytes"].is_null());
}

#[test]
fn a_rank_that_seems_to_be_its_own_peer_says_why() {
    let rank = figures(&special("sub-communicator-1"));
    assert_eq!(rank["caveats"], json!(["sub_communicator"]));
    assert_eq!(rank["mpi_received_bytes"], json!({"1": 12_000}));
}
