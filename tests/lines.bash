# shellcheck shell=bash
# Lines for the tests of ptk-stat and ptk-render, from their interesting parts.
# $AT is the time, and $CPU, $PID and $TID are the owner.

# address PLACE: each function has a page of its own.
address() {
	local page
	[ "$1" != - ] || { echo - && return; }
	page=$(cksum <<<"${1%+0x*}")
	printf '0x%x\n' $((${page%% *} * 4096 + ${1##*+}))
}

# record KIND WHAT PLACE TARGET-PLACE [TAG...]
record() {
	row "$1" "${AT:-1.000000000}" "${CPU:--}" "${PID:-7}" "${TID:-7}" "$2" \
		"$(address "$3")" "$3" "$(address "$4")" "$4" "${@:5}"
}

# branch WHAT PLACE TARGET-PLACE [TAG...]
branch() {
	if [ "$1" = call ]; then record branch "$@" len=5; else record branch "$@"; fi
}

# sample EVENT 'LEAF CALLER...' [TAG...]: the functions are in the module app.
sample() {
	local chain
	chain=$(sed -E 's/[^ ]+/app!&+0x4/g; s/ /;/g' <<<"$2")
	record sample "$1" "${chain%%;*}" - "chain=$chain" "${@:3}"
}

# reading EVENT VALUE [TAG...]
reading() {
	record counter "$1" - - "value=$2" "${@:3}"
}

# repeat N COMMAND...: its output, N times over.
repeat() {
	"${@:2}" | awk -v n="$1" '{ text = text $0 "\n" } END { while (n--) printf "%s", text }'
}

# table NAME [COLUMNS]: that table's rows from --tsv on stdin, with spaces.
table() {
	records "$1" "${2:-2-}" | tr '\t' ' '
}

# text LINE...: the lines, as $(...) gives them.
text() {
	printf '%s\n' "$@"
}
