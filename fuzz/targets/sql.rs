#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    paimon_sql::Script::new(&String::from_utf8_lossy(input)).for_each(drop);
});
