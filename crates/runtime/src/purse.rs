//! `--max-rounds` and `--max-cost`, for the agent and its sub-agents together.

use std::sync::{Mutex, MutexGuard, PoisonError};

use prill_config::AppSettings;
use prill_protocol::{Spend, Usage, dollars};

pub(crate) struct Purse {
    max_rounds: Option<u32>,
    max_cost_usd: Option<f64>,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    /// Since the user's last message, so a goal's later turns count too.
    rounds: u32,
    /// By this process.
    spend: Spend,
    /// Since the user's last message, which may have been for a model that has a price.
    has_unpriced: bool,
}

impl Purse {
    pub(crate) fn new(app: &AppSettings) -> Self {
        Self { max_rounds: app.max_rounds, max_cost_usd: app.max_cost, used: Mutex::default() }
    }

    pub(crate) fn start_afresh(&self) {
        let mut used = self.used();
        (used.rounds, used.has_unpriced) = (0, false);
    }

    /// Before the request, so that agents side by side cannot all take the last round.
    pub(crate) fn count_round(&self) {
        self.used().rounds += 1;
    }

    pub(crate) fn charge(&self, usage: Usage, cost_usd: Option<f64>) {
        let mut used = self.used();
        used.spend.charge(usage, cost_usd);
        used.has_unpriced |= cost_usd.is_none();
    }

    /// Why no further request may be made.
    pub(crate) fn refusal(&self) -> Option<String> {
        let used = self.used();
        let spent = used.spend.priced_usd;
        Some(match (self.max_rounds, self.max_cost_usd) {
            (Some(rounds), _) if used.rounds >= rounds => format!(
                "reached the cap of {rounds} rounds; resume the conversation to go on, or raise --max-rounds"
            ),
            (_, Some(cap)) if spent > 0.0 && spent >= cap => format!(
                "spent {}, which reaches the cost cap of {}; resume with a higher --max-cost to go on",
                dollars(spent),
                dollars(cap)
            ),
            (_, Some(_)) if used.has_unpriced => {
                "--max-cost cannot be kept, as the model's price is unknown or its server reports no usage; \
                 set `app.price`, or drop the cap"
                    .to_owned()
            }
            _ => return None,
        })
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
