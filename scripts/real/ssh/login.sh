#!/bin/sh
# sshd's forced command: what the client asked for, in the home of the test that asks.
export HOME="$PRILL_TEST_ROOT/peer" PATH="$PRILL_TEST_ROOT/peer/bin:/usr/bin:/bin"
cd "$HOME" || exit
trap '' XFSZ
ulimit -f "$PRILL_TEST_FILE_LIMIT"
# shellcheck source=/dev/null
[ ! -f "$PRILL_TEST_ROOT/login" ] || . "$PRILL_TEST_ROOT/login"
exec sh -c "$SSH_ORIGINAL_COMMAND"
