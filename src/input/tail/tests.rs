use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::format::{RECORDS_OFFSET, encode_front, slot_offset};
use super::*;
use crate::os::process::{Doing, Invocation, ThreadSample, ThreadsSample};

fn state() -> TailState {
    TailState {
        host: "node/1".into(),
        pid: 42,
        first_time: 1000,
        start_time: 1.7e9,
        big_endian: false,
        wide: true,
        program: Some("job".into()),
        user: None,
        hpc_job: Some("7".into()),
        trace: TraceName::Bytes(b"trace\xff".into()),
        job: ProcessState::Recording,
        look: Look { monotonic: Some(2000), wall: 1.7e9 },
        ..TailState::default()
    }
}

fn create(folder: &Path) -> Result<TailWriter, TailError> {
    TailWriter::create(folder, state(), folder.metadata().unwrap().uid(), 0o600)
}

/// A file with "first" published, and then "second".
fn two_publications() -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = create(folder.path()).unwrap();
    for records in ["first", "second"] {
        writer.append(records.as_bytes()).unwrap();
        writer.publish().unwrap();
    }
    std::fs::read(writer.path()).unwrap()
}

fn records(bytes: &[u8]) -> Result<Vec<u8>, TailError> {
    let (tail, mut buffer) = (Tail::new(bytes), [0; 64]);
    let Some(state) = tail.state()? else { return Ok(Vec::new()) };
    let count = tail.read(&state, state.start, &mut buffer)?;
    Ok(buffer[..count].into())
}

#[test]
fn a_half_written_state_leaves_the_one_before() {
    let mut bytes = two_publications();
    assert_eq!(records(&bytes).unwrap(), b"firstsecond");
    bytes[slot_offset(2) as usize + 40] ^= 1;
    assert_eq!(records(&bytes).unwrap(), b"first");
}

#[test]
fn a_newer_version_is_refused() {
    let mut bytes = two_publications();
    bytes[MAGIC.len()] = 2;
    assert!(records(&bytes).unwrap_err().to_string().contains("version 2"));
}

#[test]
fn no_cut_or_changed_front_gives_other_records() {
    let whole = two_publications();
    let mut random = fastrand::Rng::with_seed(1);
    let mut outcomes = BTreeSet::new();
    for _ in 0..2000 {
        let mut bytes = whole.clone();
        let slot = slot_offset(random.u64(..)) as usize;
        bytes[slot - 16 + random.usize(..400)] = random.u8(..);
        if random.bool() {
            bytes.truncate(RECORDS_OFFSET + 11 - random.usize(..30));
        }
        let read = records(&bytes).ok();
        assert!(read.iter().all(|read| b"firstsecond".starts_with(read)), "{read:?}");
        outcomes.insert(read);
    }
    // The damage fell on the preamble, on the newer slot, and on the older one.
    for expected in [None, Some(b"first".to_vec()), Some(b"firstsecond".to_vec())] {
        assert!(outcomes.contains(&expected), "never {expected:?}");
    }
}

fn sample_of(count: u32) -> ThreadsSample {
    let thread = |index: u32| ThreadSample {
        tid: 4_000_000 + 3 * index,
        is_main: index == 0,
        doing: Doing::ALL[index as usize % Doing::ALL.len()],
        active_at: (!index.is_multiple_of(5)).then(|| u64::from(100 - index % 3) * 1_000_000_000),
        waited_for_core: u64::from(index) * 1_000_000,
    };
    let threads = (0..count).map(thread).collect();
    ThreadsSample { taken_at: 100_000_000_000, allowed_cpus: 4, threads, left_out: 0 }
}

fn written_and_read(state: &TailState) -> TailState {
    Tail::new(&encode_front(state).unwrap()[..]).state().unwrap().unwrap()
}

#[test]
fn the_threads_of_a_wide_job_come_back_as_they_were() {
    let state = TailState { threads: Some(sample_of(300)), ..state() };
    assert_eq!(written_and_read(&state), state);
}

#[test]
fn what_does_not_fit_in_a_slot_is_counted() {
    let words = (0..1000).map(|index| format!("\"word\" {index}"));
    let variables = [("STARPU_SCHED", "dmda"), ("SECRET", "x")];
    let variables = variables.map(|(name, value)| (name.into(), value.into()));
    let invocation = Some(Invocation::new("job".into(), words, variables));
    let read =
        written_and_read(&TailState { threads: Some(sample_of(900)), invocation, ..state() });
    let (sample, invocation) = (read.threads.unwrap(), read.invocation.unwrap());
    assert!(sample.threads.len() > 128);
    assert_eq!(sample.threads.len() as u32 + sample.left_out, 900);
    assert!(invocation.is_cut && invocation.command.len() > 50);
    assert_eq!(Vec::from_iter(invocation.variables), [("STARPU_SCHED".into(), "dmda".into())]);
}

#[test]
fn the_trace_cannot_lie_in_another_folder() {
    for name in ["../trace", "/etc/passwd", "a/b", "..", ".", "", "a/", "a\0"] {
        assert!(
            TailState { trace: TraceName::Text(name.into()), ..state() }.flaw().is_some(),
            "{name}"
        );
    }
    assert_eq!(name_of("node/1", 42, 1000), "fxtail-node1-42-1000.tail");
}

#[test]
fn one_copier_writes_at_a_time_and_the_next_takes_over() {
    let folder = tempfile::tempdir().unwrap();
    let mut first = create(folder.path()).unwrap();
    first.append(b"kept").unwrap();
    first.publish().unwrap();
    assert!(matches!(create(folder.path()), Err(TailError::Taken)));
    first.file().unlock().unwrap();
    assert_eq!(create(folder.path()).unwrap().state.end, 4);
}

#[test]
fn a_link_in_its_place_is_not_written_through() {
    let folder = tempfile::tempdir().unwrap();
    let (target, path) =
        (folder.path().join("target"), folder.path().join(name_of("node/1", 42, 1000)));
    std::fs::write(&target, "precious").unwrap();
    std::os::unix::fs::symlink(&target, &path).unwrap();
    assert!(create(folder.path()).is_err());
    std::fs::remove_file(&path).unwrap();
    std::fs::hard_link(&target, &path).unwrap();
    assert!(create(folder.path()).is_err());
    assert_eq!(std::fs::read(target).unwrap(), b"precious");
}

#[test]
fn a_concurrent_reader_gets_only_the_bytes_of_their_offset() {
    let byte_at = |offset: u64| (offset % 251) as u8;
    let folder = tempfile::tempdir().unwrap();
    let mut writer = create(folder.path()).unwrap();
    let tail = Tail::new(File::open(writer.path()).unwrap());
    let writing = std::thread::spawn(move || {
        for turn in 0..2000 {
            let end = writer.state.end;
            if turn % 3 == 0 {
                writer.restart_at(end).unwrap();
            }
            writer.append(&(end..end + 1000).map(byte_at).collect::<Vec<_>>()).unwrap();
            writer.publish().unwrap();
        }
        assert!(writer.file().metadata().unwrap().len() <= RECORDS_OFFSET as u64 + 3000);
    });
    let (mut buffer, mut checked) = ([0; 3000], 0);
    while !writing.is_finished() || checked == 0 {
        let state = tail.state().unwrap().unwrap();
        let count = tail.read(&state, state.start, &mut buffer).unwrap();
        assert!(buffer[..count].iter().zip(state.start..).all(|(&byte, at)| byte == byte_at(at)));
        checked += count;
    }
    writing.join().unwrap();
}
