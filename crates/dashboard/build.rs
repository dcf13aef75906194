//! Takes Chart.js out of the crate that carries it, so that none of that crate's code is linked.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    // A file that is new to the folder must reach a release build too.
    if env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        println!("cargo::rerun-if-changed=page");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("chart.js"), rustlavel_chart::plugin::CHART_JS)
}
