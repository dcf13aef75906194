//! A handler's `if`, in the form of Claude Code's permission rules: `Bash(git push *)`, `Edit(*.ts)`.

use std::path::Path;

use regex_lite::{Regex, escape};

use crate::call::Call;

/// When in doubt it holds, so that a guard runs.
pub fn holds(rule: &str, call: &Call, project: &Path) -> bool {
    let (tool, pattern) = rule.strip_suffix(')').and_then(|rule| rule.split_once('(')).unwrap_or((rule, "*"));
    let is_named = |name: &str| call.names.contains(&name);
    // An `Edit` rule covers every change to a file, and a server's name covers its tools.
    if !(is_named(tool)
        || tool == "Edit" && is_named("Write")
        || is_match(&format!("^{}(__.*)?$", wildcard(tool)), call.tool))
    {
        return false;
    }
    let field = |name| call.shown.get(name).and_then(|value| value.as_str());
    if let Some(command) = field("command").filter(|_| is_named("Bash")) {
        let pattern = match pattern.strip_suffix(" *").or(pattern.strip_suffix(":*")) {
            Some(start) => wildcard(start) + r"(\s.*)?",
            None => wildcard(pattern),
        };
        // Any one command of a list, a pipeline or a substitution.
        let start = r"(^|[;&|(`{\n]|\b(do|then|else)\s)\s*(\w+=\S*\s+)*";
        return is_match(&format!(r"(?s){start}{pattern}\s*($|[;&|)`\n])"), command);
    }
    let named = call.path.as_deref().and_then(Path::to_str).or(field("file_path")).or(field("path"));
    let Some(path) = named.filter(|path| path.starts_with('/')) else {
        return true;
    };
    let glob = |pattern: &str| {
        let parts =
            pattern.split("**/").map(|part| escape(part).replace(r"\*\*", ".*").replace(r"\*", "[^/]*"));
        parts.collect::<Vec<_>>().join("(.*/)?")
    };
    let pattern = match (pattern.strip_prefix("//"), pattern.strip_prefix('/')) {
        (Some(absolute), _) => format!("^/{}", glob(absolute)),
        (_, Some(inside)) => format!("^{}/{}", escape(&project.to_string_lossy()), glob(inside)),
        _ => format!("/{}", glob(pattern.trim_start_matches("./").trim_start_matches("~/"))),
    };
    is_match(&format!("(?s){}(/|$)", pattern.trim_end_matches('/')), path)
}

fn wildcard(pattern: &str) -> String {
    escape(pattern).replace(r"\*", ".*")
}

fn is_match(pattern: &str, text: &str) -> bool {
    Regex::new(pattern).ok().is_none_or(|regex| regex.is_match(text))
}
