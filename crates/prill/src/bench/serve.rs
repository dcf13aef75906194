//! `prill bench` alone: the dashboard, until a signal stops it.

use std::io::{self, ErrorKind};

use prill_bench::Bench;
use prill_dashboard::Dashboard;
use prill_protocol::Level;
use prill_runtime::browser;
use prill_terminal::Console;
use serde_json::json;

use crate::arguments::Options;
use crate::failure::Failure;

pub fn serve(
    bench: Bench,
    port: u16,
    no_open: bool,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let browser = browser::find(&bench.config().env).filter(|_| !no_open).map(str::to_owned);
    let hidden = vec![crate::settings::database(options, bench.config())];
    let dashboard = Dashboard::bind(bench, port, hidden).map_err(|error| unbound(port, &error))?;
    crate::block_on(async {
        let stop = super::jobs::cancel_on_signal()?;
        if options.json {
            console.print_json(&json!({ "url": dashboard.link() }));
        } else {
            console.print(&format!("The dashboard is at {}", dashboard.link()));
            console.notice(Level::Info, "Keep that link to yourself. Ctrl+C stops the dashboard.");
        }
        if let Some(browser) = browser
            && let Err(error) = browser::open(&browser, &dashboard.single_use_link())
        {
            console.notice(
                Level::Warning,
                &format!("{browser} did not start ({}); open the link yourself.", error.kind()),
            );
        }
        dashboard.serve(stop.cancelled()).await?;
        Ok(0)
    })
}

fn unbound(port: u16, error: &io::Error) -> Failure {
    Failure::usage(match error.kind() {
        ErrorKind::AddrInUse => {
            format!(
                "port {port} is in use, perhaps by another dashboard; stop that, or choose another with --port"
            )
        }
        cause => format!("port {port} cannot be opened ({cause}); choose another with --port"),
    })
}
