//! Keeps known secrets out of all that a call gives back, and the mask out of all that it writes.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use prill_agent::{Action, Arguments, CallContext, ToolError, ToolOutput};
use prill_config::Config;
use prill_host::Host;
use prill_protocol::{Effect, Intent, Secret};
use prill_text::{MASK, Masker};

use super::{Guards, Passage};
use crate::remote::Machine;

/// Local servers take any word as a key, and masking `ollama` would garble the model's view.
const SHORTEST_REAL_KEY: usize = 16;

/// Writing the mask back would put it in the place of the real value.
pub(super) fn refuse_mask(arguments: &Arguments) -> Result<(), ToolError> {
    if !arguments.values().any(|value| value.to_string().contains(MASK)) {
        return Ok(());
    }
    Err(ToolError::Failed(format!(
        "Refused: {MASK} only stands for a secret that you cannot see, and writing it would destroy the real value. \
         Edit round it, or ask the user to make that change."
    )))
}

async fn gather(config: &Config, host: &dyn Host, key: Option<&Secret>, elsewhere: &[PathBuf]) -> Masker {
    let masker = masker_of(config, key, &[elsewhere, &host.env_files().await].concat());
    host.mask_saved_output(masker.clone());
    masker
}

pub(crate) fn masker_of(config: &Config, key: Option<&Secret>, env_files: &[PathBuf]) -> Masker {
    Masker::new(secrets_here(config, key, env_files))
}

fn secrets_here(config: &Config, key: Option<&Secret>, env_files: &[PathBuf]) -> Vec<String> {
    let is_key_variable = |name: &str| prill_providers::is_key_variable(config, name);
    let known = prill_config::known_secrets(config, &is_key_variable, env_files);
    known.into_iter().chain(key.map(|key| key.expose().to_owned())).collect()
}

/// The peer finds its own secrets, and is sent none.
async fn joined(own: Vec<String>, machine: &Machine, warms_up: bool) -> Result<Masker, String> {
    let theirs = machine.secrets(warms_up).await.map_err(|error| error.to_string())?;
    Ok(Masker::new(own.into_iter().chain(theirs)))
}

impl Guards {
    /// For text that does not come from a remote workspace, and so can do without its secrets.
    pub(crate) async fn masker(&self) -> Masker {
        match self.site.is_remote() {
            true => Masker::new(self.own_secrets(None)),
            false => masker_of(&self.config, None, &self.host.env_files().await),
        }
    }

    pub(crate) async fn full_masker(&self) -> Result<Masker, String> {
        match self.site.machine() {
            Some(machine) => joined(self.own_secrets(None), machine, false).await,
            None => Ok(self.masker().await),
        }
    }

    /// None for a guest, who could print guesses and learn a key from which of them are masked.
    fn own_secrets(&self, key: Option<&Secret>) -> Vec<String> {
        if self.site.has_guest() { Vec::new() } else { secrets_here(&self.config, key, &[]) }
    }
}

impl Passage {
    /// Also masks the key in use, which may have come from a command and so be in no file or variable.
    pub(crate) fn with_key(&self, key: &Secret) -> Self {
        let key = Some(key.clone()).filter(|key| key.expose().len() >= SHORTEST_REAL_KEY);
        Self { key, masker: Arc::default(), ..self.clone() }
    }

    /// Once in a turn, before its first call.
    pub(super) async fn gather_secrets(&self) -> Result<(), ToolError> {
        let (guards, key) = (&self.guards, self.key.as_ref());
        let gathering = self.masker.get_or_try_init(|| async {
            let Some(machine) = guards.site.machine() else {
                let elsewhere = guards.isolation().map_or(&[][..], |isolation| &isolation.env_files);
                return Ok(gather(&guards.main_config, &*guards.host, key, elsewhere).await);
            };
            joined(guards.own_secrets(key), machine, self.warms_up()).await
        });
        gathering.await.map(drop).map_err(ToolError::Failed)
    }

    /// Another machine is asked while the model thinks. If that fails, the first call asks again.
    pub(crate) fn send_for_secrets(&self) {
        let Some(machine) = self.guards.site.machine().cloned() else { return };
        let (guards, key, masker) = (&self.guards, self.key.as_ref(), self.masker.clone());
        let (own, warms_up) = (guards.own_secrets(key), self.warms_up());
        tokio::spawn(async move { masker.get_or_try_init(|| joined(own, &machine, warms_up)).await.is_ok() });
    }

    fn warms_up(&self) -> bool {
        self.guards.config.settings.undo.enabled && !self.guards.policy.mode().is_read_only
    }

    /// A hook may speak before any call. That does not wait for the project to be searched.
    pub(crate) fn masker(&self) -> Masker {
        self.masker.get().cloned().unwrap_or_else(|| Masker::new(self.guards.own_secrets(self.key.as_ref())))
    }

    pub(super) async fn run_masked(
        &self,
        action: Action,
        context: CallContext,
    ) -> Result<ToolOutput, ToolError> {
        let masker = self.masker();
        let stream = Arc::new(Mutex::new(masker.stream()));
        let show = move |text: String| {
            if !text.is_empty() {
                (context.on_output)(&text);
            }
        };
        let (live, show_live) = (stream.clone(), show.clone());
        let on_output = Arc::new(move |text: &str| {
            show_live(live.lock().unwrap_or_else(PoisonError::into_inner).push(text))
        });
        let ran = action.run(CallContext { cancel: context.cancel, on_output }).await;
        show(stream.lock().unwrap_or_else(PoisonError::into_inner).finish());

        let output = match ran {
            Ok(output) => output,
            Err(ToolError::Failed(text)) => ToolOutput::error(text),
            Err(error) => return Err(self.mask_error(error)),
        };
        let mask = |text: String| masker.mask(&text).into_owned();
        Ok(ToolOutput { text: mask(output.text), diff: output.diff.map(mask), ..output })
    }

    pub(super) fn mask_error(&self, error: ToolError) -> ToolError {
        let mask = |text: String| self.masker().mask(&text).into_owned();
        match error {
            ToolError::InvalidArguments(text) => ToolError::InvalidArguments(mask(text)),
            ToolError::Failed(text) => ToolError::Failed(mask(text)),
        }
    }

    /// A diff is the one part of an intent that does not come from the model itself.
    pub(super) fn mask_intent(&self, intent: &Intent) -> Intent {
        let mut shown = intent.clone();
        if let Effect::Write { diff, .. } = &mut shown.effect {
            *diff = self.masker().mask(diff).into_owned();
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use prill_config::LoadOptions;
    use prill_host::{CommandRequest, Limits, LocalHost, LocalOptions, SandboxOptions};
    use prill_testkit::Scratch;
    use tokio_util::sync::CancellationToken;

    use super::*;

    #[tokio::test]
    async fn a_nested_secret_is_masked_in_results_and_saved_output_but_its_example_is_not() {
        let scratch = Scratch::default();
        let (example, secret) = ("API_TOKEN=Qp47-mm2Xw-u8Rd5\n", "DB_PASSWORD=Zx81-kq7Vt-r4Lm2-pW9\n");
        fs::create_dir_all(scratch.project().join("svc")).unwrap();
        fs::write(scratch.project().join("svc/.env.example"), example).unwrap();
        fs::write(scratch.project().join("svc/.env"), [example, secret].concat()).unwrap();
        let env = [("PRILL_HOME", scratch.home().to_str().unwrap())].into_iter().collect();
        let options = LoadOptions { cwd: scratch.project(), env, config_file: None, overrides: vec![] };
        let host = LocalHost::new(LocalOptions {
            workspace: scratch.project(),
            saved_output: Some(scratch.home().join("output")),
            is_hidden_variable: Arc::new(|_| false),
            sandbox: SandboxOptions::default(),
        });

        let masker = gather(&prill_config::load(&options).0, &host, None, &[]).await;
        let expected = format!("{example}DB_PASSWORD={MASK}\n");
        assert_eq!(masker.mask(&[example, secret].concat()), expected);

        let limits = Limits { bytes: 30, lines: 9 };
        let request = CommandRequest { command: "cat svc/.env".into(), limits, escalation: None };
        let report = host.run(request, Duration::from_secs(60), &|_| {}, &CancellationToken::new()).await;
        let saved = report.unwrap().output.omitted.unwrap().saved.unwrap();
        assert_eq!(fs::read_to_string(saved.path).unwrap(), expected);
    }
}
