//! Cut, damaged and mistaken input gets an error that names the file, and stops no other file.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::Foreign;
use support::{Recording, fxtail};

/// The errors of a `summary` that fails, and what it could read all the same.
#[track_caller]
fn refusal(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> (String, Value) {
    let output = fxtail().args(["summary", "--json"]).args(arguments).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(1), "{errors}");
    let mut summary: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    (errors, summary["other_trace"].take())
}

fn change(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_cut_event_file_is_named_and_the_other_locations_are_whole() {
    let archive = Foreign::unpack("otf2-mapped");
    change(&archive.folder.path().join("traces/1.evt"), |bytes| bytes.truncate(1000));
    let (errors, read) = refusal(&archive.traces);
    assert!(errors.contains("traces/1.evt: cut short at offset 1000"), "{errors}");
    assert_eq!(read["states"]["tiny"]["count"], 12000);
}

#[test]
fn an_archive_that_cannot_be_read_says_why() {
    type Edit = fn(&mut Vec<u8>);
    let cases: [(&str, Edit, &str); 5] = [
        ("traces.otf2", |bytes| bytes[28] = 2, "traces.otf2: this OTF2 archive is kept in SION"),
        ("traces.otf2", |bytes| bytes[17] = 1, "traces.otf2: its chunks are not between"),
        ("traces.otf2", |bytes| bytes.truncate(20), "traces.otf2: cut short at offset 20"),
        ("traces.def", |bytes| bytes.truncate(99), "traces.def: cut short at offset 99"),
        ("traces/2.def", |bytes| bytes.fill(b'x'), "2.def: damaged at offset 0: no OTF2 chunk"),
    ];
    for (file, edit, cause) in cases {
        let archive = Foreign::unpack("otf2-mapped");
        change(&archive.folder.path().join(file), edit);
        let (errors, _) = refusal(&archive.traces);
        assert!(errors.contains(cause), "{errors}");
    }
}

#[test]
fn a_part_of_an_archive_points_to_the_anchor() {
    let archive = Foreign::unpack("otf2-mapped");
    for part in ["traces", "traces/0.evt", "traces.def"] {
        let (errors, _) = refusal([archive.folder.path().join(part)]);
        assert!(errors.contains("name its anchor"), "{errors}");
    }
}

#[test]
fn a_cut_or_empty_rastro_file_stops_only_its_rank() {
    let ranks = Foreign::unpack("rastro-mpi");
    change(&ranks.traces[1], |bytes| bytes.truncate(2001));
    change(&ranks.traces[2], Vec::clear);
    let (errors, read) = refusal(&ranks.traces);
    assert!(errors.contains("rastro-1-0.rst: cut short at offset 2001"), "{errors}");
    assert!(errors.contains("rastro-2-0.rst: the file is empty"), "{errors}");
    assert_eq!(read["states"]["MPI_Finalize"]["count"], 1);
}

#[test]
fn a_cut_fxt_trace_gives_what_it_has() {
    let trace = Foreign::unpack("fxt-probes-logged");
    change(&trace.traces[0], |bytes| bytes.truncate(9000));
    let (errors, read) =
        refusal([trace.map_flags(), vec![trace.traces[0].clone().into()]].concat());
    assert!(errors.contains("trace.fxt: cut short at offset 9000"), "{errors}");
    assert!(read["states"]["produce"]["count"].as_u64() > Some(10));
}

#[test]
fn a_mistaken_flag_or_mixture_is_refused() {
    let ranks = Foreign::unpack("rastro-mpi");
    let starpu = Recording::unpack("1.4.7-opencl");
    let rastro = ranks.traces[0].to_str().unwrap();
    let starpu = starpu.traces[0].to_str().unwrap();
    for (arguments, cause) in [
        (&["--flat", rastro][..], "--flat is only for OTF2"),
        (&["--no-links", starpu], "--no-links is only for other programs'"),
        (&[rastro, starpu], "are of different formats"),
        (&[rastro, rastro], "is rank 0 too"),
        (&["--sync", starpu, rastro], "prof_file_user_0: it is not text"),
        (&["--map", "absent.toml", starpu], "absent.toml: No such file"),
    ] {
        let (errors, _) = refusal(arguments);
        assert!(errors.contains(cause), "{errors}");
    }
}

#[test]
fn without_a_map_the_codes_are_listed_and_nothing_is_called_damage() {
    let cases = [
        ("fxt-probes-logged", "0x7010 (80)"),
        ("fxt-probes-parameter", "0x120010 (80)"),
        ("eztrace-0.8-pthread", "0x20033 (60)"),
    ];
    for (name, code) in cases {
        let (errors, _) = refusal(&Foreign::unpack(name).traces);
        assert!(
            errors.contains(code) && errors.contains("--map") && !errors.contains("damage"),
            "{errors}"
        );
    }
}
