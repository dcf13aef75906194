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
    let wire = site.endpoint.wire;
    let Some(before) = address.path.split_once("/deployments/").map(|(before, _)| before.to_owned()) else {
        if matches!(address.path.as_str(), "" | "/v1" | "/openai") && address.endpoint.is_none() {
            address.path = "/openai/v1".to_owned();
            address.query.clear();
        }
        return site.speak(usual_wire.unwrap_or(wire));
    };
    // The path decides which model answers, so it follows the model unless it was given in full.
    if address.endpoint.is_none() {
        address.path = format!("{before}/deployments/{id}");
    }
    // Responses has no path for each deployment: there the model's name says which one is meant.
    let v1 = Address { path: format!("{before}/v1"), query: String::new(), ..address.clone() };
    let v1 = (deployment(address).as_deref() == Some(id)).then_some(v1);
    let responses_url = v1.as_ref().map(|v1| v1.base(WireKind::Responses));
    if let Some(v1) = v1.filter(|_| wire == WireKind::Responses && address.endpoint != Some(wire)) {
        *address = v1;
    } else if !address.query.contains("api-version=") {
        let version = env.get("AZURE_OPENAI_API_VERSION").unwrap_or(API_VERSION);
        let separator = if address.query.is_empty() { '?' } else { '&' };
        address.query = format!("{}{separator}api-version={version}", address.query);
    }
    site.speak(wire);
    let recovery = &mut site.endpoint.recovery;
    recovery.responses_url = recovery.responses_url.take().and(responses_url);
    recovery.versioned_url = None;
}
