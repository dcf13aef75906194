//! Random tool, shell and user edits, among reverts, redos and restarts.
//!
//! Every line written is unique and says who wrote it. The agent deletes only its own lines, so a
//! line of the user's that is in no file has been lost by undo.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const PATHS: [&str; 5] = ["a", "b", "d/a", "d/e/a", "f/a"];

struct Game {
    world: World,
    rng: Rng,
    serial: u32,
    users_lines: BTreeSet<String>,
    /// For each turn on the path, the number of the last line written before it began.
    at_start: Vec<u32>,
    merges: u32,
    conflicts: u32,
}

impl Game {
    fn lines(&self, author: &str) -> BTreeSet<String> {
        let texts = PATHS.map(|path| fs::read_to_string(self.world.root.join(path)).unwrap_or_default());
        texts
            .iter()
            .flat_map(|text| text.lines())
            .filter(|line| line.starts_with(author))
            .map(str::to_owned)
            .collect()
    }

    /// The new text of a file, with a line added and perhaps one of the author's own taken out.
    fn edited(&mut self, path: &str, author: &str) -> String {
        let text = fs::read_to_string(self.world.root.join(path)).unwrap_or_default();
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        let at = self.rng.usize(..=lines.len());
        if lines.get(at).is_some_and(|line| line.starts_with(author)) && self.rng.bool() {
            self.users_lines.remove(&lines.remove(at));
        }
        self.serial += 1;
        lines.insert(at, format!("{author} {}", self.serial));
        self.users_lines.extend((author == "user").then(|| lines[at].clone()));
        lines.join("\n") + "\n"
    }

    fn user_edits(&mut self) {
        let path = PATHS[self.rng.usize(..PATHS.len())];
        let text = self.edited(path, "user");
        write(&self.world, path, &text);
    }

    fn agent_turn(&mut self) {
        self.at_start.truncate(self.world.messages().len());
        self.at_start.push(self.serial);
        self.world.begin("turn");
        for _ in 0..self.rng.usize(1..4) {
            let [path, other] = [(); 2].map(|()| PATHS[self.rng.usize(..PATHS.len())]);
            let is_there = |path| self.world.root.join(path).exists();
            let can_move = is_there(path) && !is_there(other);
            let can_delete = is_there(path) && !self.world.read(path).contains("user");
            let text = self.edited(path, "agent");
            let script = match self.rng.u8(..8) {
                0 if can_move => format!("mkdir -p $(dirname {other}); mv {path} {other}"),
                1 if can_delete => format!("rm {path}; rmdir -p $(dirname {path}) 2> /dev/null || true"),
                2 => {
                    format!("mkdir -p $(dirname {path}); printf '{text}' > new; chmod 700 new; mv new {path}")
                }
                kind => {
                    let scope = if kind % 2 == 0 { Scope::Tree } else { Scope::File(path.into()) };
                    self.world.call(scope, |world| write(world, path, &text));
                    continue;
                }
            };
            self.world.call(Scope::Tree, |world| world.shell(&script));
            if self.rng.u8(..4) == 0 {
                self.user_edits();
            }
        }
        self.world.end();
    }

    fn revert(&mut self) {
        let count = self.world.messages().len();
        let Some(to) = self.rng.choice(count.saturating_sub(3)..count) else { return };
        let what = [What::Both, What::Both, What::Files, What::Conversation][self.rng.usize(..4)];
        let (before, turn) = ((self.world.picture(), count), Some(to as u32 + 1));
        match self.world.try_revert(turn, what, false) {
            Ok(preview) => {
                self.merges += u32::from(preview.files.iter().any(|file| file.action == Action::Merge));
                assert_eq!(self.world.messages().len(), if what == What::Files { count } else { to });
                let is_older =
                    |line: &String| line["agent ".len()..].parse::<u32>().unwrap() <= self.at_start[to];
                assert!(
                    what == What::Conversation || self.lines("agent").iter().all(is_older),
                    "{preview}\n{}",
                    preview.diff()
                );
                if self.rng.u8(..4) > 0 {
                    return;
                }
                self.world.redo();
            }
            Err(UndoError::Conflict(_)) => {
                self.conflicts += 1;
                assert_eq!((self.world.picture(), self.world.messages().len()), before);
                self.world.try_revert(turn, what, true).unwrap();
                self.world.redo();
            }
            Err(error) => assert!(matches!(error, UndoError::NoChanges), "{error}"),
        }
        assert_eq!((self.world.picture(), self.world.messages().len()), before);
    }

    fn redo(&mut self) {
        let before = self.world.picture();
        if let Err(error) = self.world.try_redo(false) {
            assert!(
                matches!(error, UndoError::Conflict(_) | UndoError::MovedOn | UndoError::NothingToRedo),
                "{error}"
            );
            assert_eq!(self.world.picture(), before);
        }
    }
}

fn write(world: &World, path: &str, text: &str) {
    let path = world.root.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn play(make: MakeTracker, seeds: std::ops::Range<u64>) {
    let (mut merges, mut conflicts) = (0, 0);
    for seed in seeds {
        let world = World::with(make, Limits::default(), "seq 12 > a; seq 20 32 > b");
        let (users_lines, at_start) = Default::default();
        let mut game =
            Game { world, rng: Rng::with_seed(seed), serial: 0, users_lines, at_start, merges, conflicts };
        for step in 0..50 {
            match game.rng.u8(..16) {
                0..5 => game.agent_turn(),
                5..9 => game.user_edits(),
                9..13 => game.revert(),
                13..15 => game.redo(),
                _ => game.world.restart(),
            }
            assert_eq!(game.lines("user"), game.users_lines, "seed {seed}, step {step}");
        }
        (merges, conflicts) = (game.merges, game.conflicts);
    }
    assert!(merges >= 5 && conflicts >= 5, "{merges} merges and {conflicts} conflicts prove little");
}

#[test]
fn no_edit_of_the_users_is_lost_when_the_tree_is_watched() {
    play(Tracker::new, 0..12);
}

#[test]
fn no_edit_of_the_users_is_lost_when_the_tree_is_walked() {
    play(Tracker::walking, 1000..1012);
}
