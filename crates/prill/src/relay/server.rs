//! `prill --server`, and the sessions that it opens for its peers.

use std::sync::Arc;

use async_trait::async_trait;
use prill_config::Config;
use prill_protocol::{Level, SessionHandle};
use prill_providers::Choice;
use prill_relay::{Guest, Server, Sessions, StartError};
use prill_runtime::{Budget, Consent, Destination, Opening, Remote, SessionOptions};
use prill_terminal::{Console, Signals};
use serde_json::json;

use super::address;
use crate::arguments::Options;
use crate::failure::Failure;
use crate::{block_on, settings};

const BOOTSTRAP: &str = r#"sh -c 'curl -fsSL -H "X-RC-Bootstrap-Secret: ${RC_BOOTSTRAP_SECRET}" "${RC_HOST}/remote/bootstrap.sh" | sh'"#;

pub fn serve(options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let own = settings::require(options, console)?;
    // The project that the server was started in is no guest's.
    let (mut config, _) = prill_config::load_for_remote(&settings::load_options(options, Vec::new())?);
    config.settings.remote_exec = own.settings.remote_exec.clone();
    address::limit_commands(&mut config);
    let budget = config.settings.app.max_cost.take().map(|cap| Arc::new(Budget::new(cap)));
    let guests = Guests { config, budget, choice: options.choice(), approves_all: options.yes };

    block_on(async {
        let mut signals = Signals::catch()?;
        let server =
            Server::bind(&own.settings.remote_exec, &own.home, guests).await.map_err(
                |error| match error {
                    StartError::Settings(cause) => Failure::usage(cause),
                    StartError::System(cause) => Failure::new(cause),
                },
            )?;
        let Server { url, public_url, .. } = &server;
        if options.json {
            console.print_json(&json!({"url": url, "public_url": public_url}));
        } else {
            console.print(&format!(
                "The relay listens on {url}. To add a peer, run this in its project's folder:\n\n\
                 RC_HOST=\"{public_url}\" \\\nRC_BOOTSTRAP_SECRET='<your-bootstrap-secret>' \\\n{BOOTSTRAP}\n\n"
            ));
        }
        server.serve(signals.any(), |level, news| console.notice(level, news)).await;
        console
            .notice(Level::Info, "The relay has stopped. Its peers wait for it until their tokens expire.");
        Ok(0)
    })
}

struct Guests {
    config: Config,
    /// One for all, since whoever has the secret can join again under another name.
    budget: Option<Arc<Budget>>,
    choice: Choice,
    approves_all: bool,
}

#[async_trait]
impl Sessions for Guests {
    async fn open(&self, guest: Guest) -> Result<SessionHandle, String> {
        let Guest { name, database, resume, dialer } = guest;
        let link = address::link(&name, dialer, &self.config);
        let destination =
            Destination { origin: address::origin(&name), workspace: ".".into(), is_guest: true };
        let remote = Remote::open(&link, destination, &self.config).await?;
        let opening = match resume {
            None => Opening::Draft,
            Some(number) => {
                let store = prill_runtime::open_store(&database).map_err(|error| error.to_string())?;
                Opening::Resume { store, number }
            }
        };
        let started = prill_runtime::start(SessionOptions {
            config: self.config.clone(),
            remote: Some(remote),
            database,
            choice: self.choice.clone(),
            consent: Consent { is_given: self.approves_all, can_ask: true },
            budget: self.budget.clone(),
            opening,
            may_abridge: false,
            goal: None,
            scores: None,
            save_task: None,
        });
        started.map_err(|error| error.to_string())
    }
}
