//! Makes a release build for Linux need less memory, where its linker allows.
//!
//! The kernel maps a program's code in pieces of 64 kB and more. Everyday use calls an eighth of
//! prill's code, but scattered, that brings in two thirds of it. `everyday.ld` keeps it together.
//! A function that the list lacks only costs memory.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=everyday.ld");
    let is_native_linux =
        variable("CARGO_CFG_TARGET_OS") == "linux" && variable("HOST") == variable("TARGET");
    if !is_native_linux || variable("PROFILE") != "release" {
        return;
    }
    let order = format!("-T{}/everyday.ld", variable("CARGO_MANIFEST_DIR"));
    // mold and gold refuse such a script, and glibc before 2.36 cannot load packed relocations.
    for option in [&order, "-Wl,-z,pack-relative-relocs"].into_iter().filter(|option| works(option)) {
        println!("cargo::rustc-link-arg-bins={option}");
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Whether an empty program links with `option`, as prill will be linked, and then runs.
fn works(option: &str) -> bool {
    let program = Path::new(&variable("OUT_DIR")).join("probe");
    let source = program.with_extension("rs");
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program).arg(format!("-Clink-arg={option}"));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    std::fs::write(&source, "fn main() {}").is_ok()
        && succeeds(&mut rustc)
        && succeeds(&mut Command::new(&program))
}
