//! `/compact` and `/tokens`, and the `context` settings as the loop takes them.

use prill_agent::{Archive, CompactionOptions, Compactor, JournalError};
use prill_config::Config;
use prill_protocol::{Record, Status, Strategy, grouped};
use tokio_util::sync::CancellationToken;

use crate::recorder::Recorder;
use crate::session::Session;

const NOTHING: &str = "There is nothing to compact yet.";

/// `profile` is that of the model whose conversation it is.
pub(crate) fn options(config: &Config, profile: Option<&str>) -> CompactionOptions {
    let (all, own) = (&config.settings.context, config.model_settings(profile).context);
    let switches = [
        (Strategy::Snip, own.auto_snip.unwrap_or(all.auto_snip)),
        (Strategy::Summarize, own.auto_summarize.unwrap_or(all.auto_summarize)),
        (Strategy::Collapse, own.auto_collapse.unwrap_or(all.auto_collapse)),
    ];
    let is_automatic = own.auto_compact.unwrap_or(all.auto_compact);
    CompactionOptions {
        strategies: switches.iter().filter(|(_, is_on)| is_automatic && *is_on).map(|(it, _)| *it).collect(),
        threshold_ratio: all.threshold_ratio,
        retain_ratio: all.retain_ratio,
        keep_turns: all.summarize_keep_recent_turns,
        summary_max_tokens: all.summary_max_tokens,
        summary_retries: all.compaction_retries,
        overflow_retries: all.max_overflow_retries,
        snip_keep_rounds: all.snip_keep_recent_tools,
        snip_threshold_chars: all.snip_threshold_chars,
        snip_min_lines: all.snip_min_lines,
        fudge_factor: all.token_fudge_factor,
        reserved_output_tokens: all.reserved_output_tokens,
        safety_margin_tokens: all.safety_margin_tokens,
        unseen_tokens: all.fixed_prompt_tokens + all.tool_schema_tokens,
    }
}

impl Archive for Recorder {
    fn visit(&self, see: &mut dyn FnMut(Record)) -> Result<(), JournalError> {
        self.with_log(|log| log.visit(|entry| see(entry.record)))
            .map_err(|error| JournalError(error.to_string()))
    }
}

impl Session {
    /// `arguments` is a focus for the summary, or `force` and a strategy.
    pub(crate) async fn compact(&mut self, arguments: &str) -> Result<String, String> {
        let (strategy, focus) = wish(arguments)?;
        if self.conversation.context.messages().is_empty() {
            return Ok(NOTHING.to_owned());
        }
        if self.is_half_reverted {
            return Err("a revert or redo was cut short; first finish it with `revert` or `redo`".to_owned());
        }
        self.conversation.finish_logging().map_err(|error| error.to_string())?;
        let resolved = self.model.get().await.map_err(|error| error.to_string())?;
        let options = options(&self.guards.config, resolved.profile.as_deref());
        self.guards.purse.start_afresh();
        let passage = self.passage(CancellationToken::new());
        let compactor = Compactor {
            model: &passage.guards.metered(resolved.model.as_ref()),
            inbox: &passage,
            journal: self.conversation.recorder.as_ref(),
            cancel: &passage.cancel,
            options: &options,
        };
        let context = &mut self.conversation.context;
        context.set_fudge_factor(options.fudge_factor);
        let compacted = compactor.on_request(context, strategy, focus).await;
        match compacted {
            // An interactive front end shows the entry.
            Ok(Some(_)) if self.guards.consent.can_ask => Ok(String::new()),
            Ok(Some(compaction)) => Ok(format!("{compaction}.")),
            Ok(None) if strategy == Strategy::Snip => Ok("There is no old tool output to snip.".to_owned()),
            Ok(None) => Ok(NOTHING.to_owned()),
            Err(ending) if ending.error.is_some() => Err(format!(
                "nothing was compacted: {}; `/compact force collapse` needs no model",
                ending.reason.unwrap_or_default().trim_end_matches('.')
            )),
            Err(ending) => {
                let reason = passage.halted_by_hook().map(str::to_owned).or(ending.reason);
                Err(format!("nothing was compacted: {}", reason.unwrap_or_default()))
            }
        }
    }

    /// What has been spent, and what fills the window.
    pub(crate) async fn tokens(&mut self) -> String {
        let mut lines = vec![format!("Conversation: {}", self.conversation.recorder.info().spend)];
        let (context, config) = (&mut self.conversation.context, &self.guards.config);
        context.set_fudge_factor(config.settings.context.token_fudge_factor);
        let (tokens, about) = (context.tokens(), if context.is_counted() { "" } else { "about " });
        let mut total = format!("In the context: {about}{} tokens", grouped(tokens));
        if let Ok(resolved) = self.model.get().await {
            let window = resolved.model.endpoint().abilities.context_window;
            let options = options(config, resolved.profile.as_deref());
            total += &format!(" of {} ({}%), ", grouped(window), tokens.saturating_mul(100) / window.max(1));
            total += &match options.strategies.is_empty() {
                true => "with automatic compaction off".to_owned(),
                false => format!("compacted at {}", grouped(options.threshold(window))),
            };
        }
        lines.push(total);
        lines.extend(context.parts().iter().map(|(name, size)| format!("  {name:18} {:>9}", grouped(*size))));
        lines.join("\n")
    }
}

/// `/tokens` during a turn, which has the context.
pub(crate) fn tokens_so_far(status: &Status) -> String {
    let Status { spend, context_tokens: tokens, window_tokens: window, .. } = *status;
    let share = tokens.saturating_mul(100).checked_div(window);
    let share = share.map(|share| format!(" of {} ({share}%)", grouped(window))).unwrap_or_default();
    format!(
        "Conversation: {spend}\nIn the context at the last reply: {} tokens{share}\n\
         Between turns, /tokens also shows what fills it.",
        grouped(tokens)
    )
}

/// A focus may start with "force" too, but is longer than two words.
fn wish(arguments: &str) -> Result<(Strategy, &str), String> {
    match arguments.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        ["force", "snip"] => Ok((Strategy::Snip, "")),
        ["force", "summarize" | "summarise"] => Ok((Strategy::Summarize, "")),
        ["force", "collapse"] => Ok((Strategy::Collapse, "")),
        ["force"] | ["force", _] => Err("/compact force takes snip, summarize or collapse".to_owned()),
        _ => Ok((Strategy::Summarize, arguments.trim())),
    }
}
