//! Which paths and variables get into a seal.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::SealOptions;
use crate::local::is_program;
use crate::sandbox::policy::{Policy, Subject, expand, real};
use crate::sandbox::rules::Rules;

const BUILT_IN: &str = include_str!("seal.txt");
const UNATTENDED: &str = include_str!("../../local/process/unattended.env");
/// Beside `bin`, one of these makes a folder an installation.
const INSTALLED: [&str; 5] = ["lib", "libexec", "include", "pkg/tool", "versions"];
/// A line of a package manager's settings that has one of these stays outside. The last two would
/// send a build to a cache that others share.
const PRIVATE_WORDS: [&str; 8] =
    ["auth", "token", "password", "credential", "secret", "key", "target-dir", "rustc-wrapper"];
/// Of those files, such lines name a folder in the real home.
const PLACE_WORDS: [&str; 4] = ["cache", "prefix", "gopath", "gobin"];
const MAX_LINKS: usize = 40;

pub struct Reach {
    /// All is hidden but what these show.
    pub rules: Rules,
    /// The links that lead to what is shown, with their targets.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub links: BTreeMap<PathBuf, PathBuf>,
    pub variables: BTreeMap<String, String>,
}

impl Reach {
    pub fn of(options: &SealOptions, policy: &Policy) -> Self {
        let home = policy.home.as_deref();
        let hidden: Vec<PathBuf> = options.hidden.iter().map(|path| real(path)).collect();
        let is_open = |path: &PathBuf| !hidden.iter().any(|hidden| real(path).starts_with(hidden));
        let narrow: Vec<_> = entries("narrow").filter_map(|it| Some(real(&expand(it, home)?))).collect();
        let around = |folder: &Path| installation(folder).filter(|whole| !narrow.contains(&real(whole)));

        let mut variables = kept_variables(options.network, home);
        let named = variables.values().map(PathBuf::from).filter(|path| path.is_absolute());
        let mut shown: Vec<PathBuf> =
            entries("show").filter_map(|it| expand(it, home)).chain(named).collect();
        let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let folders: Vec<_> =
            std::env::split_paths(&path).filter(|it| it.is_absolute() && is_open(it)).collect();
        shown.extend(folders.iter().filter(|folder| !narrow.contains(&real(folder))).cloned());
        shown.extend(folders.iter().filter_map(|folder| around(folder).or_else(|| around(&real(folder)))));
        let programs = options.readable.iter().filter(|path| is_program(path)).map(|path| real(path));
        let installations: Vec<_> = programs.filter_map(|program| around(program.parent()?)).collect();
        shown.extend(installations.iter().cloned());
        shown.retain(is_open);
        // Packages are no part of the checkout that they were installed in.
        shown.extend(installations.into_iter().filter(|folder| folder.ends_with("node_modules")));
        shown.extend(options.readable.iter().cloned());
        shown.retain(|path| path.exists() && real(path).parent().is_some());

        let mut rules = Rules::default();
        let tops = fs::read_dir("/").into_iter().flatten().flatten().map(|entry| entry.path());
        let is_kernels = |top: &PathBuf| top == Path::new("/dev") || top == Path::new("/proc");
        tops.filter(|top| !top.is_symlink() && !is_kernels(top)).for_each(|top| rules.set_hidden(top, true));
        let mut links = BTreeMap::new();
        for path in &shown {
            note_links(path, &mut links);
            rules.set_hidden(real(path), false);
        }
        let secrets = policy.rules(Subject::FILE_TOOLS).hidden_in(Path::new("/"));
        let hidden = hidden.into_iter().filter(|path| path.exists() && path.parent().is_some());
        secrets.into_iter().chain(hidden).for_each(|path| rules.set_hidden(path, true));

        let path = std::env::join_paths(folders).unwrap_or_default();
        variables.insert("PATH".into(), path.to_string_lossy().into_owned());
        let fixed = UNATTENDED.lines().filter(|line| !line.starts_with('#')).chain(entries("set"));
        variables
            .extend(fixed.filter_map(|it| it.split_once('=')).map(|(name, it)| (name.into(), it.into())));
        Self { rules, links, variables }
    }
}

fn kept_variables(has_network: bool, home: Option<&Path>) -> BTreeMap<String, String> {
    let names = entries("pass").chain(entries("online").filter(|_| has_network));
    let passed = names.filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
    let managers = entries("manager").filter_map(|entry| {
        let (name, usual) = entry.split_once(' ')?;
        let folder = std::env::var_os(name).map(PathBuf::from).or_else(|| expand(usual, home))?;
        folder.is_dir().then(|| (name.to_owned(), folder.to_string_lossy().into_owned()))
    });
    passed.chain(managers).collect()
}

/// What the programs in `folder` need with them.
fn installation(folder: &Path) -> Option<PathBuf> {
    if let Some(packages) = folder.ancestors().filter(|it| it.ends_with("node_modules")).last() {
        return Some(packages.to_owned());
    }
    let whole = folder.parent().filter(|_| ["bin", "sbin", "shims"].iter().any(|it| folder.ends_with(it)))?;
    INSTALLED.iter().any(|part| whole.join(part).is_dir()).then(|| whole.to_owned())
}

fn note_links(path: &Path, links: &mut BTreeMap<PathBuf, PathBuf>) {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Some(link) = path.ancestors().filter(|it| it.is_symlink()).last() else { return };
        let (Ok(target), Some(folder), Some(name)) = (fs::read_link(link), link.parent(), link.file_name())
        else {
            return;
        };
        let mut next = real(folder).join(&target);
        next.extend(path.strip_prefix(link).into_iter().flatten());
        links.insert(real(folder).join(name), target);
        path = next;
    }
}

/// Tells the package managers in a `new` home which mirrors the user's own use.
pub fn copy_mirrors(own: &Path, new: &Path) {
    for name in entries("mirror") {
        let (Ok(text), copy) = (fs::read_to_string(own.join(name)), new.join(name)) else { continue };
        let _ =
            fs::create_dir_all(copy.parent().unwrap_or(new)).and_then(|()| fs::write(copy, public(&text)));
    }
}

fn public(settings: &str) -> String {
    let is_public = |line: &&str| {
        let line = line.to_lowercase();
        let key = line.split('=').next().unwrap_or_default();
        let is_private = |key: &str| PRIVATE_WORDS.iter().any(|word| key.contains(word));
        // An inline table or a query has more keys, and a list has more URLs.
        let inner_keys = line.rsplit('=').skip(1).filter_map(|before| before.split_whitespace().last());
        let mut hosts = line.split("://").skip(1).filter_map(|rest| rest.split('/').next());
        let is_secret = inner_keys.chain([key]).any(is_private) || hosts.any(|host| host.contains('@'));
        line.starts_with('[') || !(is_secret || PLACE_WORDS.iter().any(|word| key.contains(word)))
    };
    settings.lines().filter(is_public).flat_map(|line| [line, "\n"]).collect()
}

fn entries(kind: &'static str) -> impl Iterator<Item = &'static str> {
    BUILT_IN.lines().filter_map(move |line| line.strip_prefix(kind)?.strip_prefix(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_is_copied_without_its_credentials() {
        let settings = "registry=https://cache.example/npm/\n//cache.example/:_authToken=abc\n\
                        index-url = https://me:hunter2@cache.example/simple\n[source.cache]\ntarget-dir = \"/t\"\n";
        assert_eq!(public(settings), "registry=https://cache.example/npm/\n[source.cache]\n");
        for line in [
            "GOPROXY=https://a.example,https://me:hunter2@b.example",
            "own = { index = \"https://a.example\", token = \"abc\" }",
            "index-url = https://a.example/simple?token=abc",
            "OPENAI_API_KEY = \"abc\"",
        ] {
            assert_eq!(public(line), "", "{line}");
        }
    }
}
