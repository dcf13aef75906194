use prill_llm::Price;
use prill_providers::{ModelInfo, ModelList, ProviderInfo, models, models_with, providers};
use prill_testkit::{Response, Server};
use serde_json::json;

use crate::servers::{ollama, pages, refuses};
use crate::user::{User, connection};

fn user_of(provider: &str, server: &Server) -> User {
    let prefix = provider.to_uppercase();
    User::new(&format!("{prefix}_API_KEY=k {prefix}_BASE_URL={}", server.url()), "")
}

async fn list(provider: &str, server: &Server) -> ModelList {
    models(&user_of(provider, server).config(), provider).await.unwrap()
}

fn ids(list: &ModelList) -> Vec<&str> {
    list.models.iter().map(|model| model.id.as_str()).collect()
}

#[test]
fn providers_say_what_they_need_and_have() {
    let user =
        User::new("GEMINI_API_KEY=g", "providers: [{name: mine, api_url: 'me:pw@llm.example/v1?key=s'}]");
    let all = providers(&user.connected("xai", connection("x", "", "grok-4.5")).config());
    let named = |name: &str| all.iter().find(|provider| provider.name == name).unwrap();
    let google = ProviderInfo {
        name: "google".into(),
        title: "Google Gemini".into(),
        key_variables: ["GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"]
            .map(String::from)
            .into(),
        default_model: Some("gemini-4-hydrogen".into()),
        url: Some("https://generativelanguage.googleapis.com/v1beta".into()),
        needs_url: false,
        needs_key: true,
        is_local: false,
        key_found_in: Some("GEMINI_API_KEY".into()),
        is_set_up: true,
    };
    assert_eq!(named("google"), &google);
    assert_eq!(named("xai").key_found_in.as_deref(), Some("the credentials file"));
    assert_eq!(named("mine").url.as_deref(), Some("https://llm.example/v1"));
    let needs = |name| (named(name).needs_url, named(name).needs_key);
    let expected = [(true, true), (true, false), (false, false), (false, false), (false, true)];
    assert_eq!(["azure", "compatible", "ollama", "bedrock", "fireworks-ai"].map(needs), expected);
    let set_up: Vec<_> =
        all.iter().filter(|provider| provider.is_set_up).map(|provider| &provider.name).collect();
    assert_eq!(set_up, ["google", "xai", "mine"]);
}

#[tokio::test]
async fn every_page_is_read() {
    let gemini = |name, method| json!({ "name": name, "supportedGenerationMethods": [method] });
    let server = pages(json!({
        "/v1/models?limit=1000": { "data": [{ "id": "b" }], "has_more": true, "last_id": "b" },
        "/v1/models?limit=1000&after_id=b": { "data": [{ "id": "a" }], "has_more": false, "last_id": "a" },
        "/v1beta/models?pageSize=1000": { "models": [gemini("models/a", "generateContent")], "nextPageToken": "+" },
        "/v1beta/models?pageSize=1000&pageToken=%2B":
            { "models": [gemini("models/b", "generateContent"), gemini("models/c", "predict")], "nextPageToken": "+" },
        "/inference-profiles?maxResults=1000": { "inferenceProfileSummaries": [{ "inferenceProfileId": "a" }] },
        "/foundation-models?byInferenceType=ON_DEMAND": { "modelSummaries": [
            { "modelId": "b", "outputModalities": ["TEXT"] }, { "modelId": "c", "outputModalities": ["VIDEO"] },
        ] },
    }));
    for provider in ["anthropic", "google", "bedrock"] {
        let list = list(provider, &server).await;
        assert_eq!((ids(&list), &list.note), (vec!["a", "b"], &None), "{provider}");
    }
}

#[tokio::test]
async fn the_live_list_wins_and_is_remembered() {
    let server = pages(json!({ "/v1/models": { "data": [
        { "id": "openai/gpt-4o", "context_length": 99000, "pricing": { "prompt": "-1", "completion": "-1" } },
        { "id": "new/model", "context_length": 9000, "top_provider": { "max_completion_tokens": 500 },
          "pricing": { "prompt": "0.0000003", "completion": "0.000015" }, "supported_parameters": ["reasoning"],
          "architecture": { "input_modalities": ["text", "image"] } },
        { "id": "text-embedding-9" }, { "id": "\u{1b}[2J" }, { "id": 7 },
    ] } }));
    let user = user_of("openrouter", &server);
    assert_eq!(user.endpoint("-m new/model").await.price, None);
    let [new, known] =
        <[_; 2]>::try_from(models(&user.config(), "openrouter").await.unwrap().models).unwrap();
    let price = Some(Price { input: 0.3, output: 15.0, ..Price::default() });
    let expected = ModelInfo {
        id: "new/model".into(),
        context_window: Some(9000),
        max_output_tokens: Some(500),
        tools: Some(false),
        vision: Some(true),
        reasoning: Some(true),
        price,
        loaded: false,
    };
    assert_eq!(new, expected);
    assert_eq!((known.context_window, known.price.unwrap().input), (Some(99000), 2.5));
    let endpoint = user.endpoint("-m new/model").await;
    assert_eq!(
        (endpoint.abilities.context_window, endpoint.price, server.requests().len()),
        (9000, price, 1)
    );
}

#[tokio::test]
async fn the_registry_stands_in_with_a_note() {
    let without_key = models(&User::new("", "").config(), "deepseek").await.unwrap();
    let note = "This list may be out of date. There is no key for DeepSeek; set DEEPSEEK_API_KEY or run `prill connect`.";
    assert_eq!(
        (ids(&without_key), without_key.note.as_deref()),
        (vec!["deepseek-flash", "deepseek-v4-pro"], Some(note))
    );

    let mut count = 0;
    let endless = Server::start(move |_| {
        count += 1;
        Response::json(200, &json!({ "data": [], "has_more": true, "last_id": count.to_string() }))
    });
    let note =
        "This list may be out of date. The list of deepseek does not end; name the model with --model.";
    assert_eq!(list("deepseek", &endless).await, ModelList { note: Some(note.into()), ..without_key });

    let locked = Server::start(|_| refuses(401, "no"));
    let error = models(&user_of("compatible", &locked).config(), "compatible").await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "compatible refused the API key (HTTP 401: no); check COMPATIBLE_API_KEY or run `prill connect`."
    );
}

#[tokio::test]
async fn an_unsaved_connection_is_listed_with_its_own_key() {
    let server = ollama("a", json!([]));
    let config = User::new("OLLAMA_API_KEY=other", "").config();
    let list = models_with(&config, "ollama", &connection("typed", &server.url(), "")).await.unwrap();
    assert_eq!(ids(&list), ["huge:cloud", "smol:latest", "qwen3:8b", "tuned:latest"]);
    assert!(server.requests().iter().all(|request| request.headers["authorization"] == "Bearer typed"));
}

mod recorded {
    use super::*;

    /// How many chat models the list has, and the window, output limit, vision and price of one.
    async fn read(provider: &str, file: &str, id: &str) -> (usize, String) {
        let body = std::fs::read(prill_testkit::test_data("recordings").join(file)).unwrap();
        let server = Server::start(move |request| match request.path.starts_with("/v1") {
            true => Response::new(200, "application/json", body.clone()),
            false => Response::not_found(),
        });
        let list = list(provider, &server).await;
        assert_eq!(list.note, None);
        let model = list.models.iter().find(|model| model.id.ends_with(id)).unwrap();
        let facts = json!([
            model.context_window,
            model.max_output_tokens,
            model.vision,
            model.price.map(|it| it.input)
        ]);
        (list.models.len(), facts.to_string())
    }

    #[tokio::test]
    #[ignore = "needs PRILL_TEST_DATA"]
    async fn real_lists_are_read() {
        let got = [
            read("anthropic", "anthropic/models-anthropic.json", "claude-opus-4-7").await,
            read("google", "gemini/models-google.json", "gemini-2.5-flash").await,
            read("groq", "openai-chat/models-groq.json", "openai/gpt-oss-20b").await,
            read("llamacpp", "openai-chat/models-llamacpp.json", "Qwen3-1.7B-Q4_K_M.gguf").await,
        ];
        let expected = [
            (9, "[1000000,128000,true,5.0]"),
            (25, "[1048576,65536,true,0.3]"),
            (11, "[131072,65536,false,0.075]"),
            (1, "[4096,null,null,0.0]"),
        ];
        assert_eq!(got, expected.map(|(count, facts)| (count, facts.to_owned())));
    }
}
