//! A store in a bucket of S3, or of a server that speaks its API.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use prill_config::Environment;
use prill_llm::Signer;
use prill_text::one_line;
use reqwest::header::IF_NONE_MATCH;
use reqwest::{Client, Method, Request, StatusCode, Url};

use super::{MAX_BYTES, Write};
use crate::FleetError;
use crate::error::root_cause;

const ENDPOINT_VARIABLES: [&str; 2] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"];
/// S3 checks the signature against a path with all else escaped.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const PAUSES_MS: [u64; 3] = [200, 800, 3000];
/// For an answer to begin, and between its parts.
const PATIENCE: Duration = Duration::from_secs(60);
const SLOWEST_BYTES_A_SECOND: u64 = 100_000;

pub(super) struct Bucket {
    name: String,
    /// Ends in a slash.
    base: String,
    client: Client,
    signer: Arc<dyn Signer>,
}

impl Bucket {
    /// `address` is `BUCKET/PREFIX`.
    pub async fn open(address: &str, env: &Environment) -> Result<Self, FleetError> {
        let (region, signer) =
            prill_providers::s3_signer(env).await.map_err(|error| FleetError::Invalid(error.to_string()))?;
        let base = base_url(address, &region, env)?;
        let client = prill_llm::http_client(&base).map_err(|error| FleetError::Failed(error.message))?;
        Ok(Self { name: format!("s3://{address}"), base, client, signer })
    }

    pub async fn read(&self, key: &str) -> Result<Option<Vec<u8>>, FleetError> {
        match self.send(self.request(Method::GET, key).build()).await? {
            (StatusCode::OK, bytes) => Ok(Some(bytes)),
            (StatusCode::NOT_FOUND, body) if code(&body) != "NoSuchBucket" => Ok(None),
            (status, body) => Err(self.refusal(status, &body)),
        }
    }

    pub async fn write(&self, key: &str, bytes: Vec<u8>, how: Write) -> Result<bool, FleetError> {
        let mut request = self.request(Method::PUT, key).body(bytes);
        if how == Write::New {
            request = request.header(IF_NONE_MATCH, "*");
        }
        match self.send(request.build()).await? {
            (status, _) if status.is_success() => Ok(true),
            // The second is from a server that has no conditional writes.
            (StatusCode::PRECONDITION_FAILED | StatusCode::NOT_IMPLEMENTED, _) if how == Write::New => {
                Ok(false)
            }
            (status, body) => Err(self.refusal(status, &body)),
        }
    }

    fn request(&self, method: Method, key: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}{key}", self.base))
    }

    async fn send(&self, request: reqwest::Result<Request>) -> Result<(StatusCode, Vec<u8>), FleetError> {
        let request = request.map_err(|error| self.unreachable(&root_cause(&error)))?;
        let mut pauses = PAUSES_MS.into_iter();
        loop {
            let mut attempt = request.try_clone().ok_or_else(|| self.unreachable("it cannot be resent"))?;
            self.signer.sign(&mut attempt).await.map_err(|error| FleetError::Invalid(error.message))?;
            let answer = self.exchange(attempt).await;
            let is_passing = |status: StatusCode| matches!(status.as_u16(), 409 | 429 | 500 | 502..=504);
            match pauses.next().filter(|_| answer.as_ref().map_or(true, |(status, _)| is_passing(*status))) {
                Some(pause) => tokio::time::sleep(Duration::from_millis(pause)).await,
                None => return answer.map_err(|error| self.unreachable(&root_cause(&*error))),
            }
        }
    }

    async fn exchange(
        &self,
        request: Request,
    ) -> Result<(StatusCode, Vec<u8>), Box<dyn std::error::Error + Send + Sync>> {
        let size = request.body().and_then(reqwest::Body::as_bytes).map_or(0, <[u8]>::len) as u64;
        let patience = PATIENCE + Duration::from_secs(size / SLOWEST_BYTES_A_SECOND);
        let mut response = tokio::time::timeout(patience, self.client.execute(request)).await??;
        let mut body = Vec::new();
        while let Some(chunk) = tokio::time::timeout(PATIENCE, response.chunk()).await?? {
            body.extend_from_slice(&chunk);
            if body.len() as u64 > MAX_BYTES * 2 {
                return Err("its answer is too long".into());
            }
        }
        Ok((response.status(), body))
    }

    fn unreachable(&self, cause: &str) -> FleetError {
        FleetError::Failed(format!(
            "{} cannot be reached at {} ({cause}); check the network and AWS_ENDPOINT_URL.",
            self.name, self.base
        ))
    }

    /// The rest of the body is left out, since it can quote the request's token.
    fn refusal(&self, status: StatusCode, body: &[u8]) -> FleetError {
        let code = code(body);
        let next = match (status.as_u16(), code.as_str()) {
            (404, _) => "create the bucket, or check its name",
            (301 | 307, _) | (_, "AuthorizationHeaderMalformed") => "set AWS_REGION to the bucket's region",
            (_, "RequestTimeTooSkewed") => "set this machine's clock",
            (400..=403, _) => "check the AWS credentials, and that they may get, put and list objects there",
            _ => "try again later",
        };
        let answer = format!("{} {code}", status.as_u16());
        FleetError::Failed(format!("{} answered {}; {next}.", self.name, answer.trim_end()))
    }
}

fn code(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
    code.map(|(code, _)| one_line(code, 60).to_string()).unwrap_or_default()
}

pub(super) fn base_url(address: &str, region: &str, env: &Environment) -> Result<String, FleetError> {
    let (bucket, prefix) = address.split_once('/').unwrap_or((address, ""));
    let parts: Vec<_> = prefix.split('/').filter(|part| !part.is_empty()).collect();
    let is_name = bucket.starts_with(|first: char| first.is_ascii_alphanumeric())
        && bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    if !is_name || parts.iter().any(|part| matches!(*part, "." | "..")) {
        return Err(FleetError::Invalid(
            "--artifacts is not s3://BUCKET/PREFIX; keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a \
             server's URL in AWS_ENDPOINT_URL."
                .to_owned(),
        ));
    }
    let prefix: String =
        parts.iter().map(|part| format!("{}/", utf8_percent_encode(part, ESCAPED))).collect();
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let root = match ENDPOINT_VARIABLES.iter().find_map(|name| Some((name, env.get(name)?))) {
        Some((name, endpoint)) => {
            let is_plain = |url: &Url| {
                matches!(url.scheme(), "http" | "https")
                    && !url.authority().contains('@')
                    && url.query().is_none()
            };
            let url = Url::parse(endpoint).ok().filter(is_plain).ok_or_else(|| {
                FleetError::Invalid(format!("{name} is not a plain URL; write it as https://HOST:PORT."))
            })?;
            format!("{}/{bucket}", url.as_str().trim_end_matches('/'))
        }
        // The certificate does not cover a name with more dots.
        None if bucket.contains('.') => format!("https://s3.{region}.{domain}/{bucket}"),
        None => format!("https://{bucket}.s3.{region}.{domain}"),
    };
    Ok(format!("{root}/{prefix}"))
}
