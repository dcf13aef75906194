//! The store through which tasks go to workers and results come back.
//!
//! `blobs/HASH` is a plan, a task or a result. `results/TRIAL` holds the hash of the trial's one result.

mod folder;
mod s3;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;

use prill_config::Environment;
use serde::{Deserialize, Serialize};

use crate::FleetError;
use crate::archive::{self, Links};
use crate::error::blocking;
use folder::Folder;
use s3::Bucket;

const FORMAT: u32 = 1;
/// An artifact is held in memory while it is sent.
pub(crate) const MAX_BYTES: u64 = 1 << 30;

/// The BLAKE3 hash of an artifact. It is checked when read, since it becomes part of a path.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).to_string())
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        blake3::Hash::from_hex(text).map(|hash| Self(hash.to_string())).map_err(|_| "it is not a hash")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

pub struct Artifacts {
    name: String,
    place: Place,
}

enum Place {
    Folder(Folder),
    Bucket(Bucket),
}

impl Artifacts {
    /// `address` is a folder or `s3://BUCKET/PREFIX`. A store that cannot be written fails here.
    pub async fn open(address: &str, cwd: &Path, env: &Environment) -> Result<Self, FleetError> {
        let place = match address.split_once("://") {
            Some(("s3", rest)) => Place::Bucket(Bucket::open(rest, env).await?),
            None if !address.trim().is_empty() => Place::Folder(Folder::open(&cwd.join(address))?),
            _ => {
                return Err(FleetError::Invalid(
                    "--artifacts takes a folder or s3://BUCKET/PREFIX; the URL of an S3-compatible server goes in \
                     AWS_ENDPOINT_URL."
                        .to_owned(),
                ));
            }
        };
        let store = Self { name: address.to_owned(), place };
        let written = store.read("format").await?.unwrap_or_default();
        if let Ok(format) = String::from_utf8_lossy(&written).trim().parse::<u32>()
            && format > FORMAT
        {
            return Err(FleetError::Invalid(format!(
                "{address} is in format {format}, and this prill reads up to {FORMAT}; update prill."
            )));
        }
        store.write("format", format!("{FORMAT}\n").into_bytes(), Write::Over).await?;
        Ok(store)
    }

    /// Where the store is on this machine, if it is.
    pub fn folder(&self) -> Option<&Path> {
        match &self.place {
            Place::Folder(folder) => Some(folder.path()),
            Place::Bucket(_) => None,
        }
    }

    /// Always writes, so that running again mends a damaged copy and renews one that would expire.
    pub(crate) async fn put(&self, bytes: Vec<u8>) -> Result<Digest, FleetError> {
        let (digest, bytes) = blocking(move || Ok((Digest::of(&bytes), bytes))).await?;
        self.write(&format!("blobs/{digest}"), bytes, Write::Over).await?;
        Ok(digest)
    }

    pub(crate) async fn get(&self, digest: &Digest) -> Result<Vec<u8>, FleetError> {
        self.find(digest).await?.ok_or_else(|| {
            FleetError::Failed(format!(
                "{} has no whole copy of blobs/{digest:.12}…; give the workers and `prill bench trial` the same \
                 --artifacts, and run it again.",
                self.name
            ))
        })
    }

    async fn find(&self, digest: &Digest) -> Result<Option<Vec<u8>>, FleetError> {
        let (bytes, digest) = (self.read(&format!("blobs/{digest}")).await?, digest.clone());
        blocking(move || Ok(bytes.filter(|bytes| Digest::of(bytes) == digest))).await
    }

    pub(crate) async fn put_folder(&self, folder: &Path) -> Result<Digest, FleetError> {
        let folder = folder.to_owned();
        self.put(blocking(move || archive::pack(&folder)).await?).await
    }

    pub(crate) async fn get_folder(
        &self,
        digest: &Digest,
        into: &Path,
        links: Links,
    ) -> Result<(), FleetError> {
        let (bytes, folder) = (self.get(digest).await?, into.to_owned());
        blocking(move || archive::unpack(&bytes, &folder, links)).await
    }

    /// The trial's result, if the store has the whole of one.
    pub(crate) async fn result(&self, trial: &str) -> Result<Option<Digest>, FleetError> {
        let claim = self.read(&claim_key(trial)?).await?;
        let digest = claim.and_then(|bytes| Digest::try_from(String::from_utf8(bytes).ok()?).ok());
        let Some(digest) = digest else { return Ok(None) };
        Ok(self.find(&digest).await?.map(|_| digest))
    }

    /// Makes `offered` the trial's result unless it has one, and returns the one that stands.
    pub(crate) async fn claim(&self, trial: &str, offered: Digest) -> Result<Digest, FleetError> {
        let (key, bytes) = (claim_key(trial)?, offered.to_string().into_bytes());
        // Some S3-compatible servers ignore the condition on a write, so look first.
        if let Some(first) = self.result(trial).await? {
            return Ok(first);
        }
        if !self.write(&key, bytes.clone(), Write::New).await? {
            if let Some(first) = self.result(trial).await? {
                return Ok(first);
            }
            // The claim that was there names a result that has expired or is damaged.
            self.write(&key, bytes, Write::Over).await?;
        }
        Ok(offered)
    }

    async fn read(&self, key: &str) -> Result<Option<Vec<u8>>, FleetError> {
        match &self.place {
            Place::Folder(folder) => folder.read(key).await,
            Place::Bucket(bucket) => bucket.read(key).await,
        }
    }

    /// `false` if the key was taken. A reader sees all of the bytes or none.
    async fn write(&self, key: &str, bytes: Vec<u8>, how: Write) -> Result<bool, FleetError> {
        match &self.place {
            Place::Folder(folder) => folder.write(key, bytes, how).await,
            Place::Bucket(bucket) => bucket.write(key, bytes, how).await,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Write {
    New,
    Over,
}

fn claim_key(trial: &str) -> Result<String, FleetError> {
    if trial.is_empty() || !trial.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(FleetError::Failed(format!(
            "{trial:?} is no trial's id; check who can write to the store."
        )));
    }
    Ok(format!("results/{trial}"))
}
