//! Starts a process in a session of its own: with no controlling terminal, it can neither prompt
//! there nor get the terminal's signals.
//!
//! The standard library can do that only by forking, which adds a third to the cost of a short
//! command, and more as prill's memory grows. `posix_spawn` copies nothing.
//! Changing folder there needs glibc 2.29, musl 1.1.24 or macOS 10.15.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::Pid;

#[cfg(target_os = "linux")]
const NEW_SESSION: c_int = libc::POSIX_SPAWN_SETSID as c_int;
#[cfg(target_os = "macos")]
const NEW_SESSION: c_int = 0x0400;

pub struct Launch<'a> {
    pub program: &'a Path,
    /// Starting with the program's name.
    pub arguments: &'a [&'a str],
    /// Each is `NAME=value`.
    pub environment: &'a [CString],
    pub folder: &'a Path,
}

impl Launch<'_> {
    /// `output` takes both stdout and stderr. The caller must reap the process.
    pub fn spawn(&self, input: BorrowedFd, output: BorrowedFd) -> io::Result<Pid> {
        self.spawn_with([input, output, output])
    }

    /// With these as stdin, stdout and stderr.
    pub fn spawn_with(&self, standard: [BorrowedFd; 3]) -> io::Result<Pid> {
        let (program, folder) = (c_string(self.program)?, c_string(self.folder)?);
        let arguments = self.arguments.iter().map(c_string).collect::<io::Result<Vec<_>>>()?;
        let (argv, envp) = (pointers(&arguments), pointers(self.environment));
        let (mut actions, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (actions, attributes) = (actions.as_mut_ptr(), attributes.as_mut_ptr());
        let mut pid = 0;
        // SAFETY: both objects are initialised before use, never move, and are destroyed once. The
        // pointer arrays end with null, and the strings that they point to outlive the call.
        unsafe {
            check(libc::posix_spawn_file_actions_init(actions))?;
            let spawned = check(libc::posix_spawnattr_init(attributes)).and_then(|()| {
                let spawned = arrange_files(actions, standard, &folder)
                    .and_then(|()| detach(attributes))
                    .and_then(|()| {
                        let (argv, envp) = (argv.as_ptr(), envp.as_ptr());
                        check(libc::posix_spawn(&mut pid, program.as_ptr(), actions, attributes, argv, envp))
                    });
                libc::posix_spawnattr_destroy(attributes);
                spawned
            });
            libc::posix_spawn_file_actions_destroy(actions);
            spawned?;
        }
        Pid::from_raw(pid).ok_or(io::ErrorKind::NotFound.into())
    }
}

/// # Safety
/// `actions` must be initialised.
unsafe fn arrange_files(
    actions: *mut libc::posix_spawn_file_actions_t,
    standard: [BorrowedFd; 3],
    folder: &CStr,
) -> io::Result<()> {
    for (number, file) in (0..).zip(standard) {
        check(unsafe { libc::posix_spawn_file_actions_adddup2(actions, file.as_raw_fd(), number) })?;
    }
    check(unsafe { libc::posix_spawn_file_actions_addchdir_np(actions, folder.as_ptr()) })
}

/// Also resets every signal, since Rust ignores SIGPIPE and a child would inherit that.
///
/// # Safety
/// `attributes` must be initialised.
unsafe fn detach(attributes: *mut libc::posix_spawnattr_t) -> io::Result<()> {
    let flags = NEW_SESSION | libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK;
    let mut signals = MaybeUninit::zeroed();
    unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        check(libc::posix_spawnattr_setsigmask(attributes, signals.as_ptr()))?;
        libc::sigfillset(signals.as_mut_ptr());
        check(libc::posix_spawnattr_setsigdefault(attributes, signals.as_ptr()))?;
        check(libc::posix_spawnattr_setflags(attributes, flags as libc::c_short))
    }
}

fn check(code: c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
}

pub fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}

pub fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect()
}
