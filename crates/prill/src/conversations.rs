//! The commands on saved conversations.

use std::io::{self, IsTerminal};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use prill_config::Config;
use prill_protocol::{Entry, Level, SessionInfo, dollars};
use prill_store::{Store, StoreError, export};
use prill_terminal::{Console, table};
use prill_text::one_line;

use crate::arguments::{ExportFormat, Options};
use crate::failure::Failure;
use crate::remote::{self, Reached};
use crate::settings;

const PICKER_ROWS: u32 = 500;

/// The saved conversations, as seen from this project. Looking creates no database.
pub struct Shelf {
    store: Option<Store>,
    /// `None` with `--all`.
    project: Option<String>,
}

impl Shelf {
    pub fn open(options: &Options, config: &Config) -> Result<Self, StoreError> {
        let path = settings::database(options, config);
        let store =
            path.try_exists().unwrap_or(true).then(|| prill_runtime::open_store(&path)).transpose()?;
        Ok(Self { store, project: (!options.all).then(|| config.project.to_string_lossy().into_owned()) })
    }

    /// Broken settings must not stand between the user and what they have saved.
    pub fn open_anyway(options: &Options) -> Result<Self, Failure> {
        Ok(Self::open(options, &settings::load(options, Vec::new())?.0)?)
    }

    /// The same with `--remote`, where only the other machine knows which project a folder is in.
    fn reach(options: &Options, needs_project: bool, console: &mut Console) -> Result<Self, Failure> {
        let (config, _) = remote::load_settings(options)?;
        let reached =
            if needs_project && !options.all { remote::reach(options, &config, console)? } else { None };
        Ok(Self::open(options, &config)?.of(reached.as_ref()))
    }

    /// As seen from the project on another machine, if there is one.
    pub fn of(self, reached: Option<&Reached>) -> Self {
        Self { project: self.project.map(|here| reached.map_or(here, Reached::project)), ..self }
    }

    pub fn into_store(self) -> Result<Store, StoreError> {
        self.store.ok_or(StoreError::NoLatest)
    }

    pub fn find(&self, selector: &str) -> Result<SessionInfo, StoreError> {
        match &self.store {
            Some(store) => store.find(selector, self.project.as_deref()),
            None if selector == "latest" => Err(StoreError::NoLatest),
            None => Err(StoreError::NotFound(selector.to_owned())),
        }
    }

    /// `None` if the user chooses nothing.
    pub fn pick(&self, console: &mut Console) -> Result<Option<SessionInfo>, Failure> {
        let mut sessions = self.list(Some(PICKER_ROWS))?;
        if sessions.is_empty() {
            return Err(StoreError::NoLatest.into());
        }
        let rows = table(sessions.iter().map(|session| self.row(session)));
        if sessions.len() == PICKER_ROWS as usize {
            let text =
                format!("These are the latest {PICKER_ROWS}; `prill list --search WORDS` finds older ones.");
            console.notice(Level::Info, &text);
        }
        if prill_terminal::can_ask() {
            let picked = prill_terminal::pick("Resume", rows.lines().map(str::to_owned).collect())?;
            return Ok(picked.map(|index| sessions.swap_remove(index)));
        }
        match prill_terminal::ask_text(&format!("{rows}Give the number of the one to resume:"), console)? {
            Some(selector) => Ok(Some(self.find(&selector)?)),
            None => Err(Failure::usage("no conversation was chosen; name one, as in `prill resume latest`")),
        }
    }

    pub fn list(&self, limit: Option<u32>) -> Result<Vec<SessionInfo>, StoreError> {
        self.search("", limit)
    }

    fn search(&self, words: &str, limit: Option<u32>) -> Result<Vec<SessionInfo>, StoreError> {
        self.store
            .as_ref()
            .map_or(Ok(Vec::new()), |store| store.search(self.project.as_deref(), words, limit))
    }

    fn read(self, selector: &str) -> Result<(SessionInfo, Vec<Entry>), StoreError> {
        let session = self.find(selector)?;
        let entries = prill_runtime::read_conversation(&self.into_store()?, session.number)?;
        Ok((session, entries))
    }

    fn row(&self, session: &SessionInfo) -> [String; 7] {
        let name = session.name.as_ref().map(|name| format!("[{}] ", one_line(name, 60))).unwrap_or_default();
        [
            session.number.to_string(),
            prill_text::head(&session.uuid, if io::stdout().is_terminal() { 8 } else { usize::MAX })
                .to_owned(),
            local_time(session.updated_ms),
            one_line(session.model.as_deref().unwrap_or(""), 36),
            session.spend.cost_usd().map(dollars).unwrap_or_default(),
            name + &one_line(&session.preview, 60),
            if self.project.is_none() { session.project.clone() } else { String::new() },
        ]
    }
}

pub fn local_time(ms: i64) -> String {
    let time = Timestamp::from_millisecond(ms).unwrap_or_default().to_zoned_datetime(TimeZone::system());
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

pub fn list(
    options: &Options,
    words: Option<&str>,
    limit: Option<u32>,
    console: &mut Console,
) -> Result<u8, Failure> {
    let shelf = Shelf::reach(options, true, console)?;
    let sessions = shelf.search(words.unwrap_or_default(), limit)?;
    if options.json {
        console.print_json(&sessions);
    } else if sessions.is_empty() {
        let scope = if options.all { "yet" } else { "in this project; --all looks in every project" };
        let which = if words.is_some() { "such conversations" } else { "conversations" };
        console.notice(Level::Info, &format!("There are no {which} {scope}."));
    } else {
        let project = if options.all { "PROJECT" } else { "" };
        let header = ["#", "UUID", "UPDATED", "MODEL", "COST", "LATEST MESSAGE", project].map(String::from);
        console.print(&table([header].into_iter().chain(sessions.iter().map(|session| shelf.row(session)))));
    }
    Ok(0)
}

pub fn export(
    options: &Options,
    selector: &str,
    format: Option<ExportFormat>,
    console: &mut Console,
) -> Result<u8, Failure> {
    let (session, entries) = Shelf::reach(options, selector == "latest", console)?.read(selector)?;
    match format.unwrap_or(if options.json { ExportFormat::Json } else { ExportFormat::Markdown }) {
        ExportFormat::Markdown => console.print(&export::markdown(&session, &entries)),
        ExportFormat::Json => console.print_json(&export::json(&session, &entries)),
        ExportFormat::Atif => console.print_json(&export::atif(&session, &entries)),
    }
    Ok(0)
}
