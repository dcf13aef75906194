//! `/connect`, and the first run, which leads into it.

use async_trait::async_trait;
use prill_protocol::{Command, Event, Form, Item, Level};
use prill_providers::{Choice, ConnectError, Connecting, Interview, ProviderError};

use super::{Said, model, tell};
use crate::gate::Guards;
use crate::session::Session;

/// Finds the model before the first message needs it, so that the status can name it.
pub(crate) async fn greet(session: &mut Session) {
    match session.model.get().await {
        Ok(_) => {}
        Err(_) if session.guards.site.has_guest() => {
            session.guards.events.notice(Level::Warning, crate::guest::NO_MODEL);
        }
        Err(ProviderError::NothingConfigured) => {
            session.guards.events.notice(Level::Info, "No model is set up yet, so choose where to get one.");
            let said = connect(session, None).await;
            tell(Some(Command::Connect), said, &session.guards);
        }
        Err(error) => {
            session
                .guards
                .events
                .notice(Level::Warning, format!("{error} /connect or /model chooses another."));
        }
    }
}

pub(super) async fn connect(session: &mut Session, provider: Option<&str>) -> Said {
    let guards = session.guards.clone();
    if !guards.consent.can_ask {
        return Err("/connect asks questions, so off a terminal use `prill connect`".into());
    }
    let wanted = Connecting { provider: provider.map(str::to_owned), tests: true, ..Connecting::default() };
    let connected = loop {
        match prill_providers::connect(&guards.config, wanted.clone(), &mut Dialogs(&guards)).await {
            Ok(connected) => break connected,
            Err(ConnectError::Left) => return Ok("Nothing was connected; /connect starts again.".to_owned()),
            Err(ConnectError::Untested(error)) if provider.is_none() => {
                guards.events.notice(Level::Error, format!("{error} Nothing was saved."));
            }
            Err(error) => return Err(error.into()),
        }
    };
    let resolved =
        session.model.choose(Choice { provider: Some(connected.provider), model: connected.model }).await?;
    Ok(format!("Connected to {}. {}", connected.title, model::describe(&resolved)))
}

struct Dialogs<'a>(&'a Guards);

#[async_trait]
impl Interview for Dialogs<'_> {
    fn can_choose(&self) -> bool {
        true
    }

    async fn choose(&mut self, question: &str, items: Vec<Item>, takes_other: bool) -> Option<String> {
        self.0.questions.choose(question, items, takes_other).await
    }

    async fn ask(&mut self, question: &str, is_secret: bool) -> Option<String> {
        self.0.questions.answer_to(question, "", Form::Text { is_secret }).await
    }

    fn doing(&mut self, doing: &str) {
        self.0.events.send(Event::Busy { doing: doing.to_owned() });
    }

    fn tell(&mut self, level: Level, text: &str) {
        self.0.events.notice(level, text);
    }
}
