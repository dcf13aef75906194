//! What the loop knows of a tool.
//!
//! A call has two steps, so that the gate can stand between them: [`Tool::prepare`] works out
//! what would happen and changes nothing, and the [`Action`] that it returns does it.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use prill_protocol::{FileStamp, Image, Intent, ToolSpec};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

pub type Arguments = Map<String, Value>;

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    /// Other agents' names for this tool, which models use out of habit. Case is ignored.
    fn aliases(&self) -> &[&str] {
        &[]
    }

    /// Read-only calls run side by side, and are dropped on a cancel. Any other call is
    /// awaited: it must return soon after [`CallContext::cancel`] fires.
    fn is_read_only(&self) -> bool;

    /// Neighbouring calls for which this holds run at the same time. Any other runs alone.
    fn runs_beside_others(&self) -> bool {
        self.is_read_only()
    }

    /// The results so far are going to the model, so its next calls are written knowing them.
    fn on_results_sent(&self) {}

    /// For a tool that reaches others which no request lists: the one that answers to `name`.
    fn unlisted(&self, _name: &str) -> Option<Arc<dyn Tool>> {
        None
    }

    /// For a tool that only calls others: the one that `arguments` name, and its own arguments.
    /// The gate judges and runs that call in the place of this one.
    async fn stands_for(&self, _: &Arguments) -> Result<Option<(Arc<dyn Tool>, Arguments)>, ToolError> {
        Ok(None)
    }

    async fn prepare(&self, arguments: Arguments) -> Result<Action, ToolError>;
}

type Run = Box<dyn FnOnce(CallContext) -> BoxFuture<'static, Result<ToolOutput, ToolError>> + Send>;

pub struct Action {
    pub intent: Intent,
    preview: Box<dyn Fn() -> Option<Preview> + Send + Sync>,
    run: Run,
}

/// A file's whole text on each side of a change, for a diff editor. `None` stands for no file.
pub struct Preview {
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Preview {
    pub const MAX_BYTES: usize = 2 << 20;
}

impl Action {
    pub fn new<F>(intent: Intent, run: impl FnOnce(CallContext) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<ToolOutput, ToolError>> + Send + 'static,
    {
        Self { intent, preview: Box::new(|| None), run: Box::new(|context| Box::pin(run(context))) }
    }

    /// `preview` is called only if an editor asks.
    pub fn with_preview(self, preview: impl Fn() -> Option<Preview> + Send + Sync + 'static) -> Self {
        Self { preview: Box::new(preview), ..self }
    }

    pub fn preview(&self) -> Option<Preview> {
        (self.preview)()
    }

    pub async fn run(self, context: CallContext) -> Result<ToolOutput, ToolError> {
        // It shares the file's bytes, which the run would otherwise have to copy.
        drop(self.preview);
        (self.run)(context).await
    }
}

#[derive(Clone)]
pub struct CallContext {
    pub cancel: CancellationToken,
    /// Takes clean text for people to watch while the call runs. The caller bounds how much it sends.
    pub on_output: Arc<dyn Fn(&str) + Send + Sync>,
}

/// See [`prill_protocol::ToolResult`] for the fields.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolOutput {
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
    pub diff: Option<String>,
    pub seen: Option<FileStamp>,
}

impl ToolOutput {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ToolError {
    /// The loop adds the right form of the call.
    #[error("{0}")]
    InvalidArguments(String),
    /// Tells the model the cause and what to do instead.
    #[error("{0}")]
    Failed(String),
}

impl ToolError {
    pub fn cancelled() -> Self {
        Self::Failed("Not run: the turn was interrupted.".to_owned())
    }
}
