use super::*;

#[test]
fn ordinary_work_never_asks() {
    let table = r#"
        cargo test --workspace 2>&1 | tail -20
        RUST_LOG=debug cargo run -- --help
        cd web && npm ci && npm test -- --watch=false
        python -m pytest -x -k 'not slow' > test.log 2>&1
        go test ./... | tee test.log
        source .venv/bin/activate && pip list
        eval "$(pyenv init -)"; $PYTHON -V; "${CC:-cc}" -o a a.c
        for f in src/*.rs; do echo "== $f"; wc -l "$f"; done
        for i in {1..500}; do for j in $(seq 9); do echo $((i * j)); done; done
        for ((i = 0; i < 3; i++)); do sleep 1; done
        while IFS= read -r line; do echo "${line%%:*}"; done < notes.txt
        until curl -s localhost:3000; do sleep 0.5; done
        if [ -f a -o \( -d b \) ]; then make; elif [[ $x =~ ^(a|b c)+$ ]]; then :; else exit 1; fi
        case "$(uname)" in Linux|*BSD) make ;; (*) echo no;; esac
        cat > src/new.rs <<'EOF'⏎fn main() { rm -rf .git; $(git reset --hard) }⏎EOF
        cat <<EOF > "$(pwd)/${name}.txt"; echo done⏎it's `date` \$(⏎EOF
        python3 - <<'PY' 2>&1 | tail⏎print("rm -rf data")⏎PY
        git add -A && git commit -m "$(cat <<'EOF'⏎1) it's 5" long :( `git reset --hard⏎EOF⏎)"
        diff <(sort a) <(sort b) | tee >(wc -l)
        find . -name '*.rs' -not -path './target/*' -exec grep -l TODO {} +
        awk -F: '{ print $1 }' notes.txt | sort | uniq -c
        sed -i 's/a/b/' src/main.rs
        grep -rl old src | xargs sed -i 's/old/new/g'
        echo "$x" > "$out"; cp "$a" "$b"
        echo A=1 >> .env
        cp .env .env.copy
        cp -n .env.example .env
        echo x > data/new.bin
        git status && git diff HEAD@{1} && git log --oneline -5
        git checkout -b Bugfix && git switch main && git checkout -- . && git restore src
        git commit -m --amend
        git commit -am 'git reset --hard'
        git stash && git stash pop && git stash list && git stash push -m drop
        git reset HEAD src/main.rs; git reset --soft HEAD~1
        git branch -d merged; git branch -a; git tag v1; git reflog; git gc
        git push -u origin HEAD:main; git push --follow-tags; git fetch --prune
        git clean -nd; git rebase --abort; git rebase --help
        git rm -r --cached data
        echo rm -rf .git
        rm src/old.rs
        rm -rf src docs
        rm -f missing.sqlite ''
        rm -rf target node_modules web dist
        rm -rf target/debug/* "target/$profile" dist/*
        rm -f *.txt docs/*
        rm link
        rm -f .git/index.lock
        rm -rf /tmp/scratch /tmp/build.$$ "$TMPDIR/x" ~/.cache/x
        rm -f "src/$name.rs" "$f.rej"
        cd src && rm -rf *
        cd src; rm -rf *
        (cd data && ls); rm -rf raw
        mkdir -p scratch/a; cd scratch; rm -rf *
        d=$(mktemp -d); trap 'rm -rf "$d"' EXIT; cd "$d" && rm -rf *
        clean() { rm -rf "$tmp" "$1"; }; tmp=$(mktemp -d); clean docs
        files="src/old.rs notes.txt"; rm $files
        files=(src/old.rs notes.txt); rm "${files[@]}"
        for f in docs/*.txt; do mv "$f" "${f%.txt}.md"; done
        for d in target dist; do rm -rf "$d"; done
        rm src/{old,main}.rs
        find . -name '*.pyc' -delete
        find . -type d -name __pycache__ -prune -exec rm -rf {} +
        find . \( -name '*.rej' -o -iname '*.TXT' \) -print0 | xargs -0 rm -f
        find . -name '*.rej' | while read -r f; do rm "$f"; done
        rm -f $(find . -name '*.rej')
        find src -type f -delete; find . -type d -empty -delete
        mv src/old.rs src/new.rs; mv notes.txt data/; mv app service
        rsync -a src/ data/
        git branch -m old new; git branch -c a b
        mv src old && rm -rf old
        mv data old && rm -rf docs && mv old data
        mv app old && rm old/main.py
        mv target /tmp/target; mv notes.txt /tmp
        cp -r src/. data/; cp -r docs app; cp -r data /tmp/copy
    "#;
    let project = Project::new();
    assert_all(&project.policy("auto", json!([])), "allow", table);
}

#[test]
fn destroying_history_asks() {
    let table = r#"
        git reset --hard
        git reset HEAD~3 --har
        git -C . -c a=b --no-pager reset --hard origin/main
        git clean -fd
        git clean -xdf -e -n
        git push --force
        git push -uf origin main
        git push origin +main
        git push origin :old
        git push --force-with-lease=main
        git branch -D work
        git branch -df work
        git branch -M work
        git branch -C main work
        git worktree add -B work ../other
        git checkout -B main HEAD~2
        git tag -d v1
        git rebase -i HEAD~3
        git commit -a --amend --no-edit
        git stash drop
        git stash clear
        git reflog expire --expire=now --all
        git gc --prune=now
        git filter-branch --tree-filter x
        git update-ref -d refs/heads/main
        git worktree remove --force ../other
        make && /usr/bin/git reset --hard
        bash -lc 'git stash clear'
        git branch | xargs git branch -D
        rm -rf .git
        rm -rf .g*
        rm .git/refs/heads/main
        cd src && rm -rf ../.git
        rm -rf "$(git rev-parse --show-toplevel)/.git"
        rm -rf ~
        rm -rf ../project
        mv .git /tmp/git
        echo > .git/HEAD
        find . -name .git -exec rm -rf {} +
    "#;
    let project = Project::new();
    assert_all(&project.policy("auto", json!([])), "ask", table);
}

#[test]
fn destroying_ignored_files_asks() {
    let table = r#"
        rm .env
        rm -- test.log
        rm excluded.csv
        rm -r lib
        rm -rf data
        rm -rf app
        rm -rf build
        rm -rf *
        rm -rf link/
        rm link/raw/one.bin
        rm app/*/*.sqlite
        rm -r {docs,data}
        rm "$PWD/.env"
        rm $HOME/project/.env
        cd app && rm -rf db
        cd app; cd db; rm *
        cd missing; rm -rf *
        if true; then cd src; fi; rm -rf data
        env -C app rm -r db
        d=data; rm -rf $d
        for d in docs data; do rm -rf "$d"; done
        wipe() { rm -rf "$1"; }; wipe data
        sudo -u me rm .env
        npx rimraf data
        unlink .env
        shred -u .env
        truncate -s 0 app/db/dev.sqlite
        find . -name '*.sqlite' -delete
        find . -name '*env' -delete
        find . -maxdepth 1 -name '*env' -delete
        find . -type f -mtime +3 -delete
        find app ! -name '*.py' -delete
        find app -not \( -name '*.py' \) -delete
        find app -name '*.rej' -o -type f -delete
        find data -type f -exec rm {} \;
        find data -exec sh -c 'rm "$1"' _ {} \;
        find . -iname '*.SQLITE' | xargs -I% rm %
        mv .env.example .env
        mv /tmp/dev.sqlite app/db
        mv -t app/db /tmp/dev.sqlite
        cp .env.example .env
        ln -sf /tmp/env .env
        echo A=1 > .env
        echo A=1 | tee .env
        sed -i s/a/b/ .env
        dd if=/dev/zero of=data/raw/one.bin
        rsync -a --delete src/ data/
        rm -rf "$dir"
        rm -rf "$dir"/*
        rm -rf ../"$name"
        rm -rf "data/$name"
        rm "$name.sqlite"
        rm $(cat list)
        cat list | xargs rm
        cd "$dir" && rm -rf *
        cd "$dir" && rm dev.sqlite
        d=docs; while true; do rm -rf $d; d=data; done
        mv a "$b"
        mv data old && rm -rf old
        mv data old; mv old older; rm -r o*/raw/*
        mkdir t; mv data t; rm -r t/data
        mv app/* docs/ && find docs -name '*.sqlite' -delete
        mv .env docs && rm -r docs
        mv .env saved; echo > saved
        mv data /tmp/data
        mv data target/
    "#;
    let project = Project::new();
    assert_all(&project.policy("auto", json!([])), "ask", table);
}

#[test]
fn the_reason_names_what_would_be_lost() {
    let project = Project::new();
    let policy = project.policy("auto", json!([]));
    for (text, why) in [
        ("rm -r app", "`rm` would delete `app/db/dev.sqlite`, which is ignored, so undo cannot restore it"),
        ("mv .git x", "`mv` would move `.git`, which holds git's history"),
        ("rm $x", "what `rm` would delete cannot be known, and undo skips ignored files"),
        ("git stash drop", "`git stash drop` deletes a stash, which undo cannot bring back"),
        ("ls\necho 'a", "the command cannot be checked: it has a syntax error on line 2"),
    ] {
        assert_eq!(run(&policy, text), Ruling::Ask(why.into()));
    }
}

#[test]
fn a_linked_worktree_shares_the_excluded_names() {
    let project = Project::new();
    let linked = project.folder.path().join("linked");
    fs::create_dir_all(project.path(".git/worktrees/linked")).unwrap();
    fs::write(project.path(".git/worktrees/linked/commondir"), "../..\n").unwrap();
    fs::create_dir(&linked).unwrap();
    fs::write(linked.join(".git"), format!("gitdir: {}\n", project.path(".git/worktrees/linked"))).unwrap();
    fs::write(linked.join("excluded.csv"), "").unwrap();
    fs::write(linked.join("other.csv"), "").unwrap();
    let (policy, _) = Policy::new(&Config { cwd: linked.clone(), project: linked, ..project.config.clone() });
    assert_all(&policy, "ask", "rm excluded.csv\nrm .git");
    assert_all(&policy, "allow", "rm other.csv");
}

#[test]
fn what_is_not_covered_asks_unless_it_only_reads() {
    let project = Project::new();
    let policy = project.policy("auto", json!([]));
    let asks = Ruling::Ask("the sandbox and undo do not cover it".into());
    for (tool, effect, expected) in [
        ("run_command", command("ls"), &asks),
        ("run_command", command("exec"), &asks),
        ("write_file", project.write("a"), &asks),
        ("read_file", project.read("a"), &Ruling::Allow),
        ("process", Effect::Internal, &Ruling::Allow),
    ] {
        assert_eq!(&policy.rule_on(&Call { is_covered: false, ..call(tool, &effect) }), expected);
        assert_eq!(policy.rule_on(&call(tool, &effect)), Ruling::Allow);
    }
}

fn put(project: &Project, name: &str, text: &str) {
    let path = project.config.project.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn destroying_large_and_private_files_asks() {
    let project = Project::new();
    for name in ["infra/.kube/config", "infra/main.tf", "own/keys/a"] {
        put(&project, name, "");
    }
    for (name, size) in [("media/big.bin", 101), ("media/small.bin", 100), ("target/big", 101)] {
        put(&project, name, &"x".repeat(size));
    }
    let (policy, _) =
        project.load(json!({"undo": {"max_file_bytes": 100}, "sandbox": {"hide": ["own/keys"]}}));
    assert_all(&policy, "ask", "rm media/big.bin\nrm -r media\n: > media/big.bin\nrm -rf infra\nrm -r own");
    assert_all(&policy, "allow", "rm media/small.bin infra/main.tf\nrm -r target\nmv media assets");
}

#[test]
fn copying_a_folder_over_ignored_files_asks() {
    let project = Project::new();
    put(&project, "sub/raw/one.bin", "");
    put(&project, "../backup/data/raw/one.bin", "");
    let table = "
        cp -r sub/. data/
        cp -r sub/* data
        cp -a sub/raw data
        cp -rT sub data
        cp -r ../backup/* .
        rsync -a sub/ data
    ";
    let policy = project.policy("auto", json!([]));
    assert_all(&policy, "ask", table);
    assert_all(&policy, "allow", "cp -r sub data\ncp -rn sub/. data\ncp -r sub/. docs");
}

#[test]
fn a_huge_ignore_file_counts_as_far_as_undo_reads_it() {
    let project = Project::new();
    put(&project, ".gitignore", &format!("/data/\n{}notes.txt\n", "# filler\n".repeat(200_000)));
    let policy = project.policy("auto", json!([]));
    assert_all(&policy, "ask", "rm -r data");
    assert_all(&policy, "allow", "rm notes.txt");
}

#[test]
fn a_move_that_a_rule_allows_is_still_followed() {
    let project = Project::new();
    assert_all(&project.policy("auto", json!([for_commands("allow", "mv *")])), "ask", "mv data a; rm -r a");
}

#[test]
fn discarding_an_edit_to_a_tracked_file_that_is_ignored_asks() {
    for (hash, version) in [("sha1", 3), ("sha1", 4), ("sha256", 3)] {
        let project = Project::new();
        let setup = format!(
            "rm -r .git; git init -q --object-format={hash}; git add -f README.md data lib src; git add -N docs
             git update-index --index-version {version}; echo edit > src/main.rs"
        );
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", &setup]).current_dir(&project.config.project).env_clear();
        assert!(shell.env("PATH", std::env::var_os("PATH").unwrap()).status().unwrap().success());
        let policy = project.policy("auto", json!([]));
        let table = "
            git restore .
            git checkout -- .
            git restore -SW '*.cfg'
            git -C lib checkout HEAD local.cfg
            git switch -f main
            git rm -rf lib
        ";
        assert_all(&policy, "allow", table);
        put(&project, "lib/local.cfg", "edit");
        assert_all(&policy, "ask", table);
        assert_all(&policy, "allow", "git restore src data\ngit restore --staged .\ngit checkout main");
    }
}

#[test]
fn a_file_tool_asks_before_it_changes_a_repository() {
    let project = Project::new();
    std::os::unix::fs::symlink(".git/HEAD", project.path("head")).unwrap();
    let delete = |name| Effect::Delete { path: project.path(name) };
    let policy = project.policy("auto", json!([]));
    for (tool, effect, expected) in [
        ("write_file", project.write(".git/HEAD"), "ask"),
        ("edit_file", project.write("lib/.git"), "ask"),
        ("write_file", project.write("head"), "ask"),
        ("delete_file", delete(".git/refs/heads/main"), "ask"),
        ("delete_file", delete(".git/index.lock"), "allow"),
        ("write_file", project.write(".gitignore"), "allow"),
        ("read_file", project.read(".git/HEAD"), "allow"),
    ] {
        assert_eq!(kind(&policy.rule_on(&call(tool, &effect))), expected, "{effect:?}");
    }
}
