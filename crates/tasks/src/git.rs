//! Reads the user's repository without writing to it or starting a program that it names, and makes
//! one-commit repositories.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

use crate::error::{Result, TaskError};
use crate::files::{self, Entry, Files, MAX_TREE_BYTES, MAX_TREE_FILES};
use crate::making::toolchain::TABLE;

const SUBMODULE: &str = "160000";
/// Where git finds the user's own settings, which say whose repositories are safe.
const USERS_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

#[derive(Debug, Clone)]
pub(crate) struct Repository(pub PathBuf);

#[derive(Debug, Clone)]
pub(crate) struct Commit {
    pub hash: String,
    pub parents: Vec<String>,
    pub date: String,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> String {
        prill_text::one_line(&prill_text::printable(self.message.lines().next().unwrap_or_default()), 100)
    }
}

pub(crate) struct Tree {
    pub files: Files,
    pub has_submodules: bool,
}

pub(crate) struct Changed {
    pub path: PathBuf,
    pub is_submodule: bool,
}

impl Repository {
    pub fn open(root: &Path) -> Result<Self> {
        let (repository, name) = (Self(root.to_owned()), root.display());
        match repository.ask(&["rev-list", "-n1", "--ignore-missing", "HEAD"], &[]) {
            Ok(head) if head.is_empty() => {
                Err(TaskError::Invalid(format!("{name} has no commits; mine a repository with a history.")))
            }
            Err(error) if error.to_string().contains("not a git repository") => {
                Err(TaskError::Invalid(format!("{name} is not a git repository; run this in one.")))
            }
            head => head.map(|_| repository),
        }
    }

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.ask(&["rev-parse", "--is-shallow-repository"], &[])?.starts_with(b"true"))
    }

    /// Along first parents, the newest first.
    pub fn commits(&self, range: &str, count: usize) -> Result<Vec<Commit>> {
        let count = format!("-n{}", count.min(i32::MAX as usize));
        let form = ["--no-show-signature", "--encoding=UTF-8", "--format=%H%n%P%n%cI%n%B"];
        let log =
            self.ask(&[&["log", "-z", "--first-parent", &count], &form[..], &[range, "--"]].concat(), &[])?;
        let commit = |record: &[u8]| {
            let record = String::from_utf8_lossy(record);
            let mut lines = record.splitn(4, '\n').map(str::to_owned);
            let (hash, parents) = (lines.next()?, lines.next()?);
            let parents = parents.split_whitespace().map(str::to_owned).collect();
            Some(Commit { hash, parents, date: lines.next()?, message: lines.next()? })
        };
        Ok(records(&log).filter_map(commit).collect())
    }

    pub fn changed(&self, from: &str, to: &str) -> Result<Vec<Changed>> {
        let listed =
            self.ask(&["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to], &[])?;
        let changed = |pair: &[&[u8]]| Changed {
            path: path_of(pair[1]),
            is_submodule: String::from_utf8_lossy(pair[0]).split([':', ' ']).any(|word| word == SUBMODULE),
        };
        Ok(Vec::from_iter(records(&listed)).chunks_exact(2).map(changed).collect())
    }

    pub fn tracked(&self) -> Result<Vec<PathBuf>> {
        Ok(records(&self.ask(&["ls-files", "-z"], &[])?).map(path_of).collect())
    }

    /// The files as they are stored, with no filter or conversion.
    pub fn tree(&self, commit: &str) -> Result<Tree> {
        let lacking = || TaskError::Invalid("The clone lacks some of its files; fetch them all.".to_owned());
        let listed = self.ask(&["ls-tree", "-rzl", "--full-tree", commit], &[]).map_err(|_| lacking())?;
        let (mut blobs, mut wanted, mut bytes, mut has_submodules) = (Vec::new(), String::new(), 0, false);
        for record in records(&listed) {
            let (about, path) = record.split_at(memchr::memchr(b'\t', record).ok_or_else(lacking)?);
            let (about, path) = (String::from_utf8_lossy(about), path_of(&path[1..]));
            let [mode, _, id, size] = about.split_whitespace().collect::<Vec<_>>()[..] else { continue };
            if mode == SUBMODULE {
                has_submodules = true;
                continue;
            }
            if !is_safe(&path) {
                return Err(TaskError::Invalid(format!("The path {path:?} is not safe to write.")));
            }
            let size: usize = size.parse().map_err(|_| lacking())?;
            bytes += size as u64;
            wanted += &format!("{id}\n");
            blobs.push((path, mode.to_owned(), size));
        }
        if bytes > MAX_TREE_BYTES || blobs.len() > MAX_TREE_FILES {
            return Err(files::too_large());
        }
        let contents = self.ask(&["cat-file", "--batch=%(objecttype)"], wanted.as_bytes())?;
        let (mut rest, mut files) = (&contents[..], Files::new());
        for (path, mode, size) in blobs {
            let blob = rest.strip_prefix(b"blob\n").and_then(|rest| rest.split_at_checked(size + 1));
            let (bytes, after) = blob.ok_or_else(lacking)?;
            let entry = match &*mode {
                "120000" => Entry::Link(path_of(&bytes[..size])),
                mode => Entry::File { bytes: bytes[..size].into(), is_executable: mode == "100755" },
            };
            files.insert(path, entry);
            rest = after;
        }
        Ok(Tree { files, has_submodules })
    }

    fn ask(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let variables = USERS_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?)));
        run(git(&self.0).envs(variables), arguments, input)
    }
}

/// Makes `tree` a repository whose one commit holds `files`, which are in it already.
pub(crate) fn start_repository(tree: &Path, files: &Files) -> Result<()> {
    files::remove(&tree.join(".git"))?;
    let own = |arguments: &[&str], input: &[u8]| {
        let mut git = git(tree);
        git.env("GIT_DIR", ".git").env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            let identity =
                [("NAME", "prill"), ("EMAIL", "prill@localhost"), ("DATE", "2020-01-01T00:00:00Z")];
            git.envs(identity.map(|(name, value)| (format!("GIT_{role}_{name}"), value)));
        }
        run(git.args(["-c", "init.defaultBranch=main", "-c", "maintenance.auto=false"]), arguments, input)
    };
    own(&["init", "-q", "--template="], &[])?;
    // The files are as git stored them, which it would refuse to convert again.
    files::put(tree, Path::new(".git/info/attributes"), Some(&Entry::plain("* !working-tree-encoding\n")))?;
    let paths: Vec<u8> =
        files.keys().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
    own(&["update-index", "--add", "-z", "--stdin"], &paths)?;
    own(&["commit", "-q", "--allow-empty", "-m", "Start"], &[])?;
    let excluded: String = TABLE.never_changes().map(|line| format!("{line}\n")).collect();
    files::put(tree, Path::new(".git/info/exclude"), Some(&Entry::plain(excluded)))
}

/// Whether it stays in its tree and out of git's own folder, and fits on a line of a list.
pub(crate) fn is_safe(path: &Path) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    path.components().all(is_plain) && !path.as_os_str().as_bytes().contains(&b'\n')
}

fn git(folder: &Path) -> Command {
    let path = env::var_os("PATH").unwrap_or_default();
    let outside = env::split_paths(&path).filter(|entry| entry.is_absolute() && !entry.starts_with(folder));
    let mut git = Command::new("git");
    git.env_clear().env("PATH", env::join_paths(outside).unwrap_or_default());
    git.envs(env::var_os("DEVELOPER_DIR").map(|folder| ("DEVELOPER_DIR", folder)));
    git.env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1").env("GIT_OPTIONAL_LOCKS", "0");
    git.args(["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"]).current_dir(folder);
    // In a group of its own, so that Ctrl+C does not look like a fault of the repository.
    git.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    git
}

fn run(git: &mut Command, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let unstarted = |error: io::Error| {
        TaskError::Failed(format!("git cannot be started ({}); install it.", error.kind()))
    };
    let mut child = git.args(arguments).spawn().map_err(unstarted)?;
    let stdin = child.stdin.take();
    let output = thread::scope(|scope| {
        // If git stops reading, its status says why.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    });
    let output = output.map_err(unstarted)?;
    let said = prill_text::one_line(&String::from_utf8_lossy(&output.stderr), 400);
    let failure =
        || TaskError::Failed(format!("git {} failed: {}", arguments[0], prill_text::printable(&said)));
    output.status.success().then_some(output.stdout).ok_or_else(failure)
}

fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
