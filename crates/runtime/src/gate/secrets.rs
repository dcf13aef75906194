//! Keeps known secrets out of all that a call gives back, and the mask out of all that it writes.

use std::sync::{Arc, Mutex, PoisonError};

use prill_agent::{Action, Arguments, CallContext, ToolError, ToolOutput};
use prill_protocol::{Effect, Intent, Secret};
use prill_text::{MASK, Masker};

use super::Passage;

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

impl Passage {
    /// Also masks the key in use, which may have come from a command and so be in no file or variable.
    pub(crate) fn with_key(&self, key: &Secret) -> Self {
        let key = Some(key.clone()).filter(|key| key.expose().len() >= SHORTEST_REAL_KEY);
        Self { key, masker: Arc::default(), ..self.clone() }
    }

    pub(super) async fn gather_secrets(&self) {
        self.masker();
    }

    /// The secrets are gathered once in a turn, when first needed.
    pub(super) fn masker(&self) -> &Masker {
        self.masker.get_or_init(|| {
            let config = &self.guards.config;
            let known = prill_config::known_secrets(
                config,
                &|name| prill_providers::is_key_variable(config, name),
                &[],
            );
            Masker::new(known.into_iter().chain(self.key.as_ref().map(|key| key.expose().to_owned())))
        })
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
