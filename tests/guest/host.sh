# The scenario of host.py.
# shellcheck shell=sh disable=SC2094,SC2086,SC2154

crashes() {
	await has_lines "$1" '^CRASH' /out/all.log
}

mkfifo gate later
inside system.slice/shop.service early $MONO workers=1 gate import <gate &
early=$!
exec 3>gate
await grep -q ready /out/early.out

printf 'All\r\ndir = /out/all\r\nlisten = 9400\r\nexclude = secret-*\r\n' >jitscope.conf
daemon all --config jitscope.conf --jitdump /tmp/dumps --trace count=exception
$JITSCOPE watch --all --dir /out/all >/out/second.log 2>&1
echo $? >/out/second
$JITSCOPE ps --format json >/out/ps.json
$JITSCOPE top --cgroup /system.slice --format json >/out/top.json
$JITSCOPE watch --all --dry-run --exclude shop.service --dir /out/dry >/out/dry.log 2>&1
wget -q -O /out/metrics http://127.0.0.1:9400/metrics

contained 1 max "$ASSEMBLIES" /usr/bin/mono /app/Target.exe workers=1 import &
first=$!
contained 2 max "$ASSEMBLIES" unshare -r $JAVA workers=1 load=fault_write
wait $first
contained 3 100M "$ASSEMBLIES" /usr/bin/mono /app/Target.exe workers=1 collect swell=4 &
first=$!
contained 4 150M "$ASSEMBLIES" $JAVA workers=1 collect hoard
wait $first
contained 5 max "$(dirname $NATIVE)" /app/native linger fault_write
crashes 5
find /tmp/dumps -name 'jit-*' -size +20k >/out/dumps

named hog $NATIVE idle_threads=2 swell=0
named sent $NATIVE die_now
named raiser $NATIVE on_sigsegv=raise_again fault_write
named assertion $NATIVE fail_assert
named brief $MONO fault_write
named forker $MONO in_forked_child=throw
named loader $LOADER workers=1 import </dev/null
named execer $NATIVE "on_new_thread=become=$MONO workers=1 fresh"
named secret $MONO fault_write secret-sauce
mkdir doomed
cp /usr/bin/mono "$ASSEMBLIES"/* doomed
named deleted su shop -c 'exec doomed/mono doomed/Target.exe workers=1 gate import' <later &
first=$!
exec 4>later
await grep -q ready /out/deleted.out
rm doomed/mono doomed/libsteps.so doomed/Target.exe
exec 4>&-
wait $first
# Fails, with no crash, when one of the watcher's threads or children got the pid first.
crash_as_5000() {
	echo 4999 >/proc/sys/kernel/ns_last_pid
	named "$1" sh -c '[ $$ -ne 5000 ] || exec "$@"' sh $NATIVE fault_read
	[ "$(cat "/out/$1.pid")" -eq 5000 ]
}
await crash_as_5000 old-pid
await crash_as_5000 new-pid
exec 3>&-
wait $early
crashes 16

mkdir crowd
cp $NATIVE crowd/crowd
cp "$(dirname $NATIVE)/libsteps.so" crowd
for _ in $(seq 50); do
	crowd/crowd gate fault_write <later >>crowd/ready &
done
exec 4>later
await has_lines 50 ready crowd/ready
exec 4>&-
crashes 66

echo 'dir = /out/all
colour = red' >jitscope.conf
kill -HUP $daemon
await grep -q 'old settings stay' /out/all.log
cp crowd/crowd crowd/secret-tool
named kept crowd/secret-tool fault_write
sleep 3
printf 'all\ndir = /out/all\nruntimes = native\n' >jitscope.conf
kill -HUP $daemon
await grep -q reloaded /out/all.log
named omitted $MONO fault_write
named freed crowd/secret-tool fault_write
crashes 67
sleep 4
find /proc/$daemon/fd/ -type l -exec readlink {} \; >/out/descriptors
kill $daemon
wait $daemon
echo $? >/out/all.status

mkdir -p $CGROUPS/shop.slice/inner small
mount -t tmpfs -o size=1m none small
daemon cgroup --cgroup /shop.slice --dir small
named outsider $NATIVE fault_write
inside shop.slice/inner insider $NATIVE fault_write
named mover $MONO gate die_now <gate &
first=$!
inside shop.slice leaver $MONO gate die_now <later &
exec 3>gate 4>later
await grep -q ready /out/mover.out
await grep -q ready /out/leaver.out
cat /out/mover.pid >$CGROUPS/shop.slice/cgroup.procs
cat /out/leaver.pid >$CGROUPS/cgroup.procs
sleep 3
exec 4>&- 3>&-
await has_lines 2 '^CRASH' /out/cgroup.log
cat /dev/zero >small/filler
inside shop.slice unstored $NATIVE call_abort
await has_lines 3 '^CRASH' /out/cgroup.log
rm small/filler
inside shop.slice stored $NATIVE fault_read
await has_lines 4 '^CRASH' /out/cgroup.log
kill $daemon
wait $daemon
cp -r small /out/cgroup
