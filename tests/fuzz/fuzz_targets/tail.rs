#![no_main]

#[path = "../../fuzzed/tail_file.rs"]
mod tail_file;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fxtail::fuzzing::tail(bytes);
    fxtail::fuzzing::tail(&tail_file::tail_file(bytes));
});
