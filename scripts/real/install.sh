# shellcheck shell=bash
# slow: prill from the archive, and by cargo install from a path and a git URL, works without the checkout

# PRILL_INSTALL chooses among the three. Each builds a release binary, except the archive with PRILL_BIN set.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$CACHE/install-target}

conda_env bubblewrap bubblewrap
need python3 'install Python 3 and run this again'
cp "$ROOT/scripts/real/one_command.py" "$ROOT/scripts/real/install_use.bash" "$SCRATCH"
chmod 711 "$SCRATCH"

from_archive() {
    "$ROOT/scripts/package" dist
    (cd dist && sha256sum --check ./*.sha256)
    tar -xzf dist/*.tar.gz
    mv prill-* unpacked
    install -D unpacked/prill prefix/bin/prill
    local part
    for part in Chart.js SQLite oniguruma/COPYING 'Syntax definitions' mastra 'tokio 1.'; do
        grep -qF "$part" unpacked/THIRD-PARTY-LICENSES.txt || die "The licences leave out $part."
    done
    ls unpacked/{README.md,LICENSE,RUST-LIBRARY-LICENSES.html,completions/_prill,completions/prill.fish}
    grep -q '^\.TH PRILL 1' unpacked/man/prill.1
    expect 'the completion of rev' "$(bash -c 'source unpacked/completions/prill.bash
        COMP_WORDS=(prill rev) COMP_CWORD=1; _prill prill rev prill; echo "${COMPREPLY[*]}"')" revert
}

from_path() { cargo install --locked --root prefix --path "$ROOT/crates/prill"; }

# What is committed, which shows a file that only this checkout has.
from_git() {
    # cargo takes a git checkout as unchanging, and would reuse our crates from an older build.
    cargo clean --release --workspace --manifest-path "$ROOT/Cargo.toml"
    cargo install --locked --root prefix --rev "$(git -C "$ROOT" rev-parse HEAD)" \
        --git "file://$(git -C "$ROOT" rev-parse --path-format=absolute --git-common-dir)" prill
}

installs_and_works() {
    "from_$1"
    local folder hidden=()
    for folder in "$CARGO_TARGET_DIR" "${CARGO_HOME:-$HOME/.cargo}" "$ROOT"; do
        [[ ! -d $folder ]] || hidden+=(--tmpfs "$folder")
    done
    "$CACHE/bubblewrap/bin/bwrap" --dev-bind / / "${hidden[@]}" --unshare-net --die-with-parent \
        bash "$SCRATCH/install_use.bash" "$CACHE/checks/bin/curl" "$ROOT/Cargo.toml"
}

for way in ${PRILL_INSTALL:-archive path git}; do
    [[ $(type -t "from_$way") == function ]] || die "PRILL_INSTALL takes archive, path and git, not $way."
    check "prill from the $way runs a turn, takes it back and serves its dashboard" installs_and_works "$way"
done
