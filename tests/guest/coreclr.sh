# The scenario of coreclr.py.
# shellcheck shell=sh disable=SC2086,SC2094,SC2154

export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
mkfifo gate
mkdir $CGROUPS/system.slice/hog.service
echo 120M >$CGROUPS/system.slice/hog.service/memory.max
named thrower $DOTNET workers=1 gate collect_one=2 throw <gate &
inside system.slice/hog.service hog $DOTNET workers=1 gate collect_one=2 swell=4 <gate &
exec 3>gate
await grep -q ready /out/thrower.out
await grep -q ready /out/hog.out
daemon all --all --dir /out/all
exec 3>&-
await grep -q 'lack of memory' /out/all.log
await grep -q unhandled /out/all.log
kill $daemon
wait
