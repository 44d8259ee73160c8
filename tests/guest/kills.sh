# The second scenario of soak.py.
# shellcheck shell=sh disable=SC2094,SC2086,SC2154

# Up to so many tenths of a second.
rest() {
	usleep $(($(hexdump -n2 -e '"%u"' /dev/urandom) * $1 * 3 / 2))
}

# The targets give way, or the watcher would never get as far as its probes.
mkfifo gate
named first $MONO shifts fault_for_ever gate exit=7 <gate &
first=$!
named second $JAVA workers=2 grinder gate exit=7 <gate &
second=$!
exec 3>gate
await grep -q ready /out/first.out
await grep -q ready /out/second.out
for thread in "/proc/$(cat /out/first.pid)/task"/* "/proc/$(cat /out/second.pid)/task"/*; do
	renice -n 19 -p "${thread##*/}"
done

for round in 1 2 3; do
	$JITSCOPE watch --all --dir /out/killed --trace count=all >>/out/early.log 2>&1 3>&- &
	rest 80
	kill -9 $!
	wait $!
	daemon "round-$round" --all --dir /out/killed --trace count=all
	$NATIVE fault_write
	$NATIVE fault_write
	rest 10
	kill -9 $daemon
	wait $daemon
done
daemon restarted --all --dir /out/killed
$NATIVE call_abort
await grep -q '^CRASH' /out/restarted.log
exec 3>&-
wait $first
echo $? >/out/statuses
wait $second
echo $? >>/out/statuses
kill $daemon
wait $daemon
