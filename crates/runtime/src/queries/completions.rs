//! What could end the word at the caret: a command, its argument, or a file.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};
use prill_config::definitions;
use prill_host::ListRequest;
use prill_protocol::{COMMANDS, Command, Item};

use crate::gate::Guards;
use crate::mentions;
use crate::recorder::Recorder;
use crate::workspace::blocking;

const MOST_ITEMS: usize = 60;
const MOST_FILES: usize = 100_000;
const FILES_ARE_FRESH_FOR: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Completer {
    files: Option<(Instant, Arc<Vec<String>>)>,
}

impl Completer {
    /// The byte that the items replace from, and the items.
    pub(super) async fn complete(
        &mut self,
        text: &str,
        guards: &Guards,
        log: &Recorder,
    ) -> (usize, Vec<Item>) {
        let word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
        let from = text.len() - word.len();
        let items = if let Some(typed) = word.strip_prefix('@').filter(|_| !text.starts_with('!')) {
            let mention = |path: String| Item {
                value: format!("@{}", mentions::spelled(&path)),
                label: path,
                ..Item::default()
            };
            self.files(typed, guards).await.into_iter().map(mention).collect()
        } else if from == 0 && word.strip_prefix('/').is_some_and(|name| !name.contains('/')) {
            commands(&word[1..], guards)
        } else {
            match Command::split(&text[..from]).map(|(name, before)| (Command::named(name), before)) {
                // It takes the front end's files, and the other machine's names are not theirs.
                Some((Some(Command::Attach), "")) if !guards.site.is_remote() || guards.site.has_guest() => {
                    self.files(word, guards).await.into_iter().map(|path| Item::new(path, "")).collect()
                }
                Some((Some(command), before)) if guards.offers(command) => {
                    let mut items = arguments(command, before, guards, log).await;
                    // Not fuzzy: a goal or a focus is free text, and must not be taken for a keyword.
                    items.retain(|item| item.value.starts_with(word));
                    items
                }
                _ => Vec::new(),
            }
        };
        (from, items)
    }

    async fn files(&mut self, typed: &str, guards: &Guards) -> Vec<String> {
        let files = match &self.files {
            Some((listed, files)) if listed.elapsed() < FILES_ARE_FRESH_FOR => files.clone(),
            _ => {
                let files = Arc::new(list(guards).await.unwrap_or_default());
                self.files.insert((Instant::now(), files)).1.clone()
            }
        };
        let typed = typed.trim_start_matches("./").to_owned();
        let paths = nucleo_matcher::Config::DEFAULT.match_paths();
        blocking(move || best(files.iter(), &typed, paths, |path| path).into_iter().cloned().collect()).await
    }
}

/// The files that git does not ignore, and their folders, the shallowest first.
async fn list(guards: &Guards) -> Option<Vec<String>> {
    let root = guards.host.locate(".").await.ok()?;
    let request = ListRequest { root, glob: Some("*".to_owned()), limit: MOST_FILES };
    let mut names = guards.host.list(request).await.ok()?.items;
    let folders: BTreeSet<String> =
        names.iter().flat_map(|name| name.match_indices('/').map(|(at, _)| name[..=at].to_owned())).collect();
    names.extend(folders);
    names.sort_by_cached_key(|name| (name.trim_end_matches('/').matches('/').count(), name.starts_with('.')));
    Some(names)
}

/// Equal matches keep their order.
fn best<T>(
    all: impl Iterator<Item = T>,
    typed: &str,
    config: nucleo_matcher::Config,
    text_of: impl Fn(&T) -> &str,
) -> Vec<T> {
    let pattern = Pattern::new(typed, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let (mut matcher, mut buffer) = (Matcher::new(config), Vec::new());
    let score = |it: T| Some((pattern.score(Utf32Str::new(text_of(&it), &mut buffer), &mut matcher)?, it));
    let mut scored: Vec<(u32, T)> = all.filter_map(score).collect();
    scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    scored.into_iter().take(MOST_ITEMS).map(|(_, it)| it).collect()
}

pub(super) fn modes(guards: &Guards) -> Vec<Item> {
    guards.policy.modes().into_iter().map(|mode| Item::new(mode.name, mode.description)).collect()
}

pub(super) fn all_commands(guards: &Guards, has_aliases: bool) -> Vec<Item> {
    let built_in = COMMANDS.iter().filter(|spec| guards.offers(spec.command)).flat_map(|spec| {
        let names = spec.names.iter().take(if has_aliases { usize::MAX } else { 1 });
        names.map(|name| Item::new(format!("/{name}"), spec.summary))
    });
    let own = if guards.site.has_guest() { Vec::new() } else { definitions::commands(&guards.config).0 };
    let own = own.into_iter().filter(|command| Command::named(&command.name).is_none());
    let all = built_in.chain(own.map(|command| Item::new(format!("/{}", command.name), command.description)));
    let mut all = Vec::from_iter(all);
    let skills = guards.extensions.skills.command_items();
    all.extend(Vec::from_iter(
        skills.into_iter().filter(|skill| all.iter().all(|it| it.value != skill.value)),
    ));
    let prompts = guards.extensions.mcp.prompt_commands().into_iter();
    all.extend(
        prompts.map(|it| {
            Item::new(format!("/{}", it.name), format!("{} {}", it.arguments, it.description).trim())
        }),
    );
    all
}

fn commands(typed: &str, guards: &Guards) -> Vec<Item> {
    let all = all_commands(guards, !typed.is_empty());
    let mut items = best(all.into_iter(), typed, nucleo_matcher::Config::DEFAULT, |item| &item.value[1..]);
    items.sort_by_key(|item| (item.value[1..] != *typed, !item.value[1..].starts_with(typed)));
    items
}

/// What may follow `before`, the arguments so far.
async fn arguments(command: Command, before: &str, guards: &Guards, log: &Recorder) -> Vec<Item> {
    let words = |words: &[&str]| words.iter().map(|word| Item::new(*word, "")).collect::<Vec<_>>();
    let profiles = || {
        let profiles = guards.config.settings.models.profiles.iter();
        profiles.map(|(name, profile)| Item::new(name, profile.model.clone().unwrap_or_default())).collect()
    };
    match (command, before) {
        (Command::Model, "") => [profiles(), words(&["set-main", "set-sub"])].concat(),
        (Command::Model, "set-main" | "set-sub") => profiles(),
        (Command::Connect, "") => {
            let providers = prill_providers::providers(&guards.config).into_iter();
            providers.map(|provider| Item::new(provider.name, provider.title)).collect()
        }
        (Command::Mode, "" | "switch") => modes(guards),
        (Command::Thinking, "") => words(&["inline", "show", "fold", "hide", "effort"]),
        (Command::Thinking, "effort") => words(&prill_llm::efforts()),
        (Command::Approval, "") => words(&["show", "set"]),
        (Command::Shell, "") => words(&["use", "auto"]),
        (Command::Shell, "use") => {
            let shells = guards.host.shells().await.into_iter();
            shells.map(|shell| Item::new(shell.name, shell.path.display().to_string())).collect()
        }
        (Command::Revert | Command::Fork | Command::Diff, "") => {
            let turns = prill_undo::turns(&log.with_log(|log| log.entries()).unwrap_or_default());
            let item = |turn: prill_undo::TurnInfo| {
                let mark = if turn.changed_files { " (changed files)" } else { "" };
                Item::new(turn.number.to_string(), prill_text::one_line(&turn.message, 70) + mark)
            };
            turns.into_iter().rev().map(item).collect()
        }
        (Command::Import, "") => words(&prill_import::Harness::ALL.map(prill_import::Harness::name)),
        (Command::Session | Command::Resume, "") => words(&["latest", "all"]),
        (Command::Compact, "") => words(&["force"]),
        (Command::Compact, "force") => words(&["snip", "summarize", "collapse"]),
        (Command::Goal, "") => {
            words(&["create", "status", "pause", "resume", "clear", "budget", "check", "edit"])
        }
        (Command::Agents, "") => {
            words(&["get", "wait", "message", "resume", "cancel", "stop", "diff", "merge", "cleanup"])
        }
        (Command::Skills, "") => words(&["reload", "enable", "disable"]),
        (Command::Skills, "enable" | "disable") => guards.extensions.skills.switchable(before == "enable"),
        (Command::Bench, "") => words(&["save"]),
        (Command::Mcp, "") => words(&["show", "enable", "disable", "login", "logout"]),
        (Command::Mcp, verb) => guards.extensions.mcp.names_for(verb),
        (Command::Debug, "") => words(&["on", "off"]),
        _ => Vec::new(),
    }
}
