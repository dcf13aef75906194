/// Gives a target whose inputs are lines of JSON a mutator that keeps them valid.
#[macro_export]
macro_rules! mutate_as_json {
    () => {
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            static MUTATOR: std::sync::LazyLock<prill_properties::JsonMutator> =
                std::sync::LazyLock::new(|| prill_properties::JsonMutator::for_target(env!("CARGO_BIN_NAME")));
            match MUTATOR.mutate(&data[..size], seed).filter(|changed| changed.len() <= max_size) {
                Some(changed) => {
                    data[..changed.len()].copy_from_slice(&changed);
                    changed.len()
                }
                None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
            }
        });
    };
}
