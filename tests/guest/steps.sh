# What the scenarios share. It runs in the guest, under BusyBox, with the commands in variables.
# shellcheck shell=sh disable=SC2016,SC2086

CGROUPS=/sys/fs/cgroup
mount -t cgroup2 none $CGROUPS
mkdir $CGROUPS/system.slice /mnt /app
echo +memory >$CGROUPS/cgroup.subtree_control
echo +memory >$CGROUPS/system.slice/cgroup.subtree_control
insmod /overlay.ko
ip link set lo up
echo 'shop:x:1000:1000::/tmp:/bin/sh' >/etc/passwd
echo 'shop:x:1000:' >/etc/group

# await COMMAND...: until it succeeds, for at most two minutes.
await() {
	for _ in $(seq 600); do
		"$@" 2>/dev/null && return
		usleep 200000
	done
	echo "gave up on: $*"
}

has_lines() {
	[ "$(grep -c "$2" "$3")" -ge "$1" ]
}

# daemon NAME FLAG...: starts a watcher, whose pid is then in $daemon.
daemon() {
	name=$1
	shift
	$JITSCOPE watch "$@" >"/out/$name.log" 2>&1 3>&- 4>&- &
	daemon=$!
	await grep -q 'jitscope: ready' "/out/$name.log"
}

# named NAME COMMAND...: runs it, and keeps its pid.
named() {
	name=$1
	shift
	sh -c 'echo $$ >/out/$0.pid; exec "$@"' "$name" "$@" >"/out/$name.out" 2>&1
}

# inside CGROUP NAME COMMAND...
inside() {
	mkdir -p "$CGROUPS/$1"
	procs=$CGROUPS/$1/cgroup.procs name=$2
	shift 2
	named "$name" sh -c 'echo $$ >$0; exec "$@"' "$procs" "$@"
}

# The container's side: an overlay for its root, and the program's folder on a volume of its own.
cat >/tmp/container <<'END'
set -e
mount -t tmpfs none /mnt
mkdir /mnt/upper /mnt/work /mnt/root
mount -t overlay -o lowerdir=/,upperdir=/mnt/upper,workdir=/mnt/work none /mnt/root
mount -t proc none /mnt/root/proc
mount -t tmpfs none /mnt/root/dev
mkdir /mnt/root/dev/shm
mount -t tmpfs none /mnt/root/app
cp -r "$1"/* /mnt/root/app
shift
cd /mnt/root
mount --move . /
exec chroot . "$@"
END

# contained DIGIT LIMIT FOLDER COMMAND...: as PID 1 of a container whose id is that digit 64 times.
contained() {
	id=$(printf '%064d' 0 | tr 0 "$1") name=container-$1 limit=$2 folder=$3
	shift 3
	mkdir "$CGROUPS/system.slice/docker-$id.scope"
	echo "$limit" >"$CGROUPS/system.slice/docker-$id.scope/memory.max"
	inside "system.slice/docker-$id.scope" "$name" unshare -mpf sh /tmp/container "$folder" \
		"$@" </dev/null
	rmdir "$CGROUPS/system.slice/docker-$id.scope"
}

# sizes NAME: the daemon's descriptors, threads and anonymous memory in KiB.
sizes() {
	echo "$(find /proc/$daemon/fd/ -type l | wc -l)" \
		"$(awk '/^Threads/ { print $2 }' /proc/$daemon/status)" \
		"$(awk '/^RssAnon/ { print $2 }' /proc/$daemon/status)" >"/out/$1"
}
