#!/bin/sh
# Fetches prill from the relay at $RC_HOST, checks it, and joins with it.
# All of it is one group, so a copy that was cut short is a syntax error and does nothing.
{
    set -eu
    unset RC_BOOTSTRAP_SECRET

    rc_token='@TOKEN@'
    rc_binaries='@BINARIES@'
    rc_allows_plain='@ALLOWS_PLAIN@'

    fail() {
        printf 'error: %s\n' "$*" >&2
        exit 1
    }

    is_loopback() {
        case $1 in
            *@*) false ;;
            localhost | localhost:* | '[::1]' | '[::1]':*) true ;;
            *[!0-9.:]*) false ;;
            127.*) true ;;
            *) false ;;
        esac
    }

    hash_of() {
        if command -v sha256sum >/dev/null; then
            sha256sum
        elif command -v shasum >/dev/null; then
            shasum -a 256
        else
            openssl dgst -sha256 -r
        fi <"$1" | cut -c 1-64
    }

    rc_url=${RC_HOST:-}
    rc_url=${rc_url%/}
    case $rc_url in
        https://*) ;;
        http://*)
            rc_rest=${rc_url#http://}
            [ "$rc_allows_plain" = true ] || is_loopback "${rc_rest%%/*}" ||
                fail 'RC_HOST is plain HTTP off loopback; use https://, and change the secret, which was sent in the clear.'
            ;;
        *) fail 'RC_HOST is not the URL of the relay; set it to one that starts with https://.' ;;
    esac
    command -v sha256sum >/dev/null || command -v shasum >/dev/null || command -v openssl >/dev/null ||
        fail 'nothing here can check the download; install sha256sum, shasum or openssl.'

    rc_os=$(uname -s | tr '[:upper:]' '[:lower:]')
    case $(uname -m) in
        amd64) rc_arch=x86_64 ;;
        arm64) rc_arch=aarch64 ;;
        *) rc_arch=$(uname -m) ;;
    esac
    case " $rc_binaries" in
        *" $rc_os-$rc_arch="*) ;;
        *) fail "the host has no prill for this machine; put prill-$rc_os-$rc_arch in its remote_exec.binary_dir." ;;
    esac
    rc_hash=" $rc_binaries"
    rc_hash=${rc_hash#*" $rc_os-$rc_arch="}
    rc_hash=${rc_hash%% *}

    [ -n "${PRILL_HOME:-${HOME:-}}" ] || fail 'HOME is not set; set it or PRILL_HOME to a folder.'
    rc_folder=${PRILL_HOME:-$HOME/.prill}/relay
    rc_prill=$rc_folder/prill-$(printf %.16s "$rc_hash")
    if [ ! -f "$rc_prill" ] || [ "$(hash_of "$rc_prill")" != "$rc_hash" ]; then
        (umask 077 && mkdir -p "$rc_folder") || fail "cannot make $rc_folder; set PRILL_HOME to another folder."
        rc_part=$(mktemp "$rc_folder/download.XXXXXX")
        trap 'rm -f "$rc_part"' EXIT
        trap 'exit 130' HUP INT TERM
        echo "Fetching prill for $rc_os-$rc_arch." >&2
        # The token is in curl's input, since anyone here can read its arguments.
        curl -fsSg -o "$rc_part" -K - "$rc_url/remote/artifacts/$rc_os/$rc_arch/prill" <<EOF ||
header = "Authorization: Bearer $rc_token"
EOF
            fail 'prill could not be fetched; run the line again, for a new token.'
        [ "$(hash_of "$rc_part")" = "$rc_hash" ] ||
            fail 'the download does not match its SHA-256, so it was not run; run the line again.'
        chmod 700 "$rc_part"
        mv -f "$rc_part" "$rc_prill"
        trap - EXIT HUP INT TERM
    fi
    "$rc_prill" --version >/dev/null ||
        fail "the host's prill does not run here; put a static prill-$rc_os-$rc_arch in its remote_exec.binary_dir."

    set -- "$rc_prill" relay join "--name=${PRILL_PEER_NAME:-$(uname -n)}" "$rc_url"
    [ -z "${CURL_CA_BUNDLE:-}" ] || set -- "$@" "--ca-file=$CURL_CA_BUNDLE"
    [ "$rc_allows_plain" != true ] || set -- "$@" --allow-plain-http
    [ "${PRILL_PEER_CHAT:-}" != repl ] || set -- "$@" --repl
    export PRILL_BOOTSTRAP_TOKEN="$rc_token"
    if [ "${PRILL_PEER_CHAT:-}" != no ] && (: </dev/tty) 2>/dev/null; then
        rc_terminal=/dev/tty
        # macOS can poll a terminal only under its own name.
        [ "$rc_os" != darwin ] || rc_terminal=/dev/$(ps -o tty= -p $$ | tr -d ' ')
        exec "$@" <>"$rc_terminal" >&0 2>&0
    fi
    exec "$@" </dev/null
}
