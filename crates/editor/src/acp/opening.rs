//! `session/new`, `session/load` and `session/resume`.

use std::path::PathBuf;
use std::time::Duration;

use agent_client_protocol::Error;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ErrorCode, HttpHeader, LoadSessionResponse, McpServer as Offered, NewSessionResponse, SessionId,
};
use futures_util::future::OptionFuture;
use prill_protocol::{Entry, Event, Level, Op, Query, Reply, SessionHandle};
use serde_json::json;
use tokio::sync::mpsc::unbounded_channel;

use super::conversation::{Conversation, Order};
use super::menus::Menus;
use super::narrator::Narrator;
use super::{Connection, Hub, absolute, error, invalid};
use crate::{McpServer, Opened, Wanted};

/// A list that takes longer comes as an update.
const WAIT_FOR_MODELS: Duration = Duration::from_secs(1);
const NOT_CONNECTED: &str = "No model is set up: run `prill connect` in a terminal, set a key such as \
                             OPENAI_API_KEY, or start a local server such as Ollama.";

pub(super) struct Start {
    pub id: Option<SessionId>,
    pub replays: bool,
    pub cwd: PathBuf,
    pub servers: Vec<Offered>,
}

/// What a session says before it is first idle.
#[derive(Default)]
struct Greeting {
    uuid: Option<String>,
    history: Vec<Entry>,
    menus: Menus,
    /// For once the client knows the session.
    held: Vec<Event>,
}

/// Opens the conversation, and serves it to its end.
pub(super) async fn serve(hub: &Hub, start: Start, responder: Responder, client: Connection) {
    let (id, replays) = (start.id.clone(), start.replays);
    // A second load waits for the first, and then takes over from it.
    let turn = id.as_ref().map(|id| hub.turn_to_load(id));
    let loading = OptionFuture::from(turn.map(|turn| turn.lock_owned())).await;
    let Opened { mut session, workspace } = match open(hub, start).await {
        Ok(opened) => opened,
        Err(error) => return drop(responder.respond_with_error(error)),
    };
    let greeted = hub.closing.run_until_cancelled(Greeting::from(&mut session)).await;
    let Greeting { uuid, history, menus, held } = match greeted.unwrap_or(Err(Error::request_cancelled())) {
        Ok(greeting) => greeting,
        Err(error) => {
            session.hang_up().await;
            return drop(responder.respond_with_error(error));
        }
    };
    let (modes, options) = (menus.modes(), menus.options());
    let (id, response) = match id {
        Some(id) => (id, json!(LoadSessionResponse::new().modes(modes).config_options(options))),
        None => {
            let id = SessionId::from(uuid.unwrap_or_default());
            (id.clone(), json!(NewSessionResponse::new(id).modes(modes).config_options(options)))
        }
    };
    let (orders, mut inbox) = unbounded_channel();
    let abilities = {
        let mut state = hub.state();
        state.open.insert(id.clone(), orders);
        state.abilities.clone()
    };
    drop(loading);
    let mut narrator = Narrator::new(client, id, abilities, workspace.cwd.into());
    if replays {
        narrator.replay(&history);
    }
    drop(history);
    let _ = responder.respond(response);
    workspace.problems.iter().for_each(|problem| narrator.notice(Level::Warning, &problem.to_string()));
    Conversation::new(session, narrator, menus).serve(held, &mut inbox, &hub.closing).await;
}

async fn open(hub: &Hub, Start { id, cwd, servers, .. }: Start) -> Result<Opened, Error> {
    let (cwd, servers) = (absolute(cwd)?, servers.into_iter().map(server).collect::<Result<_, _>>()?);
    if !cwd.is_dir() {
        return Err(invalid(format!("{} is not a folder; give one that exists as `cwd`", cwd.display())));
    }
    let wanted = Wanted { cwd: Some(cwd), resume: id.as_ref().map(ToString::to_string), servers };
    // A conversation has one writer, so loading one that is open here takes it over.
    if let Some(earlier) = id.and_then(|id| hub.find(&id)) {
        hub.backend.vet(&wanted)?;
        let _ = earlier.send(Order::Close);
        earlier.closed().await;
    }
    Ok(hub.backend.open(wanted).await?)
}

fn server(offered: Offered) -> Result<(String, McpServer), Error> {
    let over_http = |url, headers: Vec<HttpHeader>, is_sse| {
        let headers = headers.into_iter().map(|it| (it.name, it.value)).collect();
        McpServer::Http { url, headers, is_sse }
    };
    match offered {
        Offered::Stdio(it) => {
            let env = it.env.into_iter().map(|it| (it.name, it.value)).collect();
            let command = it.command.to_string_lossy().into_owned();
            Ok((it.name, McpServer::Program { command, args: it.args, env }))
        }
        Offered::Http(it) => Ok((it.name, over_http(it.url, it.headers, false))),
        Offered::Sse(it) => Ok((it.name, over_http(it.url, it.headers, true))),
        _ => Err(invalid("prill reaches MCP servers over stdio, HTTP or SSE; leave out the others")),
    }
}

impl Greeting {
    async fn from(session: &mut SessionHandle) -> Result<Self, Error> {
        let mut greeting = Self::default();
        session.send(Op::WantPreviews);
        greeting.until(session, |event| *event == Event::Idle).await?;
        session.send(Op::Query { id: 0, query: Query::Outline });
        session.send(Op::Query { id: 0, query: Query::Models });
        greeting
            .until(session, |event| matches!(event, Event::Reply { reply: Reply::Outline { .. }, .. }))
            .await?;
        let models = greeting.until(session, |event| matches!(event, Event::Reply { .. }));
        tokio::time::timeout(WAIT_FOR_MODELS, models).await.unwrap_or(Ok(()))?;
        Ok(greeting)
    }

    async fn until(&mut self, session: &mut SessionHandle, is_last: fn(&Event) -> bool) -> Result<(), Error> {
        loop {
            let ended =
                || error(ErrorCode::InternalError, "the session ended as it began; try `prill doctor`");
            let event = session.next().await.ok_or_else(ended)?;
            let is_last = is_last(&event);
            self.menus.see(&event);
            match event {
                // Only `/connect` asks anything this early.
                Event::Question(_) => return Err(error(ErrorCode::AuthRequired, NOT_CONNECTED)),
                Event::Session { history, .. } => self.history = history,
                Event::Reply { reply: Reply::Outline { session, .. }, .. } => self.uuid = Some(session.uuid),
                Event::Notice { .. } => self.held.push(event),
                _ => {}
            }
            if is_last {
                return Ok(());
            }
        }
    }
}
