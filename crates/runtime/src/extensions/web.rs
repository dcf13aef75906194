//! `web_fetch` and `web_search`, and the gate's part in a fetch that is under way.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use prill_agent::{Action, Arguments, Tool, ToolError, ToolOutput};
use prill_protocol::{Effect, Intent, ToolSpec};
use prill_web::{Keeper, ResultLimits};

use crate::gate::Passage;
use crate::workspace;

#[derive(Default)]
pub(crate) struct Web(OnceLock<Arc<prill_web::Web>>);

impl Web {
    pub(super) fn tools(&self, passage: &Passage, is_lean: bool, window: u64) -> Vec<Arc<dyn Tool>> {
        let config = &passage.guards.main_config;
        if is_lean || !config.settings.web.enabled {
            return Vec::new();
        }
        let web = self
            .0
            .get_or_init(|| Arc::new(prill_web::Web::new(config.settings.web.clone(), config.env.clone())));
        let options = workspace::tool_options(config, is_lean, window);
        let limits = ResultLimits { max_bytes: options.max_chars, images: options.image_limits };
        web.tools(Arc::new(passage.clone()), limits).into()
    }
}

#[async_trait]
impl Keeper for Passage {
    fn holds_secret(&self, text: &str) -> bool {
        self.knows_secret_in(text)
    }

    async fn allow(&self, earlier: &[Intent], next: &Intent) -> Result<(), ToolError> {
        let Effect::Fetch { url, host, .. } = &next.effect else { return Err(ToolError::cancelled()) };
        let is_same_host =
            |it: &&Intent| matches!(&it.effect, Effect::Fetch { host: other, .. } if other == host);
        let arguments = Arguments::from_iter([("url".to_owned(), url.as_str().into())]);
        let earlier: Vec<_> = earlier.iter().filter(is_same_host).collect();
        self.clear_on_the_way(&Hop(next.clone()), arguments, &earlier).await
    }
}

/// Hooks and rules see a hop as a call of its own. The fetch that it is part of makes the request.
struct Hop(Intent);

#[async_trait]
impl Tool for Hop {
    fn spec(&self) -> &ToolSpec {
        prill_web::fetch_spec()
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn prepare(&self, _: Arguments) -> Result<Action, ToolError> {
        Ok(Action::new(self.0.clone(), async |_| Ok(ToolOutput::default())))
    }
}
