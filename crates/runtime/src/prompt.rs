//! The system prompt: a fixed text, then a briefing on this workspace.

use prill_config::Config;
use prill_config::instructions::Instructions;
use prill_host::Host;
use prill_protocol::{Setup, grouped};

const FULL: &str = include_str!("../prompts/full.md");
const LEAN: &str = include_str!("../prompts/lean.md");
const BYTES_PER_TOKEN: u64 = 4;

pub(crate) struct Prompt {
    base: &'static str,
    /// The catalogue, which changes apart from the briefing.
    pub skills: String,
    briefing: String,
    /// The name and the text of each part of the briefing that the user wrote.
    users_parts: Vec<(String, String)>,
}

impl Prompt {
    pub(crate) fn new(lean: bool, config: &Config, host: &dyn Host, files: &[Instructions]) -> Self {
        let mut users_parts: Vec<_> =
            files.iter().map(|file| (file.path.display().to_string(), instructions(file))).collect();
        let appended = config.settings.prompt.system_append.trim();
        if !appended.is_empty() {
            users_parts.push(("`prompt.system_append`".to_owned(), appended.to_owned()));
        }
        // A small model copies any path that it is shown into its calls, and gets it wrong.
        let place = (!lean).then(|| {
            let folder = host.workspace().display();
            format!("You work in {folder}, where relative paths and commands start. {}", host.description())
        });
        let parts: Vec<&str> =
            place.iter().chain(users_parts.iter().map(|(_, text)| text)).map(String::as_str).collect();
        Self {
            base: if lean { LEAN } else { FULL },
            skills: String::new(),
            briefing: parts.join("\n\n"),
            users_parts,
        }
    }

    /// With what a sub-agent is for.
    pub(crate) fn in_role(mut self, role: Option<&str>) -> Self {
        self.briefing.extend(role.map(|role| format!("\n\n{role}")));
        self
    }

    pub(crate) fn with_skills(self, skills: String) -> Self {
        Self { skills, ..self }
    }

    pub(crate) fn system(&self) -> String {
        self.system_with(&self.skills)
    }

    pub(crate) fn system_with(&self, skills: &str) -> String {
        let gap = if skills.is_empty() { "" } else { "\n\n" };
        format!("{}\n{skills}{gap}{}", self.base, self.briefing).trim_end().to_owned()
    }

    /// The catalogue in an older form of this prompt.
    pub(crate) fn skills_in<'a>(&self, system: &'a str) -> &'a str {
        prill_skills::catalogue_at_start_of(system.strip_prefix(self.base).unwrap_or_default().trim_start())
    }

    /// Whether `system` is this prompt, perhaps with an older briefing.
    pub(crate) fn is_like(&self, system: &str) -> bool {
        system.starts_with(self.base.trim_end())
    }

    /// The briefing as a note, for a conversation whose system prompt has an older one.
    pub(crate) fn update(&self) -> String {
        let news = "The workspace or the user's instructions have changed. This replaces what the system prompt says of them.";
        format!("{news}\n\n{}", self.briefing).trim_end().to_owned()
    }

    /// Names what is too big, if the fixed start of each request leaves no room to work.
    pub(crate) fn check_fits(&self, setup: &Setup, window: u64) -> Result<(), String> {
        let tokens = prill_agent::fixed_tokens(setup);
        if tokens < window - window / 8 {
            return Ok(());
        }
        let remedy = match self.users_parts.iter().max_by_key(|(_, text)| text.len()) {
            Some((name, text)) if text.len() > self.base.len() => format!("shorten {name}"),
            _ => "set `app.prompt: lean`".to_owned(),
        };
        Err(format!(
            "the system prompt alone is about {} tokens, which leaves no room in the window of {} ({}); {remedy}, or use a larger window",
            grouped(tokens),
            setup.model,
            grouped(window)
        ))
    }
}

pub(crate) fn instructions(file: &Instructions) -> String {
    format!(
        "Follow these instructions from {}. They outrank those from folders above it.\n<instructions>\n{}\n</instructions>",
        file.path.display(),
        file.text.trim()
    )
}

/// A tool result may take an eighth of the window.
pub(crate) fn result_chars(window: u64) -> usize {
    usize::try_from(window.saturating_mul(BYTES_PER_TOKEN) / 8).unwrap_or(usize::MAX)
}
