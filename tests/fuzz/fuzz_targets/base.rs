#![no_main]

#[path = "../../fuzzed/edits.rs"]
mod edits;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(fxtail::fuzzing::base::current(bytes)));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let edited =
        edits::edited(&data[..size], seed.into()).filter(|edited| edited.len() <= max_size);
    match edited {
        Some(edited) if !seed.is_multiple_of(8) => {
            data[..edited.len()].copy_from_slice(&edited);
            edited.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});
