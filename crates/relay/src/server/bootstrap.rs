//! The script that the secret buys, and the one-use tokens in it.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::locked;
use crate::token::{Mint, Stub};

const SCRIPT: &str = include_str!("../../data/bootstrap.sh");
const MAX_UNUSED_TOKENS: usize = 1024;

pub(super) struct Bootstrap {
    mint: Mint,
    allows_plain_http: bool,
    /// The oldest first.
    unused: Mutex<VecDeque<Stub>>,
}

impl Bootstrap {
    pub fn new(mint: Mint, allows_plain_http: bool) -> Self {
        Self { mint, allows_plain_http, unused: Mutex::default() }
    }

    /// Nothing from the request goes into it: the peer takes the relay's URL from its own `RC_HOST`.
    pub fn script(&self, hashes: &[(String, String)]) -> Result<String, String> {
        let (token, stub) = self.mint.issue()?;
        let mut unused = locked(&self.unused);
        if unused.len() == MAX_UNUSED_TOKENS {
            unused.pop_front();
        }
        unused.push_back(stub);
        let binaries: Vec<_> = hashes.iter().map(|(system, hash)| format!("{system}={hash}")).collect();
        Ok(SCRIPT
            .replace("@TOKEN@", &token)
            .replace("@BINARIES@", &binaries.join(" "))
            .replace("@ALLOWS_PLAIN@", &self.allows_plain_http.to_string()))
    }

    pub fn check(&self, token: &str) -> Option<()> {
        let digest = self.mint.digest(token);
        locked(&self.unused).iter().any(|stub| stub.admits(&digest)).then_some(())
    }

    pub fn spend(&self, token: &str) -> Option<()> {
        let (digest, mut unused) = (self.mint.digest(token), locked(&self.unused));
        let index = unused.iter().position(|stub| stub.admits(&digest))?;
        unused.remove(index).map(drop)
    }
}
