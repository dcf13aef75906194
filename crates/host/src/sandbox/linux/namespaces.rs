//! The user, PID, network, IPC and mount namespaces that a conversation's commands share.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getegid, geteuid, kill_process, waitid};
use rustix::thread::{UnshareFlags, move_into_link_name_space};

use super::fork::{self, Birth, check};
use super::mounts::{self, Script};
use super::restrictions::{Restrictions, Sockets};
use crate::error::cause;
use crate::local::Launch;
use crate::sandbox::policy::Policy;

/// `cat` is the smallest program that waits for its input to close. It is never taken from `PATH`,
/// which may lead into the project.
const IDLERS: [&str; 3] = ["/bin/cat", "/usr/bin/cat", "/run/current-system/sw/bin/cat"];

/// Held by the first process in them. When prill ends, however it does, that one's input closes and
/// it exits, and the kernel kills all the others.
pub struct Namespaces {
    holder: Pid,
    /// Not a pipe, which could be opened again through `/proc` and so kept open.
    _input: UnixStream,
}

/// The namespaces to join, in order.
pub struct Entrance(Vec<OwnedFd>);

impl Namespaces {
    pub fn start(policy: &Policy) -> Result<Self, String> {
        let program =
            IDLERS.iter().map(Path::new).find(|path| path.exists()).ok_or("there is no /bin/cat")?;
        let launch = Launch { program, arguments: &["cat"], environment: &[], folder: Path::new("/") };
        let (ours, theirs) = UnixStream::pair().map_err(|error| cause(&error))?;
        let restrictions = Restrictions::new(None, Sockets::ALL)?;
        let kinds = libc::CLONE_NEWUSER
            | libc::CLONE_NEWPID
            | libc::CLONE_NEWNS
            | libc::CLONE_NEWNET
            | libc::CLONE_NEWIPC;
        let holder = fork::spawn(&launch, [theirs.as_fd(); 2], Birth::Direct(kinds), &mut || {
            // Where AppArmor restricts user namespaces, this is the step that it refuses.
            raise_loopback()?;
            reap_orphans();
            restrictions.apply_to_holder()
        });
        // "No space" is how the kernel says that their number is limited to 0.
        let is_limit = |error: &io::Error| error.kind() == io::ErrorKind::StorageFull;
        let holder =
            holder.map_err(|error| if is_limit(&error) { "switched off".into() } else { cause(&error) })?;
        let namespaces = Self { holder, _input: ours };
        namespaces.map_ids().map_err(|error| format!("mapping ids: {}", cause(&error)))?;
        let (inside, mut script) = (namespaces.open(&["user", "pid", "mnt"])?, mounts::base(policy));
        let furnished = fork::run(Birth::After(&mut || inside.enter()), &mut || script.run());
        furnished.map_err(|error| script.explain(&error))?;
        Ok(namespaces)
    }

    pub fn is_alive(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(waitid(WaitId::Pid(self.holder), options), Ok(None))
    }

    /// Kills every process inside, and waits until they are gone. Another thread must reap commands.
    pub fn empty(&self) {
        let _ = kill_process(self.holder, Signal::KILL);
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(self.holder), options));
    }

    /// The `/dev` of the inside.
    pub fn devices(&self) -> PathBuf {
        self.file("root/dev")
    }

    /// Makes one more mount namespace, which is the holder's with `script` applied.
    #[allow(unsafe_code)]
    pub fn entrance(&self, mut script: Script, has_network: bool) -> Result<Entrance, String> {
        let base = self.open(&["user", "mnt"])?;
        let processes = File::open("/proc").map_err(|error| cause(&error))?;
        let mut view = None;
        let built = fork::run(Birth::Direct(0), &mut || {
            base.enter()?;
            // SAFETY: only unsharing the table of files is unsafe.
            unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }?;
            let flags = OFlags::RDONLY | OFlags::CLOEXEC;
            view = Some(rustix::fs::openat(&processes, c"self/ns/mnt", flags, Mode::empty())?);
            script.run()
        });
        built.map_err(|error| script.explain(&error))?;
        let mut entrance =
            self.open(if has_network { &["user", "pid", "ipc"] } else { &["user", "pid", "ipc", "net"] })?;
        entrance.0.push(view.ok_or("no mount namespace was made")?);
        Ok(entrance)
    }

    /// Every id stays what it is outside. Only root may map more than its own.
    fn map_ids(&self) -> io::Result<()> {
        for (name, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
            let ranges = fs::read_to_string(Path::new("/proc/self").join(name))?;
            let same =
                ranges.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                    [first, _, count] => Some(format!("{first} {first} {count}\n")),
                    _ => None,
                });
            if fs::write(self.file(name), same.collect::<String>()).is_err() {
                fs::write(self.file("setgroups"), "deny")?;
                fs::write(self.file(name), format!("{own} {own} 1\n"))?;
            }
        }
        Ok(())
    }

    pub fn open(&self, kinds: &[&str]) -> Result<Entrance, String> {
        let files = kinds.iter().map(|kind| File::open(self.file("ns").join(kind)).map(OwnedFd::from));
        files
            .collect::<io::Result<_>>()
            .map(Entrance)
            .map_err(|error| format!("joining them: {}", cause(&error)))
    }

    fn file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.holder.as_raw_nonzero()).into()
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        let holder = self.holder;
        let _ = kill_process(holder, Signal::KILL);
        // It is gone only once every command has been waited for, which may be this thread's job.
        let _ = std::thread::Builder::new().spawn(move || fork::end(holder));
    }
}

impl Entrance {
    pub fn enter(&self) -> io::Result<()> {
        Ok(self.0.iter().try_for_each(|namespace| move_into_link_name_space(namespace.as_fd(), None))?)
    }
}

#[allow(unsafe_code)]
fn raise_loopback() -> io::Result<()> {
    let socket =
        rustix::net::socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    (ifr_name[0], ifr_name[1]) = (b'l' as _, b'o' as _);
    // SAFETY: an `ifreq` is plain data, and outlives the call.
    check(unsafe {
        let mut request = libc::ifreq { ifr_name, ..std::mem::zeroed() };
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    })
}

/// The kernel does it for a process that ignores SIGCHLD, which lasts through exec.
#[allow(unsafe_code)]
fn reap_orphans() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
}
