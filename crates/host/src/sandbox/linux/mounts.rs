//! What the file system looks like from inside. Steps are worked out beforehand, because they run
//! between fork and exec.

pub mod root;

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags};

use super::fork::check;
use super::{DEVICES, SHARED_MEMORY};
use crate::error::cause;
use crate::local::c_string;
use crate::sandbox::policy::{Policy, is_device};
use crate::sandbox::rules::{Access, Layer};

const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY;

#[derive(Default)]
pub struct Script {
    steps: Vec<(CString, Step)>,
    /// Mounts that have been copied and not yet attached.
    held: Vec<Option<OwnedFd>>,
    current: Option<usize>,
}

enum Step {
    Copy {
        slot: usize,
        attributes: u64,
    },
    Attach {
        slot: usize,
    },
    /// Puts a device that cannot be opened in a file's place. Programs that load a file only if it is
    /// a regular one pass over it, and git cannot commit it as an empty file.
    Mask,
    /// A mount point cannot be renamed or removed, even if that mount is buried under another.
    Pin,
    Mount {
        kind: &'static CStr,
        options: &'static CStr,
    },
    Freeze {
        is_recursive: bool,
    },
    Folder,
    File,
    Link(CString),
    /// Makes it the root folder, and takes the old one away.
    Root,
}

/// For the whole conversation: its own processes and terminals, and no disks.
pub fn base(policy: &Policy) -> Script {
    let mut script = Script::default();
    let granted = policy.writable.iter().map(PathBuf::as_path).filter(|path| is_device(path));
    let kept =
        DEVICES.iter().chain([&SHARED_MEMORY]).map(Path::new).chain(granted).filter(|path| path.exists());
    let kept: Vec<(&Path, usize)> = kept.map(|path| (path, script.copy(path, 0))).collect();
    script.add("/proc", Step::Mount { kind: c"proc", options: c"" });
    script.add("/dev", Step::Mount { kind: c"tmpfs", options: c"mode=755" });
    script.add("/dev/pts", Step::Folder);
    script.add("/dev/pts", Step::Mount { kind: c"devpts", options: c"newinstance,ptmxmode=666,mode=620" });
    for (path, slot) in kept {
        script.make_way(Path::new("/dev"), path);
        script.add(path, Step::Attach { slot });
    }
    script.add("/dev/ptmx", Step::Link(c"pts/ptmx".into()));
    script.add("/dev/fd", Step::Link(c"/proc/self/fd".into()));
    script.add("/dev/stdin", Step::Link(c"/proc/self/fd/0".into()));
    script.add("/dev/stdout", Step::Link(c"/proc/self/fd/1".into()));
    script.add("/dev/stderr", Step::Link(c"/proc/self/fd/2".into()));
    script
}

/// Everything read-only, and then `layers`. The pins end up buried under the writable layers, so
/// that moving a file into a pinned folder is still a rename.
pub fn view(layers: &[Layer], pins: &[PathBuf]) -> Script {
    let mut script = Script::default();
    let is_all_writable = layers.first().is_some_and(|layer| layer.path == Path::new("/"));
    let layers = layers[usize::from(is_all_writable)..].iter().filter(|layer| !is_device(&layer.path));
    let layers: Vec<&Layer> = layers.collect();
    let copy = |layer: &&Layer| match layer.access {
        Access::Hidden => None,
        Access::ReadOnly => Some(script.copy(&layer.path, READ_ONLY)),
        Access::Writable => Some(script.copy(&layer.path, 0)),
    };
    let slots: Vec<Option<usize>> = layers.iter().map(copy).collect();
    pins.iter().for_each(|pin| script.add(pin, Step::Pin));
    for root in if is_all_writable { &["/proc", "/sys"][..] } else { &["/"] } {
        script.add(root, Step::Freeze { is_recursive: true });
    }
    let mut covers: Vec<&Path> = Vec::new();
    for (layer, slot) in layers.into_iter().zip(slots) {
        match slot {
            Some(slot) => {
                let cover = covers.iter().rfind(|cover| layer.path.starts_with(cover));
                if let (Some(cover), Access::Hidden) = (cover, layer.around) {
                    script.make_way(cover, &layer.path);
                }
                script.add(&layer.path, Step::Attach { slot });
            }
            None if layer.path.is_dir() => {
                script.add(&layer.path, Step::Mount { kind: c"tmpfs", options: c"mode=111" });
                covers.push(&layer.path);
            }
            None => script.add(&layer.path, Step::Mask),
        }
    }
    covers.into_iter().for_each(|cover| script.add(cover, Step::Freeze { is_recursive: false }));
    script
}

impl Script {
    pub fn run(&mut self) -> io::Result<()> {
        for (index, (path, step)) in self.steps.iter().enumerate() {
            self.current = Some(index);
            step.run(path, &mut self.held)?;
        }
        Ok(())
    }

    pub fn explain(&self, error: &io::Error) -> String {
        match self.current {
            Some(index) => format!("mounting {}: {}", self.steps[index].0.to_string_lossy(), cause(error)),
            None => cause(error),
        }
    }

    fn add(&mut self, path: impl AsRef<Path>, step: Step) {
        // A path with a NUL in it names nothing, and nor does the empty one.
        self.steps.push((c_string(path.as_ref()).unwrap_or_default(), step));
    }

    fn copy(&mut self, path: &Path, attributes: u64) -> usize {
        let slot = self.held.len();
        self.held.push(None);
        self.add(path, Step::Copy { slot, attributes });
        slot
    }

    /// Makes a mount point for `path` in the empty file system at `cover`.
    fn make_way(&mut self, cover: &Path, path: &Path) {
        let folders: Vec<&Path> = path.ancestors().skip(1).take_while(|folder| *folder != cover).collect();
        folders.into_iter().rev().for_each(|folder| self.add(folder, Step::Folder));
        self.add(path, if path.is_dir() { Step::Folder } else { Step::File });
    }
}

impl Step {
    fn run(&self, path: &CStr, held: &mut [Option<OwnedFd>]) -> io::Result<()> {
        let made = |result| if result == Err(Errno::EXIST) { Ok(()) } else { result };
        match *self {
            Self::Copy { slot, attributes } => held[slot] = Some(copy(path, attributes)?),
            Self::Attach { slot } => attach(held[slot].take().ok_or(Errno::BADF)?, path)?,
            // Sockets in a temporary folder come and go.
            Self::Mask | Self::Pin if open(path).err() == Some(Errno::NOENT) => {}
            Self::Mask => attach(copy(c"/dev/null", READ_ONLY | libc::MOUNT_ATTR_NODEV)?, path)?,
            // With a link on the way, it is the link that has to stay, and that has a pin of its own.
            Self::Pin if open(path).err() == Some(Errno::LOOP) => {}
            Self::Pin => attach(copy(path, 0)?, path)?,
            Self::Mount { kind, options } => {
                let no_exec = if kind == c"proc" {
                    MountFlags::NOEXEC | MountFlags::NODEV
                } else {
                    MountFlags::empty()
                };
                rustix::mount::mount(kind, path, kind, MountFlags::NOSUID | no_exec, options)?;
            }
            Self::Freeze { is_recursive } => set_attributes(&open(path)?, READ_ONLY, is_recursive)?,
            Self::Folder => made(rustix::fs::mkdir(path, Mode::from(0o755)))?,
            Self::File => made(rustix::fs::mknodat(CWD, path, FileType::RegularFile, Mode::empty(), 0))?,
            Self::Link(ref target) => made(rustix::fs::symlink(target.as_c_str(), path))?,
            Self::Root => {
                rustix::process::chdir(path)?;
                rustix::process::pivot_root(c".", c".")?;
                rustix::mount::unmount(c".", UnmountFlags::DETACH)?;
            }
        }
        Ok(())
    }
}

/// Follows no link, since a command that is still running could have just made one.
fn open(path: &CStr) -> Result<OwnedFd, Errno> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

fn copy(path: &CStr, attributes: u64) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = rustix::mount::open_tree(open(path)?, c"", flags)?;
    set_attributes(&tree, attributes, true)?;
    Ok(tree)
}

fn attach(tree: OwnedFd, path: &CStr) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(rustix::mount::move_mount(tree, c"", open(path)?, c"", flags)?)
}

/// The mount also becomes private, so that a disk mounted later does not turn up writable.
#[allow(unsafe_code)]
fn set_attributes(mount: &OwnedFd, attr_set: u64, is_recursive: bool) -> io::Result<()> {
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: libc::MS_PRIVATE as _, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | if is_recursive { libc::AT_RECURSIVE } else { 0 };
    let (mount, size) = (mount.as_raw_fd(), size_of_val(&change));
    // SAFETY: the path and `change` outlive the call, which only reads them.
    check(unsafe {
        libc::syscall(libc::SYS_mount_setattr, mount, c"".as_ptr(), flags, &raw const change, size)
    })
}
