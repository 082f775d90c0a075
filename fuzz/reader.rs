//! Fuzzes the reader that FUZZ_READER names.
#![no_main]

use std::sync::LazyLock;

static READER: LazyLock<String> =
    LazyLock::new(|| std::env::var("FUZZ_READER").expect("fuzz/run sets FUZZ_READER"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    motiftok::fuzz::run(&READER, bytes);
});
