//! A change, parted into what a contender must do and what checks it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::inline::{self, Parts};
use super::toolchain::{Commands, Given, Kind, TABLE, kind};
use super::{Reason, Stop};
use crate::files::{Entry, Files, text_of};
use crate::format::changes::{Change, Changes, Ignores};
use crate::format::task::INSTALLED;
use crate::git::is_safe;
use crate::pattern;

const TEST_SH: &str = include_str!("../../data/task/test.sh");
const RESULTS: &str = include_str!("../../data/task/results.awk");
const WITHOUT_TESTS: &str = include_str!("../../data/task/without-tests.awk");
const SOLVE_SH: &str = include_str!("../../data/task/solve.sh");
/// The files that a program takes its recipes from, without their being named.
const RECIPES: [(&str, &[&str]); 3] = [
    ("make", &["GNUmakefile", "makefile", "Makefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("rake", &["rakefile", "Rakefile", "rakefile.rb", "Rakefile.rb"]),
];

pub(crate) struct Draft {
    pub start: Files,
    pub commands: Commands,
    /// The reference. A Rust file in it is whole, with its tests.
    pub solution: Changes,
    /// The code's and the tests' shares of the change, to be read and not applied.
    pub code: Changes,
    pub tests: Changes,
    pub changes_configuration: bool,
    /// What grading puts back: whole files, and the tests of Rust files.
    restored: Files,
    inline: Files,
    /// Files that are put back although no pattern covers them.
    named: BTreeSet<PathBuf>,
}

impl Draft {
    /// A conversation need not have changed a test, since it brings a check.
    pub fn new(start: Files, end: &Files, given: &Given, needs_tests: bool) -> Result<Self, Stop> {
        let changes = Changes::between(&start, end);
        let mut named = test_modules(&changes);
        let given_test = given.test.as_deref().unwrap_or_default();
        named.extend(paths_in(given_test, end).filter(|path| is_check(path)));
        // A conversation may have been about the recipes themselves.
        let recipes = recipes_of(given_test);
        let is_about_more =
            needs_tests || changes.0.keys().any(|path| kind(path) == Kind::Code && !recipes.contains(path));
        named.extend(recipes.into_iter().filter(|path| is_about_more || !changes.0.contains_key(path)));
        let ignores = Ignores::new(TABLE.never_changes(), &start);
        let (mut solution, mut code, mut tests) = <(Changes, Changes, Changes)>::default();
        let mut has_nested = None;
        for (path, change) in changes.0.clone() {
            match if named.contains(&path) { Kind::Test } else { kind(&path) } {
                Kind::Test => drop(tests.0.insert(path, change)),
                Kind::Configuration => {}
                // Such a file of a contender's would never reach grading.
                _ if change.before.is_none() && ignores.cover(&path, false) => {}
                kind => {
                    match rust_parts(&path, &change) {
                        Some([before, after]) => {
                            has_nested = has_nested.or((before.nested != after.nested).then(|| path.clone()));
                            code.0.extend(part(&path, before.code, after.code));
                            tests.0.extend(part(&path, before.tests, after.tests));
                        }
                        None if kind == Kind::Code || !needs_tests => {
                            drop(code.0.insert(path.clone(), change.clone()))
                        }
                        None => {}
                    }
                    solution.0.insert(path, change);
                }
            }
        }
        if code.is_empty() {
            return Err(Reason::NoCode.into());
        } else if let Some(path) = has_nested {
            return Err(
                Reason::NestedTests.because(format!("{} has them inside another item", path.display()))
            );
        } else if needs_tests && tests.0.values().all(|change| change.after.is_none()) {
            return Err(Reason::NoTests.into());
        }
        let changed_tests = Vec::from_iter(tests.0.keys().map(PathBuf::as_path));
        let commands = Commands::detect(&start, end, &changed_tests, given).ok_or(Reason::NoRunner)?;
        named.extend(paths_in(&commands.test, end).filter(|path| !changes.0.contains_key(path)));

        let (mut restored, mut inline) = (Files::new(), Files::new());
        for (path, entry) in end {
            if named.contains(path) || matches!(kind(path), Kind::Test | Kind::Configuration) {
                restored.insert(path.clone(), entry.clone());
            } else if let Some(parts) = is_rust(path).then(|| inline::split(text_of(end, path))).flatten()
                // A lone `mod tests;` or helper stays where it is, since macros depend on their order.
                && (parts.tests.contains("test]") || parts.tests.contains("::test(") || tests.0.contains_key(path))
            {
                inline.insert(path.clone(), Entry::plain(parts.tests));
            }
        }
        let changes_configuration = changes.0.keys().any(|path| kind(path) == Kind::Configuration);
        Ok(Self { start, commands, solution, code, tests, changes_configuration, restored, inline, named })
    }

    /// Whether the test is new, not moved, and in a new Rust file. Without the change it is absent, not failing.
    pub fn is_in_new_module(&self, test: &str) -> bool {
        let heading = format!("fn {}(", test.rsplit([':', ' ']).next().unwrap_or_default());
        let has_it = |entry: &Entry| entry.text().is_some_and(|text| text.contains(&heading));
        self.inline.iter().any(|(path, tests)| !self.start.contains_key(path) && has_it(tests))
            && !self.start.values().any(has_it)
    }

    /// Whether the test is written in the code, as a doctest is, so that a contender is free to change it.
    pub fn is_in_code(&self, test: &str) -> bool {
        let file = Path::new(test.split("::").next().unwrap_or_default());
        (self.start.contains_key(file) || self.solution.0.contains_key(file))
            && !self.restored.contains_key(file)
    }

    /// A tests folder that puts nothing back, so that the tree's own tests run.
    pub fn bare_tests_folder(&self) -> Files {
        let mut folder = self.tests_folder(&[]);
        folder.retain(|path, _| !path.starts_with("files") && !path.starts_with("inline"));
        folder.insert("protected.txt".into(), Entry::plain(""));
        folder
    }

    /// The task's tests folder. With nothing required, its test.sh lists every result.
    pub fn tests_folder(&self, required: &[String]) -> Files {
        let exact = |path: &PathBuf| {
            format!("^{}$", pattern(r"[\\.\[()*+?{|^$]").replace_all(&path.to_string_lossy(), r"\$0"))
        };
        let protected =
            TABLE.tests.iter().chain(&TABLE.configuration).cloned().chain(self.named.iter().map(exact));
        let mut folder = Files::from([
            ("test.sh".into(), Entry::script(TEST_SH)),
            ("run.sh".into(), Entry::plain(self.commands.test_script())),
            ("results.awk".into(), Entry::plain(RESULTS)),
            ("protected.txt".into(), list(protected)),
            ("required.txt".into(), list(required.iter().cloned())),
        ]);
        if !self.inline.is_empty() {
            folder.insert("without-tests.awk".into(), Entry::plain(WITHOUT_TESTS));
        }
        folder.extend(under("files", &self.restored).chain(under("inline", &self.inline)));
        folder
    }

    /// For the tests folder: what the set-up made, which stays as it is unless the reference writes there.
    pub fn installed_list(&self, products: &BTreeSet<PathBuf>) -> (PathBuf, Entry) {
        let stays = |path: &&PathBuf| is_safe(path) && !self.solution.0.keys().any(|it| it.starts_with(path));
        (INSTALLED.into(), list(products.iter().filter(stays).filter_map(|path| Some(path.to_str()?.into()))))
    }

    pub fn solution_folder(&self) -> Files {
        let written = self.solution.0.iter().filter_map(|(path, it)| Some((path.clone(), it.after.clone()?)));
        let mut folder = Files::from_iter(under("files", &written.collect()));
        folder.insert("solve.sh".into(), Entry::script(SOLVE_SH));
        folder.insert("replaced.txt".into(), list(self.solution.paths().into_iter()));
        folder
    }
}

pub(super) fn under<'a>(folder: &'a str, files: &'a Files) -> impl Iterator<Item = (PathBuf, Entry)> {
    files.iter().map(move |(path, entry)| (Path::new(folder).join(path), entry.clone()))
}

fn list(lines: impl Iterator<Item = String>) -> Entry {
    Entry::plain(lines.map(|line| line + "\n").collect::<String>())
}

fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split(|it: char| it.is_whitespace() || "'\";&|()<>=".contains(it))
}

/// The files that a command names.
fn paths_in<'a>(command: &'a str, files: &'a Files) -> impl Iterator<Item = PathBuf> {
    let paths = words(command).map(|word| PathBuf::from(word.trim_start_matches("./")));
    paths.filter(|path| files.contains_key(path))
}

/// Those that are absent too, since a new one could take the place of the project's.
fn recipes_of(command: &str) -> Vec<PathBuf> {
    let used = RECIPES.iter().filter(|(program, _)| words(command).any(|word| word == *program));
    used.flat_map(|(_, names)| names.iter().map(PathBuf::from)).collect()
}

/// Of the changed files that a command names, these do the checking. The others are what is checked.
fn is_check(path: &Path) -> bool {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    name.split(['-', '_', '.'])
        .any(|word| ["check", "checks", "test", "tests", "runtests", "verify"].contains(&word))
}

pub(crate) fn is_rust(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "rs")
}

fn rust_parts(path: &Path, change: &Change) -> Option<[Parts; 2]> {
    let (before, after) = change.texts().filter(|_| is_rust(path) && kind(path) == Kind::Code)?;
    Some([inline::split(before)?, inline::split(after)?])
}

fn part(path: &Path, before: String, after: String) -> Option<(PathBuf, Change)> {
    let is_same = before.split_whitespace().eq(after.split_whitespace());
    let entry = |text: String| (!text.is_empty()).then(|| Entry::plain(text));
    (!is_same).then(|| (path.to_owned(), Change { before: entry(before), after: entry(after) }))
}

/// The changed files that a changed Rust file declares as `#[cfg(test)] mod name;`.
fn test_modules(changes: &Changes) -> BTreeSet<PathBuf> {
    let (declaration, mut found) = (pattern(r"\bmod (\w+);"), BTreeSet::new());
    for (path, change) in &changes.0 {
        let Some([_, after]) = rust_parts(path, change) else { continue };
        for name in declaration.captures_iter(&after.tests) {
            let is_root = ["lib.rs", "main.rs", "mod.rs"].iter().any(|root| path.ends_with(root));
            let module =
                if is_root { path.with_file_name(&name[1]) } else { path.with_extension("").join(&name[1]) };
            let is_in_it =
                |file: &&PathBuf| file.starts_with(&module) || **file == module.with_extension("rs");
            found.extend(changes.0.keys().filter(is_in_it).cloned());
        }
    }
    found
}
