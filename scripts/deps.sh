#!/bin/sh
# Checks for, or installs, the Debian packages that a make target needs.
#
#   deps.sh check GROUP...     names what is missing and installs nothing
#   deps.sh install GROUP...   installs what is missing; needs root only then
#
# GROUP is build, deb, demo, test, guest, fuzz or lint. A package counts as present when what it
# provides is there, however it was installed.
set -eu

PATH=$PATH:/usr/sbin:/sbin
RUNTIMES=${JITSCOPE_RUNTIMES:-/opt/jitscope-runtimes}
JDK_17=/usr/lib/jvm/java-17-openjdk-amd64

# Each line is a package, then the has_* function and the argument that look for it.
needs_build() {
	cat <<-EOF
		gcc tool ${CC:-gcc}
		make tool make
		pkg-config tool pkg-config
		clang tool ${CLANG:-clang}
		bpftool tool ${BPFTOOL:-bpftool}
		libc6-dev header stdio.h
		libbpf-dev header bpf/libbpf.h
		libelf-dev header libelf.h
		libdw-dev header elfutils/libdw.h
		libdebuginfod-dev header elfutils/debuginfod.h
		libzydis-dev header Zydis/Zydis.h
		libiberty-dev header libiberty/demangle.h
		libjansson-dev header jansson.h
		libsystemd-dev header systemd/sd-event.h
		uthash-dev header uthash.h
		libunistring-dev header unistr.h
		libseccomp-dev header seccomp.h
		libxxhash-dev header xxhash.h
		zlib1g-dev header zlib.h
		libzstd-dev header zstd.h
		libdeflate-dev header libdeflate.h
		libmicrohttpd-dev header microhttpd.h
		libncurses-dev header curses.h
		openjdk-17-jdk-headless file ${JNI_INCLUDE:-$JDK_17/include}/jvmti.h
		libjs-dygraphs file ${DYGRAPHS:-/usr/share/javascript/dygraphs}/dygraph.min.js
	EOF
}

needs_deb() {
	needs_build
	cat <<-EOF
		build-essential package build-essential
		debhelper tool dh
	EOF
}

needs_demo() {
	needs_build
	cat <<-EOF
		mono-runtime tool mono
		mono-mcs tool mcs
	EOF
}

needs_test() {
	needs_demo
	needs_deb
	cat <<-EOF
		libcmocka-dev header cmocka.h
		libmonosgen-2.0-1 file /usr/lib/libmonosgen-2.0.so.1
		openjdk-17-jdk-headless file $JDK_17/include/jni.h
		zstd tool zstd
		g++ tool g++
		gdb tool gdb
		dwz tool dwz
		binutils tool objcopy
		linux-perf tool perf
		mount tool mount
		util-linux tool unshare
		libc6-dbg package libc6-dbg
		python3-jsonschema python_module jsonschema
		prometheus tool promtool
		python3-prometheus-client python_module prometheus_client
		chromium tool chromium
		chromium-driver tool chromedriver
		python3-selenium python_module selenium
		fonts-dejavu-core package fonts-dejavu-core
		tmux tool tmux
		lintian tool lintian
		man-db tool man
		systemd tool systemd-analyze
		zsh tool zsh
	EOF
}

needs_guest() {
	needs_test
	cat <<-EOF
		qemu-system-x86 tool qemu-system-x86_64
		busybox-static package busybox-static
		cpio tool cpio
		runc tool runc
		procps file /bin/kill
		python3-yaml python_module yaml
	EOF
}

needs_fuzz() {
	needs_demo
	cat <<-EOF
		libcmocka-dev header cmocka.h
		libclang-rt-14-dev package libclang-rt-14-dev
		binutils tool strip
	EOF
}

needs_lint() {
	needs_build
	cat <<-EOF
		libcmocka-dev header cmocka.h
		libclang-rt-14-dev package libclang-rt-14-dev
		clang-format tool clang-format
		clang-tidy tool clang-tidy
		shellcheck tool shellcheck
		pyflakes3 tool pyflakes3
		eslint tool eslint
	EOF
}

has_tool() {
	command -v "$1"
}

has_file() {
	[ -e "$1" ]
}

has_header() {
	[ -e "/usr/include/$1" ] || echo "#include <$1>" | "${CC:-gcc}" -E -x c -
}

has_python_module() {
	/usr/bin/python3 -c "import $1"
}

# For a package with no file of a fixed name.
has_package() {
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$1")" = installed ]
}

# Prints the missing packages of the groups on one line.
missing_packages() {
	for group; do
		"needs_$group"
	done | sort -u | while read -r package kind name _; do
		"has_$kind" "$name" >/dev/null 2>&1 || echo "$package"
	done | paste -s -d ' '
}

check_packages() {
	missing=$(missing_packages "$@")
	[ -n "$missing" ] || return 0
	echo "Missing Debian packages: $missing" >&2
	echo "Install them with 'sudo make deps', or: sudo apt-get install $missing" >&2
	return 1
}

install_packages() {
	missing=$(missing_packages "$@")
	[ -n "$missing" ] || return 0
	if [ "$(id -u)" -eq 0 ]; then
		apt-get update
		# shellcheck disable=SC2086 # one word for each package
		DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $missing
	fi
	check_packages "$@"
}

# $1: the folder under RUNTIMES. $2: a program below it. $3: conda-forge's package and version.
install_runtime() {
	if [ -x "$RUNTIMES/$1/$2" ]; then
		return 0
	elif has_tool micromamba >/dev/null; then
		micromamba create -y -p "$RUNTIMES/$1" -c conda-forge "$3"
	elif [ "${CI:-}" = true ]; then
		echo "CI must test $1, which comes through micromamba; put micromamba on PATH" >&2
		return 1
	else
		echo "Skipping $1 and its tests: it comes through micromamba, which is not on PATH"
	fi
}

# Debian 12 has only Mono 6.8 and JDK 17, and no .NET.
install_runtimes() {
	install_runtime mono-6.12 bin/mono mono=6.12
	for version in 8 11 21 25; do
		install_runtime "jdk-$version" bin/java "openjdk=$version"
	done
	for version in 8 10; do
		install_runtime "dotnet-$version" lib/dotnet/dotnet "dotnet=$version"
	done
}

usage() {
	echo "usage: $0 check|install build|deb|demo|test|guest|fuzz|lint..." >&2
	exit 2
}

[ $# -ge 2 ] || usage
mode=$1
shift
for group; do
	case $group in
	build | deb | demo | test | guest | fuzz | lint) ;;
	*) usage ;;
	esac
done

case $mode in
check)
	check_packages "$@"
	;;
install)
	install_packages "$@"
	case " $* " in
	*" test "* | *" fuzz "*) install_runtimes ;;
	esac
	;;
*)
	usage
	;;
esac
