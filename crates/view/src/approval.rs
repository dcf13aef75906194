use prill_protocol::{Effect, Event, Intent, Question, Reach};
use ratatui::style::Style;
use ratatui::text::Span;

use crate::diff::Diff;
use crate::highlight::Highlighter;
use crate::wrap::{Break, hang, verbatim, wrap};
use crate::{Row, Theme, diff, plain};

/// Something that waits for the user's answer.
#[derive(Debug, Clone, PartialEq)]
pub enum Asked {
    Approval(Approval),
    Question(Question),
}

/// What is shown of `Event::ApprovalRequested`.
#[derive(Debug, Clone, PartialEq)]
pub struct Approval {
    pub id: u64,
    pub child: Option<String>,
    pub tool: String,
    pub intent: Intent,
    pub why: String,
    pub can_remember: bool,
}

impl Asked {
    /// What `event` asks, if anything.
    pub fn by(event: &Event) -> Option<Self> {
        match event {
            Event::Question(question) => Some(Self::Question(question.clone())),
            Event::ApprovalRequested { id, child, tool, intent, why, can_remember, .. } => {
                let (child, tool, intent, why) = (child.clone(), tool.clone(), intent.clone(), why.clone());
                Some(Self::Approval(Approval {
                    id: *id,
                    child,
                    tool,
                    intent,
                    why,
                    can_remember: *can_remember,
                }))
            }
            _ => None,
        }
    }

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
            Effect::Fetch { host, .. } => format!("Fetch from {host}?"),
            Effect::WebSearch { provider, .. } => format!("Search the web with {provider}?"),
            Effect::Mcp { server, tool, .. } => format!("Use {tool} on the MCP server {server}?"),
            Effect::Internal => format!("Allow {}?", approval.tool),
        };
        match &approval.child {
            Some(child) => format!("Sub-agent {child}: {question}"),
            None => question,
        }
    }

    /// All that the answer is about, with nothing shortened. The title and the choices are not in it.
    pub fn body(&self, width: usize, theme: &Theme) -> Vec<Row> {
        let parts = match self {
            Self::Question(question) => [
                plain(&question.detail, width, Style::new().fg(theme.text)),
                diff(&question.diff, width, theme),
            ],
            Self::Approval(approval) => {
                [effect(&approval.intent, width, theme), approval.grounds(width, theme)]
            }
        };
        parts.into_iter().filter(|rows| !rows.is_empty()).collect::<Vec<_>>().join(&Row::default())
    }
}

impl Approval {
    fn grounds(&self, width: usize, theme: &Theme) -> Vec<Row> {
        let reach = match &self.intent.reach {
            Reach::Confined => String::new(),
            Reach::Unconfined => "No sandbox holds it.".to_owned(),
            Reach::Network { reason } => format!("It gets the network: {reason}"),
            Reach::Outside { reason } => format!("It goes outside the sandbox: {reason}"),
        };
        let why = if self.why.is_empty() { String::new() } else { format!("Asked because: {}", self.why) };
        [plain(&reach, width, Style::new().fg(theme.warning)), plain(&why, width, theme.quiet())].concat()
    }
}

fn effect(intent: &Intent, width: usize, theme: &Theme) -> Vec<Row> {
    let text = Style::new().fg(theme.text);
    let command = |command: &str| {
        hang(Span::styled("$ ", theme.quiet()), width, |width| {
            let mut shell = Highlighter::for_language("bash");
            command
                .split('\n')
                .flat_map(|line| wrap(&shell.line(line, text, theme), width, Break::Anywhere))
                .collect()
        })
    };
    match &intent.effect {
        Effect::Write { path, diff } => {
            [verbatim(path, width, text.bold()), Diff::parse(diff).draw(false, usize::MAX, width, theme)]
                .concat()
        }
        Effect::Read { path } | Effect::Delete { path } => verbatim(path, width, text.bold()),
        Effect::Command { command: line, .. } => command(line),
        Effect::ProcessInput { command: line, input } => {
            // Whether it ends in Enter decides whether it runs.
            let typed = input.replace('\r', "␍").replace('\n', "⏎\n");
            let typed =
                hang(Span::styled("› ", theme.quiet()), width, |width| verbatim(&typed, width, text));
            [command(line), typed].concat()
        }
        Effect::Fetch { url: sent, .. } | Effect::WebSearch { query: sent, .. } => {
            verbatim(sent, width, text.bold())
        }
        Effect::Mcp { arguments, .. } => verbatim(arguments, width, text),
        Effect::Internal => plain(&intent.title, width, text),
    }
}
