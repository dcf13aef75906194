//! Servers' tools, as the agent's.
//!
//! What a request lists is only a name and a schema. Each call looks its name up in the live server's
//! list, so the request can stay the same while servers come, go and change.

use std::sync::Arc;

use async_trait::async_trait;
use prill_agent::{Action, Arguments, CallContext, Tool, ToolError, ToolOutput};
use prill_protocol::{Effect, Intent, Reach, ToolSpec};
use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use crate::catalogue::{Kind, Listed, OWN_SPECS};
use crate::content::{self, Content, ResultLimits};
use crate::fault::Fault;
use crate::find::Find;
use crate::hub::Hub;
use crate::link::Link;
use crate::names::is_mcp_name;
use crate::server::Server;

type StandIn = Result<Option<(Arc<dyn Tool>, Arguments)>, ToolError>;

/// What to offer in one turn.
pub struct Offer<'a> {
    /// The tools of the conversation's earlier requests, which stay as they were.
    pub logged: Option<&'a [ToolSpec]>,
    /// The room in each request for servers' own tools.
    pub max_listed_bytes: usize,
    pub limits: ResultLimits,
}

impl Hub {
    pub fn tools(self: &Arc<Self>, offer: &Offer) -> Vec<Arc<dyn Tool>> {
        let logged = offer.logged.unwrap_or_default();
        let (find, mut listed): (_, Vec<_>) = match logged.iter().find(|it| it.name == OWN_SPECS.find.name) {
            Some(find) => (find.clone(), logged.iter().filter(|it| is_mcp_name(&it.name)).cloned().collect()),
            None if self.enabled().next().is_none() => return Vec::new(),
            None => {
                let names: Vec<_> = self.enabled().map(|server| server.shown_name()).collect();
                let description = OWN_SPECS.find.description.clone() + &names.join(", ");
                (ToolSpec { description, ..OWN_SPECS.find.clone() }, self.known_specs(offer.max_listed_bytes))
            }
        };
        // The model has changed, to one with less room.
        if size(&listed) > offer.max_listed_bytes {
            listed.clear();
        }
        let caller = Caller { hub: self.clone(), limits: offer.limits };
        let find = Find { hub: self.clone(), spec: find, max_bytes: offer.limits.max_bytes };
        let mut tools: Vec<Arc<dyn Tool>> = vec![Arc::new(find), Arc::new(caller.clone())];
        tools.extend(listed.into_iter().map(|spec| Arc::new(Named { caller: caller.clone(), spec }) as _));
        tools
    }

    /// Whole servers, as long as they fit: with half of one listed, a model would not look for the rest.
    fn known_specs(&self, max_bytes: usize) -> Vec<ToolSpec> {
        let mut specs = Vec::new();
        for server in self.enabled() {
            let catalogue = server.catalogue().unwrap_or_default();
            if specs.len() + catalogue.tools.len() <= self.options.config.settings.mcp.max_listed_tools {
                let own: Vec<_> = catalogue.tools.iter().map(|tool| tool.spec_on(&server.name)).collect();
                if size(&specs) + size(&own) <= max_bytes {
                    specs.extend(own);
                }
            }
        }
        specs
    }
}

fn size(specs: &[ToolSpec]) -> usize {
    specs.iter().map(|it| it.name.len() + it.description.len() + it.parameters.to_string().len()).sum()
}

/// `mcp_call`.
#[derive(Clone)]
struct Caller {
    hub: Arc<Hub>,
    limits: ResultLimits,
}

impl Caller {
    async fn stand_in(&self, name: &str, arguments: Arguments, is_by_name: bool) -> StandIn {
        let (server, listed) = self.hub.resolve(name).await.map_err(ToolError::Failed)?;
        let remote =
            Remote { spec: listed.spec_on(&server.name), server, listed, limits: self.limits, is_by_name };
        Ok(Some((Arc::new(remote), arguments)))
    }
}

#[async_trait]
impl Tool for Caller {
    fn spec(&self) -> &ToolSpec {
        &OWN_SPECS.call
    }

    fn is_read_only(&self) -> bool {
        false
    }

    /// Having seen a name in `mcp_find`, many models call it as it is.
    fn unlisted(&self, name: &str) -> Option<Arc<dyn Tool>> {
        let spec = ToolSpec { name: name.to_owned(), description: String::new(), parameters: json!({}) };
        is_mcp_name(name).then(|| Arc::new(Named { caller: self.clone(), spec }) as _)
    }

    async fn stands_for(&self, arguments: &Arguments) -> StandIn {
        let invalid = |cause: &str| ToolError::InvalidArguments(cause.to_owned());
        let name = arguments.get("name").or(arguments.get("tool")).and_then(Value::as_str);
        let name = name.ok_or_else(|| invalid("`name` must be a name from mcp_find"))?.trim();
        let own = match arguments.get("arguments") {
            None | Some(Value::Null) => {
                let mut beside = arguments.clone();
                beside.retain(|key, _| !["name", "tool", "arguments"].contains(&key.as_str()));
                Some(beside)
            }
            Some(Value::String(json)) => serde_json::from_str(json).ok(),
            Some(other) => other.as_object().cloned(),
        };
        self.stand_in(name, own.ok_or_else(|| invalid("`arguments` must be an object"))?, false).await
    }

    async fn prepare(&self, _: Arguments) -> Result<Action, ToolError> {
        Err(only_stands_in())
    }
}

/// A tool that is called by its own name.
struct Named {
    caller: Caller,
    spec: ToolSpec,
}

#[async_trait]
impl Tool for Named {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn is_read_only(&self) -> bool {
        false
    }

    fn runs_beside_others(&self) -> bool {
        let name = &self.spec.name;
        self.caller.hub.owner(name).and_then(|server| server.tool(name)).is_some_and(|it| it.is_read_only)
    }

    async fn stands_for(&self, arguments: &Arguments) -> StandIn {
        self.caller.stand_in(&self.spec.name, arguments.clone(), true).await
    }

    async fn prepare(&self, _: Arguments) -> Result<Action, ToolError> {
        Err(only_stands_in())
    }
}

fn only_stands_in() -> ToolError {
    ToolError::Failed("This call must go through the gate, which finds the server's own tool.".to_owned())
}

/// A tool on the live server. The gate judges this one.
#[derive(Clone)]
struct Remote {
    server: Arc<Server>,
    listed: Listed,
    spec: ToolSpec,
    limits: ResultLimits,
    /// If not, only the title tells the user which tool it is.
    is_by_name: bool,
}

#[async_trait]
impl Tool for Remote {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn is_read_only(&self) -> bool {
        self.listed.is_read_only
    }

    async fn prepare(&self, arguments: Arguments) -> Result<Action, ToolError> {
        let required = self.spec.parameters["required"].as_array().into_iter().flatten();
        let own_name = |name: String| {
            self.listed.renamed.iter().find(|(new, _)| *new == name).map_or(name, |(_, own)| own.clone())
        };
        let arguments: Arguments = arguments.into_iter().map(|(name, it)| (own_name(name), it)).collect();
        let mut required = required.filter_map(Value::as_str);
        if let Some(name) = required.find(|name| !arguments.contains_key(&own_name((*name).to_owned()))) {
            return Err(ToolError::Failed(self.with_form(&format!("Not run: `{name}` is missing."))));
        }
        let arguments = Value::Object(arguments);
        let title = match self.is_by_name {
            true => arguments.to_string(),
            false => format!("{}: {} {arguments}", self.server.name, self.listed.spec.name),
        };
        let intent = Intent {
            title: prill_text::one_line(&title, 100),
            effect: Effect::Mcp {
                server: self.server.name.clone(),
                tool: self.listed.spec.name.clone(),
                arguments: format!("{arguments:#}"),
                is_read_only: self.listed.is_read_only,
            },
            reach: Reach::Confined,
        };
        let this = self.clone();
        Ok(Action::new(intent, move |context| async move { this.run(arguments, &context).await }))
    }
}

impl Remote {
    async fn run(&self, arguments: Value, context: &CallContext) -> Result<ToolOutput, ToolError> {
        let link = context.cancel.run_until_cancelled(self.server.link()).await;
        let link = link.ok_or_else(ToolError::cancelled)?.map_err(ToolError::Failed)?;
        let (blocks, is_error) = match self.ask(&link, arguments, context).await {
            Ok(answer) => answer,
            Err(fault) => (vec![json!({"text": self.explain(&fault)})], true),
        };
        let Content { mut text, images } = Content::of(blocks, &self.server, self.limits).await;
        if text.trim().is_empty() && images.is_empty() {
            text =
                if is_error { "It failed, and gave no cause." } else { "Done, with no output." }.to_owned();
        }
        Ok(ToolOutput { text, images, is_error, ..ToolOutput::default() })
    }

    /// The answer's content blocks, and whether they tell of an error.
    async fn ask(
        &self,
        link: &Link,
        arguments: Value,
        context: &CallContext,
    ) -> Result<(Vec<Value>, bool), Fault> {
        let ask = |method, parameters| link.ask_until(method, parameters, &context.cancel);
        let list = |answer: &Value, key: &str| answer[key].as_array().cloned().unwrap_or_default();
        let text = |text: String| json!({"text": text});
        match self.listed.kind {
            Kind::Tool => {
                let answer =
                    ask("tools/call", json!({"name": self.listed.spec.name, "arguments": arguments})).await?;
                if answer["resultType"] == "input_required" {
                    let cause = "The server wants more input from the user, which prill cannot give it.";
                    return Ok((vec![text(cause.to_owned())], true));
                }
                let mut blocks = match &answer["content"] {
                    Value::String(words) => vec![text(words.clone())],
                    block @ Value::Object(_) => vec![block.clone()],
                    _ => list(&answer, "content"),
                };
                // A server should repeat it as text, but some give only a summary there.
                let is_repeated =
                    |it: &Value| it["text"].as_str().is_some_and(|it| it.trim().starts_with(['{', '[']));
                let structured = answer.get("structuredContent").filter(|it| !it.is_null());
                if let Some(structured) = structured.filter(|_| !blocks.iter().any(is_repeated)) {
                    let wrapped =
                        structured.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next());
                    if blocks.is_empty()
                        || wrapped.is_none_or(|it| !blocks.iter().any(|block| block["text"] == *it))
                    {
                        blocks.push(text(structured.to_string()));
                    }
                }
                Ok((blocks, answer["isError"] == true))
            }
            Kind::ReadResource => {
                Ok((list(&ask("resources/read", json!({"uri": arguments["uri"]})).await?, "contents"), false))
            }
            Kind::ListResources => {
                let cursor = arguments["cursor"].as_str().filter(|cursor| !cursor.is_empty());
                let page =
                    ask("resources/list", cursor.map_or(json!({}), |it| json!({"cursor": it}))).await?;
                let mut resources = list(&page, "resources");
                if cursor.is_none() {
                    let templates = ask("resources/templates/list", json!({})).await.unwrap_or_default();
                    resources.extend(list(&templates, "resourceTemplates"));
                }
                let none = resources.is_empty().then(|| "There are no resources.".to_owned());
                let more =
                    page["nextCursor"].as_str().map(|it| format!("There are more, with cursor {it:?}."));
                Ok((resources.iter().map(content::line).chain(none).chain(more).map(text).collect(), false))
            }
        }
    }

    fn explain(&self, fault: &Fault) -> String {
        let name = self.server.shown_name();
        let doubt = "The call may have had its effect, and was not sent again.";
        match fault {
            Fault::Refused { code: ErrorCode::INVALID_PARAMS, message } if self.listed.kind == Kind::Tool => {
                self.with_form(&format!("The server refused the call: {message}"))
            }
            Fault::Refused { code: ErrorCode::INTERNAL_ERROR, message } => {
                format!("The call failed: {message}")
            }
            Fault::Refused { message, .. } => format!("The server refused the call: {message}"),
            Fault::NeedsLogin(_) => format!("Not run: the user must sign in with `/mcp login {name}`."),
            Fault::Lost(cause) => {
                format!("The MCP server `{name}` was lost ({cause}), and is being connected again. {doubt}")
            }
            Fault::Silent(_) => format!("Cancelled: {fault} (`mcp.call_timeout_seconds`). {doubt}"),
            Fault::Interrupted => format!("Interrupted by the user. {doubt}"),
        }
    }

    /// The model may never have been shown the schema.
    fn with_form(&self, cause: &str) -> String {
        let schema = self.spec.parameters.to_string();
        format!("{cause}\nThe parameters of {} are {}", self.spec.name, prill_text::head(&schema, 4000))
    }
}
