use prill_llm::{Abilities, Price, ToolCalls};
use prill_providers::discover;
use prill_testkit::Server;
use serde_json::json;

use crate::servers::{self, llama_cpp, lm_studio, nobody, ollama, owned_by, paths, plain, refuses};
use crate::user::User;

/// The window, tools, vision, the prompt and the price.
async fn traits(user: &User, flags: &str) -> String {
    let resolved = user.resolve(flags).await.unwrap();
    let endpoint = resolved.model.endpoint();
    let Abilities { context_window, tool_calls, vision, .. } = endpoint.abilities;
    let words = [
        (tool_calls == ToolCalls::Text, " text-calls"),
        (vision, " vision"),
        (endpoint.abilities.reasoning == Some(true), " thinks"),
        (resolved.model.endpoint().is_lean, " lean"),
        (endpoint.price == Some(Price::default()), " free"),
    ];
    let words: String = words.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word).collect();
    format!("{} {} {context_window}{words}", endpoint.host, endpoint.model)
}

#[tokio::test]
async fn servers_are_recognised_by_their_answers() {
    let web_page = servers::pages(json!({ "/v1/models": { "hello": 1 } }));
    let locked = Server::start(|_| refuses(401, "no"));
    let [vllm, sglang, omlx] = ["vllm", "sglang", "omlx"].map(owned_by);
    let all = [
        &ollama("a", json!([])),
        &web_page,
        &llama_cpp(),
        &lm_studio(),
        &vllm,
        &sglang,
        &omlx,
        &plain(&["m"]),
        &locked,
    ];
    let found = discover(&User::new("", "").beside(&all).config()).await;
    let found: Vec<_> =
        found.iter().map(|it| (it.provider.as_str(), it.models.len(), it.needs_key)).collect();
    let expected = [
        ("ollama", 5, false),
        ("llamacpp", 1, false),
        ("lmstudio", 2, false),
        ("vllm", 1, false),
        ("sglang", 1, false),
        ("omlx", 1, false),
        ("compatible", 1, false),
        ("compatible", 0, true),
    ];
    assert_eq!(found, expected);
}

#[tokio::test]
async fn each_reports_its_real_abilities() {
    let (llama, studio, vllm) = (llama_cpp(), lm_studio(), owned_by("vllm"));
    let user = User::new("", "").beside(&[&llama, &studio, &vllm]);
    let cases = [
        ("", "llamacpp smol.gguf 2048 text-calls vision lean free"),
        ("-m llamacpp/any-name", "llamacpp any-name 2048 text-calls vision lean free"),
        ("--provider lmstudio", "lmstudio google/gemma-4 20000 vision thinks free"),
        ("-m google/gemma-4", "lmstudio google/gemma-4 20000 vision thinks free"),
        ("-m on-disk", "lmstudio on-disk 4096 lean free"),
        ("--provider vllm", "vllm Qwen/Qwen3-8B 40960 free"),
    ];
    for (flags, expected) in cases {
        assert_eq!(traits(&user, flags).await, expected);
    }
    let user = user.set("app.tool_calls=native").set("app.prompt=full").set("app.max_context_tokens=50000");
    assert_eq!(traits(&user, "").await, "llamacpp smol.gguf 2048 vision free");
    let notice = "smol.gguf has a window of 2048 tokens here, so max_context_tokens is lowered to that.";
    assert_eq!(user.resolve("").await.unwrap().notices, [notice]);
}

#[tokio::test]
async fn ollamas_window_is_the_models_up_to_a_cap() {
    let idle = ollama("a", json!([]));
    let user = User::new("", "").beside(&[&idle]);
    let cases = [
        ("", "ollama smol:latest 8192 text-calls lean free"),
        ("-m qwen3:8b", "ollama qwen3:8b 32768 vision thinks free"),
        ("-m ollama/tuned", "ollama tuned 1048576 vision thinks free"),
        ("-m huge:cloud", "ollama huge:cloud 1000000 vision thinks"),
    ];
    for (flags, expected) in cases {
        assert_eq!(traits(&user, flags).await, expected);
    }
    let user = user.set("app.max_context_tokens=100000");
    assert_eq!(traits(&user, "-m qwen3:8b").await, "ollama qwen3:8b 100000 vision thinks free");

    let busy = ollama("a", json!([{ "name": "qwen3:8b", "context_length": 65536 }]));
    assert_eq!(
        traits(&User::new("", "").beside(&[&busy]), "").await,
        "ollama qwen3:8b 65536 vision thinks free"
    );
}

#[tokio::test]
async fn ollama_gets_its_own_wire_by_any_name() {
    let server = ollama("a", json!([]));
    let (url, port) = (server.url(), server.port());
    let cases = [
        (format!("OLLAMA_HOST=0.0.0.0:{port}"), "ollama"),
        (format!("OLLAMA_BASE_URL={url}/v1/"), "ollama"),
        (format!("OPENAI_BASE_URL={url}/v1"), "openai"),
        (format!("COMPATIBLE_BASE_URL={url}/v1/chat/completions"), "compatible"),
    ];
    for (env, provider) in cases {
        assert_eq!(User::new(&env, "").gets("").await, format!("{provider}/smol:latest ollama {url} -"));
    }
    let user = User::new(&format!("OLLAMA_HOST={url}"), "app: {request_mode: chat-completions}");
    assert_eq!(user.gets("-m qwen3:8b").await, format!("ollama/qwen3:8b chat {url}/v1 -"));
    assert_eq!(traits(&user, "-m qwen3:8b").await, "ollama qwen3:8b 4096 vision thinks lean free");
}

#[tokio::test]
async fn ollamas_slow_answer_is_cached_until_the_model_changes() {
    let (before, after) = (ollama("a", json!([])), ollama("b", json!([])));
    let shows = |server| paths(server).iter().filter(|path| *path == "/api/show").count();
    let user = User::new("", "").beside(&[&before]);
    assert_eq!(traits(&user, "-m tuned").await, traits(&user, "-m tuned").await);
    let user = user.beside(&[&after]);
    user.endpoint("-m tuned").await;
    assert_eq!((shows(&before), shows(&after)), (1, 1));

    for file in std::fs::read_dir(user.path("home/.prill/cache/ollama")).unwrap() {
        std::fs::write(file.unwrap().path(), b"{\"maxim").unwrap();
    }
    assert_eq!(traits(&user, "-m tuned").await, "ollama tuned 1048576 vision thinks free");
}

#[tokio::test]
async fn a_server_that_reports_nothing_gets_one_round_and_the_defaults() {
    let server = plain(&["mock"]);
    let user = User::new(&format!("COMPATIBLE_BASE_URL={}/v1", server.url()), "");
    let endpoint = user.endpoint("--provider compatible -m unlisted").await;
    assert_eq!((endpoint.abilities, endpoint.price, endpoint.is_local), (Abilities::default(), None, true));
    let mut asked = paths(&server);
    asked.sort();
    assert_eq!(asked, ["/api/tags", "/api/v1/models", "/props", "/v1/models"]);

    let cloud = plain(&[]);
    User::new(&format!("GROQ_API_KEY=g GROQ_BASE_URL={}", cloud.url()), "").endpoint("").await;
    assert_eq!(paths(&cloud), [""; 0]);
}

#[tokio::test]
async fn a_discovered_port_gets_no_key() {
    let (vllm, locked) = (owned_by("vllm"), Server::start(|_| refuses(401, "no")));
    let user = User::new("VLLM_API_KEY=k OMLX_API_KEY=k", "").beside(&[&locked, &vllm]);
    assert_eq!(user.gets("--provider vllm").await, format!("vllm/Qwen/Qwen3-8B chat {}/v1 -", vllm.url()));
    let url = locked.url();
    assert_eq!(
        user.gets("--provider omlx").await,
        format!(
            "2: The server at {url} wants a key, and none is sent to a port that was only discovered; \
             set OMLX_BASE_URL={url} and OMLX_API_KEY."
        )
    );
    let requests = [vllm.requests(), locked.requests()].concat();
    assert!(requests.iter().all(|request| !request.headers.contains_key("authorization")));
    let named = user.var("VLLM_BASE_URL", &vllm.url());
    assert_eq!(named.gets("").await, format!("vllm/Qwen/Qwen3-8B chat {}/v1 k", vllm.url()));
}

#[tokio::test]
async fn a_port_that_never_answers_is_passed_over() {
    let (silent, llama) = (servers::silent(), llama_cpp());
    let ports = [silent.local_addr().unwrap().port(), llama.port()];
    let user = User::new("", "").set(&format!("discovery.ports={ports:?}"));
    assert_eq!(user.endpoint("").await.provider, "llamacpp");
}

#[tokio::test]
async fn what_is_missing_is_named() {
    let (server, empty) = (ollama("a", json!([])), servers::pages(json!({ "/api/tags": { "models": [] } })));
    let (url, port) = (server.url(), server.port());
    let user = User::new("", "").beside(&[&server]);
    assert_eq!(
        user.gets("-m qwen3").await,
        format!(
            "1: Ollama at {url} has no model `qwen3`; add it there, or choose from qwen3:8b, huge:cloud, \
             vectors:latest, smol:latest, tuned:latest."
        )
    );
    assert_eq!(
        user.gets("--provider lmstudio").await,
        format!(
            "1: LM Studio was not found on this machine (discovery.ports: [{port}]); run `lms server start` or \
             set LMSTUDIO_BASE_URL."
        )
    );
    assert_eq!(
        user.beside(&[&empty]).gets("").await,
        format!(
            "1: Ollama at {} has no chat model on this machine; download or load one there, or pass --model.",
            empty.url()
        )
    );
    let (url, _held) = nobody();
    assert_eq!(
        User::new(&format!("OLLAMA_HOST={url}"), "").gets("").await,
        format!("1: Nothing answers at {url}; start the server there, or correct OLLAMA_HOST.")
    );
}

#[tokio::test]
async fn a_server_that_is_still_loading_is_not_guessed_at() {
    let server = Server::start(|_| refuses(503, "Loading model"));
    assert_eq!(
        User::new(&format!("LLAMACPP_BASE_URL={}", server.url()), "").gets("-m m").await,
        "1: llamacpp failed to answer (HTTP 503: Loading model); try again later or choose another model."
    );
}

#[tokio::test]
async fn a_path_of_its_own_works_with_or_without_v1() {
    let list = json!({ "data": [{ "id": "m" }] });
    let server = servers::pages(json!({ "/below/v1/models": list, "/exact/models": list }));
    let url = server.url();
    for (path, base) in [("below", "below/v1"), ("exact", "exact")] {
        let user = User::new(&format!("COMPATIBLE_BASE_URL={url}/{path}"), "");
        assert_eq!(user.gets("").await, format!("compatible/m chat {url}/{base} -"));
    }
}

#[tokio::test]
async fn a_projects_model_chooses_neither_a_server_nor_a_cloud() {
    let (llama, ollama) = (llama_cpp(), ollama("a", json!([])));
    let user = User::new("", "").beside(&[&llama, &ollama]);
    user.write("project/.prill/config.yaml", "app: {model: 'huge:cloud'}");
    assert_eq!(user.endpoint("").await.provider, "llamacpp");
    assert_eq!(user.endpoint("-m huge:cloud").await.provider, "ollama");
    assert_eq!(
        user.gets("--provider ollama").await,
        "2: The project's settings name `huge:cloud`, which runs in Ollama's cloud; pass it with --model to use it."
    );
}
