use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::sandbox::Veil;
use crate::{HostError, Links, Location};

const MAX_PATH_BYTES: usize = 4096;
const MAX_LINKS: usize = 40;
const MAX_SIBLINGS: usize = 2000;

pub struct Workspace<'a> {
    root: PathBuf,
    home: Option<&'a Path>,
    pub veil: Veil<'a>,
}

impl<'w> Workspace<'w> {
    pub fn at(root: &Path, home: Option<&'w Path>, veil: Veil<'w>) -> Result<Self, HostError> {
        let root = std::path::absolute(root).and_then(|root| resolve(&root, Links::Follow));
        Ok(Self { root: root.map_err(|error| HostError::io("find the workspace", &error))?, home, veil })
    }

    pub fn locate(&self, path: &str, links: Links) -> Result<Location, HostError> {
        if path.len() > MAX_PATH_BYTES {
            return Err(HostError::BadPath(format!("is longer than {MAX_PATH_BYTES} bytes")));
        }
        if path.contains('\0') {
            return Err(HostError::BadPath("has a NUL character in it".into()));
        }
        let full = match Path::new(path).strip_prefix("~") {
            Ok(rest) => self
                .home
                .map(Path::to_owned)
                .or_else(std::env::home_dir)
                .ok_or_else(|| HostError::BadPath("starts with ~, but there is no home folder".into()))?
                .join(rest),
            Err(_) => path.into(),
        };
        let follow = |links| {
            resolve(&self.root.join(&full), links)
                .map_err(|error| HostError::io(format!("follow {path}"), &error))
        };
        let (named, path) = (follow(Links::Keep)?, follow(links)?);
        let file = Location { name: self.name(&path), path };
        if named != file.path && self.veil.hides(&named) {
            return Err(HostError::Hidden(self.name(&named)));
        }
        self.check_visible(&file).map(|()| file)
    }

    pub fn check_visible(&self, file: &Location) -> Result<(), HostError> {
        if self.veil.hides(&file.path) { Err(HostError::Hidden(file.name.clone())) } else { Ok(()) }
    }

    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    pub fn name(&self, path: &Path) -> String {
        if path == self.root { ".".into() } else { self.relative(path).to_string_lossy().into_owned() }
    }
}

/// Like `realpath`, but what does not exist is kept, so a dangling link leads to its target.
pub fn resolve(absolute: &Path, links: Links) -> io::Result<PathBuf> {
    let mut wanted = absolute.to_owned();
    'restart: for _ in 0..MAX_LINKS {
        let mut real = PathBuf::new();
        let mut parts = wanted.components();
        while let Some(part) = parts.next() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            let rest = parts.as_path();
            let is_kept = links == Links::Keep && rest.as_os_str().is_empty();
            if !is_kept && let Ok(target) = fs::read_link(&real) {
                real.pop();
                wanted = real.join(target).join(rest);
                continue 'restart;
            }
        }
        return Ok(real);
    }
    Err(rustix::io::Errno::LOOP.into())
}

/// Refuses a location that a new link has sent elsewhere since it was approved.
pub fn check_unmoved(file: &Location, links: Links) -> Result<(), HostError> {
    match resolve(&file.path, links) {
        Ok(path) if path == file.path => Ok(()),
        _ => Err(HostError::Changed(file.name.clone())),
    }
}

/// The first on `PATH` that `is_fit`, or else in the usual places.
pub fn find_program(name: &str, is_fit: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let mut candidates = folders.chain(["/bin".into(), "/usr/bin".into()]).map(|folder| folder.join(name));
    candidates.find(|program| is_program(program) && is_fit(program))
}

pub fn is_program(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok() && path.is_file()
}

/// The neighbour that a missing file's name may be a slip for.
pub fn similar(file: &Location) -> Option<String> {
    let siblings = fs::read_dir(file.path.parent()?).ok()?.flatten().take(MAX_SIBLINGS);
    let mut names: Vec<String> = siblings.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    let nearest = prill_text::nearest(file.path.file_name()?.to_str()?, names.iter().map(String::as_str))?;
    Some(Path::new(&file.name).with_file_name(nearest).to_string_lossy().into_owned())
}

pub fn read_error(file: &Location, error: &io::Error) -> HostError {
    match error.kind() {
        io::ErrorKind::NotFound => HostError::NotFound { name: file.name.clone(), similar: similar(file) },
        _ => HostError::io(format!("read {}", file.name), error),
    }
}
