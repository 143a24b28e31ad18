//! Against starpu_fxt_tool: its recorded output, and the tool itself on fresh jobs.

use std::path::PathBuf;

use crate::{Converted, paje_diff, side_files};
use support::records::in_order_of_time;
use support::{Recording, clean_command, pj_dump, recording_names, starpu, stdout_of};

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
        let ours = Converted::as_the_tool(&recording.traces, &["--only", "paje"]);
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
    let (theirs, ours) = (Converted::theirs(traces, flags), Converted::as_the_tool(traces, flags));
    let (what, reference) = (format!("{flags:?}"), theirs.text("paje.trace"));
    side_files::compare(&what, &theirs, &ours);
    assert_eq!(vocabulary(&reference), vocabulary(&ours.text("paje.trace")), "{what}");
    pj_dump(&ours.path("paje.trace"));
    // One early or very short message, which is a matter of chance, makes the reference's MPI
    // bandwidth wrong. The recorded job's is compared above, and ranks.rs checks ours by its area.
    let sound = reference
        .split_inclusive('\n')
        .filter(|line| !(line.starts_with("13") && line.contains("_mpi\t")));
    std::fs::write(theirs.path("paje.trace"), sound.collect::<String>()).unwrap();
    paje_diff(&[], &theirs.path("paje.trace"), &ours.path("paje.trace"));
}

fn compare_each_flag(job: &str, arguments: &[&str], ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    let traces: Vec<_> = (0..ranks).map(|rank| starpu::trace(folder.path(), rank)).collect();
    let mut command = match ranks {
        1 => starpu::job(job, folder.path()),
        _ => starpu::mpi_job(job, ranks, folder.path()),
    };
    stdout_of(command.args(arguments));
    // Where a thread was held up inside a record, the reference's counts contradict their own times.
    for trace in &traces {
        std::fs::write(trace, in_order_of_time(&std::fs::read(trace).unwrap())).unwrap();
    }
    compare(&traces, &[]);
    FLAGS.into_iter().for_each(|flag| compare(&traces, &[flag]));
    compare(&traces, &["-internal", "-no-acquire", "-label-deps"]);
}

#[test]
#[ignore = "needs StarPU"]
fn a_fresh_cholesky_converts_alike() {
    compare_each_flag("cholesky", &["7", "1000"], 1);
}

#[test]
#[ignore = "needs StarPU"]
fn a_fresh_out_of_core_job_converts_alike() {
    compare_each_flag("out-of-core", &["32", "64", "2"], 1);
}

#[test]
#[ignore = "needs StarPU"]
fn a_fresh_mpi_job_converts_alike() {
    compare_each_flag("mpi-cholesky", &["6", "500"], 4);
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
