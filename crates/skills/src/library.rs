//! Which skill each name stands for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use prill_config::skills::{Scope, Skill};
use prill_config::{Config, Problem};

use crate::bundled;

/// Every skill that was found. Of two with one name, the later wins.
#[derive(Debug, Clone, Default)]
pub struct Library(Vec<Skill>);

impl Library {
    pub fn scan(config: &Config) -> (Self, Vec<Problem>) {
        let (found, problems) = prill_config::skills::find(config);
        let bundled = bundled::all(&config.home).filter(|_| config.settings.skills.enabled);
        (Self(bundled.chain(found).collect()), problems)
    }

    /// Those that another replaces too.
    pub fn candidates(&self) -> &[Skill] {
        &self.0
    }

    /// Whatever it replaced comes back.
    pub fn remove(&mut self, skill: &Skill) {
        self.0.retain(|other| other != skill);
    }

    /// One for each name: the workspace's first, then the user's, then the bundled ones.
    pub fn skills(&self) -> Vec<&Skill> {
        let by_name: BTreeMap<_, _> = self.0.iter().map(|skill| (skill.name.to_lowercase(), skill)).collect();
        let mut skills = Vec::from_iter(by_name.into_values());
        skills.sort_by_key(|skill| Reverse(skill.scope));
        skills
    }

    pub fn named(&self, name: &str) -> Option<&Skill> {
        self.0.iter().rfind(|skill| skill.name.eq_ignore_ascii_case(name))
    }

    /// The strongest weaker scope that has a skill of the same name.
    pub fn replaced_by(&self, skill: &Skill) -> Option<Scope> {
        let namesakes = self.0.iter().filter(|other| other.name.eq_ignore_ascii_case(&skill.name));
        namesakes.map(|other| other.scope).filter(|scope| *scope < skill.scope).max()
    }
}
