#!/bin/sh
# Builds the demo program, lets it crash under jitscope, and shows the report. Needs root.
set -eu

if [ $# -ne 2 ]; then
	echo "usage: $0 JITSCOPE BUILD-FOLDER" >&2
	exit 2
fi
jitscope=$(realpath "$1")
sources=$(dirname "$(realpath "$0")")
mkdir -p "$2"
build=$(realpath "$2")

gcc -g -O1 -shared -fPIC -o "$build/libcsv.so" "$sources/csv.c"
mcs -debug -out:"$build/Shop.exe" "$sources/Shop.cs"

# The program runs in a scratch folder, which also takes Mono's own crash file. Under sudo it
# runs as the calling user, who must be able to read it whatever root's umask is.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
install -d -o "${SUDO_UID:-$(id -u)}" "$scratch/shop"
install -m 644 "$build/libcsv.so" "$build/Shop.exe" "$build/Shop.exe.mdb" "$scratch/shop"
chmod 711 "$scratch"
cd "$scratch/shop"

echo "\$ jitscope run -- mono Shop.exe"
MONO_DEBUG=no-gdb-backtrace "$jitscope" run --dir "$scratch/reports" -- mono Shop.exe \
	>"$scratch/output" 2>&1 || true

if ! "$jitscope" crashes show --dir "$scratch/reports"; then
	echo "The demo gave no report. Its output was:" >&2
	cat "$scratch/output" >&2
	exit 1
fi
echo
echo "That report begins at CRASH, above. For one on your own program: sudo $1 run -- COMMAND"
