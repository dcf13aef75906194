//! Commands that destroy what undo cannot bring back: git's history and ignored files.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use prill_text::one_line;
use serde::Deserialize;

use crate::disk::{Disk, Harm, Loss, Rebuildable, resolved};
use crate::shell::{Arg, Command, Options, Part, Script, Start, Step};

#[derive(Deserialize)]
struct Lists {
    git_options_with_values: Vec<String>,
    git: Vec<GitCommand>,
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

#[derive(Default, Deserialize)]
#[serde(default)]
struct FileCommand {
    deletes: Option<Operands>,
    overwrites: Option<Operands>,
    moves: bool,
    operand_prefix: String,
    #[serde(flatten)]
    when: When,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operands {
    All,
    Last,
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
    pub fn new(start: &'a Start, script: &'a Script) -> Self {
        Self { script, made: OnceCell::new(), disk: Disk::new(&start.project, || &LISTS.rebuildable) }
    }

    /// What the part would destroy, in words.
    pub fn of(&mut self, part: &Part) -> Option<String> {
        match &part.step {
            Step::Read(_) | Step::Write { appends: true, .. } => None,
            Step::Write { path, appends: false } => self.harm(part, "a redirection", Harm::Overwrite, path),
            Step::Run(command) => {
                let name = command.name()?;
                let args = &command.words[1..];
                if name == "git" {
                    return git(command, args);
                }
                let mut harms: Vec<_> =
                    command.deletes.iter().map(|path| (Harm::Delete, path.clone())).collect();
                if let Some(program) = LISTS.files.get(&name) {
                    harms.extend(program.harms(part, args).unwrap_or_default());
                }
                harms.iter().find_map(|(harm, path)| self.harm(part, &format!("`{name}`"), *harm, path))
            }
        }
    }

    fn harm(&mut self, part: &Part, who: &str, harm: Harm, path: &Arg) -> Option<String> {
        let folders =
            part.folders.iter().filter(|it| it.for_want_of.as_ref().is_none_or(|it| !self.will_exist(it)));
        let folders: Vec<_> = folders.collect();
        let loss = folders.into_iter().find_map(|folder| self.disk.loss(harm, &folder.path, path))?;
        let verb = match harm {
            Harm::Delete => "delete",
            Harm::Move => "move",
            Harm::Overwrite | Harm::MoveOnto => "overwrite",
        };
        Some(match loss {
            Loss::History(path) => format!("{who} would {verb} `{path}`, which holds git's history"),
            Loss::Ignored(path) => {
                format!("{who} would {verb} `{path}`, which is ignored, so undo cannot restore it")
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

impl FileCommand {
    fn harms(&self, part: &Part, args: &[Arg]) -> Option<Vec<(Harm, Arg)>> {
        let options = self.when.harmful(args)?;
        let mut operands: Vec<_> =
            options.operands.iter().filter_map(|it| it.after(&self.operand_prefix)).collect();
        let (harm, which) = match (self.deletes, self.moves) {
            (Some(which), _) => (Harm::Delete, which),
            (None, true) => (Harm::MoveOnto, self.overwrites?),
            (None, false) => (Harm::Overwrite, self.overwrites?),
        };
        Some(match which {
            Operands::All => operands.into_iter().map(|path| (harm, path)).collect(),
            Operands::Last => vec![(harm, operands.pop()?)],
            Operands::Destination => {
                let named = options.value(&["-t".into(), "--target-directory".into()]).cloned();
                let destination = named.or_else(|| operands.pop())?;
                let is_folder = destination.text().ends_with('/')
                    || part.folders.iter().any(|it| Path::new(&it.path.join(&destination).text()).is_dir());
                let mut harms = vec![(harm, destination.clone())];
                if is_folder {
                    harms =
                        operands.iter().map(|source| (harm, destination.join(&source.file_name()))).collect();
                }
                harms.extend(operands.into_iter().filter(|_| self.moves).map(|source| (Harm::Move, source)));
                harms
            }
        })
    }
}
