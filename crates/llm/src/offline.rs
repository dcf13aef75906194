//! The two halves of an exchange with no network between them, for the fuzzer.

use prill_protocol::AssistantMessage;

use crate::adjustments::Adjustments;
use crate::prompt::Prompt;
use crate::reader::Reader;
use crate::{Delta, Endpoint, Request, wire};

/// The body that would be sent.
pub fn encode(endpoint: &Endpoint, request: Request<'_>) -> Result<Vec<u8>, String> {
    let encoded = wire::encode(&Prompt::new(endpoint, &Adjustments::default(), request));
    encoded.map(|encoded| encoded.body).map_err(|failure| failure.detail)
}

/// Reads a response whose body arrives as `pieces`.
pub fn decode<'b>(
    endpoint: &Endpoint,
    request: Request<'_>,
    pieces: impl IntoIterator<Item = &'b [u8]>,
    on_delta: &mut (dyn FnMut(Delta) + Send),
) -> Result<AssistantMessage, String> {
    let mut adjustments = Adjustments::default();
    let mut reader = Reader::new(endpoint, &adjustments, request);
    let fed = pieces.into_iter().try_for_each(|piece| reader.feed(piece, on_delta));
    fed.and_then(|()| reader.finish(&mut adjustments, on_delta)).map_err(|failure| failure.detail)
}
