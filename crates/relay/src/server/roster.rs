//! The peers that hold a token. Each name has a folder, which outlasts the server and keeps the name
//! for the machine that first had it: conversations are filed under names.

use std::collections::BTreeMap;
use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use prill_protocol::Level;
use prill_text::one_line;

use super::News;
use super::peer::{Peer, Record};
use crate::locked;
use crate::token::{self, Mint};
use crate::wire::{Listed, Registration};

const MAX_PEERS: usize = 256;
const MAX_NAME_CHARS: usize = 32;
/// Of peers past and present, since each keeps its folder.
const MAX_NAMES: usize = 4096;

pub(super) struct Roster {
    folder: PathBuf,
    pub mint: Mint,
    peers: Mutex<BTreeMap<String, Arc<Peer>>>,
    news: News,
}

impl Roster {
    pub fn load(folder: PathBuf, mint: Mint, news: News) -> Self {
        let saved = entries(&folder).filter_map(|entry| {
            let (name, record) = (entry.file_name().into_string().ok()?, Record::read(&entry.path())?);
            Some((name.clone(), Arc::new(Peer::new(name, entry.path(), record))))
        });
        let peers = Mutex::new(saved.filter(|(_, peer)| peer.has_live_token()).collect());
        Self { folder, mint, peers, news }
    }

    /// Returns the peer's name and its first token.
    pub fn admit(&self, registration: &Registration, from: IpAddr) -> Result<(String, String), String> {
        let mut peers = locked(&self.peers);
        let (wish, identity) = (slug(&registration.name), token::digest(&[registration.identity.as_bytes()]));
        let mut names = (1..=MAX_NAMES).map(|n| if n == 1 { wish.clone() } else { format!("{wish}-{n}") });
        let is_free = |name: &String| {
            let folder = self.folder.join(name);
            let is_own = || Record::read(&folder).is_some_and(|record| record.identity == identity);
            !peers.get(name).is_some_and(|peer| peer.is_online()) && (!folder.exists() || is_own())
        };
        let name = names.find(is_free).ok_or("that name is used up; choose another with PRILL_PEER_NAME")?;
        if peers.len() >= MAX_PEERS && !peers.contains_key(&name) {
            return Err(format!("the relay has {MAX_PEERS} peers already; have its user revoke one"));
        }
        let folder = self.folder.join(&name);
        if !folder.exists() && entries(&self.folder).count() >= MAX_NAMES {
            let advice = "have its user delete old folders from `relay/peers` in prill's home";
            return Err(format!("the relay has given out {MAX_NAMES} names; {advice}"));
        }
        let (token, stub) = self.mint.issue()?;
        let record = Record {
            identity,
            address: from.to_string(),
            system: one_line(&registration.system, 40),
            folder: one_line(&registration.folder, 400),
            tokens: vec![stub],
        };
        record.write(&folder).map_err(|error| {
            self.news.tell(Level::Error, error);
            "the host cannot keep a record of this peer; see what its `prill --server` has printed"
        })?;
        if let Some(earlier) = peers.insert(name.clone(), Arc::new(Peer::new(name.clone(), folder, record))) {
            earlier.cut.cancel();
        }
        Ok((name, token))
    }

    pub fn holder_of(&self, token: &str) -> Option<Arc<Peer>> {
        let digest = self.mint.digest(token);
        locked(&self.peers).values().find(|peer| peer.holds(&digest)).cloned()
    }

    pub fn named(&self, name: &str) -> Result<Arc<Peer>, String> {
        let found = locked(&self.peers).get(name).filter(|peer| peer.has_live_token()).cloned();
        found.ok_or_else(|| {
            format!("there is no peer `{}`; `prill relay peers` lists them", one_line(name, 60))
        })
    }

    pub fn list(&self) -> Vec<Listed> {
        self.sweep();
        locked(&self.peers).values().map(|peer| peer.listed()).collect()
    }

    /// The size of every peer's conversations. This blocks.
    pub fn stored_bytes(&self) -> u64 {
        let files = entries(&self.folder).flat_map(|peer| entries(&peer.path()));
        files.filter_map(|file| file.metadata().ok()).map(|facts| facts.len()).sum()
    }

    /// Forgets the peers with no token left, and ends what they still have open.
    pub fn sweep(&self) {
        locked(&self.peers).retain(|name, peer| {
            let stays = peer.has_live_token();
            if !stays && !peer.cut.is_cancelled() {
                peer.cut.cancel();
                self.news.tell(Level::Info, format!("The token of {name} has expired."));
            }
            stays
        });
    }

    /// Ends every connection, and waits for guests' sessions to close.
    pub async fn hang_up(&self) {
        let peers: Vec<_> = locked(&self.peers).values().cloned().collect();
        peers.iter().for_each(|peer| peer.cut.cancel());
        for peer in peers {
            drop(peer.seat.lock().await);
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Fit for a URL and a file's name. Of a domain name, only the first label.
fn slug(wish: &str) -> String {
    let label = wish.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let words: Vec<_> =
        label.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let name: String = words.join("-").chars().take(MAX_NAME_CHARS).collect();
    if name.is_empty() { "peer".to_owned() } else { name }
}
