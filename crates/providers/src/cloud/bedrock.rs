//! Amazon Bedrock: its URL, and Signature Version 4, which S3 takes too.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use prill_config::Environment;
use prill_llm::{Auth, LlmError, Signer};
use reqwest::Request;
use tokio::sync::Mutex;

use super::aws::Service;
use super::{auth_error, aws, is_label, label, sensitive};
use crate::ProviderError;
use crate::address::Address;

const REGION_VARIABLES: [&str; 2] = ["AWS_REGION", "AWS_DEFAULT_REGION"];
const DEFAULT_REGION: &str = "us-east-1";
/// Credentials are fetched again when they have less than this left.
const MARGIN: Duration = Duration::from_secs(300);

pub(crate) async fn address(env: &Environment) -> Result<Address, ProviderError> {
    let region = region(env).await?;
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    Address::parse(&format!("https://bedrock-runtime.{region}.{domain}"), REGION_VARIABLES[0], None)
}

/// Where the models are listed, which is another host than the one that runs them.
pub(crate) fn listing_urls(address: &Address) -> [String; 2] {
    let base = address.shown().replacen("bedrock-runtime", "bedrock", 1);
    ["inference-profiles?maxResults=1000", "foundation-models?byInferenceType=ON_DEMAND"]
        .map(|list| format!("{base}/{list}"))
}

pub(super) async fn auth(env: &Environment, address: &Address) -> Result<(Auth, String), ProviderError> {
    let in_host = address.host.split('.').skip_while(|part| !part.starts_with("bedrock-runtime")).nth(1);
    let region = match in_host.filter(|_| address.host.contains(".amazonaws.com")) {
        Some(region) => region.to_owned(),
        None => region(env).await?,
    };
    let signer = SigV4 { env: env.clone(), service: Service::Bedrock, region, credentials: Mutex::default() };
    Ok((Auth::Signed(Arc::new(signer)), "your AWS credentials".to_owned()))
}

/// The region, and what signs requests to S3 there. Credentials are not loaded until it is used.
pub async fn s3_signer(env: &Environment) -> Result<(String, Arc<dyn Signer>), ProviderError> {
    let (service, region) = (Service::S3, region(env).await?);
    Ok((region.clone(), Arc::new(SigV4 { env: env.clone(), service, region, credentials: Mutex::default() })))
}

async fn region(env: &Environment) -> Result<String, ProviderError> {
    Ok(match label(env, &REGION_VARIABLES)? {
        Some(region) => region.to_owned(),
        None => match aws::profile_region(env).await {
            Some(region) if is_label(&region) => region,
            Some(_) => {
                return Err(ProviderError::BadVariable { variable: "The AWS profile's region".to_owned() });
            }
            None => DEFAULT_REGION.to_owned(),
        },
    })
}

struct SigV4 {
    env: Environment,
    service: Service,
    region: String,
    credentials: Mutex<Option<Credentials>>,
}

impl std::fmt::Debug for SigV4 {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "SigV4({})", self.region)
    }
}

#[async_trait]
impl Signer for SigV4 {
    async fn sign(&self, request: &mut Request) -> Result<(), LlmError> {
        let mut held = self.credentials.lock().await;
        let credentials = match &mut *held {
            Some(fresh) if fresh.expiry().is_none_or(|end| end > SystemTime::now() + MARGIN) => fresh,
            stale => stale.insert(aws::credentials(&self.env, self.service, &self.region).await?),
        };
        sign_at(request, credentials.clone(), self.service, &self.region, SystemTime::now())
    }
}

/// Only the content type is signed beside what must be, since a proxy may change other headers.
fn sign_at(
    request: &mut Request,
    credentials: Credentials,
    service: Service,
    region: &str,
    time: SystemTime,
) -> Result<(), LlmError> {
    fn failed<E>(_: E) -> LlmError {
        auth_error("The request to AWS could not be signed; check the AWS credentials and the URL.")
    }
    let mut settings = SigningSettings::default();
    if service == Service::S3 {
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    }
    let identity = credentials.into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name(if service == Service::S3 { "s3" } else { "bedrock" })
        .time(time)
        .settings(settings)
        .build()
        .map_err(failed)?;
    let content_type = request.headers().get("content-type").and_then(|value| value.to_str().ok());
    let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
    let signable = SignableRequest::new(
        request.method().as_str(),
        request.url().as_str(),
        content_type.map(|value| ("content-type", value)).into_iter(),
        SignableBody::Bytes(body),
    );
    let (instructions, _) = sign(signable.map_err(failed)?, &parameters.into()).map_err(failed)?.into_parts();
    for header in instructions.into_parts().0 {
        request.headers_mut().insert(header.name(), sensitive(header.value())?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    /// From `scripts/real/sigv4_oracle.py --vectors`.
    #[derive(Deserialize)]
    struct Vector {
        method: String,
        url: String,
        body: Option<String>,
        token: Option<String>,
        authorization: String,
    }

    #[test]
    fn signatures_are_botocores() {
        let vectors: [Vector; 4] = serde_json::from_str(include_str!("sigv4_vectors.json")).unwrap();
        let new_year_2026 = SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600);
        for Vector { method, url, body, token, authorization } in vectors {
            let mut request = Request::new(method.parse().unwrap(), url.parse().unwrap());
            if let Some(body) = body {
                request.headers_mut().insert("content-type", "application/json".parse().unwrap());
                *request.body_mut() = Some(body.into());
            }
            let secret = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";
            let credentials = Credentials::new("AKIDEXAMPLE", secret, token, None, "test");
            sign_at(&mut request, credentials, Service::Bedrock, "eu-west-1", new_year_2026).unwrap();
            let header = &request.headers()["authorization"];
            assert_eq!(
                (header.to_str().unwrap(), header.is_sensitive()),
                (authorization.as_str(), true),
                "{url}"
            );
        }
    }
}
