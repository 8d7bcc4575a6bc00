# shellcheck shell=bash
# What the bats files here load. "run" sets RESULTS to what one guest has
# recorded, and KERNEL and MODEL to what that guest was.

load ../common

PROGRAMS=$BUILD/guest/programs
export PROGRAMS

# ended NAME [STATUS]: fails unless that command ended so, by default with 0.
ended() {
	[ "$(cat "$RESULTS/$1.status")" = "${2:-0}" ] ||
		fail "$1: status $(cat "$RESULTS/$1.status")" "$(said "$1")"
}

# said NAME: what it wrote to its standard output and error.
said() {
	cat "$RESULTS/$1.log"
}

# decode NAME [OPTION...]: turns that recording into the file "lines".
decode() {
	ended "$1"
	ptk-decode "${@:2}" "$RESULTS/$1.ptk" 2>/dev/null | ptk-symbolize >lines
}

# calls FUNCTION: how many there are in "lines".
calls() {
	awk -F'\t' -v end="!$1+0x0" '$1 == "branch" && $6 == "call" &&
		substr($10, length($10) - length(end) + 1) == end { n++ }
		END { print n + 0 }' lines
}

# The kinds of gap in "lines".
gaps() {
	records gap 6 <lines | sort -u | xargs
}
