//! One cost cap for all of a server's guests.
//!
//! A guest can reconnect, take another name, or stop a reply before its usage is reported. So the
//! count is of requests as they are made, and not of a session's log.

use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use prill_llm::{Delta, Endpoint, ErrorKind, LlmError, Model, Price, Request};
use prill_protocol::AssistantMessage;

pub struct Budget {
    cap_usd: f64,
    spent_usd: Mutex<f64>,
}

impl Budget {
    pub fn new(cap_usd: f64) -> Self {
        Self { cap_usd, spent_usd: Mutex::default() }
    }

    fn spent_usd(&self) -> MutexGuard<'_, f64> {
        self.spent_usd.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn admit<'a>(&self, endpoint: &'a Endpoint) -> Result<&'a Price, LlmError> {
        let message = match &endpoint.price {
            Some(price) if *self.spent_usd() < self.cap_usd => return Ok(price),
            Some(_) => "the server's guests have spent its --max-cost; ask the person who runs it for more",
            None => {
                "the server's --max-cost cannot be kept, as the model's price is unknown; \
                 ask the person who runs it to set `app.price`"
            }
        };
        Err(LlmError { kind: ErrorKind::Quota, message: message.into() })
    }
}

pub(crate) struct Metered<'a> {
    pub model: &'a dyn Model,
    pub budget: Option<&'a Budget>,
}

#[async_trait]
impl Model for Metered<'_> {
    fn endpoint(&self) -> &Endpoint {
        self.model.endpoint()
    }

    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<AssistantMessage, LlmError> {
        let Some(budget) = self.budget else { return self.model.reply(request, on_delta).await };
        let price = budget.admit(self.endpoint())?;
        let mut tab = Tab { budget, price, request, written: String::new(), known_usd: None };
        let mut watch = |delta: Delta| {
            match &delta {
                Delta::Text(more) | Delta::Reasoning(more) => tab.written += more,
                Delta::Wasted { cost_usd, .. } => *budget.spent_usd() += cost_usd.unwrap_or_default(),
                Delta::Retry { .. } | Delta::Notice(_) => {}
            }
            on_delta(delta);
        };
        let reply = self.model.reply(request, &mut watch).await;
        match &reply {
            Ok(reply) => {
                tab.written.extend(reply.calls().map(|call| call.arguments.as_str()));
                tab.known_usd = reply.cost_usd;
            }
            Err(_) if tab.written.is_empty() => tab.known_usd = Some(0.0),
            Err(_) => {}
        }
        reply
    }
}

/// Paid when it is dropped, since that is how a request is cancelled.
struct Tab<'a> {
    budget: &'a Budget,
    price: &'a Price,
    request: Request<'a>,
    written: String,
    known_usd: Option<f64>,
}

impl Drop for Tab<'_> {
    fn drop(&mut self) {
        let guess = || self.price.of(prill_agent::guess_usage(self.request, &self.written));
        *self.budget.spent_usd() += self.known_usd.unwrap_or_else(guess);
    }
}
