#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| prill_properties::text_calls(input));
