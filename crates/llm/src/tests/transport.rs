use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use prill_protocol::{Secret, Usage};
use prill_testkit::{Response, Server};

use super::fixtures::{chat_delta, chat_stream, events, stream};
use super::served::*;
use super::*;
use crate::{Auth, ErrorKind, LlmError, Price, Signer, connect, fetch_json};

const SHORT: Duration = Duration::from_millis(300);
const LONG: Duration = Duration::from_secs(60);

#[tokio::test]
async fn each_wire_has_its_path_and_its_header_for_the_key() {
    let bearer = ("authorization", format!("Bearer {KEY}"));
    let bare = |name| (name, KEY.to_owned());
    for (wire, host, model, path, (header, value)) in [
        (WireKind::Chat, "openai", "m", "/v1/chat/completions?v=1", bearer.clone()),
        (WireKind::Chat, "azure", "m", "/v1/chat/completions?v=1", bare("api-key")),
        (WireKind::Ollama, "ollama", "m", "/v1/api/chat?v=1", bearer.clone()),
        (WireKind::Responses, "azure", "m", "/v1/responses?v=1", bare("api-key")),
        (WireKind::Messages, "anthropic", "m", "/v1/messages?v=1", bare("x-api-key")),
        (WireKind::VertexMessages, "vertex", "m@1", "/v1/models/m@1:streamRawPredict?v=1", bearer.clone()),
        (
            WireKind::Gemini,
            "google",
            "models/m",
            "/v1/models/m:streamGenerateContent?v=1&alt=sse",
            bare("x-goog-api-key"),
        ),
        (
            WireKind::Converse,
            "bedrock",
            "arn:a/m:0",
            "/v1/model/arn%3Aa%2Fm%3A0/converse-stream?v=1",
            bearer.clone(),
        ),
    ] {
        let server = serve([Response::events(stream(wire))]);
        let (base_url, auth) = (format!("{}/v1?v=1", server.url()), at(&server).auth);
        assert_eq!(
            ask(Endpoint { base_url, auth, ..endpoint(wire, host, model) }).await.0.unwrap(),
            "Voilà 語"
        );
        let received = &server.requests()[0];
        assert_eq!((received.path.as_str(), &received.headers[header]), (path, &value));
        assert_eq!(received.headers.contains_key("anthropic-version"), wire == WireKind::Messages);
    }
}

#[tokio::test]
async fn a_stream_that_fails_is_retried_in_plain_view() {
    let start = || events(&[chat_delta(json!({"content": "Hel"}))]);
    let check = async |broken: Response, expected: &str| {
        let server = serve([broken, saying("Hello")]);
        let mut endpoint = at(&server);
        endpoint.retry.idle_timeout = SHORT;
        let (outcome, deltas) = ask(endpoint).await;
        assert_eq!(outcome.unwrap(), "Hello");
        let [first, Delta::Retry { attempt: 2, max_attempts: 6, cause, .. }, last] = &deltas[..] else {
            panic!("{deltas:?}");
        };
        assert_eq!((first, last), (&text("Hel"), &text("Hello")));
        assert!(cause.starts_with(expected), "{cause}");
    };
    tokio::join!(
        check(Response::events(start()).stall(), "timed out after"),
        check(Response::events(start()).hang_up(), "the connection broke"),
        check(Response::events(start()), "the stream ended before"),
        check(Response::events(start() + &events(&[json!({"error": "Overloaded"})])), "Overloaded"),
    );
}

#[tokio::test]
async fn what_each_failed_attempt_used_is_reported() {
    let (error, counts) =
        (json!({"message": "Overloaded"}), json!({"input_tokens": 43, "output_tokens": 10}));
    let chat_counts = json!({"prompt_tokens": 43, "completion_tokens": 10});
    let check = async |wire, event| {
        let server = serve([Response::events(events(&[event]))]);
        let price = Some(Price { input: 1e6, output: 2e6, ..Price::default() });
        let mut endpoint = Endpoint { wire, price, ..at(&server) };
        endpoint.retry.max_attempts = 2;
        let (outcome, mut deltas) = ask(endpoint).await;
        deltas.retain(|delta| !matches!(delta, Delta::Retry { .. }));
        let usage = Usage { input_tokens: 43, output_tokens: 10, ..Usage::default() };
        let wasted = Delta::Wasted { usage, cost_usd: Some(63.0) };
        assert_eq!(
            (outcome.unwrap_err().kind, deltas),
            (ErrorKind::Unavailable, vec![wasted; 2]),
            "{wire:?}"
        );
    };
    tokio::join!(
        check(WireKind::Chat, json!({"error": error, "usage": chat_counts})),
        check(WireKind::Chat, json!({"choices": [{"error": error}], "usage": chat_counts})),
        check(WireKind::Messages, json!({"type": "message_start", "message": {"usage": counts}})),
        check(
            WireKind::Responses,
            json!({"type": "response.failed", "response": {"error": error, "usage": counts}})
        ),
    );
}

#[tokio::test]
async fn keep_alives_show_life_but_are_not_the_first_token() {
    let hello = chat_stream([json!({"content": "Hello"})], "stop");
    let role = events(&[chat_delta(json!({"role": "assistant", "content": ""}))]);
    let slow = serve([Response::events(format!(": wait\n\n{role}")).then(SHORT * 2, hello.clone())]);
    let mut patient = at(&slow);
    patient.retry.idle_timeout = SHORT;

    let ticking = (0..12).fold(Response::events(""), |response, _| response.then(SHORT / 3, ": wait\n\n"));
    let alive = serve([ticking.then(Duration::ZERO, hello)]);
    let mut hasty = at(&alive);
    hasty.retry.first_token_timeout = SHORT * 3;

    let mut impatient = at(&slow);
    (impatient.retry.first_token_timeout, impatient.retry.max_attempts) = (SHORT / 3, 1);

    let (patient, hasty, impatient) = tokio::join!(ask(patient), ask(hasty), ask(impatient));
    for outcome in [patient, hasty] {
        assert_eq!(outcome, (Ok("Hello".to_owned()), vec![text("Hello")]));
    }
    assert_eq!(impatient.0.unwrap_err().kind, ErrorKind::Unavailable);
}

#[tokio::test]
async fn a_hint_is_obeyed_until_the_attempts_run_out() {
    let server = serve([refusing(429, "Slow down.").header("retry-after-ms", "1005")]);
    let mut endpoint = at(&server);
    endpoint.retry.max_attempts = 3;
    let (outcome, deltas) = ask(endpoint).await;
    let (wait, cause) = (Duration::from_millis(1005), "HTTP 429: Slow down");
    assert_eq!(
        deltas,
        [2, 3].map(|attempt| Delta::Retry { attempt, max_attempts: 3, wait, cause: cause.into() })
    );
    assert_eq!((outcome.unwrap_err().kind, server.requests().len()), (ErrorKind::RateLimited, 3));
}

#[tokio::test]
async fn what_waiting_cannot_mend_stops_at_once() {
    for (response, message) in [
        (
            refusing(429, "Slow down.").header("retry-after", "3600"),
            "acme is rate limiting requests (HTTP 429: Slow down); try again in 60 minutes or choose another model.",
        ),
        (
            Response::json(429, &json!({"error": {"message": "Empty.", "code": "insufficient_quota"}})),
            "The quota or credit at acme is spent (HTTP 429: Empty); add to it or choose another model.",
        ),
        (
            refusing(401, &format!("Bad key {KEY}\x1b[2J")),
            "acme refused the API key (HTTP 401: Bad key [redacted]␛[2J); check ACME_API_KEY or run `prill connect`.",
        ),
        (
            refusing(500, "Broken").header("x-should-retry", "false"),
            "acme failed to answer (HTTP 500: Broken); try again later or choose another model.",
        ),
        (
            Response::new(200, "text/html", "<html><style>\n{ color: red }</style></html>"),
            "URL/v1/chat/completions is not acme's API (it sent a web page); check the base URL and the model's name.",
        ),
    ] {
        let server = serve([response]);
        let (outcome, deltas) = ask(at(&server)).await;
        assert_eq!(
            (outcome.unwrap_err().message.replace(&server.url(), "URL"), deltas),
            (message.to_owned(), vec![])
        );
    }
}

#[tokio::test]
async fn a_local_server_that_is_not_running_fails_at_once() {
    // Bound but not listening, so the port refuses connections and stays ours.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let base_url = format!("http://{}", socket.local_addr().unwrap());
    let (outcome, deltas) = ask(Endpoint { base_url: base_url.clone(), ..plain_chat() }).await;
    let error = outcome.unwrap_err();
    assert_eq!((error.kind, deltas), (ErrorKind::Unreachable, vec![]));
    assert!(
        error.message.starts_with(&format!("Could not reach acme at {base_url} (Connection refused")),
        "{error}"
    );
}

#[tokio::test]
async fn a_body_left_open_after_its_end_does_not_hang() {
    let unmarked = chat_stream([json!({"content": "Hello"})], "stop").replace("data: [DONE]", "");
    for (response, idle_timeout) in [(saying("Hello"), LONG), (Response::events(unmarked), SHORT)] {
        let server = serve([response.stall()]);
        let mut endpoint = at(&server);
        endpoint.retry.idle_timeout = idle_timeout;
        let outcome = tokio::time::timeout(LONG / 2, ask(endpoint)).await.unwrap();
        assert_eq!(outcome, (Ok("Hello".to_owned()), vec![text("Hello")]));
    }
}

#[tokio::test]
async fn one_connection_serves_every_round() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut endpoint =
        Endpoint { base_url: format!("http://{}", listener.local_addr().unwrap()), ..plain_chat() };
    endpoint.retry.max_attempts = 1;
    let server = std::thread::spawn(move || {
        let mut connection = BufReader::new(listener.accept().unwrap().0);
        drop(listener);
        for _ in 0..3 {
            let head: Vec<_> =
                connection.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            connection.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
            let body = chat_stream([json!({"content": "Hello"})], "stop");
            let head = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";
            connection
                .get_mut()
                .write_all(format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len()).as_bytes())
                .unwrap();
        }
    });
    let model = connect(endpoint);
    for _ in 0..3 {
        assert_eq!(send(&*model, &[user("Hi")]).await.0.unwrap(), "Hello");
    }
    server.join().unwrap();
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_its_origin() {
    let other = serve([saying("Elsewhere")]);
    let moved = |target: &str| Response::new(307, "text/plain", "").header("location", target);
    let server = serve([moved("/v2"), saying("Hello"), moved(&other.url())]);
    assert_eq!(ask(at(&server)).await.0.unwrap(), "Hello");
    let error = ask(at(&server)).await.0.unwrap_err();
    assert!(error.message.contains(&format!("it redirects to {}", other.url())), "{error}");
    assert_eq!(other.requests().len(), 0);
}

#[test]
fn plain_loopback_needs_no_certificates_and_skips_the_proxy() {
    let proxy = serve([saying("Proxied")]);
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "tests::transport::a_redirect_is_followed_only_within_its_origin"])
        .env_clear()
        .envs([("http_proxy", proxy.url()), ("ALL_PROXY", proxy.url())])
        .envs([("SSL_CERT_FILE", "/dev/null"), ("SSL_CERT_DIR", "/dev/null")])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&child.stdout).contains("1 passed"), "{child:?}");
    assert_eq!(proxy.requests().len(), 0);
}

#[derive(Debug, Default)]
struct Counter(AtomicU32);

#[async_trait::async_trait]
impl Signer for Counter {
    async fn sign(&self, request: &mut reqwest::Request) -> Result<(), LlmError> {
        let token = format!("Bearer session-token-{}", self.0.fetch_add(1, Ordering::Relaxed));
        let mut value = reqwest::header::HeaderValue::try_from(token).unwrap();
        value.set_sensitive(true);
        request.headers_mut().insert("authorization", value);
        Ok(())
    }
}

#[tokio::test]
async fn each_attempt_is_signed_and_no_token_is_shown() {
    let server = Server::start(|received| {
        refusing(503, &received.headers["authorization"]).header("retry-after", "0")
    });
    let mut endpoint = Endpoint { auth: Auth::Signed(Arc::new(Counter::default())), ..at(&server) };
    endpoint.retry.max_attempts = 2;
    let shown = format!("{:?}", ask(endpoint).await);
    assert_eq!((shown.matches("Bearer [redacted]").count(), shown.contains("session-token")), (2, false));
    assert_eq!(server.requests()[1].headers["authorization"], "Bearer session-token-1");
}

#[tokio::test]
async fn the_trace_is_private_and_holds_no_key() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace");
    let server = serve([Response::new(401, "text/plain", &KEY[..9]).then(SHORT / 10, &KEY[9..])]);
    let model = connect(Endpoint { trace: Some(path.clone()), ..at(&server) });
    send(&*model, &[user(&format!("My key is {KEY}"))]).await.0.unwrap_err();
    let trace = std::fs::read_to_string(&path).unwrap();
    assert!(trace.contains("My key is [redacted]") && trace.ends_with("HTTP 401\n[redacted]\n"), "{trace}");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn json_is_fetched_once_with_the_endpoints_credentials() {
    let listing = json!({"data": []});
    let ok = Response::json(200, &listing);
    let server =
        serve([ok.clone(), ok, refusing(503, "Busy"), saying("Not JSON"), Response::events("").stall()]);
    let endpoint = Endpoint { headers: vec![("x-team".into(), Secret::new("blue"))], ..at(&server) };
    let fetch = async |body, timeout| {
        fetch_json(&endpoint, &server.url(), body, timeout).await.map_err(|error| error.kind)
    };
    assert_eq!(fetch(None, LONG).await, Ok(listing.clone()));
    assert_eq!(fetch(Some(&listing), LONG).await, Ok(listing.clone()));
    assert_eq!(fetch(None, LONG).await, Err(ErrorKind::Unavailable));
    assert_eq!(fetch(None, LONG).await, Err(ErrorKind::Rejected));
    assert_eq!(fetch(None, SHORT).await, Err(ErrorKind::Unreachable));
    let requests = server.requests();
    assert_eq!(
        (requests[0].method.as_str(), requests[1].method.as_str(), &requests[1].body),
        ("GET", "POST", &listing)
    );
    assert_eq!(
        (&requests[0].headers["authorization"], &*requests[0].headers["x-team"]),
        (&format!("Bearer {KEY}"), "blue")
    );
}
