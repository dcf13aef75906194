//! macOS: each command runs under `sandbox-exec`, with a profile made from the rules.

use std::path::Path;

#[cfg(target_os = "macos")]
pub use launch::{Cell, System, unreachable_ports};

use super::rules::{Access, Rules};

/// The arguments for `sandbox-exec`. Paths are parameters, so no name can change the profile's text.
fn arguments(rules: &Rules, project: &Path, has_network: bool) -> Vec<String> {
    let mut profile = include_str!("seatbelt.sb").to_owned();
    if has_network {
        profile += include_str!("seatbelt-network.sb");
    }
    let mut arguments = Vec::new();
    let mut parameter = |path: &Path| {
        let name = format!("P{}", arguments.len());
        arguments.push(format!("-D{name}={}", path.display()));
        format!("(param \"{name}\")")
    };
    // The last rule that matches decides, and outer layers come first.
    let layers = rules.layers();
    for layer in &layers {
        let path = parameter(&layer.path);
        let (read, write) = match layer.access {
            Access::Hidden => ("deny", "deny"),
            Access::ReadOnly => ("allow", "deny"),
            Access::Writable => ("allow", "allow"),
        };
        profile += &format!("({read} file-read-data file-read-xattr (subpath {path}))\n");
        profile += &format!("({write} file-write* (subpath {path}))\n");
    }
    for pin in rules.pins(&layers) {
        profile += &format!("(deny file-write-unlink (literal {}))\n", parameter(&pin));
    }
    // Temporary folders hold the sockets of ssh-agent and tmux, so only those in the project work.
    profile += &format!("(allow network-bind network-outbound (subpath {}))\n", parameter(project));
    arguments.extend(["-p".into(), profile, "--".into()]);
    arguments
}

#[cfg(target_os = "macos")]
mod launch {
    use std::io;
    use std::os::fd::BorrowedFd;
    use std::path::Path;
    use std::process::{Command, Stdio};
    use std::sync::Arc;

    use rustix::process::Pid;

    use crate::local::Launch;
    use crate::sandbox::policy::{Policy, Subject};
    use crate::sandbox::rules::Rules;

    const PROGRAM: &str = "/usr/bin/sandbox-exec";

    pub struct System;

    pub struct Cell(Vec<String>);

    impl System {
        pub fn start(policy: &Policy) -> Result<Self, String> {
            let arguments = super::arguments(&policy.rules(Subject::FILE_TOOLS), &policy.project, true);
            let trial =
                Command::new(PROGRAM).args(arguments).arg("/usr/bin/true").stdin(Stdio::null()).output();
            let cause = match trial {
                Ok(output) if output.status.success() => return Ok(Self),
                Ok(output) => prill_text::one_line(&String::from_utf8_lossy(&output.stderr), 200),
                Err(error) => error.to_string(),
            };
            Err(format!("There is no sandbox, because {PROGRAM} failed ({cause})."))
        }

        pub fn gaps(&self, _: &Policy, has_network: bool) -> Option<String> {
            let gap = "macOS has no private loopback, so commands can reach this machine's own servers.";
            (!has_network).then(|| gap.into())
        }

        pub fn can_nest(&self) -> bool {
            true
        }

        pub fn cell(
            &mut self,
            policy: &Policy,
            rules: &mut Rules,
            has_network: bool,
        ) -> Result<Arc<Cell>, String> {
            Ok(Arc::new(Cell(super::arguments(rules, &policy.project, has_network))))
        }

        /// Nothing is held between commands.
        pub fn shutdown(&mut self) {}
    }

    impl Cell {
        pub fn spawn(&self, launch: &Launch, input: BorrowedFd, output: BorrowedFd) -> io::Result<Pid> {
            let program = launch.program.to_string_lossy();
            let mut arguments = vec![PROGRAM];
            arguments.extend(self.0.iter().map(String::as_str).chain([&*program]));
            arguments.extend(launch.arguments.iter().skip(1));
            Launch { program: Path::new(PROGRAM), arguments: &arguments, ..*launch }.spawn(input, output)
        }

        pub fn ends_with_prill(&self) -> bool {
            false
        }
    }

    /// The loopback is shared, so there are none.
    pub fn unreachable_ports() -> Vec<u16> {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_parameters_and_inner_rules_come_last() {
        let project = Path::new("/p\") (allow default");
        let mut rules = Rules::default();
        rules.set_writable(project.join(".git/hooks"), false);
        rules.set_hidden("/h/.ssh".into(), true);
        rules.set_writable(project.into(), true);
        let profile = include_str!("seatbelt.sb").to_owned()
            + r#"(deny file-read-data file-read-xattr (subpath (param "P0")))
(deny file-write* (subpath (param "P0")))
(allow file-read-data file-read-xattr (subpath (param "P1")))
(allow file-write* (subpath (param "P1")))
(allow file-read-data file-read-xattr (subpath (param "P2")))
(deny file-write* (subpath (param "P2")))
(deny file-write-unlink (literal (param "P3")))
(allow network-bind network-outbound (subpath (param "P4")))
"#;
        let expected = [
            "-DP0=/h/.ssh",
            "-DP1=/p\") (allow default",
            "-DP2=/p\") (allow default/.git/hooks",
            "-DP3=/p\") (allow default/.git",
            "-DP4=/p\") (allow default",
            "-p",
            &profile,
            "--",
        ];
        assert_eq!(arguments(&rules, project, false), expected);
    }

    #[test]
    fn the_network_is_open_only_on_request() {
        for has_network in [false, true] {
            let arguments = arguments(&Rules::default(), Path::new("/p"), has_network);
            let profile = &arguments[2];
            assert_eq!(profile.contains("(remote ip \"*:*\")"), has_network);
            assert_eq!(profile.matches('(').count(), profile.matches(')').count());
        }
    }
}
