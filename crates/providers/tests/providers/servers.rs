//! Stand-ins. Ollama's and llama.cpp's answers have the shapes that the real ones give.

use std::net::TcpListener;

use prill_testkit::{Response, Server};
use serde_json::{Value, json};

/// Answers each of these paths, and 404 to the rest.
pub fn pages(pages: Value) -> Server {
    Server::start(move |request| {
        pages.get(&request.path).map_or_else(Response::not_found, |page| Response::json(200, page))
    })
}

pub fn plain(models: &[&str]) -> Server {
    let data: Vec<_> = models.iter().map(|id| json!({ "id": id, "object": "model" })).collect();
    pages(json!({ "/v1/models": { "object": "list", "data": data } }))
}

pub fn owned_by(owner: &str) -> Server {
    pages(
        json!({ "/v1/models": { "data": [{ "id": "Qwen/Qwen3-8B", "owned_by": owner, "max_model_len": 40960 }] } }),
    )
}

pub fn llama_cpp() -> Server {
    pages(json!({
        "/v1/models": { "data": [{ "id": "smol.gguf", "owned_by": "llamacpp", "meta": { "n_ctx_train": 8192 } }] },
        "/api/tags": { "models": [{ "name": "smol.gguf" }] },
        "/props": {
            "default_generation_settings": { "n_ctx": 2048 },
            "modalities": { "vision": true },
            "chat_template_caps": { "supports_tools": false },
        },
    }))
}

pub fn lm_studio() -> Server {
    let abilities = json!({ "vision": true, "trained_for_tool_use": true, "reasoning": { "default": "on" } });
    let instance = json!({ "id": "google/gemma-4", "config": { "context_length": 20000 } });
    pages(json!({
        "/api/tags": { "error": "Unexpected endpoint or method." },
        "/api/v1/models": { "models": [
            { "type": "embedding", "key": "nomic", "loaded_instances": [{ "id": "nomic" }] },
            { "type": "llm", "key": "on-disk", "max_context_length": 131072, "loaded_instances": [] },
            { "type": "llm", "key": "google/gemma-4", "max_context_length": 262144, "capabilities": abilities,
              "loaded_instances": [instance] },
        ] },
    }))
}

/// `digest` stands for the state of the models' files, and `running` is `/api/ps`'s list.
pub fn ollama(digest: &'static str, running: Value) -> Server {
    let all = json!(["completion", "tools", "vision", "thinking"]);
    let models = [
        ("huge:cloud", 1_000_000, all.clone(), ""),
        ("vectors:latest", 512, json!(["embedding"]), ""),
        ("smol:latest", 8192, json!(["completion"]), "num_ctx     4096\nstop \"x\""),
        ("qwen3:8b", 262_144, all.clone(), ""),
        ("tuned:latest", 2_000_000, all, "num_ctx     1.048576e+06"),
    ];
    Server::start(move |request| {
        let tag = |(name, ..): &(&str, u64, Value, &str)| {
            let remote = name.ends_with("cloud").then_some("https://ollama.example");
            json!({ "name": name, "digest": format!("{digest}{name}"), "remote_host": remote })
        };
        let asked = request.body["model"].as_str().unwrap_or_default();
        let model = models.iter().find(|(name, ..)| [asked, &format!("{asked}:latest")].contains(name));
        Response::json(
            200,
            &match (request.path.as_str(), model) {
                ("/api/tags", _) => json!({ "models": models.iter().map(tag).collect::<Vec<_>>() }),
                ("/api/ps", _) => json!({ "models": running }),
                ("/api/version", _) => json!({ "version": "0.24.0" }),
                ("/api/show", Some((_, window, capabilities, parameters))) => json!({
                    "model_info": { "general.architecture": "x", "x.context_length": window },
                    "capabilities": capabilities,
                    "parameters": parameters,
                }),
                _ => return Response::not_found(),
            },
        )
    })
}

pub fn chunk(delta: Value, finish: Option<&str>) -> String {
    format!("data: {}\n\n", json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }] }))
}

pub fn says(text: &str) -> Response {
    Response::events(chunk(json!({ "content": text }), Some("stop")) + "data: [DONE]\n\n")
}

pub fn refuses(status: u16, message: &str) -> Response {
    Response::json(status, &json!({ "error": { "message": message } }))
}

/// Lists nothing, and gives this reply to every chat.
pub fn replying(reply: Response) -> Server {
    Server::start(move |request| if request.method == "POST" { reply.clone() } else { Response::not_found() })
}

/// A URL where connections are refused, for as long as the guard keeps its port from other tests.
pub fn nobody() -> (String, impl Drop) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (format!("http://{}", socket.local_addr().unwrap()), Box::new(socket))
}

/// Accepts connections and never answers.
pub fn silent() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

pub fn paths(server: &Server) -> Vec<String> {
    server.requests().into_iter().map(|request| request.path).collect()
}
