#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| _ = fxtail::fuzzing::foreign::mapped(bytes));
