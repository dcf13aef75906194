//! What is known of a provider before any setting is read.

use std::sync::LazyLock;

use prill_config::ProviderSettings;
use prill_llm::WireKind;
use serde::Deserialize;

/// `data/builtin.json`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BuiltIn {
    /// In the order in which a key that is set makes one the default.
    pub providers: Vec<Provider>,
    /// Who makes models, and so knows their limits wherever they are served.
    pub makers: Vec<String>,
    /// Parts of the ids of models that see, for those that nothing else is known of.
    pub words_of_vision_models: Vec<String>,
    /// Set for other tools' sake too, so they neither choose a provider nor are kept from commands.
    pub general_purpose_variables: Vec<String>,
    /// Parts of the ids of models that do not chat.
    pub words_of_other_models: Vec<String>,
}

pub(crate) static BUILT_IN: LazyLock<BuiltIn> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../data/builtin.json")).expect("every test reads builtin.json")
});

pub(crate) const COMPATIBLE: &str = "compatible";
pub(crate) const OLLAMA: &str = "ollama";
pub(crate) const OPENAI: &str = "openai";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Provider {
    pub name: String,
    pub title: String,
    pub aliases: Vec<String>,
    pub kind: Kind,
    pub wire: WireKind,
    /// The wire at any URL but its own, which is then taken for another kind of server.
    pub wire_elsewhere: Option<WireKind>,
    /// A segment of a path below which it speaks chat completions.
    pub chat_segment: Option<String>,
    /// `${A|B}` stands for the first of those variables that is set.
    pub url: Option<String>,
    /// The endings of its customers' host names.
    pub domains: Vec<String>,
    /// Read before `<NAME>_API_KEY`.
    key_variables: Vec<String>,
    /// Read last, and sent as a bearer token.
    pub bearer_variable: Option<String>,
    /// Read after `<NAME>_BASE_URL`.
    url_variables: Vec<String>,
    /// Read after `<NAME>_MODEL`.
    model_variables: Vec<String>,
    /// How the ids of the models that it makes begin.
    pub model_prefixes: Vec<String>,
    pub default_model: Option<String>,
    pub server: Option<ServerKind>,
    /// The user's `providers` entry of this name.
    #[serde(skip)]
    pub entry: Option<ProviderSettings>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    #[default]
    Hosted,
    /// Whatever is at the URL that the user gives.
    Compatible,
    Local,
    Azure,
    Vertex,
    Bedrock,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServerKind {
    pub port: u16,
    /// The command that starts it.
    pub start: String,
    /// What it puts in `owned_by` in its list of models.
    pub owner: Option<String>,
    /// It refuses a model that it does not list, where others answer to any name.
    pub knows_its_models: bool,
}

impl Provider {
    pub fn new(name: &str, title: &str, kind: Kind, key_variable: Option<&str>) -> Self {
        let key_variables = key_variable.map(str::to_owned).into_iter().collect();
        Self { name: name.to_owned(), title: title.to_owned(), kind, key_variables, ..Self::default() }
    }

    pub fn built_in(name: &str) -> Option<&'static Self> {
        BUILT_IN.providers.iter().find(|provider| provider.names().any(|own| own.eq_ignore_ascii_case(name)))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.aliases).map(String::as_str)
    }

    /// The `<NAME>` of its variables.
    pub fn prefix(&self) -> String {
        self.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase()
    }

    pub fn key_variables(&self) -> Vec<String> {
        let mut variables = self.key_variables.clone();
        let usual = format!("{}_API_KEY", self.prefix());
        if !variables.contains(&usual) {
            variables.push(usual);
        }
        variables.extend(self.bearer_variable.clone());
        variables
    }

    pub fn url_variables(&self) -> Vec<String> {
        [&[format!("{}_BASE_URL", self.prefix())], &self.url_variables[..]].concat()
    }

    pub fn model_variables(&self) -> Vec<String> {
        [&[format!("{}_MODEL", self.prefix())], &self.model_variables[..]].concat()
    }

    pub fn own_models(&self) -> &[String] {
        self.entry.as_ref().map_or(&[], |entry| &entry.models)
    }

    /// It stands for any server that speaks chat completions, so what is at its URL must be found out.
    pub fn is_generic(&self) -> bool {
        self.kind == Kind::Compatible || self.wire_elsewhere.is_some()
    }
}

pub(crate) fn is_general_purpose(variable: &str) -> bool {
    BUILT_IN.general_purpose_variables.iter().any(|general| general == variable)
}
