//! Does work in a new process. The calling thread sleeps until that process runs a program or exits.
//! It borrows this one's memory, as with `posix_spawn`, unless it is a command that joins others in
//! the sandbox: that gets a copy, so that nothing in there ever shares prill's own.
//!
//! Other threads go on meanwhile, so every closure given to this module must only make system
//! calls: it must not allocate, lock or panic.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::local::{Launch, c_string, pointers};

const STACK_BYTES: usize = 48 << 10;

pub type Work<'a> = &'a mut dyn FnMut() -> io::Result<()>;

/// Where the process starts.
pub enum Birth<'a> {
    /// In so many new namespaces.
    Direct(c_int),
    /// Only a new process can be in another PID namespace. So a go-between does this, and then starts
    /// the process as our child rather than its own.
    After(Work<'a>),
}

/// Starts `launch` in a session of its own, once `prepare` has succeeded there. The caller must reap it.
pub fn spawn(
    launch: &Launch,
    [input, output]: [BorrowedFd; 2],
    birth: Birth,
    prepare: Work,
) -> io::Result<Pid> {
    let (program, folder) = (c_string(launch.program)?, c_string(std::path::absolute(launch.folder)?)?);
    let arguments = launch.arguments.iter().map(c_string).collect::<io::Result<Vec<_>>>()?;
    let (argv, envp) = (pointers(&arguments), pointers(launch.environment));
    start(birth, 0, &mut || {
        rustix::process::setsid()?;
        rustix::process::chdir(&*folder)?;
        for (number, file) in (0..).zip([input, output, output]) {
            // SAFETY: the table of files is this process's own.
            check(unsafe { libc::dup2(file.as_raw_fd(), number) })?;
        }
        for signal in 1..=libc::SIGRTMAX() {
            // SAFETY: no handler is installed, and the table of them is this process's own.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        prepare()?;
        block_signals(false);
        // SAFETY: both arrays end with null, and the strings that they point to outlive the call.
        check(unsafe { libc::execve(program.as_ptr(), argv.as_ptr().cast(), envp.as_ptr().cast()) })
    })
}

/// Does `work` in a process that then exits. Files that it opens are open here too.
pub fn run(birth: Birth, work: Work) -> io::Result<()> {
    let mut is_done = false;
    end(start(birth, libc::CLONE_FILES | libc::CLONE_VM, &mut || work().map(|()| is_done = true))?);
    if is_done { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
}

/// Kills a child and waits for it.
pub fn end(id: Pid) {
    let _ = kill_process(id, Signal::KILL);
    let _ = rustix::io::retry_on_intr(|| waitpid(Some(id), WaitOptions::empty()));
}

/// For the result of a system call that has no safe wrapper.
pub fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn start(birth: Birth, flags: c_int, work: Work) -> io::Result<Pid> {
    let mut stacks = Box::<[u128]>::new_uninit_slice(2 * STACK_BYTES / size_of::<u128>());
    let (inner_stack, outer_stack) = stacks.split_at_mut(STACK_BYTES / size_of::<u128>());
    let (mut id, mut between) = (None, None);
    // A handler of ours must not run in a process that shares our memory.
    let mask = block_signals(true);
    let result = match birth {
        Birth::Direct(namespaces) => clone(flags | namespaces | libc::CLONE_VM, outer_stack, &mut id, work),
        Birth::After(before) => io::pipe().and_then(|(mut reader, mut writer)| {
            clone(flags, outer_stack, &mut between, &mut || {
                let (mut id, flags) = (None, flags | libc::CLONE_PARENT | libc::CLONE_VM);
                let done = before().and_then(|()| clone(flags, inner_stack, &mut id, work));
                let error = done.err().map_or(0, |error| error.raw_os_error().unwrap_or(libc::EINVAL));
                writer.write_all([Pid::as_raw(id), error].map(i32::to_ne_bytes).as_flattened())
            })?;
            drop(writer);
            let mut report = [[0; 4]; 2];
            reader.read_exact(report.as_flattened_mut())?;
            let [number, error] = report.map(i32::from_ne_bytes);
            id = Pid::from_raw(number);
            if error == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(error)) }
        }),
    };
    // SAFETY: `mask` is the set that the same call gave.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut()) };
    between.into_iter().for_each(end);
    result.inspect_err(|_| id.into_iter().for_each(end))?;
    id.ok_or_else(|| io::ErrorKind::Interrupted.into())
}

/// `id` is set even if `work` fails.
fn clone(flags: c_int, stack: &mut [MaybeUninit<u128>], id: &mut Option<Pid>, work: Work) -> io::Result<()> {
    extern "C" fn enter(task: *mut c_void) -> c_int {
        // SAFETY: it points to `task` below, whose owner sleeps until this process is done with it.
        let (work, result) = unsafe { &mut *task.cast::<(Work, io::Result<()>)>() };
        *result = work();
        0
    }
    let mut task: (Work, io::Result<()>) = (work, Ok(()));
    let flags = flags | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the stack is aligned and otherwise unused, and `work` keeps to this module's rule.
    let number =
        unsafe { libc::clone(enter, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut task).cast()) };
    check(number)?;
    *id = Pid::from_raw(number);
    task.1
}

/// All of them or none. Returns those that were blocked before.
fn block_signals(all: bool) -> libc::sigset_t {
    // SAFETY: a set of signals is plain data, and zeroes are the empty one.
    unsafe {
        let (mut new, mut old) = (std::mem::zeroed(), std::mem::zeroed());
        if all {
            libc::sigfillset(&mut new);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &new, &mut old);
        old
    }
}
