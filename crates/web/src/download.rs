//! From a URL to the response at the end of its redirects, with each hop allowed first.

use std::net::IpAddr;
use std::time::Duration;

use prill_agent::ToolError;
use prill_protocol::{Effect, Intent, Reach};
use prill_text::one_line;
use reqwest::Response;
use reqwest::header::{ACCEPT, LOCATION};
use url::Url;

use crate::http::{self, Allowance, Route};
use crate::{Kit, address, failed, proxy};

pub const MAX_URL_BYTES: usize = 8192;
const ACCEPTED: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";
/// Behind a proxy there may be no name server to answer.
const OPTIONAL_LOOKUP: Duration = Duration::from_secs(3);

pub fn cannot_fetch(url: &Url, cause: &str) -> ToolError {
    failed(format!("Could not fetch {}: {cause}.", one_line(url.as_str(), 200)))
}

pub fn is_fetchable(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_URL_BYTES
}

impl Kit {
    /// As far as it is known without a look-up, which would itself tell the name's owner something.
    pub(crate) fn intent_for(&self, url: &Url) -> Result<Intent, ToolError> {
        self.refuse_secret(url.as_str())?;
        self.intent(url, address::why_private(url, &address::given(url).unwrap_or_default()))
    }

    fn intent(&self, url: &Url, private: Option<String>) -> Result<Intent, ToolError> {
        let private = match (private, self.web.settings.allow_private_networks) {
            (Some(why), Some(false)) => {
                return Err(failed(format!("Refused: {why}, and `web.allow_private_networks` is false.")));
            }
            (_, Some(true)) => None,
            (private, _) => private,
        };
        let effect = Effect::Fetch { url: url.to_string(), host: address::host(url), private };
        Ok(Intent { title: one_line(url.as_str(), 200), effect, reach: Reach::Confined })
    }

    /// `first` is [`Self::intent_for`] this URL, and has been allowed.
    pub(crate) async fn follow(
        &self,
        mut url: Url,
        first: Intent,
        time: &mut Allowance,
    ) -> Result<(Url, Response), ToolError> {
        let (mut allowed, most) = (vec![first], self.web.settings.max_redirects);
        for hop in 0..=most {
            let cleared = self.clear(&url, &mut allowed, time).await;
            let route = cleared.map_err(|error| match hop {
                0 => error,
                _ => failed(format!("It redirects to {}. {error}", one_line(url.as_str(), 200))),
            })?;
            let sent = route.send(&url, |client| client.get(url.clone()).header(ACCEPT, ACCEPTED));
            let response = time.spend(sent).await.map_err(|cause| cannot_fetch(&url, &cause))?;
            let location = http::header(&response, LOCATION);
            if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) || location.is_empty() {
                return Ok((url, response));
            }
            url = url.join(&location).ok().filter(is_fetchable).ok_or_else(|| {
                cannot_fetch(
                    &url,
                    &format!("it redirects to `{}`, which is no http or https URL", one_line(&location, 200)),
                )
            })?;
            url.set_fragment(None);
        }
        Err(cannot_fetch(
            &url,
            &format!("there were over {most} redirects, the limit in `web.max_redirects`"),
        ))
    }

    /// The domain is allowed before it is looked up, and a private address before it is connected to.
    async fn clear(
        &self,
        url: &Url,
        allowed: &mut Vec<Intent>,
        time: &mut Allowance,
    ) -> Result<Route, ToolError> {
        self.allow(allowed, self.intent_for(url)?).await?;
        let (route, private) =
            time.spend(self.route(url)).await.map_err(|cause| cannot_fetch(url, &cause))?;
        self.allow(allowed, self.intent(url, private)?).await?;
        Ok(route)
    }

    async fn allow(&self, allowed: &mut Vec<Intent>, next: Intent) -> Result<(), ToolError> {
        if !allowed.contains(&next) {
            self.keeper.allow(allowed, &next).await?;
            allowed.push(next);
        }
        Ok(())
    }

    /// With why it is private, if it is.
    async fn route(&self, url: &Url) -> Result<(Route, Option<String>), String> {
        let settings = &self.web.settings;
        let proxy = proxy::choose(&settings.proxy, &self.web.env, url)?;
        if proxy.is_some() && settings.allow_private_networks == Some(false) {
            return Err(
                "`web.allow_private_networks` is false, which cannot be ensured through a proxy".to_owned()
            );
        }
        let Some(by_name) = proxy.as_ref().filter(|proxy| proxy::looks_up_names(proxy)) else {
            let addresses = self.addresses(url).await?;
            let private = address::why_private(url, &addresses);
            return Ok((Route { proxy, addresses }, private));
        };
        // People choose `socks5h` so that no name is looked up here.
        let addresses = match by_name.scheme() == "socks5h" || settings.allow_private_networks == Some(true) {
            true => address::given(url),
            false => {
                tokio::time::timeout(OPTIONAL_LOOKUP, self.addresses(url)).await.ok().and_then(Result::ok)
            }
        };
        let private = address::why_private(url, &addresses.unwrap_or_default())
            .or_else(|| address::why_local_name(url));
        Ok((Route { proxy, addresses: Vec::new() }, private))
    }

    /// At least one.
    async fn addresses(&self, url: &Url) -> Result<Vec<IpAddr>, String> {
        if let Some(addresses) = address::given(url) {
            return Ok(addresses);
        }
        // The runtime would wait at exit for a blocking task of its own.
        let (sender, found) = tokio::sync::oneshot::channel();
        let (lookup, name) = (self.web.lookup, url.host_str().unwrap_or_default().to_owned());
        std::thread::spawn(move || sender.send(lookup(&name)));
        let found = found.await.ok().and_then(Result::ok).filter(|addresses| !addresses.is_empty());
        found.ok_or_else(|| {
            format!("the name {} was not found; check its spelling and the network", address::name(url))
        })
    }
}
