//! `lsp` and `lsp_status`.

use std::sync::Arc;

use async_trait::async_trait;
use prill_agent::{Action, Arguments, Tool, ToolError, ToolOutput};
use prill_protocol::{Effect, Intent, Reach, ToolSpec};
use prill_text::one_line;
use prill_tools::{Args, invalid};

use crate::lookup::{Operation, UNTRUSTED};
use crate::symbols::Aim;
use crate::{Caller, Servers};

const SPECS: &str = include_str!("../data/specs.json");
const OPERATION: &[&str] = &["operation", "op", "action", "method", "command", "type"];
const PATH: &[&str] = &["path", "file_path", "file", "filename", "uri"];
const LINE: &[&str] = &["line", "line_number", "row"];
const COLUMN: &[&str] = &["character", "column", "col", "char"];
const SYMBOL: &[&str] = &["symbol", "name", "symbol_name", "identifier", "query"];
/// By a part of its name, since every agent spells them in its own way.
const OPERATIONS: [(&str, Operation); 8] = [
    ("def", Operation::Definition),
    ("decl", Operation::Definition),
    ("ref", Operation::References),
    ("usage", Operation::References),
    ("hover", Operation::Hover),
    ("signature", Operation::Hover),
    ("symbol", Operation::Symbols),
    ("outline", Operation::Symbols),
];

/// `caller` is asked for each call, since the secrets to mask are known only by then.
pub fn tools(servers: &Arc<Servers>, caller: Arc<dyn Fn() -> Caller + Send + Sync>) -> Vec<Arc<dyn Tool>> {
    let specs: Vec<ToolSpec> = serde_json::from_str(SPECS).expect("the built-in specs are valid");
    let build = |spec| Arc::new(LspTool { spec, servers: servers.clone(), caller: caller.clone() }) as _;
    specs.into_iter().map(build).collect()
}

struct LspTool {
    spec: ToolSpec,
    servers: Arc<Servers>,
    caller: Arc<dyn Fn() -> Caller + Send + Sync>,
}

#[async_trait]
impl Tool for LspTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn prepare(&self, arguments: Arguments) -> Result<Action, ToolError> {
        let (servers, caller) = (self.servers.clone(), (self.caller)());
        if self.spec.name == "lsp_status" {
            let intent = Intent { title: String::new(), effect: Effect::Internal, reach: Reach::Confined };
            return Ok(Action::new(intent, move |_| async move {
                Ok(ToolOutput::text(match caller.user.trusts_project(false).await {
                    true => servers.status(),
                    false => format!("None is running: {UNTRUSTED}."),
                }))
            }));
        }
        let (operation, path, aim) = read(&Args::new(arguments))?;
        let file = servers.host.locate(&path).await.map_err(|error| ToolError::Failed(error.to_string()))?;
        let mut title = format!("{operation:?} ").to_lowercase();
        if operation != Operation::Symbols {
            title.extend(aim.symbol.iter().map(|symbol| format!("{} in ", one_line(symbol, 60))));
        }
        title += &file.name;
        title.extend(aim.line.filter(|_| operation != Operation::Symbols).map(|line| format!(":{line}")));
        let effect = Effect::Read { path: file.path.to_string_lossy().into_owned() };
        Ok(Action::new(Intent { title, effect, reach: Reach::Confined }, move |_| async move {
            let answer = servers.look_up(operation, &file.path, &aim, &caller).await;
            answer.map(ToolOutput::text).map_err(ToolError::Failed)
        }))
    }
}

fn read(args: &Args) -> Result<(Operation, String, Aim), ToolError> {
    let name = args.filled_text(OPERATION)?.to_lowercase();
    let known = OPERATIONS.iter().find(|(part, _)| name.contains(part) && !name.contains("workspace"));
    let (_, operation) = known.ok_or_else(|| invalid(OPERATION, "is none of those that there are"))?;

    let path = args.filled_text(PATH)?;
    let mut path = crate::position::path_of(&path).map_or(path, |path| path.to_string_lossy().into_owned());
    // As results write a place.
    let mut numbers = Vec::new();
    while let Some((rest, number)) =
        path.rsplit_once(':').and_then(|(rest, end)| Some((rest, end.parse().ok()?)))
    {
        numbers.insert(0, number);
        path = rest.to_owned();
    }
    let number = |names, at: usize| {
        let given: Option<u64> = args.count(names)?.or(numbers.get(at).copied());
        Ok::<_, ToolError>(given.map(|number| number.clamp(1, u32::MAX.into()) as usize))
    };
    let aim = Aim { line: number(LINE, 0)?, column: number(COLUMN, 1)?, symbol: args.optional_text(SYMBOL)? };
    if *operation != Operation::Symbols && aim.line.is_none() && aim.symbol.is_none() {
        return Err(invalid(SYMBOL, "or `line` is missing"));
    }
    Ok((*operation, path, aim))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parsed(arguments: Value) -> Result<(Operation, String, Aim), ToolError> {
        read(&Args::new(arguments.as_object().unwrap().clone()))
    }

    #[test]
    fn arguments_are_read_as_other_agents_spell_them() {
        let expected = Ok((
            Operation::References,
            "/a b.py".into(),
            Aim { line: Some(3), column: Some(5), symbol: None },
        ));
        for arguments in [
            json!({"operation": "findReferences", "filePath": "/a b.py", "line": 3, "character": 5}),
            json!({"action": "textDocument/references", "uri": "file:///a%20b.py", "line": "3", "column": 5.0}),
            json!({"op": "find_usages", "path": "/a b.py:3:5", "symbol": "", "line": 0}),
        ] {
            assert_eq!(parsed(arguments), expected);
        }
        for arguments in [
            json!({"operation": "workspaceSymbol", "path": "a.py"}),
            json!({"operation": "hover", "path": "a.py"}),
            json!({"operation": "hover", "path": "a.py", "line": -1}),
        ] {
            assert!(matches!(parsed(arguments), Err(ToolError::InvalidArguments(_))));
        }
    }

    #[test]
    fn both_specs_take_at_most_850_bytes_of_a_request() {
        let specs: Vec<Value> = serde_json::from_str(SPECS).unwrap();
        let sent: Value = specs.iter().map(|spec| json!({"type": "function", "function": spec})).collect();
        assert!(sent.to_string().len() <= 850, "{}", sent.to_string().len());
    }
}
