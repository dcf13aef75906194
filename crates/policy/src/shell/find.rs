//! What a `find` command finds and runs.

use super::arg::{ANY_DEPTH, Arg};

#[derive(Default)]
pub struct Find {
    /// Globs that cover at least every match.
    pub found: Vec<Arg>,
    pub deletes: bool,
    /// With `{}` still in them.
    pub commands: Vec<Vec<Arg>>,
}

/// The tests between two `-o`s.
#[derive(Default)]
struct Branch {
    name: Option<String>,
    /// It prunes, or matches only what is empty.
    is_harmless: bool,
}

const MAX_GLOBS: usize = 64;

impl Find {
    pub fn read(args: &[Arg]) -> Self {
        let is_expression = |arg: &Arg| arg.starts_with("-") || arg.is("(") || arg.is("!");
        let mut args =
            args.iter().skip_while(|arg| ["-H", "-L", "-P"].iter().any(|it| arg.is(it))).peekable();
        let mut roots: Vec<_> =
            std::iter::from_fn(|| args.next_if(|arg| !is_expression(arg)).cloned()).collect();
        if roots.is_empty() {
            roots.push(Arg::literal("."));
        }

        let mut find = Self::default();
        let (mut branches, mut branch) = (Vec::new(), Branch::default());
        let (mut is_negated, mut is_understood, mut is_shallow) = (false, true, false);
        while let Some(arg) = args.next() {
            match arg.0.as_str() {
                "-o" | "-or" | "," => branches.push(std::mem::take(&mut branch)),
                "(" if is_negated => is_understood = false,
                "-name" if !is_negated => branch.name = args.next().map(Arg::text),
                "-iname" if !is_negated => branch.name = args.next().map(|name| in_any_case(&name.text())),
                "-maxdepth" => is_shallow = args.next().is_some_and(|depth| depth.is("1")),
                "-prune" if args.peek().is_some_and(|next| next.is("-o")) => {
                    branch.is_harmless = !find.deletes && find.commands.is_empty();
                }
                "-empty" if !is_negated => branch.is_harmless = true,
                "-delete" => find.deletes = true,
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let command = args.by_ref().take_while(|arg| !arg.is(";") && !arg.is("+"));
                    find.commands.push(command.cloned().collect());
                }
                _ => {}
            }
            is_negated = arg.is("!") || arg.is("-not");
        }
        branches.push(branch);

        let names = branches.into_iter().filter(|it| !it.is_harmless).map(|it| it.name);
        let depth = if is_shallow { String::new() } else { format!("{ANY_DEPTH}/") };
        find.found = match names.collect::<Option<Vec<_>>>() {
            Some(names) if is_understood && names.len() * roots.len() <= MAX_GLOBS => {
                // A shell's glob skips names that start with a dot, and `find` does not.
                let hidden =
                    names.iter().filter(|it| is_shallow && it.starts_with('*')).map(|it| format!(".{it}"));
                let names: Vec<_> = hidden.chain(names.iter().cloned()).collect();
                let globs = names.iter().map(|name| Arg::unquoted(&format!("{depth}{name}")));
                globs.flat_map(|glob| roots.iter().map(move |root| root.join(&glob))).collect()
            }
            _ => roots,
        };
        find
    }
}

fn in_any_case(name: &str) -> String {
    if name.contains('[') {
        return "*".into();
    }
    let either = |c: char| match c.is_ascii_alphabetic() {
        true => format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase()),
        false => c.into(),
    };
    name.chars().map(either).collect()
}
