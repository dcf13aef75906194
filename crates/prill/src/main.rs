//! The binary: arguments and wiring.

mod arguments;
mod bench;
mod catalog;
mod chat;
mod connect;
mod conversations;
mod doctor;
mod editor;
mod failure;
mod import;
mod interface;
mod look;
#[cfg(test)]
mod manual;
mod misfits;
mod relay;
mod remote;
mod settings;
mod slips;
mod trust;
mod undo;

use std::process::ExitCode;

use clap::CommandFactory;
use prill_runtime::Step;
use prill_terminal::Console;
use prill_undo::What;
use tokio::runtime::{Builder, Runtime};

use crate::arguments::{Arguments, Command};
use crate::failure::Failure;

/// An unoptimised build needs more than the usual 2 MiB to poll a session. Unused stack costs no memory.
const STACK_BYTES: usize = 16 << 20;

fn main() -> ExitCode {
    prill_host::share_one_heap();
    let allows_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let mut console = Console::new(allows_colour);
    let exit_code = match slips::parse(std::env::args_os()).and_then(|arguments| run(arguments, &mut console))
    {
        Ok(exit_code) => exit_code,
        Err(failure) => failure.report(&mut console, std::env::args_os().any(|word| word == "--json")),
    };
    ExitCode::from(console.exit_code(exit_code))
}

fn run(arguments: Arguments, console: &mut Console) -> Result<u8, Failure> {
    misfits::refuse(&arguments)?;
    let Arguments { options, command, message, rpc_stdio, server, .. } = arguments;
    let command = command.or(rpc_stdio.then_some(Command::Rpc { schema: false }));
    match command {
        _ if server => relay::server::serve(&options, console),
        None => chat::chat(&options, message, console),
        Some(Command::Chat { message }) => chat::chat(&options, message, console),
        Some(Command::New { name, message }) => chat::new(&options, name, message, console),
        Some(Command::Resume { selector, message }) => chat::resume(&options, selector, message, console),
        Some(Command::List { limit, search }) => {
            conversations::list(&options, search.as_deref(), limit, console)
        }
        Some(Command::Show { selector }) => conversations::export(&options, &selector, None, console),
        Some(Command::Export { selector, format }) => {
            conversations::export(&options, &selector, format, console)
        }
        Some(Command::Import(wanted)) => block_on(import::import(wanted, &options, console)),
        Some(Command::Delete { selector }) => undo::delete(&selector, &options, console),
        Some(Command::Revert { rewind, to, files, conversation }) => {
            let what = match (files, conversation) {
                (true, _) => What::Files,
                (_, true) => What::Conversation,
                _ => What::Both,
            };
            undo::rewind(Step::Revert { to, what }, &rewind, &options, console)
        }
        Some(Command::Redo(rewind)) => undo::rewind(Step::Redo, &rewind, &options, console),
        Some(Command::Fork { selector, at }) => undo::fork(&selector, at, &options, console),
        Some(Command::Trust(wanted)) => trust::trust(&wanted, &options, console),
        Some(Command::Connect(wanted)) => block_on(connect::connect(wanted, &options, console)),
        Some(Command::Providers { filter }) => catalog::providers(filter.as_deref(), &options, console),
        Some(Command::Models { name }) => block_on(catalog::models(name, &options, console)),
        Some(Command::Doctor) => block_on(doctor::doctor(&options, console)),
        Some(Command::Bench(wanted)) => bench::run(wanted, &options, console),
        Some(Command::Peer { speaks }) => remote::peer::peer(speaks, &options),
        Some(Command::Rpc { schema }) => editor::rpc(options, schema, console),
        Some(Command::Acp { connect }) => editor::acp(options, connect, console),
        Some(Command::Relay(command)) => relay::run(command, &options, console),
        Some(Command::Config(command)) => settings::run(command, &options, console),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "prill", &mut script);
            console.print(&String::from_utf8_lossy(&script));
            Ok(0)
        }
    }
}

/// Runs `work` on the main thread. Sessions get one worker beside it, so that a terminal or a
/// pipe that is slow to take output never holds up the agent.
fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    finish_on(new_runtime()?, work)
}

fn new_runtime() -> std::io::Result<Runtime> {
    Builder::new_multi_thread().worker_threads(1).thread_stack_size(STACK_BYTES).enable_all().build()
}

fn finish_on<T>(runtime: Runtime, work: impl Future<Output = T>) -> T {
    let done = runtime.block_on(work);
    runtime.shutdown_background();
    done
}
