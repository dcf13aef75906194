//! Each provider is a stand-in on loopback, with the requests and answers of its maker's SDK or source.

use super::*;

const QUERY: &str = "a \"b\" & $KEY";
const ENCODED: &str = "a+%22b%22+%26+%24KEY";
const LISTED: &str = "1. Title (2026-01-02)\nhttps://a.test/\none … two";

fn search(rig: &Rig) -> ToolOutput {
    rig.call(1, json!({"query": QUERY}))
}

fn only(name: &str, server: &Server, variables: &[(&str, &str)]) -> Rig {
    Rig::with(json!({"search_provider": name, name: {"base_url": server.url()}}), variables, LOOPBACK)
}

fn result(excerpt: &str, text: Value, date: &str) -> Value {
    json!([{"title": "Title", "url": "https://a.test/", excerpt: text, date: "2026-01-02T03:04:05"}, {"title": "No URL"}])
}

fn tool_result(text: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}]}})
}

#[test]
fn each_provider_gets_its_own_request_and_only_its_own_key() {
    let keys = [
        ("EXA_API_KEY", "k-exa"),
        ("PARALLEL_API_KEY", "k-parallel"),
        ("BRAVE_API_KEY", "k-brave"),
        ("TAVILY_API_KEY", "k-tavily"),
    ];
    let (parts, whole) = (json!(["one", "two"]), json!("one …\ntwo"));
    for (name, answer, line, key, body) in [
        (
            "exa",
            json!({"results": result("highlights", parts.clone(), "publishedDate")}),
            "POST /search".to_owned(),
            Some("x-api-key: k-exa"),
            json!({"query": QUERY, "numResults": 8, "contents": {"highlights": true}}),
        ),
        (
            "parallel",
            json!({"results": result("excerpts", parts, "publish_date")}),
            "POST /v1/search".to_owned(),
            Some("x-api-key: k-parallel"),
            json!({"objective": QUERY, "search_queries": [QUERY], "max_chars_total": 12000}),
        ),
        (
            "brave",
            json!({"web": {"results": result("description", json!("<strong>one</strong> … two"), "page_age")}}),
            format!("GET /res/v1/web/search?count=8&q={ENCODED}&text_decorations=false"),
            Some("x-subscription-token: k-brave"),
            Value::Null,
        ),
        (
            "tavily",
            json!({"results": result("content", whole.clone(), "published_date")}),
            "POST /search".to_owned(),
            Some("authorization: Bearer k-tavily"),
            json!({"query": QUERY, "max_results": 8}),
        ),
        (
            "searxng",
            json!({"results": result("content", whole, "publishedDate")}),
            format!("GET /search?format=json&q={ENCODED}"),
            None,
            Value::Null,
        ),
    ] {
        let server = serving(Response::json(200, &answer));
        assert_eq!(content(&search(&only(name, &server, &keys))), LISTED, "{name}");
        let request = server.requests().remove(0);
        let sent_keys = request
            .headers
            .iter()
            .filter(|(_, it)| it.contains("k-"))
            .map(|(name, it)| format!("{name}: {it}"));
        assert_eq!(Vec::from_iter(sent_keys), Vec::from_iter(key));
        assert_eq!((format!("{} {}", request.method, request.path), request.body), (line, body));
    }
}

#[test]
fn with_no_key_exa_is_asked_and_then_parallel() {
    let unasked = Rig::new(json!({})).refusing("Exa");
    search(&unasked);
    assert_eq!(unasked.asked(), ["Exa or Parallel"]);

    let written = "Title: Title\nURL: https://a.test/\nHighlights:\none";
    let mut answers = [
        Response::events(format!("event: message\r\ndata: {}\r\n\r\n", tool_result(written))),
        Response::json(429, &json!({"error": {"code": -32000, "message": "Free limit reached"}})),
    ]
    .into_iter();
    let exa = Server::start(move |_| answers.next().unwrap());
    let listed = json!({"results": result("excerpts", json!(["one", "two"]), "publish_date")});
    let parallel = serving(Response::json(200, &tool_result(&listed.to_string())));
    let rig =
        Rig::new(json!({"exa": {"base_url": exa.url()}, "parallel": {"base_url": parallel.url() + "/mcp/"}}));
    assert_eq!((content(&search(&rig)), parallel.requests().len()), (written, 0));
    assert_eq!(content(&search(&rig)), LISTED);
    for (server, params) in [
        (exa, json!({"name": "web_search_exa", "arguments": {"query": QUERY, "numResults": 8}})),
        (
            parallel,
            json!({"name": "web_search", "arguments": {"objective": QUERY, "search_queries": [QUERY]}}),
        ),
    ] {
        let request = server.requests().remove(0);
        assert_eq!(
            (&*request.path, &*request.headers["accept"]),
            ("/mcp", "application/json, text/event-stream")
        );
        assert_eq!(
            request.body,
            json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        );
    }
}

#[test]
fn a_provider_that_is_set_up_is_the_only_one_asked() {
    let server = serving(Response::new(403, "text/html", "Forbidden"));
    let rig = Rig::with(json!({}), &[("SEARXNG_URL", &server.url())], LOOPBACK);
    assert_says(&search(&rig), true, "add `json` to `search.formats`");
    assert_eq!(rig.asked(), ["SearXNG"]);
}

#[test]
fn a_failure_gives_its_cause_and_the_next_step() {
    let elsewhere = serving(plain(""));
    let key = [("TAVILY_API_KEY", "k"), ("BRAVE_API_KEY", "k")];
    let mut tool_error = tool_result("Try later");
    tool_error["result"]["isError"] = true.into();
    for (name, response, words) in [
        (
            "tavily",
            Response::json(401, &json!({"detail": {"error": "Bad key"}})),
            "(\"Bad key\"); the user should check its key",
        ),
        ("tavily", redirect(&elsewhere.url()), "302 Found; the user should check its `base_url`"),
        ("brave", plain("<html>"), "not a list of results"),
        ("exa", Response::json(429, &json!({})), "the user can set EXA_API_KEY"),
        ("exa", Response::json(200, &tool_error), "it says \"Try later\""),
        (
            "searxng",
            Response::json(200, &json!({"results": [], "unresponsive_engines": [["a", "timeout"]]})),
            "its engines did not answer",
        ),
    ] {
        assert_says(&search(&only(name, &serving(response), &key)), true, words);
    }
    assert_says(
        &search(&only("brave", &serving(Response::json(200, &json!({"query": {}}))), &key)),
        false,
        "found nothing",
    );
    assert_says(
        &search(&only("brave", &elsewhere, &[])),
        true,
        "Brave needs a key; the user can set BRAVE_API_KEY",
    );
    assert_says(
        &search(&Rig::new(json!({"search_provider": "searxng"}))),
        true,
        "set `web.searxng.base_url`",
    );
    assert_eq!(elsewhere.requests().len(), 0);
}
