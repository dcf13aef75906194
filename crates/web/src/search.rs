//! The `web_search` tool. What each provider wants and gives is in `data/search.json`.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use async_trait::async_trait;
use prill_agent::{Action, Arguments, Tool, ToolError, ToolOutput};
use prill_config::{SearchProvider, SearchSettings};
use prill_protocol::{Effect, Intent, Reach, Secret, ToolSpec};
use prill_text::{head, one_line};
use prill_tools::{Args, invalid};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::http::{Allowance, Body, Route};
use crate::{Kit, SPECS, Web, address, failed, html, pages, proxy};

const QUERY: &[&str] = &["query", "q", "search", "search_query", "search_term"];
const MAX_QUERY_CHARS: usize = 400;
const MAX_RESULTS: usize = 8;
const MAX_EXCERPT_CHARS: usize = 1200;
const KEYLESS: [SearchProvider; 2] = [SearchProvider::Exa, SearchProvider::Parallel];

static PROVIDERS: LazyLock<HashMap<String, Provider>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../data/search.json")).expect("search.json is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Provider {
    title: String,
    with_key: Option<Api>,
    without_key: Option<Api>,
    /// A JSON pointer.
    results: String,
    /// A field whose presence means that missing results are none, and not a fault.
    marks_no_results: Option<String>,
    excerpt: String,
    #[serde(default)]
    is_html: bool,
    date: String,
    if_forbidden: Option<String>,
}

/// `$QUERY` and `$KEY` stand for those.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Api {
    base_url: Option<String>,
    path: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    query: BTreeMap<String, String>,
    /// With one it is a POST.
    body: Option<Value>,
    /// The body is this tool's arguments, on an MCP server that needs no session.
    mcp_tool: Option<String>,
}

/// A provider as the user has set it up.
struct Engine {
    id: SearchProvider,
    provider: &'static Provider,
    api: &'static Api,
    url: Url,
    key: Option<Secret>,
}

pub(crate) struct Search(pub Kit);

#[async_trait]
impl Tool for Search {
    fn spec(&self) -> &ToolSpec {
        &SPECS[1]
    }

    fn aliases(&self) -> &[&str] {
        &["websearch", "search_web"]
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn prepare(&self, arguments: Arguments) -> Result<Action, ToolError> {
        let (kit, query) = (self.0.clone(), Args::new(arguments).text(QUERY)?.trim().to_owned());
        if query.is_empty() || query.chars().count() > MAX_QUERY_CHARS {
            return Err(invalid(QUERY, &format!("must have 1 to {MAX_QUERY_CHARS} characters")));
        }
        kit.refuse_secret(&query)?;
        let engines = engines(&kit.web).map_err(|cause| failed(format!("Could not search: {cause}.")))?;
        let titles: Vec<_> = engines.iter().map(|engine| engine.provider.title.as_str()).collect();
        let effect = Effect::WebSearch { query: query.clone(), provider: titles.join(" or ") };
        let intent = Intent { title: one_line(&query, 200), effect, reach: Reach::Confined };
        Ok(Action::new(intent, move |_| search(kit, engines, query)))
    }
}

/// Someone who has set up a provider does not want their queries sent to another.
fn engines(web: &Web) -> Result<Vec<Engine>, String> {
    let settings = |id| web.settings.search_with(id, &web.env);
    let mut ids = vec![web.settings.search_provider];
    if ids == [SearchProvider::Auto] {
        ids =
            SearchProvider::ALL.into_iter().filter(|id| settings(*id) != SearchSettings::default()).collect();
    }
    if ids.is_empty() {
        ids = KEYLESS.into();
    }
    ids.into_iter().map(|id| Engine::new(id, settings(id))).collect()
}

async fn search(kit: Kit, engines: Vec<Engine>, query: String) -> Result<ToolOutput, ToolError> {
    let mut failures = Vec::new();
    for engine in engines {
        let title = &engine.provider.title;
        let mut time = Allowance::new(kit.web.settings.timeout_seconds);
        match time.spend(engine.ask(&kit.web, &query)).await {
            Ok(found) if found.is_empty() => {
                failures.push(Ok(format!("{title} found nothing. Try other words.")))
            }
            Ok(found) => {
                let found = pages::as_data(head(&found, pages::room(kit.limits.max_bytes)));
                return Ok(ToolOutput::text(format!("Results from {title}:\n{found}")));
            }
            Err(cause) => failures.push(Err(format!("Could not search with {title}: {cause}."))),
        }
    }
    let is_error = failures.iter().all(Result::is_err);
    let lines: Vec<_> = failures.into_iter().map(|(Ok(line) | Err(line))| line).collect();
    Ok(ToolOutput { is_error, ..ToolOutput::text(lines.join("\n")) })
}

impl Engine {
    fn new(id: SearchProvider, settings: SearchSettings) -> Result<Self, String> {
        let name = format!("{id:?}").to_lowercase();
        let provider = &PROVIDERS[&name];
        let with_key = provider.with_key.as_ref().filter(|_| settings.api_key.is_some());
        let api = with_key
            .or(provider.without_key.as_ref())
            .ok_or_else(|| format!("{} needs a key; {}", provider.title, set_key(id)))?;
        let base = settings.base_url.as_ref().or(api.base_url.as_ref()).and_then(|it| Url::parse(it).ok());
        let mut url = base
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| format!("the user must set `web.{name}.base_url` to an http or https URL"))?;
        let folder = url.path().trim_end_matches('/');
        url.set_path(&format!("{}{}", folder.strip_suffix(&api.path).unwrap_or(folder), api.path));
        Ok(Self { id, provider, api, url, key: settings.api_key })
    }

    fn request(&self, client: &Client, query: &str) -> RequestBuilder {
        let mut url = self.url.clone();
        for (name, value) in &self.api.query {
            url.query_pairs_mut().append_pair(name, if value == "$QUERY" { query } else { value });
        }
        let body = self.api.body.as_ref().map(|body| filled(body, query)).map(|body| match &self.api.mcp_tool {
            Some(name) => json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": body}}),
            None => body,
        });
        let mut request = match body {
            Some(body) => client.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string()),
            None => client.get(url),
        };
        for (name, value) in &self.api.headers {
            request =
                request.header(name, value.replace("$KEY", self.key.as_ref().map_or("", Secret::expose)));
        }
        let is_mcp = self.api.mcp_tool.is_some();
        request
            .header(ACCEPT, if is_mcp { "application/json, text/event-stream" } else { "application/json" })
    }

    /// The results as text, which is empty if there are none.
    async fn ask(&self, web: &Web, query: &str) -> Result<String, String> {
        let route =
            Route { proxy: proxy::choose(&web.settings.proxy, &web.env, &self.url)?, addresses: Vec::new() };
        let response =
            route.send(&self.url, |client| self.request(client, query)).await.map_err(|cause| {
                format!("{cause}; the user should check that {} can be reached", address::host(&self.url))
            })?;
        let status = response.status();
        let body = Body::read(response, web.settings.max_bytes).await?;
        if prill_text::has_too_many_json_values(&body.bytes) {
            return Err("its answer has more than a million JSON values".to_owned());
        }
        let text = String::from_utf8_lossy(&body.bytes);
        let mut events =
            text.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok());
        let answer = serde_json::from_str(&text)
            .ok()
            .or_else(|| events.find(|it| it.get("id").is_some()))
            .unwrap_or_default();
        if !status.is_success() {
            return Err(self.refusal(status, &answer));
        }
        let found = match self.api.mcp_tool {
            Some(_) => self.tool_result(&answer),
            None => self.listed(&answer),
        };
        found.ok_or_else(|| match (complaint(&answer), &answer["unresponsive_engines"]) {
            (Some(words), _) => format!("it says {words:?}"),
            (_, engines @ Value::Array(_)) => {
                format!("its engines did not answer: {}", one_line(&engines.to_string(), 200))
            }
            _ => body.cut.unwrap_or_else(|| {
                "its answer is not a list of results; the user should check its `base_url`".to_owned()
            }),
        })
    }

    fn refusal(&self, status: StatusCode, answer: &Value) -> String {
        let words = complaint(answer).map(|words| format!(" ({words:?})")).unwrap_or_default();
        let has_keys = self.provider.with_key.is_some();
        let advice = match (status.as_u16(), &self.provider.if_forbidden) {
            (403, Some(advice)) => format!("; the user must {advice}"),
            (401..=403 | 429, _) if has_keys && self.key.is_none() => format!("; {}", set_key(self.id)),
            (401..=403 | 422, _) if has_keys => "; the user should check its key and credit".to_owned(),
            (429 | 500.., _) => "; try again later".to_owned(),
            (300..=399 | 404, _) => "; the user should check its `base_url`".to_owned(),
            _ => String::new(),
        };
        format!("it answered {status}{words}{advice}")
    }

    fn tool_result(&self, answer: &Value) -> Option<String> {
        let result = &answer["result"];
        if result["isError"] == true || result["_meta"]["ai.exa/rateLimited"] == true {
            return None;
        }
        let texts: Vec<_> =
            result["content"].as_array()?.iter().filter_map(|it| it["text"].as_str()).collect();
        let text = texts.join("\n\n");
        // Exa writes its results as text, with a rule between each two.
        let as_written = || {
            let results = text.split("\n\n---\n\n").map(|it| head(it.trim(), MAX_EXCERPT_CHARS + 400));
            results.collect::<Vec<_>>().join("\n\n")
        };
        let listed = self
            .listed(&result["structuredContent"])
            .or_else(|| self.listed(&serde_json::from_str(&text).ok()?));
        Some(listed.unwrap_or_else(as_written))
    }

    fn listed(&self, answer: &Value) -> Option<String> {
        let provider = self.provider;
        let Some(results) = answer.pointer(&provider.results).and_then(Value::as_array) else {
            return answer.get(provider.marks_no_results.as_ref()?).map(|_| String::new());
        };
        if results.is_empty() && answer["unresponsive_engines"].get(0).is_some() {
            return None;
        }
        let words = |value: &Value, most| {
            let parts: Vec<_> =
                value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str).collect();
            let text = parts.join(" … ");
            one_line(
                &if provider.is_html { html::bare_text(&text) } else { text }
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" "),
                most,
            )
        };
        let results = results.iter().filter_map(|it| Some((it, it["url"].as_str()?))).take(MAX_RESULTS);
        let entries = results.enumerate().map(|(index, (result, url))| {
            let date = result[&provider.date].as_str().map(|date| {
                format!(
                    " ({})",
                    one_line(date.split('T').next().filter(|it| it.len() == 10).unwrap_or(date), 40)
                )
            });
            let (title, excerpt) =
                (words(&result["title"], 200), words(&result[&provider.excerpt], MAX_EXCERPT_CHARS));
            format!("{}. {title}{}\n{}\n{excerpt}", index + 1, date.unwrap_or_default(), one_line(url, 2000))
                .trim_end()
                .to_owned()
        });
        Some(entries.collect::<Vec<_>>().join("\n\n"))
    }
}

fn set_key(id: SearchProvider) -> String {
    format!("the user can set {}", id.key_variables().first().unwrap_or(&"its key"))
}

fn filled(template: &Value, query: &str) -> Value {
    match template {
        Value::String(text) if text == "$QUERY" => query.into(),
        Value::Array(items) => items.iter().map(|item| filled(item, query)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.clone(), filled(value, query))).collect()
        }
        other => other.clone(),
    }
}

/// A provider's own words for what went wrong.
fn complaint(answer: &Value) -> Option<String> {
    let places = [
        "/error/message",
        "/error/detail",
        "/error",
        "/detail/error",
        "/detail",
        "/message",
        "/result/content/0/text",
    ];
    places.iter().find_map(|place| answer.pointer(place)?.as_str()).map(|words| one_line(words, 300))
}
