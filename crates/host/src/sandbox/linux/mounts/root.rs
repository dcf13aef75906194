//! A new root folder for a seal, with nothing in it but what is let in.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{READ_ONLY, SHARED_MEMORY, Script, Step};
use crate::local::c_string;
use crate::sandbox::rules::{Access, Layer};

pub const SEALED_FOLDER: &str = "/trial";
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", SHARED_MEMORY];

pub struct Layout<'a> {
    pub folder: &'a Path,
    /// An empty folder, for the temporary ones.
    pub scratch: &'a Path,
    pub layers: &'a [Layer],
    pub links: &'a BTreeMap<PathBuf, PathBuf>,
}

pub fn sealed(layout: &Layout) -> io::Result<Script> {
    let root = layout.scratch.join("root");
    fs::create_dir(&root)?;
    let inside = |path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
    let mut script = Script::default();
    let make_way = |script: &mut Script, path: &Path| {
        let folders: Vec<&Path> = path.ancestors().skip(1).collect();
        folders.into_iter().rev().for_each(|folder| script.add(inside(folder), Step::Folder));
    };
    let bind = |script: &mut Script, from: &Path, to: &Path, attributes| {
        let slot = script.copy(from, attributes);
        make_way(script, to);
        script.add(inside(to), if from.is_dir() { Step::Folder } else { Step::File });
        script.add(inside(to), Step::Attach { slot });
    };

    script.add(&root, Step::Mount { kind: c"tmpfs", options: c"mode=755" });
    for path in ["/proc", "/dev"].map(Path::new) {
        bind(&mut script, path, path, READ_ONLY);
    }
    for (number, path) in TEMPORARY.map(Path::new).into_iter().enumerate().filter(|(_, it)| it.exists()) {
        let private = layout.scratch.join(number.to_string());
        fs::create_dir(&private)?;
        bind(&mut script, &private, path, 0);
    }
    let mut covers = vec![root.clone()];
    for Layer { path, access, .. } in layout.layers {
        match access {
            Access::Hidden if path.parent().is_none() => {}
            Access::Hidden if path.is_dir() => {
                script.add(inside(path), Step::Mount { kind: c"tmpfs", options: c"mode=755" });
                covers.push(inside(path));
            }
            Access::Hidden => script.add(inside(path), Step::Mask),
            _ => bind(&mut script, path, path, READ_ONLY),
        }
    }
    for (path, target) in layout.links {
        make_way(&mut script, path);
        script.add(inside(path), Step::Link(c_string(target)?));
    }
    bind(&mut script, layout.folder, Path::new(SEALED_FOLDER), 0);
    covers.into_iter().for_each(|cover| script.add(cover, Step::Freeze { is_recursive: false }));
    script.add(&root, Step::Root);
    Ok(script)
}
