//! What an editor shows round the conversation: modes, models, commands, the title and the usage.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ConfigOptionUpdate, Cost,
    CurrentModeUpdate, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOption,
    SessionInfoUpdate, SessionMode, SessionModeState, SessionUpdate, UnstructuredCommandInput, UsageUpdate,
};
use prill_protocol::{COMMANDS, Event, Item, Op, Reply, Status};

use super::{invalid, prompt};

/// The options are named after the commands that set them.
pub(super) const MODE: &str = "mode";
const MODEL: &str = "model";

#[derive(Default)]
pub(super) struct Menus {
    status: Status,
    modes: Vec<Item>,
    models: Vec<Item>,
    commands: Vec<Item>,
    title: String,
}

impl Menus {
    /// Returns the updates for what `event` changes.
    pub(super) fn see(&mut self, event: &Event) -> Vec<SessionUpdate> {
        let mut updates = Vec::new();
        match event {
            Event::Status(status) => {
                let (usage, old) = (self.usage(), std::mem::replace(&mut self.status, status.clone()));
                if old.mode != status.mode {
                    updates
                        .push(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(status.mode.clone())));
                }
                if (&old.mode, &old.model, &old.profile) != (&status.mode, &status.model, &status.profile) {
                    updates.push(self.options_update());
                }
                updates.extend(self.usage().filter(|now| Some(now) != usage.as_ref()));
            }
            Event::Reply { reply: Reply::Models { items }, .. } => {
                self.models.clone_from(items);
                updates.push(self.options_update());
            }
            Event::Reply { reply: Reply::Outline { session, modes, commands }, .. } => {
                self.modes.clone_from(modes);
                if self.commands != *commands {
                    self.commands.clone_from(commands);
                    updates.push(self.commands_update());
                }
                // The preview follows the latest message, and a title should stay.
                let title = session.name.as_ref().or(self.title.is_empty().then_some(&session.preview));
                if let Some(title) = title.filter(|title| **title != self.title) {
                    self.title.clone_from(title);
                    updates.push(SessionUpdate::SessionInfoUpdate(
                        SessionInfoUpdate::new().title(title.clone()),
                    ));
                }
            }
            _ => {}
        }
        updates
    }

    /// What the answer to opening a session has no place for.
    pub(super) fn first_updates(&self) -> Vec<SessionUpdate> {
        [self.commands_update()].into_iter().chain(self.usage()).collect()
    }

    pub(super) fn modes(&self) -> SessionModeState {
        let mode = |it: &Item| SessionMode::new(it.value.clone(), &it.label).description(detail(it));
        SessionModeState::new(self.status.mode.clone(), self.modes.iter().map(mode).collect())
    }

    pub(super) fn options(&self) -> Vec<SessionConfigOption> {
        let select = |id: &'static str, name: &str, current: &String| {
            let choice = |it: Item| {
                SessionConfigSelectOption::new(it.value.clone(), &it.label).description(detail(&it))
            };
            let choices: Vec<_> = self.choices(id).into_iter().map(choice).collect();
            SessionConfigOption::select(id, name, current.clone(), choices)
        };
        let mode = select(MODE, "Mode", &self.status.mode).category(SessionConfigOptionCategory::Mode);
        let model =
            self.model().map(|it| select(MODEL, "Model", it).category(SessionConfigOptionCategory::Model));
        [mode].into_iter().chain(model).collect()
    }

    pub(super) fn choose(&self, option: &str, value: &str) -> Result<Op, Error> {
        if ![MODE, MODEL].contains(&option) {
            return Err(invalid(format!("the options are `{MODE}` and `{MODEL}`")));
        }
        if !self.choices(option).iter().any(|item| item.value == value) {
            return Err(invalid(format!("there is no such {option}; choose one of those that are listed")));
        }
        Ok(Op::Command { line: format!("/{option} {value}") })
    }

    pub(super) fn has_command(&self, name: &str) -> bool {
        self.commands.iter().any(|item| item.value.trim_start_matches('/') == name)
    }

    fn model(&self) -> Option<&String> {
        self.status.profile.as_ref().or(self.status.model.as_ref())
    }

    fn choices(&self, option: &str) -> Vec<Item> {
        if option == MODE {
            return self.modes.clone();
        }
        let unlisted = self.model().filter(|name| self.models.iter().all(|item| item.value != **name));
        unlisted.map(|name| Item::new(name, "")).into_iter().chain(self.models.clone()).collect()
    }

    fn options_update(&self) -> SessionUpdate {
        SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(self.options()))
    }

    fn commands_update(&self) -> SessionUpdate {
        let command = |item: &Item| {
            let name = item.value.trim_start_matches('/');
            let built_in = COMMANDS.iter().find(|spec| spec.names.contains(&name));
            let hint = built_in.map_or("[ARGUMENTS]", |spec| spec.arguments);
            let input = (!hint.is_empty())
                .then(|| AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(hint)));
            let is_served = built_in.is_none_or(|spec| prompt::instead_of(spec.command).is_none());
            is_served.then(|| AvailableCommand::new(name, &item.detail).input(input))
        };
        let commands = self.commands.iter().filter_map(command).collect();
        SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands))
    }

    fn usage(&self) -> Option<SessionUpdate> {
        let Status { context_tokens, window_tokens, spend, .. } = &self.status;
        let cost = spend.cost_usd().map(|amount| Cost::new(amount, "USD"));
        let usage = UsageUpdate::new(*context_tokens, *window_tokens).cost(cost);
        (*window_tokens > 0).then_some(SessionUpdate::UsageUpdate(usage))
    }
}

fn detail(item: &Item) -> Option<String> {
    (!item.detail.is_empty()).then(|| item.detail.clone())
}
