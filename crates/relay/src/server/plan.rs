//! The settings, checked before anything listens.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use prill_config::RelaySettings;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;
use url::Url;

use crate::address;
use crate::carrier::Pulse;

const MIN_STRONG_SECRET: usize = 16;
const MAX_SECRET: usize = 1024;
const MAKE_A_SECRET: &str = "set it to the output of `openssl rand -hex 32`";

pub(super) struct Plan {
    pub address: SocketAddr,
    pub secret: String,
    pub public_url: Option<Url>,
    pub tls: Option<TlsAcceptor>,
    pub pulse: Pulse,
}

impl Plan {
    pub fn of(settings: &RelaySettings) -> Result<Self, String> {
        for (key, value) in [("enabled", settings.enabled), ("host_mode", settings.host_mode)] {
            if value == Some(false) {
                return Err(format!("`remote_exec.{key}` is false; set it to true to run a relay"));
            }
        }
        let plan = Self {
            secret: secret(settings)?,
            address: settings.relay_bind.replacen("localhost:", "127.0.0.1:", 1).parse().map_err(
                |_| "`remote_exec.relay_bind` is not an IP address with a port; write it like 127.0.0.1:8765",
            )?,
            public_url: settings.public_url.as_deref().map(public_url).transpose()?,
            tls: match (&settings.tls_cert, &settings.tls_key) {
                (Some(certificate), Some(key)) => Some(tls(certificate, key)?),
                (None, None) => None,
                _ => return Err("TLS needs both `remote_exec.tls_cert` and `tls_key`; set the other".into()),
            },
            pulse: Pulse {
                interval: Duration::from_secs_f64(settings.heartbeat_interval_sec),
                timeout: Duration::from_secs_f64(settings.heartbeat_timeout_sec),
            },
        };
        if plan.is_exposed() && !settings.allow_plain_http {
            return Err("the relay would speak plain HTTP off loopback; set `remote_exec.tls_cert` and \
                        `tls_key`, keep it on loopback behind an HTTPS proxy, or set `allow_plain_http`"
                .into());
        }
        if plan.pulse.timeout <= plan.pulse.interval {
            return Err("`remote_exec.heartbeat_timeout_sec` would end a healthy connection; \
                        make it longer than `heartbeat_interval_sec`"
                .into());
        }
        if let Some(folder) = settings.binary_dir.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(format!("{} is not a folder; mend `remote_exec.binary_dir`", folder.display()));
        }
        Ok(plan)
    }

    fn is_exposed(&self) -> bool {
        self.tls.is_none() && !self.address.ip().is_loopback()
            || self.public_url.as_ref().is_some_and(address::is_exposed)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &'static str> {
        let weak = "the secret is short enough to guess; use the output of `openssl rand -hex 32`";
        let exposed =
            "this relay speaks plain HTTP: anyone on the path can read the secret, and take over a peer";
        let warnings = [(self.secret.len() < MIN_STRONG_SECRET, weak), (self.is_exposed(), exposed)];
        warnings.into_iter().filter_map(|(applies, warning)| applies.then_some(warning))
    }
}

fn secret(settings: &RelaySettings) -> Result<String, String> {
    let secret = settings.bootstrap_access_secret.as_ref().map_or("", |secret| secret.expose().trim());
    let fault = match secret {
        "" => "is not set",
        _ if secret.starts_with('<') && secret.ends_with('>') => "is still a placeholder",
        _ if secret.len() > MAX_SECRET => "is over 1,024 bytes",
        _ if secret.contains(char::is_control) => "has a character that no header can carry",
        _ => return Ok(secret.to_owned()),
    };
    Err(format!("`remote_exec.bootstrap_access_secret` {fault}; {MAKE_A_SECRET}"))
}

fn public_url(text: &str) -> Result<Url, &'static str> {
    // It is printed inside a line for a shell.
    let is_plain = |url: &Url| url.as_str().chars().all(|c| c.is_alphanumeric() || "-._~:/[]%".contains(c));
    address::parse(text)
        .filter(is_plain)
        .ok_or("`remote_exec.public_url` is not a plain URL; write it like https://relay.example.com")
}

fn tls(certificate: &Path, key: &Path) -> Result<TlsAcceptor, String> {
    let chain = from_pem("tls_cert", "a certificate", certificate, |pem| {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        chain.ok().filter(|chain| !chain.is_empty())
    })?;
    let key = from_pem("tls_key", "an unencrypted key", key, |pem| PrivateKeyDer::from_pem_slice(pem).ok())?;
    let builder = ServerConfig::builder_with_provider(Arc::new(crate::cryptography()));
    let config = builder
        .with_safe_default_protocol_versions()
        .and_then(|it| it.with_no_client_auth().with_single_cert(chain, key));
    let config = config.map_err(|error| {
        format!("the certificate and its key cannot be used ({error}); check that they belong together")
    })?;
    Ok(TlsAcceptor::from(Arc::new(config)))
}

fn from_pem<T>(setting: &str, what: &str, path: &Path, parse: fn(&[u8]) -> Option<T>) -> Result<T, String> {
    let failed = |cause: &str| {
        let path = path.display();
        format!("cannot read {what} from {path}{cause}; set `remote_exec.{setting}` to a PEM file")
    };
    parse(&crate::pem::read(path).map_err(|error| failed(&format!(" ({error})")))?).ok_or_else(|| failed(""))
}
