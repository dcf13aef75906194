//! `prill trust`, and the same question when a conversation starts in a project that needs it.

use prill_config::{Config, ServerTrust, TrustState};
use prill_protocol::Level;
use prill_terminal::{Console, ask_text, can_ask, is_yes};

use crate::arguments::{Options, TrustOptions};
use crate::failure::Failure;
use crate::settings;

const SERVERS: &str = "Language servers check the model's edits in a trusted project. They can run its code, \
                       such as build scripts and plugins, as a command does.";

pub fn trust(wanted: &TrustOptions, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let (mut config, problems) = settings::load(options, Vec::new())?;
    prill_config::definitions::add_to_trust(&mut config);
    let project = config.project.display();
    let has_bench_file = crate::bench::trust_found_file(wanted, options, console)?;
    let asks_nothing = config.trust().state == TrustState::NotNeeded && !config.settings.lsp.enabled;
    if has_bench_file && asks_nothing && !options.json {
        return Ok(0);
    }
    if wanted.revoke {
        config.revoke_trust().map_err(Failure::new)?;
        remember(&config, ServerTrust::Open { is_told: true })?;
        return report(&format!("{project} is no longer trusted."), options, console);
    }
    settings::stop_on_error(&problems)?;
    // A hook file that cannot be read asks for nothing, and the user should hear why.
    for problem in problems.iter().filter(|problem| !problem.message.contains("`prill trust`")) {
        console.notice(Level::Warning, &problem.to_string());
    }
    if asks_nothing {
        return report(&format!("Nothing in {project} needs trust."), options, console);
    }
    let has_wishes = config.trust().state != TrustState::NotNeeded;
    let wants_servers = config.settings.lsp.enabled && config.server_trust() != ServerTrust::Given;
    if !options.json {
        console.print(&if has_wishes { wishes(&config) } else { SERVERS.to_owned() });
    }
    let verdict = match config.trust().state {
        TrustState::Trusted | TrustState::NotNeeded if !wants_servers => "is trusted",
        TrustState::Trusted if wanted.show => "is trusted, but not with language servers",
        _ if wanted.show => "is not trusted",
        _ if can_ask() && !options.yes && !agrees(console)? => "stays untrusted",
        _ => {
            config.grant_trust().map_err(Failure::new)?;
            remember(&config, ServerTrust::Given)?;
            if has_wishes { "is now trusted, until any of that changes" } else { "is now trusted" }
        }
    };
    report(&format!("{project} {verdict}."), options, console)
}

/// Whether the user now trusts the project. `--yes` is no answer to this.
pub fn offer(config: &Config, console: &mut Console) -> Result<bool, Failure> {
    if !config.trust.state.is_lacking() {
        return Ok(false);
    }
    console.notice(Level::Warning, &wishes(config));
    let is_granted = agrees(console)?;
    if is_granted {
        config.grant_trust().map_err(Failure::new)?;
    }
    Ok(is_granted)
}

pub fn wishes(config: &Config) -> String {
    let since = if config.trust().state == TrustState::Changed {
        ", which has changed since you trusted it,"
    } else {
        ""
    };
    let items: String = config.trust().items.iter().map(|item| format!("\n  - {item}")).collect();
    let servers = if config.settings.lsp.enabled { format!("\n{SERVERS}") } else { String::new() };
    format!("This project{since} asks for:{items}{servers}")
}

fn remember(config: &Config, trust: ServerTrust) -> Result<(), Failure> {
    let unsaved =
        |error| Failure::new(format!("{} cannot be written ({error})", config.home.path().display()));
    config.remember_server_trust(trust).map_err(unsaved)
}

pub fn agrees(console: &mut Console) -> Result<bool, Failure> {
    let answer = ask_text("Trust it? y or n:", console)?.unwrap_or_default();
    Ok(is_yes(&answer))
}

fn report(sentence: &str, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    if options.json {
        let (mut config, _) = settings::load(options, Vec::new())?;
        prill_config::definitions::add_to_trust(&mut config);
        let mut trust = serde_json::json!(config.trust());
        trust["language_servers"] = (config.server_trust() == ServerTrust::Given).into();
        console.print_json(&trust);
    } else {
        console.print(sentence);
    }
    Ok(0)
}
