# shellcheck shell=bash
# slow: lookups and checked edits with legacy TypeScript, the YAML and Bash servers, gopls, clangd and rust-analyzer

# shellcheck source=scripts/lib/lsp.sh
source "$ROOT/scripts/lib/lsp.sh"
conda_env shellcheck 'shellcheck >=0.10'
conda_env lsp-go gopls go-nocgo
conda_env lsp-clang clang-tools
need cargo "install Rust with rustup and run this again"

# conda-forge has none. Debian's is unpacked into the cache, since installing it would remove Debian's rustup.
fetch_rust_analyzer() {
    local advice="Run 'rustup component add rust-analyzer rust-src', and run this again." package
    command -v apt-get >/dev/null || die "$advice"
    local apt=(apt-get -o "Dir::State::Lists=$SCRATCH/lists" -o "Dir::Cache=$SCRATCH/apt" -o Debug::NoLocking=1)
    mkdir -p "$SCRATCH"/{lists,apt/archives}/partial
    say "Installing $CACHE/lsp-rust."
    quietly "$advice" "${apt[@]}" update
    quietly "$advice" "${apt[@]}" install --download-only --reinstall --yes --no-install-recommends \
        rust-web-analyzer rust-web-src
    rm -rf "$CACHE/lsp-rust"
    for package in "$SCRATCH"/apt/archives/*.deb; do
        quietly "$advice" dpkg --extract "$package" "$CACHE/lsp-rust"
    done
    mark_installed lsp-rust rust-web-analyzer
}

# Sets $ANALYZER_ENV, for rustup's server or else Debian's.
find_rust_analyzer() {
    local toolchain unpacked=$CACHE/lsp-rust/usr
    toolchain=$(rustc --print sysroot)
    ANALYZER_ENV=(PATH="$toolchain/bin:$unpacked/bin:$SERVER_PATH")
    [[ ! -x $toolchain/bin/rust-analyzer ]] || return 0
    is_installed lsp-rust rust-web-analyzer || fetch_rust_analyzer
    local sources=("$unpacked"/src/rustc-*/library)
    ANALYZER_ENV+=(RUST_SRC_PATH="${sources[0]}" LD_LIBRARY_PATH="$unpacked/lib:$unpacked/lib/$(uname -m)-linux-gnu")
}

check 'TypeScript, with the legacy adapter' serves typescript-legacy
check 'YAML' serves yaml
check 'Bash, with shellcheck' serves bash PATH="$CACHE/shellcheck/bin:$SERVER_PATH"
check 'Go, with gopls' serves go PATH="$CACHE/lsp-go/bin:$SERVER_PATH" CGO_ENABLED=0
check 'C, with clangd' serves c PATH="$CACHE/lsp-clang/bin:$SERVER_PATH"
check 'C++, with clangd' serves cpp PATH="$CACHE/lsp-clang/bin:$SERVER_PATH"
find_rust_analyzer
check 'Rust, with rust-analyzer and cargo check' serves rust "${ANALYZER_ENV[@]}"
