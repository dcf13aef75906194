//! Commands that destroy what undo cannot bring back: git's history and files that it has no copy of.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use prill_protocol::Effect;
use prill_text::one_line;
use prill_undo::is_repository;
use serde::Deserialize;

use crate::coverage::{Coverage, Gap, Rebuildable, Uncopied};
use crate::disk::{Destination, Disk, Harm, Loss, is_lock, resolved};
use crate::shell::{Arg, Command, Options, Part, Script, Start, Step};

#[derive(Deserialize)]
struct Lists {
    git_options_with_values: Vec<String>,
    git: Vec<GitCommand>,
    git_discards: HashMap<String, Discard>,
    files: HashMap<String, FileCommand>,
    #[serde(flatten)]
    rebuildable: Rebuildable,
}

/// When a command does harm. Each list is of options.
#[derive(Default, Deserialize)]
#[serde(default)]
struct When {
    /// Only with one of these, if there are any.
    with: Vec<String>,
    with_operand_starting: Vec<String>,
    unless: Vec<String>,
    valued: Vec<String>,
}

#[derive(Deserialize)]
struct GitCommand {
    words: String,
    does: String,
    #[serde(flatten)]
    when: When,
}

/// A git command that discards the edits to the tracked files that it names.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Discard {
    everywhere_with: Vec<String>,
    /// With one of these it leaves the files alone, unless it also has `--worktree`.
    index_only: Vec<String>,
    #[serde(flatten)]
    when: When,
}

enum Act {
    On(Harm, Arg),
    Copy(Arg, Destination),
    Move(Arg, Destination),
    /// In the folder that `-C` names.
    Discard(Arg, Vec<Arg>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FileCommand {
    deletes: Option<Operands>,
    overwrites: Option<Operands>,
    moves: bool,
    /// With one of these it also deletes what the destination holds.
    empties_with: Vec<String>,
    /// With one of these a source takes the destination's place, even if that is a folder.
    onto_with: Vec<String>,
    operand_prefix: String,
    #[serde(flatten)]
    when: When,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operands {
    All,
    /// The last, or the others' names in it if it is a folder.
    Destination,
}

static LISTS: LazyLock<Lists> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../data/dangers.json")).expect("dangers.json is valid")
});

pub fn git_options() -> &'static [String] {
    &LISTS.git_options_with_values
}

impl When {
    /// The arguments, if they make the command harmful.
    fn harmful(&self, args: &[Arg]) -> Option<Options> {
        let options = Options::anywhere(args, &self.valued);
        let is_marked = |arg: &Arg| self.with_operand_starting.iter().any(|mark| arg.starts_with(mark));
        let is_armed =
            self.with.is_empty() || options.has_any(&self.with) || options.operands.iter().any(is_marked);
        (is_armed && !options.has_any(&self.unless) && !options.has("--help")).then_some(options)
    }
}

pub struct Dangers<'a> {
    script: &'a Script,
    disk: Disk<'a>,
    made: OnceCell<HashSet<PathBuf>>,
}

impl<'a> Dangers<'a> {
    pub fn new(start: &'a Start, uncopied: &'a Uncopied, script: &'a Script) -> Self {
        Self {
            script,
            made: OnceCell::new(),
            disk: Disk::new(Coverage::new(&start.project, uncopied, || &LISTS.rebuildable)),
        }
    }

    /// What the part would destroy, in words.
    pub fn of(&mut self, part: &Part) -> Option<String> {
        match &part.step {
            Step::Read(_) | Step::Write { appends: true, .. } => None,
            Step::Write { path, appends: false } => {
                self.harm(part, "a redirection", &Act::On(Harm::Overwrite, path.clone()))
            }
            Step::Run(command) => {
                let name = command.name()?;
                let args = &command.words[1..];
                if name == "git" {
                    return git(command, args).or_else(|| self.harm(part, "`git`", &discard(args)?));
                }
                let mut harms: Vec<_> =
                    command.deletes.iter().map(|path| Act::On(Harm::Delete, path.clone())).collect();
                if let Some(program) = LISTS.files.get(&name) {
                    let is_folder =
                        |path: &Arg| part.folders.iter().any(|it| self.will_exist(&it.path.join(path)));
                    harms.extend(program.acts(args, is_folder).unwrap_or_default());
                }
                harms.iter().find_map(|act| self.harm(part, &format!("`{name}`"), act))
            }
        }
    }

    /// Notes what a part that a rule decides moves, for the parts after it.
    pub fn follow(&mut self, part: &Part) {
        if let Step::Run(command) = &part.step
            && command.name().and_then(|name| LISTS.files.get(&name)).is_some_and(|it| it.moves)
        {
            self.of(part);
        }
    }

    fn harm(&mut self, part: &Part, who: &str, act: &Act) -> Option<String> {
        let folders =
            part.folders.iter().filter(|it| it.for_want_of.as_ref().is_none_or(|it| !self.will_exist(it)));
        let folders: Vec<_> = folders.collect();
        let loss = folders.into_iter().find_map(|folder| match act {
            Act::On(harm, path) => self.disk.loss(*harm, &folder.path, path),
            Act::Copy(source, to) => self.disk.loss_by_copy(&folder.path, source, to),
            Act::Move(source, to) => self.disk.loss_by_move(&folder.path, source, to),
            Act::Discard(within, paths) => self.disk.loss_by_discard(&folder.path.join(within), paths),
        })?;
        let verb = match act {
            Act::On(Harm::Delete, _) => "delete",
            Act::Move(..) => "move",
            Act::Discard(..) => "discard the edits to",
            Act::On(..) | Act::Copy(..) => "overwrite",
        };
        Some(match loss {
            Loss::History(path) => format!("{who} would {verb} `{path}`, which holds git's history"),
            Loss::Uncovered(path, gap) => {
                let gap = match gap {
                    Gap::Ignored => "ignored",
                    Gap::Private => "private",
                    Gap::Oversized => "larger than `undo.max_file_bytes`",
                };
                format!("{who} would {verb} `{path}`, which is {gap}, so undo cannot restore it")
            }
            Loss::Unknown => format!("what {who} would {verb} cannot be known, and undo skips ignored files"),
        })
    }

    /// It is a folder now, or the script makes it.
    fn will_exist(&self, folder: &Arg) -> bool {
        let folder = resolved(Path::new(&folder.text()));
        folder.is_dir() || self.made.get_or_init(|| folders_made_by(self.script)).contains(&folder)
    }
}

fn folders_made_by(script: &Script) -> HashSet<PathBuf> {
    let mut made = HashSet::new();
    for part in &script.parts {
        if let Step::Run(command) = &part.step
            && command.name().is_some_and(|name| name == "mkdir")
        {
            for path in
                command.words[1..].iter().flat_map(|it| part.folders.iter().map(|at| at.path.join(it)))
            {
                made.extend(resolved(Path::new(&path.text())).ancestors().map(Path::to_owned));
            }
        }
    }
    made
}

fn git(command: &Command, args: &[Arg]) -> Option<String> {
    let operands = Options::leading(args, git_options()).operands;
    let (subcommand, args) = operands.split_first()?;
    let found = LISTS.git.iter().find(|it| {
        let (first, second) = it.words.split_once(' ').map_or((&*it.words, None), |(a, b)| (a, Some(b)));
        subcommand.is(first)
            && it.when.harmful(args).is_some_and(|options| {
                second.is_none_or(|second| options.operands.first().is_some_and(|arg| arg.is(second)))
            })
    })?;
    Some(format!("`{}` {}, which undo cannot bring back", one_line(&command.to_string(), 60), found.does))
}

fn discard(args: &[Arg]) -> Option<Act> {
    let git = Options::leading(args, git_options());
    let (subcommand, args) = git.operands.split_first()?;
    let command = LISTS.git_discards.get(subcommand.as_literal()?)?;
    let options = command.when.harmful(args)?;
    if options.has_any(&command.index_only) && !options.has("-W") && !options.has("--worktree") {
        return None;
    }
    let within = git.value(&["-C".into()]).cloned().unwrap_or_else(|| Arg::literal("."));
    let paths =
        if options.has_any(&command.everywhere_with) { vec![Arg::literal(":/")] } else { options.operands };
    Some(Act::Discard(within, paths))
}

/// Undo covers a file tool's change anywhere but in a repository's own folder. Another machine has
/// followed the path's links already.
pub fn of_file_tool(effect: &Effect, is_here: bool) -> Option<String> {
    let (Effect::Write { path, .. } | Effect::Delete { path }) = effect else { return None };
    let path = Path::new(path);
    let is_history = |path: &Path| path.iter().any(is_repository) && !is_lock(path);
    let is_written_through = is_here && matches!(effect, Effect::Write { .. }) && is_history(&resolved(path));
    (is_history(path) || is_written_through)
        .then(|| "it would change `.git`, which undo does not cover".into())
}

impl FileCommand {
    fn acts(&self, args: &[Arg], is_folder: impl Fn(&Arg) -> bool) -> Option<Vec<Act>> {
        let options = self.when.harmful(args)?;
        let mut operands: Vec<_> =
            options.operands.iter().filter_map(|it| it.after(&self.operand_prefix)).collect();
        let (harm, which) = match (self.deletes, self.moves) {
            (Some(which), _) => (Harm::Delete, which),
            (None, true) => (Harm::MoveOnto, self.overwrites?),
            (None, false) => (Harm::Overwrite, self.overwrites?),
        };
        if let Operands::All = which {
            return Some(operands.into_iter().map(|path| Act::On(harm, path)).collect());
        }
        let named = options.value(&["-t".into(), "--target-directory".into()]).cloned();
        let path = named.or_else(|| operands.pop())?;
        if options.has_any(&self.empties_with) {
            return Some(vec![Act::On(Harm::Delete, path)]);
        }
        let is_folder = !options.has_any(&self.onto_with) && (path.text().ends_with('/') || is_folder(&path));
        let to = Destination { path, is_folder };
        let landing =
            |source: &Arg| if is_folder { to.path.join(&source.file_name()) } else { to.path.clone() };
        let mut acts: Vec<_> = operands.iter().map(|source| Act::On(harm, landing(source))).collect();
        let carry = if self.moves { Act::Move } else { Act::Copy };
        acts.extend(operands.into_iter().map(|source| carry(source, to.clone())));
        Some(acts)
    }
}
