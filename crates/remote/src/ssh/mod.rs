//! A link through the user's own `ssh`, so that their keys, aliases, jump hosts and known hosts apply.

mod address;
mod copy;
mod login;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::mpsc;
use tokio::time::timeout;

pub use address::Address;
use login::{Login, Process};

use crate::{Dial, Link, Stream, lock};

/// Long enough to find a password, or a phone.
const LOGIN_WAIT: Duration = Duration::from_secs(300);
const REDIAL_WAIT: Duration = Duration::from_secs(30);
const MAX_SHOWN_LINES: usize = 100;
const NOT_FOUND: i32 = 127;
const SSH_FAILED: i32 = 255;

/// The person who asked for the link.
pub trait User {
    fn tell(&mut self, line: &str);

    fn agrees(&mut self, question: &str) -> bool;
}

pub struct Ssh {
    pub address: Address,
    pub program: PathBuf,
    /// What is copied to a machine that has no prill.
    pub binary: PathBuf,
    /// Says which variables ssh must not inherit.
    pub is_hidden_variable: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Ssh {
    /// ssh may ask its questions at the terminal now. It asks none when the link is dialled again.
    pub async fn connect(self, user: &mut dyn User) -> Result<Link, String> {
        let (listener, mut lines) = mpsc::channel(MAX_SHOWN_LINES);
        let mut login = Login::start(&self, Some(listener))?;
        let tell_all = async {
            for _ in 0..MAX_SHOWN_LINES {
                let Some(line) = lines.recv().await else { break };
                user.tell(&line);
            }
            std::future::pending().await
        };
        let said = tokio::select! {
            biased;
            never = tell_all => never,
            said = self.first_word(&mut login, LOGIN_WAIT) => said?,
        };
        if said != "ready" {
            copy::offer(&self, &mut login, &said, user).await?;
        }
        let name = self.address.host().to_owned();
        let link =
            Link::new(name, Dialer { ssh: self, first: Mutex::new(Some(login)), process: Mutex::default() });
        link.connect().await.map_err(|error| error.to_string())?;
        Ok(link)
    }

    async fn first_word(&self, login: &mut Login, limit: Duration) -> Result<String, String> {
        let host = self.address.host();
        let (code, words) = match timeout(limit, login.next()).await {
            Ok(Some(said)) => return Ok(said),
            Ok(None) => login.process.end().await,
            Err(_) => (Some(SSH_FAILED), Some(format!("no answer in {} s", limit.as_secs()))),
        };
        let words = words.map(|words| format!(" ({words})")).unwrap_or_default();
        let by_hand = self.address.arguments().join(" ").replace("-- ", "");
        Err(match code {
            Some(NOT_FOUND) if words.contains(" ssh: ") => {
                "There is no `ssh` on PATH; install OpenSSH's client.".into()
            }
            Some(SSH_FAILED) => {
                format!("ssh could not log in to {host}{words}; check that `ssh {by_hand}` works.")
            }
            _ => format!("ssh could not start prill on {host}{words}; check that `ssh {by_hand} sh` works."),
        })
    }
}

struct Dialer {
    ssh: Ssh,
    first: Mutex<Option<Login>>,
    process: Mutex<Option<Process>>,
}

impl Dialer {
    async fn log_in_again(&self) -> Result<Login, String> {
        let mut login = Login::start(&self.ssh, None)?;
        match self.ssh.first_word(&mut login, REDIAL_WAIT).await {
            Ok(said) if said == "ready" => Ok(login),
            Ok(_) => Err(format!(
                "This prill is no longer on {}; start prill again to copy it.",
                self.ssh.address.host()
            )),
            Err(error) => Err(format!(
                "The link is down, and nothing was sent. {error} If it asks for a password, start prill again."
            )),
        }
    }
}

#[async_trait]
impl Dial for Dialer {
    async fn dial(&self) -> Result<Stream, String> {
        lock(&self.process).take();
        let first = lock(&self.first).take();
        let login = match first {
            Some(login) => login,
            None => self.log_in_again().await?,
        };
        let (stream, process) = login.into_stream();
        *lock(&self.process) = Some(process);
        Ok(stream)
    }

    async fn last_words(&self) -> Option<String> {
        let mut process = lock(&self.process).take()?;
        process.end().await.1
    }
}
