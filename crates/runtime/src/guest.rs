//! What a guest may do. Each list names what is allowed, so nothing new is open to guests by accident.

use prill_protocol::{Command, Memo, Op, Query};

use crate::gate::Guards;

/// The cause would quote the host's settings.
pub(crate) const NO_MODEL: &str =
    "the server has no model that it can use; ask the person who runs it to try `prill doctor`";

pub(crate) const CUT_OFF: &str = "the connection to the relay ended";

/// None of these reads or changes anything but the guest's own machine and conversations.
const COMMANDS: [Command; 18] = [
    Command::Help,
    Command::Mode,
    Command::Thinking,
    Command::Shell,
    Command::Diff,
    Command::Revert,
    Command::Redo,
    Command::Fork,
    Command::New,
    Command::Reset,
    Command::Save,
    Command::Session,
    Command::Resume,
    Command::Tokens,
    Command::Compact,
    Command::Todos,
    Command::Goal,
    Command::Agents,
];

impl Guards {
    /// `/quit` and the front end's own commands never reach the host's side of anything.
    pub(crate) fn offers(&self, command: Command) -> bool {
        !self.site.has_guest()
            || COMMANDS.contains(&command)
            || command == Command::Quit
            || command.belongs_to_front_end()
    }

    pub(crate) fn takes(&self, op: &Op) -> bool {
        !self.site.has_guest()
            || matches!(
                op,
                Op::Submit { .. }
                    | Op::Command { .. }
                    | Op::Decide { .. }
                    | Op::Cancel
                    | Op::Promote
                    | Op::Withdraw
                    | Op::Shutdown
                    | Op::Query { query: Query::Memory | Query::Completions { .. }, .. }
                    | Op::Remember(Memo::Draft(_) | Memo::Sent(_))
            )
    }
}

pub(crate) fn refusal(what: &str) -> String {
    format!("{what} is only for the person who runs the server; /help lists what you can use")
}
