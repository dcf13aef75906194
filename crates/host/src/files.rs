//! Requests and replies about files.
//!
//! A version is an opaque string that changes when the file's content does.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Permit;

/// A larger file can be read in pages and searched, but not changed.
pub const MAX_LOADED_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// Absolute, with links resolved.
    #[serde(with = "crate::raw")]
    pub path: PathBuf,
    /// The same, but relative if it is in the workspace.
    pub name: String,
}

/// How much text a reply may hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub bytes: usize,
    pub lines: usize,
}

/// What to do when the last part of a path is a symbolic link.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Links {
    Follow,
    Keep,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loaded {
    pub file: Location,
    /// `None` if there is no such file.
    pub version: Option<String>,
    pub content: Content,
    /// The host does not enforce it: a change that the user approved may go anywhere that is not hidden.
    pub permit: Permit,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    Missing { similar: Option<String> },
    Bytes(#[serde(with = "crate::raw")] Vec<u8>),
    TooLarge { size: u64 },
    Link,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteRequest {
    pub file: Location,
    #[serde(with = "crate::raw")]
    pub bytes: Vec<u8>,
    /// The version that the file must still have, or `None` if it must not exist.
    pub expected: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ViewRequest {
    pub file: Location,
    /// Counted from 1.
    pub first_line: u64,
    pub limits: Limits,
    /// A larger picture is only described.
    pub max_image_bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Viewed {
    pub version: String,
    pub view: View,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum View {
    Text(Page),
    Image(#[serde(with = "crate::raw")] Vec<u8>),
    ImageTooLarge { size: u64 },
    Binary { kind: String, size: u64 },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// Without their endings.
    #[serde(deserialize_with = "crate::raw::bounded")]
    pub lines: Vec<String>,
    /// The page is the start of one line, which is too long for it.
    pub is_cut: bool,
    /// `None` for a large file whose end was not reached.
    pub total_lines: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListRequest {
    pub root: Location,
    /// With a glob, only files are listed.
    pub glob: Option<String>,
    pub limit: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SearchRequest {
    pub root: Location,
    pub pattern: String,
    pub glob: Option<String>,
    pub limit: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Match {
    pub name: String,
    pub line: u64,
    /// The line, or a window round the match if it is long.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found<T> {
    #[serde(deserialize_with = "crate::raw::bounded", bound(deserialize = "T: Deserialize<'de>"))]
    pub items: Vec<T>,
    pub has_more: bool,
    /// How many files and folders could not be read.
    pub unreadable: usize,
}
