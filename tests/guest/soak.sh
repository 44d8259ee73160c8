# The scenario of soak.py.
# shellcheck shell=sh disable=SC2094,SC2153,SC2086,SC2154

mkdir copies
cp "$(dirname $NATIVE)/libsteps.so" copies
for name in rare looper; do
	cp $NATIVE copies/$name
done

crash_loop() {
	for _ in $(seq "$1"); do
		copies/looper fault_write
	done 2>/dev/null
}

short_lives() {
	for number in $(seq "$1"); do
		$NATIVE nothing
		[ $((number % 500)) -ne 0 ] || $MONO nothing
	done
	sleep 8
}

printf 'all\ndir = /out/loop\nkeep-size = 256k\nrate-limit = none\n' >jitscope.conf
daemon loop --config jitscope.conf
copies/rare fault_read
crash_loop 1000
await has_lines 1001 '^CRASH' /out/loop.log
echo 'rate-limit = 10/h' >>jitscope.conf
kill -HUP $daemon
await grep -q reloaded /out/loop.log
crash_loop 110
await grep -q '100 dropped' /out/loop.log

short_lives 500
sizes before
short_lives 10000
sizes after
kill $daemon
wait $daemon
$JITSCOPE crashes --dir /out/loop --group service --format json >/out/groups.json

mkfifo gate
named mono $MONO spinner shifts fault_for_ever gate exit=7 <gate &
mono=$!
named java $JAVA workers=2 grinder gate exit=7 <gate &
java=$!
exec 3>gate
await grep -q ready /out/mono.out
await grep -q ready /out/java.out
for moment in 500 3000 5000 7000 10000 14000 20000; do
	$JITSCOPE watch --all --dir /out/killed --trace 'count=all' >>/out/killed.log 2>&1 3>&- &
	daemon=$!
	usleep $((moment * 1000 + $(hexdump -n2 -e '"%u"' /dev/urandom) * 30))
	crash_loop 3
	kill -9 $daemon
	wait $daemon
done
daemon restarted --all --dir /out/killed
copies/rare fault_read
await grep -q '^CRASH' /out/restarted.log
exec 3>&-
wait $mono
echo $? >/out/statuses
wait $java
echo $? >>/out/statuses
kill $daemon
wait $daemon
