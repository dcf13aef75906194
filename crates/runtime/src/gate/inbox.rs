//! What reaches an agent between its requests, and what stops it there.

use async_trait::async_trait;
use prill_agent::{Ending, Inbox};
use prill_hooks::Occasion;
use prill_protocol::{Event, Level, Record, UserMessage};

use super::Passage;

#[async_trait]
impl Inbox for Passage {
    async fn take(&self) -> Vec<Record> {
        self.guards.purse.count_round();
        let (news, steering) = match &self.guards.role {
            Some(role) => {
                let mail = self.work.crew.take_mail(&role.id).map(UserMessage::from_text);
                (Vec::new(), Vec::from_iter(mail.map(Record::User)))
            }
            None => (self.work.take_notes(), self.take_steering().await),
        };
        let diagnostics = self.guards.language_servers.late_note(self);
        let notes = self.guards.mailbox.take_notes().await;
        notes.into_iter().chain(diagnostics).chain(news).chain(steering).collect()
    }

    fn has_steering(&self) -> bool {
        match &self.guards.role {
            Some(role) => self.work.crew.has_mail(&role.id),
            None => self.guards.mailbox.has_steering(),
        }
    }

    fn pinned(&self) -> Vec<String> {
        if self.guards.role.is_some() { Vec::new() } else { self.work.pinned() }
    }

    async fn before_compaction(&self, focus: Option<&str>) {
        self.hook(Occasion::PreCompact { focus }).await;
    }

    fn must_stop(&self) -> Option<Ending> {
        let (guards, most) = (&self.guards, self.guards.config.settings.agents.max_rounds);
        let own = guards.role.as_ref().and_then(|role| match role.question.get() {
            Some(_) => Some("it asked for guidance".to_owned()),
            None => (self.recorder.info().spend.replies >= most.into())
                .then(|| format!("it has used its {most} rounds; `agents.max_rounds` sets them")),
        });
        let shared = || guards.purse.refusal().or_else(|| self.work.goal.refusal(guards.role.is_none()));
        own.or_else(shared).map(Ending::stopped)
    }
}

impl Passage {
    /// Steering is a prompt like any other, so it passes the same hook.
    async fn take_steering(&self) -> Vec<Record> {
        let mut steering = Vec::new();
        for letter in self.guards.mailbox.take_steering() {
            match self.screen_prompt(&letter.message.text()).await {
                Ok(()) => {
                    self.guards.events.send(Event::InputTaken { text: letter.input.text });
                    steering.push(Record::User(letter.message));
                }
                Err(cause) => {
                    self.guards.events.notice(Level::Error, cause);
                    self.guards.events.hand_back(letter.input);
                }
            }
        }
        steering
    }
}
