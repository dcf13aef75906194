//! The commands that start a session: a bare message, `chat`, `new` and `resume`.

use prill_config::{Config, ReasoningDisplay};
use prill_policy::Policy;
use prill_protocol::Input;
use prill_runtime::{Consent, Opening, SessionOptions};
use prill_terminal::{Console, Format, Printer, Signals};

use crate::arguments::Options;
use crate::conversations::Shelf;
use crate::failure::Failure;
use crate::{block_on, settings, trust};

pub fn chat(options: &Options, words: Vec<String>, console: &mut Console) -> Result<u8, Failure> {
    if options.session.is_some() {
        return resume(options, None, words, console);
    }
    let config = configure(options, &words, console)?;
    converse(options, config, Opening::Draft, words, console)
}

pub fn new(
    options: &Options,
    name: Option<String>,
    words: Vec<String>,
    console: &mut Console,
) -> Result<u8, Failure> {
    if options.session.is_some() {
        return Err(Failure::usage(
            "`new` starts a conversation, so it takes no --session; use `prill chat` to go on with one",
        ));
    }
    let config = configure(options, &words, console)?;
    let opening = if config.settings.session.auto_save || name.is_some() {
        Opening::New { name }
    } else {
        Opening::Draft
    };
    converse(options, config, opening, words, console)
}

pub fn resume(
    options: &Options,
    selector: Option<String>,
    words: Vec<String>,
    console: &mut Console,
) -> Result<u8, Failure> {
    let config = configure(options, &words, console)?;
    let shelf = Shelf::open(options, &config)?;
    let session = match selector.as_ref().or(options.session.as_ref()) {
        Some(selector) => shelf.find(selector)?,
        None => match shelf.pick(console)? {
            Some(session) => session,
            None => return Ok(0),
        },
    };
    converse(
        options,
        config,
        Opening::Resume { store: shelf.into_store()?, number: session.number },
        words,
        console,
    )
}

fn is_interactive(options: &Options, words: &[String]) -> bool {
    words.is_empty() && options.prompt.is_none() && !options.json && prill_terminal::can_ask()
}

fn configure(options: &Options, words: &[String], console: &mut Console) -> Result<Config, Failure> {
    if is_interactive(options, words) {
        trust::offer(options, console)?;
    }
    let config = settings::require(options, console)?;
    if let Some(name) = &options.mode {
        Policy::new(&config).0.switch_mode(name).map_err(Failure::usage)?;
    }
    Ok(config)
}

fn converse(
    options: &Options,
    config: Config,
    opening: Opening,
    words: Vec<String>,
    console: &mut Console,
) -> Result<u8, Failure> {
    let consent = Consent { is_given: options.yes, can_ask: is_interactive(options, &words) };
    let words: Vec<String> = options.prompt.iter().cloned().chain(words).collect();
    let message = (!words.is_empty())
        .then(|| prill_terminal::with_piped_input(words.join(" "), console))
        .transpose()?;
    let images =
        options.images.iter().map(|path| settings::absolute(path).to_string_lossy().into_owned()).collect();
    let reasoning = config.settings.ui.reasoning_display;
    let format = match options.json {
        true => Format::Json,
        false => Format::Text {
            shows_reasoning: reasoning == ReasoningDisplay::Inline,
            notes_thinking: reasoning == ReasoningDisplay::Indicator,
        },
    };
    let database = settings::database(options, &config);

    block_on(async {
        let signals = Signals::catch()?;
        let session = prill_runtime::start(SessionOptions {
            config,
            database,
            choice: options.choice(),
            consent,
            opening,
        })?;
        let printer = Printer::new(console, format);
        Ok(match message {
            Some(text) => prill_terminal::one_shot(session, Input { text, images }, printer, signals).await,
            None => prill_terminal::repl(session, images, printer, signals).await,
        })
    })
}
