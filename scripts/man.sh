#!/bin/sh
# Writes the man page of a command from its --help, so that the two cannot differ.
#
#   man.sh JITSCOPE [COMMAND]
set -eu

program=$1
command=${2:-}
# The main help has each command's summary, behind its name and operands.
summary=$("$program" --help | awk -F '  +' -v start="${command:-none}" \
	'index($2 " ", start " ") == 1 { print $3; exit }')

# shellcheck disable=SC2086 # there may be no command
"$program" $command --help | awk -v page="jitscope${command:+-$command}" \
	-v summary="${summary:-watch Java, .NET, Mono and native processes from the kernel}" \
	-v version="$("$program" --version)" '
function plain(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/\047/, "\\(aq", text)
	return "\\&" text
}
NR == 1 {
	printf ".TH %s 1 \"\" \"%s\"\n.ad l\n.SH NAME\n%s \\- %s\n", toupper(page), version, page, summary
	print ".SH SYNOPSIS"
	in_synopsis = 1
}
in_synopsis && NF { sub(/^(Usage:)? +/, ""); print plain($0) "\n.br"; next }
in_synopsis { print ".SH DESCRIPTION"; in_synopsis = 0; next }
!NF { after_blank = 1; next }
/^  [^ ]/ {
	sub(/^  /, "")
	if (match($0, /  +/) || match($0, /[A-Z\]] [a-z]/) && (RSTART += 1) && (RLENGTH = 1))
		print ".TP\n.B " plain(substr($0, 1, RSTART - 1)) "\n" plain(substr($0, RSTART + RLENGTH))
	else
		print ".TP\n.B " plain($0)
	after_blank = 0
	next
}
{ sub(/^ +/, ""); print (after_blank ? ".PP\n" : "") plain($0); after_blank = 0 }
END {
	print ".SH SEE ALSO\n.BR " (page == "jitscope" ? "jitscope\\-watch" : "jitscope") " (1),"
	print ".BR jitscope.conf (5),\nand the manual in share/doc/jitscope."
}'
