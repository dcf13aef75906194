use prill_providers::{Choice, ProviderError, is_key_variable, resolve};

use crate::servers::{refuses, replying, says};
use crate::user::{User, ask, check, connection};

#[tokio::test]
async fn a_key_goes_only_where_it_was_meant_to() {
    check(
        "OPENAI_API_KEY=o COMPATIBLE_API_KEY=c
        models: {profiles: {mine: {base_url: llm.example, model: m}}}
        -
        compatible/m chat https://llm.example/v1 -

        OPENAI_API_KEY=o
        models: {profiles: {mine: {provider: openai, base_url: llm.example, model: m}}}
        -
        openai/m chat https://llm.example/v1 o

        COMPATIBLE_API_KEY=c COMPATIBLE_BASE_URL=other.example
        app: {provider: compatible, base_url: llm.example, model: m}
        -
        compatible/m chat https://llm.example/v1 -

        GROQ_API_KEY=g
        app: {api_key: mine, base_url: llm.example, model: m}
        --provider groq
        groq/openai/gpt-oss-120b chat https://api.groq.com/openai/v1 g

        -
        app: {api_key: mine, model: gpt-4o}
        -m groq/m
        2: There is no key for Groq; set GROQ_API_KEY or run `prill connect`.

        GROQ_API_KEY=g DEFAULT_PROVIDER=groq
        app: {base_url: llm.example, model: m}
        -
        groq/m chat https://llm.example/v1 -

        DEEPSEEK_API_KEY=d
        app: {base_url: 'http://api.deepseek.com', model: m}
        -
        compatible/m chat http://api.deepseek.com/v1 -

        DEEPSEEK_API_KEY=d
        app: {base_url: 'https://api.deepseek.co', model: m}
        -
        compatible/m chat https://api.deepseek.co/v1 -

        OPENAI_API_KEY=for-proxy OPENAI_BASE_URL=llm.example
        app: {base_url: api.openai.com, model: m}
        -
        2: There is no key for OpenAI; set OPENAI_API_KEY or run `prill connect`.

        AZURE_OPENAI_API_KEY=z
        app: {base_url: stranger.openai.azure.com, model: m}
        -
        2: There is no key for Azure OpenAI; set api_key or api_key_env or run `prill connect`.

        OPENAI_API_KEY=personal
        app: {provider: openai, api_key_env: WORK_KEY}
        -
        2: There is no key for OpenAI; set WORK_KEY or run `prill connect`.",
    )
    .await;
}

#[tokio::test]
async fn a_saved_key_stays_with_its_url() {
    let user = |env| User::new(env, "").connected("openai", connection("saved", "llm.example", "m"));
    assert_eq!(user("OPENAI_API_KEY=o").gets("").await, "openai/m chat https://llm.example/v1 saved");
    assert_eq!(
        user("OPENAI_BASE_URL=other.example").gets("").await,
        "openai/m chat https://other.example/v1 -"
    );
    let flagged = User::new("", "app: {api_key: file, model: gpt-4o}").set("app.api_key=flag");
    assert_eq!(flagged.gets("--provider xai -m m").await, "xai/m chat https://api.x.ai/v1 flag");
}

#[tokio::test]
async fn a_command_gives_the_key_and_is_never_echoed() {
    check(
        r#"VAULT=v
        app: {provider: xai, model: m, api_key_command: 'printf " $VAULT-key\r\nlogin: me\n"'}
        -
        xai/m chat https://api.x.ai/v1 v-key

        -
        app: {provider: xai, api_key_command: 'echo secret; echo secret >&2; exit 3'}
        -
        1: api_key_command failed (exit status: 3); run it by hand to see why.

        -
        app: {provider: xai, api_key_command: 'read line; true'}
        -
        1: api_key_command printed no key; run it by hand to see why.

        XAI_API_KEY=“secret”
        -
        -
        2: The key from XAI_API_KEY is over 16 KiB, or has a space or another character that no key has; copy it again."#,
    )
    .await;
}

#[tokio::test]
async fn the_key_and_headers_arrive() {
    let server = replying(says("hello"));
    let entry = format!(
        "providers: [{{name: my-gw, api_url: '{}', headers: {{x-team: a}}, models: [m]}}]",
        server.url()
    );
    let resolved = User::new("MY_GW_API_KEY=k", &entry).resolve("").await.unwrap();
    assert_eq!(ask(&*resolved.model).await.0.unwrap(), "hello");
    let sent = server.requests().pop().unwrap();
    assert_eq!(
        [&sent.path, &sent.headers["authorization"], &sent.headers["x-team"]],
        ["/v1/chat/completions", "Bearer k", "a"]
    );
}

#[test]
fn commands_are_kept_from_model_keys_alone() {
    let settings = "{app: {api_key_env: WORK}, providers: [{name: my-gw, api_url: a.example}]}";
    let config = User::new("", settings).config();
    let hidden = "OPENAI_API_KEY GEMINI_API_KEY GOOGLE_VERTEX_TOKEN AWS_BEARER_TOKEN_BEDROCK OLLAMA_API_KEY \
                  DASHSCOPE_API_KEY FRIENDLI_TOKEN MY_GW_API_KEY WORK";
    let shown = "PATH GITHUB_TOKEN HF_TOKEN AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY CLOUDFLARE_API_KEY STRIPE_API_KEY";
    let all = hidden.split(' ').chain(shown.split(' '));
    assert_eq!(all.filter(|name| is_key_variable(&config, name)).collect::<Vec<_>>().join(" "), hidden);
}

#[tokio::test]
async fn a_projects_key_script_does_not_run_once_it_has_changed() {
    let user = User::new("", "");
    user.write(
        "project/.prill/config.yaml",
        "app: {provider: xai, model: m, api_key_command: \"sh ./key\\n\"}",
    );
    user.write("project/key", "echo one");
    user.trust_project();
    assert_eq!(user.gets("").await, "xai/m chat https://api.x.ai/v1 one");
    let config = user.config();
    user.write("project/key", "touch ran; echo two");
    let error = resolve(&config, &Choice::default()).await.err().unwrap();
    assert!(matches!(error, ProviderError::KeyScriptChanged(_)), "{error}");
    assert!(!std::fs::exists(user.path("project/ran")).unwrap());
}

#[tokio::test]
async fn anthropics_token_is_a_bearer() {
    let server = replying(refuses(400, "stop"));
    let user = User::new(&format!("ANTHROPIC_AUTH_TOKEN=t ANTHROPIC_BASE_URL={}", server.url()), "");
    ask(&*user.resolve("").await.unwrap().model).await.0.unwrap_err();
    let headers = server.requests().remove(0).headers;
    assert_eq!((headers["authorization"].as_str(), headers.get("x-api-key")), ("Bearer t", None));
}

#[tokio::test]
async fn a_login_that_displaces_the_key_is_named() {
    let server = replying(refuses(401, "no"));
    let url = server.url().replace("//", "//me:password@");
    let resolved = User::new(&format!("XAI_API_KEY=x XAI_BASE_URL={url}"), "").resolve("").await.unwrap();
    assert_eq!(
        [&resolved.notices[0], &ask(&*resolved.model).await.0.unwrap_err().message],
        [
            "The user and password in XAI_BASE_URL are sent in place of the API key, since both need the Authorization header.",
            "xai refused the login in the URL or `headers`, which is sent in place of the API key (HTTP 401: no); correct or remove it."
        ]
    );
    let user = User::new(&format!("ANTHROPIC_API_KEY=a ANTHROPIC_BASE_URL={url}"), "");
    assert_eq!(user.resolve("").await.unwrap().notices, [""; 0]);
}
