//! A skill as the model gets it.

use prill_config::Config;
use prill_config::skills::Skill;

use crate::bundled;
use crate::wording::filled;

const FOLDER_MARKS: [&str; 3] = ["${SKILL_DIR}", "${CLAUDE_SKILL_DIR}", "{baseDir}"];
const ARGUMENTS_MARK: &str = "$ARGUMENTS";

/// The text below its front matter. A bundled skill's files are on disk afterwards.
pub fn body_of(skill: &Skill, config: &Config) -> Result<String, String> {
    let Some(bundled) = bundled::of(skill) else {
        return skill.read_body(config).map_err(|problem| problem.to_string());
    };
    match bundled.unpack(&config.home) {
        Err(error) if bundled.has_other_files() => Err(format!(
            "the files of the skill `{}` cannot be written to {} ({}); check its permissions and the free space",
            skill.name,
            skill.folder().display(),
            error.kind()
        )),
        _ => prill_config::skills::body(bundled.text()),
    }
}

pub struct Loading<'a> {
    pub skill: &'a Skill,
    pub body: &'a str,
    /// Relative to its folder.
    pub other_files: &'a [String],
    /// What the user typed after its slash command, if that is how it came.
    pub arguments: Option<&'a str>,
    pub max_bytes: usize,
}

impl Loading<'_> {
    pub fn text(&self) -> String {
        let Self { skill, other_files, .. } = self;
        let mut lines = vec![filled("opening", &skill.name)];
        lines.extend(self.arguments.map(|_| filled("called", &skill.name)));
        if !other_files.is_empty() {
            lines.push(filled("folder", skill.folder().display()));
            lines.push(filled("files", other_files.join(", ")));
        }
        let body = self.expanded();
        let body = match prill_text::head(&body, self.max_bytes) {
            start if start.len() < body.len() => format!("{start}\n{}", filled("cut", skill.file.display())),
            _ if body.is_empty() => skill.description.clone(),
            _ => body,
        };
        // The text goes in a note, which it must not be able to end.
        format!("{}\n\n{body}", lines.join("\n")).replace("</system-note", "<\\/system-note")
    }

    /// In one pass, so that nothing which is put in is taken for a mark. A backslash keeps one as it is.
    fn expanded(&self) -> String {
        let folder = self.skill.folder().to_string_lossy();
        let mut marks = Vec::from_iter(FOLDER_MARKS.map(|mark| (mark, &*folder)));
        marks.extend(self.arguments.map(|arguments| (ARGUMENTS_MARK, arguments)));
        let (mut text, mut rest) = (String::new(), self.body);
        while let Some(at) = rest.find(['$', '{']).filter(|_| text.len() <= self.max_bytes) {
            text += &rest[..at];
            rest = &rest[at..];
            let is_escaped = text.ends_with('\\') && all_marks().any(|mark| rest.starts_with(mark));
            let (length, value) = match marks.iter().find(|(mark, _)| rest.starts_with(mark)) {
                Some((mark, value)) if !is_escaped => (mark.len(), *value),
                _ => (1, &rest[..1]),
            };
            text.truncate(text.len() - usize::from(is_escaped));
            text += value;
            rest = &rest[length..];
        }
        text + rest
    }
}

fn all_marks() -> impl Iterator<Item = &'static str> {
    FOLDER_MARKS.into_iter().chain([ARGUMENTS_MARK])
}
