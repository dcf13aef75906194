//! One peer for each test, and one host on it for each rig.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use prill_config::Home;
use prill_host::{Host, SandboxMode, SandboxOptions};
use prill_relay::Desk;
use prill_remote::ssh::{Address, Ssh, User};
use prill_remote::{Link, RemoteHost, RemoteOptions};
use prill_testkit::Transport;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::rig::HIDDEN_VARIABLE;

const PRILL: &str = env!("CARGO_BIN_EXE_prill");

/// Links live here, since a rig is made without `await`, and may outlive a test's runtime.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

thread_local! {
    static PEER: Peer = Peer::start();
}

struct Peer {
    link: Link,
    transport: Transport,
    _folder: TempDir,
}

impl Peer {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let transport = Transport::start(&folder.path().canonicalize().unwrap(), PRILL);
        Self { link: wait(|| connect(&transport)), transport, _folder: folder }
    }
}

async fn connect(transport: &Transport) -> Link {
    if let Some(name) = transport.origin.strip_prefix("relay://") {
        return Link::new(name, Desk::of(&Home::at(transport.root.join(".prill"))).dialer(name));
    }
    let ssh = Ssh {
        address: Address::parse(format!("{}/", transport.origin).as_ref()).unwrap(),
        program: transport.root.join("bin/ssh"),
        binary: PRILL.into(),
        is_hidden_variable: Arc::new(|_| false),
    };
    ssh.connect(&mut Nobody).await.unwrap()
}

/// With the folder that it saves output in.
pub fn host(workspace: &Path, mode: SandboxMode) -> (Arc<dyn Host>, PathBuf) {
    let options = RemoteOptions {
        workspace: workspace.into(),
        sandbox: SandboxOptions { mode, project: workspace.into(), ..SandboxOptions::default() },
        saves_output: true,
        hidden_variables: vec![HIDDEN_VARIABLE.into()],
    };
    let (link, saved_output) = PEER.with(|peer| (peer.link.clone(), peer.transport.home().join("output")));
    let _ = std::fs::remove_dir_all(&saved_output);
    (Arc::new(wait(|| RemoteHost::open(&link, options)).unwrap()), saved_output)
}

pub fn user_home() -> PathBuf {
    PEER.with(|peer| peer.transport.root.join("peer"))
}

fn wait<F: Future<Output: Send>>(work: impl FnOnce() -> F + Send) -> F::Output {
    std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(work())).join().unwrap())
}

struct Nobody;

impl User for Nobody {
    fn tell(&mut self, line: &str) {
        eprintln!("{line}");
    }

    fn agrees(&mut self, _question: &str) -> bool {
        false
    }
}
