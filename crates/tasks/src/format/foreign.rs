//! A Harbor task that prill did not make. It runs on a bare host if its Dockerfile only copies files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Captures;

use super::prepared::APP;
use super::task::read_text;
use crate::files::{Entry, Files};
use crate::pattern;

const DOCKERFILE: &str = "environment/Dockerfile";
/// Set to the folder that holds app, tests and logs.
pub(super) const ROOT_VARIABLE: &str = "PRILL_ROOT";

#[derive(Debug, Clone, Default)]
pub(super) struct Foreign {
    workdir: String,
    copies: Vec<Copy>,
    pub variables: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
struct Copy {
    /// From the environment's folder.
    source: PathBuf,
    /// From the tree's root.
    target: PathBuf,
    is_into_folder: bool,
}

impl Foreign {
    pub fn read(folder: &Path, settings: &toml::Table) -> Result<Self, String> {
        let needs_docker = |cause: String| format!("needs Docker, since {cause}; run it with Harbor");
        let environment = |key: &str| settings.get("environment").and_then(|table| table.get(key));
        let is_set = |value: &toml::Value| value.as_integer() != Some(0) && value.as_array() != Some(&vec![]);
        let services = ["docker_image", "gpus", "mcp_servers", "healthcheck"];
        if let Some(key) = services.into_iter().find(|key| environment(key).is_some_and(is_set)) {
            return Err(needs_docker(format!("it sets environment.{key}")));
        }
        let containers = ["environment/docker-compose.yaml", "tests/Dockerfile", "steps"];
        if let Some(name) = containers.iter().find(|name| folder.join(name).exists()) {
            return Err(needs_docker(format!("it has {name}")));
        }
        let installs =
            pattern(r"(?m)^[^#\n]*\b(apt(-get)? install|apk add|pip3? install|npm install|uvx|uv add)\b");
        if let Some(found) = installs.captures(&read_text(folder, "tests/test.sh")?) {
            return Err(needs_docker(format!(
                "its test.sh runs `{}`, and grading has no network",
                &found[1]
            )));
        }
        let mut foreign = Self { workdir: format!("/{APP}"), ..Self::default() };
        if folder.join(DOCKERFILE).exists() {
            let dockerfile = read_text(folder, DOCKERFILE)?.replace("\\\n", " ");
            foreign.follow(&dockerfile, folder).map_err(needs_docker)?;
        } else {
            foreign.copies.push(Copy {
                source: PathBuf::new(),
                target: PathBuf::new(),
                is_into_folder: true,
            });
        }
        if environment("workdir").and_then(toml::Value::as_str).is_some_and(|it| it != foreign.workdir) {
            return Err(needs_docker(format!("its environment.workdir is not {}", foreign.workdir)));
        }
        Ok(foreign)
    }

    fn follow(&mut self, dockerfile: &str, folder: &Path) -> Result<(), String> {
        let lines =
            dockerfile.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let lines: Vec<Vec<&str>> = lines.map(|line| line.split_whitespace().collect()).collect();
        let mut workdirs = lines.iter().filter(|words| words[0].eq_ignore_ascii_case("WORKDIR"));
        if let Some([_, workdir]) = workdirs.next().map(Vec::as_slice) {
            self.workdir = format!("/{}", workdir.trim_matches('/'));
        }
        let is_variable = pattern(r"^[A-Za-z_][A-Za-z0-9_]*=[^`\\]*$");
        for words in &lines {
            let refusal = || format!("its Dockerfile has `{}`", prill_text::one_line(&words.join(" "), 60));
            let is_plain = !words.iter().any(|word| word.contains(['$', '"', '\'', '*', '[', '<']));
            match (&*words[0].to_uppercase(), &words[1..]) {
                ("FROM" | "LABEL" | "CMD", _) => {}
                ("WORKDIR", [workdir])
                    if Path::new(workdir) == Path::new(&self.workdir) && self.workdir != "/" => {}
                ("ENV", pairs) if is_plain => {
                    for pair in pairs {
                        let (name, value) = pair
                            .split_once('=')
                            .filter(|_| is_variable.is_match(pair))
                            .ok_or_else(refusal)?;
                        self.variables
                            .insert(name.to_owned(), self.rewrite(value, "$PWD/..").replace("/../app", ""));
                    }
                }
                ("COPY", [sources @ .., target]) if is_plain => {
                    let full = Path::new(&self.workdir).join(target);
                    let inside = full.strip_prefix(&self.workdir).ok().filter(|it| crate::git::is_safe(it));
                    let inside = inside.ok_or_else(refusal)?;
                    for source in sources {
                        let source: PathBuf = Path::new(source).iter().filter(|part| *part != ".").collect();
                        if !crate::git::is_safe(&source) || !folder.join("environment").join(&source).exists()
                        {
                            return Err(refusal());
                        }
                        let is_into_folder = target.ends_with(['/', '.']) || inside.as_os_str().is_empty();
                        self.copies.push(Copy { source, target: inside.to_owned(), is_into_folder });
                    }
                }
                _ => return Err(refusal()),
            }
        }
        Ok(())
    }

    pub fn start(&self, environment: &Files) -> Files {
        let mut start = Files::new();
        for Copy { source, target, is_into_folder } in &self.copies {
            for (path, entry) in environment {
                let place = match path.strip_prefix(source) {
                    Ok(_) if path == source && *is_into_folder => {
                        target.join(path.file_name().unwrap_or_default())
                    }
                    Ok(_) if path == source => target.clone(),
                    Ok(rest) => target.join(rest),
                    Err(_) => continue,
                };
                start.insert(place, entry.clone());
            }
        }
        start
    }

    pub fn instruction(&self, text: &str) -> String {
        let workdir = pattern(&format!(r"(^|[^\w./-]){}\b", regex::escape(&self.workdir)));
        workdir.replace_all(text, "${1}.").into_owned()
    }

    /// Scripts as they run outside a container. Tests run in the tree, so `..` leads to the rest.
    pub fn relocate(&self, files: &mut Files) {
        for (path, entry) in files {
            let root = match path.extension().and_then(|ending| ending.to_str()) {
                Some("sh") => format!("${{{ROOT_VARIABLE}}}"),
                Some("py" | "js" | "mjs") => "..".to_owned(),
                _ => continue,
            };
            if let Some(text) =
                prill_text::decode(entry.bytes()).filter(|_| matches!(entry, Entry::File { .. }))
            {
                *entry = Entry::script(&self.rewrite(&text.replace("\r\n", "\n").replace('\r', "\n"), &root));
            }
        }
    }

    fn rewrite(&self, text: &str, root: &str) -> String {
        let workdir = regex::escape(&self.workdir);
        let paths = pattern(&format!(r"(^|:-|[^\w./}})-])({workdir}|/tests|/solution|/logs)\b"));
        let moved = |found: &Captures| match &found[2] {
            path if path == self.workdir => format!("{}{root}/{APP}", &found[1]),
            path => format!("{}{root}{path}", &found[1]),
        };
        paths.replace_all(text, moved).into_owned()
    }
}
