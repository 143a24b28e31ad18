#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fxtail::fuzzing::foreign::rastro(bytes);
});
