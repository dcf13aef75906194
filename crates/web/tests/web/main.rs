//! Every name here is looked up as 127.0.0.1, so nothing is reached but a test's own servers.

#![allow(clippy::unwrap_used)]

mod fetching;
mod hops;
mod reading;
mod searching;

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use prill_agent::{CallContext, Tool, ToolError, ToolOutput};
use prill_protocol::{Effect, Intent};
use prill_testkit::{Response, Server};
use prill_tools::ImageLimits;
use prill_web::{Keeper, Lookup, ResultLimits, Web};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

const SECRET: &str = "Zx81/kq7Vt+r4Lm2";
const LOOPBACK: Lookup = |_| Ok(vec![Ipv4Addr::LOCALHOST.into()]);

/// Notes each intent as `HOST` or `HOST (WHY PRIVATE)`, and refuses those whose note has a word.
#[derive(Default)]
struct User {
    asked: Mutex<Vec<String>>,
    refuses: Mutex<Option<&'static str>>,
}

#[async_trait]
impl Keeper for User {
    fn holds_secret(&self, text: &str) -> bool {
        text.contains(SECRET)
    }

    async fn allow(&self, _: &[Intent], next: &Intent) -> Result<(), ToolError> {
        let note = match &next.effect {
            Effect::Fetch { host, private, .. } => {
                let name = host.split(':').next().unwrap();
                private.as_ref().map_or(name.to_owned(), |why| format!("{name} ({why})"))
            }
            Effect::WebSearch { provider, .. } => provider.clone(),
            _ => return Ok(()),
        };
        self.asked.lock().unwrap().push(note.clone());
        match self.refuses.lock().unwrap().is_some_and(|word| note.contains(word)) {
            true => Err(ToolError::Failed("No.".into())),
            false => Ok(()),
        }
    }
}

struct Rig {
    user: Arc<User>,
    tools: [Arc<dyn Tool>; 2],
}

impl Rig {
    fn new(settings: Value) -> Self {
        Self::with(settings, &[], LOOPBACK)
    }

    fn with(settings: Value, variables: &[(&str, &str)], lookup: Lookup) -> Self {
        let web = Web::new(serde_json::from_value(settings).unwrap(), variables.iter().copied().collect());
        let images = ImageLimits {
            max_edge_px: 2000,
            max_bytes: 1 << 18,
            import_max_bytes: 1 << 20,
            max_pixels: 1 << 20,
        };
        let user = Arc::new(User::default());
        let tools =
            Arc::new(web.with_lookup(lookup)).tools(user.clone(), ResultLimits { max_bytes: 4000, images });
        Self { user, tools }
    }

    fn refusing(self, word: &'static str) -> Self {
        *self.user.refuses.lock().unwrap() = Some(word);
        self
    }

    fn asked(&self) -> Vec<String> {
        std::mem::take(&mut self.user.asked.lock().unwrap())
    }

    fn call(&self, tool: usize, arguments: Value) -> ToolOutput {
        let run = async {
            let action = self.tools[tool].prepare(arguments.as_object().unwrap().clone()).await?;
            self.user.allow(&[], &action.intent).await?;
            action.run(CallContext { cancel: CancellationToken::new(), on_output: Arc::new(|_| {}) }).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(run).unwrap_or_else(|error| ToolOutput::error(error.to_string()))
    }

    fn fetch(&self, url: &str) -> ToolOutput {
        self.call(0, json!({"url": url}))
    }
}

fn serving(response: Response) -> Server {
    Server::start(move |_| response.clone())
}

fn fetched(response: Response) -> ToolOutput {
    Rig::new(json!({})).fetch(&serving(response).url())
}

fn plain(text: impl Into<Vec<u8>>) -> Response {
    Response::new(200, "text/plain", text)
}

fn redirect(to: &str) -> Response {
    Response::new(302, "text/plain", "").header("location", to)
}

/// What is marked as data.
#[track_caller]
fn content(output: &ToolOutput) -> &str {
    let inside =
        output.text.split_once("<web-content>\n").and_then(|(_, rest)| rest.split_once("\n</web-content>"));
    inside.unwrap_or_else(|| panic!("{output:?}")).0
}

#[track_caller]
fn assert_says(output: &ToolOutput, is_error: bool, words: &str) {
    assert!(output.is_error == is_error && output.text.contains(words), "{output:?}");
}

#[test]
fn the_specs_take_at_most_850_bytes() {
    let specs = Rig::new(json!({})).tools.map(|tool| json!({"type": "function", "function": tool.spec()}));
    let bytes = json!(specs).to_string().len();
    assert!(bytes <= 850, "{bytes}");
}
