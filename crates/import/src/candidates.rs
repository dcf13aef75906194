//! Which conversations the user may mean.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use prill_config::Config;

use crate::{Harness, ImportError, Source};

/// Never none. `name` is a file, a folder, or an id or its start. Without it, they are all that `harness`
/// has, or that any has. The latest comes first, but those of this project go before others unless `is_everywhere`.
pub fn candidates(
    harness: Option<Harness>,
    name: Option<&str>,
    is_everywhere: bool,
    config: &Config,
) -> Result<Vec<Source>, ImportError> {
    let mut sources = match (harness, name) {
        (Some(harness), Some(name)) => named(harness, name, config)?,
        (Some(harness), None) => {
            let places = harness.places(&config.env);
            let none = ImportError::NoneFound { harness, place: places[0].clone() };
            main_ones(harness, &places).map_err(|problem| problem.unwrap_or(none))?
        }
        (None, _) => {
            let of = |harness: Harness| main_ones(harness, &harness.places(&config.env)).unwrap_or_default();
            Harness::ALL.into_iter().flat_map(of).collect()
        }
    };
    let is_here = |cwd: &PathBuf| cwd.canonicalize().is_ok_and(|cwd| cwd.starts_with(&config.project));
    sources.sort_by_cached_key(|source| {
        Reverse((!is_everywhere && source.cwd.as_ref().is_some_and(is_here), source.updated_ms))
    });
    if sources.is_empty() { Err(ImportError::NoneAnywhere) } else { Ok(sources) }
}

fn main_ones(harness: Harness, places: &[PathBuf]) -> Result<Vec<Source>, Option<ImportError>> {
    let (mut sources, problems) = harness.find(places);
    sources.retain(|source| !source.is_child);
    if sources.is_empty() { Err(problems.into_iter().next()) } else { Ok(sources) }
}

fn named(harness: Harness, name: &str, config: &Config) -> Result<Vec<Source>, ImportError> {
    let in_home = name.strip_prefix("~/").zip(config.env.get("HOME"));
    let path = in_home.map_or_else(|| config.cwd.join(name), |(rest, home)| Path::new(home).join(rest));
    if !path.exists() {
        let (mut sources, _) = harness.find(&harness.places(&config.env));
        sources.retain(|source| source.id.starts_with(name));
        return match sources.len() {
            0 => Err(ImportError::NotFound { harness, name: name.to_owned() }),
            1 => Ok(sources),
            _ => Err(ImportError::Ambiguous(name.to_owned())),
        };
    }
    let (mut sources, problems) = harness.find(std::slice::from_ref(&path));
    if sources.iter().any(|source| !source.is_child) {
        sources.retain(|source| !source.is_child);
    }
    match problems.into_iter().next() {
        _ if !sources.is_empty() => Ok(sources),
        Some(problem) => Err(problem),
        // Its start may be damaged, and reading all of it will tell.
        None if path.is_file() => Ok(vec![Source::new(harness, &path, None, None)]),
        None => Err(ImportError::Empty { harness, path }),
    }
}
