//! Copies a project into a new worktree. Two repositories are made, both of which borrow the project's
//! objects: prill's own, and one inside the worktree for the sub-agent to use as it likes.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::disk::{self, off_thread};
use crate::error::{At, Result};
use crate::git::{Git, path_of};
use crate::store::{self, LIST, Listing, Store};

/// It outranks every `.gitattributes`: files are taken byte for byte, and none can hide from a diff.
const ATTRIBUTES: &str = "* -text -ident !eol !filter !diff !merge !working-tree-encoding\n";
const CONFIG: &str =
    "[user]\nname = prill\nemail = prill@localhost\n[commit]\ngpgSign = false\n[gc]\nauto = 0\n";
/// The sandbox hides these unless they are tracked. A copy could be read out of the worktree's history.
const SECRETS: [&str; 4] =
    ["--exclude=.[eE][nN][vV]", "--exclude=.env.*", "--exclude=.env-*", "--exclude=.envrc"];

/// What the worktree takes from the project's repository.
pub(crate) struct Origin {
    folder: PathBuf,
    format: String,
    head: Option<String>,
    users_excludes: Option<PathBuf>,
    files: Vec<PathBuf>,
}

impl Origin {
    pub async fn of(git: &Git, project: &Path, hidden: &[PathBuf]) -> Result<Self> {
        let line = |mut output: Vec<u8>| {
            output.pop();
            output
        };
        let (folder, format, head, excludes, listing) = tokio::try_join!(
            git.ask(project, &["rev-parse", "--git-common-dir"]).run(),
            git.ask(project, &["rev-parse", "--show-object-format"]).word(),
            git.ask(project, &["rev-parse", "--quiet", "--verify", "HEAD^{commit}"]).attempt(),
            git.ask(project, &["config", "--global", "--includes", "--path", "core.excludesFile"]).attempt(),
            store::list(project, |checkout| git.ask(checkout, &[&LIST[..], &SECRETS].concat())),
        )?;
        let settings = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        let settings = settings.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".config")));
        let hidden = Hidden::of(project, hidden);
        Ok(Self {
            folder: project.join(path_of(&line(folder))),
            format,
            head: head.map(|head| String::from_utf8_lossy(&line(head)).into_owned()),
            users_excludes: excludes
                .map(|path| path_of(&line(path)))
                .or(settings.map(|it| it.join("git/ignore"))),
            files: listing.files.into_iter().filter(|path| !hidden.covers(path)).collect(),
        })
    }

    /// Fills the store's folder and `at`, which are empty, and gives the commit that both start from.
    pub async fn copy(mut self, project: &Path, store: &Store, at: &Path) -> Result<String> {
        let (index, childs) = (store.index(), at.join(".git"));
        self.init(&store.git, &store.folder).await?;
        if let Some(excludes) = &self.users_excludes {
            store.run(&["config", "core.excludesFile"]).arg(excludes).run().await?;
        }
        store.run(&["read-tree", "--empty"]).run().await?;
        let listing = Listing { files: std::mem::take(&mut self.files), gone: Vec::new() };
        let tree = store.record(project, &index, &listing).await?;
        let mut commit = vec!["commit-tree", "-m", "Start from the project's files as they are", &tree];
        commit.extend(self.head.iter().flat_map(|head| ["-p", head]));
        let base = store.run(&commit).word().await?;
        store.run(&["checkout-index", "--all", "--index"]).on(at, &index).run().await?;

        fs::create_dir(&childs).at(&childs)?;
        self.init(&store.git, &childs).await?;
        store::copy_index(&index, &childs.join("index"))?;
        let (from, to) = (store.folder.clone(), childs.clone());
        off_thread(move || copy_objects(&from, &to)).await?;
        store.git.own(&childs, &["config", "core.bare", "false"]).run().await?;
        store.git.own(&childs, &["update-ref", "HEAD", &base]).run().await?;
        Ok(base)
    }

    async fn init(&self, git: &Git, folder: &Path) -> Result<()> {
        let format = format!("--object-format={}", self.format);
        git.own(folder, &["init", "--bare", "--template=", "--initial-branch=worktree", &format])
            .run()
            .await?;
        let config = fs::read(folder.join("config")).at(folder)?;
        let mut files = vec![
            ("config", [&config, CONFIG.as_bytes()].concat()),
            ("info/attributes", ATTRIBUTES.into()),
            ("objects/info/alternates", quoted_line(&self.folder.join("objects"))),
        ];
        for name in ["info/exclude", "shallow"] {
            let file = disk::read(&self.folder, name.as_ref())?.filter(|file| file.kind != disk::Kind::Link);
            files.extend(file.map(|file| (name, file.bytes)));
        }
        files.into_iter().try_for_each(|(name, bytes)| {
            disk::make_way(folder, name.as_ref(), &mut Vec::new())?;
            fs::write(folder.join(name), bytes).at(folder)
        })
    }
}

/// Copies, since the sub-agent could rewrite a hard link. They are only those that the project lacks.
fn copy_objects(from: &Path, to: &Path) -> Result<()> {
    for path in disk::walk(from, "objects".as_ref())? {
        let (source, copy) = (from.join(&path), to.join(&path));
        let copied =
            if source.is_dir() { fs::create_dir_all(&copy) } else { fs::copy(source, &copy).map(drop) };
        copied.at(&copy)?;
    }
    Ok(())
}

fn quoted_line(path: &Path) -> Vec<u8> {
    let escaped = path.as_os_str().as_bytes().iter().flat_map(|byte| match byte {
        b'"' | b'\\' | b'\n' => format!("\\{byte:03o}").into_bytes(),
        byte => vec![*byte],
    });
    [b'"'].into_iter().chain(escaped).chain(*b"\"\n").collect()
}

struct Hidden {
    paths: Vec<PathBuf>,
    patterns: Vec<GlobMatcher>,
}

impl Hidden {
    fn of(project: &Path, hidden: &[PathBuf]) -> Self {
        let inside = |path: &PathBuf| path.strip_prefix(project).unwrap_or(path).to_owned();
        let paths: Vec<_> = hidden.iter().map(inside).collect();
        let pattern = |path: &PathBuf| GlobBuilder::new(path.to_str()?).literal_separator(true).build().ok();
        Self {
            patterns: paths.iter().filter_map(pattern).map(|glob| glob.compile_matcher()).collect(),
            paths,
        }
    }

    fn covers(&self, path: &Path) -> bool {
        self.paths.iter().any(|hidden| path.starts_with(hidden))
            || self.patterns.iter().any(|pattern| path.ancestors().any(|part| pattern.is_match(part)))
    }
}
