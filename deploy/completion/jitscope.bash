# Completion for bash. The options are those that the command's --help lists.
# shellcheck shell=bash

_jitscope() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local command=${COMP_WORDS[1]} words=

	case $COMP_CWORD:$command:$previous:$current in
	1:*) words='run watch ps threads counters top crashes trace perf doctor --help --version' ;;
	*:-p:* | *:--pid:* | *:--watcher:*) words=$(cd /proc && echo [0-9]*) ;;
	*:threads:--format:* | *:crashes:--format:*) words='text json mono sentry' ;;
	*:trace:--format:*) words='text json chrome' ;;
	*:--format:*) words='text json' ;;
	*:--log-format:*) words='text json journal' ;;
	*:--redact:*) words='args messages paths names all' ;;
	*:--read-group:*) words=$(compgen -g) ;;
	*:--user:*) words=$(compgen -u) ;;
	*:*:*:-*) words=$("${COMP_WORDS[0]}" "$command" --help 2>/dev/null | grep -oE -- ' --[a-z][a-z-]+' | sort -u) ;;
	2:crashes:*) words='list show' ;;
	2:trace:*) words='list set show' ;;
	2:perf:*) words='record inject' ;;
	*:--:*) words=$(compgen -c -- "$current") ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _jitscope jitscope
