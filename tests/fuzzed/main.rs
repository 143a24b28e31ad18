//! Replays the inputs that the fuzz targets start from or have failed on. See docs/developers/development.md.

mod bases;

use support::tail_file::tail_file;

fn inputs(target: &str) -> Vec<Vec<u8>> {
    let files = support::source("tests/fuzzed").join(target).read_dir().unwrap();
    files.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect()
}

#[test]
fn each_trace_decodes_alike_in_small_and_large_reads() {
    let inputs = inputs("trace");
    assert!(!inputs.is_empty());
    for input in inputs {
        let decode = |size| fxtail::fuzzing::trace_in_pieces(&input, &[size]);
        assert!(decode(7) == decode(1000));
    }
    // An input without a whole header gives nothing at any size, so one must be known to give more.
    let sound = std::fs::read(support::source("tests/fuzzed/trace/sound")).unwrap();
    let (paje, _) = fxtail::fuzzing::trace_in_pieces(&sound, &[7]).unwrap();
    assert!(String::from_utf8_lossy(&paje).contains("CPU0"));
}

/// This also shows that the fuzz target's wrapping still gets past the checksum.
#[test]
fn no_tail_file_panics_and_the_sound_one_is_read() {
    inputs("tail").iter().for_each(|input| fxtail::fuzzing::tail(&tail_file(input)));

    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("fxtail-node-7-1.tail");
    let sound = std::fs::read(support::source("tests/fuzzed/tail/sound")).unwrap();
    std::fs::write(&path, tail_file(&sound)).unwrap();
    let summary = support::stdout_of(support::fxtail().args(["summary", "--json"]).arg(path));
    let summary: serde_json::Value = serde_json::from_str(&summary).unwrap();
    assert_eq!(summary["traces"][0]["workers"]["cpu"], 4);
}

#[test]
fn no_foreign_input_panics_and_the_sound_ones_are_read() {
    use fxtail::fuzzing::foreign::{mapped, otf2, rastro};
    let readers = [("otf2", otf2 as fn(&[u8]) -> u64), ("rastro", rastro), ("mapped", mapped)];
    for (target, read) in readers {
        let states: u64 = inputs(target).iter().map(|input| read(input)).sum();
        assert!(states > 10, "{target} gives {states} states");
    }
}
