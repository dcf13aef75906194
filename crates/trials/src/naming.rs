//! From what the user typed to a contender: `[AGENT@]MODEL[,KEY=VALUE…]`, or a name in the settings.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use prill_bench::{BenchError, Result};
use prill_config::{ContenderSettings, TrustState};
use prill_host::Seal;
use prill_llm::{Endpoint, WireKind};
use prill_providers::Choice;
use serde::Serialize;
use serde_json::json;

use crate::{Agent, Contender, Instructions, Recipe, Request, Trials, settings};

static RECIPES: LazyLock<Vec<Recipe>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../data/presets.json")).unwrap_or_default());
/// The recipe round a command of the user's.
pub(crate) const COMMAND: &str = "command";
const BUILT_IN: [(&str, Agent); 3] =
    [("prill", Agent::Prill), ("reference", Agent::Reference), ("nothing", Agent::Nothing)];
const ALIASES: [(&str, &str); 2] = [("claude-code", "claude"), ("oracle", "reference")];
const MAX_INSTRUCTION_BYTES: u64 = 256 << 10;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Known {
    pub name: String,
    /// `settings`, `preset` or `built_in`.
    pub kind: &'static str,
    pub is_installed: bool,
}

pub(crate) struct Entrant {
    pub contender: Contender,
    pub endpoint: Option<Endpoint>,
    pub notices: Vec<String>,
}

/// A definition with its paths made whole.
#[derive(Default)]
struct Wish {
    own: ContenderSettings,
    name: Option<String>,
    set: Vec<String>,
}

impl Trials {
    pub fn known_contenders(&self) -> Vec<Known> {
        let known = |name: &str, kind, agent: Option<&str>| {
            let is_installed = match agent.and_then(agent_named) {
                Some(Agent::Command(recipe)) => Seal::find(&recipe.arguments[0]).is_some(),
                _ => true,
            };
            Known { name: name.to_owned(), kind, is_installed }
        };
        let own = self.config().settings.bench.contenders.iter();
        let own = own.map(|(name, it)| known(name, "settings", it.agent.as_deref()));
        let built_in = BUILT_IN.iter().map(|(name, _)| known(name, "built_in", None));
        own.chain(presets().map(|it| known(&it.name, "preset", Some(&it.name)))).chain(built_in).collect()
    }

    pub(crate) async fn entrant(&self, typed: &str, request: &Request) -> Result<Entrant> {
        let refusal = |cause: String| {
            let typed = prill_text::one_line(typed, 80);
            BenchError::Invalid(format!("The contender `{typed}` cannot run: {cause}."))
        };
        let wish = self.wish(typed).map_err(refusal)?;
        let (mut contender, model) = self.define(wish, request).map_err(refusal)?;
        let wants_model = match &contender.agent {
            Agent::Command(recipe) if recipe.name == COMMAND => model.is_some(),
            agent => matches!(agent, Agent::Prill | Agent::Command(_)),
        };
        let (mut endpoint, mut notices) = (None, Vec::new());
        if wants_model {
            let choice =
                Choice { provider: request.provider.clone(), model: model.or(request.model.clone()) };
            let found = self.find_model(&contender, choice).await?;
            notices = found.notices;
            if let Agent::Command(recipe) = &contender.agent {
                notices.extend(wire_doubt(recipe, &found.endpoint));
            }
            if contender.name.is_empty() {
                let (head, options) = typed.split_at(typed.find(',').unwrap_or(typed.len()));
                let has_no_model = agent_named(head).is_some();
                contender.name =
                    if has_no_model { format!("{head}@{}{options}", found.model.name) } else { typed.into() };
            }
            (contender.model, endpoint) = (Some(found.model), Some(found.endpoint));
        } else if model.is_some() {
            return Err(refusal("it uses no model; leave the model out".into()));
        }
        if contender.name.is_empty() {
            contender.name = typed.to_owned();
        }
        contender.name = prill_text::printable(&prill_text::one_line(&contender.name, 200)).into_owned();
        if self.holds_a_key(&contender) {
            let name = &contender.name.split(',').next().unwrap_or_default();
            return Err(BenchError::Invalid(format!(
                "The contender `{name}` holds one of your keys, which would be saved with its results; take it out, and name a model."
            )));
        }
        Ok(Entrant { contender, endpoint, notices })
    }

    fn wish(&self, typed: &str) -> Result<Wish, String> {
        let config = self.config();
        let (head, options) = split(typed)?;
        let defined = &config.settings.bench.contenders;
        let is_known = |name: &str| defined.contains_key(name) || agent_named(name).is_some();
        let (name, model) = match head.split_once('@') {
            _ if is_known(head) => (head, None),
            Some((name, model)) if is_known(name) => (name, Some(model.trim())),
            _ => ("prill", Some(head)),
        };
        let mut wish = Wish::default();
        if let Some(own) = defined.get(name) {
            let whole =
                |key: &str, path: &PathBuf| config.bench_path(&format!("contenders.{name}.{key}"), path);
            wish.own = ContenderSettings {
                config: own.config.as_ref().map(|path| whole("config", path)),
                agents_md: own
                    .agents_md
                    .as_ref()
                    .map(|it| if is_none(it) { it.clone() } else { whole("agents_md", it) }),
                readable: own.readable.iter().map(|path| whole("readable", path)).collect(),
                ..own.clone()
            };
            wish.set = own.set.iter().flatten().map(|(key, value)| format!("{key}={value}")).collect();
            wish.name = Some(typed.to_owned());
        } else if model == Some(head) {
            self.check_model_name(head)?;
        } else {
            wish.own.agent = Some(name.to_owned());
        }
        if model.is_some_and(str::is_empty) {
            return Err("it names no model; write it like `codex@openai/gpt-5`".into());
        }
        wish.own.model = model.map(str::to_owned).or(wish.own.model);
        for option in options {
            let path = |text: &str| {
                if is_none(text.as_ref()) { text.into() } else { config.bench_path("trials.", text.as_ref()) }
            };
            match option.split_once('=').unwrap_or_default() {
                ("name", name) => wish.name = Some(name.to_owned()),
                ("config", file) => wish.own.config = Some(path(file)),
                ("agents_md", file) => wish.own.agents_md = Some(path(file)),
                _ => wish.set.push(option),
            }
        }
        Ok(wish)
    }

    /// Many servers take any name for a model, so a slip would be scored as one.
    fn check_model_name(&self, name: &str) -> Result<(), String> {
        let config = self.config();
        if config.settings.models.profiles.contains_key(name) {
            return Ok(());
        }
        let (word, known) = (name.split('@').next().unwrap_or(name), self.known_contenders());
        let is_word = word.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
        if let Some(near) =
            prill_text::nearest(word, known.iter().map(|it| it.name.as_str())).filter(|_| is_word)
        {
            return Err(format!(
                "there is no agent `{word}`; did you mean `{near}`? A model of that name is `prill@{name}`"
            ));
        }
        let key = format!("bench.contenders.{word}");
        if config.trust().state != TrustState::Trusted
            && config.trust().items.iter().any(|it| it.contains(&key))
        {
            return Err(
                "it is defined by this project, which is not trusted; run `prill trust` to review it".into(),
            );
        }
        Ok(())
    }

    /// All but the model, whose name comes with it.
    fn define(
        &self,
        Wish { own, name, set }: Wish,
        request: &Request,
    ) -> Result<(Contender, Option<String>), String> {
        let agent = match (&own.agent, &own.command) {
            (Some(_), Some(_)) => return Err("it has both `agent` and `command`; keep one".into()),
            (None, Some(line)) => command(line)?,
            (name, None) => agent_named(name.as_deref().unwrap_or("prill")).ok_or_else(|| {
                let known =
                    BUILT_IN.iter().map(|(name, _)| *name).chain(presets().map(|it| it.name.as_str()));
                format!(
                    "its agent is none of {}; give a `command` for another",
                    Vec::from_iter(known).join(", ")
                )
            })?,
        };
        let mut contender = Contender { name: name.unwrap_or_default(), agent, ..Contender::default() };
        let is_idle = matches!(contender.agent, Agent::Reference | Agent::Nothing);
        let shared = request.set.iter().filter(|it| settings::reaches(&contender.agent, it));
        let settings = settings::read(own.config, shared.cloned().chain(set).collect())?;
        if let Some(key) = settings::key_without_effect(&contender.agent, &settings.tree) {
            return Err(format!("`{key}` is a setting of prill's; leave it out"));
        }
        contender.settings = settings.tree;
        if let Agent::Command(recipe) = &mut contender.agent {
            recipe.readable.extend(own.readable.iter().map(|path| path.to_string_lossy().into_owned()));
            program(recipe)?;
        }
        if !is_idle {
            let limits = &self.config().settings.bench.trials;
            contender.instructions =
                own.agents_md.as_deref().map_or(Ok(Instructions::Repository), instructions)?;
            contender.timeout_seconds = request.timeout_seconds.or(limits.timeout_seconds);
            contender.max_cost = request.max_trial_cost.or(limits.max_cost);
        }
        Ok((contender, own.model.or(settings.model)))
    }

    fn holds_a_key(&self, contender: &Contender) -> bool {
        let (config, text) = (self.config(), json!(contender).to_string());
        let keys =
            prill_config::known_secrets(config, &|name| prill_providers::is_key_variable(config, name), &[]);
        let is_in_the_model = |key: &str| json!(contender.model).to_string().contains(key);
        keys.iter().any(|key| text.contains(key) && !is_in_the_model(key))
    }
}

/// A comma starts an option only before a `KEY=`, so a value may be a list.
fn split(typed: &str) -> Result<(&str, Vec<String>), String> {
    let mut pieces = typed.split(',');
    let (head, mut options) = (pieces.next().unwrap_or_default().trim(), Vec::<String>::new());
    for piece in pieces {
        let is_key = |key: &str| {
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match (piece.split_once('=').filter(|(key, _)| is_key(key)), options.last_mut()) {
            (Some(_), _) => options.push(piece.to_owned()),
            (None, Some(last)) => *last += &format!(",{piece}"),
            (None, None) => {
                return Err("a comma must be followed by KEY=VALUE; put a space between contenders".into());
            }
        }
    }
    Ok((head, options))
}

fn presets() -> impl Iterator<Item = &'static Recipe> {
    RECIPES.iter().filter(|recipe| recipe.name != COMMAND)
}

fn agent_named(name: &str) -> Option<Agent> {
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| name);
    let preset = || presets().find(|it| it.name == name).map(|it| Agent::Command(Box::new(it.clone())));
    BUILT_IN.into_iter().find(|(known, _)| *known == name).map(|(_, agent)| agent).or_else(preset)
}

fn command(line: &str) -> Result<Agent, String> {
    if line.trim().is_empty() {
        return Err("its command is empty; give a line for the shell".into());
    }
    let mut recipe = RECIPES.iter().find(|recipe| recipe.name == COMMAND).cloned().unwrap_or_default();
    recipe.arguments.push(line.to_owned());
    Ok(Agent::Command(Box::new(recipe)))
}

/// What a recipe needs let into the seal. No list opens a task, a result or a history.
pub(crate) fn needs(recipe: &Recipe) -> impl Iterator<Item = PathBuf> {
    let line = recipe.arguments.last().filter(|_| recipe.name == COMMAND);
    let program = line.and_then(|line| Seal::find(&shlex::Shlex::new(line).next()?));
    let is_telling = |folder: &Path| {
        folder.ends_with(".git") || ["task.toml", "result.json"].iter().any(|it| folder.join(it).exists())
    };
    let is_harmless =
        move |path: &PathBuf| path.canonicalize().is_ok_and(|real| !real.ancestors().any(is_telling));
    recipe.readable.iter().map(PathBuf::from).chain(program).filter(is_harmless)
}

/// Where the recipe's program is on this machine.
pub(crate) fn program(recipe: &Recipe) -> Result<PathBuf, String> {
    let name = recipe.arguments.first().map_or("", String::as_str);
    Seal::find(name).ok_or_else(|| format!("`{name}` is not on PATH; install it"))
}

fn is_none(path: &Path) -> bool {
    path == Path::new("none")
}

fn instructions(path: &Path) -> Result<Instructions, String> {
    if is_none(path) {
        return Ok(Instructions::None);
    }
    let bytes = path.canonicalize().and_then(|path| crate::store::read(&path, MAX_INSTRUCTION_BYTES));
    let bytes =
        bytes.map_err(|error| format!("{} cannot be read ({error}); check `agents_md`", path.display()))?;
    let text = prill_text::decode(&bytes)
        .ok_or_else(|| format!("{} is not text; check `agents_md`", path.display()))?;
    Ok(Instructions::Text(text.replace("\r\n", "\n")))
}

/// The relay does not translate. Local servers speak most wires, and clouds few.
fn wire_doubt(recipe: &Recipe, endpoint: &Endpoint) -> Option<String> {
    let (first, _) = recipe.wires.first()?;
    if endpoint.wire == WireKind::Ollama {
        return Some(format!(
            "{} cannot ask Ollama for a window, and Ollama cuts a longer prompt silently; start it with OLLAMA_CONTEXT_LENGTH={}.",
            recipe.name, endpoint.abilities.context_window
        ));
    }
    let speaks_it = recipe.wires.iter().any(|(wire, _)| wire == endpoint.wire.name());
    (!speaks_it && !endpoint.is_local).then(|| {
        format!(
            "{} speaks the {first} API. If {} does not serve that, its trials end as errors.",
            recipe.name, endpoint.provider
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_would_be_unfair_to_another_agent_is_named() {
        let doubt = |agent: &str, wire, is_local| {
            let mut endpoint = Endpoint { wire, is_local, ..Endpoint::default() };
            endpoint.abilities.context_window = 32_768;
            wire_doubt(presets().find(|it| it.name == agent).unwrap(), &endpoint)
        };
        assert!(doubt("pi", WireKind::Ollama, true).unwrap().ends_with("OLLAMA_CONTEXT_LENGTH=32768."));
        assert!(doubt("claude", WireKind::Chat, false).unwrap().contains("speaks the messages API"));
        assert_eq!([doubt("claude", WireKind::Chat, true), doubt("pi", WireKind::Chat, false)], [None, None]);
    }
}
