//! Keeps a conversation inside the window. Each compaction costs the provider's cache, so it comes
//! late and cuts deep.

mod opening;
mod plan;
mod room;
mod summary;

use prill_llm::{ErrorKind, Model};
use prill_protocol::{Compaction, Event, Level, Message, Record, Strategy};
use tokio_util::sync::CancellationToken;

use self::plan::Plan;
use self::room::Room;
use crate::{Context, Ending, Inbox, Journal, recall};

/// The `context` settings, which describe each of these. The default never compacts.
#[derive(Debug, Clone, Default)]
pub struct CompactionOptions {
    /// Those that may be used unasked.
    pub strategies: Vec<Strategy>,
    pub threshold_ratio: f64,
    pub retain_ratio: f64,
    pub keep_turns: usize,
    pub summary_max_tokens: u64,
    pub summary_retries: u32,
    pub overflow_retries: u32,
    pub snip_keep_rounds: usize,
    pub snip_threshold_chars: usize,
    pub snip_min_lines: usize,
    pub fudge_factor: f64,
    pub reserved_output_tokens: Option<u64>,
    pub safety_margin_tokens: Option<u64>,
    /// What something between prill and the model adds to each request.
    pub unseen_tokens: u64,
}

/// Each method changes the context by one record or not at all, so its future is safe to drop.
pub struct Compactor<'a> {
    pub model: &'a dyn Model,
    pub inbox: &'a dyn Inbox,
    pub journal: &'a dyn Journal,
    pub cancel: &'a CancellationToken,
    pub options: &'a CompactionOptions,
}

impl Compactor<'_> {
    /// Compacts because the user asked. `None` if there is nothing that `strategy` could take out.
    pub async fn on_request(
        &self,
        context: &mut Context,
        strategy: Strategy,
        focus: &str,
    ) -> Result<Option<Compaction>, Ending> {
        let room = self.room(context);
        let plan = Plan::new(context, room, self.options, &self.inbox.pinned(), strategy);
        let snip = plan::snip(context.messages(), self.options);
        if if strategy == Strategy::Snip { snip.cuts.is_empty() } else { !plan.drops_replies } {
            return Ok(None);
        }
        self.begin(Some(focus)).await?;
        let compaction = match strategy {
            Strategy::Snip => snip,
            Strategy::Summarize => {
                let summary = self.summarize(context, &plan, focus).await?;
                plan.with(strategy, summary)
            }
            Strategy::Collapse => plan.with(strategy, summary::digest(context, &plan)),
        };
        self.commit(context, compaction).map(Some)
    }

    /// Takes constant time unless the window is nearly full. Returns whether it compacted.
    pub(crate) async fn when_full(&self, context: &mut Context) -> Result<bool, Ending> {
        let (room, (_, used)) = (self.room(context), context.guesses());
        // What the last compaction could not free will not go now either.
        let trigger = room.trigger.max(context.settled + room.trigger / 4);
        let is_due = used > room.size || (used > trigger && context.messages().len() > 1);
        if !is_due {
            return Ok(false);
        }
        let has_compacted = self.make_room(context, room).await?;
        context.settled = context.guesses().1;
        Ok(has_compacted)
    }

    /// The provider knows better than the estimate, or than the window that prill was told of.
    pub(crate) async fn after_overflow(&self, context: &mut Context) -> Result<bool, Ending> {
        let room = self.room(context).refused(context.guesses());
        self.make_room(context, room).await
    }

    async fn make_room(&self, context: &mut Context, room: Room) -> Result<bool, Ending> {
        let may = |strategy| self.options.strategies.contains(&strategy);
        let (fixed, used) = context.guesses();
        let is_urgent = room.was_refused || used > room.size;
        let may_drop = may(Strategy::Summarize) || (may(Strategy::Collapse) && is_urgent);

        let snip = plan::snip(context.messages(), self.options);
        let freed = if may(Strategy::Snip) { plan::freed(context.messages(), &snip.cuts) } else { 0 };
        let is_deep = used - freed <= room.trigger / 2;
        let is_enough = freed >= room.size / 5 && used - freed <= room.trigger;
        if freed > 0 && (is_deep || (!may(Strategy::Summarize) && is_enough) || (!may_drop && is_urgent)) {
            self.begin(None).await?;
            return self.commit(context, snip).map(|_| true);
        }
        // Before any count, a guess can be half as much again, which is no ground to cut the user's words.
        let may_yet_fit = !room.was_refused
            && fixed + used * 2 / 3 < room.window
            && !context.messages().iter().any(is_reply);
        if !may_drop || may_yet_fit || fixed >= room.window {
            return Ok(false);
        }

        let strategy = if may(Strategy::Summarize) { Strategy::Summarize } else { Strategy::Collapse };
        let plan = Plan::new(context, room, self.options, &self.inbox.pinned(), strategy);
        let is_worthwhile = plan.size_without_summary + room.trigger / 8 < used;
        if !(is_worthwhile || (room.was_refused && plan.drops_replies)) {
            return Ok(false);
        }
        self.begin(None).await?;
        let (strategy, summary) = match strategy {
            // Only one huge message or result is in the way, and there is nothing to summarize.
            _ if !plan.drops_replies => (Strategy::Snip, summary::digest(context, &plan)),
            Strategy::Summarize => match self.summarize(context, &plan, "").await {
                Ok(summary) => (strategy, summary),
                Err(ending) if !is_about_the_summary(&ending) => return Err(ending),
                Err(ending) => {
                    let cause = ending.reason.unwrap_or_default();
                    if !may(Strategy::Collapse) {
                        self.warn(format!(
                            "the conversation could not be summarized, and stays whole: {cause}"
                        ));
                        return Ok(false);
                    }
                    self.warn(format!(
                        "a list of the latest steps stands in for the summary, which failed: {cause}"
                    ));
                    (Strategy::Collapse, summary::digest(context, &plan))
                }
            },
            _ => (strategy, summary::digest(context, &plan)),
        };
        if plan.clips_request {
            self.warn(
                "the message is too long for the window, so the model gets its ends and can search the rest"
                    .into(),
            );
        }
        self.commit(context, plan.with(strategy, summary)).map(|_| true)
    }

    async fn begin(&self, focus: Option<&str>) -> Result<(), Ending> {
        self.report_busy();
        let told = self.cancel.run_until_cancelled(self.inbox.before_compaction(focus)).await;
        told.filter(|()| !self.cancel.is_cancelled()).ok_or_else(Ending::interrupted)
    }

    fn commit(&self, context: &mut Context, mut compaction: Compaction) -> Result<Compaction, Ending> {
        compaction.tool = (!context.has_recall()).then(|| recall::SPEC.clone());
        compaction.tokens_before = context.tokens();
        compaction.tokens_after = context.tokens_after(&compaction);
        context.append(self.journal, Record::Compacted(compaction.clone()))?;
        Ok(compaction)
    }

    fn room(&self, context: &Context) -> Room {
        Room::new(context, self.options, self.model.endpoint().abilities.context_window)
    }

    fn report_busy(&self) {
        self.journal.report(Event::Busy { doing: "compacting".to_owned() });
    }

    fn warn(&self, text: String) {
        self.journal.report(Event::Notice { level: Level::Warning, text });
    }
}

/// Any other failure would stop the next request too, and must not cost the conversation its detail.
fn is_about_the_summary(ending: &Ending) -> bool {
    matches!(ending.error, Some(ErrorKind::Overflow | ErrorKind::Rejected | ErrorKind::Unavailable))
}

fn is_reply(message: &Message) -> bool {
    matches!(message, Message::Assistant(_))
}

#[cfg(test)]
mod tests;
