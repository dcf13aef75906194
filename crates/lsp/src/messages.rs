//! What a server says unasked.

use serde_json::{Value, json};

use crate::diagnostic;
use crate::files::File;
use crate::ledger::Findings;
use crate::position::{path_of, uri_of};
use crate::server::{Phase, Server, Source};

/// Of those that are not open.
const MOST_FILES_WITH_FINDINGS: usize = 2000;

impl Server {
    pub async fn receive(&self, message: Value) {
        let params = &message["params"];
        match (message["method"].as_str(), message.get("id")) {
            (None, _) => self.connection.take_response(message),
            (Some(method), Some(id)) => self.connection.respond(id, self.answer(method, params)),
            (Some("textDocument/publishDiagnostics"), None) => self.take_push(params).await,
            (Some("experimental/serverStatus"), None) => self.update(|state| {
                if matches!(state.phase, Phase::Loading | Phase::Ready) {
                    state.phase = if params["quiescent"] == false { Phase::Loading } else { Phase::Ready };
                }
            }),
            _ => {}
        }
    }

    /// A server that asks to edit files is refused like any other request that is not listed here.
    fn answer(&self, method: &str, params: &Value) -> Option<Value> {
        let listed = |name: &str| params[name].as_array().into_iter().flatten();
        Some(match method {
            "workspace/configuration" => listed("items").map(|item| self.setting(&item["section"])).collect(),
            "workspace/workspaceFolders" => json!([{"uri": uri_of(&self.plan.root), "name": "project"}]),
            "client/registerCapability" => {
                if listed("registrations").any(|it| it["method"] == "textDocument/diagnostic") {
                    self.update(|state| state.source = Source::Pull);
                }
                Value::Null
            }
            "client/unregisterCapability"
            | "window/workDoneProgress/create"
            | "window/showMessageRequest" => Value::Null,
            _ if method.ends_with("/refresh") => Value::Null,
            _ => return None,
        })
    }

    fn setting(&self, section: &Value) -> Value {
        let all = Value::from(self.plan.definition.settings.clone());
        let Some(section) = section.as_str().filter(|section| !section.is_empty()) else { return all };
        all.get(section).unwrap_or_else(|| section.split('.').fold(&all, |tree, key| &tree[key])).clone()
    }

    async fn take_push(&self, params: &Value) {
        let Some(path) = params["uri"].as_str().and_then(path_of) else { return };
        let items = diagnostic::from_protocol(&params["diagnostics"]);
        let (source, count, is_known) = {
            let state = self.state();
            (state.source, state.files.len(), state.files.contains_key(&path))
        };
        if source == Source::Tsserver {
            return;
        }
        if !is_known {
            if items.is_empty()
                || count >= MOST_FILES_WITH_FINDINGS
                || !path.starts_with(&self.config.project)
            {
                return;
            }
            let Ok(location) = self.host.locate(&path.to_string_lossy()).await else { return };
            self.state().files.entry(path.clone()).or_insert_with(|| File::new(location.name));
        }
        self.update(|state| {
            let version = params["version"].as_u64();
            state.pushes_versions |= version.is_some();
            let Some(file) = state.files.get_mut(&path) else { return };
            let Some(open) = &mut file.open else {
                file.pushed.latest = Some(Findings { text: None, items });
                if !state.blames_edits {
                    file.pushed.absorb();
                }
                return;
            };
            if version.is_some_and(|version| version != open.version) {
                return;
            }
            open.is_answered |= source == Source::Push;
            file.pushed.latest = Some(Findings { text: Some(open.text.clone()), items });
            if source == Source::Push && !file.has_baseline {
                file.pushed.absorb();
                file.has_baseline = file.debt.is_none();
            }
        });
    }
}
