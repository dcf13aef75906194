//! Writes a task's folder, whole or not at all.

use std::path::Path;
use std::time::Duration;

use prill_text::fill;

use super::draft::{Draft, under};
use super::workshop::{Proof, SETUP_TIMEOUT};
use crate::error::{At, Result, TaskError};
use crate::files::{self, Entry, Files, Scratch};
use crate::format::task::{About, FORMAT, SETUP, START, Task};

const DOCKERFILE: &str = include_str!("../../data/task/Dockerfile");
const FOOTER: &str = include_str!("../../prompts/footer.md");
const AGENT_SECONDS: f64 = 1800.0;
const MAX_SLUG_CHARS: usize = 36;
/// The start of the name of a folder that is being written.
pub(crate) const PARTIAL: &str = ".partial-";

pub(crate) struct Finished<'a> {
    pub draft: &'a Draft,
    pub proof: Proof,
    pub instruction: String,
    /// With where the task came from. The rest is filled in.
    pub about: About,
    pub timeout: Duration,
}

impl Finished<'_> {
    pub fn files(self) -> Result<Files> {
        let Self { draft, proof, instruction, about, timeout } = self;
        let commands = draft.commands.clone();
        let about = About {
            format: FORMAT,
            toolchain: commands.toolchain,
            setup: commands.setup,
            test: commands.test,
            variables: commands.variables,
            fail_to_pass: proof.fail_to_pass,
            pass_to_pass: proof.pass_to_pass,
            by_exit_code: proof.by_exit_code,
            fails_to_build: proof.fails_to_build,
            flaky: proof.flaky,
            ..about
        };
        let unwritable =
            |error: toml::ser::Error| TaskError::Failed(format!("task.toml cannot be made: {error}"));
        let own = toml::Table::try_from(&about).map_err(unwritable)?;
        let (verifier_seconds, setup_seconds) = (timeout.as_secs_f64(), SETUP_TIMEOUT.as_secs_f64());
        let settings = toml::toml! {
            schema_version = "1.4"
            [agent]
            timeout_sec = AGENT_SECONDS
            [verifier]
            timeout_sec = verifier_seconds
            [environment]
            build_timeout_sec = setup_seconds
            workdir = "/app"
            [metadata]
            prill = own
        };
        let variable =
            |(name, value): (&String, &String)| format!("ENV {name}=\"{}\"\n", value.replace("$PWD", "/app"));
        let variables: String = about.variables.iter().map(variable).collect();
        let dockerfile = fill(DOCKERFILE, &[("image", &commands.image), ("variables", &variables)]);
        let footer = fill(FOOTER, &[("test", &about.test)]);
        let mut folder = Files::from([
            ("task.toml".into(), Entry::plain(toml::to_string(&settings).map_err(unwritable)?)),
            ("instruction.md".into(), Entry::plain(format!("{}\n\n{footer}", instruction.trim()))),
            ("environment/Dockerfile".into(), Entry::plain(dockerfile)),
            (SETUP.into(), Entry::plain(draft.commands.setup_script())),
        ]);
        folder.extend(under(START, &draft.start));
        let mut tests = draft.tests_folder(&proof.required);
        tests.extend([draft.installed_list(&proof.products)]);
        folder.extend(under("tests", &tests));
        folder.extend(under("solution", &draft.solution_folder()));
        Ok(folder)
    }
}

pub(crate) fn write(tasks: &Path, name: &str, folder: &Files) -> Result<Task> {
    let (partial, place) = (Scratch::within(tasks, PARTIAL)?, tasks.join(name));
    // A task that the user's edit has broken was passed over as absent.
    if place.exists() {
        Task::load(&place)?;
    }
    files::write(&partial.0.join("task"), folder)?;
    std::fs::rename(partial.0.join("task"), &place).at(&place)?;
    Task::load(&place)
}

/// Such as `1a2b3c4d-fix-the-parser`.
pub(crate) fn name(id: &str, title: &str) -> String {
    let mut name = prill_text::head(id, 8).to_owned();
    for word in title.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if name.len() + word.len() > 8 + MAX_SLUG_CHARS {
            break;
        }
        name += &format!("-{}", word.to_ascii_lowercase());
    }
    name
}
