//! What particular commands do to the rest of a script: run others, change folder, print.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::arg::{Arg, Options, UNKNOWN};
use super::find::Find;
use super::walk::{Command, Step, Stream, Walker};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Runners {
    shells: Vec<String>,
    shell_options_with_values: Vec<String>,
    wrappers: HashMap<String, Wrapper>,
}

/// A program that runs its operands as a command. Each list is of options.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Wrapper {
    /// It is a wrapper only with one of these, as in `uv run`.
    subcommands: Vec<String>,
    valued: Vec<String>,
    /// How many operands come before the command.
    skips: usize,
    /// With one of these it runs nothing.
    unless: Vec<String>,
    folder: Vec<String>,
    /// Their value is shell text.
    script: Vec<String>,
    /// Their value stands for each line of input.
    placeholder: Vec<String>,
    /// The command's arguments come from standard input.
    reads_arguments: bool,
    /// Its operands are joined and given to a shell.
    joins: bool,
    /// The command runs in the shell itself, so a `cd` lasts.
    in_place: bool,
    transparent: bool,
}

static RUNNERS: LazyLock<Runners> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../data/runners.json")).expect("runners.json is valid")
});

pub fn is_shell(name: &str) -> bool {
    RUNNERS.shells.iter().any(|shell| shell == name)
}

/// A shell's options may also start with `+`, and a lone `-` ends them.
fn shell_options(name: &str, args: &[Arg]) -> Options {
    // Only these read `-oerrexit`. The others take the value from the next word, even in `-oc errexit`.
    let joins_values = matches!(name, "zsh" | "ksh" | "mksh");
    // `-oO a b` takes two values. All but the last become options, so that no word changes its place.
    let mut spare_values = 0;
    let usual = |arg: &Arg| match arg.0.strip_prefix(['-', '+']) {
        _ if spare_values > 0 => {
            spare_values -= 1;
            Arg::literal(if spare_values == 0 { "-o" } else { "-x" })
        }
        _ if arg.is("-") => Arg::literal("--"),
        Some(letters) if !arg.starts_with("--") => {
            let (valued, plain): (String, String) =
                letters.chars().partition(|letter| !joins_values && matches!(letter, 'o' | 'O'));
            spare_values = valued.len().saturating_sub(1);
            Arg(format!("-x{plain}{}", if spare_values == 0 { valued.as_str() } else { "" }))
        }
        _ => arg.clone(),
    };
    let mut options =
        Options::leading(&args.iter().map(usual).collect::<Vec<_>>(), &RUNNERS.shell_options_with_values);
    options.operands = args[args.len() - options.operands.len()..].to_vec();
    options
}

fn joined(args: &[Arg]) -> String {
    args.iter().map(Arg::text).collect::<Vec<_>>().join(" ")
}

fn is_assignment(arg: &Arg) -> bool {
    arg.0.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

impl Walker<'_> {
    pub fn run(&mut self, assignments: Vec<Arg>, words: Vec<Arg>, input: &Stream) -> Stream {
        let Some((program, args)) = words.split_first() else { return Stream::Unknown };
        if !self.spend(words.iter().map(|word| word.0.len() + size_of::<Arg>()).sum()) {
            return Stream::Unknown;
        }
        let command =
            Command { assignments: assignments.clone(), words: words.clone(), ..Command::default() };
        let name = command.name().unwrap_or_default();
        let index = self.script.parts.len();
        self.add(Step::Run(command));
        self.call(&program.0, args, input);

        let outer = self.runner.replace(index);
        let output = self.nested(|walker| {
            if let Some(wrapper) = RUNNERS.wrappers.get(&name) {
                let is_plain = assignments.is_empty() && program.is(&name);
                walker.amend(|command| command.is_transparent = wrapper.transparent && is_plain);
                walker.wrapped(wrapper, args, input)
            } else if is_shell(&name) {
                walker.shell(&name, &assignments, args, input)
            } else {
                walker.follow(&name, args, input).unwrap_or(Stream::Unknown)
            }
        });
        self.runner = outer;
        output
    }

    /// Changes the command that is being followed.
    fn amend(&mut self, change: impl FnOnce(&mut Command)) {
        if let Some(Step::Run(command)) = self.runner.map(|index| &mut self.script.parts[index].step) {
            change(command);
        }
    }

    /// Gives its output, where that is known.
    fn follow(&mut self, name: &str, args: &[Arg], input: &Stream) -> Option<Stream> {
        let operands = || Options::leading(args, &[]).operands;
        match name {
            "cd" | "pushd" => match operands().first() {
                Some(path) if path.is("-") => self.enter(&Arg::unknown()),
                Some(path) => self.enter(path),
                None => self.enter(self.variable("HOME").first()?),
            },
            "popd" => self.enter(&Arg::unknown()),
            "eval" => return Some(self.source(&joined(&operands()), input)),
            "trap" => return Some(self.source(&operands().first().filter(|it| !it.is("-"))?.text(), input)),
            "source" | "." if args.first()?.starts_with("/dev/") => return Some(self.read_commands(input)),
            "export" | "local" | "declare" | "readonly" | "typeset" => self.assign_all(args),
            "read" | "mapfile" | "readarray" | "unset" => {
                let values = match (input, operands().len()) {
                    (Stream::Paths(paths), 1) => paths.clone(),
                    _ => vec![Arg::unknown()],
                };
                args.iter().for_each(|name| self.assign(&name.0, values.clone()));
            }
            "shift" => {
                let rest = self.variable("@").split_first().map(|(_, rest)| rest.to_vec());
                let rest = rest.filter(|rest| args.is_empty() && !rest.is_empty());
                self.assign("@", rest.unwrap_or_else(|| vec![Arg::unknown()]));
            }
            "set" if args.first()?.is("--") => self.assign("@", operands()),
            "find" => return Some(self.find(args)),
            _ => return self.output_of(name, args, input),
        }
        None
    }

    fn output_of(&self, name: &str, args: &[Arg], input: &Stream) -> Option<Stream> {
        let texts: Vec<_> = args.iter().map(|arg| arg.0.as_str()).collect();
        Some(Stream::Text(match (name, texts.as_slice()) {
            ("cat" | "sort" | "uniq", []) => return Some(input.clone()),
            ("echo", _) if !texts.iter().any(|text| text.contains('\\')) => {
                let words = args.iter().skip_while(|arg| arg.is("-n") || arg.is("-e"));
                Arg(words.map(|arg| arg.0.as_str()).collect::<Vec<_>>().join(" "))
            }
            ("pwd", _) => self.folder()?,
            ("git", ["rev-parse", "--show-toplevel"]) => Arg::literal(self.start.project.to_string_lossy()),
            ("which", [program]) => Arg(format!("{UNKNOWN}/{program}")),
            // A new name, so nothing that exists now is under it.
            ("mktemp", _) => Arg::literal(self.start.temporary.join("tmp.XXXXXXXXXX").to_string_lossy()),
            _ => return None,
        }))
    }

    fn assign_all(&mut self, args: &[Arg]) {
        for (name, value) in args.iter().filter_map(|arg| arg.0.split_once('=')) {
            self.assign(name, vec![Arg::literal(value)]);
        }
    }

    fn find(&mut self, args: &[Arg]) -> Stream {
        let find = Find::read(args);
        if find.deletes {
            self.amend(|command| command.deletes.clone_from(&find.found));
        }
        for command in &find.commands {
            self.run_for_each(command, "{}", &find.found);
        }
        Stream::Paths(find.found)
    }

    fn run_for_each(&mut self, command: &[Arg], placeholder: &str, values: &[Arg]) {
        // With nothing to lose, the command is still one that runs.
        let nothing = [Arg::literal("/dev/null")];
        for value in if values.is_empty() { &nothing } else { values } {
            let uses: usize = command.iter().map(|word| word.0.matches(placeholder).count()).sum();
            if !self.spend(uses * value.0.len()) {
                return;
            }
            let words = command.iter().map(|word| Arg(word.0.replace(placeholder, &value.0)));
            let before = self.saved();
            self.run(Vec::new(), words.collect(), &Stream::Inherited);
            self.state = before;
        }
    }

    fn shell(&mut self, name: &str, assignments: &[Arg], args: &[Arg], input: &Stream) -> Stream {
        let options = shell_options(name, args);
        // `+n` and `+o noexec` take `-n` back.
        let only_parses = options.has("-n") && !args.iter().any(|arg| arg.starts_with("+"));
        let before = self.saved();
        self.assign_all(assignments);
        let output = match options.operands.as_slice() {
            [script, rest @ ..] if options.has("-c") => {
                self.assign("@", rest.iter().skip(1).cloned().collect());
                self.source(&script.text(), input)
            }
            [file, ..] if !options.has("-s") && !file.starts_with("/dev/") => Stream::Unknown,
            _ if only_parses || options.has("--version") => Stream::Unknown,
            _ => self.read_commands(input),
        };
        self.state = before;
        output
    }

    fn read_commands(&mut self, input: &Stream) -> Stream {
        match input {
            Stream::Inherited => Stream::Unknown,
            Stream::Text(text) => self.source(&text.text(), &Stream::Inherited),
            Stream::Unknown | Stream::Paths(_) => self.run(Vec::new(), vec![Arg::unknown()], input),
        }
    }

    fn wrapped(&mut self, wrapper: &Wrapper, args: &[Arg], input: &Stream) -> Stream {
        let args = match args.split_first() {
            _ if wrapper.subcommands.is_empty() => args,
            Some((first, rest)) if wrapper.subcommands.contains(&first.0) => rest,
            _ => return Stream::Unknown,
        };
        let options = Options::leading(args, &wrapper.valued);
        if options.has_any(&wrapper.unless) {
            return Stream::Unknown;
        }
        let operands =
            options.operands.iter().skip(wrapper.skips).skip_while(|arg| arg.is("-") || arg.is("--"));
        let mut assignments: Vec<_> = operands.cloned().collect();
        let mut words =
            assignments.split_off(assignments.iter().take_while(|arg| is_assignment(arg)).count());

        let before = self.saved();
        options.value(&wrapper.folder).inspect(|folder| self.enter(folder));
        // `flock FILE -c SCRIPT` and `su USER -c SCRIPT` have the option after an operand.
        let late = Options::leading(&words, &wrapper.valued);
        let mut output = Stream::Unknown;
        if let Some(script) = options.value(&wrapper.script).or(late.value(&wrapper.script)) {
            self.source(&format!("{} {}", script.text(), joined(&late.operands)), input);
        } else if wrapper.joins {
            self.source(&joined(&words), input);
        } else if wrapper.reads_arguments && !words.is_empty() {
            let values = match input {
                Stream::Paths(paths) => paths.clone(),
                Stream::Text(text) => text.0.split_whitespace().map(Arg::literal).collect(),
                Stream::Unknown | Stream::Inherited => vec![Arg::unknown()],
            };
            let usual = Some(Arg::literal("{}")).filter(|usual| words.contains(usual));
            match options.value(&wrapper.placeholder).or(usual.as_ref()) {
                Some(placeholder) => self.run_for_each(&words, &placeholder.0, &values),
                None => {
                    words.extend(values);
                    self.run(assignments, words, &Stream::Inherited);
                }
            }
        } else {
            output = self.run(assignments, words, input);
        }
        if !wrapper.in_place {
            self.state = before;
        }
        output
    }
}
