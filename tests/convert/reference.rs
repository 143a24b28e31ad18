//! Against starpu_fxt_tool: its recorded output, and the tool itself on fresh jobs.

use std::path::PathBuf;

use crate::support::{Recording, clean_command, pj_dump, recording_names, starpu, stdout_of};
use crate::{Converted, paje_diff, side_files};

#[rustfmt::skip]
const FLAGS: [&str; 12] = [
    "-c", "-no-events", "-no-counter", "-no-bus", "-no-flops", "-no-smooth", "-no-acquire", "-label-deps",
    "-memory-states", "-internal", "-number-events", "-use-task-color",
];

#[test]
#[ignore = "needs pj_dump and python3"]
fn every_recording_is_valid_and_equals_its_reference() {
    for name in recording_names() {
        let recording = Recording::unpack(&name);
        let ours = Converted::ours(&recording.traces, &["--only", "paje"]);
        assert!(pj_dump(&ours.path("paje.trace")).contains("Worker State"), "{name}");
        if let Some(reference) = recording.reference() {
            paje_diff(
                if name.starts_with("1.4") { &[] } else { &["--core"] },
                &reference,
                &ours.path("paje.trace"),
            );
        }
    }
}

/// A job that did not shut down leaves the daemon no end to release its last lines at.
#[test]
#[ignore = "needs python3"]
fn the_daemons_file_equals_the_reference_while_a_run_is_open() {
    for name in ["1.4.7-killed", "1.4.7-interrupted"] {
        let recording = Recording::unpack(name);
        let ours = recording.path().join("ours");
        std::fs::write(&ours, fxtail::fuzzing::appends(&recording.bytes(), 1 << 20).concat())
            .unwrap();
        paje_diff(&["--core"], &recording.reference().unwrap(), &ours);
    }
}

/// The kinds of line that a Paje file has: flags that leave things out show only here.
fn vocabulary(paje: &str) -> std::collections::BTreeSet<String> {
    let kind = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        match *words.first()? {
            "9" | "22" | "18" | "23" | "24" => Some(words[2].to_owned()),
            "10" | "11" | "13" => Some(words[3].to_owned()),
            _ => None,
        }
    };
    paje.lines().filter_map(kind).collect()
}

fn compare(traces: &[PathBuf], flags: &[&str]) {
    let (theirs, ours) = (Converted::theirs(traces, flags), Converted::ours(traces, flags));
    let what = format!("{flags:?}");
    side_files::compare(&what, &theirs, &ours);
    assert_eq!(
        vocabulary(&theirs.text("paje.trace")),
        vocabulary(&ours.text("paje.trace")),
        "{what}"
    );
    pj_dump(&ours.path("paje.trace"));
    paje_diff(&[], &theirs.path("paje.trace"), &ours.path("paje.trace"));
}

fn compare_each_flag(traces: &[PathBuf]) {
    compare(traces, &[]);
    FLAGS.into_iter().for_each(|flag| compare(traces, &[flag]));
    compare(traces, &["-internal", "-no-acquire", "-label-deps"]);
}

#[test]
#[ignore = "needs StarPU"]
fn a_fresh_cholesky_converts_alike() {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(starpu::job("cholesky", folder.path()).args(["7", "1000"]));
    compare_each_flag(&[starpu::trace(folder.path(), 0)]);
}

#[test]
#[ignore = "needs StarPU"]
fn a_fresh_out_of_core_job_converts_alike() {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(starpu::job("out-of-core", folder.path()).args(["32", "64", "2"]));
    compare_each_flag(&[starpu::trace(folder.path(), 0)]);
}

#[test]
#[ignore = "needs StarPU"]
fn a_fresh_mpi_job_converts_alike() {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(starpu::mpi_job("mpi-cholesky", 4, folder.path()).args(["6", "500"]));
    compare_each_flag(&[0, 1, 2, 3].map(|rank| starpu::trace(folder.path(), rank)));
}

#[test]
#[ignore = "needs StarPU"]
fn recorded_gpus_contexts_and_schedulers_convert_alike() {
    for name in ["simulated-gpus", "opencl", "contexts", "lu-modular", "mpi-cholesky", "killed"] {
        compare(&Recording::unpack(&format!("1.4.7-{name}")).traces, &["-memory-states"]);
    }
}

#[test]
#[ignore = "needs StarPU"]
fn the_data_trace_equals_that_of_starpu_fxt_data_trace() {
    let recording = Recording::unpack("1.4.7-cholesky");
    let tool = starpu::tool("starpu_fxt_data_trace");
    stdout_of(clean_command(tool).current_dir(recording.path()).args(&recording.traces));
    let ours = Converted::ours(&recording.traces, &["--only", "data-trace"]);
    for name in ["codelet_list", "POTRF", "TRSM", "SYRK", "GEMM"] {
        let theirs = std::fs::read_to_string(recording.path().join(name)).unwrap();
        assert_eq!(ours.text(&format!("data_trace/{name}")), theirs, "{name}");
    }
}

#[test]
fn the_colour_flags_have_their_effect() {
    let recording = Recording::unpack("1.4.7-contexts");
    let colours = |flags: &[&str]| {
        let paje = Converted::ours(&recording.traces, flags).text("paje.trace");
        ["WS", "Ctx1"].map(|kind| {
            let start = format!("6\tsched_ctx\t{kind}\t");
            paje.lines()
                .find(|line| line.starts_with(&start))
                .unwrap()
                .rsplit('\t')
                .next()
                .unwrap()
                .to_owned()
        })
    };
    let (plain, by_name, inherited) =
        (colours(&[]), colours(&["-c"]), colours(&["-c", "-use-task-color"]));
    assert!(plain[0] != by_name[0] && plain[1] == by_name[1]);
    assert_eq!(inherited, [by_name[0].clone(), by_name[0].clone()]);
}
