//! What a call is, and the table of those that a peer answers.

use std::collections::HashMap;
use std::pin::Pin;

use prill_host::HostError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Context;

/// A request, and what the peer does with it. It is encoded with postcard, so paths need
/// [`prill_host::raw`].
pub trait Call: Serialize + DeserializeOwned + Send + 'static {
    const NAME: &'static str;
    /// Whether losing the reply leaves it unknown what state the other machine is in.
    const CHANGES: bool = true;
    /// Whether [`crate::Link::limit_brief_calls`] applies.
    const IS_BRIEF: bool = false;
    /// Also the limit on the text that it streams.
    const MAX_REPLY_BYTES: usize = 4 << 20;
    type Reply: Serialize + DeserializeOwned + Send;

    /// Runs on the peer.
    fn answer(self, peer: &Context) -> impl Future<Output = Result<Self::Reply, HostError>> + Send;
}

pub(crate) type Answer = Pin<Box<dyn Future<Output = postcard::Result<Vec<u8>>> + Send>>;
type Handler = fn(&[u8], Context) -> Option<Answer>;

/// The default is what [`prill_host::Host`] needs.
#[derive(Clone)]
pub struct Calls(HashMap<&'static str, Handler>);

impl Default for Calls {
    fn default() -> Self {
        crate::calls::add_calls(Self(HashMap::new()))
    }
}

impl Calls {
    pub fn with<C: Call>(mut self) -> Self {
        self.0.insert(C::NAME, |arguments, context| {
            let call: C = decode(arguments)?;
            Some(Box::pin(async move { postcard::to_stdvec(&call.answer(&context).await) }))
        });
        self
    }

    pub(crate) fn start(&self, name: &str, arguments: &[u8], context: Context) -> Result<Answer, String> {
        let shown = prill_text::one_line(name, 40);
        let handler = self.0.get(name).ok_or_else(|| format!("it has no call named `{shown}`"))?;
        handler(arguments, context).ok_or_else(|| format!("the arguments of `{shown}` are malformed"))
    }
}

/// Bytes that are left over mean that the two sides disagree about the type.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::take_from_bytes(bytes).ok().and_then(|(value, rest)| rest.is_empty().then_some(value))
}
