//! From a file to the folder that its server serves, and the program that it is.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use prill_config::{Config, TypescriptMode};
use prill_host::{Links, resolve};
use serde_json::Value;

use crate::table::{Definition, Language};

const FIRST_NATIVE_TYPESCRIPT: u32 = 7;

/// Files with equal plans share a server.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub definition: Definition,
    pub root: PathBuf,
}

impl Plan {
    pub fn new(config: &Config, language: Language, file: &Path) -> Self {
        let mut definition = language.server();
        let root = match &definition.workspace_root {
            Some(root) => resolve(&config.project.join(root), Links::Follow).ok(),
            None => {
                let is_root =
                    |folder: &&Path| definition.root_markers.iter().any(|it| folder.join(it).exists());
                up_to(&config.project, file).filter(is_root).last().map(Path::to_owned)
            }
        };
        let root = root.unwrap_or_else(|| config.project.clone());
        if let Some(legacy) = definition.legacy.clone() {
            let is_legacy = match config.settings.lsp.typescript_mode {
                TypescriptMode::Native => false,
                TypescriptMode::Legacy => true,
                TypescriptMode::Auto => up_to(&config.project, file)
                    .find_map(|folder| major_version(&folder.join("node_modules/typescript")))
                    .is_some_and(|major| major < FIRST_NATIVE_TYPESCRIPT),
            };
            if is_legacy {
                definition = language.server_named(Some(&legacy));
            }
        }
        Self { definition, root }
    }

    /// The project's own first, then the user's, then the one that prill installed.
    pub fn program(&self, config: &Config) -> Option<PathBuf> {
        let Definition { cmd, legacy, user_bins, npm, .. } = &self.definition;
        let home = config.env.get("HOME").map(Path::new);
        if cmd.contains('/') {
            let in_home = home.zip(cmd.strip_prefix("~/")).map(|(home, rest)| home.join(rest));
            return Some(in_home.unwrap_or_else(|| config.project.join(cmd))).filter(|path| is_program(path));
        }
        let of_user = home.into_iter().flat_map(|home| user_bins.iter().map(|folder| home.join(folder)));
        let installed = (!npm.is_empty()).then(|| self.install_folder(config).join("node_modules/.bin"));
        let folders = self.path(config).into_iter().chain(of_user).chain(installed);
        let mut programs = folders.map(|folder| folder.join(cmd)).filter(|path| is_program(path));
        programs.find(|program| legacy.is_none() || is_native_typescript(program))
    }

    /// The program that it checks with, if that is missing.
    pub fn missing_checker(&self, config: &Config) -> Option<&str> {
        let checker = self.definition.checks_with.as_deref()?;
        (!self.finds(config, checker)).then_some(checker)
    }

    pub fn finds(&self, config: &Config, program: &str) -> bool {
        self.path(config).iter().any(|folder| is_program(&folder.join(program)))
    }

    /// Named for the packages too, so that a prill that asks for other versions gets them.
    pub fn install_folder(&self, config: &Config) -> PathBuf {
        let packages = self.definition.npm.join(" ");
        let words = packages.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        config.home.language_servers().join(words.collect::<Vec<_>>().join("-"))
    }

    /// A virtual environment on `PATH` is how pyright finds the project's packages.
    pub fn script(&self, config: &Config, program: &Path) -> String {
        let bins: String = self.project_bins(config).iter().map(|folder| quoted(folder) + ":").collect();
        let arguments: String = self.definition.args.iter().map(|it| format!(" {}", quoted(it))).collect();
        format!("cd {} && PATH={bins}$PATH exec {}{arguments}", quoted(&self.root), quoted(program))
    }

    /// What `restarts_on` names.
    pub fn foundations(&self) -> Vec<PathBuf> {
        let expand = |pattern: &String| match pattern.split_once("/*/") {
            Some((folder, rest)) => {
                let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
                entries.map(|entry| entry.path().join(rest)).collect()
            }
            None => vec![self.root.join(pattern)],
        };
        self.definition.restarts_on.iter().flat_map(expand).collect()
    }

    fn project_bins(&self, config: &Config) -> Vec<PathBuf> {
        let bins = up_to(&config.project, &self.root)
            .flat_map(|folder| self.definition.project_bins.iter().map(|bin| folder.join(bin)));
        bins.filter(|folder| folder.is_dir()).collect()
    }

    fn path(&self, config: &Config) -> Vec<PathBuf> {
        let of_user = std::env::split_paths(config.env.get("PATH").unwrap_or("/usr/bin:/bin"));
        self.project_bins(config).into_iter().chain(of_user.filter(|folder| folder.is_absolute())).collect()
    }
}

/// For a POSIX shell. Text with a NUL can be no argument, and becomes an empty one.
pub fn quoted(text: impl AsRef<std::ffi::OsStr>) -> String {
    shlex::try_quote(&text.as_ref().to_string_lossy()).map_or_else(|_| "''".to_owned(), Into::into)
}

/// `path` and the folders above it, as far as they are in the project.
fn up_to<'a>(project: &'a Path, path: &'a Path) -> impl Iterator<Item = &'a Path> {
    path.ancestors().take_while(move |folder| folder.starts_with(project))
}

fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Every version of TypeScript has a `tsc`. npm links to it, and pnpm leaves a script beside the package.
fn is_native_typescript(program: &Path) -> bool {
    let linked = program.canonicalize().ok().and_then(|real| major_version(real.parent()?.parent()?));
    let beside = || major_version(&program.parent()?.with_file_name("typescript"));
    linked.or_else(beside).is_some_and(|major| major >= FIRST_NATIVE_TYPESCRIPT)
}

fn major_version(package: &Path) -> Option<u32> {
    let manifest = package.join("package.json");
    fs::metadata(&manifest).ok().filter(|file| file.is_file() && file.len() < 1 << 20)?;
    let manifest: Value = serde_json::from_slice(&fs::read(manifest).ok()?).ok()?;
    manifest["version"].as_str()?.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use prill_testkit::Scratch;

    use super::*;
    use crate::table::language_of;

    fn plan(config: &Config, file: &str) -> Plan {
        let file = config.project.join(file);
        Plan::new(config, language_of(&config.settings.lsp, &file).unwrap(), &file)
    }

    #[test]
    fn the_root_is_the_outermost_folder_with_a_marker_unless_it_is_set() {
        let scratch = Scratch::default();
        let mut config = Config { project: scratch.project(), ..Config::default() };
        for manifest in ["../Cargo.toml", "api/Cargo.toml", "api/core/Cargo.toml"] {
            scratch.write(manifest, "");
        }
        assert_eq!(plan(&config, "api/core/src/a.rs").root, scratch.project().join("api"));
        assert_eq!(plan(&config, "a.rs").root, scratch.project());
        config.settings.lsp.servers.entry("rust".into()).or_default().workspace_root =
            Some("./api/core".into());
        assert_eq!(plan(&config, "a.rs").root, scratch.project().join("api/core"));
    }

    #[test]
    fn typescript_goes_by_the_projects_version_and_an_old_tsc_is_no_server() {
        let scratch = Scratch::default();
        let env = [("PATH", "/nowhere")].into_iter().collect();
        let mut config = Config { project: scratch.project(), env, ..Config::default() };
        assert_eq!(plan(&config, "a.ts").definition.name, "tsc");
        assert_eq!(plan(&config, "a.ts"), plan(&config, "b.jsx"));

        let tsc = scratch.project().join("node_modules/.bin/tsc");
        scratch.write(&tsc, "");
        fs::set_permissions(&tsc, fs::Permissions::from_mode(0o755)).unwrap();
        scratch.write("node_modules/typescript/package.json", r#"{"version": "5.9.2"}"#);
        assert_eq!(plan(&config, "src/a.ts").definition.name, "typescript-language-server");
        config.settings.lsp.typescript_mode = TypescriptMode::Native;
        assert_eq!(plan(&config, "src/a.ts").program(&config), None);

        scratch.write("node_modules/typescript/package.json", r#"{"version": "7.0.1"}"#);
        config.settings.lsp.typescript_mode = TypescriptMode::Auto;
        assert_eq!(plan(&config, "src/a.ts").program(&config), Some(tsc));
        config.settings.lsp.typescript_mode = TypescriptMode::Legacy;
        assert_eq!(plan(&config, "src/a.ts").definition.name, "typescript-language-server");
    }
}
