//! What holds for every input. The seed is fixed, so a failure comes again.

use fxtail::fuzzing::{Plan, trace_in_pieces};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::{convert, special, summarise};
use support::synthetic::Trace;
use support::{Recording, damaged, pj_dump};

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Config::default()
    })
}

/// The starts of real traces, with and without damage.
fn samples(length: usize) -> Vec<Vec<u8>> {
    let names = [
        "1.4.7-opencl",
        "1.4.7-out-of-core",
        "1.4.7-simulated-gpus",
        "1.4.7-paused",
        "1.2.11-mpi-cholesky",
        "1.5-mpi-cholesky",
    ];
    let whole = names
        .map(|name| Recording::unpack(name).bytes())
        .into_iter()
        .chain([damaged("two-writers"), special("starpu-1.1")]);
    whole.map(|bytes| bytes[..bytes.len().min(length)].to_vec()).collect()
}

type Mutation = (Index, u8, Vec<u8>);

fn mutations(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Mutation>> {
    vec((any::<Index>(), 0..5u8, vec(prop_oneof![Just(0), Just(0xff), any::<u8>()], 1..40)), count)
}

fn mutated(bytes: &[u8], mutations: &[Mutation]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for (place, kind, noise) in mutations {
        let at = place.index(bytes.len());
        let span = at..bytes.len().min(at + noise.len());
        match kind {
            0 => _ = bytes.splice(at..at, noise.iter().copied()),
            1 => _ = bytes.splice(span, []),
            2 => _ = bytes.splice(span, noise.iter().copied()),
            _ => bytes[at] = noise[0],
        }
    }
    bytes
}

#[test]
fn any_cutting_gives_the_same_paje_and_figures() {
    let samples = samples(150_000);
    let sizes = vec(prop_oneof![1..40usize, 1..20_000usize], 1..20);
    let property = |(sample, damage, sizes): (Index, Vec<Mutation>, Vec<usize>)| {
        let bytes = mutated(&samples[sample.index(samples.len())], &damage);
        prop_assert!(trace_in_pieces(&bytes, &sizes) == trace_in_pieces(&bytes, &[]));
        Ok(())
    };
    runner(64).run(&(any::<Index>(), mutations(0..4), sizes), property).unwrap();
}

/// Restores after each read, and compares with one read of the whole.
fn restores_alike(bytes: &[u8], plan: Plan) -> Result<(), TestCaseError> {
    let outputs = |plan: Plan| {
        plan.decode(bytes).map(|decoded| (decoded.appends.concat(), decoded.figures, decoded.state))
    };
    let whole = outputs(Plan { sizes: Vec::new(), ..plan.clone() });
    let restored = outputs(Plan { restores: true, ..plan });
    prop_assert_eq!(restored.is_some(), whole.is_some());
    if let (Some(restored), Some(whole)) = (restored, whole) {
        prop_assert_eq!(restored.1, whole.1);
        prop_assert!(restored.0 == whole.0, "the Paje files differ");
        prop_assert!(restored.2 == whole.2, "the states differ");
    }
    Ok(())
}

#[test]
fn restoring_anywhere_gives_the_same_paje_figures_and_state() {
    let samples = samples(150_000);
    let sizes = || {
        (vec(1..200usize, 0..3), 10_000..50_000usize)
            .prop_map(|(small, large)| [small, vec![large]].concat())
    };
    let property = |(sample, damage, sizes): (Index, Vec<Mutation>, Vec<usize>)| {
        let bytes = mutated(&samples[sample.index(samples.len())], &damage);
        restores_alike(&bytes, Plan { sizes, ..Plan::default() })
    };
    runner(16).run(&(any::<Index>(), mutations(0..3), sizes()), property).unwrap();
    let property = |(bytes, sizes, group_names): (Vec<u8>, Vec<usize>, bool)| {
        restores_alike(&bytes, Plan { sizes, group_names, ..Plan::default() })
    };
    runner(3).run(&(arbitrary_trace(), sizes(), any::<bool>()), property).unwrap();
}

#[test]
fn restoring_gives_the_same_while_a_run_loses_detail() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true);
    for job in 1..12_000 {
        trace.submit(job).text(0x517c, &[job << 10, 4, u64::MAX, 0], "V4");
        if job % 8 == 0 {
            trace.at(job).start(job / 8, 0, "work").end(job / 8, 0);
        }
    }
    let plan = Plan { sizes: vec![333_333], memory_share: Some(1 << 20), ..Plan::default() };
    assert!(plan.decode(&trace.bytes()).unwrap().figures.contains("pending_tasks_over_memory"));
    restores_alike(&trace.bytes(), plan).unwrap();
}

#[test]
fn no_mutation_panics_hangs_or_breaks_a_line() {
    let samples = samples(30_000);
    let property = |(sample, damage): (Index, Vec<Mutation>)| {
        if let Some((paje, _)) =
            trace_in_pieces(&mutated(&samples[sample.index(samples.len())], &damage), &[4096])
        {
            prop_assert!(str::from_utf8(&paje).is_ok_and(|text| text.ends_with('\n')));
        }
        Ok(())
    };
    runner(600).run(&(any::<Index>(), mutations(1..60)), property).unwrap();
}

#[test]
fn the_account_of_any_trace_adds_up() {
    let samples = samples(150_000);
    let damaged = (any::<Index>(), mutations(0..6))
        .prop_map(|(sample, damage)| mutated(&samples[sample.index(samples.len())], &damage));
    let accounts = std::cell::Cell::new(0);
    let property = |bytes: Vec<u8>| {
        let Some((_, figures)) = trace_in_pieces(&bytes, &[]) else { return Ok(()) };
        let figures: serde_json::Value = serde_json::from_str(&figures).unwrap();
        accounts.set(accounts.get() + usize::from(figures[1]["account"]["kinds"][0].is_object()));
        support::account::assert_adds_up(&figures[1]);
        support::account::assert_parts_add_up(&figures[0]);
        Ok(())
    };
    runner(200).run(&prop_oneof![damaged, arbitrary_trace()], property).unwrap();
    assert!(accounts.get() > 100, "{accounts:?}");
}

/// Well-framed records of StarPU's codes, in any order and with any parameters.
fn arbitrary_trace() -> impl Strategy<Value = Vec<u8>> {
    let code = prop_oneof![6 => 0x5100..0x5140u64, 3 => 0x5100..0x518du64, 1 => 0x5201..0x5224u64, 1 => 0x5102..0x5104u64];
    let word =
        prop_oneof![10 => 0..3u64, 3 => 1000..1003u64, 1 => Just(u64::MAX), 1 => any::<u64>()];
    vec((code, vec(word, 7..9), 0..100u64), 500..1500).prop_map(|records| {
        let mut trace = Trace::new();
        trace.worker(0x100, 0, true).worker(0x101, 1, false);
        for (index, (code, words, jitter)) in records.iter().enumerate() {
            trace.at(index as u64 * 10 + jitter).add(*code, words);
        }
        trace.bytes()
    })
}

/// A refusal has the status 1, and a panic another.
fn commands_survive(traces: &[Vec<u8>]) -> Result<(), TestCaseError> {
    let (_, output) = convert(traces, &["-number-events", "-memory-states", "-label-deps", "-c"]);
    let stderr = summarise(&traces[0], &[]).stderr + &String::from_utf8_lossy(&output.stderr);
    prop_assert!(
        matches!(output.status.code(), Some(0 | 1)) && !stderr.contains("panicked"),
        "{stderr}"
    );
    Ok(())
}

#[test]
fn no_input_makes_a_merge_or_a_side_file_panic() {
    runner(20).run(&vec(arbitrary_trace(), 1..4), |traces| commands_survive(&traces)).unwrap();
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let ranks: Vec<_> =
        recording.traces[..2].iter().map(|rank| std::fs::read(rank).unwrap()).collect();
    let property = |damage: Vec<Vec<Mutation>>| {
        let damaged = ranks.iter().zip(&damage).map(|(rank, damage)| mutated(rank, damage));
        commands_survive(&damaged.collect::<Vec<_>>())
    };
    runner(12).run(&vec(mutations(1..200), 2), property).unwrap();
}

#[test]
#[ignore = "needs pj_dump"]
fn any_sequence_of_records_gives_a_file_that_pj_dump_reads() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let property = |trace: Vec<u8>| {
        std::fs::write(&file, trace_in_pieces(&trace, &[]).unwrap().0).unwrap();
        prop_assert!(pj_dump(file.path()).contains("CPU0"));
        Ok(())
    };
    runner(30).run(&arbitrary_trace(), property).unwrap();
}

#[test]
#[ignore = "needs pj_dump"]
fn pj_dump_reads_the_file_after_any_append() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for name in
        ["1.4.7-out-of-core", "1.4.7-simulated-gpus", "1.4.7-mpi-cholesky", "1.4.7-odd-names"]
    {
        let bytes = Recording::unpack(name).bytes();
        let mut written = Vec::new();
        for append in fxtail::fuzzing::appends(&bytes, bytes.len() / 7) {
            written.extend(append);
            std::fs::write(&file, &written).unwrap();
            assert!(pj_dump(file.path()).contains("Worker State"), "{name}");
        }
        // A daemon that is stopped writes no end, so a clean shutdown must need none.
        assert!(written == trace_in_pieces(&bytes, &[]).unwrap().0, "{name}");
    }
}

#[test]
#[ignore = "needs pj_dump"]
fn pj_dump_reads_a_message_sent_before_its_receivers_first_record() {
    let [mut sender, mut receiver] = [0, 1].map(|rank| {
        let mut trace = Trace::new();
        trace.worker(0x100, 0, true).add(0x5201, &[rank, 2, 77]);
        trace
    });
    sender.at(1).add(0x5205, &[1, 9, 4096, 1, 77]).at(100).add(0x5203, &[0, 2, 5, 77]);
    receiver.at(1).add(0x5203, &[1, 2, 5, 77]).at(2).add(0x521b, &[0, 9, 1, 77]);
    let (folder, _) = convert(&[sender.bytes(), receiver.bytes()], &[]);
    assert!(pj_dump(&folder.path().join("paje.trace")).contains("MPI communication"));
}
