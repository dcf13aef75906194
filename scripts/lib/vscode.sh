# shellcheck shell=bash
# Building the VS Code extension, and running it in code-server. Needs base.sh and web.sh.

EXTENSION=$ROOT/editors/vscode

# Puts Node on $PATH, and the pinned packages in the extension's node_modules.
open_extension() {
    local wanted record=$EXTENSION/node_modules/.installed
    use_node
    wanted=$(cksum <"$EXTENSION/package-lock.json")
    [[ -f $record && $(<"$record") == "$wanted" ]] && return
    say "Installing $EXTENSION/node_modules."
    quietly "npm did not supply the extension's packages; check the network and run this again." \
        npm ci --prefix "$EXTENSION" --cache "$CACHE/npm" --ignore-scripts --no-audit --no-fund
    say "$wanted" >"$record"
}

# extension_script NAME ARGUMENT...: runs that script of its package.json. Needs open_extension.
extension_script() {
    local name=$1
    shift
    npm run --silent --prefix "$EXTENSION" "$name" -- "$@"
}

# in_code_server NAME ARGUMENT...: packages the extension with $PRILL_BIN inside, and runs
# scripts/real/vscode/NAME.js in namespaces that have only loopback and end all their processes.
in_code_server() {
    local name=$1 target=linux-x64 binary=$SCRATCH/prill
    local unshare=(unshare --map-root-user --net --pid --fork --mount-proc --kill-child)
    shift
    "${unshare[@]}" ip link set lo up 2>/dev/null ||
        die "This needs Linux with user namespaces, unshare and ip; run it on such a machine."
    conda_env code-server 'code-server >=4.106'
    open_web
    find_chromium
    open_extension
    [[ $(uname -m) != aarch64 ]] || target=linux-arm64
    # Most of a debug build is symbols, which are slow to zip.
    strip -o "$binary" "$PRILL_BIN"
    quietly "The extension could not be packaged." \
        extension_script package --target "$target" --binary "$binary" --out "$SCRATCH/prill.vsix"
    CHROMIUM=$CHROMIUM CODE_SERVER=$CACHE/code-server VSIX=$SCRATCH/prill.vsix TMPDIR=$SCRATCH \
        "${unshare[@]}" sh -c 'ip link set lo up && "$@"' sh node "$WEB/scripts/real/vscode/$name.js" "$@"
}
