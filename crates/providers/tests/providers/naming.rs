use std::time::Duration;

use prill_llm::{Abilities, Price, RetryPolicy, ToolCalls, Tuning};

use crate::user::{User, check, connection};

#[tokio::test]
async fn the_default_provider_is_one_that_is_set_up() {
    check(
        "ANTHROPIC_API_KEY=a OPENAI_API_KEY=o
        -
        -
        openai/gpt-6.2-sol responses https://api.openai.com/v1 o

        GEMINI_API_KEY=g GOOGLE_MODEL=gemini-x
        -
        -
        google/gemini-x gemini https://generativelanguage.googleapis.com/v1beta g

        DEFAULT_PROVIDER=groq OPENAI_API_KEY=o GROQ_API_KEY=g
        -
        -
        groq/openai/gpt-oss-120b chat https://api.groq.com/openai/v1 g

        COMPATIBLE_BASE_URL=llm.example COMPATIBLE_MODEL=m
        -
        -
        compatible/m chat https://llm.example/v1 -

        FIREWORKS_API_KEY=f
        -
        -m m
        fireworks-ai/m chat https://api.fireworks.ai/inference/v1 f

        GITHUB_TOKEN=t HF_TOKEN=t WANDB_API_KEY=t OLLAMA_API_KEY=t COMPATIBLE_API_KEY=t AWS_ACCESS_KEY_ID=t
        -
        -
        2: No model is set up: run `prill connect`, set a key such as OPENAI_API_KEY, or start a local server such as Ollama.

        VERCEL_BASE_URL=site.example AZURE_API_KEY=z NEON_BASE_URL=db.example
        -
        -
        2: No model is set up: run `prill connect`, set a key such as OPENAI_API_KEY, or start a local server such as Ollama.

        VERCEL_API_KEY=v VERCEL_BASE_URL=llm.example
        -
        -m m
        vercel/m chat https://llm.example/v1 v

        AZURE_API_KEY=z AZURE_BASE_URL=llm.example/v1/chat/completions
        -
        -m m
        azure/m chat https://llm.example/v1 z

        HUGGINGFACE_API_KEY=h HUGGINGFACE_BASE_URL=llm.example
        -
        -m m
        huggingface/m chat https://llm.example/v1 h

        BEDROCK_BASE_URL=llm.example
        -
        -m m
        bedrock/m converse https://llm.example signed

        ANTHROPIC_BASE_URL=llm.example
        -
        -m m
        anthropic/m messages https://llm.example/v1 -

        ANTHROPIC_BASE_URL=other.example COMPATIBLE_BASE_URL=llm.example
        -
        -m m
        compatible/m chat https://llm.example/v1 -

        HF_TOKEN=t
        -
        -m huggingface/a/b
        huggingface/a/b chat https://router.huggingface.co/v1 t",
    )
    .await;
    let user = User::new("OPENAI_API_KEY=o", "").connected("xai", connection("x", "", "grok-4.5"));
    assert_eq!(user.gets("").await, "xai/grok-4.5 chat https://api.x.ai/v1 x");
    let notices = User::new("FIREWORKS_API_KEY=f", "").resolve("").await.unwrap().notices;
    assert_eq!(notices, ["Using Fireworks AI because FIREWORKS_API_KEY is set."]);
}

#[tokio::test]
async fn a_name_is_a_profile_a_providers_model_or_an_id() {
    check(
        "XAI_API_KEY=x GROQ_API_KEY=g
        models: {profiles: {first: {provider: groq}, fast: {model: xai/grok-4.5}}}
        -m fast
        xai/grok-4.5 chat https://api.x.ai/v1 x

        XAI_API_KEY=x GROQ_API_KEY=g
        models: {profiles: {first: {provider: groq, model: a}, fast: {model: xai/grok-4.5}}}
        --provider xai -m fast
        xai/fast chat https://api.x.ai/v1 x

        XAI_API_KEY=x GROQ_API_KEY=g DEFAULT_PROVIDER=groq
        models: {profiles: {fast: {provider: xai, model: m, base_url: llm.example}}}
        -m fast
        xai/m chat https://llm.example/v1 x

        OPENAI_API_KEY=o OPENROUTER_API_KEY=r
        -
        -m openrouter/openai/gpt-5
        openrouter/openai/gpt-5 chat https://openrouter.ai/api/v1 r

        OPENROUTER_API_KEY=r
        -
        -m anthropic/claude-sonnet-5.5
        openrouter/anthropic/claude-sonnet-5.5 chat https://openrouter.ai/api/v1 r

        OPENAI_API_KEY=o ANTHROPIC_API_KEY=a
        -
        -m claude-opus-5
        anthropic/claude-opus-5 messages https://api.anthropic.com/v1 a

        DEFAULT_PROVIDER=openrouter OPENROUTER_API_KEY=r ANTHROPIC_API_KEY=a
        -
        -m anthropic/claude-sonnet-5.5
        openrouter/anthropic/claude-sonnet-5.5 chat https://openrouter.ai/api/v1 r

        DEFAULT_PROVIDER=openrouter OPENROUTER_API_KEY=r OPENAI_API_KEY=o
        -
        -m openai/gpt-5
        openai/gpt-5 responses https://api.openai.com/v1 o

        GROQ_API_KEY=g OPENAI_API_KEY=o
        -
        -m openai/gpt-oss-20b
        groq/openai/gpt-oss-20b chat https://api.groq.com/openai/v1 g

        GROQ_API_KEY=g OPENAI_API_KEY=o OPENAI_BASE_URL=llm.example
        -
        -m openai/gpt-oss-20b
        openai/gpt-oss-20b chat https://llm.example/v1 o

        DEFAULT_PROVIDER=groq GROQ_API_KEY=g OPENAI_API_KEY=o OPENAI_BASE_URL=llm.example
        -
        -m openai/gpt-oss-20b
        groq/openai/gpt-oss-20b chat https://api.groq.com/openai/v1 g

        OPENAI_API_KEY=o ANTHROPIC_API_KEY=a
        -
        -m claude-new
        anthropic/claude-new messages https://api.anthropic.com/v1 a

        DEFAULT_PROVIDER=compatible COMPATIBLE_BASE_URL=llm.example ANTHROPIC_API_KEY=a
        -
        -m claude-new
        compatible/claude-new chat https://llm.example/v1 -

        OPENAI_API_KEY=o ANTHROPIC_API_KEY=a
        -
        -m brand-new
        openai/brand-new responses https://api.openai.com/v1 o

        COMPATIBLE_BASE_URL=llm.example
        -
        -m google/gemma-3
        compatible/google/gemma-3 chat https://llm.example/v1 -

        OPENAI_API_KEY=o OPENAI_MODEL=from-env
        app: {model: from-file}
        -
        openai/from-env responses https://api.openai.com/v1 o

        OPENAI_API_KEY=o OPENAI_MODEL=from-env
        models: {profiles: {mine: {provider: OpenAI, model: from-profile}}}
        -
        openai/from-profile responses https://api.openai.com/v1 o

        OPENCODE_API_KEY=k
        -
        --provider opencode -m claude-opus-5
        opencode/claude-opus-5 messages https://opencode.ai/inference/anthropic/v1 k",
    )
    .await;
}

#[tokio::test]
async fn a_mistake_is_named_with_its_remedy() {
    check(
        "-
        -
        --provider antropic
        2: There is no provider `antropic`; try `anthropic`, or see `prill providers`.

        -
        -
        --provider fireworks
        2: There is no provider `fireworks`; try `fireworks-ai`, or see `prill providers`.

        ANTHROPIC_API_KEY=a
        -
        -m antropic/claude-opus-5
        2: There is no provider `antropic`; try `anthropic`, or see `prill providers`.

        OPENAI_API_KEY=o
        -
        -m anthropic/claude-opus-5
        2: There is no key for Anthropic; set ANTHROPIC_API_KEY or run `prill connect`.

        -
        -
        -m claude-opus-5
        2: There is no key for Anthropic; set ANTHROPIC_API_KEY or run `prill connect`.

        -
        -
        --provider compatible
        2: compatible needs a URL; set COMPATIBLE_BASE_URL or run `prill connect`.

        COMPATIBLE_BASE_URL=llm.example
        -
        -
        2: No model is named for compatible; pass --model or set COMPATIBLE_MODEL.

        GROQ_API_KEY=g GROQ_BASE_URL=htp://me:secret@a.example
        -
        -
        2: GROQ_BASE_URL is neither http nor https; write it like https://example.com/v1 or http://localhost:8080.

        XAI_API_KEY=x
        app: {reasoning_effort: hihg}
        -
        2: reasoning_effort cannot be `hihg`; choose from none, minimal, low, medium, high, xhigh, max.

        DATABRICKS_TOKEN=t
        -
        --provider databricks
        2: Databricks needs a URL; set DATABRICKS_HOST or DATABRICKS_BASE_URL or run `prill connect`.",
    )
    .await;
}

#[tokio::test]
async fn the_url_decides_the_wire() {
    check(
        "OPENAI_API_KEY=o OPENAI_BASE_URL=https://llm.example/
        -
        -m m
        openai/m chat https://llm.example/v1 o

        OPENAI_API_KEY=o OPENAI_BASE_URL=api.openai.com
        -
        -m m
        openai/m responses https://api.openai.com/v1 o

        OPENAI_API_KEY=o OPENAI_BASE_URL=llm.example
        app: {request_mode: responses}
        -m m
        openai/m responses https://llm.example/v1 o

        ANTHROPIC_API_KEY=a ANTHROPIC_BASE_URL=https://api.deepseek.com/anthropic
        -
        -m m
        anthropic/m messages https://api.deepseek.com/anthropic/v1 a

        GOOGLE_API_KEY=g GOOGLE_BASE_URL=https://generativelanguage.googleapis.com/v1beta/openai/
        -
        -m m
        google/m chat https://generativelanguage.googleapis.com/v1beta/openai g

        GROQ_API_KEY=g COMPATIBLE_BASE_URL=api.groq.com
        -
        --provider compatible -m m
        compatible/m chat https://api.groq.com/openai/v1 g

        DATABRICKS_TOKEN=t DATABRICKS_HOST=https://dbc.example/
        -
        -m databricks/m
        databricks/m chat https://dbc.example/ai-gateway/mlflow/v1 t",
    )
    .await;
}

#[tokio::test]
async fn other_tools_files_work_as_they_are() {
    let cupel = "providers: [{name: anthropic, api_url: 'https://api.anthropic.com/v1/messages', \
        api_key_env: CLAUDE_KEY, models: [claude-opus-4-6]}, {name: router, api_key_env: ROUTER, \
        api_url: 'https://openrouter.ai/api/v1/chat/completions', models: [deepseek/deepseek-v3.2]}]";
    check(&format!(
        "-
        app: {{api_key: k, model: gpt-4o}}
        -
        openai/gpt-4o responses https://api.openai.com/v1 k

        -
        app: {{provider: openai-compatible, api_key: k, base_url: 'https://api.deepseek.com', model: a/b}}
        -
        compatible/a/b chat https://api.deepseek.com/v1 k

        CLAUDE_KEY=c ROUTER=r
        {cupel}
        -
        anthropic/claude-opus-4-6 messages https://api.anthropic.com/v1 c

        CLAUDE_KEY=c ROUTER=r DEEPSEEK_API_KEY=d
        {cupel}
        -m deepseek/deepseek-v3.2
        router/deepseek/deepseek-v3.2 chat https://openrouter.ai/api/v1 r

        CLAUDE_KEY=c
        {cupel}
        --provider router
        2: There is no key for OpenRouter; set ROUTER or run `prill connect`."
    ))
    .await;
}

#[tokio::test]
async fn a_projects_model_selects_a_provider_only_once_trusted() {
    for name in ["anthropic/claude-opus-5", "claude-opus-5"] {
        let user = User::new("OPENAI_API_KEY=o ANTHROPIC_API_KEY=a", "");
        user.write("project/.prill/config.yaml", &format!("app: {{model: {name}}}"));
        assert_eq!(user.gets("").await, format!("openai/{name} responses https://api.openai.com/v1 o"));
        let settings = format!("{{app: {{model: {name}}}, sandbox: {{network: true}}}}");
        user.write("project/.prill/config.yaml", &settings);
        user.trust_project();
        assert_eq!(user.gets("").await, "anthropic/claude-opus-5 messages https://api.anthropic.com/v1 a");
    }
}

#[tokio::test]
async fn a_new_model_of_a_family_that_sees_is_sent_images() {
    let user = User::new("COMPATIBLE_BASE_URL=llm.example", "");
    let sees = async |flags| user.endpoint(flags).await.abilities.vision;
    assert_eq!([sees("-m Claude-New").await, sees("-m brand-new").await], [true, false]);
}

#[tokio::test]
async fn a_known_model_has_limits_anywhere_and_a_price_at_its_provider() {
    let abilities = Abilities {
        context_window: 128_000,
        max_output_tokens: Some(16_384),
        tool_calls: ToolCalls::Native,
        vision: true,
        reasoning: Some(false),
    };
    let price = Some(Price { input: 2.5, output: 10.0, cache_read: Some(1.25), cache_write: None });
    let cases = [
        ("OPENAI_API_KEY=o", "openai", price),
        ("OPENAI_API_KEY=o OPENAI_BASE_URL=llm.example", "openai", price),
        ("COMPATIBLE_API_KEY=o COMPATIBLE_BASE_URL=api.openai.com", "openai", price),
        ("COMPATIBLE_BASE_URL=llm.example", "", None),
    ];
    for (env, host, price) in cases {
        let endpoint = User::new(env, "").endpoint("-m gpt-4o").await;
        assert_eq!(
            (&endpoint.abilities, endpoint.host.as_str(), endpoint.price),
            (&abilities, host, price),
            "{env}"
        );
    }
}

#[tokio::test]
async fn settings_win_and_stay_with_their_model() {
    let settings = "
app: {temperature: 0.5, llm_debug_trace: true}
retry: {idle_timeout_seconds: 2}
models:
  profiles:
    mine: {provider: openai, model: gpt-4o, max_context_tokens: 9000, support_modal: [text], tool_calls: text,
           price: {input: 1, output: 2}, reasoning_effort: Low}";
    let user = User::new("OPENAI_API_KEY=o XAI_API_KEY=x MAX_TOKENS=77", settings);
    let resolved = user.resolve("").await.unwrap();
    let endpoint = resolved.model.endpoint();
    let Abilities { context_window, tool_calls, vision, .. } = endpoint.abilities;
    let inherited = Tuning { max_tokens: Some(77), temperature: Some(0.5), ..Tuning::default() };
    let two = Duration::from_secs(2);
    assert_eq!((resolved.profile.as_deref(), resolved.model.endpoint().is_lean), (Some("mine"), true));
    assert_eq!((context_window, tool_calls, vision), (9000, ToolCalls::Text, false));
    assert_eq!(endpoint.price, Some(Price { input: 1.0, output: 2.0, ..Price::default() }));
    assert_eq!(endpoint.tuning, Tuning { reasoning_effort: Some("low".into()), ..inherited.clone() });
    assert_eq!(endpoint.retry, RetryPolicy { max_attempts: 1, first_token_timeout: two, idle_timeout: two });
    assert!(endpoint.trace.as_ref().unwrap().parent().unwrap().is_dir());

    assert_eq!(user.endpoint("-m unheard-of").await.price, None);
    let other = user.resolve("--provider xai").await.unwrap();
    assert_eq!(
        (other.profile.clone(), other.model.endpoint().is_lean, &other.model.endpoint().tuning),
        (None, false, &inherited)
    );
}
