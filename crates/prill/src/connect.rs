//! `prill connect`.

use async_trait::async_trait;
use prill_protocol::{Item, Level};
use prill_providers::{ConnectError, Connecting, Interview};
use prill_terminal::{Console, InputError, ask_secret, ask_text, can_ask, pick};
use prill_text::table;
use serde_json::json;

use crate::arguments::{ConnectOptions, Options};
use crate::failure::Failure;
use crate::settings;

pub async fn connect(
    wanted: ConnectOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let config = settings::require(options, console)?;
    let wanted = Connecting {
        provider: wanted.name.or(options.provider.clone()),
        base_url: wanted.base_url,
        model: options.model.clone(),
        tests: !wanted.no_test,
    };
    let mut prompts = Prompts { console, failure: None };
    let connected = prill_providers::connect(&config, wanted, &mut prompts).await;
    if let Some(failure) = prompts.failure {
        return Err(failure.into());
    }
    let connected = connected.map_err(|error| match error {
        ConnectError::Left => Failure::usage(
            "nothing was chosen, so nothing was saved; `prill connect --help` shows how to name it all at once",
        ),
        ConnectError::Untested(error) => {
            Failure::from(error).noting("Nothing was saved; --no-test saves it untested.")
        }
        ConnectError::Provider(error) => error.into(),
        ConnectError::Credentials(error) => Failure::new(error),
    })?;
    if options.json {
        console.print_json(&json!({"provider": connected.provider, "model": connected.model}));
    } else {
        let file = config.home.credentials_file();
        console.print(&format!("Connected to {}, and saved in {}.", connected.title, file.display()));
    }
    Ok(0)
}

struct Prompts<'a> {
    console: &'a mut Console,
    /// Why the input could not be read, which counts as leaving.
    failure: Option<InputError>,
}

impl Prompts<'_> {
    fn unless_failed<T>(&mut self, answer: Result<Option<T>, InputError>) -> Option<T> {
        answer.map_err(|error| self.failure = Some(error)).ok().flatten()
    }
}

#[async_trait]
impl Interview for Prompts<'_> {
    fn can_choose(&self) -> bool {
        can_ask()
    }

    async fn choose(&mut self, question: &str, items: Vec<Item>, takes_other: bool) -> Option<String> {
        let rows = table(items.iter().map(|item| [item.label.clone(), item.detail.clone()]));
        let rows = rows.lines().chain(takes_other.then_some("(type another name)"));
        match items.get(self.unless_failed(pick(question, rows.map(str::to_owned).collect()))?) {
            Some(item) => Some(item.value.clone()),
            None => self.ask(question, false).await,
        }
    }

    async fn ask(&mut self, question: &str, is_secret: bool) -> Option<String> {
        let answer = if is_secret { ask_secret } else { ask_text }(&format!("{question}:"), self.console);
        let has_ended = matches!(answer, Ok(None)) && is_secret && !can_ask();
        // A pipe that has no key in it is no refusal.
        if has_ended { Some(String::new()) } else { self.unless_failed(answer) }
    }

    fn doing(&mut self, doing: &str) {
        let (first, rest) = doing.split_at(1);
        self.console.notice(Level::Info, &format!("{}{rest}…", first.to_uppercase()));
    }

    fn tell(&mut self, level: Level, text: &str) {
        self.console.notice(level, text);
    }
}
