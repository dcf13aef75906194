//! Makes sure that no process outlives the host.
//!
//! Each command leads a session and a process group of the same number. Signals go to the whole
//! session, because `timeout` and shells with job control start groups of their own.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitOptions, kill_process, kill_process_group, test_kill_process_group, waitpid,
};
use tokio::task::spawn_blocking;

use super::shell::POSIX_SHELL;
use super::spawn::Launch;
use crate::local::lock;

/// Time to remove lock files and the like, between being asked to end and being killed.
const GRACE: Duration = Duration::from_millis(500);
/// An empty session is forgotten long before the system could give its number to a stranger.
const SWEEP_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Sessions {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    leaders: Vec<Pid>,
    watchdog: Option<Watchdog>,
    is_sweeping: bool,
}

impl Sessions {
    pub fn add(self: &Arc<Self>, leader: Pid, needs_watchdog: bool) {
        let mut state = lock(&self.state);
        state.leaders.push(leader);
        if needs_watchdog && state.watchdog.is_none() {
            state.watchdog = Watchdog::start().ok();
        }
        state.tell_watchdog('+', &[leader]);
        if !std::mem::replace(&mut state.is_sweeping, true) {
            tokio::spawn(sweep_until_empty(Arc::downgrade(self)));
        }
    }

    pub async fn end(&self, leader: Pid) {
        if lock(&self.state).leaders.contains(&leader) {
            let _ = spawn_blocking(move || end(&[leader])).await;
        }
    }

    pub async fn end_all(self: &Arc<Self>) {
        let sessions = Arc::clone(self);
        let ending = spawn_blocking(move || {
            let leaders = lock(&sessions.state).leaders.clone();
            end(&leaders);
            let mut state = lock(&sessions.state);
            state.forget(&leaders);
            state.watchdog.take().map(Watchdog::finish)
        });
        let _ = ending.await;
    }

    /// Returns whether any session is left.
    fn sweep(&self) -> bool {
        let mut ended = lock(&self.state).leaders.clone();
        ended.retain(|leader| test_kill_process_group(*leader).is_err());
        let members = members(&ended);
        ended.retain(|leader| !members.iter().any(|member| member.session == *leader));
        let mut state = lock(&self.state);
        state.forget(&ended);
        state.is_sweeping = !state.leaders.is_empty();
        state.is_sweeping
    }
}

impl State {
    fn forget(&mut self, ended: &[Pid]) {
        if !ended.is_empty() {
            self.leaders.retain(|leader| !ended.contains(leader));
            self.tell_watchdog('=', &self.leaders);
        }
    }

    fn tell_watchdog(&self, change: char, leaders: &[Pid]) {
        if let Some(mut input) = self.watchdog.as_ref().map(|watchdog| &watchdog.input) {
            let ids: Vec<String> = leaders.iter().map(|leader| leader.as_raw_nonzero().to_string()).collect();
            let _ = input.write_all(format!("{change} {}\n", ids.join(" ")).as_bytes());
        }
    }
}

/// If it cannot be started commands still run, and only `kill -9` leaves them behind.
struct Watchdog {
    id: Pid,
    input: PipeWriter,
}

impl Watchdog {
    fn start() -> io::Result<Self> {
        let (reader, input) = io::pipe()?;
        let launch = Launch {
            program: Path::new(POSIX_SHELL),
            arguments: &["sh", "-c", include_str!("watchdog.sh"), "prill-watchdog"],
            environment: &[],
            folder: Path::new("/"),
        };
        let nowhere = File::options().write(true).open("/dev/null")?;
        Ok(Self { id: launch.spawn(reader.as_fd(), nowhere.as_fd())?, input })
    }

    /// It first kills whatever it still knows of.
    fn finish(self) {
        drop(self.input);
        let _ = waitpid(Some(self.id), WaitOptions::empty());
    }
}

async fn sweep_until_empty(sessions: Weak<Sessions>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(sessions) = sessions.upgrade() else { return };
        if !spawn_blocking(move || sessions.sweep()).await.unwrap_or(false) {
            return;
        }
    }
}

pub fn kill(leader: Pid) {
    send(&[leader], Signal::KILL);
}

fn end(leaders: &[Pid]) {
    for signal in [Signal::TERM, Signal::KILL] {
        let mut is_anyone_left = send(leaders, signal);
        let deadline = Instant::now() + GRACE;
        while is_anyone_left && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
            is_anyone_left = !members(leaders).is_empty();
        }
        if !is_anyone_left {
            return;
        }
    }
}

/// Returns whether anyone was there to get it.
fn send(leaders: &[Pid], signal: Signal) -> bool {
    let groups = leaders.iter().filter(|leader| kill_process_group(**leader, signal).is_ok()).count();
    // A second SIGTERM tells many programs to skip their clean-up, so nobody gets two.
    let others = members(leaders).into_iter().filter(|member| !member.is_in_leaders_group);
    groups + others.filter(|member| kill_process(member.id, signal).is_ok()).count() > 0
}

struct Member {
    id: Pid,
    session: Pid,
    is_in_leaders_group: bool,
}

/// The living processes in the sessions of `leaders`.
fn members(leaders: &[Pid]) -> Vec<Member> {
    if leaders.is_empty() {
        return Vec::new();
    }
    let mut members = all_processes();
    members.retain(|member| leaders.contains(&member.session));
    members
}

#[cfg(target_os = "linux")]
fn all_processes() -> Vec<Member> {
    let read = |entry: std::fs::DirEntry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.splitn(5, ' ').collect();
        let [state, _parent, group, session, _] = fields[..] else { return None };
        let is_in_leaders_group = group == session;
        let session = Pid::from_raw(session.parse().ok().filter(|id| *id > 0)?)?;
        (state != "Z").then_some(Member { id, session, is_in_leaders_group })
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

#[cfg(not(target_os = "linux"))]
fn all_processes() -> Vec<Member> {
    let read = |line: &str| {
        let [id, group, state] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let id = Pid::from_raw(id.parse().ok()?)?;
        let session = rustix::process::getsid(Some(id)).ok()?;
        let is_in_leaders_group = group.parse() == Ok(session.as_raw_nonzero());
        (!state.starts_with('Z')).then_some(Member { id, session, is_in_leaders_group })
    };
    let listing = std::process::Command::new("/bin/ps").args(["-axo", "pid=,pgid=,stat="]).output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing).lines().filter_map(read).collect()
}
