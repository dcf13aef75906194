use prill_llm::Auth;
use prill_protocol::Secret;
use prill_testkit::model::{chunk, say};
use prill_testkit::{Response, Server};

use super::*;

const KEY: &str = "sk-the-real-one";
/// What one scripted reply costs at the price below.
const REPLY_USD: f64 = 0.00102;

struct Line {
    server: Server,
    relay: Relay,
    stop: CancellationToken,
}

impl Line {
    fn new(replies: Vec<Response>, cap: Option<f64>) -> Self {
        let mut replies = replies.into_iter();
        let server = Server::start(move |_| replies.next().unwrap_or_else(Response::not_found));
        let endpoint = Endpoint {
            model: "m".into(),
            base_url: format!("{}/api/v2?api-version=1", server.url()),
            auth: Auth::Key(Secret::new(KEY)),
            price: Some(Price { input: 1.0, output: 1.0, ..Price::default() }),
            ..Endpoint::default()
        };
        let (listener, stop) =
            (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), CancellationToken::new());
        let purses = [Arc::new(Purse::new(cap)), Arc::default()];
        Self { relay: Relay::start(listener, endpoint, purses, stop.clone()).unwrap(), server, stop }
    }

    async fn post(&self, path: &str, key: &str) -> (u16, String) {
        self.send(path, key, json!({"model": "another"})).await
    }

    async fn send(&self, path: &str, key: &str, body: Value) -> (u16, String) {
        let url = format!("{}{path}", self.relay.origin);
        let request = prill_llm::http_client(&url).unwrap().post(&url).bearer_auth(key);
        let response = request.body(body.to_string()).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap_or_default())
    }

    async fn ask(&self) -> u16 {
        self.post("/v1/chat/completions", self.relay.key()).await.0
    }
}

fn refusal(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"error": {"message": message}}))
}

#[tokio::test]
async fn the_key_is_added_outside_and_never_comes_back() {
    let line = Line::new(vec![refusal(401, &format!("Incorrect API key: {KEY}")), say("hi")], None);
    assert_eq!(line.post("/v1/chat/completions", "a-guess").await.0, 401);
    assert_eq!(line.post("/v1/files", line.relay.key()).await.0, 404);
    let linked = json!({"input": [{"content": [{"file_url": "https://example.com/fix.patch"}]}]});
    assert_eq!(line.send("/v1/responses", line.relay.key(), linked).await.0, 400);
    assert!(line.server.requests().is_empty());
    let (status, body) = line.post("/messages?beta=true", line.relay.key()).await;
    assert_eq!((status, &*body), (401, r#"{"error":{"message":"Incorrect API key: [redacted]"}}"#));
    assert_eq!(line.ask().await, 200);

    let sent = &line.server.requests()[0];
    assert_eq!(
        (&*sent.path, &sent.body),
        ("/api/v2/messages?api-version=1&beta=true", &json!({"model": "m"}))
    );
    assert_eq!(sent.headers["authorization"], format!("Bearer {KEY}"));
    let tally = line.relay.finish().await;
    assert_eq!((tally.fault, tally.replies, tally.cost_usd), (None, 1, Some(REPLY_USD)));
}

#[tokio::test]
async fn a_cap_stops_the_next_request_also_where_usage_is_untold() {
    let untold = || Response::events(chunk(json!({"content": "hi"})) + "data: [DONE]\n\n");
    for (replies, cap, cost) in
        [([say("a"), say("b")], 0.002, Some(2.0 * REPLY_USD)), ([untold(), untold()], 5e-6, None)]
    {
        let line = Line::new(replies.into(), Some(cap));
        assert_eq!([line.ask().await, line.ask().await], [200, 200]);
        assert!(!line.stop.is_cancelled());
        assert_eq!(
            (line.ask().await, line.server.requests().len(), line.stop.is_cancelled()),
            (402, 2, true)
        );
        let tally = line.relay.finish().await;
        assert_eq!((tally.halt, tally.cost_usd), (Some(Halt::TrialCap), cost));
    }
}

#[tokio::test]
async fn only_the_models_own_failures_are_faults() {
    let start = chunk(json!({"content": "a"}));
    let endings = [
        (refusal(400, "This model's maximum context length is 8192 tokens"), false),
        (refusal(400, "messages must alternate"), false),
        (refusal(429, "slow down"), true),
        (refusal(500, "oops"), true),
        (
            Response::events(start.clone())
                .then(std::time::Duration::from_millis(50), start.clone())
                .hang_up(),
            true,
        ),
        (Response::events(start + "data: {\"error\": {\"message\": \"overloaded\"}}\n\n"), true),
        (Response::new(200, "text/html", "<p>Log in</p>"), true),
    ];
    for (ending, is_fault) in endings {
        let line = Line::new(vec![say("hi"), ending.clone()], None);
        line.ask().await;
        line.ask().await;
        assert_eq!(line.relay.finish().await.fault.is_some(), is_fault, "{ending:?}");
    }
    let line = Line::new(Vec::new(), None);
    for _ in 0..MAX_FAULTS_IN_A_ROW {
        assert!(!line.stop.is_cancelled());
        line.ask().await;
    }
    assert_eq!(line.relay.finish().await.halt, Some(Halt::Faults));
}
