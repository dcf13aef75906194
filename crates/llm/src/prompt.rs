//! A request made valid for one endpoint, in the shape that every wire starts from.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use prill_protocol::{AssistantMessage, Block, Image, Message, Origin, Part, ToolCall, ToolResult, ToolSpec};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::adjustments::Adjustments;
use crate::quirks::{Family, Host, Thinking};
use crate::{Endpoint, Request, ToolCalls, WireKind, parse_arguments, text_calls};

const SHORT_ID_LENGTH: usize = 9;
const TOKENS_FOR_AN_IMAGE: usize = 1600;
const FALLBACK_CAP: u64 = 8192;

pub(crate) struct Prompt<'a> {
    pub endpoint: &'a Endpoint,
    pub host: &'static Host,
    pub family: &'static Family,
    pub adjustments: &'a Adjustments,
    pub system: Cow<'a, str>,
    /// Those to send natively.
    pub tools: &'a [ToolSpec],
    /// The two roles alternate, the user is first, and no turn is empty.
    pub turns: Vec<Turn<'a>>,
    pub cache_key: &'a str,
}

pub(crate) enum Turn<'a> {
    User { results: Vec<Outcome<'a>>, pieces: Vec<Piece<'a>> },
    Assistant(Vec<Item<'a>>),
}

pub(crate) enum Piece<'a> {
    /// Never blank.
    Text(Cow<'a, str>),
    Image(&'a Image),
}

pub(crate) struct Outcome<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    /// Never blank.
    pub text: Cow<'a, str>,
    pub images: Vec<&'a Image>,
    pub is_error: bool,
}

/// Reasoning and replay data are here only when this endpoint's model wrote them.
pub(crate) enum Item<'a> {
    /// Blank only when it has replay data.
    Text {
        text: Cow<'a, str>,
        replay: Option<&'a Value>,
    },
    Reasoning {
        text: &'a str,
        replay: Option<&'a Value>,
    },
    Call(Call<'a>),
}

pub(crate) struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub replay: Option<&'a Value>,
    raw_arguments: &'a str,
}

impl Call<'_> {
    /// Always an object: empty if what the model wrote is not one.
    pub fn arguments(&self) -> Value {
        Value::Object(parse_arguments(self.raw_arguments).unwrap_or_default())
    }

    /// The model's own bytes where they are valid, which keeps its cache warm.
    pub fn arguments_text(&self) -> Cow<'_, str> {
        let raw = self.raw_arguments;
        let is_valid = raw.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(raw).is_ok();
        if is_valid { raw.into() } else { self.arguments().to_string().into() }
    }
}

impl<'a> Prompt<'a> {
    pub fn new(endpoint: &'a Endpoint, adjustments: &'a Adjustments, request: Request<'a>) -> Self {
        let host = Host::named(&endpoint.host);
        let as_text = uses_text_calls(endpoint, adjustments);
        // These wires refuse a history with calls in it unless tools are on offer.
        let needs_tools =
            matches!(endpoint.wire, WireKind::Messages | WireKind::VertexMessages | WireKind::Converse);
        let mut history = History {
            endpoint,
            adjustments,
            origin: endpoint.origin(),
            short_ids: host.short_ids,
            as_text: as_text || (needs_tools && request.tools.is_empty() && has_results(request)),
            turns: Vec::new(),
            used_ids: HashSet::new(),
            open_calls: HashMap::new(),
        };
        if as_text {
            text_calls::examples(endpoint, request.tools)
                .iter()
                .for_each(|message| history.add(message, false));
        }
        for (index, message) in request.messages.iter().enumerate() {
            history.add(message, index >= adjustments.foreign_before);
        }
        let system = match as_text && !request.tools.is_empty() {
            true => text_calls::describe_tools(request.system, request.tools).into(),
            false => request.system.into(),
        };
        Self {
            endpoint,
            host,
            family: Family::of(&endpoint.model, &endpoint.host),
            adjustments,
            system,
            tools: if as_text { &[] } else { request.tools },
            turns: history.turns,
            cache_key: prill_text::head(request.cache_key, 64),
        }
    }

    pub fn system(&self) -> Option<&str> {
        (!is_blank(&self.system)).then_some(&self.system)
    }

    pub fn thinking(&self) -> Option<Thinking<'a>> {
        Thinking::wanted(self.endpoint, self.host, self.family)
    }

    pub fn temperature(&self) -> Option<f64> {
        let is_thinking_claude = self.family.is_claude && self.thinking().is_some_and(|wish| wish.is_on);
        let temperature = self.endpoint.tuning.temperature.or(self.must_copy_exactly().then_some(0.0));
        temperature.filter(|_| !self.family.refuses_temperature && !is_thinking_claude)
    }

    /// A small model that writes its own calls garbles names and text under a server's usual sampling.
    /// One that thinks is left alone, since greedy thinking goes in circles.
    pub fn must_copy_exactly(&self) -> bool {
        self.endpoint.is_lean
            && uses_text_calls(self.endpoint, self.adjustments)
            && self.endpoint.abilities.reasoning != Some(true)
    }

    /// The output cap, where the user set one or the host's default is too low.
    pub fn cap(&self) -> Option<u64> {
        let limit = self.model_limit().filter(|_| self.host.low_default_cap);
        self.endpoint.tuning.max_tokens.or(limit).map(|cap| self.fitted(cap))
    }

    /// The output cap for a wire that must have one.
    pub fn required_cap(&self) -> u64 {
        self.fitted(self.endpoint.tuning.max_tokens.or(self.model_limit()).unwrap_or(FALLBACK_CAP))
    }

    fn model_limit(&self) -> Option<u64> {
        self.endpoint
            .abilities
            .max_output_tokens
            .or(self.family.output_limit)
            .filter(|_| !self.adjustments.forget_limit)
    }

    /// Three bytes to a token errs on the large side, so a sixteenth of the window is always asked for.
    fn fitted(&self, cap: u64) -> u64 {
        let window = self.endpoint.abilities.context_window;
        let size = self.size();
        let tokens = (size.text_bytes + size.reasoning_bytes) / 3 + size.images * TOKENS_FOR_AN_IMAGE;
        let room = window.saturating_sub(tokens as u64);
        cap.min(room.max(window / 16)).max(1)
    }

    pub fn size(&self) -> Size {
        let tools = self.tools.iter().map(|tool| tool.description.len() + tool.parameters.to_string().len());
        let mut size =
            Size { text_bytes: self.system.len() + tools.sum::<usize>(), reasoning_bytes: 0, images: 0 };
        for turn in &self.turns {
            match turn {
                Turn::User { results, pieces } => {
                    for result in results {
                        size.text_bytes += result.text.len();
                        size.images += result.images.len();
                    }
                    pieces.iter().for_each(|piece| match piece {
                        Piece::Text(text) => size.text_bytes += text.len(),
                        Piece::Image(_) => size.images += 1,
                    });
                }
                Turn::Assistant(items) => items.iter().for_each(|item| match item {
                    Item::Text { text, .. } => size.text_bytes += text.len(),
                    Item::Reasoning { text, .. } => size.reasoning_bytes += text.len(),
                    Item::Call(call) => size.text_bytes += call.raw_arguments.len(),
                }),
            }
        }
        size
    }
}

pub(crate) struct Size {
    pub text_bytes: usize,
    /// Apart from the text, since many templates leave old reasoning out.
    pub reasoning_bytes: usize,
    pub images: usize,
}

pub(crate) fn uses_text_calls(endpoint: &Endpoint, adjustments: &Adjustments) -> bool {
    adjustments.text_calls || endpoint.abilities.tool_calls == ToolCalls::Text
}

fn has_results(request: Request<'_>) -> bool {
    request.messages.iter().any(|message| matches!(message, Message::Tool(_)))
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

struct History<'a> {
    endpoint: &'a Endpoint,
    adjustments: &'a Adjustments,
    origin: Origin,
    short_ids: bool,
    as_text: bool,
    turns: Vec<Turn<'a>>,
    used_ids: HashSet<Cow<'a, str>>,
    /// For each stored id, the ids on the wire of the calls that wait for a result.
    open_calls: HashMap<&'a str, Vec<Cow<'a, str>>>,
}

impl<'a> History<'a> {
    fn add(&mut self, message: &'a Message, may_be_own: bool) {
        match message {
            Message::User(user) => {
                for part in &user.parts {
                    match part {
                        Part::Text { text } if is_blank(text) => {}
                        Part::Text { text } => self.add_piece(Piece::Text(text.into())),
                        Part::Image(image) if self.shows(image) => self.add_piece(Piece::Image(image)),
                        Part::Image(image) => self.add_piece(Piece::Text(placeholder(image).into())),
                    }
                }
            }
            Message::Tool(result) => self.add_result(result),
            Message::Assistant(reply) => self.add_reply(reply, may_be_own && reply.origin == self.origin),
        }
    }

    fn shows(&self, image: &Image) -> bool {
        self.endpoint.abilities.vision && !self.adjustments.hides(image)
    }

    fn add_piece(&mut self, piece: Piece<'a>) {
        match self.turns.last_mut() {
            Some(Turn::User { pieces, .. }) => pieces.push(piece),
            _ => self.turns.push(Turn::User { results: Vec::new(), pieces: vec![piece] }),
        }
    }

    fn add_result(&mut self, result: &'a ToolResult) {
        let (images, hidden): (Vec<_>, Vec<_>) = result.images.iter().partition(|image| self.shows(image));
        let mut text = Cow::from(if is_blank(&result.text) { "(no output)" } else { &result.text });
        for image in hidden {
            text = format!("{text}\n{}", placeholder(image)).into();
        }
        let waiting = self.open_calls.get_mut(result.call_id.as_str()).filter(|ids| !ids.is_empty());
        // A result without a native call would be refused, so it goes as text too.
        let Some(id) = waiting.map(|ids| ids.remove(0)) else {
            self.add_piece(Piece::Text(text_calls::render_result(&result.name, &text).into()));
            return images.into_iter().for_each(|image| self.add_piece(Piece::Image(image)));
        };
        let outcome = Outcome { id, name: valid_name(&result.name), text, images, is_error: result.is_error };
        match self.turns.last_mut() {
            Some(Turn::User { results, .. }) => results.push(outcome),
            _ => self.turns.push(Turn::User { results: vec![outcome], pieces: Vec::new() }),
        }
    }

    fn add_reply(&mut self, reply: &'a AssistantMessage, is_own: bool) {
        let mut items = Vec::new();
        let own = |replay: &'a Option<Value>| replay.as_ref().filter(|_| is_own);
        for block in &reply.blocks {
            match block {
                Block::Text { text, replay } if !is_blank(text) || own(replay).is_some() => {
                    items.push(Item::Text { text: text.into(), replay: own(replay) });
                }
                Block::Reasoning { text, replay } if is_own => {
                    items.push(Item::Reasoning { text, replay: own(replay) })
                }
                Block::Call(call) => items.push(Item::Call(Call {
                    id: self.wire_id(call, is_own),
                    name: valid_name(&call.name),
                    replay: own(&call.replay),
                    raw_arguments: if call.cut_off { "" } else { &call.arguments },
                })),
                _ => {}
            }
        }
        // Reasoning that led to nothing is refused by Anthropic and OpenAI.
        while matches!(items.last(), Some(Item::Reasoning { .. })) {
            items.pop();
        }
        if self.as_text {
            items = calls_as_text(items);
        }
        let has_substance = items.iter().any(|item| match item {
            Item::Text { text, .. } => !is_blank(text),
            Item::Reasoning { .. } => false,
            Item::Call(_) => true,
        });
        if !has_substance {
            return;
        }
        if self.turns.is_empty() {
            self.add_piece(Piece::Text("(continued)".into()));
        }
        match self.turns.last_mut() {
            Some(Turn::Assistant(earlier)) => earlier.append(&mut items),
            _ => self.turns.push(Turn::Assistant(items)),
        }
    }

    fn wire_id(&mut self, call: &'a ToolCall, is_own: bool) -> Cow<'a, str> {
        let id = call.id.as_str();
        let is_valid = match self.endpoint.wire {
            _ if self.short_ids => {
                id.len() == SHORT_ID_LENGTH && id.bytes().all(|c| c.is_ascii_alphanumeric())
            }
            // Some hosts keep meaning in their own ids.
            WireKind::Chat if is_own => !id.is_empty(),
            WireKind::Chat => is_identifier(id, 40),
            _ => is_identifier(id, 64),
        };
        let mut wire_id = if is_valid { Cow::from(id) } else { short_id(id, 0).into() };
        while !self.used_ids.insert(wire_id.clone()) {
            wire_id = short_id(&wire_id, self.used_ids.len()).into();
        }
        if !self.as_text {
            self.open_calls.entry(id).or_default().push(wire_id.clone());
        }
        wire_id
    }
}

fn calls_as_text(items: Vec<Item<'_>>) -> Vec<Item<'_>> {
    let (mut kept, mut calls) = (Vec::new(), Vec::new());
    for item in items {
        match item {
            Item::Call(call) => calls.push(call),
            item => kept.push(item),
        }
    }
    if !calls.is_empty() {
        let markup = text_calls::render_calls(&calls);
        match kept.last_mut() {
            Some(Item::Text { text, .. }) => *text = format!("{text}\n{markup}").into(),
            _ => kept.push(Item::Text { text: markup.into(), replay: None }),
        }
    }
    kept
}

fn placeholder(image: &Image) -> String {
    format!("{} (not shown to this model)", image.label())
}

fn is_identifier_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn is_identifier(text: &str, max_length: usize) -> bool {
    (1..=max_length).contains(&text.len()) && text.chars().all(is_identifier_char)
}

/// A model may call a name that no wire would take back.
fn valid_name(name: &str) -> Cow<'_, str> {
    match name {
        "" => text_calls::UNNAMED.into(),
        _ if is_identifier(name, 64) => name.into(),
        _ => name.chars().take(64).map(|c| if is_identifier_char(c) { c } else { '_' }).collect(),
    }
}

/// FNV-1a, because the id must be the same in every release.
fn short_id(id: &str, salt: usize) -> String {
    let start = 0xcbf2_9ce4_8422_2325 ^ salt as u64;
    id_from(id.bytes().fold(start, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)))
}

/// Nine letters and digits, which every wire takes.
pub(crate) fn id_from(number: u64) -> String {
    let digits = std::iter::successors(Some(number), |rest| Some(rest / 36)).take(SHORT_ID_LENGTH);
    digits.filter_map(|rest| char::from_digit((rest % 36) as u32, 36)).collect()
}
