use prill_protocol::{Effect, Intent, Question, Reach};
use ratatui::style::Style;

use crate::{Row, Theme, diff, plain};

/// Something that waits for the user's answer.
#[derive(Debug, Clone, PartialEq)]
pub enum Asked {
    Approval(Approval),
    Question(Question),
}

/// The fields of `Event::ApprovalRequested`.
#[derive(Debug, Clone, PartialEq)]
pub struct Approval {
    pub id: u64,
    pub child: Option<String>,
    pub call_id: String,
    pub tool: String,
    pub intent: Intent,
    pub why: String,
    pub can_remember: bool,
}

impl Asked {
    pub fn id(&self) -> u64 {
        match self {
            Self::Approval(approval) => approval.id,
            Self::Question(question) => question.id,
        }
    }

    /// The question itself, such as `Run this command?`. It is not yet printable.
    pub fn title(&self) -> String {
        let approval = match self {
            Self::Approval(approval) => approval,
            Self::Question(question) => return question.text.clone(),
        };
        let question = match &approval.intent.effect {
            Effect::Read { .. } => "Read this?".to_owned(),
            Effect::Write { .. } => "Make this change?".to_owned(),
            Effect::Delete { .. } => "Delete this?".to_owned(),
            Effect::Command { background: true, .. } => "Run this command in the background?".to_owned(),
            Effect::Command { .. } => "Run this command?".to_owned(),
            Effect::ProcessInput { .. } => "Type this into a running process?".to_owned(),
            Effect::Internal => format!("Allow {}?", approval.tool),
        };
        match &approval.child {
            Some(child) => format!("Sub-agent {child}: {question}"),
            None => question,
        }
    }

    /// All that the answer is about, with nothing shortened. The title and the choices are not in it.
    pub fn body(&self, width: usize, theme: &Theme) -> Vec<Row> {
        let text = Style::new().fg(theme.text);
        let mut rows = Vec::new();
        match self {
            Self::Question(question) => {
                rows.extend(plain(&question.detail, width, text));
                rows.extend(diff(&question.diff, width, theme));
            }
            Self::Approval(Approval { intent, why, .. }) => {
                rows.extend(match &intent.effect {
                    Effect::Write { path, diff: unified } => {
                        [plain(path, width, text), diff(unified, width, theme)].concat()
                    }
                    Effect::Read { path } | Effect::Delete { path } => plain(path, width, text),
                    Effect::Command { command, .. } => plain(command, width, text),
                    Effect::ProcessInput { command, input } => {
                        plain(&format!("{command}\n{input}"), width, text)
                    }
                    Effect::Internal => plain(&intent.title, width, text),
                });
                if let Reach::Network { reason } | Reach::Outside { reason } = &intent.reach {
                    rows.extend(plain(reason, width, text));
                }
                rows.extend(plain(why, width, theme.quiet()));
            }
        }
        rows
    }
}
