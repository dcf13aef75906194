//! What snapshots add to a command that changes one file, beside `git status` in the same tree.
//!
//! `cargo run --release -p prill-undo --example cost -- 2000 50000`

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use prill_undo::{Limits, Scope, Tracker, TrackerOptions};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 21;

fn main() -> Result {
    std::env::args().skip(1).try_for_each(|files| measure(files.parse()?))
}

fn measure(files: usize) -> Result {
    let folder = tempfile::tempdir()?;
    let root = folder.path().join("project");
    for n in 0..files {
        let part = root.join(format!("src/part{}", n / 50));
        fs::create_dir_all(&part)?;
        fs::write(
            part.join(format!("file{n}.py")),
            format!("def value_{n}():\n    return {n}\n").repeat(40),
        )?;
    }
    // Git reads a file again for as long as it is as new as the index.
    std::thread::sleep(Duration::from_millis(1100));
    ["init -q", "add .", "commit -qm Start"].iter().try_for_each(|step| git(&root, step))?;
    println!("{files} files");
    report("git status", median(|_| timed(|| git(&root, "status --porcelain")))?);

    let store_dir = folder.path().join("home/snapshots");
    let options =
        TrackerOptions { root: root.clone(), store_dir, excluded: Vec::new(), limits: Limits::default() };
    let trackers = [
        ("first baseline", "watched", Tracker::new(options.clone())),
        ("later baseline", "walked", Tracker::walking(options)),
    ];
    for (baseline, kind, tracker) in trackers {
        report(baseline, timed(|| Ok(tracker.gaps().map(drop)?))?);
        let command = |round| {
            let start = Instant::now();
            let ticket = tracker.before("cost", Scope::Tree)?;
            let text = format!("{kind} {round}\n").repeat(100);
            let own_time = timed(|| Ok(fs::write(root.join("src/part0/file0.py"), text)?))?;
            tracker.after(ticket)?.ok_or("the change was missed")?;
            Ok(start.elapsed() - own_time)
        };
        report(&format!("first command, {kind}"), command(ROUNDS)?);
        report(&format!("each command, {kind}"), median(command)?);
    }
    Ok(())
}

fn git(root: &Path, arguments: &str) -> Result {
    let settings = [
        "-c",
        "user.name=cost",
        "-c",
        "user.email=cost@example.com",
        "-c",
        "gc.auto=0",
        "-c",
        "maintenance.auto=false",
    ];
    let ran = Command::new("git").args(settings).args(arguments.split(' ')).current_dir(root).output()?;
    if ran.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&ran.stderr).into()) }
}

fn timed(work: impl FnOnce() -> Result) -> Result<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}

fn median(work: impl Fn(usize) -> Result<Duration>) -> Result<Duration> {
    let mut times = (0..ROUNDS).map(work).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[ROUNDS / 2])
}

fn report(what: &str, time: Duration) {
    println!("  {what:24}{:9.2} ms", time.as_secs_f64() * 1000.0);
}
