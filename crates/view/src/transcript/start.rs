//! Puts the start of an abridged conversation before the end that is shown.

use prill_protocol::{Entry, EntryId, Goal, Todo};

use super::{Transcript, changed_todos, gist};
use crate::Kind;

impl Transcript {
    /// Where the start that is lacking ends.
    pub fn last_left_out(&self) -> Option<EntryId> {
        self.last_left_out
    }

    /// Returns how many blocks it adds, by which every index has moved.
    pub fn prepend(&mut self, entries: &[Entry]) -> usize {
        let mut start = Self { revision: self.revision, ..Self::default() };
        entries.iter().for_each(|entry| start.entry(entry));
        (self.revision, self.last_left_out) = (start.revision, None);
        self.follow_on_from(&start.todos, start.goal.as_ref());

        let (added, unfinished) = (start.blocks.len(), start.live.clone());
        start.blocks.append(&mut self.blocks);
        start.live.extend(self.live().map(|index| index + added));
        start.children.extend(self.children.drain().map(|(id, index)| (id, index + added)));
        (self.blocks, self.live, self.children) = (start.blocks, start.live, start.children);
        [&mut self.reply, &mut self.thinking].into_iter().flatten().for_each(|index| *index += added);
        unfinished.into_iter().for_each(|index| self.rejoin_child(index, added));
        added
    }

    /// The first todos and the first goal of the end were taken for news.
    fn follow_on_from(&mut self, earlier_todos: &[Todo], earlier_goal: Option<&Goal>) {
        if let Some(index) = self.blocks.iter().position(|block| matches!(block.kind, Kind::Todos { .. }))
            && let Kind::Todos { todos, changed } = &mut self.edit(index).kind
        {
            *changed = changed_todos(earlier_todos, todos);
        }
        if let Some(index) = self.blocks.iter().position(|block| matches!(block.kind, Kind::Goal(_)))
            && matches!(&self.blocks[index].kind, Kind::Goal(goal) if gist(goal.as_deref()) == gist(earlier_goal))
        {
            self.edit(index).kind = Kind::Void;
        }
    }

    /// A sub-agent that outlived the cut has got a second block after it.
    fn rejoin_child(&mut self, first: usize, cut: usize) {
        let id_at = |index: usize| match &self.blocks[index].kind {
            Kind::Child { child, .. } => Some(&child.id),
            _ => None,
        };
        let Some(second) =
            id_at(first).and_then(|id| (cut..self.blocks.len()).find(|at| id_at(*at) == Some(id)))
        else {
            return;
        };
        self.edit(first).kind = std::mem::replace(&mut self.edit(second).kind, Kind::Void);
        self.children.values_mut().filter(|index| **index == second).for_each(|index| *index = first);
        self.finish(if self.live.contains(&second) { second } else { first });
    }
}
