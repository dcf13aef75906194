//! Bytes in, deltas and a finished message out. Nothing here does I/O.

use std::collections::HashSet;

use prill_protocol::{AssistantMessage, Block, Message, StopReason};
use serde_json::Value;

use crate::adjustments::Adjustments;
use crate::draft::{Draft, check_count};
use crate::failure::Failure;
use crate::frames::{Event, Framer};
use crate::prompt::{id_from, uses_text_calls};
use crate::text_calls::Scanner;
use crate::wire::{self, Decoder};
use crate::{Delta, Endpoint, Request, WireKind};

pub(crate) type OnDelta<'a> = &'a mut (dyn FnMut(Delta) + Send);

pub(crate) struct Reader<'a> {
    endpoint: &'a Endpoint,
    history: &'a [Message],
    framer: Framer,
    decoder: Box<dyn Decoder>,
    /// For models that may write markup into their text.
    scanner: Option<Scanner<'a>>,
    pub draft: Draft,
    pub has_events: bool,
}

impl<'a> Reader<'a> {
    pub fn new(endpoint: &'a Endpoint, adjustments: &Adjustments, request: Request<'a>) -> Self {
        let as_text = uses_text_calls(endpoint, adjustments);
        let is_loose =
            as_text || endpoint.is_local || matches!(endpoint.wire, WireKind::Chat | WireKind::Ollama);
        Self {
            endpoint,
            history: request.messages,
            framer: Framer::default(),
            decoder: wire::decoder(endpoint.wire),
            scanner: is_loose.then(|| Scanner::new(request.tools, as_text, adjustments.starts_in_thought)),
            draft: Draft::default(),
            has_events: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8], on_delta: OnDelta<'_>) -> Result<(), Failure> {
        self.framer.push(bytes);
        while !self.draft.is_over
            && let Some(event) = self.framer.next()?
        {
            self.has_events = true;
            let outcome = self.read(&event);
            for delta in self.draft.fresh.drain(..) {
                match &mut self.scanner {
                    Some(scanner) => scanner.push(delta, on_delta),
                    None => on_delta(delta),
                }
            }
            outcome?;
        }
        Ok(())
    }

    fn read(&mut self, event: &Event) -> Result<(), Failure> {
        let items = event.data.as_array().map_or(std::slice::from_ref(&event.data), Vec::as_slice);
        for data in items {
            if event.is_error || is_error(data) {
                self.decoder.count(data, &mut self.draft);
                return Err(Failure::from_event(&event.name, data));
            }
            match data.as_str() {
                Some("[DONE]") => self.draft.is_over = true,
                _ => self.decoder.read(&event.name, data, &mut self.draft)?,
            }
            self.draft.check_size()?;
        }
        Ok(())
    }

    /// Ends the reply, which must have had an end marker or a reason for stopping.
    pub fn finish(
        &mut self,
        learned: &mut Adjustments,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, Failure> {
        self.framer.close();
        self.feed(&[], on_delta)?;
        let Draft { usage, is_over, pieces, .. } = self.draft;
        let mut blocks = std::mem::take(&mut self.draft.blocks);
        let Some(stop) = self.draft.stop.take().or((is_over && pieces > 0).then_some(StopReason::End)) else {
            return Err(Failure::unavailable("the stream ended before the reply did"));
        };
        blocks.retain(|block| match block {
            Block::Text { text, replay } | Block::Reasoning { text, replay } => {
                !text.is_empty() || replay.is_some()
            }
            Block::Call(call) => !call.name.is_empty() || !call.arguments.is_empty(),
        });
        let is_cut = stop == StopReason::Length;
        // Even arguments that parse may be short of what was meant: some servers close them.
        if let Some(Block::Call(call)) = blocks.last_mut() {
            call.cut_off = is_cut;
        }
        if let Some(scanner) = self.scanner.take() {
            learned.starts_in_thought = scanner.finish(&mut blocks, is_cut, on_delta);
            check_count(&blocks)?;
        }
        // The filter may have objected to a call, or have ended one half-way.
        if stop == StopReason::Refusal {
            blocks.retain(|block| !matches!(block, Block::Call(_)));
        }
        make_ids_unique(&mut blocks, self.history);
        Ok(AssistantMessage {
            blocks,
            origin: self.endpoint.origin(),
            stop,
            usage,
            cost_usd: self.cost_usd(),
        })
    }

    /// Whether the provider has reported any usage.
    pub fn is_counted(&self) -> bool {
        self.draft.usage.input_tokens > 0 || self.draft.usage.output_tokens > 0
    }

    pub fn cost_usd(&self) -> Option<f64> {
        let price =
            self.endpoint.price.filter(|price| self.is_counted() || price.input + price.output == 0.0);
        self.draft.cost_usd.or(price.map(|price| price.of(self.draft.usage)))
    }
}

fn is_error(data: &Value) -> bool {
    let error = &data["error"];
    error.as_object().is_some_and(|error| !error.is_empty())
        || error.as_str().is_some_and(|error| !error.is_empty())
        || data["type"] == "error"
        || data["object"] == "error"
}

fn make_ids_unique(blocks: &mut [Block], history: &[Message]) {
    let replies = history.iter().filter_map(|message| match message {
        Message::Assistant(reply) => Some(reply),
        _ => None,
    });
    let mut used: HashSet<&str> =
        replies.flat_map(AssistantMessage::calls).map(|call| call.id.as_str()).collect();
    for block in blocks {
        if let Block::Call(call) = block {
            while call.id.is_empty() || used.contains(call.id.as_str()) {
                call.id = id_from(fastrand::u64(..));
            }
            used.insert(&call.id);
        }
    }
}
