#!/bin/sh
# A transport through the suite's sshd, whose files are in $PRILL_TEST_SSHD. Like the stand-in for ssh,
# it leaves ssh's id in ROOT and runs ROOT/login at each login. ROOT/ssh.config outranks the suite's.
set -eu
root=$1 prill=$2
mkdir -p "$root/bin" "$root/peer/.local/bin"
ln -s "$prill" "$root/peer/.local/bin/prill"
ln -s "$PRILL_TEST_SSHD" "$root/sshd"
ln -s "$PRILL_TEST_SSHD/user" "$root/identity"
cat >"$root/ssh.config.all" <<END
Include $root/ssh.config
Include $PRILL_TEST_SSHD/ssh_config
IdentityFile $root/identity
SetEnv PRILL_TEST_ROOT=$root PRILL_TEST_FILE_LIMIT=$(ulimit -f)
END
cat >"$root/bin/ssh" <<END
#!/bin/sh
echo \$\$ >'$root/ssh.id'
exec '$PRILL_TEST_SSHD/bin/ssh' -F '$root/ssh.config.all' "\$@"
END
chmod +x "$root/bin/ssh"
echo ssh://box
