//! The `skill` tool, by which the model loads a skill or searches for one.

use async_trait::async_trait;
use prill_agent::{Action, Arguments, Tool, ToolError, ToolOutput};
use prill_protocol::{Effect, Intent, Reach, ToolSpec};
use prill_text::one_line;
use prill_tools::{Args, invalid};

use super::unknown;
use crate::gate::Passage;

const SPEC: &str = include_str!("../../../specs/skill.json");
pub(super) const TOOL: &str = "skill";
const NAME: &[&str] = &["name", "skill", "skill_name", "command"];
const QUERY: &[&str] = &["query", "search"];

pub(super) struct SkillTool {
    spec: ToolSpec,
    passage: Passage,
}

impl SkillTool {
    pub(super) fn new(passage: Passage) -> Self {
        Self { spec: serde_json::from_str(SPEC).expect("the built-in spec is valid"), passage }
    }
}

#[async_trait]
impl Tool for SkillTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn aliases(&self) -> &[&str] {
        &["load_skill", "use_skill", "activate_skill"]
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn prepare(&self, arguments: Arguments) -> Result<Action, ToolError> {
        let (args, guards) = (Args::new(arguments), self.passage.guards.clone());
        let skills = &guards.extensions.skills;
        let Some(name) = args.optional_text(NAME)? else {
            let query = args.optional_text(QUERY)?.ok_or_else(|| invalid(NAME, "or `query` is needed"))?;
            let found = prill_skills::search(&skills.for_model(&*skills.library(&guards).await), &query);
            let intent =
                Intent { title: one_line(&query, 80), effect: Effect::Internal, reach: Reach::Confined };
            return Ok(Action::new(intent, |_| async { Ok(ToolOutput::text(found)) }));
        };
        let name = name.trim().trim_start_matches('/');
        let skill = skills.find(name, &guards).await.map_err(|library| {
            let names = skills.for_model(&library).into_iter().map(|skill| skill.name.as_str());
            let unknown = || unknown(name, names, "search with `query`");
            ToolError::Failed(format!("Not loaded: {}", skills.known_problem(name).unwrap_or_else(unknown)))
        })?;
        if skills.is_disabled(name) || !skill.is_for_model {
            let cause =
                if skill.is_for_model { "the user has disabled it" } else { "only the user can call for it" };
            return Err(ToolError::Failed(format!("Not loaded: {cause}. Go on without it.")));
        }
        let effect = Effect::Read { path: skill.file.display().to_string() };
        let intent = Intent { title: skill.name.clone(), effect, reach: Reach::Confined };
        Ok(Action::new(intent, move |_| async move {
            let loaded = guards.extensions.skills.load(&skill, None, &guards).await;
            loaded.map_err(|cause| ToolError::Failed(format!("Not loaded: {cause}")))?;
            Ok(ToolOutput::text("Loaded. Its instructions follow."))
        }))
    }
}
