#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(fxtail::fuzzing::base::migrated(bytes)));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    support::edits::edit_in_place(data, size, max_size, seed)
        .unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(data, size, max_size))
});
