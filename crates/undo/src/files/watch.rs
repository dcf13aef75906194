//! Asks the kernel which names in a tree were touched, so that the rest need not be looked at.
//!
//! inotify queues an event before the system call that caused it returns. Once a command has ended,
//! draining the queue therefore gives all that it did, with no waiting and no thread.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// File systems that only this kernel writes to. On any other, a change may raise no event.
const LOCAL: [u32; 8] = [
    0x0000_ef53, // ext2, ext3, ext4
    0x5846_5342, // XFS
    0x9123_683e, // Btrfs
    0x2fc1_2fc1, // ZFS
    0xf2f5_2010, // F2FS
    0xca45_1a4e, // bcachefs
    0x0102_1994, // tmpfs
    0x794c_7630, // overlayfs
];
/// A process that never stops writing must not keep us reading.
const MAX_EVENTS: usize = 100_000;

pub(super) struct Watcher {
    queue: OwnedFd,
    folders: HashMap<i32, PathBuf>,
}

impl Watcher {
    pub(super) fn new() -> Option<Self> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { queue, folders: HashMap::new() })
    }

    /// To be called before the folder is read. False means that events no longer tell everything.
    pub(super) fn watch(&mut self, root: &Path, folder: &Path) -> bool {
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        // Closing is the only sign of a write through a memory map.
        let contents = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE;
        let itself = WatchFlags::MOVE_SELF | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        let path = root.join(folder);
        match inotify::add_watch(&self.queue, &path, names | contents | itself | WatchFlags::EXCL_UNLINK) {
            Ok(watch) => {
                self.folders.insert(watch, folder.to_owned());
                rustix::fs::statfs(&path).is_ok_and(|found| LOCAL.contains(&(found.f_type as u32)))
            }
            // Its parent reports when that changes.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => folder.parent().is_some(),
            Err(_) => false,
        }
    }

    /// The paths touched since the last call, or `None` if the whole tree must be looked at.
    pub(super) fn drain(&mut self) -> Option<Vec<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        let (mut touched, mut is_complete) = (Vec::new(), true);
        for _ in 0..MAX_EVENTS {
            let event = match events.next() {
                Ok(event) => event,
                Err(Errno::INTR) => continue,
                Err(error) => return (is_complete && error == Errno::AGAIN).then_some(touched),
            };
            is_complete &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            match (self.folders.get(&event.wd()), event.file_name()) {
                (Some(folder), Some(name)) => touched.push(folder.join(OsStr::from_bytes(name.to_bytes()))),
                // No parent speaks for the root.
                (Some(folder), None) => is_complete &= folder.parent().is_some(),
                (None, _) => {}
            }
            if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            }
        }
        None
    }
}
