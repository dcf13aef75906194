//! Approvals and questions, as requests for permission and as forms.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    CreateElicitationRequest, ElicitationAction, ElicitationContentValue, ElicitationFormMode,
    ElicitationSchema, ElicitationSessionScope, EnumOption, PermissionOption, PermissionOptionKind as Kind,
    RequestPermissionOutcome, RequestPermissionRequest, SessionUpdate, StringPropertySchema, ToolCall,
    ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields as Fields,
};
use prill_protocol::{Decision, Effect, Event, Form, Item, Question};
use tokio::task::{AbortHandle, JoinSet};

use super::calls::status_after;
use super::markdown::fenced;
use super::narrator::Narrator;

/// Without forms, each item of a picker is a button.
const MOST_BUTTONS: usize = 12;
const FIELD: &str = "answer";
const REFUSE: Decision = Decision::Refuse { reason: None };

/// `None` if the client cancelled the turn instead.
type Answer = Option<Decision>;
type Button = (String, Kind, Decision);

#[derive(Default)]
pub(super) struct Asker {
    answers: JoinSet<(u64, Answer)>,
    open: HashMap<u64, Asked>,
}

struct Asked {
    /// Dropping the request tells the client that it is withdrawn.
    task: AbortHandle,
    /// Permission is always for a tool call, so one is made up where the client knows of none.
    stand_in: Option<String>,
}

impl Asker {
    pub(super) fn approve(&mut self, event: Event, narrator: &mut Narrator) {
        let Event::ApprovalRequested { id, child, call_id, tool, intent, why, can_remember } = event else {
            return;
        };
        let mut fields = narrator.calls.intending(&call_id, &tool, &intent);
        let asker = child.as_ref().map(|child| format!("Sub-agent {child} asks: ")).unwrap_or_default();
        let reasons = [Some(fenced("", &(asker + &why))), in_full(&intent.effect)];
        fields
            .content
            .get_or_insert_default()
            .extend(reasons.into_iter().flatten().map(ToolCallContent::from));

        let mut buttons = vec![("Allow".to_owned(), Kind::AllowOnce, Decision::Allow)];
        // Some editors bind one key to each kind, so a second of these could grant more than was meant.
        if can_remember {
            buttons.push((
                "Allow in this conversation".into(),
                Kind::AllowAlways,
                Decision::AllowForConversation,
            ));
        }
        buttons.push(("Refuse".to_owned(), Kind::RejectOnce, REFUSE));
        let known = (child.is_none() && narrator.calls.is_open(&call_id)).then_some(call_id);
        self.offer(id, known, fields, buttons, narrator);
    }

    pub(super) fn ask(&mut self, question: Question, narrator: &mut Narrator) {
        let has_forms = narrator.abilities.elicitation.as_ref().is_some_and(|it| it.supports_form());
        let Question { id, text, detail, diff, form, .. } = question;
        let whole = format!("{text}\n\n{detail}").trim_end().to_owned();
        let buttons = match form {
            Form::Confirm => {
                vec![
                    ("Yes".to_owned(), Kind::AllowOnce, Decision::Allow),
                    ("No".into(), Kind::RejectOnce, REFUSE),
                ]
            }
            Form::Choose { items, .. } if has_forms => {
                let choices: Vec<_> = items.iter().map(|it| EnumOption::new(&it.value, label(it))).collect();
                let current = items.into_iter().find(|it| it.is_current).map(|it| it.value);
                let field = StringPropertySchema::new().title(text).one_of(choices).default_value(current);
                return self.form(id, whole, field, true, narrator);
            }
            Form::Text { is_secret: false } if has_forms => {
                return self.form(id, whole, StringPropertySchema::new().title(text), false, narrator);
            }
            Form::Choose { items, .. } if items.len() <= MOST_BUTTONS => {
                let button = |it: Item| (label(&it), Kind::AllowOnce, Decision::Answer { text: it.value });
                items.into_iter().map(button).chain([("Leave".into(), Kind::RejectOnce, REFUSE)]).collect()
            }
            Form::Choose { items, .. } => {
                let rows: Vec<_> = items.iter().map(|it| format!("{}  {}", it.value, it.detail)).collect();
                narrator.say(&format!(
                    "{whole}\n\n{}\n\nName one after the command.",
                    fenced("", &rows.join("\n"))
                ));
                return self.wait(id, None, async { Some(REFUSE) });
            }
            // It stays open, since a sign-in that asks for an address also ends when the browser comes back.
            Form::Text { .. } => {
                return narrator
                    .say(&format!("{whole}\n\nThis editor cannot answer that. Cancel to leave it."));
            }
        };
        let parts = [("", detail), ("diff", diff)].into_iter().filter(|(_, text)| !text.is_empty());
        let content: Vec<_> = parts.map(|(language, text)| fenced(language, &text).into()).collect();
        self.offer(id, None, Fields::new().title(text).content(content), buttons, narrator);
    }

    pub(super) fn withdraw(&mut self, id: u64, narrator: &Narrator) {
        self.close(id, false, narrator);
    }

    /// The next answer to a question that is still open; `None` if there is no such question.
    pub(super) async fn answer(&mut self, narrator: &Narrator) -> Option<(u64, Answer)> {
        loop {
            if let Ok((id, answer)) = self.answers.join_next().await?
                && self.close(id, !matches!(answer, None | Some(Decision::Refuse { .. })), narrator)
            {
                return Some((id, answer));
            }
        }
    }

    /// Whether it was open.
    fn close(&mut self, id: u64, is_granted: bool, narrator: &Narrator) -> bool {
        let Some(Asked { task, stand_in }) = self.open.remove(&id) else { return false };
        task.abort();
        if let Some(call) = stand_in {
            narrator.update(ToolCallUpdate::new(call, Fields::new().status(status_after(is_granted))));
        }
        true
    }

    fn offer(
        &mut self,
        id: u64,
        known: Option<String>,
        fields: Fields,
        buttons: Vec<Button>,
        narrator: &Narrator,
    ) {
        let stand_in = known.is_none().then(|| format!("question-{id}"));
        if let Some(call) = stand_in.clone() {
            narrator
                .send(SessionUpdate::ToolCall(ToolCall::new(call, fields.title.clone().unwrap_or_default())));
        }
        let call = known.or(stand_in.clone()).unwrap_or_default();
        let call = ToolCallUpdate::new(call, fields.status(ToolCallStatus::Pending));
        let option =
            |(name, kind, decision): &Button| PermissionOption::new(option_id(decision), name, *kind);
        let request =
            RequestPermissionRequest::new(narrator.id.clone(), call, buttons.iter().map(option).collect());
        let sent = narrator.client.send_request(request);
        self.wait(id, stand_in, async move {
            match sent.block_task().await.map(|response| response.outcome) {
                Ok(RequestPermissionOutcome::Cancelled) => None,
                Ok(RequestPermissionOutcome::Selected(chosen)) => {
                    let mut decisions = buttons.into_iter().map(|(_, _, decision)| decision);
                    Some(decisions.find(|it| option_id(it) == *chosen.option_id.0).unwrap_or(REFUSE))
                }
                Err(error) if agent_client_protocol::is_incoming_transport_closed(&error) => None,
                _ => Some(Decision::Refuse { reason: Some("the editor could not ask the user".to_owned()) }),
            }
        });
    }

    fn form(
        &mut self,
        id: u64,
        text: String,
        field: StringPropertySchema,
        is_required: bool,
        narrator: &Narrator,
    ) {
        let schema = ElicitationSchema::new().property(FIELD, field, is_required);
        let form = ElicitationFormMode::new(ElicitationSessionScope::new(narrator.id.clone()), schema);
        let sent = narrator.client.send_request(CreateElicitationRequest::new(form, text));
        self.wait(id, None, async move {
            let Ok(ElicitationAction::Accept(filled)) = sent.block_task().await.map(|it| it.action) else {
                return Some(REFUSE);
            };
            Some(match filled.content.and_then(|mut content| content.remove(FIELD)) {
                Some(ElicitationContentValue::String(text)) => Decision::Answer { text },
                None if !is_required => Decision::Answer { text: String::new() },
                _ => REFUSE,
            })
        });
    }

    fn wait(
        &mut self,
        id: u64,
        stand_in: Option<String>,
        answer: impl Future<Output = Answer> + Send + 'static,
    ) {
        let task = self.answers.spawn(async move { (id, answer.await) });
        self.open.insert(id, Asked { task, stand_in });
    }
}

/// A title is one line, and whoever approves must see it all.
fn in_full(effect: &Effect) -> Option<String> {
    Some(match effect {
        Effect::Command { command, .. } => fenced("sh", command),
        Effect::ProcessInput { command, input } => {
            format!("{}\n{}", fenced("sh", command), fenced("", input))
        }
        Effect::Fetch { url: text, .. } | Effect::WebSearch { query: text, .. } => fenced("", text),
        Effect::Mcp { arguments, .. } => fenced("", arguments),
        Effect::Read { .. } | Effect::Write { .. } | Effect::Delete { .. } | Effect::Internal => return None,
    })
}

fn option_id(decision: &Decision) -> String {
    match decision {
        Decision::Allow => "allow".to_owned(),
        Decision::AllowForConversation => "allow_for_conversation".to_owned(),
        Decision::AllowForProject => "allow_for_project".to_owned(),
        Decision::Answer { text } => format!("answer:{text}"),
        Decision::Refuse { .. } => "refuse".to_owned(),
    }
}

fn label(item: &Item) -> String {
    if item.detail.is_empty() { item.label.clone() } else { format!("{} ({})", item.label, item.detail) }
}
