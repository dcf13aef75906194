#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| prill_properties::streams(input));
prill_fuzz::mutate_as_json!();
