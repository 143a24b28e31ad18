use std::io::{Read, Seek};
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use tempfile::NamedTempFile;

use super::*;
use crate::export::{Exporters, OutputKind};
use crate::input::compression;
use crate::input::opening::Opening;
use crate::starpu::Release;

/// Of each kind of record, release and damage that a state has to carry, the smallest.
const RECORDINGS: [&str; 9] = [
    "1.2.11-mpi-cholesky/prof_file_user_1",
    "1.3.10-out-of-core/prof_file_user_0",
    "1.4.7-lu-modular/prof_file_user_0",
    "1.4.7-odd-names/prof_file_user_0",
    "1.4.7-opencl/prof_file_user_0",
    "1.4.7-parallel-tasks/prof_file_user_0",
    "1.4.7-paused/prof_file_user_0",
    "1.5-mpi-cholesky/prof_file_user_0",
    "damaged/two-writers",
];
const FILES: [OutputKind; 2] = [OutputKind::Paje, OutputKind::Perfetto];

#[derive(Clone, Copy, Debug)]
enum Kind {
    Cache,
    Base,
}

struct Recorded {
    opening: Opening,
    records: Vec<u8>,
}

/// All that a run gives.
#[derive(PartialEq)]
struct Outcome {
    files: [Vec<u8>; 2],
    figures: serde_json::Value,
    timeline: Vec<u8>,
}

impl Recorded {
    fn load(name: &str) -> Recorded {
        Recorded::at(format!("{}/tests/recordings/{name}.xz", env!("CARGO_MANIFEST_DIR")).as_ref())
    }

    fn at(path: &std::path::Path) -> Recorded {
        let mut reader = compression::open(File::open(path).unwrap()).unwrap();
        let opening = Opening::read(&mut reader).unwrap();
        let mut records = opening.records().to_vec();
        reader.read_to_end(&mut records).unwrap();
        Recorded { opening, records }
    }

    fn pipeline(&self) -> Pipeline<Exporters> {
        Pipeline::new(&self.opening.header, options(), Exporters::for_run(true, true))
    }

    fn save(
        &self,
        pipeline: &mut Pipeline<Exporters>,
        position: usize,
        kind: Kind,
    ) -> NamedTempFile {
        let head = CheckpointHead {
            key: self.opening.key().unwrap(),
            position: position as u64,
            time: pipeline.model().now(),
            checksums: Checksums::default(),
            warnings: Vec::new(),
            outputs: Vec::new(),
            cache_stamp: None,
        };
        let checkpoint = match kind {
            Kind::Cache => Checkpoint::cache(head, pipeline),
            Kind::Base => Checkpoint::base(head, pipeline),
        };
        let file = NamedTempFile::new().unwrap();
        checkpoint.unwrap().write_to(file.as_file()).unwrap();
        file
    }

    /// Feeds the records up to each cut in turn. At those that say so, it goes on from a file.
    fn decode(&self, cuts: &[(usize, Option<Kind>)]) -> Outcome {
        let mut pipeline = self.pipeline();
        let mut files = [Vec::new(), Vec::new()];
        let mut position = 0;
        for &(cut, restart) in cuts {
            pipeline.feed(&self.records[position..cut]);
            position = cut;
            take_outputs(&mut pipeline, &mut files);
            match restart {
                Some(Kind::Cache) => {
                    pipeline = restore(&self.save(&mut pipeline, position, Kind::Cache)).unwrap()
                }
                // A base has no writers, so these go on as they are.
                Some(Kind::Base) => {
                    let base = open(&self.save(&mut pipeline, position, Kind::Base)).unwrap();
                    pipeline = base.restore(options(), pipeline.into_sink()).unwrap();
                }
                None => {}
            }
        }
        pipeline.feed(&self.records[position..]);
        pipeline.finish();
        take_outputs(&mut pipeline, &mut files);
        let snapshot = pipeline.snapshot(None);
        let timeline = crate::model::saving::to_bytes(&snapshot.timeline.to_base());
        Outcome { files, figures: serde_json::to_value(snapshot).unwrap(), timeline }
    }
}

fn options() -> Options {
    Options { timeline: true, ..Options::default() }
}

fn take_outputs(pipeline: &mut Pipeline<Exporters>, files: &mut [Vec<u8>; 2]) {
    for (kind, file) in FILES.into_iter().zip(files) {
        if let Some(lines) = pipeline.sink().output(kind) {
            file.extend(std::mem::take(lines).bytes());
        }
    }
}

fn open(file: &NamedTempFile) -> Result<CheckpointFile, CheckpointError> {
    CheckpointFile::open(&SafePath::named(file.path().into()))
}

fn restore(file: &NamedTempFile) -> Result<Pipeline<Exporters>, CheckpointError> {
    let found = open(file)?;
    found.restore(options(), found.writers()?)
}

fn seeded(cases: u32) -> TestRunner {
    let config =
        Config { cases, max_shrink_iters: 40, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

#[test]
fn restoring_at_any_checkpoint_under_any_cutting_changes_no_byte_and_no_figure() {
    for name in RECORDINGS {
        let recorded = Recorded::load(name);
        let whole = recorded.decode(&[]);
        assert!(whole.files[0].len() > 1000 && whole.figures["events"] != 0, "{name}");
        let length = recorded.records.len();
        // Most happens once, at either end of a run.
        let place =
            prop_oneof![3 => 0..=length, 1 => 0..length.min(3000), 1 => length - 3000..=length];
        let restart = prop::sample::select(&[None, Some(Kind::Cache), Some(Kind::Base)]);
        let cuts = prop::collection::vec((place, restart), 1..14);
        let outcome = seeded(6).run(&cuts, |mut cuts| {
            cuts.sort_by_key(|cut| cut.0);
            let found = recorded.decode(&cuts);
            prop_assert!(found.files[0] == whole.files[0], "the Paje files differ");
            prop_assert!(found.files[1] == whole.files[1], "the Perfetto files differ");
            prop_assert_eq!(&found.figures, &whole.figures);
            prop_assert!(found.timeline == whole.timeline, "the timelines differ");
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{name}: {failure}"));
    }
}

/// With a short window, even these short runs have rounds, trends and past diagnoses.
#[test]
fn a_base_keeps_the_evidence_of_every_diagnosis() {
    let thresholds =
        toml::from_str("window = '200ms'\nhold = '200ms'\nstalled_after = '1s'").unwrap();
    let options = Options { thresholds, ..options() };
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/diagnoses/recordings");
    let mut past_diagnoses = 0;
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| !path.to_string_lossy().ends_with(".tail.xz")) {
        let Recorded { opening, records } = Recorded::at(&path);
        let new = || Pipeline::new(&opening.header, options.clone(), ());
        let (mut whole, mut rebuilt) = (new(), new());
        for part in records.chunks(records.len() / 5 + 1) {
            rebuilt = Pipeline::from_base(rebuilt.to_base(), options.clone(), ()).unwrap();
            let [expected, found] = [&mut whole, &mut rebuilt].map(|pipeline| {
                pipeline.feed(part);
                pipeline.snapshot(None)
            });
            past_diagnoses += found.past_diagnoses.len();
            assert_eq!(
                serde_json::to_value(found).unwrap(),
                serde_json::to_value(expected).unwrap(),
                "{path:?}"
            );
        }
    }
    assert!(past_diagnoses > 20, "{past_diagnoses}");
}

static SAVED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let recorded = Recorded::load("1.4.7-odd-names/prof_file_user_0");
    let mut pipeline = recorded.pipeline();
    pipeline.feed(&recorded.records[..30_001]);
    let mut file = recorded.save(&mut pipeline, 30_001, Kind::Cache);
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    bytes
});

fn restore_from(bytes: &[u8]) -> Result<Pipeline<Exporters>, CheckpointError> {
    let file = NamedTempFile::new().unwrap();
    file.as_file().write_all_at(bytes, 0).unwrap();
    restore(&file)
}

#[test]
fn a_checkpoint_that_is_cut_or_changed_anywhere_is_refused() {
    assert!(restore_from(&SAVED).is_ok());
    for offset in (0..100).chain((100..SAVED.len()).step_by(97)) {
        let mut changed = SAVED.clone();
        changed[offset] ^= 0x10;
        assert!(restore_from(&changed).is_err(), "changed at {offset}");
        assert!(restore_from(&SAVED[..offset]).is_err(), "cut at {offset}");
    }
}

#[test]
fn a_newer_version_is_named() {
    let mut newer = SAVED.clone();
    newer[b"fxtail checkpoint\n".len()] = 3;
    assert!(matches!(restore_from(&newer), Err(CheckpointError::Version(3))));
}

#[test]
fn a_base_that_unpacks_to_too_much_is_refused() {
    let recorded = Recorded::load("1.4.7-lu-modular/prof_file_user_0");
    let mut pipeline = recorded.pipeline();
    pipeline.feed(&recorded.records[..200_000]);
    let base = open(&recorded.save(&mut pipeline, 200_000, Kind::Base)).unwrap();
    assert!(base.restore(Options { base_bytes: 1 << 20, ..options() }, ()).is_ok());
    let refusal = base.restore(Options { base_bytes: 10_000, ..options() }, ()).err().unwrap();
    assert!(refusal.to_string().contains("more memory"), "{refusal}");

    let empty_lists = [&[0xdd, 0, 0x10, 0, 0][..], &[0x90; 1 << 20]].concat();
    let read = |max_bytes| base::read::<base::List<base::List<u8>>>(&empty_lists, max_bytes);
    assert!(read(100 << 20).is_ok() && read(10 << 20).is_err());
}

#[test]
fn a_cache_serves_only_its_own_build_and_options() {
    let file = NamedTempFile::new().unwrap();
    file.as_file().write_all_at(&SAVED, 0).unwrap();
    let mut found = open(&file).unwrap();
    assert!(found.is_our_cache(&options()));
    assert!(!found.is_our_cache(&Options { group_names: true, ..options() }));
    assert!(!found.is_our_cache(&Options { layout: Some(Release::V1_3), ..options() }));
    found.head.cache_stamp.as_mut().unwrap().insert(0, '0');
    assert!(!found.is_our_cache(&options()) && found.restore(options(), ()).is_err());
}

#[test]
fn a_forced_layout_applies_to_the_workers_of_a_base() {
    let recorded = Recorded::load("1.4.7-opencl/prof_file_user_0");
    let forced = Options { layout: Some(Release::V1_3), ..options() };
    let mut whole = Pipeline::new(&recorded.opening.header, forced.clone(), ());
    whole.feed(&recorded.records);
    let mut pipeline = recorded.pipeline();
    let middle = recorded.records.len() / 2;
    pipeline.feed(&recorded.records[..middle]);
    let base = open(&recorded.save(&mut pipeline, middle, Kind::Base)).unwrap();
    let figures = base.restore(forced, ()).unwrap().snapshot(None);
    assert_eq!((figures.layout, &figures.workers), (Some("1.3"), &whole.snapshot(None).workers));
    assert_ne!(figures.workers, pipeline.snapshot(None).workers);
}

#[test]
fn thinning_keeps_checkpoints_all_along_a_run() {
    let mut positions = Vec::new();
    for position in 1..=1000 {
        positions.push(position);
        if positions.len() > 10 {
            positions.remove(most_redundant(0, &positions).unwrap());
        }
    }
    let widest = positions.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
    assert!(positions[0] <= 250 && widest <= 250 && positions[9] == 1000, "{positions:?}");
}
