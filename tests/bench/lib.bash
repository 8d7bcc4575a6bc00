# shellcheck shell=bash
# What every benchmark sources. A benchmark runs in a scratch directory with
# the commands under test first on PATH, and prints one row a comparison.
#
#   duel wall 'ptk-decode t.ptk | wc -l' 'perf script -i t.data | wc -l'
#   faster 'xz: lines' "$ours" "$peer" 30

set -euo pipefail
TESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=${PTK_BUILD:-$TESTS/../build}
PATH=$BUILD/cmd:$PATH
WORK=$(mktemp -d)
export TESTS BUILD PATH LC_ALL=C XDG_CACHE_HOME=$WORK/cache
missed=0
finish() {
	local status=$?
	rm -rf "$WORK"
	exit $((status ? status : missed))
}
trap finish EXIT
cd "$WORK"

# The middle one of the numbers on standard input.
median() {
	sort -g | awk '{ n[NR] = $1 } END { print (n[int((NR + 1) / 2)] + n[int(NR / 2) + 1]) / 2 }'
}

# once wall|cpu COMMAND: its seconds. The command's output is dropped; if it
# fails, so does the benchmark.
once() {
	local TIMEFORMAT='%3U %3S'
	[ "$1" = cpu ] || TIMEFORMAT=%3R
	{ time eval "$2" >/dev/null 2>"$WORK/stderr"; } 2>&1 | awk '{ print $1 + $2 }' || {
		cat "$WORK/stderr" >&2
		echo "failed: $2" >&2
		return 1
	}
}

# typical wall|cpu COMMAND: the median of $RUNS runs.
typical() {
	local run
	for ((run = 0; run < ${RUNS:-3}; run++)); do
		once "$@" || return
	done | median
}

wall() {
	typical wall "$1"
}

cpu() {
	typical cpu "$1"
}

# duel wall|cpu OURS PEER: sets ours and peer to their medians. They take turns,
# since a shared machine's speed drifts. With SLOW=1 the peer runs only once,
# in the middle.
# shellcheck disable=SC2034 # for the caller
duel() {
	local run runs=${RUNS:-5} our_times=() peer_times=()
	for ((run = 0; run < runs; run++)); do
		our_times+=("$(once "$1" "$2")")
		[[ -n ${SLOW:-} && $run -ne $(((runs - 1) / 2)) ]] || peer_times+=("$(once "$1" "$3")")
	done
	ours=$(printf '%s\n' "${our_times[@]}" | median)
	peer=$(printf '%s\n' "${peer_times[@]}" | median)
}

# report WHAT VALUE UNIT DETAIL [>=|<= GOAL]: one row.
report() {
	awk -v what="$1" -v value="$2" -v unit="$3" -v detail="$4" -v op="${5:-}" \
		-v goal="${6:-}" 'BEGIN {
		bad = op == ">=" ? value + 0 < goal + 0 : op == "<=" && value + 0 > goal + 0
		printf "%-46s %8.2f %-3s %-7s %-6s %s\n", what, value, unit,
			op == "" ? "" : op " " goal, op == "" ? "" : bad ? "MISSED" : "met", detail
		exit bad
	}' || missed=1
}

ratio() {
	awk -v a="$1" -v b="$2" 'BEGIN { print a / b }'
}

# faster WHAT OUR-SECONDS PEER-SECONDS [LEAST-RATIO]
faster() {
	report "$1" "$(ratio "$3" "$2")" x "$2 s against $3 s" ${4:+'>=' "$4"}
}
