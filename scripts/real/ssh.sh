# shellcheck shell=bash
# slow: the tool and undo tests through a real sshd; copying prill, prompts, a killed link

# shellcheck source=scripts/lib/transport.sh
source "$ROOT/scripts/lib/transport.sh"

conda_env openssh openssh
export PRILL_TEST_SSHD=$SCRATCH/sshd
TRANSPORT=$ROOT/scripts/real/ssh/transport.sh

# Run by root, sshd needs an account and a folder to give up its rights in. They are made in a mount
# namespace of its own, so the machine is left as it is.
run_sshd() {
    local sshd=("$CACHE/openssh/bin/sshd" -D -e -f "$PRILL_TEST_SSHD/sshd_config" -p "$PORT")
    if ((EUID != 0)); then exec env -i "${sshd[@]}"; fi
    { cat /etc/passwd && say 'sshd:x:65533:65533::/var/empty:/bin/false'; } >"$PRILL_TEST_SSHD/passwd"
    # shellcheck disable=SC2016
    exec unshare --mount sh -ec 'mount --bind "$0" /etc/passwd; mount -t tmpfs -o mode=755 none /var
        mkdir /var/empty; mkdir -m 1777 /var/tmp; exec env -i "$@"' "$PRILL_TEST_SSHD/passwd" "${sshd[@]}"
}

# sshd cannot pick a free port, so this tries some.
listen() {
    local log=$PRILL_TEST_SSHD/log
    for _ in 1 2 3 4 5; do
        PORT=$((20000 + RANDOM % 10000))
        : >"$log"
        run_sshd >>"$log" 2>&1 &
        while kill -0 $! 2>/dev/null; do
            ! grep -q 'Server listening' "$log" || return 0
            sleep 0.1
        done
    done
    die "sshd did not start: $(cat "$log")"
}

# The client's config asks for all that prill must not let happen.
start_sshd() {
    local folder=$PRILL_TEST_SSHD key
    mkdir "$folder"
    ln -s "$CACHE/openssh/bin" "$folder/bin"
    for key in host: user: locked:sesame; do
        "$folder/bin/ssh-keygen" -q -t ed25519 -N "${key#*:}" -f "$folder/${key%:*}"
    done
    cat "$folder/user.pub" "$folder/locked.pub" >"$folder/authorized_keys"
    cat >"$folder/sshd_config" <<END
ListenAddress 127.0.0.1
HostKey $folder/host
AuthorizedKeysFile $folder/authorized_keys
AuthenticationMethods publickey
PidFile none
StrictModes no
PermitUserRC no
PerSourcePenalties no
AcceptEnv PRILL_TEST_* CARGO_PKG_* *_API_KEY
SetEnv HOME=$folder
ForceCommand $ROOT/scripts/real/ssh/login.sh
END
    listen
    say "[127.0.0.1]:$PORT $(cat "$folder/host.pub")" >"$folder/known_hosts"
    cat >"$folder/ssh_config" <<END
HostName 127.0.0.1
Port $PORT
IdentitiesOnly yes
IdentityAgent none
GlobalKnownHostsFile /dev/null
UserKnownHostsFile $folder/known_hosts
SendEnv CARGO_PKG_* *_API_KEY
ForwardAgent yes
RequestTTY force
RemoteCommand false
END
}

start_sshd
check_shared_tests "$TRANSPORT"
check 'copying prill, a killed link, prompts, errors, and no agent or key lent' \
    tests_over "$TRANSPORT" e2e --include-ignored ssh::
