//! Snapshot stores that released versions wrote, by `scripts/fixture-undo`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use prill_testkit::Scratch;

use crate::harness::{PRILL, Ran, assert_has, run};

fn released() -> Vec<PathBuf> {
    let versions = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")).unwrap();
    let stores = versions.map(|version| version.unwrap().path().join("undo"));
    let stores: Vec<_> = stores.filter(|store| store.is_dir()).collect();
    assert!(!stores.is_empty());
    stores
}

/// With the modes that the snapshots recorded, whatever the umask of the checkout.
fn copy(from: &Path, to: &Path) {
    let found = from.symlink_metadata().unwrap();
    if found.is_symlink() {
        return symlink(fs::read_link(from).unwrap(), to).unwrap();
    } else if found.is_dir() {
        fs::create_dir_all(to).unwrap();
        for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()) {
            copy(&from.join(&name), &to.join(&name));
        }
    } else {
        fs::copy(from, to).unwrap();
    }
    let mode = if found.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
    fs::set_permissions(to, Permissions::from_mode(mode)).unwrap();
}

fn restored(fixture: &Path) -> Scratch {
    let scratch = Scratch::default();
    scratch.set("undo: {keep_days: 100000}");
    copy(&fixture.join("project"), &scratch.project());
    for name in ["snapshots", "prill.db"] {
        copy(&fixture.join(name), &scratch.home().join(name));
    }
    scratch
}

fn prill(scratch: &Scratch, arguments: &[&str]) -> Ran {
    run(scratch.command(PRILL).args(arguments))
}

fn files(scratch: &Scratch) -> ([Option<String>; 4], u32) {
    let mode = scratch.project().join("run.sh").metadata().unwrap().permissions().mode() & 0o777;
    (["notes.txt", "link", "gone.txt", "new/file"].map(|path| scratch.read(path)), mode)
}

#[test]
fn every_released_store_is_redone_and_reverted_from() {
    let some = |text: &str| Some(text.to_owned());
    let at_first = ([some("one\ntwo\n"), None, some("kept only in the store\n"), None], 0o644);
    let at_last = ([some("ONE\nTWO\n"), some("ONE\nTWO\n"), None, some("made\n")], 0o755);
    for fixture in released() {
        let scratch = restored(&fixture);
        prill(&scratch, &["redo", "1"]).ok();
        assert_eq!(files(&scratch), at_last);

        let said = prill(&scratch, &["revert", "1", "--to", "1"]).ok().stdout;
        assert_has(&said, &["pipe (a socket, pipe or device)", "moved here from"]);
        assert_eq!(files(&scratch), at_first);

        prill(&scratch, &["redo", "1"]).ok();
        assert_eq!(files(&scratch), at_last);
    }
}

#[test]
fn a_store_of_a_newer_format_is_refused_untouched() {
    let scratch = restored(&released()[0]);
    let store = scratch.home().join("snapshots");
    fs::write(store.join("format"), "1000\n").unwrap();
    let picture = || {
        let script = "find . | sort; find . -type f | sort | xargs cksum";
        (run(scratch.command("sh").args(["-c", script]).current_dir(&store)).ok().stdout, files(&scratch))
    };
    let before = picture();
    for step in ["revert", "redo", "fork"] {
        prill(&scratch, &[step, "1"]).refused(1, &["format that this prill does not know", "upgrade prill"]);
    }
    prill(&scratch, &["delete", "1"]).ok();
    assert_eq!(picture(), before);
}
