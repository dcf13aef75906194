//! The usual places for AWS credentials. aws-config reads them, over prill's own HTTP client.

use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use prill_config::Environment;
use prill_llm::LlmError;

use super::auth_error;
use crate::address::first_set;

const CHAIN_TIMEOUT: Duration = Duration::from_secs(60);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const CONTAINER_VARIABLES: [&str; 2] =
    ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Service {
    Bedrock,
    S3,
}

pub(super) async fn profile_region(env: &Environment) -> Option<String> {
    let provider =
        ProfileFileRegionProvider::builder().profile_files(files(env)).profile_name(profile(env)).build();
    Some(ProvideRegion::region(&provider).await?.to_string())
}

/// The SDKs' order: variables, the profile (keys, a process, a role or SSO), a web identity, the
/// container, the instance.
pub(super) async fn credentials(
    env: &Environment,
    service: Service,
    region: &str,
) -> Result<Credentials, LlmError> {
    if let Some((id, secret)) = env.get("AWS_ACCESS_KEY_ID").zip(env.get("AWS_SECRET_ACCESS_KEY")) {
        let token = env.get("AWS_SESSION_TOKEN").map(str::to_owned);
        return Ok(Credentials::new(id, secret, token, None, "environment"));
    }
    let client = http_client_fn(|settings, _| {
        let asked =
            settings.connect_timeout().zip(settings.read_timeout()).map(|(connect, read)| connect + read);
        SharedHttpConnector::new(Connector { timeout: asked.unwrap_or(REQUEST_TIMEOUT) })
    });
    let config = ProviderConfig::without_region()
        .with_region(Some(Region::new(region.to_owned())))
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_http_client(client);
    let in_profile = ProfileFileCredentialsProvider::builder().configure(&config);
    let in_profile = in_profile.profile_files(files(env)).profile_name(profile(env)).build();
    let mut chain = CredentialsProviderChain::first_try("profile", in_profile);
    if env.get("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
        chain = chain.or_else(
            "web identity",
            WebIdentityTokenCredentialsProvider::builder().configure(&config).build(),
        );
    }
    if first_set(env, CONTAINER_VARIABLES).is_some() {
        chain = chain.or_else("container", EcsCredentialsProvider::builder().configure(&config).build());
    }
    if !env.get("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        chain = chain.or_else("instance", ImdsCredentialsProvider::builder().configure(&config).build());
    }
    // The SDK's own messages can quote a file or a process's output, and so a secret.
    match tokio::time::timeout(CHAIN_TIMEOUT, chain.provide_credentials()).await {
        Ok(Ok(credentials)) => Ok(credentials),
        Ok(Err(CredentialsError::CredentialsNotLoaded(_))) if service == Service::S3 => Err(auth_error(
            "There are no AWS credentials for S3; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
        )),
        Ok(Err(CredentialsError::CredentialsNotLoaded(_))) => Err(auth_error(
            "There are no AWS credentials for Bedrock; set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or \
             AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
        )),
        _ => Err(auth_error(format!(
            "The AWS credentials (profile {}) could not be loaded; `aws sts get-caller-identity` says why, and \
             `aws sso login` renews a session.",
            profile(env)
        ))),
    }
}

fn profile(env: &Environment) -> &str {
    env.get("AWS_PROFILE").unwrap_or("default")
}

fn files(env: &Environment) -> EnvConfigFiles {
    let home = env.get("HOME").map(Path::new);
    let path = |variable, usual| match env.get(variable).unwrap_or(usual) {
        path if path.starts_with("~/") => Some(home?.join(&path[2..])),
        path => Some(PathBuf::from(path)),
    };
    let places = [
        (EnvConfigFileKind::Config, path("AWS_CONFIG_FILE", "~/.aws/config")),
        (EnvConfigFileKind::Credentials, path("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")),
    ];
    // The builder insists on one source, and on each file being there.
    let mut files = EnvConfigFiles::builder().with_contents(EnvConfigFileKind::Config, "");
    for (kind, path) in places {
        if let Some(path) = path.filter(|path| path.is_file()) {
            files = files.with_file(kind, path);
        }
    }
    files.build()
}

#[derive(Debug)]
struct Connector {
    timeout: Duration,
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let timeout = self.timeout;
        HttpConnectorFuture::new(async move { send(request, timeout).await.map_err(ConnectorError::io) })
    }
}

async fn send(request: HttpRequest, timeout: Duration) -> Result<HttpResponse, BoxError> {
    let mut outgoing =
        prill_llm::http_client(request.uri())?.request(request.method().parse()?, request.uri());
    for (name, value) in request.headers() {
        outgoing = outgoing.header(name, value);
    }
    let body = request.body().bytes().unwrap_or_default().to_vec();
    let mut incoming = outgoing.body(body).timeout(timeout).send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = incoming.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err("the answer is too long".into());
        }
    }
    let mut response = HttpResponse::new(incoming.status().as_u16().try_into()?, SdkBody::from(body));
    *response.headers_mut() = incoming.headers().clone().try_into()?;
    Ok(response)
}

#[cfg(test)]
mod tests {
    use prill_testkit::{Response, Server};

    use super::*;

    #[tokio::test]
    async fn the_sdks_requests_cross_our_client_whole() {
        let server = Server::start(|_| Response::new(403, "text/xml", "<no/>"));
        let mut request = HttpRequest::new(SdkBody::from("Action=AssumeRole"));
        request.set_method("POST").unwrap();
        request.set_uri(format!("{}/sts?a=1", server.url())).unwrap();
        request.headers_mut().insert("x-amz-date", "now");
        let response = Connector { timeout: REQUEST_TIMEOUT }.call(request).await.unwrap();
        assert_eq!(
            (response.status().as_u16(), response.headers().get("content-type"), response.body().bytes()),
            (403, Some("text/xml"), Some(&b"<no/>"[..]))
        );
        let sent = server.requests().remove(0);
        assert_eq!([&sent.method, &sent.path, &sent.headers["x-amz-date"]], ["POST", "/sts?a=1", "now"]);
        assert_eq!(sent.raw, b"Action=AssumeRole");
    }
}
