//! The commands that start a session: a bare message, `chat`, `new` and `resume`.

use prill_config::{Config, ReasoningDisplay};
use prill_protocol::{Input, Level};
use prill_runtime::{Consent, Opening, SessionOptions};
use prill_terminal::{Console, Farewell, Format, Printer, Signals, Tui};

use crate::arguments::Options;
use crate::conversations::Shelf;
use crate::failure::Failure;
use crate::interface::{has_screen, interface};
use crate::remote::{self, Reached};
use crate::{settings, trust};

/// The settings, and the warnings about them that the full screen would cover if they were printed.
struct Configured {
    config: Config,
    warnings: Vec<String>,
    reached: Option<Reached>,
}

pub fn chat(options: &Options, words: Vec<String>, console: &mut Console) -> Result<u8, Failure> {
    if options.session.is_some() {
        return resume(options, None, words, console);
    }
    let configured = configure(options, &words, console)?;
    converse(options, configured, Opening::Draft, words, console)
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
    let configured = configure(options, &words, console)?;
    let opening = if configured.config.settings.session.auto_save || name.is_some() {
        Opening::New { name }
    } else {
        Opening::Draft
    };
    converse(options, configured, opening, words, console)
}

pub fn resume(
    options: &Options,
    selector: Option<String>,
    words: Vec<String>,
    console: &mut Console,
) -> Result<u8, Failure> {
    let configured = configure(options, &words, console)?;
    let shelf = Shelf::open(options, &configured.config)?.of(configured.reached.as_ref());
    let session = match selector.as_ref().or(options.session.as_ref()) {
        Some(selector) => shelf.find(selector)?,
        None => match shelf.pick(console)? {
            Some(session) => session,
            None => return Ok(0),
        },
    };
    converse(
        options,
        configured,
        Opening::Resume { store: shelf.into_store()?, number: session.number },
        words,
        console,
    )
}

fn is_interactive(options: &Options, words: &[String]) -> bool {
    let has_work = !words.is_empty() || options.prompt.is_some() || resumes_goal(options);
    !has_work && !options.json && prill_terminal::can_ask()
}

fn resumes_goal(options: &Options) -> bool {
    options.goal().is_some() && options.session.is_some()
}

/// Whether one of the front ends that draw runs: the full screen, or the REPL.
fn can_draw(options: &Options, words: &[String]) -> bool {
    is_interactive(options, words) && has_screen()
}

fn configure(options: &Options, words: &[String], console: &mut Console) -> Result<Configured, Failure> {
    let (mut config, mut problems) = remote::load_settings(options)?;
    if is_interactive(options, words) && trust::offer(&config, console)? {
        (config, problems) = settings::load(options, Vec::new())?;
    }
    settings::stop_on_error(&problems)?;
    let warnings = if can_draw(options, words) {
        problems.iter().map(ToString::to_string).collect()
    } else {
        settings::print_problems(&problems, console);
        Vec::new()
    };
    settings::check_mode(options, &config)?;
    let reached = remote::reach(options, &config, console)?;
    Ok(Configured { config, warnings, reached })
}

fn converse(
    options: &Options,
    Configured { config, warnings, reached }: Configured,
    opening: Opening,
    words: Vec<String>,
    console: &mut Console,
) -> Result<u8, Failure> {
    let can_draw = can_draw(options, &words);
    let consent = Consent { is_given: options.yes, can_ask: is_interactive(options, &words) };
    let words: Vec<String> = options.prompt.iter().cloned().chain(words).collect();
    let message = (!words.is_empty())
        .then(|| prill_terminal::with_piped_input(words.join(" "), console))
        .transpose()?
        .or_else(|| resumes_goal(options).then(String::new));
    let images: Vec<String> =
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

    remote::block_on(reached, async |remote| {
        let signals = Signals::catch()?;
        let mut interface = can_draw.then(|| interface(&config, images.clone(), warnings));
        let tui = interface.take_if(|_| !options.repl).map(Tui::open).transpose()?;
        let session = prill_runtime::start(SessionOptions {
            config,
            remote,
            database,
            choice: options.choice(),
            consent,
            budget: None,
            opening,
            may_abridge: can_draw,
            goal: options.goal(),
            save_task: Some(crate::bench::save_task),
            scores: Some(crate::bench::scores),
        })?;
        if let Some(tui) = tui {
            return Ok(take_leave(tui.run(session, signals).await?, options, console));
        }
        if let Some(interface) = interface {
            return Ok(take_leave(
                prill_terminal::scrollback(session, interface, signals).await?,
                options,
                console,
            ));
        }
        let printer = Printer::new(console, format);
        Ok(match message {
            Some(text) => prill_terminal::one_shot(session, Input { text, images }, printer, signals).await,
            None => prill_terminal::repl(session, images, printer, signals).await,
        })
    })
}

fn take_leave(farewell: Farewell, options: &Options, console: &mut Console) -> u8 {
    if let Some(session) = farewell.session {
        let (remote, number) = (remote::as_argument(options), session.number);
        console.notice(Level::Info, &format!("To go on with this conversation: prill {remote}-r {number}"));
    }
    farewell.exit_code
}
