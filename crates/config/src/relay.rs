//! The relay that `prill --server` runs. The comments here are what `prill config describe` prints.

use std::path::PathBuf;

use prill_protocol::Secret;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::guards::MAX_BYTES;
use crate::settings::MAX_SECONDS;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RelaySettings {
    /// With `false`, `--server` does not start. Nothing listens without `--server`.
    pub enabled: Option<bool>,
    /// With `false`, this machine is no host, and `--server` does not start.
    pub host_mode: Option<bool>,
    /// The address and port to listen on. Port 0 takes a free one.
    pub relay_bind: String,
    /// Whoever has it can join as a peer, and spend on your model. `--server` needs it.
    #[schemars(with = "Option<String>")]
    pub bootstrap_access_secret: Option<Secret>,
    /// How long the bootstrap script has to fetch the binary and join.
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub bootstrap_token_ttl_sec: f64,
    /// How long a peer's token lasts. A peer that is online gets a new one at half that time.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub peer_token_ttl_sec: f64,
    /// The time between pings on each connection.
    #[schemars(range(min = 0.1, max = MAX_SECONDS))]
    pub heartbeat_interval_sec: f64,
    /// The silence that ends a connection, and how long a call waits for a peer to come back.
    #[schemars(range(min = 0.2, max = MAX_SECONDS))]
    pub heartbeat_timeout_sec: f64,
    /// How long a peer may take to read, write, list or search.
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub default_tool_timeout_sec: f64,
    /// How long a command may run on a peer when the model names no limit; `shell.timeout_seconds` if unset.
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub shell_timeout_sec: Option<f64>,
    /// The URL that peers use, if it has a name other than `localhost` or a proxy serves it.
    pub public_url: Option<String>,
    /// A PEM file with the certificate and then its chain. With `tls_key`, the relay speaks HTTPS.
    pub tls_cert: Option<PathBuf>,
    /// A PEM file with the certificate's private key.
    pub tls_key: Option<PathBuf>,
    /// Allow HTTP without TLS off loopback, where anyone on the path can take over a peer.
    pub allow_plain_http: bool,
    /// A folder of binaries for peers, named like `prill-linux-aarch64`. They go before the server's own.
    pub binary_dir: Option<PathBuf>,
    /// Once the guests' conversations together take this much of the disk, no new message is accepted.
    #[schemars(range(min = 1, max = MAX_BYTES))]
    pub max_stored_bytes: u64,
}

impl Default for RelaySettings {
    fn default() -> Self {
        Self {
            enabled: None,
            host_mode: None,
            relay_bind: "127.0.0.1:8765".to_owned(),
            bootstrap_access_secret: None,
            bootstrap_token_ttl_sec: 300.0,
            peer_token_ttl_sec: 3600.0,
            heartbeat_interval_sec: 10.0,
            heartbeat_timeout_sec: 30.0,
            default_tool_timeout_sec: 30.0,
            shell_timeout_sec: None,
            public_url: None,
            tls_cert: None,
            tls_key: None,
            allow_plain_http: false,
            binary_dir: None,
            max_stored_bytes: 2 << 30,
        }
    }
}
