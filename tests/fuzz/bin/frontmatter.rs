#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| cartographer_fuzz::frontmatter(bytes));
