//! What a run says of the machine that it ran on.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

/// In cupel's shape: `{name, memory, spec}`.
pub(crate) fn hardware() -> Value {
    let (name, bytes) = if cfg!(target_os = "macos") {
        (sysctl("machdep.cpu.brand_string"), sysctl("hw.memsize").and_then(|bytes| bytes.parse().ok()))
    } else {
        let kibibytes =
            field("/proc/meminfo", "MemTotal").and_then(|it| it.trim_end_matches(" kB").parse::<f64>().ok());
        (field("/proc/cpuinfo", "model name"), kibibytes.map(|size| size * 1024.0))
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    json!({
        "name": name.unwrap_or_else(|| std::env::consts::ARCH.to_owned()),
        "memory": bytes.map(|bytes: f64| format!("{:.0} GB", bytes / f64::from(1 << 30))).unwrap_or_default(),
        "spec": prill_text::counted(cores, "core"),
    })
}

fn field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    Some(text.lines().find(|line| line.starts_with(name))?.split_once(':')?.1.trim().to_owned())
}

fn sysctl(name: &str) -> Option<String> {
    let output = Command::new("/usr/sbin/sysctl").args(["-n", name]).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned()).filter(|value| !value.is_empty())
}
