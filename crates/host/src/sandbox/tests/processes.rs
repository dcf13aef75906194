//! What commands can reach besides files.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use super::*;
use crate::{HostError, Obstacle, ProcessAction};

#[tokio::test]
async fn the_machines_servers_are_reached_only_with_the_network() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(": < /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
    for world in World::each(&ALL) {
        let report = world.run(&connect, None).await;
        assert_eq!((report.status, report.obstacle), (Status::Exited(1), Some(Obstacle::Network)));
        world.succeeds(&connect, Some(Escalation::Network)).await;
        World::new(world.kernel, |options| options.sandbox.network = true).unwrap().allows(&connect).await;
    }
}

#[tokio::test]
async fn commands_share_a_loopback_sockets_and_processes() {
    for world in World::each(&MOUNTS) {
        let (id, _) = world.host.start(world.request("echo $$ > pid; probe serve", None)).await.unwrap();
        world.allows("until [ -s port ]; do sleep 0.02; done").await;
        let fetch = "cat < /dev/tcp/127.0.0.1/$(cat port)";
        assert_eq!(world.allows(fetch).await, "hello\n");
        world.allows("probe connect socket; kill -0 $(cat pid)").await;
        world.host.control(id, ProcessAction::Stop, &CancellationToken::new()).await.unwrap();
        let report = world.run(fetch, None).await;
        assert_eq!((report.status, report.obstacle), (Status::Exited(1), None));
    }
}

#[tokio::test]
async fn sockets_that_lead_out_are_closed_even_with_the_network() {
    let expose = |options: &mut LocalOptions| options.sandbox.expose = vec!["~/database".into()];
    for world in ALL.iter().filter_map(|kernel| World::new(*kernel, expose)) {
        let name = world.home.to_str().unwrap();
        let paths = [world.home.join("agent"), world.project.join("editor"), world.home.join("database")];
        let _servers = paths.map(|path| UnixListener::bind(path).unwrap());
        let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        let lines = ["probe connect $H/agent", "probe connect editor", "probe connect-abstract $H"];
        world.stops(&lines).await;
        let Kernel { namespaces, landlock } = world.kernel;
        for line in &lines[..if namespaces && landlock < 6 { 2 } else { 3 }] {
            assert_ne!(world.run(line, Some(Escalation::Network)).await.status, Status::Exited(0), "{line}");
        }
        if namespaces || landlock >= 9 {
            world.allows("probe connect $H/database").await;
        }
    }
}

#[tokio::test]
async fn outside_processes_cannot_be_read_or_signalled() {
    let mut stranger = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    for world in World::each(&ALL) {
        let read = |id: u32| format!("cat /proc/{id}/environ > /dev/null");
        world.stops(&[&read(std::process::id()), &read(stranger.id())]).await;
        if world.kernel.namespaces || world.kernel.landlock >= 6 {
            world.stops(&[&format!("kill -0 {}", stranger.id())]).await;
        }
    }
    assert!(stranger.wait().unwrap().success());
}

/// Its view of the files has nothing hidden or read-only.
#[tokio::test]
async fn the_process_that_holds_the_namespaces_cannot_be_looked_through() {
    for world in World::each(&MOUNTS) {
        world.allows("ls /proc/self/root/ > /dev/null; grep -q cat /proc/1/comm").await;
        assert_ne!(world.run("ls /proc/1/root/", None).await.status, Status::Exited(0), "{:?}", world.kernel);
    }
}

#[tokio::test]
async fn typing_into_a_terminal_and_unmounting_are_refused() {
    for world in World::each(&ALL) {
        world.stops(&["probe type", "probe unmount"]).await;
        let capabilities = world.allows("sed -n 's/^CapPrm:.//p' /proc/self/status").await;
        let for_files_and_ids = 0b100_1110_1011;
        assert_eq!(u64::from_str_radix(capabilities.trim(), 16).unwrap() & !for_files_and_ids, 0);
    }
}

#[tokio::test]
async fn owners_look_as_they_do_outside() {
    for world in World::each(&ALL) {
        world.user("touch theirs; if [ $(id -u) = 0 ]; then chown 1234:1234 theirs || true; fi").await;
        let look = "id -u; echo >> theirs; touch mine; stat -c %u:%g theirs mine";
        assert_eq!(world.allows(look).await, world.user(look).await);
    }
}

#[tokio::test]
async fn even_a_daemon_ends_with_the_host_and_the_next_command_is_confined_again() {
    for world in World::each(&[NEWEST]) {
        world
            .allows("setsid flock lock sh -c 'touch up; sleep 60' & until [ -e up ]; do sleep 0.02; done")
            .await;
        world.user("! flock -n lock true").await;
        world.host.shutdown().await;
        world.user("flock -w 30 lock true").await;
        world.stops(&["touch $H/f"]).await;
    }
}

#[tokio::test]
async fn a_timeout_ends_a_confined_command() {
    for world in World::each(&[NEWEST, DEGRADED[0]]) {
        let (request, cancel) = (world.request("flock lock sleep 60 | cat", None), CancellationToken::new());
        let report = world.host.run(request, Duration::from_millis(200), &|_| {}, &cancel).await.unwrap();
        assert_eq!(report.status, Status::TimedOut);
        world.user("flock -w 30 lock true").await;
    }
}

#[tokio::test]
async fn a_shell_is_chosen_by_name_or_path() {
    for world in World::each(&[NEWEST]) {
        let current = async || {
            let mut shells = world.host.shells().await;
            shells.retain(|shell| shell.is_current);
            shells
        };
        for (wanted, name) in [(Some("sh"), "sh"), (None, "bash"), (Some("/bin/sh"), "sh")] {
            let chosen = world.host.use_shell(wanted).await.unwrap();
            assert_eq!(world.allows("echo $0").await.trim(), name);
            assert_eq!(current().await, [chosen]);
        }
        for wanted in ["no-such-shell", "cat", "/no/such/bash"] {
            assert!(matches!(world.host.use_shell(Some(wanted)).await, Err(HostError::NoSuchShell { .. })));
        }
        assert!(world.host.description().ends_with(", sh"));
    }
}
