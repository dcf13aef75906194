use std::fs;
use std::os::unix::fs::PermissionsExt;

use prill_testkit::{Received, Response, Server};

use crate::servers::{refuses, replying};
use crate::user::{User, ask, check};

/// The request that `flags` sends to a server that stands at `variable`.
async fn sent(user: User, variable: &str, flags: &str) -> Received {
    let server = replying(refuses(400, "stop"));
    let user = user.var(variable, &server.url());
    let resolved = user.resolve(flags).await.unwrap();
    let error = ask(&*resolved.model).await.0.unwrap_err();
    server.requests().pop().unwrap_or_else(|| panic!("{error}"))
}

#[tokio::test]
async fn azure_takes_every_form_of_url() {
    check(
        "AZURE_OPENAI_API_KEY=z AZURE_RESOURCE_NAME=res
        -
        -m gpt-5
        azure/gpt-5 responses https://res.openai.azure.com/openai/v1 z

        AZURE_OPENAI_API_KEY=z AZURE_OPENAI_ENDPOINT=https://res.openai.azure.com/ AZURE_OPENAI_DEPLOYMENT=mine
        -
        -
        azure/mine chat https://res.openai.azure.com/openai/v1 z

        AZURE_OPENAI_API_KEY=z AZURE_BASE_URL=res.openai.azure.com/openai/deployments/gpt-5/chat/completions?api-version=1
        -
        -
        azure/gpt-5 chat https://res.openai.azure.com/openai/deployments/gpt-5?api-version=1 z

        AZURE_OPENAI_API_KEY=z AZURE_BASE_URL=res.openai.azure.com/openai/deployments/old
        -
        -m new
        azure/new chat https://res.openai.azure.com/openai/deployments/new?api-version=2024-10-21 z

        AZURE_OPENAI_API_KEY=z AZURE_BASE_URL=res.openai.azure.com/openai/deployments/prod/chat/completions?api-version=1
        -
        -m gpt-5
        azure/gpt-5 chat https://res.openai.azure.com/openai/deployments/prod?api-version=1 z

        AZURE_OPENAI_API_KEY=z AZURE_BASE_URL=res.cognitiveservices.azure.com/openai/responses?api-version=1
        -
        -m mine
        azure/mine responses https://res.cognitiveservices.azure.com/openai?api-version=1 z

        AZURE_OPENAI_API_KEY=z AZURE_BASE_URL=res.openai.azure.com/openai/deployments/mine?api-version=1
        app: {request_mode: responses}
        -
        azure/mine responses https://res.openai.azure.com/openai/v1 z

        AZURE_OPENAI_API_KEY=z
        -
        -
        2: Azure OpenAI needs a URL; set AZURE_OPENAI_RESOURCE_NAME or AZURE_BASE_URL or run `prill connect`.",
    )
    .await;
    let request = sent(User::new("AZURE_OPENAI_API_KEY=z", ""), "AZURE_OPENAI_ENDPOINT", "-m mine").await;
    assert_eq!([&request.path, &request.headers["api-key"]], ["/openai/v1/chat/completions", "z"]);
}

#[tokio::test]
async fn vertex_has_a_path_for_each_publisher() {
    check(
        "GOOGLE_VERTEX_TOKEN=t GOOGLE_CLOUD_PROJECT=p
        -
        -m gemini-x
        vertex/gemini-x gemini https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/google signed

        GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=us-east5
        -
        --provider vertex -m claude-x
        vertex/claude-x vertex-messages https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic signed

        GOOGLE_VERTEX_TOKEN=t GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=eu
        -
        -m vertex/meta/llama
        vertex/meta/llama chat https://aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu/endpoints/openapi signed

        GOOGLE_VERTEX_TOKEN=t GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=a.example/
        -
        -
        2: GOOGLE_CLOUD_LOCATION may hold only letters, digits and hyphens; correct it.

        GOOGLE_VERTEX_TOKEN=t
        -
        -
        2: Google Vertex AI needs a project; set GOOGLE_CLOUD_PROJECT or run `prill connect`.",
    )
    .await;
    let request =
        sent(User::new("GOOGLE_VERTEX_TOKEN=t GOOGLE_CLOUD_PROJECT=p", ""), "VERTEX_BASE_URL", "-m g").await;
    let path = "/v1/projects/p/locations/global/publishers/google/models/g:streamGenerateContent?alt=sse";
    assert_eq!([&request.path, &request.headers["authorization"]], [path, "Bearer t"]);
}

#[tokio::test]
async fn vertex_asks_gcloud_once_and_only_when_needed() {
    let server = replying(refuses(400, "stop"));
    let user = User::new(&format!("VERTEX_BASE_URL={}", server.url()), "");
    let (bin, log) = (user.path("bin"), user.path("home/log"));
    user.write("bin/gcloud", "#!/bin/sh\necho \"$@\" >> \"$HOME/log\"\necho token\n");
    fs::set_permissions(user.path("bin/gcloud"), fs::Permissions::from_mode(0o700)).unwrap();
    let user = user.var("PATH", &bin);
    let resolved = user.resolve("--provider vertex").await.unwrap();
    assert!(!fs::exists(&log).unwrap());
    for _ in 0..2 {
        ask(&*resolved.model).await.0.unwrap_err();
    }
    let tokens: Vec<_> =
        server.requests().into_iter().map(|sent| sent.headers["authorization"].clone()).collect();
    assert_eq!(tokens, ["Bearer token"; 2]);
    assert_eq!(fs::read_to_string(log).unwrap(), "auth application-default print-access-token\n");
}

#[tokio::test]
async fn bedrock_finds_its_region() {
    check(
        "AWS_BEARER_TOKEN_BEDROCK=b
        -
        -m m
        bedrock/m converse https://bedrock-runtime.us-east-1.amazonaws.com b

        AWS_DEFAULT_REGION=eu-west-1
        -
        -m bedrock/m
        bedrock/m converse https://bedrock-runtime.eu-west-1.amazonaws.com signed",
    )
    .await;
    let user = User::new("AWS_PROFILE=work", "");
    user.write("home/.aws/config", "[default]\nregion = us-west-1\n[profile work]\nregion = ap-south-1\n");
    assert_eq!(
        user.gets("-m bedrock/m").await,
        "bedrock/m converse https://bedrock-runtime.ap-south-1.amazonaws.com signed"
    );
}

/// The key's id, the region and the session token of a signed request.
async fn signer_of(user: User) -> String {
    let request = sent(user, "BEDROCK_BASE_URL", "--provider bedrock -m a.b:0").await;
    assert_eq!(request.path, "/model/a.b%3A0/converse-stream");
    let scope: Vec<_> = request.headers["authorization"].split(['=', '/']).collect();
    format!(
        "{} {} {}",
        scope[1],
        scope[3],
        request.headers.get("x-amz-security-token").map_or("-", |token| token)
    )
}

#[tokio::test]
async fn bedrock_signs_with_the_usual_credentials() {
    let user = |env: &str| {
        let user = User::new(env, "");
        let json = r#"{"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "s", "SessionToken": "p"}"#;
        user.write(
            "home/.aws/credentials",
            "[default]\naws_access_key_id = FILE\naws_secret_access_key = s\n",
        );
        user.write(
            "home/.aws/config",
            &format!("[profile tool]\nregion = eu-north-1\ncredential_process = echo '{json}'\n"),
        );
        user
    };
    assert_eq!(
        signer_of(user("AWS_ACCESS_KEY_ID=ENV AWS_SECRET_ACCESS_KEY=s AWS_SESSION_TOKEN=t")).await,
        "ENV us-east-1 t"
    );
    assert_eq!(signer_of(user("AWS_REGION=us-west-2")).await, "FILE us-west-2 -");
    assert_eq!(signer_of(user("AWS_PROFILE=tool")).await, "PROCESS eu-north-1 p");
}

#[tokio::test]
async fn bedrock_without_credentials_says_what_to_set() {
    let server = Server::start(|_| Response::not_found());
    let user = User::new(&format!("BEDROCK_BASE_URL={}", server.url()), "");
    let error = ask(&*user.resolve("--provider bedrock").await.unwrap().model).await.0.unwrap_err();
    assert_eq!(
        error.message,
        "There are no AWS credentials for Bedrock; set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or \
         AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
    );
    assert_eq!(server.requests().len(), 0);
}
