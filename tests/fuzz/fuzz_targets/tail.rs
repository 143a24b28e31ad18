#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fxtail::fuzzing::tail(bytes);
    fxtail::fuzzing::tail(&support::tail_file::tail_file(bytes));
});
