// Helpers here are test code too, though clippy counts only `#[test]` functions as such.
#![allow(clippy::unwrap_used)]

mod bundled;
mod finding;
mod telling;

use std::path::{Path, PathBuf};

use prill_config::{Config, LoadOptions, Problem};
use prill_skills::{Library, Scope};
use prill_testkit::Scratch;

#[derive(Default)]
struct Machine(Scratch);

impl Machine {
    fn user(&self) -> PathBuf {
        self.0.home().parent().unwrap().to_owned()
    }

    /// `folder` starts at the user's, which holds `project`.
    fn skill(&self, folder: &str, text: impl AsRef<[u8]>) {
        self.0.write(self.user().join(folder).join("SKILL.md"), text);
    }

    fn link(&self, name: &str, target: &str) {
        let name = self.user().join(name);
        std::fs::create_dir_all(name.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(self.user().join(target), name).unwrap();
    }

    fn load_in(&self, cwd: &Path) -> (Config, Vec<Problem>) {
        let user = self.user();
        let env = [("HOME", user.to_str().unwrap())].into_iter().collect();
        prill_config::load(&LoadOptions { cwd: cwd.to_owned(), env, ..LoadOptions::default() })
    }

    fn config(&self) -> Config {
        self.load_in(&self.0.project()).0
    }

    /// With each problem's path from the user's folder.
    fn scan(&self) -> (Library, Vec<String>) {
        let (library, problems) = Library::scan(&self.config());
        let root = format!("{}/", self.user().display());
        (library, problems.iter().map(|problem| problem.to_string().replace(&root, "")).collect())
    }
}

fn described(description: &str) -> String {
    format!("---\ndescription: {description}\n---\nDo it.\n")
}

/// All but the bundled ones, as `name scope description`.
fn found(library: &Library) -> Vec<String> {
    let own = library.skills().into_iter().filter(|skill| skill.scope != Scope::Bundled);
    own.map(|skill| format!("{} {} {}", skill.name, skill.scope, skill.description)).collect()
}
