use prill_protocol::{Child, Compaction, EntryId, Goal, Level, Partial, Spend, Todo, TurnStatus};

/// One thing in the transcript. It draws alone, with the blank row above it if it wants one, and some
/// draw no rows at all.
#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub kind: Kind,
    /// Changes whenever the block does, and is never used twice in a transcript.
    pub revision: u64,
    /// It is as it will stay, so it can go into scrollback.
    pub is_finished: bool,
    pub is_expanded: bool,
    /// It goes on from the block above, with no blank row between them.
    pub(crate) is_tight: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    User {
        text: String,
        /// The label of each picture.
        images: Vec<String>,
        /// The turn that it starts, from 1; `None` if it steered a running one.
        turn: Option<u32>,
        entry: EntryId,
        is_automatic: bool,
    },
    Reply(String),
    Thinking(String),
    Tool(Box<Tool>),
    Notice(Level, String),
    CommandOutput(String),
    /// What prill told the model.
    Note(String),
    Recovered(Partial),
    /// Of a turn that did not complete.
    TurnEnd(TurnStatus, Option<String>),
    Usage(Spend),
    Compacted(Compaction),
    Todos {
        todos: Vec<Todo>,
        /// Which items changed, if the list is otherwise the one before.
        changed: Option<Vec<usize>>,
    },
    /// `None` once it is cleared.
    Goal(Option<Box<Goal>>),
    Child {
        child: Box<Child>,
        doing: String,
    },
    /// Streamed output that was taken back. It draws nothing, and keeps the other blocks' places.
    Void,
}

/// A call by the model, or a command that the user ran with `!`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tool {
    pub call_id: String,
    /// Empty for a command that the model did not call.
    pub name: String,
    /// As the model wrote them.
    pub arguments: String,
    /// From its intent, which a resumed conversation does not have.
    pub title: Option<String>,
    pub state: ToolState,
    /// The end of what it has printed while it runs, and then its result.
    pub output: String,
    pub diff: Option<String>,
    /// A todo list or a sub-agent's block says what it did.
    pub(crate) is_told_elsewhere: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ToolState {
    /// It waits for its turn or for approval.
    #[default]
    Pending,
    Running,
    Ok,
    Error,
}

impl Block {
    /// All that it says, folded parts included, for search and for copying it whole.
    pub fn text(&self) -> String {
        let lines = |parts: &[&str]| {
            parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
        };
        match &self.kind {
            Kind::User { text, images, .. } => lines(&[text, &images.join("\n")]),
            Kind::Reply(text)
            | Kind::Thinking(text)
            | Kind::Notice(_, text)
            | Kind::CommandOutput(text)
            | Kind::Note(text) => text.clone(),
            Kind::Tool(tool) => {
                let title = tool.title.as_ref().unwrap_or(&tool.arguments);
                lines(&[&tool.name, title, &tool.output, tool.diff.as_deref().unwrap_or("")])
            }
            Kind::Recovered(partial) => lines(&[&partial.reasoning, &partial.text, &partial.tool_output]),
            Kind::TurnEnd(_, reason) => reason.clone().unwrap_or_default(),
            Kind::Usage(spend) => spend.to_string(),
            Kind::Compacted(compaction) => compaction.summary.clone(),
            Kind::Todos { todos, .. } => {
                lines(&todos.iter().map(|todo| todo.content.as_str()).collect::<Vec<_>>())
            }
            Kind::Goal(Some(goal)) => lines(&[&goal.objective, goal.reason.as_deref().unwrap_or("")]),
            Kind::Child { child, .. } => {
                lines(&[&child.agent, &child.title, child.report.as_deref().unwrap_or("")])
            }
            Kind::Goal(None) | Kind::Void => String::new(),
        }
    }

    /// Whether expanding it can show more.
    pub fn can_expand(&self) -> bool {
        match &self.kind {
            Kind::User { is_automatic, text, .. } => {
                *is_automatic || crate::draw::folded_message(text).len() < text.len()
            }
            Kind::Thinking(_) | Kind::Tool(_) | Kind::Child { .. } => true,
            Kind::Recovered(partial) => !partial.reasoning.is_empty() || !partial.tool_output.is_empty(),
            Kind::Compacted(compaction) => !compaction.summary.is_empty(),
            Kind::Todos { changed, .. } => changed.is_some(),
            _ => false,
        }
    }
}
