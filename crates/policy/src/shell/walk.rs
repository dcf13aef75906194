//! Follows a program's control flow, variables and folder, and lists what it would do.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;

use super::arg::Arg;
use super::grammar::parse;
use super::syntax::{Node, Piece, Redirect, Simple, SyntaxError};

/// The work that one command may take, in bytes of expanded text.
const BUDGET: usize = 16 << 20;
const COST_OF_A_STEP: usize = 128;
const MAX_DEPTH: usize = 100;
const MAX_FOLDERS: usize = 8;

/// Where a command starts.
#[derive(Debug, Clone)]
pub struct Start {
    pub cwd: Arg,
    pub project: PathBuf,
    pub home: Option<PathBuf>,
    pub temporary: PathBuf,
    /// `None` if the disk is this machine's.
    pub far_links: Option<crate::facts::FarLinks>,
}

#[derive(Debug)]
pub struct Script {
    pub parts: Vec<Part>,
    /// Why `parts` may be incomplete.
    pub error: Option<SyntaxError>,
}

#[derive(Debug)]
pub struct Part {
    pub step: Step,
    /// Every folder that it may run in.
    pub folders: Rc<[Folder]>,
    /// The index of the command that starts it, such as `sudo` or `bash -c`.
    pub runner: Option<usize>,
}

#[derive(Debug)]
pub enum Step {
    Run(Command),
    Read(Arg),
    Write { path: Arg, appends: bool },
}

#[derive(Debug, Default)]
pub struct Command {
    /// `NAME=value`, for the command or, with no words, for the rest of the script.
    pub assignments: Vec<Arg>,
    pub words: Vec<Arg>,
    /// It only runs another command, and gives it no more rights.
    pub is_transparent: bool,
    /// What a `find -delete` matches.
    pub deletes: Vec<Arg>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Folder {
    pub path: Arg,
    /// The script is only here if a `cd` to this other folder failed.
    pub for_want_of: Option<Arg>,
}

/// What flows through a pipe.
#[derive(Debug, Clone)]
pub enum Stream {
    Inherited,
    Unknown,
    Text(Arg),
    Paths(Vec<Arg>),
}

#[derive(Clone, PartialEq)]
pub struct State {
    /// A value is a list, for arrays and `$@`.
    pub variables: BTreeMap<String, Rc<[Arg]>>,
    pub folders: Rc<[Folder]>,
}

pub struct Function {
    body: Rc<Node>,
    is_called: bool,
    is_running: bool,
}

pub struct Walker<'a> {
    pub start: &'a Start,
    pub state: State,
    pub runner: Option<usize>,
    pub script: Script,
    functions: BTreeMap<String, Function>,
    budget: usize,
    depth: usize,
}

impl Command {
    /// The program without its folder, if that can be known.
    pub fn name(&self) -> Option<String> {
        self.words.first()?.file_name().as_literal().map(str::to_owned)
    }
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.assignments.iter().chain(&self.words).map(Arg::to_string).collect();
        formatter.write_str(&words.join(" "))
    }
}

pub fn analyze(source: &str, start: &Start) -> Script {
    let folders = [Folder { path: start.cwd.clone(), for_want_of: None }].into();
    let mut walker = Walker {
        start,
        state: State { variables: BTreeMap::new(), folders },
        runner: None,
        script: Script { parts: Vec::new(), error: None },
        functions: BTreeMap::new(),
        budget: BUDGET,
        depth: 0,
    };
    walker.source(&source.chars().map(super::arg::unmarked).collect::<String>(), &Stream::Inherited);
    // One that is never called by name may still be, by a trap or a later line of input.
    while let Some(name) = walker.functions.iter().find(|(_, it)| !it.is_called).map(|(name, _)| name.clone())
    {
        walker.call(&name, &[Arg::unknown()], &Stream::Unknown);
        if !walker.spend(walker.functions.len()) {
            break;
        }
    }
    walker.script
}

impl Walker<'_> {
    /// Whether there was that much left.
    pub fn spend(&mut self, cost: usize) -> bool {
        self.budget = self.budget.saturating_sub(cost + COST_OF_A_STEP);
        if self.budget == 0 {
            self.script.error = Some(SyntaxError::TooComplex);
        }
        self.budget > 0
    }

    pub fn nested(&mut self, walk: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if self.depth == MAX_DEPTH || !self.spend(0) {
            self.script.error = Some(SyntaxError::TooComplex);
            return Stream::Unknown;
        }
        self.depth += 1;
        let output = walk(self);
        self.depth -= 1;
        output
    }

    pub fn source(&mut self, source: &str, input: &Stream) -> Stream {
        if !self.spend(source.len()) {
            return Stream::Unknown;
        }
        let (node, error) = parse(source);
        self.script.error = self.script.error.or(error);
        self.walk(&node, input)
    }

    pub fn add(&mut self, step: Step) {
        self.script.parts.push(Part { step, folders: Rc::clone(&self.state.folders), runner: self.runner });
    }

    pub fn variable(&self, name: &str) -> Vec<Arg> {
        let path = |path: &PathBuf| Arg::literal(path.to_string_lossy());
        let position = name.parse::<usize>().ok().and_then(|position| position.checked_sub(1));
        let known = match (self.state.variables.get(name), name) {
            (Some(values), _) => return values.to_vec(),
            (None, "HOME") => self.start.home.as_ref().map(path),
            (None, "TMPDIR") => Some(path(&self.start.temporary)),
            (None, "PWD") => self.folder(),
            (None, _) => position.and_then(|at| self.state.variables.get("@")?.get(at).cloned()),
        };
        vec![known.unwrap_or_else(Arg::unknown)]
    }

    /// The folder that it is in if every `cd` worked.
    pub fn folder(&self) -> Option<Arg> {
        let mut folders = self.state.folders.iter().filter(|folder| folder.for_want_of.is_none());
        folders.next().filter(|_| folders.next().is_none()).map(|folder| folder.path.clone())
    }

    pub fn enter(&mut self, path: &Arg) {
        let moved = |folder: &Folder| Folder { path: folder.path.join(path), ..folder.clone() };
        self.state.folders = self.state.folders.iter().map(moved).collect();
        self.spend(self.state.folders.iter().map(|folder| folder.path.0.len()).sum());
    }

    pub fn assign(&mut self, name: &str, values: Vec<Arg>) {
        self.state.variables.insert(name.into(), values.into());
    }

    /// Lower-case names are the script's own. Others, such as `PATH`, may steer later commands.
    fn assign_openly(&mut self, name: &str, values: Vec<Arg>) {
        if name != "_" && !name.contains(|c: char| c.is_ascii_lowercase()) {
            let assignments = vec![Arg(format!("{name}={}", values.first().map_or("", |it| &it.0)))];
            self.add(Step::Run(Command { assignments, ..Command::default() }));
        }
        self.assign(name, values);
    }

    pub fn saved(&mut self) -> State {
        self.spend(self.state.variables.keys().map(|name| name.len() + 8).sum());
        self.state.clone()
    }

    pub fn subshell(&mut self, node: &Node, input: &Stream) -> Stream {
        let before = self.saved();
        let output = self.walk(node, input);
        self.state = before;
        output
    }

    fn walk(&mut self, node: &Node, input: &Stream) -> Stream {
        self.nested(|walker| walker.visit(node, input))
    }

    fn visit(&mut self, node: &Node, input: &Stream) -> Stream {
        match node {
            Node::Simple(simple) => return self.simple(simple, input),
            Node::Subshell(body) => return self.subshell(body, input),
            Node::Pipeline(nodes) => {
                return nodes.iter().fold(input.clone(), |input, node| self.subshell(node, &input));
            }
            Node::Redirected(body, redirects) => {
                let redirected = self.redirect(redirects);
                self.walk(body, redirected.as_ref().unwrap_or(input));
            }
            Node::Sequence(nodes) => {
                for node in nodes {
                    let before = Rc::clone(&self.state.folders);
                    let output = self.walk(node, input);
                    self.allow_for_failed_cd(&before);
                    if nodes.len() == 1 {
                        return output;
                    }
                }
            }
            Node::Chain(nodes) => {
                let mut after_first = None;
                for node in nodes {
                    self.walk(node, input);
                    after_first.get_or_insert_with(|| self.saved());
                }
                after_first.inspect(|state| self.forget_changes(state));
            }
            Node::Maybe(body) => self.maybe(body, input),
            Node::Loop(body) => self.repeat(body, input),
            Node::For { variable, values, body } => self.for_each(variable, values, body, input),
            Node::Function { name, body } => {
                let is_running = self.functions.get(name).is_some_and(|it| it.is_running);
                let function = Function { body: Rc::clone(body), is_called: false, is_running };
                // Which of two definitions holds may depend on a branch.
                if let Some(earlier) = self.functions.insert(name.clone(), function) {
                    self.subshell(&earlier.body, input);
                }
            }
            Node::Words(words) => drop(self.arguments(words)),
        }
        Stream::Unknown
    }

    fn for_each(&mut self, variable: &str, values: &[Vec<Piece>], body: &Node, input: &Stream) {
        let values = self.arguments(values);
        let is_followed = !values.is_empty()
            && values.into_iter().all(|value| {
                // Long loops are not unrolled to the end, which leaves enough for the rest.
                let has_room = self.budget > BUDGET - BUDGET / 8;
                if has_room {
                    self.assign_openly(variable, vec![value]);
                    self.maybe(body, input);
                }
                has_room
            });
        if !is_followed {
            self.assign_openly(variable, vec![Arg::unknown()]);
            self.repeat(body, input);
        }
    }

    fn maybe(&mut self, body: &Node, input: &Stream) {
        let before = self.saved();
        self.walk(body, input);
        self.forget_changes(&before);
        self.add_folders(before.folders.iter().cloned());
    }

    fn repeat(&mut self, body: &Node, input: &Stream) {
        let before = self.saved();
        self.maybe(body, input);
        let is_changed = |(name, value)| self.state.variables.get(name) != Some(value);
        if self.state.folders != before.folders || before.variables.iter().any(is_changed) {
            self.maybe(body, input);
        }
    }

    /// A variable that may have either of two values is unknown.
    fn forget_changes(&mut self, before: &State) {
        for (name, value) in &before.variables {
            if self.state.variables.get(name) != Some(value) {
                self.assign(name, vec![Arg::unknown()]);
            }
        }
    }

    fn allow_for_failed_cd(&mut self, before: &Rc<[Folder]>) {
        if !Rc::ptr_eq(before, &self.state.folders)
            && let Some(wanted) = self.folder().filter(|path| path.as_literal().is_some())
        {
            let stayed = before.iter().filter(|folder| folder.for_want_of.is_none() && folder.path != wanted);
            self.add_folders(
                stayed.map(|folder| Folder { for_want_of: Some(wanted.clone()), ..folder.clone() }),
            );
        }
    }

    fn add_folders(&mut self, more: impl Iterator<Item = Folder>) {
        let mut folders = self.state.folders.to_vec();
        folders.extend(more.filter(|folder| !self.state.folders.contains(folder)));
        if folders.len() > MAX_FOLDERS {
            folders.retain(|folder| folder.for_want_of.is_none());
        }
        if folders.len() > MAX_FOLDERS {
            folders = vec![Folder { path: Arg::unknown(), for_want_of: None }];
        }
        if *folders != *self.state.folders {
            self.state.folders = folders.into();
        }
    }

    /// Gives the input that the redirections set, if they do.
    fn redirect(&mut self, redirects: &[Redirect]) -> Option<Stream> {
        let mut input = None;
        for redirect in redirects {
            match redirect {
                Redirect::Text(text) => input = text.get().map(|word| Stream::Text(self.value(word))),
                Redirect::Read(word) => {
                    input = Some(Stream::Unknown);
                    self.expand(word, true).into_iter().for_each(|path| self.add(Step::Read(path)));
                }
                Redirect::Write(word) | Redirect::Append(word) | Redirect::Duplicate(word) => {
                    for path in self.expand(word, true) {
                        let is_descriptor = matches!(redirect, Redirect::Duplicate(_))
                            && path.0.chars().all(|c| c.is_ascii_digit() || c == '-');
                        let is_stream = matches!(word.as_slice(), [Piece::Process(_)])
                            || ["/dev/null", "/dev/stdout", "/dev/stderr"].iter().any(|it| path.is(it));
                        if !is_descriptor && !is_stream {
                            self.add(Step::Write { path, appends: matches!(redirect, Redirect::Append(_)) });
                        }
                    }
                }
            }
        }
        input
    }

    fn simple(&mut self, simple: &Simple, input: &Stream) -> Stream {
        let words = self.arguments(&simple.words);
        let redirected = self.redirect(&simple.redirects);
        let mut assignments = Vec::new();
        for assignment in &simple.assignments {
            if words.is_empty() {
                let values = self.expand(&assignment.value, false);
                self.assign_openly(&assignment.name, values);
            } else {
                assignments.push(Arg(format!("{}={}", assignment.name, self.value(&assignment.value).0)));
            }
        }
        self.run(assignments, words, redirected.as_ref().unwrap_or(input))
    }

    /// Follows a call, if `name` is a function.
    pub fn call(&mut self, name: &str, args: &[Arg], input: &Stream) {
        let Some(function) = self.functions.get_mut(name) else { return };
        function.is_called = true;
        if std::mem::replace(&mut function.is_running, true) {
            return;
        }
        let body = Rc::clone(&function.body);
        let outer = self.variable("@");
        self.assign("@", args.to_vec());
        self.walk(&body, input);
        self.assign("@", outer);
        self.functions.entry(name.into()).and_modify(|function| function.is_running = false);
    }
}
