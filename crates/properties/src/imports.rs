//! Other agents' files. The first byte chooses the agent.

use std::collections::HashSet;
use std::ops::ControlFlow;

use prill_agent::Context;
use prill_config::Config;
use prill_import::{Destination, Harness, ImportError, candidates, read};
use prill_protocol::{Image, Message, Record};

use crate::choice;

struct Log(Vec<Record>);

impl Destination for Log {
    fn take(&mut self, _: i64, record: Record) -> ControlFlow<()> {
        self.0.push(record);
        ControlFlow::Continue(())
    }

    fn picture(&self, bytes: &[u8]) -> Option<Image> {
        let (name, media_type, base64) = Default::default();
        (!bytes.is_empty()).then_some(Image { name, media_type, width: 1, height: 1, base64 })
    }
}

/// A file is refused, or gives a log that passes [`assert_valid_log`].
pub fn imports(input: &[u8]) {
    let (number, content) = choice(input);
    let harness = Harness::ALL[number % Harness::ALL.len()];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("history.jsonl");
    std::fs::write(&path, content).unwrap();
    let mut log = Log(Vec::new());
    let sources = candidates(Some(harness), path.to_str(), false, &Config::default());
    match sources.and_then(|sources| read(&sources[0], &mut log)) {
        Ok(_) => assert_valid_log(&log.0),
        Err(ImportError::Empty { .. } | ImportError::Unreadable { .. }) => {}
        Err(error) => panic!("{error}"),
    }
}

/// Every call has an id of its own and one result, every turn ends, and at each end the history is as the
/// strictest provider wants it.
pub fn assert_valid_log(records: &[Record]) {
    let (mut context, mut ids) = (Context::default(), HashSet::new());
    let (mut unanswered, mut is_in_turn) = (Vec::<&str>::new(), false);
    for record in records {
        context.replay(record.clone());
        match record {
            Record::ToolResult(result) => assert_eq!(unanswered.remove(0), result.call_id),
            _ => assert!(unanswered.is_empty(), "{records:#?}"),
        }
        match record {
            Record::User(_) => is_in_turn = true,
            Record::Assistant(reply) => {
                unanswered.extend(reply.calls().map(|call| call.id.as_str()));
                assert!(is_in_turn && unanswered.iter().all(|id| !id.is_empty() && ids.insert(*id)));
            }
            Record::TurnEnd { .. } => {
                is_in_turn = false;
                assert_alternates(context.messages());
            }
            _ => {}
        }
    }
    assert!(!is_in_turn, "{records:#?}");
    assert_alternates(context.messages());
}

fn assert_alternates(messages: &[Message]) {
    assert!(matches!(messages[0], Message::User(_)), "{messages:#?}");
    let mut open: Vec<&str> = Vec::new();
    for pair in messages.windows(2) {
        match pair {
            [_, Message::Tool(result)] => assert_eq!(open.remove(0), result.call_id),
            [Message::User(_) | Message::Tool(_), Message::Assistant(reply)] if open.is_empty() => {
                open.extend(reply.calls().map(|call| call.id.as_str()));
            }
            [Message::Assistant(_) | Message::Tool(_), Message::User(_)] if open.is_empty() => {}
            _ => panic!("{messages:#?}"),
        }
    }
    assert!(open.is_empty());
}
