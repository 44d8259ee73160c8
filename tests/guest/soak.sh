# The first scenario of soak.py.
# shellcheck shell=sh disable=SC2086,SC2154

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
