//! Makes git pass over hidden files. It cannot read them, so `git add -A` would fail on the first.
//!
//! Each repository that holds some gets an excludes file, through a setting in the environment that
//! applies to it alone. Nothing in the repository changes.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::env_files::trusted_git;
use super::git;
use super::policy::{Policy, real};
use super::rules::{Access, Rules};

/// In prill's home. Commands can read it but not write to it.
const FOLDER: &str = "git-excludes";
const COUNT: &str = "GIT_CONFIG_COUNT";
const GLOB_CHARACTERS: &str = r"\*?[";

/// A name and a value for git.
pub type Setting = (String, String);

#[derive(Default)]
pub struct Excludes {
    /// What `settings` were made for.
    hidden: Vec<PathBuf>,
    settings: Vec<Setting>,
    /// By checkout: the user's own file, which ours takes the place of and so must repeat.
    users_files: HashMap<PathBuf, Option<PathBuf>>,
}

impl Excludes {
    /// Also lets `rules` read the files that the settings name.
    pub fn settings(&mut self, policy: &Policy, rules: &mut Rules) -> Vec<Setting> {
        let Some(folder) = policy.prill_home.as_ref().map(|home| home.join(FOLDER)) else {
            return Vec::new();
        };
        let hidden = rules.hidden_in(&policy.project);
        if hidden != self.hidden {
            self.settings = (patterns_by_checkout(&hidden, &policy.project).into_iter())
                .filter_map(|(checkout, patterns)| {
                    let own = self.users_patterns(policy, rules, checkout).unwrap_or_default();
                    setting(&folder, checkout, &format!("{own}\n{patterns}"))
                })
                .collect();
            self.hidden = hidden;
        }
        if !self.settings.is_empty() {
            rules.set_hidden(folder, false);
        }
        self.settings.clone()
    }

    fn users_patterns(&mut self, policy: &Policy, rules: &Rules, checkout: &Path) -> Option<String> {
        let ask = || git::excludes_file(&trusted_git(policy)?, checkout, policy.home.as_deref());
        let file = real(self.users_files.entry(checkout.to_owned()).or_insert_with(ask).as_ref()?);
        // A repository that a command made can name any file, and the copy can be read.
        let is_secret = rules.access(&file) == Access::Hidden
            || policy.hides_by_pattern(&file)
            || super::is_process_memory(&file);
        if is_secret { None } else { git::read(&file) }
    }
}

/// The variables that add `settings` to those which `environment` already gives git.
pub fn variables(settings: &[Setting], environment: &[std::ffi::CString]) -> Vec<(String, String)> {
    if settings.is_empty() {
        return Vec::new();
    }
    let count = |variable: &std::ffi::CString| {
        variable.to_str().ok()?.strip_prefix(COUNT)?.strip_prefix('=')?.parse::<u16>().ok()
    };
    let first = usize::from(environment.iter().find_map(count).unwrap_or(0));
    let numbered = settings.iter().zip(first..).flat_map(|((name, value), number)| {
        [
            (format!("GIT_CONFIG_KEY_{number}"), name.clone()),
            (format!("GIT_CONFIG_VALUE_{number}"), value.clone()),
        ]
    });
    numbered.chain([(COUNT.into(), (first + settings.len()).to_string())]).collect()
}

/// A project that is no repository yet may become one in the next command.
fn patterns_by_checkout<'a>(hidden: &'a [PathBuf], project: &'a Path) -> BTreeMap<&'a Path, String> {
    let mut patterns: BTreeMap<&Path, String> = BTreeMap::new();
    for path in hidden {
        let checkout =
            path.ancestors().skip(1).find(|folder| folder.join(".git").exists()).unwrap_or(project);
        if let Some(name) = path.strip_prefix(checkout).ok().and_then(Path::to_str) {
            let name = escape(name, GLOB_CHARACTERS).replace(' ', r"\ ").replace(['\n', '\r'], "?");
            patterns.entry(checkout).or_default().extend(["/", &name, "\n"]);
        }
    }
    patterns
}

fn setting(folder: &Path, checkout: &Path, patterns: &str) -> Option<Setting> {
    let excludes = escape(&store(folder, patterns)?, "\\\"");
    let included = store(folder, &format!("[core]\nexcludesFile = \"{excludes}\"\n"))?;
    let git_folder = git::named_folder(checkout).unwrap_or_else(|| real(&checkout.join(".git")));
    let condition = escape(git_folder.to_str()?, GLOB_CHARACTERS).replace('\n', "?");
    Some((format!("includeIf.gitdir:{condition}.path"), included))
}

/// Named by its content, so that conversations share a file and never change one under each other.
fn store(folder: &Path, text: &str) -> Option<String> {
    let path = folder.join(format!("{:032x}", twox_hash::XxHash3_128::oneshot(text.as_bytes())));
    if !path.exists() {
        prill_disk::write_private(&path, text.as_bytes(), prill_disk::Flush::Later).ok()?;
    }
    path.into_os_string().into_string().ok().filter(|path| !path.contains('\n'))
}

fn escape(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_come_after_the_users_own() {
        let added = variables(&[("a.b".into(), "c".into())], &[c"GIT_CONFIG_COUNT=2".into()]);
        let added: Vec<String> = added.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(added, ["GIT_CONFIG_KEY_2=a.b", "GIT_CONFIG_VALUE_2=c", "GIT_CONFIG_COUNT=3"]);
    }
}
