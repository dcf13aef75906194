//! Servers' prompts, as slash commands.

use prill_protocol::Part;
use serde_json::{Map, Value, json};

use crate::catalogue::Prompt;
use crate::content::{Content, ResultLimits};
use crate::hub::Hub;
use crate::names;

/// All of it is fit to print.
pub struct PromptCommand {
    /// Without the slash.
    pub name: String,
    pub arguments: String,
    pub description: String,
}

impl PromptCommand {
    pub(crate) fn of(server: &str, prompt: &Prompt) -> Self {
        Self {
            name: names::qualified(server, &prompt.name),
            arguments: usage(prompt),
            description: prompt.description.clone(),
        }
    }
}

impl Hub {
    /// Those that are known by now.
    pub fn prompt_commands(&self) -> Vec<PromptCommand> {
        let mut commands = Vec::new();
        for server in self.enabled() {
            let catalogue = server.catalogue().unwrap_or_default();
            commands.extend(catalogue.prompts.iter().map(|prompt| PromptCommand::of(&server.name, prompt)));
        }
        commands
    }

    /// Whether `/name` is for one of the servers, which may not have listed its prompts yet.
    pub fn takes_command(&self, name: &str) -> bool {
        self.owner(name).is_some()
    }

    /// The message that `/name arguments` stands for.
    pub async fn prompt(
        &self,
        name: &str,
        arguments: &str,
        limits: ResultLimits,
    ) -> Result<Vec<Part>, String> {
        let unknown = || format!("there is no prompt /{name}; `/mcp show SERVER` lists them");
        let server = self.owner(name).ok_or_else(unknown)?;
        let link = server.link().await?;
        let catalogue = server.catalogue().unwrap_or_default();
        let is_meant = |prompt: &&Prompt| names::qualified(&server.name, &prompt.name) == name;
        let prompt = catalogue.prompts.iter().find(is_meant).ok_or_else(unknown)?;
        let arguments = bind(prompt, arguments)
            .map_err(|cause| format!("{cause}; use `{}`", format!("/{name} {}", usage(prompt)).trim_end()))?;
        let answer = link.ask("prompts/get", json!({"name": prompt.name, "arguments": arguments})).await;
        let answer =
            answer.map_err(|fault| format!("/{name} failed: {}", server.shown(&fault.to_string())))?;

        let messages = answer["messages"].as_array().map_or(&[][..], Vec::as_slice);
        let is_dialogue = messages.iter().any(|message| message["role"] == "assistant");
        let blocks = messages.iter().flat_map(|message| {
            let role = if message["role"] == "assistant" { "[Assistant]" } else { "[User]" };
            is_dialogue.then(|| json!({"text": role})).into_iter().chain([message["content"].clone()])
        });
        let Content { text, images } = Content::of(blocks.collect(), server, limits).await;
        let text = (!text.trim().is_empty()).then_some(Part::Text { text });
        let parts: Vec<_> = text.into_iter().chain(images.into_iter().map(Part::Image)).collect();
        if parts.is_empty() { Err(format!("/{name} gave an empty prompt")) } else { Ok(parts) }
    }
}

fn usage(prompt: &Prompt) -> String {
    let words = prompt.arguments.iter().map(|(name, is_required)| match is_required {
        true => name.clone(),
        false => format!("[{name}]"),
    });
    prill_text::one_line(&words.collect::<Vec<_>>().join(" "), 200)
}

/// Each word is `name=value` or the next argument in order. The last argument takes all that is left.
fn bind(prompt: &Prompt, typed: &str) -> Result<Map<String, Value>, String> {
    let (mut bound, mut rest) = (Map::new(), typed.trim());
    while !rest.is_empty() {
        let mut open = prompt.arguments.iter().map(|(name, _)| name).filter(|it| !bound.contains_key(*it));
        let named = open.clone().find_map(|name| Some((name, rest.strip_prefix(name)?.strip_prefix('=')?)));
        let is_last = open.clone().count() == 1;
        let (name, text) =
            named.or(open.next().map(|name| (name, rest))).ok_or("there are too many arguments")?;
        let (value, after) = match quoted(text) {
            Some((value, after)) if !is_last || after.is_empty() => (value, after),
            _ if is_last => (text, ""),
            _ => text.split_once(char::is_whitespace).unwrap_or((text, "")),
        };
        bound.insert(name.clone(), value.into());
        rest = after.trim_start();
    }
    match prompt.arguments.iter().find(|(name, is_required)| *is_required && !bound.contains_key(name)) {
        Some((name, _)) => Err(format!("`{}` is missing", prill_text::one_line(name, 60))),
        None => Ok(bound),
    }
}

fn quoted(text: &str) -> Option<(&str, &str)> {
    let pairs = [('"', '"'), ('\'', '\''), ('“', '”')];
    pairs.into_iter().find_map(|(open, close)| text.strip_prefix(open)?.split_once(close))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_go_by_place_or_by_name() {
        let arguments = vec![("city".to_owned(), true), ("note".to_owned(), false)];
        let prompt = Prompt { name: "p".into(), description: String::new(), arguments };
        for (typed, expected) in [
            ("Oslo", json!({"city": "Oslo"})),
            ("\"New York\" it's  a=b $HOME", json!({"city": "New York", "note": "it's  a=b $HOME"})),
            ("note='a b' São Paulo", json!({"note": "a b", "city": "São Paulo"})),
        ] {
            assert_eq!(bind(&prompt, typed).map(Value::Object), Ok(expected));
        }
        assert_eq!(bind(&prompt, "note=x"), Err("`city` is missing".to_owned()));
        assert!(bind(&Prompt { arguments: Vec::new(), ..prompt }, "x").is_err());
    }
}
