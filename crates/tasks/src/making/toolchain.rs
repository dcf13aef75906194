//! Which files are tests, and how a project is set up and tested.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use prill_text::fill;
use regex::Regex;
use serde::Deserialize;

use crate::files::{Files, text_of};
use crate::pattern;

pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../data/toolchains.toml")).expect("the built-in table is valid")
});

#[derive(Deserialize)]
pub(crate) struct Table {
    pub tests: Vec<String>,
    pub configuration: Vec<String>,
    prose: Vec<String>,
    pub installed: Vec<String>,
    pub built: Vec<String>,
    litter: Vec<String>,
    pub downloads: Vec<PathBuf>,
    pub reusable: String,
    image: String,
    toolchain: Vec<Toolchain>,
    runner: Vec<ScriptRunner>,
}

#[derive(Deserialize)]
pub(crate) struct Toolchain {
    name: String,
    markers: Vec<String>,
    endings: Vec<String>,
    image: String,
    inputs: String,
    setup: Vec<Step>,
    warm: Option<String>,
    test: String,
    #[serde(default)]
    variables: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Step {
    file: Option<String>,
    run: String,
}

#[derive(Deserialize)]
struct ScriptRunner {
    name: String,
    #[serde(default)]
    flags: String,
    #[serde(default)]
    alone: bool,
}

impl Table {
    pub fn never_changes(&self) -> impl Iterator<Item = &str> {
        self.installed.iter().chain(&self.built).chain(&self.litter).map(String::as_str)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Test,
    Configuration,
    Prose,
    Code,
}

pub(crate) fn kind(path: &Path) -> Kind {
    static KINDS: LazyLock<[(Regex, Kind); 3]> = LazyLock::new(|| {
        [(&TABLE.tests, Kind::Test), (&TABLE.configuration, Kind::Configuration), (&TABLE.prose, Kind::Prose)]
            .map(|(patterns, kind)| (pattern(&patterns.join("|")), kind))
    });
    let path = path.to_string_lossy();
    KINDS.iter().find(|(paths, _)| paths.is_match(&path)).map_or(Kind::Code, |(_, kind)| *kind)
}

/// What the user gave in place of what would be detected.
#[derive(Debug, Clone, Default)]
pub(crate) struct Given {
    pub setup: Option<String>,
    pub test: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Commands {
    pub toolchain: Option<String>,
    pub setup: String,
    pub test: String,
    pub variables: BTreeMap<String, String>,
    pub image: String,
    /// A pattern for the files that the set-up reads, if they are known.
    pub inputs: Option<String>,
}

impl Commands {
    /// `tests` are the changed ones, which choose among the toolchains of a project that has several.
    pub(crate) fn detect(start: &Files, end: &Files, tests: &[&Path], given: &Given) -> Option<Self> {
        let is_marked = |it: &&Toolchain| it.markers.iter().any(|name| start.contains_key(Path::new(name)));
        let fits = |it: &&Toolchain| {
            tests
                .iter()
                .filter_map(|path| path.extension())
                .any(|own| it.endings.iter().any(|end| own == &**end))
        };
        let marked = || TABLE.toolchain.iter().filter(is_marked);
        let toolchain = marked().find(fits).or_else(|| marked().next());
        let test = given.test.clone().or_else(|| Some(toolchain?.test_command(end)))?;
        let detected_setup = || toolchain.map(|it| it.setup_command(start, given.test.is_none()));
        Some(Self {
            toolchain: toolchain.map(|it| it.name.clone()),
            setup: given.setup.clone().or_else(detected_setup).unwrap_or_default().trim().to_owned(),
            test,
            variables: toolchain.map(|it| it.variables.clone()).unwrap_or_default(),
            image: toolchain.map_or(&TABLE.image, |it| &it.image).clone(),
            inputs: toolchain.filter(|_| given.setup.is_none()).map(|it| it.inputs.clone()),
        })
    }

    pub(crate) fn setup_script(&self) -> String {
        format!("set -e\n{}{}\n", exports(&self.variables), self.setup)
    }

    pub(crate) fn test_script(&self) -> String {
        format!("export NO_COLOR=1 CI=true\n{}{}\n", exports(&self.variables), self.test)
    }
}

pub(crate) fn exports(variables: &BTreeMap<String, String>) -> String {
    variables.iter().map(|(name, value)| format!("export {name}=\"{value}\"\n")).collect()
}

impl Toolchain {
    fn setup_command(&self, files: &Files, warms: bool) -> String {
        let applies =
            |step: &&Step| step.file.as_ref().is_none_or(|name| files.contains_key(Path::new(name)));
        let steps = self.setup.iter().filter(applies).map(|step| &*step.run);
        let steps = Vec::from_iter(steps.chain(self.warm.as_deref().filter(|_| warms)));
        fill(&steps.join("\n"), &[("packages", &python_packages(files))])
    }

    fn test_command(&self, files: &Files) -> String {
        let from_scripts =
            self.markers.iter().any(|name| name == "package.json").then(|| script_command(files));
        from_scripts.flatten().unwrap_or_else(|| self.test.clone())
    }
}

/// pip's arguments for the project itself, and for what it says that its tests need.
fn python_packages(files: &Files) -> String {
    const GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];
    let settings: toml::Table = text_of(files, "pyproject.toml").parse().unwrap_or_default();
    let at = |keys: &[&str]| keys[1..].iter().try_fold(settings.get(keys[0])?, |table, key| table.get(key));
    let group = |keys: &[&str]| GROUPS.iter().find_map(|name| Some((*name, at(keys)?.get(name)?)));
    let mut packages = Vec::new();
    let is_package = files.contains_key(Path::new("setup.py"))
        || settings.contains_key("build-system")
        || settings.contains_key("project");
    if is_package {
        let extra =
            group(&["project", "optional-dependencies"]).map_or("test,tests,testing", |(name, _)| name);
        packages.push(format!("--editable=.[{extra}]"));
    }
    let listed = group(&["dependency-groups"]).and_then(|(_, group)| group.as_array());
    packages.extend(listed.into_iter().flatten().filter_map(|it| Some(it.as_str()?.to_owned())));
    let poetry = group(&["tool", "poetry", "group"]).and_then(|(_, it)| it.get("dependencies")?.as_table());
    packages.extend(poetry.into_iter().flat_map(|table| table.keys().cloned()));
    packages.iter().map(|package| format!(" '{}'", package.replace('\'', r"'\''"))).collect()
}

/// The part of package.json's scripts that runs the tests, since `npm test` often stops at a linter.
fn script_command(files: &Files) -> Option<String> {
    let manifest = text_of(files, "package.json").trim_start_matches('\u{feff}');
    let manifest: serde_json::Value = serde_json::from_str(manifest).ok()?;
    let mut scripts = Vec::from_iter(manifest["scripts"].as_object().into_iter().flatten());
    let is_for_tests = pattern(r"^(tests?|unit|spec)([:_-](unit|only|node(js)?|spec|js))?$");
    scripts.retain(|(name, _)| is_for_tests.is_match(name));
    scripts.sort_by_key(|(name, _)| *name != "test");
    let steps = scripts.iter().filter_map(|(_, script)| script.as_str()).flat_map(|it| it.split("&&"));
    let starts = |step: &str| {
        let words = format!(" {} ", step.trim());
        let runner = TABLE.runner.iter().find(|runner| words.contains(&format!(" {} ", runner.name)))?;
        (!step.contains(['|', ';', '>'])).then(|| format!("{}{}", step.trim(), runner.flags))
    };
    let is_dependency = |it: &&ScriptRunner| it.alone && !manifest["devDependencies"][&it.name].is_null();
    let alone = || TABLE.runner.iter().find(is_dependency).map(|it| format!("{}{}", it.name, it.flags));
    let command = steps.into_iter().find_map(starts).or_else(alone)?;
    let has_build =
        manifest["scripts"]["pretest"].as_str().is_some_and(|it| !it.contains("lint") || it.contains("&&"));
    Some(if has_build { format!("npm run pretest; {command}") } else { command })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Entry;

    fn detect(files: &[(&str, &str)], changed_test: &str) -> Commands {
        let files = Files::from_iter(files.iter().map(|(path, text)| (path.into(), Entry::plain(text))));
        Commands::detect(&files, &files, &[Path::new(changed_test)], &Given::default()).unwrap()
    }

    #[test]
    fn paths_are_sorted_by_their_names() {
        for (wanted, paths) in [
            (Kind::Test, "tests/data.json a/b_test.go test_a.py src/a.spec.ts test.js src/tests.rs"),
            (Kind::Configuration, "a/conftest.py pytest.py Cargo.toml jest.config.js go.mod"),
            (Kind::Prose, "README.md docs/conf.py Cargo.lock .gitignore CHANGES LICENSE-MIT NEWS.txt"),
            (Kind::Code, "src/History.ts HistoryPanel.tsx openapi_spec.py type_spec.go"),
            (Kind::Code, "src/contest.py latest.go src/testing.rs src/history.rs setup.py"),
        ] {
            paths.split(' ').for_each(|path| assert_eq!(kind(Path::new(path)), wanted, "{path}"));
        }
    }

    #[test]
    fn the_changed_test_chooses_among_toolchains() {
        let python =
            "[project.optional-dependencies]\ntests = []\n[dependency-groups]\ndev = [\"a; b=='c'\"]";
        let files = [("Cargo.toml", ""), ("pyproject.toml", python)];
        assert!(detect(&files, "tests/a.rs").test.starts_with("cargo test"));
        let setup = detect(&files, "tests/a.py").setup;
        assert!(setup.ends_with(r"pytest '--editable=.[tests]' 'a; b=='\''c'\'''"), "{setup}");
    }

    #[test]
    fn a_javascript_runner_is_taken_out_of_its_linters() {
        for (manifest, test) in [
            (r#"{"scripts": {"test": "eslint . && mocha test/"}}"#, "mocha test/ --reporter spec --no-bail"),
            (
                r#"{"scripts": {"test": "npm run tests-only", "tests-only": "nyc tape 't/*'"}}"#,
                "nyc tape 't/*'",
            ),
            (r#"{"devDependencies": {"vitest": "3"}}"#, "vitest --run --reporter=verbose"),
            (r#"{"scripts": {"test": "node t.js"}}"#, "npm test"),
            ("{", "npm test"),
        ] {
            assert_eq!(detect(&[("package.json", manifest)], "test.js").test, test);
        }
    }
}
