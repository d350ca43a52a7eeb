#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    kway_fuzz::parquet::check(bytes);
});
