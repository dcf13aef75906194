//! Landlock rulesets. Landlock can only grant: a rule for a folder holds for all that is in it.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};

use super::{DEVICES, SHARED_MEMORY};
use crate::sandbox::policy::Policy;
use crate::sandbox::rules::{Access, Layer};

/// The version of Landlock, or 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Abi(pub i32);

impl Abi {
    #[allow(unsafe_code)]
    pub fn of_kernel() -> Self {
        const ASK_VERSION: u32 = 1;
        // SAFETY: with this flag the call reads no memory and makes nothing.
        let version =
            unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
        Self(version.max(0) as i32)
    }

    /// The first version forbids moving a file to another folder, which most builds do.
    pub fn is_usable(self) -> bool {
        self.0 >= 2
    }

    pub fn has_truncate(self) -> bool {
        self.0 >= 3
    }

    pub fn has_scopes(self) -> bool {
        self.0 >= 6
    }

    pub fn has_socket_rules(self) -> bool {
        self.0 >= 9
    }

    /// Every way to change something, and to connect to a socket that was made outside.
    fn changes(self) -> BitFlags<AccessFs> {
        AccessFs::from_write(ABI::from(self.0.min(9)))
    }
}

/// Stops what a read-only mount does not: writing to named pipes, and connecting to sockets.
pub fn over_mounts(
    abi: Abi,
    policy: &Policy,
    layers: &[Layer],
    devices: &Path,
    has_network: bool,
) -> Result<OwnedFd, String> {
    let scopes = if has_network { Scope::AbstractUnixSocket.into() } else { BitFlags::EMPTY };
    build(abi, abi.changes(), scopes, policy, |grants| {
        // Each command has a ruleset of its own, so one's sockets are foreign to the next.
        let mut writable = layers.iter().filter(|layer| layer.access == Access::Writable);
        writable.try_for_each(|layer| grants.add(&layer.path, abi.changes()))?;
        let devices = rustix::fs::open(devices, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        devices.map_or(Ok(()), |devices| grants.add_open(devices, abi.changes()))
    })
}

/// Does all that can be done without mounts.
pub fn alone(abi: Abi, policy: &Policy, layers: &[Layer]) -> Result<OwnedFd, String> {
    let handled = abi.changes() | AccessFs::ReadFile;
    let hidden = layers.iter().filter(|layer| layer.access == Access::Hidden);
    let hidden: Vec<&Path> = hidden.map(|layer| layer.path.as_path()).chain([Path::new("/dev")]).collect();
    build(abi, handled, Scope::AbstractUnixSocket | Scope::Signal, policy, |grants| {
        ["/", SHARED_MEMORY].iter().try_for_each(|root| grants.add_readable(Path::new(root), &hidden))?;
        for layer in layers {
            match (layer.access, layer.around) {
                (Access::Writable, _) => grants.add(&layer.path, handled & !AccessFs::ResolveUnix)?,
                (Access::ReadOnly, Access::Hidden) => grants.add_readable(&layer.path, &hidden)?,
                _ => {}
            }
        }
        DEVICES.iter().try_for_each(|device| grants.add(Path::new(device), handled & !AccessFs::ResolveUnix))
    })
}

fn build(
    abi: Abi,
    handled: BitFlags<AccessFs>,
    scopes: BitFlags<Scope>,
    policy: &Policy,
    grant: impl FnOnce(&mut Grants) -> Result<(), RulesetError>,
) -> Result<OwnedFd, String> {
    let create = || -> Result<Option<OwnedFd>, RulesetError> {
        let mut ruleset =
            Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(handled)?;
        if abi.has_scopes() && !scopes.is_empty() {
            ruleset = ruleset.scope(scopes)?;
        }
        let mut grants = Grants(ruleset.create()?);
        grant(&mut grants)?;
        policy.exposed.iter().try_for_each(|path| grants.add(path, handled & AccessFs::ResolveUnix))?;
        Ok(grants.0.into())
    };
    create().map_err(|error| format!("Landlock: {error}"))?.ok_or_else(|| "Landlock is gone".into())
}

struct Grants(RulesetCreated);

impl Grants {
    /// What is missing, or has a link in its path, gets no rule.
    fn add(&mut self, path: &Path, access: BitFlags<AccessFs>) -> Result<(), RulesetError> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let opened = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        opened.map_or(Ok(()), |file| self.add_open(file, access))
    }

    fn add_open(&mut self, file: OwnedFd, mut access: BitFlags<AccessFs>) -> Result<(), RulesetError> {
        if !rustix::fs::fstat(&file).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir()) {
            access &= AccessFs::from_file(ABI::V9);
        }
        if !access.is_empty() {
            (&mut self.0).add_rule(PathBeneath::new(file, access))?;
        }
        Ok(())
    }

    /// All of `path` but for `hidden`, which takes a rule for each neighbour on the way there.
    fn add_readable(&mut self, path: &Path, hidden: &[&Path]) -> Result<(), RulesetError> {
        if !hidden.iter().any(|inner| inner.starts_with(path)) {
            return self.add(path, AccessFs::ReadFile.into());
        }
        let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut visible = entries.filter(|entry| !hidden.contains(&entry.as_path()));
        visible.try_for_each(|entry| self.add_readable(&entry, hidden))
    }
}
