#!/bin/sh
# Runs on the other machine, with the link's version as its argument. It starts a prill that speaks
# that version, or else offers to take one from stdin, so that one login is enough.
#
# It is sent as one line in single quotes, through a login shell that may be fish or csh. So outside
# comments it has no single quote, backslash or exclamation mark, and every command ends with `;`.
say() { echo; echo "prill-ssh $*"; };
folder="${PRILL_HOME:-$HOME/.prill}/bin";
copy="$folder/prill-$1-$(uname -m)";
state=missing;
for prill in "$copy" "$(command -v prill)" "$HOME/.local/bin/prill" "$HOME/.cargo/bin/prill"; do
    [ -x "$prill" ] || continue;
    state=other;
    "$prill" peer --speaks "$1" </dev/null >/dev/null 2>&1 && say ready && exec "$prill" peer;
done;
say "$state $(uname -s) $(uname -m) $copy";

read -r size hash || exit;
part="$copy.$$";
fail() { rm -f "$part"; say "failed $1"; exit 1; };
trap fail HUP PIPE TERM;
(umask 077 && mkdir -p "$folder" && : >"$part") || fail write;
say send;
head -c "$size" >"$part" || fail write;
sum=$({ sha256sum || shasum -a 256 || openssl dgst -sha256 -r; } <"$part" 2>/dev/null) || fail tool;
[ "${sum%% *}" = "$hash" ] || fail hash;
chmod 700 "$part" || fail write;
"$part" peer --speaks "$1" </dev/null >/dev/null || fail run;
mv -f "$part" "$copy" || fail write;
say ready;
exec "$copy" peer;
