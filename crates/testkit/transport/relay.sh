#!/bin/sh
# A transport: `prill --server`, and a peer that joins it with the bootstrap line.
set -eu
root=$1 prill=$2
mkdir -p "$root/peer" "$root/relay/binaries"
cd "$root/peer"

# A debug build is too large to fetch for each test, so the peer is given a script that starts it.
binary=$root/relay/binaries/prill-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m | sed s/arm64/aarch64/)
printf '#!/bin/sh\nexec "%s" "$@"\n' "$prill" >"$binary"
cat >"$root/relay/settings.yaml" <<END
remote_exec:
  relay_bind: 127.0.0.1:0
  bootstrap_access_secret: 6f1c0e7a94d3b2c85e0d
  binary_dir: $root/relay/binaries
END

# wait_for TEXT LOG
wait_for() {
    tries=3000
    until grep -qs "$1" "$2"; do
        tries=$((tries - 1))
        if [ $tries = 0 ] || grep -s '^error' "$2" >&2; then exit 1; fi
        sleep 0.02
    done
}

# A revoked peer ends its commands, and then itself.
stop() {
    if "$prill" relay revoke box >/dev/null 2>&1; then wait "$peer" || true; fi
    kill "$server"
    wait "$server"
}

unset PRILL_HOME http_proxy ALL_PROXY all_proxy
export HOME="$root"
"$prill" --server --json --config "$root/relay/settings.yaml" </dev/null >"$root/relay/server.log" 2>&1 &
server=$!
trap stop EXIT
wait_for '"url"' "$root/relay/server.log"

HOME=$root/peer PRILL_PEER_NAME=box PRILL_PEER_CHAT=no \
    RC_HOST=$(sed -n 's/^{"url":"\([^"]*\)".*/\1/p' "$root/relay/server.log") \
    RC_BOOTSTRAP_SECRET='6f1c0e7a94d3b2c85e0d' \
    sh -c 'curl -fsSL -H "X-RC-Bootstrap-Secret: ${RC_BOOTSTRAP_SECRET}" "${RC_HOST}/remote/bootstrap.sh" | sh' \
    </dev/null >"$root/relay/peer.log" 2>&1 &
peer=$!
wait_for Online "$root/relay/peer.log"

echo relay://box
cat >/dev/null
