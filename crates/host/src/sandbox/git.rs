//! The parts of a repository that make git run programs.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::policy::{protect, real};
use super::rules::{Access, Rules};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Of worktrees, and of submodules. Each costs mounts, and a look before every command.
const MAX_PARTS: usize = 64;
const GIT_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Controls {
    /// Those with hooks and settings of their own.
    folders: Vec<PathBuf>,
    /// Those of linked worktrees.
    worktrees: Vec<PathBuf>,
    /// Each `.git`, which may be a file or a link that names the real folder.
    entrances: Vec<PathBuf>,
}

impl Controls {
    pub fn of<'a>(checkouts: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut controls = Self::default();
        for checkout in checkouts {
            let entrance = checkout.join(".git");
            let Ok(metadata) = fs::metadata(&entrance) else { continue };
            let folder = if metadata.is_dir() { Some(real(&entrance)) } else { folder_elsewhere(checkout) };
            controls.entrances.push(entrance);
            if let Some(folder) = folder.filter(|folder| !controls.folders.contains(folder)) {
                controls.worktrees.extend(subfolders(&folder.join("worktrees")));
                controls.add_with_submodules(folder);
            }
        }
        controls
    }

    /// A submodule's name may have slashes in it, and it may have submodules of its own.
    fn add_with_submodules(&mut self, folder: PathBuf) {
        let mut waiting = subfolders(&folder.join("modules"));
        self.folders.push(folder);
        for _ in 0..2 * MAX_PARTS {
            let Some(folder) = waiting.pop() else { break };
            if folder.join("config").exists() {
                waiting.extend(subfolders(&folder.join("modules")));
                self.folders.push(folder);
            } else {
                waiting.extend(subfolders(&folder));
            }
        }
    }

    pub fn protect(&self, rules: &mut Rules) {
        for entrance in &self.entrances {
            if entrance.is_dir() { rules.anchor(entrance.clone()) } else { protect(rules, entrance) }
        }
        for folder in &self.folders {
            ["hooks", "config"].iter().for_each(|name| protect(rules, &folder.join(name)));
        }
        for folder in self.folders.iter().chain(&self.worktrees) {
            ["commondir", "config.worktree"].iter().for_each(|name| protect(rules, &folder.join(name)));
        }
    }

    /// Only what exists can be made read-only, and to git an empty one is the same as none.
    pub fn fill_in(&self, rules: &Rules) {
        let is_writable = |folder: &&PathBuf| rules.access(folder) == Access::Writable;
        for folder in self.folders.iter().filter(is_writable) {
            let _ = fs::create_dir(folder.join("hooks"));
            let _ = fs::File::create_new(folder.join("config"));
            let config = read(&folder.join("config")).unwrap_or_default();
            if config.to_lowercase().contains("worktreeconfig") {
                let worktrees = self.worktrees.iter().filter(|worktree| worktree.starts_with(folder));
                for folder in worktrees.chain([folder]) {
                    let _ = fs::File::create_new(folder.join("config.worktree"));
                }
            }
        }
    }

    /// Files that would send git to another folder's hooks and settings. Git refuses an empty one.
    pub fn redirections(&self) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().map(|folder| folder.join("commondir"))
    }
}

/// By name alone, so that it holds for every repository, and for one that is yet to be made.
pub fn is_control(path: &Path) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    let Some((_, inside)) = path.split_once("/.git/") else { return path.ends_with("/.git") };
    let is_control = |name| ["hooks", "config", "config.worktree", "commondir"].contains(&name);
    inside.split('/').take_while(|name| !["refs", "logs"].contains(name)).any(is_control)
}

/// The git folder of a linked worktree or a submodule. Anyone can write a `.git` file, so it counts
/// only if the folder names the checkout in return.
pub fn folder_elsewhere(checkout: &Path) -> Option<PathBuf> {
    let (entrance, folder) = (checkout.join(".git"), named_folder(checkout)?);
    if let Some(back) = read(&folder.join("gitdir")) {
        let worktrees = folder.parent().filter(|parent| parent.ends_with("worktrees"))?;
        let common = worktrees.parent().filter(|common| common.join("objects").is_dir())?;
        return (real(&folder.join(back.trim())) == entrance).then(|| common.to_owned());
    }
    let config = read(&folder.join("config"))?;
    let back = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    (real(&folder.join(back)) == checkout && folder.join("objects").is_dir()).then_some(folder)
}

/// The folder that the checkout's `.git` names, if that is a file.
pub fn named_folder(checkout: &Path) -> Option<PathBuf> {
    Some(real(&checkout.join(read(&checkout.join(".git"))?.strip_prefix("gitdir:")?.trim())))
}

/// Those of `files` that the repository at `checkout` tracks. If git cannot say, none.
pub fn tracked(git: &Path, checkout: &Path, files: &[&Path]) -> HashSet<PathBuf> {
    let mut command = Command::new(git);
    // This runs outside the sandbox, so nothing in the repository's settings may start a program.
    command.args(["--literal-pathspecs", "-c", "core.fsmonitor=", "ls-files", "-z", "--"]).args(files);
    command.env_clear().env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1");
    command.envs(std::env::var_os("HOME").map(|home| ("HOME", home))).current_dir(checkout);
    let names = output_of(command);
    names.split(|byte| *byte == 0).map(|name| checkout.join(OsStr::from_bytes(name))).collect()
}

/// The user's own file of ignored names, as git would choose it in `checkout`.
pub fn excludes_file(git: &Path, checkout: &Path, home: Option<&Path>) -> Option<PathBuf> {
    let mut command = Command::new(git);
    command.args(["config", "--null", "--path", "--get", "core.excludesFile"]).current_dir(checkout);
    command.envs(home.map(|home| ("HOME", home)));
    if let Some(name) = output_of(command).strip_suffix(b"\0") {
        return Some(checkout.join(OsStr::from_bytes(name)));
    }
    let settings = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
    Some(settings.map(PathBuf::from).or_else(|| Some(home?.join(".config")))?.join("git/ignore"))
}

fn output_of(mut command: Command) -> Vec<u8> {
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let Ok(mut child) = spawned else { return Vec::new() };
    let (sender, receiver) = std::sync::mpsc::channel();
    if let Some(output) = child.stdout.take() {
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = output.take(MAX_FILE_BYTES).read_to_end(&mut bytes);
            sender.send(bytes)
        });
    }
    let bytes = receiver.recv_timeout(GIT_WAIT).unwrap_or_default();
    let _ = child.kill().and_then(|()| child.wait());
    bytes
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.map(|entry| entry.path()).take(MAX_PARTS).collect()
}

pub fn read(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    crate::local::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
