use reqwest::header::HeaderMap;

use super::*;
use crate::ErrorKind::*;
use crate::adjustments::Remedy;

fn failure(status: u16, message: &str) -> Failure {
    Failure::from_response(
        status,
        &HeaderMap::new(),
        json!({"error": {"message": message}}).to_string().as_bytes(),
    )
}

#[test]
fn each_error_is_retried_compacted_or_final() {
    for (status, message, kind, is_transient) in [
        (400, "This model's maximum context length is 4096 tokens", Overflow, false),
        (400, "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000", Overflow, false),
        (500, "the input length exceeds the context length", Overflow, false),
        (400, "The input (9000 tokens) is longer than the model's context length", Overflow, false),
        (
            400,
            "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
            Overflow,
            false,
        ),
        (400, "invalid params, context window exceeds limit", Overflow, false),
        (400, "Input length 9 exceeds the maximum allowed input length of 8 tokens", Overflow, false),
        (400, "prompt token count of 9 exceeds the limit of 8", Overflow, false),
        (400, "Prompt has 9 tokens, but the configured context size is 8 tokens", Overflow, false),
        (400, "The total length of all messages is too long", Overflow, false),
        (429, "Request too large for m on tokens per min (TPM): Limit 3, Requested 4.", Overflow, false),
        (429, "Budget has been exceeded! Current cost: 10.1, Max budget: 10.0", Quota, false),
        (400, "budget_exceeded", Quota, false),
        (404, "This model version has reached the end of its life.", UnknownModel, false),
        (400, "The supported API model names are a or b, but you passed c.", UnknownModel, false),
        (403, "Country, region, or territory not supported", Unavailable, false),
        (407, "", Unavailable, false),
        (413, "Payload too large", Overflow, false),
        (500, "context deadline exceeded", Unavailable, true),
        (429, "Too many tokens, please wait before trying again.", RateLimited, true),
        (429, "Rate limit reached. Reduce the length of the messages, or see /billing.", RateLimited, true),
        (429, "You exceeded your current quota. Please retry in 4.5s.", RateLimited, true),
        (429, "You exceeded your current quota, please check your plan.", Quota, false),
        (429, "Quota exceeded: GenerateRequestsPerDayPerProject. Please retry in 4s.", Quota, false),
        (400, "Your credit balance is too low to access the API.", Quota, false),
        (402, "Pay up", Quota, false),
        (403, "Forbidden", Auth, false),
        (404, "model 'nope' not found", UnknownModel, false),
        (404, "Not Found", Rejected, false),
        (503, "Loading model", Unavailable, true),
        (503, "model backend not found, scaling up", Unavailable, true),
        (408, "Timeout", Unavailable, true),
        (422, "Bad temperature", Rejected, false),
    ] {
        let failure = failure(status, message);
        assert_eq!((failure.kind, failure.is_transient), (kind, is_transient), "{message}");
    }
}

#[test]
fn a_server_without_native_tools_is_recognised() {
    for (status, message) in [
        (400, "registry.ollama.ai/library/smol:latest does not support tools"),
        (500, "tools param requires --jinja flag"),
        (400, "\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set"),
        (404, "No endpoints found that support tool use."),
        (400, "This model doesn’t support tool use in streaming mode."),
    ] {
        assert_eq!(failure(status, message).remedies, [Remedy::TextCalls], "{message}");
    }
}

#[test]
fn an_untrusted_certificate_names_its_own_cure() {
    let (failure, url) =
        (Failure::transient(Unreachable, "invalid peer certificate: UnknownIssuer"), "https://gpu.lan/v1");
    assert_eq!(
        failure.into_error(&plain_chat(), &url.parse().unwrap(), &Default::default()).message,
        "https://gpu.lan is not trusted (invalid peer certificate: UnknownIssuer); \
         add its authority to the system's certificates or set SSL_CERT_FILE."
    );
}

#[test]
fn a_refusal_that_is_not_about_the_key_does_not_blame_it() {
    let url = "https://a.example/v1".parse().unwrap();
    let message =
        |status, said| failure(status, said).into_error(&plain_chat(), &url, &Default::default()).message;
    assert_eq!(
        [message(403, "Territory not supported"), message(407, "Who?")],
        [
            "acme does not serve m1 where this request came from (HTTP 403: Territory not supported); \
             check the VPN or proxy, or choose another provider.",
            "The proxy on the way to acme wants a login (HTTP 407: Who?); \
             put user:password@ in HTTPS_PROXY or HTTP_PROXY, or add the host to NO_PROXY."
        ]
    );
}

#[test]
fn the_message_is_found_in_any_body() {
    let quoted =
        r#"{"detail": [{"loc": ["body", "x"], "msg": "Extra inputs", "input": "prompt is too long"}]}"#;
    for (body, detail) in [
        (r#"[{"error": {"message": "No"}}]"#, "HTTP 400: No"),
        (r#"{"error": {"message": "Failed", "metadata": {"raw": "No"}}}"#, "HTTP 400: Failed: No"),
        (quoted, r#"HTTP 400: Extra inputs at ["body","x"]"#),
        ("<html><title>No</title><body>…</body></html>", "HTTP 400: No"),
        ("", "HTTP 400"),
    ] {
        let failure = Failure::from_response(400, &HeaderMap::new(), body.as_bytes());
        assert_eq!((failure.kind, failure.detail.as_str()), (Rejected, detail));
    }
}
