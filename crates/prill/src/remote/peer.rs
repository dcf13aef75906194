//! `prill peer`: the far end of `--remote`, on stdin and stdout.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use prill_config::LoadOptions;
use prill_remote::{LinkError, PeerOptions, Stream, VERSION};

use crate::arguments::Options;
use crate::failure::Failure;
use crate::{block_on, settings};

/// With `speaks`, it only says whether that is its version of the link.
pub fn peer(speaks: Option<u32>, options: &Options) -> Result<u8, Failure> {
    match speaks {
        Some(VERSION) => return Ok(0),
        Some(_) => return Err(Failure::new(format!("this prill speaks version {VERSION} of the link"))),
        None => {}
    }
    if io::stdin().is_terminal() {
        return Err(Failure::usage(
            "`prill peer` talks to another prill, not to a terminal; on your own machine, use \
             `prill --remote ssh://HOST/PATH`",
        ));
    }
    let options = peer_options(options)?;
    block_on(async {
        let stream = Stream::new(tokio::io::stdin(), tokio::io::stdout());
        prill_remote::serve(stream, options).await.map(|()| 0).map_err(|error| match error {
            LinkError::NoGreeting { cause, .. } => {
                Failure::new(format!("no prill spoke on stdin ({cause}); let `prill --remote` start this"))
            }
            error => Failure::new(error),
        })
    })
}

/// The sandbox is set by the other side. This machine's settings only say where its home is, and
/// which of its variables hold keys, so a mistake in them stops nothing.
pub fn peer_options(options: &Options) -> Result<PeerOptions, Failure> {
    let loading = settings::load_options(options, Vec::new())?;
    let folder = loading.cwd.clone();
    let (config, _) = prill_config::load(&LoadOptions { cwd: "/".into(), ..loading });
    if !config.home.path().is_absolute() {
        return Err(Failure::usage("HOME is not set; set it or PRILL_HOME to a folder"));
    }
    let user_home = config.env.get("HOME").map(PathBuf::from);
    Ok(PeerOptions {
        folder,
        calls: prill_runtime::peer_calls(),
        saved_output: config.home.saved_output(),
        project_of: prill_config::project_root,
        is_hidden_variable: prill_runtime::hidden_variables(&Arc::new(config.clone())),
        ..PeerOptions::new(config.home.path().to_owned(), user_home)
    })
}
