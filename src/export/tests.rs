//! The exporters' life cycle, on real recordings: restoring, segments, and joining a run.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use super::{Exporters, OutputKind};
use crate::fxt::Header;
use crate::model::Sink;
use crate::pipeline::{Options, Pipeline};

const RECORDINGS: [&str; 6] =
    ["simulated-gpus", "out-of-core", "contexts", "mpi-cholesky", "paused", "odd-names"];
const KINDS: [OutputKind; 2] = [OutputKind::Paje, OutputKind::Perfetto];

/// Feeds a recording in this many pieces, and calls `between` after each but the last.
fn decode(
    name: &str,
    pieces: usize,
    mut between: impl FnMut(Pipeline<Exporters>) -> Pipeline<Exporters>,
) -> Pipeline<Exporters> {
    let recordings = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings");
    let file = std::fs::File::open(recordings.join(format!("1.4.7-{name}/prof_file_user_0.xz")));
    let mut bytes = Vec::new();
    liblzma::read::XzDecoder::new(file.unwrap()).read_to_end(&mut bytes).unwrap();
    let header = Header::parse(&bytes).unwrap().unwrap();
    let records = &bytes[header.events_offset() as usize..];
    let mut pipeline = Pipeline::new(&header, Options::default(), Exporters::for_run(true, true));
    for (index, piece) in records.chunks(records.len().div_ceil(pieces)).enumerate() {
        if index > 0 {
            pipeline = between(pipeline);
        }
        pipeline.feed(piece);
    }
    pipeline.finish();
    pipeline
}

fn take(exporters: &mut Exporters, kind: OutputKind) -> Vec<u8> {
    std::mem::take(exporters.output(kind).unwrap()).bytes().to_vec()
}

fn restored(pipeline: &Pipeline<Exporters>, exporters: Exporters) -> Pipeline<Exporters> {
    let mut state = Vec::new();
    pipeline.save_to(&mut state).unwrap();
    Pipeline::restore(&state[..], Options::default(), exporters).unwrap()
}

fn restored_whole(mut pipeline: Pipeline<Exporters>) -> Pipeline<Exporters> {
    let saved = crate::model::saving::to_bytes(pipeline.sink());
    restored(&pipeline, crate::model::saving::read(&mut &saved[..]).unwrap())
}

fn segments(name: &str, kind: OutputKind, restores: bool) -> Vec<Vec<u8>> {
    let mut segments = Vec::new();
    let mut last = decode(name, 5, |pipeline| {
        let mut pipeline = if restores { restored_whole(pipeline) } else { pipeline };
        let (model, exporters) = pipeline.model_and_sink();
        exporters.end_segment(kind, model);
        segments.push(take(exporters, kind));
        exporters.begin_segment(kind, model);
        pipeline
    });
    segments.push(take(last.sink(), kind));
    segments
}

fn run_on(paje: &[u8], program: &str, arguments: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("paje.trace"), paje).unwrap();
    let mut command = Command::new(program);
    command.arg("paje.trace").args(arguments).current_dir(&folder);
    let output = command.env("HOME", folder.path()).env("QT_QPA_PLATFORM", "offscreen").output();
    let output = output.unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{program}: {printed}");
    printed
}

fn dump(paje: &[u8]) -> Vec<Vec<String>> {
    let rows = run_on(paje, "pj_dump", &["--user-defined", "--float-precision", "6"]);
    rows.lines().map(|row| row.split(", ").map(String::from).collect()).collect()
}

#[test]
fn restored_exporters_go_on_with_the_same_bytes() {
    for name in RECORDINGS {
        let mut whole = decode(name, 1, |pipeline| pipeline);
        let mut resumed = decode(name, 7, restored_whole);
        for kind in KINDS {
            assert!(take(whole.sink(), kind) == take(resumed.sink(), kind), "{name}: {kind:?}");
        }
    }
    for kind in KINDS {
        assert!(segments("out-of-core", kind, true) == segments("out-of-core", kind, false));
    }
}

#[test]
#[ignore = "needs pj_dump"]
fn segments_are_read_alone_and_add_up_to_the_whole() {
    // The milliseconds in each state of each thread and worker, and the numbers of tasks and links.
    let totals = |files: &[Vec<u8>]| {
        let mut totals = BTreeMap::<String, f64>::new();
        for row in files.iter().flat_map(|file| dump(file)) {
            if row[0] == "State" && !row[2].starts_with("InCtx") && row[2] != "Memory Node State" {
                let state = [&row[1][..], &row[2], &row[6], &row[7]].join("/");
                *totals.entry(state).or_default() += row[5].parse::<f64>().unwrap();
                *totals.entry("tasks".into()).or_default() += f64::from(row.len() > 16);
            }
            *totals.entry("links".into()).or_default() += f64::from(row[0] == "Link");
        }
        totals
    };
    for name in RECORDINGS {
        let whole = totals(&[take(decode(name, 1, |it| it).sink(), OutputKind::Paje)]);
        let cut = totals(&segments(name, OutputKind::Paje, false));
        // The uncut file draws a task on through a pause, where nothing is known of it.
        let is_known = |what: &str| !(name == "paused" && what.ends_with("/step"));
        for (what, expected) in whole.into_iter().filter(|(what, _)| is_known(what)) {
            // A record that is dated just before a cut may come after it.
            let found = cut.get(&what).copied().unwrap_or(0.0);
            assert!((found - expected).abs() < 0.1, "{name}: {what}: {found}, not {expected}");
        }
    }
}

#[test]
#[ignore = "needs ViTE"]
fn vite_has_no_more_to_say_of_a_segment_than_of_the_whole() {
    let complaints = |paje: &[u8]| {
        let printed = run_on(paje, "vite", &["-e", "picture.svg"]);
        assert!(printed.contains("errors"), "{printed}");
        printed.lines().filter(|line| line.contains("errors")).collect::<String>()
    };
    let whole = complaints(&take(decode("out-of-core", 1, |it| it).sink(), OutputKind::Paje));
    assert!(whole.contains("0 errors"), "{whole}");
    assert_eq!(complaints(&segments("out-of-core", OutputKind::Paje, false)[2]), whole);
}

#[test]
#[ignore = "needs pj_dump"]
fn a_writer_that_joins_a_run_has_its_workers_counts_and_later_tasks() {
    let of_kind = |rows: &[Vec<String>], wanted: &dyn Fn(&[String]) -> bool| -> Vec<Vec<String>> {
        let mut rows: Vec<_> = rows.iter().filter(|row| wanted(row)).cloned().collect();
        rows.sort();
        rows
    };
    for name in ["simulated-gpus", "out-of-core", "contexts"] {
        let whole = dump(&take(decode(name, 1, |it| it).sink(), OutputKind::Paje));
        let mut joined_at = 0.0;
        let mut joined = decode(name, 2, |pipeline| {
            let mut pipeline = restored(&pipeline, Exporters::for_run(true, true));
            let (model, exporters) = pipeline.model_and_sink();
            exporters.join(model);
            joined_at = model.now() as f64 / 1e6;
            pipeline
        });
        let part = dump(&take(joined.sink(), OutputKind::Paje));
        let is_later = |row: &[String]| row[3].parse::<f64>().unwrap() > joined_at + 0.1;
        let is_task = |row: &[String]| row[0] == "State" && row.len() > 16 && is_later(row);
        let is_count = |row: &[String]| row[2].starts_with("Number of") && is_later(row);
        for wanted in [&is_task as &dyn Fn(&[String]) -> bool, &is_count] {
            let expected = of_kind(&whole, wanted);
            assert!(expected.len() > 20 && of_kind(&part, wanted) == expected, "{name}");
        }
    }
}
