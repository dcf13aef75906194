//! The command line. The comments here are the text of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use prill_providers::Choice;
use prill_runtime::GoalWish;

const SESSION: &str = "A conversation's number, its UUID or the start of that, or `latest`";
const MESSAGE: &str = "What to do; with none, the conversation stays open";

pub const CONVERSATION: &str = "Options for a conversation";
const MODEL: &str = "Options for the model";
const GUARDS: &str = "Guards and caps";
const GENERAL: &str = "General options";

/// A coding agent for any model, cloud or local.
///
/// With a message, prill runs one turn and exits. Without one, it opens a conversation.
#[derive(Debug, Parser)]
#[command(name = "prill", bin_name = "prill", version, disable_version_flag = true, max_term_width = 110)]
#[command(override_usage = "prill [OPTIONS] [MESSAGE]...\n       prill [OPTIONS] <COMMAND>")]
#[command(
    after_help = "Exit codes: 0 done, 1 failed, 2 bad usage or settings, 3 stopped by a cap or a blocked goal, 130 interrupted."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// What to do. Piped input is attached to it, and `-` is that input alone
    pub message: Vec<String>,
    /// The same as `prill rpc`
    #[arg(long)]
    pub rpc_stdio: bool,
    /// Run the relay, for machines that can only dial out
    #[arg(long)]
    pub server: bool,
    /// Print the version
    #[arg(short = 'V', short_alias = 'v', long, action = ArgAction::Version)]
    version: (),
    #[command(flatten)]
    pub options: Options,
}

#[derive(Debug, Clone, Args)]
pub struct Options {
    /// Go on with a conversation: its number, its UUID or the start of that, or `latest`
    #[arg(short = 'r', visible_short_alias = 's', long, visible_alias = "resume")]
    #[arg(global = true, help_heading = CONVERSATION)]
    pub session: Option<String>,
    /// The same as a message
    #[arg(short, long, global = true, help_heading = CONVERSATION)]
    #[arg(value_name = "TEXT", allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// Attach a picture to the message
    #[arg(long = "image", global = true, help_heading = CONVERSATION, value_name = "FILE")]
    pub images: Vec<PathBuf>,
    /// Work on the message, turn after turn, until it is done; with -r and no message, go on with the goal
    #[arg(long, global = true, help_heading = CONVERSATION)]
    pub goal: bool,
    /// The goal is complete only once this command passes; implies --goal
    #[arg(long, global = true, help_heading = CONVERSATION, value_name = "COMMAND")]
    pub check: Option<String>,
    /// The tokens that the goal may use, such as 500k; implies --goal
    #[arg(long, global = true, help_heading = CONVERSATION)]
    #[arg(value_name = "N", value_parser = tokens)]
    pub token_budget: Option<u64>,
    /// Use the scrollback interface
    #[arg(long, global = true, help_heading = CONVERSATION)]
    pub repl: bool,
    /// The colours: a built-in theme, or a file in `themes/` in prill's home
    #[arg(long, global = true, help_heading = CONVERSATION, value_name = "NAME")]
    pub theme: Option<String>,

    /// The provider to use
    #[arg(long, global = true, help_heading = MODEL, value_name = "NAME")]
    pub provider: Option<String>,
    /// A profile, provider/model, or a model id
    #[arg(short, long, global = true, help_heading = MODEL, value_name = "NAME")]
    pub model: Option<String>,

    /// Approve whatever would ask, except leaving the sandbox
    #[arg(short, long, global = true, help_heading = GUARDS)]
    pub yes: bool,
    /// What commands may touch
    #[arg(long, global = true, help_heading = GUARDS)]
    #[arg(value_name = "LEVEL", value_parser = ["workspace", "read-only", "off"])]
    pub sandbox: Option<String>,
    /// The mode to start in: coder, planner, debugger, or one of your own
    #[arg(long, global = true, help_heading = GUARDS, value_name = "NAME")]
    pub mode: Option<String>,
    /// Stop a turn after this many replies from the model
    #[arg(long, global = true, help_heading = GUARDS)]
    #[arg(value_name = "N", value_parser = clap::value_parser!(u32).range(1..=2_000_000_000))]
    pub max_rounds: Option<u32>,
    /// Stop once this run has cost this many US dollars
    #[arg(long, global = true, help_heading = GUARDS)]
    #[arg(value_name = "USD", value_parser = amount)]
    pub max_cost: Option<f64>,

    /// Work in this folder
    #[arg(long, global = true, help_heading = GENERAL, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// Work in a folder on another machine: ssh://[USER@]HOST[:PORT]/PATH, or relay://PEER[/PATH]
    #[arg(long, global = true, help_heading = GENERAL, value_name = "ADDRESS")]
    pub remote: Option<OsString>,
    /// Look at the conversations of every project, not only this one's
    #[arg(long, global = true, help_heading = GENERAL)]
    pub all: bool,
    /// One more settings file, over the user's and the project's
    #[arg(short, long, global = true, help_heading = GENERAL, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// One setting, by its dotted key, as YAML
    #[arg(long = "set", global = true, help_heading = GENERAL, value_name = "KEY=VALUE")]
    pub overrides: Vec<String>,
    /// The database of conversations
    #[arg(long, global = true, help_heading = GENERAL, value_name = "PATH")]
    pub db: Option<PathBuf>,
    /// Print JSON; for a turn, one event on each line
    #[arg(long, global = true, help_heading = GENERAL)]
    pub json: bool,
}

impl Options {
    pub fn goal(&self) -> Option<GoalWish> {
        let wish = GoalWish { objective: None, check: self.check.clone(), token_budget: self.token_budget };
        (self.goal || wish.check.is_some() || wish.token_budget.is_some()).then_some(wish)
    }

    pub fn choice(&self) -> Choice {
        Choice { provider: self.provider.clone(), model: self.model.clone() }
    }
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Start a conversation
    New {
        /// A name to find it by in the list
        #[arg(long)]
        name: Option<String>,
        #[arg(help = MESSAGE)]
        message: Vec<String>,
    },
    /// Start a conversation, or go on with the one that -s names
    Chat {
        #[arg(help = MESSAGE)]
        message: Vec<String>,
    },
    /// Pick a conversation and go on with it
    Resume {
        /// As for --session; if not given, a list to choose from
        #[arg(value_name = "SESSION")]
        selector: Option<String>,
        #[arg(help = MESSAGE)]
        message: Vec<String>,
    },
    /// List this project's conversations, the latest first
    List {
        /// Show only this many
        #[arg(short = 'n', long, value_name = "N")]
        limit: Option<u32>,
        /// Only those with each of these words in their name or latest message
        #[arg(long, value_name = "WORDS")]
        search: Option<String>,
    },
    /// Print a conversation
    Show {
        #[arg(value_name = "SESSION", help = SESSION)]
        selector: String,
    },
    /// Write a conversation to stdout as a document
    Export {
        #[arg(value_name = "SESSION", help = SESSION)]
        selector: String,
        /// Markdown, unless --json is given
        #[arg(long)]
        format: Option<ExportFormat>,
    },
    /// Bring in a conversation from Claude Code, Codex, OpenCode, Pi or Grok Build
    Import(crate::import::ImportOptions),
    /// Delete a conversation for good
    Delete {
        #[arg(value_name = "SESSION", help = SESSION)]
        selector: String,
    },
    /// Take back a conversation's last turn, or more: its messages and its changes to files
    Revert {
        #[command(flatten)]
        rewind: RewindOptions,
        /// Take back this turn and all later ones
        #[arg(long, value_name = "TURN")]
        to: Option<u32>,
        /// Only the files
        #[arg(long)]
        files: bool,
        /// Only the conversation
        #[arg(long, conflicts_with = "files")]
        conversation: bool,
    },
    /// Take back the last revert
    Redo(RewindOptions),
    /// Copy a conversation, to go on from a point in it another way
    Fork {
        #[arg(value_name = "SESSION", help = SESSION)]
        selector: String,
        /// The last turn to keep
        #[arg(long, value_name = "TURN")]
        at: Option<u32>,
    },
    /// Show what this project's settings, hooks and language servers would run, and allow it
    Trust(TrustOptions),
    /// Choose a provider, give its key, test it, and make it the default
    Connect(ConnectOptions),
    /// List the providers and the variables that hold their keys
    Providers {
        /// Only those with this in their name
        filter: Option<String>,
    },
    /// List models with their windows and prices
    Models {
        /// Whose; if not given, those of every provider that is set up or running here
        #[arg(value_name = "PROVIDER")]
        name: Option<String>,
    },
    /// Check the settings, keys, servers, window and tool calling, with two tiny requests
    Doctor,
    /// Score models on your own prompts; alone, it opens the dashboard
    Bench(crate::bench::BenchOptions),
    /// Serve files and commands to another prill, on stdin and stdout; --remote starts it
    Peer {
        /// Only exit with 0 if this is its version of the link
        #[arg(long, value_name = "VERSION")]
        speaks: Option<u32>,
    },
    /// Serve a program, such as the VS Code extension, over JSON-RPC on stdin and stdout
    Rpc {
        /// Print the JSON Schema of the messages, and exit
        #[arg(long)]
        schema: bool,
    },
    /// Serve Zed, JetBrains or Neovim over the Agent Client Protocol
    Acp {
        /// Do as `prill connect` does; an editor adds this to sign in
        #[arg(long)]
        connect: bool,
    },
    /// List or revoke the peers of `--server`, or be one
    #[command(subcommand)]
    Relay(crate::relay::RelayCommand),
    /// Look at the settings
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Args)]
pub struct RewindOptions {
    #[arg(value_name = "SESSION", help = SESSION)]
    pub selector: String,
    /// Show what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Overwrite your own edits where they conflict; the snapshots keep them
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, Args)]
pub struct TrustOptions {
    /// Only show it
    #[arg(long)]
    pub show: bool,
    /// Take the trust back
    #[arg(long, conflicts_with = "show")]
    pub revoke: bool,
}

#[derive(Debug, Args)]
#[command(after_help = "A key is never an argument. Type it when asked, or pipe it in as one line.")]
pub struct ConnectOptions {
    /// If not given, a list to search
    #[arg(value_name = "PROVIDER")]
    pub name: Option<String>,
    /// Where its API is, if not in the usual place
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Save without sending a test request
    #[arg(long)]
    pub no_test: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    Markdown,
    Json,
    /// Harbor's trajectory format
    Atif,
}

#[derive(Debug, Subcommand)]
pub enum ConfigCommand {
    /// Show each value in force and where it comes from, without secrets
    Inspect,
    /// Report every problem in the settings
    Check,
    /// List the keys, with their defaults and meanings
    Describe {
        /// Only this key, or those below it
        key: Option<String>,
    },
}

fn amount(text: &str) -> Result<f64, String> {
    let amount = text.trim_start_matches('$').parse::<f64>().ok().filter(|it| (0.0001..=2e9).contains(it));
    amount.ok_or_else(|| "give a number of US dollars from 0.0001 up, such as 2.50".to_owned())
}

fn tokens(text: &str) -> Result<u64, String> {
    prill_runtime::token_budget(text)
        .ok()
        .flatten()
        .ok_or_else(|| "give a number of tokens, such as 500k".to_owned())
}
