#!/bin/sh
# Usage: over-ssh.sh OPENSSH WEFT COMMAND...
# Runs a command whose only devices are those of WEFT, behind an OpenSSH server on loopback with keys of its own.
# OPENSSH is the folder that the server's package was unpacked into. In the command, `ssh loopback` reaches that server too.
set -eu

openssh=$(realpath "$1")
weft=$(realpath "$2")
shift 2
ssh=$(command -v ssh)
folder=$(mktemp -d)
trap '[ ! -s "$folder/pid" ] || kill "$(cat "$folder/pid")"; rm -rf "$folder"' EXIT
trap 'exit 1' INT TERM

for key in host user; do
    ssh-keygen -q -t ed25519 -N '' -f "$folder/$key"
done
cat >"$folder/sshd_config" <<END
ListenAddress 127.0.0.1
HostKey "$folder/host"
AuthorizedKeysFile "$folder/user.pub"
PidFile "$folder/pid"
PasswordAuthentication no
KbdInteractiveAuthentication no
StrictModes no
MaxStartups 100
SetEnv "XDG_CACHE_HOME=$(dirname "$weft")/test-cache" WEFT_DEVICES=cpu
END
# From OpenSSH 9.8 on, the server is several programs.
for part in Session:session Auth:auth; do
    program=$openssh/usr/lib/openssh/sshd-${part#*:}
    [ ! -e "$program" ] || echo "Sshd${part%:*}Path \"$program\"" >>"$folder/sshd_config"
done
# Root's server needs an empty folder and a user of its own, and only this process is told of that user.
[ "$(id -u)" != 0 ] || mkdir -p /run/sshd
{ getent passwd "$(id -u)" && echo 'sshd:x:65534:65534::/run/sshd:/usr/sbin/nologin'; } >"$folder/passwd"
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD="$folder/passwd" NSS_WRAPPER_GROUP=/etc/group \
    "$openssh/usr/sbin/sshd" -f "$folder/sshd_config" -p "$port" -E "$folder/log"
for _ in $(seq 100); do
    [ -s "$folder/pid" ] || sleep 0.1
done
[ -s "$folder/pid" ] || { cat "$folder/log" >&2 && exit 1; }

echo "loopback $(cat "$folder/host.pub")" >"$folder/known_hosts"
cat >"$folder/ssh_config" <<END
Host loopback
HostName 127.0.0.1
Port $port
HostKeyAlias loopback
IdentityFile "$folder/user"
IdentitiesOnly yes
UserKnownHostsFile "$folder/known_hosts"
END
# ssh takes the user's configuration from no variable, so a script of its name stands before it.
mkdir "$folder/bin"
printf '#!/bin/sh\nexec "%s" -F "%s" "$@"\n' "$ssh" "$folder/ssh_config" >"$folder/bin/ssh"
chmod +x "$folder/bin/ssh"

PATH="$folder/bin:$PATH" WEFT_DEVICES=remote WEFT_REMOTES="ssh://loopback$weft" "$@"
