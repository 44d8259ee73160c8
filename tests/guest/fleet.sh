# The scenario of fleet.py: first the DaemonSet's container under runc, and then the unit under systemd.
# shellcheck shell=sh disable=SC2086,SC2154

cp -r $FILES/. /
TASKS=/run/containerd/io.containerd.runtime.v2.task/k8s.io
mkdir -p /images/shop /var/lib/jitscope /tmp/sockets /images/jitscope/var/lib/jitscope
mkdir -p /images/jitscope/run/jitscope /images/jitscope/proc /images/jitscope/sys /images/jitscope/dev
for image in jitscope shop; do
	mount --bind /images/$image /images/$image
done
for folder in usr etc lib lib64 tmp; do
	mkdir /images/shop/$folder
	mount --bind /$folder /images/shop/$folder
done

# pod NAME: runs the bundle that is linked under that name.
pod() {
	$RUNC run --no-pivot --bundle "$TASKS/$(cat "/ids/$1")" "$1"
}

pod jitscope >/out/pod.json 2>/out/pod.log </dev/null &
await grep -q 'jitscope: ready' /out/pod.log
$RUNC exec jitscope $JITSCOPE doctor --require host,trace >/out/pod.doctor 2>&1 </dev/null
echo $? >/out/pod.required

mkfifo gate
pod checkout <gate >/out/checkout.out 2>&1 &
checkout=$!
exec 3>gate
await grep -q ready /out/checkout.out
set -f
for command in 'threads --service checkout' 'counters --once --service prod/checkout-*' \
	'top --service shop/checkout:7' ps; do
	$RUNC exec jitscope $JITSCOPE $command --format json >"/out/pod.${command%% *}" </dev/null
done
set +f
$JITSCOPE threads --service nobody 2>/out/nobody
$JITSCOPE top --service nobody --format json >/out/nobody.top
wget -q -O /out/pod.metrics http://127.0.0.1:9401/metrics
# As after `--rm`, its names are gone from the host by the time that it dies.
rm "$TASKS/$(cat /ids/checkout)/config.json"
exec 3>&-
wait $checkout
pod hog >/out/hog.out 2>&1 </dev/null
await has_lines 2 '"crash"' /out/pod.json
$RUNC kill jitscope TERM
wait
$JITSCOPE crashes --service prod/checkout --format json >/out/pod.crashes
mv /var/lib/jitscope /out/pod

cat >/tmp/check <<END
$(sed -n '/^await() {/,/^}/p' /script)
exec >>/out/script.log 2>&1
grep Cap /proc/\$(systemctl show -P MainPID jitscope)/status >/out/unit.capabilities
exec 3<>/tmp/gate
systemctl start shop hog
await grep -q ready /out/shop.out
wget -q -O /out/unit.threads --header "Authorization: Bearer \$(cat /var/lib/jitscope/token)" \
	http://127.0.0.1:9400/api/v1/processes/\$(systemctl show -P MainPID shop)/threads
systemctl reload jitscope
systemctl stop shop
systemctl start importer
await test -e /var/lib/jitscope/hooked-2
systemctl stop jitscope
systemctl show -P Result jitscope >/out/unit.result
journalctl --sync
journalctl -u jitscope -o json >/out/unit.journal
su shop -c '$JITSCOPE crashes --format json' >/out/unit.crashes
cp -r /var/lib/jitscope /out/unit
END
rmdir $CGROUPS/kubepods.slice $CGROUPS/system.slice
echo 'exec /lib/systemd/systemd --unit=check.service' >/next
