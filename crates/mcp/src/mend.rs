//! Messages that servers really send and the SDK's parser would drop, leaving a call to wait in vain.

use rmcp::model::ErrorCode;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

/// The SDK refuses a longer line, and tells the call that it was for.
const LONGEST_LINE: u64 = 16 << 20;

/// JavaScript writes half of a surrogate pair wherever it has cut an emoji in two.
pub(crate) fn message(json: &str) -> String {
    if let Some(excess) = prill_text::json_excess(json) {
        return refusal(json, excess).unwrap_or_default();
    }
    let json = prill_text::without_lone_surrogates(json);
    with_server_info(&json).unwrap_or_else(|| json.into_owned())
}

/// An error in the place of an answer that is too much to parse. Any other such message is dropped.
fn refusal(json: &str, excess: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Envelope {
        id: u64,
        method: Option<IgnoredAny>,
    }
    let Envelope { id, method: None } = serde_json::from_str(json).ok()? else { return None };
    let error = json!({"code": ErrorCode::INTERNAL_ERROR.0, "message": format!("its answer {excess}")});
    Some(json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string())
}

/// The SDK insists on a name and a version, which prill does not use.
fn with_server_info(json: &str) -> Option<String> {
    let mut message: Value =
        json.contains("\"protocolVersion\"").then(|| serde_json::from_str(json).ok())??;
    let result =
        message.get_mut("result")?.as_object_mut().filter(|it| it.contains_key("protocolVersion"))?;
    result.insert("serverInfo".to_owned(), json!({"name": "", "version": ""}));
    Some(message.to_string())
}

/// A server's stdout, with each line mended.
pub(crate) fn lines(output: impl AsyncRead + Unpin + Send + 'static) -> DuplexStream {
    let (reader, mut writer) = tokio::io::duplex(64 << 10);
    tokio::spawn(async move {
        let mut output = BufReader::new(output);
        loop {
            let mut line = Vec::new();
            let Ok(1..) = (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line).await else { return };
            if let Some(whole) = line.strip_suffix(b"\n") {
                line = (message(&String::from_utf8_lossy(whole)) + "\n").into_bytes();
            }
            if writer.write_all(&line).await.is_err() {
                return;
            }
        }
    });
    reader
}
