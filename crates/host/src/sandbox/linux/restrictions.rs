//! What a process gives up for good just before exec: capabilities, files and system calls.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, configure_capability_in_ambient_set,
    remove_capability_from_bounding_set, set_capabilities, set_no_new_privs,
};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::fork::check;

/// Root still works on files that others own, and can run a server as another user. None of these
/// gets past a mount or Landlock.
const KEPT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// No process can look into one that has a capability which it lacks. So this harmless one shields the
/// holder, and a command until exec, while it still shares prill's memory. Landlock does so too.
const SHIELD: CapabilitySet = CapabilitySet::WAKE_ALARM;

const REFUSED: [libc::c_long; 14] = [
    // A user namespace of the command's own would give back the right to use these.
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_mount_setattr,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    SYS_OPEN_TREE_ATTR,
    libc::SYS_open_by_handle_at,
    // It opens sockets without a system call that could be filtered.
    libc::SYS_io_uring_setup,
    // The kernel's keyrings hold credentials.
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
];
const SYS_OPEN_TREE_ATTR: libc::c_long = 467;

/// The kinds that may be opened. Netlink, which lists interfaces, always may.
#[derive(Clone, Copy)]
pub struct Sockets {
    pub internet: bool,
    pub unix: bool,
}

impl Sockets {
    pub const ALL: Self = Self { internet: true, unix: true };
}

pub struct Restrictions {
    ruleset: Option<OwnedFd>,
    filters: Vec<BpfProgram>,
}

impl Restrictions {
    pub fn new(ruleset: Option<OwnedFd>, sockets: Sockets) -> Result<Self, String> {
        Ok(Self { ruleset, filters: filters(sockets).map_err(|error| format!("seccomp: {error}"))? })
    }

    pub fn apply_to_command(&self) -> io::Result<()> {
        let exec_drops_shield = remove_capability_from_bounding_set(SHIELD).is_ok();
        let kept = capabilities(None)?.permitted & if exec_drops_shield { KEPT | SHIELD } else { KEPT };
        let inheritable = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable })?;
        self.apply()
    }

    pub fn apply_to_holder(&self) -> io::Result<()> {
        set_capabilities(None, CapabilitySets { effective: SHIELD, permitted: SHIELD, inheritable: SHIELD })?;
        configure_capability_in_ambient_set(SHIELD, true)?;
        self.apply()
    }

    #[allow(unsafe_code)]
    fn apply(&self) -> io::Result<()> {
        // With this, exec gives back no capability, not even to root.
        set_no_new_privs(true)?;
        // SAFETY: it takes numbers only, and marks files that prill inherited without closing any.
        check(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })?;
        if let Some(ruleset) = &self.ruleset {
            // SAFETY: it takes numbers only. The crate's own call uses the ruleset up.
            check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
        }
        let apply =
            |filter: &BpfProgram| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error());
        self.filters.iter().try_for_each(apply)
    }
}

#[allow(unsafe_code)]
pub fn has_seccomp() -> bool {
    // SAFETY: a kernel with filters fails to read this one, and nothing changes.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, 0usize) };
    check(result).is_err_and(|error| error.raw_os_error() == Some(libc::EFAULT))
}

fn filters(sockets: Sockets) -> Result<Vec<BpfProgram>, BackendError> {
    let compare =
        |argument, operator, value| SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operator, value);
    let any_of = |argument, values: [u64; 2]| -> Result<Vec<SeccompRule>, BackendError> {
        values
            .iter()
            .map(|value| SeccompRule::new(vec![compare(argument, SeccompCmpOp::Eq, *value)?]))
            .collect()
    };
    let internet = [libc::AF_INET as u64, libc::AF_INET6 as u64];
    let families = internet
        .into_iter()
        .chain([libc::AF_NETLINK as u64])
        .chain(sockets.unix.then_some(libc::AF_UNIX as u64));
    let other_family =
        families.map(|family| compare(0, SeccompCmpOp::Ne, family)).collect::<Result<_, _>>()?;

    let mut refused: BTreeMap<_, _> = REFUSED.iter().map(|call| (*call, Vec::new())).collect();
    refused.insert(libc::SYS_socket, vec![SeccompRule::new(other_family)?]);
    // These type into a terminal.
    refused.insert(libc::SYS_ioctl, any_of(1, [libc::TIOCSTI as _, libc::TIOCLINUX as _])?);
    let mut filters = vec![compile(refused, libc::EPERM)?];
    if !sockets.internet {
        filters.push(compile([(libc::SYS_socket, any_of(0, internet)?)].into(), libc::ENETUNREACH)?);
    }
    Ok(filters)
}

fn compile(calls: BTreeMap<i64, Vec<SeccompRule>>, error: i32) -> Result<BpfProgram, BackendError> {
    let (architecture, refusal) = (std::env::consts::ARCH.try_into()?, SeccompAction::Errno(error as u32));
    let program: BpfProgram =
        SeccompFilter::new(calls, SeccompAction::Allow, refusal, architecture)?.try_into()?;
    // x32 programs pass for x86-64 ones, but number their calls from 2^30.
    let instruction = |code: u32, jf, k| seccompiler::sock_filter { code: code as u16, jt: 0, jf, k };
    let refuse_x32 = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 1 << 30),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ];
    Ok(refuse_x32.into_iter().chain(program).collect())
}
