//! Azure OpenAI, where the model's name is that of a deployment.

use prill_config::Environment;
use prill_llm::WireKind;

use crate::address::Address;
use crate::site::Site;

/// The last dated version that is not a preview. The `/openai/v1` API needs none.
const API_VERSION: &str = "2024-10-21";

/// The deployment in a URL of the older form, `/openai/deployments/NAME`.
pub(crate) fn deployment(address: &Address) -> Option<String> {
    Some(address.path.split_once("/deployments/")?.1.split('/').next()?.to_owned())
}

pub(crate) fn route(site: &mut Site, id: &str, usual_wire: Option<WireKind>, env: &Environment) {
    let address = &mut site.address;
    let mut wire = site.endpoint.wire;
    let has_version = address.query.contains("api-version=");
    if let Some((before, _)) = address.path.split_once("/deployments/") {
        // The path decides which model answers, so it follows the model unless it was given in full.
        if address.endpoint.is_none() {
            address.path = format!("{before}/deployments/{id}");
        }
        if !has_version {
            let version = env.get("AZURE_OPENAI_API_VERSION").unwrap_or(API_VERSION);
            let separator = if address.query.is_empty() { '?' } else { '&' };
            address.query = format!("{}{separator}api-version={version}", address.query);
        }
    } else {
        if matches!(address.path.as_str(), "" | "/v1" | "/openai")
            && !(has_version && address.endpoint.is_some())
        {
            address.path = "/openai/v1".to_owned();
            address.query.clear();
        }
        wire = usual_wire.unwrap_or(wire);
    }
    site.speak(wire);
}
