//! The contender's own part of a trial, all of it inside one seal.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use prill_bench::Result;
use prill_host::{Ran, Seal, SealOptions, SealedCommand, Status, copy_folder};
use prill_llm::{Endpoint, Handover};
use prill_tasks::{APP, Prepared, Sealed};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::handle::{cancelled, failed};
use crate::relay::{Purse, Relay, Tally};
use crate::{Agent, Contender, Instructions, Recipe, Seals, naming};

const SWAP: &str = include_str!("../data/swap-instructions.sh");
const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const PROJECT_SETTINGS: &str = ".prill/config.yaml";
const EXPORTED: &str = "trajectory.json";
const MAX_EXPORT_BYTES: u64 = 64 << 20;
const USUAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const ERRAND_TIMEOUT: Duration = Duration::from_secs(120);
const USUAL_MAX_OUTPUT: u64 = 32_000;

pub struct Contest<'a> {
    pub contender: &'a Contender,
    pub endpoint: Option<Endpoint>,
    pub prill: Option<PathBuf>,
    pub prepared: &'a Prepared,
    /// A copy of the prepared one.
    pub folder: &'a Path,
    pub runner: &'a Sealed,
    pub run_purse: Arc<Purse>,
}

pub struct Worked {
    pub ran: Ran,
    pub seconds: f64,
    pub limit: Duration,
    /// `None` if it has no model.
    pub tally: Option<Tally>,
    pub seals: Seals,
    /// prill's own trajectory.
    pub exported: Option<Value>,
    pub version: Option<String>,
}

impl Contest<'_> {
    pub async fn run(self, cancel: &CancellationToken) -> Result<Worked> {
        let Sealed { mut readable, hidden } = self.runner.clone();
        let program = match &self.contender.agent {
            Agent::Command(recipe) => {
                readable.extend(naming::needs(recipe));
                naming::program(recipe).map_err(|cause| failed(format!("{cause}.")))?
            }
            _ => self.prill.clone().unwrap_or_default(),
        };
        readable.push(program.clone());
        let options = SealOptions { folder: self.folder.to_owned(), readable, hidden, network: false };
        let seal = Seal::open(options).await.map_err(failed)?;
        let inside = Inside { seal: &seal, cancel };
        let worked = async {
            let mut swapped = inside.swap_instructions(&self.contender.instructions).await?;
            if self.prill.is_some() && self.folder.join(APP).join(PROJECT_SETTINGS).exists() {
                swapped.push(inside.set_aside(PROJECT_SETTINGS).await?);
            }
            Ok::<_, prill_bench::BenchError>((swapped, self.work(&inside, &program.to_string_lossy()).await?))
        };
        let worked = worked.await;
        seal.close().await;
        let (swapped, mut worked) = worked?;
        swapped.iter().for_each(|path| self.put_back(path));
        let exported = crate::store::read(&self.folder.join(EXPORTED), MAX_EXPORT_BYTES).ok();
        let exported = exported.and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
        worked.exported = exported.filter(|it| self.prill.is_some() && it["steps"][0].is_object());
        Ok(worked)
    }

    async fn work(&self, inside: &Inside<'_>, program: &str) -> Result<Worked> {
        let (Contender { agent, settings, .. }, task, seal) =
            (self.contender, &self.prepared.task, inside.seal);
        let stop = inside.cancel.child_token();
        let purses = [Arc::new(Purse::new(self.contender.max_cost)), Arc::clone(&self.run_purse)];
        let start = |endpoint| Relay::start(seal.listen()?, endpoint, purses, stop.clone());
        let relay = self.endpoint.clone().map(start).transpose();
        let relay = relay
            .map_err(|error| failed(format!("The relay to the model cannot listen ({error}); try again.")))?;

        let own_limit = self.contender.timeout_seconds.and_then(|it| Duration::try_from_secs_f64(it).ok());
        let limit = own_limit.or(task.agent_timeout).unwrap_or(USUAL_TIMEOUT);
        let mut command = SealedCommand {
            arguments: vec![program.to_owned()],
            folder: APP.into(),
            variables: task.variables(&seal.inside().join(APP)),
            input: task.instruction.clone(),
            timeout: limit,
        };
        let mut version = None;
        if let Agent::Command(recipe) = agent {
            let blanks = Blanks::new(recipe, relay.as_ref());
            command.arguments.extend(recipe.arguments.iter().skip(1).map(|argument| blanks.fill(argument)));
            let variables = recipe.variables.iter().filter(|_| relay.is_some());
            command.variables.extend(variables.map(|(name, value)| (name.clone(), blanks.fill(value))));
            for (name, content) in &recipe.files {
                inside.write_home(name, &blanks.fill_json(content)).await?;
            }
            if recipe.name != naming::COMMAND {
                let said =
                    inside.errand("\"$1\" --version 2>/dev/null", &[program], "").await.unwrap_or_default();
                version = said
                    .split_whitespace()
                    .find(|it| it.starts_with(|c: char| c.is_ascii_digit()))
                    .map(str::to_owned);
            }
        } else {
            inside.write_home(".prill/config.yaml", &json!(settings)).await?;
            // The seal does all that prill's sandbox would, and allows no namespaces inside it.
            command.arguments.extend(["--yes", "--sandbox", "off", "-"].map(str::to_owned));
            let handover = relay
                .iter()
                .map(|it| json!(Handover::of(it.endpoint(), &format!("{}/v1", it.origin), it.key())));
            command.variables.extend(handover.map(|it| (Handover::VARIABLE.to_owned(), it.to_string())));
        }

        let started = Instant::now();
        let ran = seal.run(command, &stop).await.map_err(failed)?;
        let seconds = started.elapsed().as_secs_f64();
        let tally = match relay {
            Some(relay) => Some(relay.finish().await),
            None => None,
        };
        if *agent == Agent::Prill {
            let export = format!("\"$1\" export latest --format atif >../{EXPORTED}");
            // Without it there is still what the relay saw.
            let _ = inside.errand(&export, &[program], "").await;
        }
        Ok(Worked { ran, seconds, limit, tally, seals: seal.held().into(), exported: None, version })
    }

    /// A swapped file is no change of the contender's. Nothing runs in the tree now, but it may have links.
    fn put_back(&self, path: &Path) {
        let (own, now) = (self.prepared.folder.join(APP).join(path), self.folder.join(APP).join(path));
        if now.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder)) {
            let _ = std::fs::remove_file(&now);
            if own.symlink_metadata().is_ok() && now.symlink_metadata().is_err() {
                let _ = copy_folder(&own, &now);
            }
        }
    }
}

/// Files are written from inside, since a set-up may have left links where they go.
struct Inside<'a> {
    seal: &'a Seal,
    cancel: &'a CancellationToken,
}

impl Inside<'_> {
    async fn errand(&self, script: &str, arguments: &[&str], input: &str) -> Result<String> {
        let arguments =
            ["sh", "-c", script, "sh"].iter().chain(arguments).map(|it| (*it).to_owned()).collect();
        let (folder, input) = (APP.into(), input.to_owned());
        let command =
            SealedCommand { arguments, folder, input, timeout: ERRAND_TIMEOUT, variables: Vec::new() };
        let Ran { status, output } = self.seal.run(command, self.cancel).await.map_err(failed)?;
        match status {
            Status::Exited(0) => Ok(output),
            Status::Stopped => Err(cancelled()),
            _ => Err(failed(format!(
                "The contender's folder cannot be made ready ({}); check the free space.",
                prill_text::one_line(&output, 200)
            ))),
        }
    }

    async fn write_home(&self, name: &str, content: &Value) -> Result<String> {
        self.errand(
            "mkdir -p \"$(dirname \"$HOME/$1\")\" && cat >\"$HOME/$1\"",
            &[name],
            &content.to_string(),
        )
        .await
    }

    /// The tree's own settings, such as an earlier pick, would win over the contender's.
    async fn set_aside(&self, path: &str) -> Result<PathBuf> {
        self.errand("git update-index --skip-worktree -- \"$1\"; rm -f -- \"$1\"", &[path], "").await?;
        Ok(path.into())
    }

    /// Returns the paths that it touched.
    async fn swap_instructions(&self, instructions: &Instructions) -> Result<Vec<PathBuf>> {
        let (names, text): (&[&str], &str) = match instructions {
            Instructions::Repository => return Ok(Vec::new()),
            Instructions::None => (&[], ""),
            Instructions::Text(text) => (&INSTRUCTION_FILES, text),
        };
        let removed = self.errand(SWAP, names, text).await?;
        Ok(removed.split_terminator('\0').chain(names.iter().copied()).map(PathBuf::from).collect())
    }
}

/// What a recipe's `{{placeholders}}` stand for.
struct Blanks(Vec<(&'static str, Value)>);

impl Blanks {
    fn new(recipe: &Recipe, relay: Option<&Relay>) -> Self {
        let Some(relay) = relay else { return Self(Vec::new()) };
        let Endpoint { model, wire, abilities, tuning, .. } = relay.endpoint();
        let spoken = recipe.wires.iter().find(|(known, _)| known == wire.name()).or(recipe.wires.first());
        let usual = abilities.max_output_tokens.unwrap_or(USUAL_MAX_OUTPUT.min(abilities.context_window / 4));
        Self(vec![
            ("{{url}}", json!(format!("{}/v1", relay.origin))),
            ("{{origin}}", json!(relay.origin)),
            ("{{key}}", json!(relay.key())),
            ("{{wire}}", json!(spoken.map_or(wire.name(), |(_, word)| word))),
            ("{{window}}", json!(abilities.context_window)),
            ("{{max_output}}", json!(tuning.max_tokens.unwrap_or(usual))),
            ("{{model}}", json!(model)),
        ])
    }

    fn fill(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (blank, value)| {
            text.replace(blank, &value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        })
    }

    /// A string that is one placeholder takes its type, so it can be a number.
    fn fill_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => {
                let whole = self.0.iter().find(|(blank, _)| blank == text);
                whole.map_or_else(|| self.fill(text).into(), |(_, value)| value.clone())
            }
            Value::Array(items) => items.iter().map(|item| self.fill_json(item)).collect(),
            Value::Object(keys) => {
                keys.iter().map(|(key, it)| (self.fill(key), self.fill_json(it))).collect()
            }
            other => other.clone(),
        }
    }
}
