# shellcheck shell=bash
# slow: the code for macOS, tests too, passes the type checker and clippy; nothing is linked or run

# The standard library must come from the same build as the compiler.
conda_env macos 'rust=1.96' 'rust-std-aarch64-apple-darwin=1.96'

# The target folder is kept, so a second run checks only what has changed. Warnings fail it only at the
# end, since with `-D warnings` one crate's would hide those of all that depend on it.
passes_clippy() {
    cd "$ROOT" || return
    PATH=$CACHE/macos/bin:$PATH CARGO_TARGET_DIR=$CACHE/macos-target \
        CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false \
        CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc \
        CC_aarch64_apple_darwin=$ROOT/scripts/lib/empty-cc AR_aarch64_apple_darwin=ar \
        cargo clippy --quiet --locked --keep-going --message-format short --all-targets \
        --target aarch64-apple-darwin 2>&1 | tee "$SCRATCH/clippy.log"
    ! grep -q 'warning:' "$SCRATCH/clippy.log"
}

check 'the workspace type-checks for aarch64-apple-darwin' passes_clippy
