#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| prill_properties::imports(input));
prill_fuzz::mutate_as_json!();
