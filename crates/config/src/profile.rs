//! A profile over `app`.

use serde_json::Value;

use crate::{Config, ModelSettings, Source, merge};

/// The three ways to give a key count as one setting.
const CREDENTIAL_KEYS: [&str; 3] = ["api_key", "api_key_env", "api_key_command"];
/// What holds for one provider only.
pub(crate) const CONNECTION_KEYS: [&str; 5] =
    ["api_key", "api_key_env", "api_key_command", "base_url", "request_mode"];
/// In ReuleauxCoder's files, a section that names no provider means this one.
const UNNAMED_PROVIDER: [&str; 2] = ["openai-compatible", "compatible"];

pub(crate) fn is_same_provider(one: Option<&str>, other: Option<&str>) -> bool {
    let fold = |name: Option<&str>| {
        name.map(str::to_lowercase).filter(|name| !UNNAMED_PROVIDER.contains(&name.as_str()))
    };
    fold(one) == fold(other)
}

enum Owner {
    App,
    Profile,
    Neither,
}

struct Inheritance<'a> {
    config: &'a Config,
    name: &'a str,
    profile: &'a ModelSettings,
    /// The profile as JSON, to ask by name whether a key is set.
    profile_keys: Value,
}

impl<'a> Inheritance<'a> {
    fn of(config: &'a Config, profile: Option<&str>) -> Option<Self> {
        let (name, profile) = config.settings.models.profiles.get_key_value(profile?)?;
        Some(Self { config, name, profile, profile_keys: serde_json::to_value(profile).unwrap_or_default() })
    }

    fn profile_source(&self, key: &str) -> Source {
        self.config.source(&format!("models.profiles.{}.{key}", self.name))
    }

    /// Whether `app` has this from the environment or a flag, and the profile only from a file.
    fn is_forced(&self, key: &str) -> bool {
        matches!(self.config.source(&format!("app.{key}")), Source::Environment { .. } | Source::Flag)
            && self.profile_source(key) != Source::Flag
    }

    fn owner(&self, key: &str) -> Owner {
        let (app, profile) = (&self.config.settings.app.model, self.profile);
        let is_credential = CREDENTIAL_KEYS.contains(&key);
        let group: &[&str] = if is_credential { &CREDENTIAL_KEYS } else { &[key] };
        if group.iter().any(|key| self.is_forced(key)) {
            return if self.is_forced(key) { Owner::App } else { Owner::Neither };
        }
        let other_provider = profile.provider.is_some()
            && !is_same_provider(app.provider.as_deref(), profile.provider.as_deref());
        if other_provider && self.is_forced("provider") && CONNECTION_KEYS.contains(&key) {
            return Owner::App;
        }
        if group.iter().any(|key| !self.profile_keys[key].is_null()) {
            return Owner::Profile;
        }
        let url = |model: &'a ModelSettings| model.base_url.as_deref().map(|url| url.trim_end_matches('/'));
        let other_url = profile.base_url.is_some() && url(profile) != url(app);
        let is_bound = CONNECTION_KEYS.contains(&key) || matches!(key, "model" | "price");
        if other_provider && is_bound && !self.is_forced("provider") || other_url && is_credential {
            Owner::Neither
        } else {
            Owner::App
        }
    }

    fn settings(&self) -> ModelSettings {
        let app = &self.config.settings.app.model;
        macro_rules! pick {
            ($($key:ident),*) => {
                ModelSettings { context: self.profile.context.or(app.context), $(
                    $key: match self.owner(stringify!($key)) {
                        Owner::App => app.$key.clone(),
                        Owner::Profile => self.profile.$key.clone(),
                        Owner::Neither => None,
                    }
                ),*}
            };
        }
        let mut settings = pick! {
            provider, model, base_url, api_key, api_key_env, api_key_command, request_mode, max_tokens,
            max_context_tokens, temperature, support_modal, reasoning_effort, thinking_budget, thinking_enabled,
            preserve_reasoning_content, tool_calls, prompt, price, extra_body
        };
        if let (Some(inherited), Some(own)) = (&app.extra_body, &self.profile.extra_body) {
            let (weaker, stronger) =
                if self.is_forced("extra_body") { (own, inherited) } else { (inherited, own) };
            let mut body = Value::Object(weaker.clone());
            merge::overlay(&mut body, stronger.clone().into());
            settings.extra_body = body.as_object().cloned();
        }
        settings
    }
}

impl Config {
    /// The named profile over `app`, or `app` alone if there is none. What `app` has from the
    /// environment or a flag wins over what the profile has from a file. A profile with another
    /// provider or URL does not inherit the key.
    pub fn model_settings(&self, profile: Option<&str>) -> ModelSettings {
        Inheritance::of(self, profile).map_or_else(|| self.settings.app.model.clone(), |both| both.settings())
    }

    /// Where one key of `model_settings` got its value.
    pub fn model_source(&self, profile: Option<&str>, key: &str) -> Source {
        let in_app = || self.source(&format!("app.{key}"));
        let Some(both) = Inheritance::of(self, profile) else { return in_app() };
        match both.owner(key) {
            Owner::App => in_app(),
            Owner::Profile => both.profile_source(key),
            Owner::Neither => Source::Default,
        }
    }
}
