#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| cartographer_fuzz::arguments(bytes));
