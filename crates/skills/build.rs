//! Makes a table of the folders in `bundled/`, so that listing them at start-up parses nothing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=bundled");
    let mut table = String::from("&[\n");
    for folder in entries(Path::new("bundled"))? {
        let name = folder.file_name().unwrap_or_default();
        let text = fs::read_to_string(folder.join("SKILL.md"))?;
        let description = text.lines().find_map(|line| line.strip_prefix("description: "));
        let description =
            description.ok_or_else(|| io::Error::other(format!("{name:?} has no description")))?;
        let (mut hasher, mut files) = (DefaultHasher::new(), String::new());
        for file in files_under(&folder)? {
            let inner = file.strip_prefix(&folder).map_err(io::Error::other)?;
            (inner, fs::read(&file)?).hash(&mut hasher);
            files +=
                &format!("({inner:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), '/', {file:?}))), ");
        }
        let version = hasher.finish() as u32;
        table += &format!(
            "Bundled {{ name: {name:?}, description: {description:?}, version: {version}, files: &[{files}] }},\n"
        );
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("bundled.rs"), table + "]\n")
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    paths.sort();
    Ok(paths)
}

/// Links are followed: that is how skills share a script.
fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in entries(folder)? {
        if path.is_dir() { files.extend(files_under(&path)?) } else { files.push(path) }
    }
    Ok(files)
}
