//! Other users, and kernels that refuse.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{
    SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::*;
use crate::{HostError, Protection};

const NOBODY: u32 = 65534;

#[test]
fn all_of_this_holds_for_a_plain_user() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("skipped: the other tests already run as a plain user");
    }
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    let tests = folder.path().join("tests");
    // Another thread's child could inherit a file that is open here, which would make it unrunnable.
    assert!(Command::new("cp").arg(std::env::current_exe().unwrap()).arg(&tests).status().unwrap().success());
    let mut command = Command::new(tests);
    command
        .arg("sandbox::tests")
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .current_dir("/")
        .uid(NOBODY)
        .gid(NOBODY);
    match command.output() {
        Ok(output) => assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout)),
        Err(error) => eprintln!("skipped: cannot become another user: {error}"),
    }
}

/// Filters this thread and those it starts, as Docker does.
fn refuse(namespaces: bool, landlock: bool) {
    let flag = libc::CLONE_NEWUSER as u64;
    let new_user =
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(flag), flag).unwrap();
    let calls = [
        namespaces.then(|| (libc::SYS_clone, vec![SeccompRule::new(vec![new_user]).unwrap()])),
        landlock.then(|| (libc::SYS_landlock_create_ruleset, Vec::new())),
    ];
    let (refusal, architecture) =
        (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(
        calls.into_iter().flatten().collect(),
        SeccompAction::Allow,
        refusal,
        architecture,
    );
    seccompiler::apply_filter(&seccompiler::BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}

#[test]
fn what_the_kernel_refuses_is_reported() {
    let Some(world) = World::new(NEWEST, |_| {}) else { return };
    let protection = |namespaces, landlock| {
        let sandbox = Sandbox::new(world.sandbox.options.clone());
        let assess = move || {
            refuse(namespaces, landlock);
            sandbox.assess()
        };
        std::thread::spawn(assess).join().unwrap()
    };
    assert_eq!(protection(false, false), Protection::Full);
    let gaps = "Without user namespaces (operation not permitted), commands can change `.git/hooks`, `.git/config` \
                and `.prill`, read `.env` files and other hidden paths in writable folders, and change any file's \
                mode; even a loopback server needs the network approved.";
    assert_eq!(protection(true, false), Protection::Partial { gaps: gaps.into() });
    assert!(
        matches!(protection(false, true), Protection::Partial { gaps } if gaps.starts_with("Without Landlock"))
    );
    let cause = "There is no sandbox, because this system has neither user namespaces (operation not permitted) nor \
                 the Landlock of Linux 5.19 or later.";
    assert_eq!(protection(true, true), Protection::Absent { cause: cause.into() });
}

#[test]
fn a_sandbox_that_cannot_be_had_again_fails_the_command() {
    let Some(world) = World::new(NEWEST, |_| {}) else { return };
    world.sandbox.shutdown();
    let (request, marker) = (world.request("touch ran", None), world.project.join("ran"));
    let start = move || {
        refuse(true, false);
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(world.host.start(request))
            .map(|_| marker.exists())
    };
    assert_eq!(
        std::thread::spawn(start).join().unwrap(),
        Err(HostError::NoSandbox("operation not permitted".into()))
    );
}
