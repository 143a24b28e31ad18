//! Byte orders, word sizes, and the record layouts of StarPU's versions.

use serde_json::json;

use crate::{figures, summarise};
use support::synthetic::{ALL_CLASSES, MAIN, Trace};

#[test]
fn all_byte_orders_and_word_sizes_give_the_same() {
    let read =
        [(false, true), (false, false), (true, true), (true, false)].map(|(big_endian, wide)| {
            let mut trace = Trace::empty(big_endian, wide);
            trace
                .add(0xffff, &[ALL_CLASSES, MAIN])
                .add(0x5122, &[0, MAIN])
                .add(0x5122, &[1, MAIN])
                .worker(0x100, 0, true);
            trace.text(0x517c, &[0x5000, 64, u64::MAX, u64::MAX], "V16x4").submit(1).at(2).start(
                1,
                0,
                "a rather long name",
            );
            trace.add(0x513e, &[0, 64, 7, 1000, 0, 0, 1]).add(0x5133, &[0, 1, 64, 1, 0, 0x5000]);
            trace.at(5).add(0x5134, &[0, 1, 64, 1, 0]).end(1, 0);
            let (paje, _) = fxtail::fuzzing::trace_in_pieces(&trace.bytes(), &[7]).unwrap();
            (figures(&trace.bytes()), String::from_utf8(paje).unwrap())
        });
    let first = &read[0].0;
    assert_eq!(
        (&first["tasks"], &first["transfer_bytes"]),
        (&json!({"a rather long name": 1}), &json!({"0>1": 64}))
    );
    assert_eq!([&first["host"], &first["program"]], ["node1", "solver"]);
    assert!(!first.to_string().contains("someone-elses"));
    read.iter().for_each(|other| assert_eq!(other, &read[0]));
}

#[test]
fn the_numbering_of_workers_is_taken_from_evidence() {
    let kinds = |build: &dyn Fn(&mut Trace) -> &mut Trace| {
        figures(&build(&mut Trace::new()).bytes())["workers"].clone()
    };
    assert_eq!(
        kinds(&|trace| trace.worker(0x102, 0, false).worker(0x101, 1, true)),
        json!({"cuda": 1, "cpu": 1})
    );
    assert_eq!(
        kinds(&|trace| trace.worker(0x102, 0, false).worker(0x100, 1, true)),
        json!({"opencl": 1, "cpu": 1})
    );
    assert_eq!(
        kinds(&|trace| trace.worker(0x101, 0, false).worker(0x107, 1, false)),
        json!({"cuda": 1, "hip": 1})
    );
    assert_eq!(kinds(&|trace| trace.worker(0x103, 0, false)), json!({"opencl": 1}));
    assert_eq!(
        kinds(&|trace| trace.worker(0x102, 0, false).text(0x5102, &[1, 0, 0, 0, 1], "old")),
        json!({"cuda": 1})
    );
    assert_eq!(
        kinds(&|trace| trace.worker(0x102, 0, false).add(0x5102, &[1, 0, 0, 0])),
        json!({"opencl": 1})
    );
}

#[test]
fn short_evidence_is_flagged_and_an_option_decides() {
    let bytes = Trace::new().worker(0x102, 0, false).bytes();
    let unsure = summarise(&bytes, &[]);
    assert_eq!(unsure.figures["caveats"], json!(["layout_uncertain"]));
    assert!(unsure.stderr.contains("--layout"), "{}", unsure.stderr);
    let forced = summarise(&bytes, &["--layout", "1.3"]).figures;
    assert_eq!((&forced["workers"], &forced["caveats"]), (&json!({"cuda": 1}), &json!([])));
}

#[test]
fn a_name_is_found_in_each_of_its_layouts() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true);
    let layouts: [&[u64]; 3] = [&[1, 1000, 0, 1], &[2], &[3, 1000]];
    for words in layouts {
        let job = words[0];
        trace.submit(job).text(0x512b, words, "exactly8").add(0x5102, &[job, 0, 0, 0]).end(job, 0);
    }
    assert_eq!(figures(&trace.bytes())["tasks"], json!({"exactly8": 3}));
}

#[test]
fn the_first_release_of_1_2_is_read() {
    let (address, mut trace) = (0x5600_0000_0000, Trace::new());
    trace
        .worker(0x101, 0, true)
        .add(0x5201, &[0, 2, 77])
        .add(0x517c, &[address])
        .add(0x5106, &[0, MAIN])
        .add(0x511a, &[1, MAIN]);
    trace.add(0x5104, &[address, 0, MAIN]).add(0x5105, &[address, 0, 1000]).text(
        0x5102,
        &[1, 0, 0, 0, 1],
        "old",
    );
    trace
        .add(0x513e, &[address, 0, 64, 7, 0, 0, 1])
        .text(0x5103, &[1, 64, 7, 0], "cpu0_impl0")
        .add(0x5205, &[1, 9, 64, 77]);
    let found = figures(&trace.bytes());
    assert_eq!(
        (&found["layout"], &found["tasks"], &found["mpi_sent_bytes"]),
        (&json!("1.2"), &json!({"old": 1}), &json!({"1": 64}))
    );
    assert_eq!([&found["ready"], &found["ready_peak"], &found["submitted"]], [0, 1, 0]);
    assert!(found["kinds"][0]["flops"].is_null());
}
