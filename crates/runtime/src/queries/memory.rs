//! The unsent draft and the prompts that were sent, for each project.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use prill_config::Home;
use prill_protocol::{Draft, Memo, Reply};

use crate::gate::Guards;

const MOST_RECALLED: usize = 1000;
/// A longer prompt is in its conversation, and not in the history.
const MOST_PROMPT_BYTES: usize = 64 << 10;
const MOST_HISTORY_BYTES: u64 = 2 << 20;

pub(super) struct Memory {
    draft: PathBuf,
    history: PathBuf,
}

impl Memory {
    /// A guest's is beside their conversations, so that it does not pass to the next peer of that name.
    pub(super) fn of(guards: &Guards) -> Self {
        let config = &guards.config;
        let guests = guards.database.parent().filter(|_| guards.site.has_guest()).map(Home::at);
        let folder = guests.as_ref().unwrap_or(&config.home).project_state(&config.project);
        let history = config.settings.cli.history_file.clone().unwrap_or_else(|| folder.join("history"));
        Self { draft: folder.join("draft.json"), history }
    }

    pub(super) fn recall(&self) -> Reply {
        let draft = fs::read(&self.draft).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let text = read_end(&self.history).unwrap_or_default();
        let mut history: Vec<Draft> = text
            .lines()
            .rev()
            .filter_map(|line| serde_json::from_str(line).ok())
            .take(MOST_RECALLED)
            .collect();
        history.reverse();
        history.dedup();
        Reply::Memory { draft: draft.unwrap_or_default(), history }
    }

    /// With `session.auto_save` off, nothing that is typed reaches the disk.
    pub(super) fn keep(&self, memo: Memo, guards: &Guards) -> io::Result<()> {
        match memo {
            Memo::Theme { name } => prill_config::remember_theme(&guards.config.home, &name),
            _ if !guards.config.settings.session.auto_save => Ok(()),
            Memo::Draft(draft) if draft == Draft::default() => match fs::remove_file(&self.draft) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed,
            },
            Memo::Draft(draft) => replace(&self.draft, &serde_json::to_vec(&draft)?),
            Memo::Sent(draft) => self.add(&serde_json::to_string(&draft)?),
        }
    }

    fn add(&self, line: &str) -> io::Result<()> {
        if line.len() > MOST_PROMPT_BYTES {
            return Ok(());
        }
        self.history.parent().map_or(Ok(()), prill_disk::create_private_folder)?;
        let mut file = open_regular(&self.history, File::options().create(true).append(true).mode(0o600))?;
        // The newline comes first, so that a line which a crash cut short spoils no other.
        file.write_all(format!("\n{line}").as_bytes())?;
        if file.metadata()?.len() <= MOST_HISTORY_BYTES {
            return Ok(());
        }
        let text = read_end(&self.history)?;
        let newer_half = prill_text::tail(&text, MOST_HISTORY_BYTES as usize / 2);
        replace(&self.history, newer_half.split_once('\n').unwrap_or_default().1.as_bytes())
    }
}

/// The user may have named any file, so only the end of a regular one is read.
fn read_end(path: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (open_regular(path, File::options().read(true))?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MOST_HISTORY_BYTES)))?;
    file.take(MOST_HISTORY_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Opening a FIFO would wait for ever.
fn open_regular(path: &Path, options: &OpenOptions) -> io::Result<File> {
    if path.exists() && !path.is_file() {
        return Err(io::Error::other(format!("{} is not a regular file", path.display())));
    }
    options.open(path)
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    prill_disk::write_private(path, bytes, prill_disk::Flush::Later)
}
