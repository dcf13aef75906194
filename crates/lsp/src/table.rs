//! Which server a file has: the built-in table, under the user's settings.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use indexmap::IndexMap;
use prill_config::{LanguageServerSettings, LspSettings};
use serde::Deserialize;
use serde_json::{Map, Value};

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../data/servers.json")).expect("servers.json is valid")
});

#[derive(Deserialize)]
struct Table {
    languages: IndexMap<String, BuiltInLanguage>,
    servers: HashMap<String, Definition>,
    /// By the name that a server gives itself, so that they hold behind a wrapper too.
    quirks: HashMap<String, Quirks>,
}

#[derive(Deserialize)]
struct BuiltInLanguage {
    server: String,
    /// With the protocol's name for the language of each.
    extensions: IndexMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Definition {
    #[serde(skip)]
    pub name: String,
    pub cmd: String,
    pub args: Vec<String>,
    /// The packages that hold it.
    pub npm: Vec<String>,
    /// How the user gets one that npm does not have.
    pub advice: Option<String>,
    /// The server for TypeScript before 7.
    pub legacy: Option<String>,
    pub workspace_root: Option<PathBuf>,
    pub root_markers: Vec<String>,
    /// Folders of the project that come before `PATH`.
    pub project_bins: Vec<String>,
    /// Folders of the user's home that come after it.
    pub user_bins: Vec<String>,
    /// The files whose changes it must be told of.
    pub watches: Vec<String>,
    /// What it reads only as it starts. A `*` stands for one folder.
    pub restarts_on: Vec<String>,
    /// A program without which it calls every file clean.
    pub checks_with: Option<String>,
    pub init_opts: Map<String, Value>,
    pub settings: Map<String, Value>,
}

impl Definition {
    pub fn goes_by(&self, name: &str) -> bool {
        self.name == name || self.legacy.as_deref() == Some(name)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quirks {
    /// Until it says that it has loaded the project, its answers are empty.
    pub reports_loading: bool,
    /// A slower check, whose findings come unasked.
    pub later_check: Option<String>,
}

pub fn quirks(own_name: &str) -> Quirks {
    TABLE.quirks.get(own_name).cloned().unwrap_or_default()
}

/// A language that has a server.
#[derive(Clone, Copy)]
pub struct Language<'a> {
    pub name: &'a str,
    built_in: Option<&'static BuiltInLanguage>,
    own: Option<&'a LanguageServerSettings>,
}

/// The user's own first, so that one of them can take an extension over.
pub fn languages(settings: &LspSettings) -> impl Iterator<Item = Language<'_>> {
    let added = settings.servers.keys().filter(|name| !TABLE.languages.contains_key(*name));
    let all = added.chain(TABLE.languages.keys()).map(|name| Language {
        name,
        built_in: TABLE.languages.get(name),
        own: settings.servers.get(name),
    });
    all.filter(|language| language.own.is_none_or(|own| own.enabled != Some(false)))
}

pub fn language_of<'a>(settings: &'a LspSettings, path: &Path) -> Option<Language<'a>> {
    let name = path.file_name()?.to_str()?;
    let has_ending =
        |ending: &str| name == ending || name.strip_suffix(ending).is_some_and(|start| start.ends_with('.'));
    languages(settings).find(|language| language.extensions().into_iter().any(has_ending))
}

impl<'a> Language<'a> {
    fn extensions(self) -> Vec<&'a str> {
        match (self.own.and_then(|own| own.extensions.as_ref()), self.built_in) {
            (Some(own), _) => own.iter().map(|ending| ending.trim_start_matches(['*', '.'])).collect(),
            (None, Some(built_in)) => built_in.extensions.keys().map(String::as_str).collect(),
            (None, None) => vec![self.name],
        }
    }

    /// What the protocol calls the language of this file.
    pub fn id_of(self, path: &Path) -> String {
        let known = self.built_in.and_then(|built_in| {
            let by_ending = path.extension().and_then(|ending| built_in.extensions.get(ending.to_str()?));
            by_ending.or(built_in.extensions.values().next())
        });
        known.map_or(self.name, String::as_str).to_owned()
    }

    pub fn server(self) -> Definition {
        self.server_named(self.built_in.map(|built_in| built_in.server.as_str()))
    }

    /// A built-in server, with the user's changes for this language.
    pub fn server_named(self, name: Option<&str>) -> Definition {
        let known = name.and_then(|name| TABLE.servers.get(name));
        let mut server =
            Definition { name: name.unwrap_or(self.name).to_owned(), ..known.cloned().unwrap_or_default() };
        let Some(own) = self.own else { return server };
        if let Some(cmd) = &own.cmd {
            let program = cmd.rsplit('/').next().unwrap_or(cmd);
            if program != server.cmd {
                let Definition { root_markers, project_bins, watches, restarts_on, .. } = server;
                let name = prill_text::one_line(program, 40);
                server = Definition {
                    name,
                    root_markers,
                    project_bins,
                    watches,
                    restarts_on,
                    ..Default::default()
                };
            }
            if *cmd != server.cmd {
                server = Definition { cmd: cmd.clone(), npm: Vec::new(), advice: None, ..server };
            }
            server.legacy = None;
        }
        if own.extensions.is_some() || self.built_in.is_none() {
            let globs = self.extensions().into_iter().flat_map(|end| [format!("*.{end}"), end.to_owned()]);
            server.watches.extend(globs);
        }
        server.args = own.args.clone().unwrap_or(server.args);
        server.root_markers = own.root_markers.clone().unwrap_or(server.root_markers);
        server.workspace_root.clone_from(&own.workspace_root);
        own.init_opts.iter().for_each(|own| merge(&mut server.init_opts, own));
        own.settings.iter().for_each(|own| merge(&mut server.settings, own));
        server
    }
}

fn merge(weaker: &mut Map<String, Value>, stronger: &Map<String, Value>) {
    for (key, value) in stronger {
        match (weaker.get_mut(key), value) {
            (Some(Value::Object(weaker)), Value::Object(stronger)) => merge(weaker, stronger),
            _ => drop(weaker.insert(key.clone(), value.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn server_of(servers: Value, file: &str) -> Option<Definition> {
        let settings = serde_json::from_value(json!({"servers": servers})).unwrap();
        language_of(&settings, Path::new(file)).map(Language::server)
    }

    #[test]
    fn every_built_in_server_can_be_had() {
        let legacy = TABLE.servers.values().filter_map(|server| server.legacy.as_ref());
        for name in TABLE.languages.values().map(|language| &language.server).chain(legacy) {
            let server = &TABLE.servers[name];
            assert!(!server.cmd.is_empty() && server.npm.is_empty() == server.advice.is_some(), "{name}");
        }
    }

    #[test]
    fn settings_change_add_and_remove_servers() {
        let changed = server_of(json!({"rust": {"init_opts": {"cargo": {"features": "all"}}}}), "a.rs");
        assert_eq!(
            json!(changed.unwrap().init_opts),
            json!({"cargo": {"targetDir": true, "features": "all"}})
        );

        let moved = server_of(json!({"python": {"cmd": "/opt/pyright-langserver"}}), "a.py").unwrap();
        assert_eq!((moved.name.as_str(), moved.args, moved.npm), ("pyright", vec!["--stdio".into()], vec![]));
        let other = server_of(json!({"python": {"cmd": "pylsp"}}), "a.py").unwrap();
        assert_eq!((other.name.as_str(), other.args.len(), other.settings.len()), ("pylsp", 0, 0));

        let added =
            json!({"docker": {"cmd": "dls", "extensions": ["Dockerfile", ".yml"]}, "zig": {"cmd": "zls"}});
        let names = ["x/Dockerfile", "a.yml", "a.yaml", "a.zig", "MyDockerfile", "a.txt"]
            .map(|file| server_of(added.clone(), file).map(|server| server.name).unwrap_or_default());
        assert_eq!(names, ["dls", "dls", "yaml-language-server", "zls", "", ""]);
        assert_eq!(server_of(json!({"go": {"enabled": false}}), "a.go"), None);
    }
}
