//! Tokens, which are kept only as digests.

use std::time::{Duration, SystemTime};

use ring::digest::{Context, SHA256};
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};

pub(crate) fn random(prefix: &str) -> Result<String, String> {
    let mut bytes = [0; 32];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map_err(|_| "the system gave no random bytes; check that /dev/urandom can be read")?;
    Ok(format!("{prefix}{}", hex::encode(bytes)))
}

pub(crate) fn digest(parts: &[&[u8]]) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part);
    }
    hex::encode(context.finish())
}

/// What the server remembers of a token. The time that it takes to compare digests tells nothing of one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stub {
    pub digest: String,
    expires: SystemTime,
}

impl Stub {
    pub fn is_live(&self) -> bool {
        SystemTime::now() < self.expires
    }

    pub fn admits(&self, digest: &str) -> bool {
        self.digest == digest && self.is_live()
    }
}

/// Makes one kind of token. The secret is part of each digest, so a new secret voids them all.
pub(crate) struct Mint {
    pub prefix: &'static str,
    pub secret: String,
    pub lifetime: Duration,
}

impl Mint {
    pub fn issue(&self) -> Result<(String, Stub), String> {
        let token = random(self.prefix)?;
        let stub = Stub { digest: self.digest(&token), expires: SystemTime::now() + self.lifetime };
        Ok((token, stub))
    }

    pub fn digest(&self, token: &str) -> String {
        digest(&[self.secret.as_bytes(), token.as_bytes()])
    }
}
