# shellcheck shell=bash
# What every benchmark sources. A benchmark runs in a scratch directory with
# the commands under test first on PATH, and prints one row a comparison.
#
#   ours=$(wall 'ptk-decode t.ptk | wc -l')
#   peer=$(RUNS=1 wall 'perf script -i t.data | wc -l')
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

# best FORMAT COMMAND: the least, over $RUNS runs, of the sum of the times in
# FORMAT. The command's output is dropped; if it fails, so does the benchmark.
best() {
	local TIMEFORMAT=$1 run
	for ((run = 0; run < ${RUNS:-3}; run++)); do
		{ time eval "$2" >/dev/null 2>"$WORK/stderr"; } 2>&1 || {
			cat "$WORK/stderr" >&2
			echo "failed: $2" >&2
			return 1
		}
	done | awk '{ t = $1 + $2 } NR == 1 || t < least { least = t } END { print least }'
}

# wall COMMAND, cpu COMMAND: seconds.
wall() {
	best '%3R' "$1"
}

cpu() {
	best '%3U %3S' "$1"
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
