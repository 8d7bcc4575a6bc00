# shellcheck shell=bash
# What every bats file loads. Each test starts in an empty directory, with the
# commands under test first on PATH and a cache of its own.

bats_require_minimum_version 1.5.0

TESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
SOURCE=${TESTS%/*}
BUILD=${PTK_BUILD:-$SOURCE/build}
SHARED=${PTK_SHARED:-$SOURCE/../shared}
TRACER=$BUILD/libcommon/capture/software/tracer/ptk-tracer
PATH=$BUILD/cmd:$PATH
export TESTS SOURCE BUILD SHARED PATH
export LC_ALL=C
export BATS_TEST_TIMEOUT=${BATS_TEST_TIMEOUT:-600}
# A sanitizer's report must not pass for one of the commands' own statuses.
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1

# A file that has its own setup() calls this first; so does setup_file().
common_setup() {
	local dir=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}
	export XDG_CACHE_HOME=$dir/.cache XDG_RUNTIME_DIR=$dir/.run
	mkdir -p "$XDG_RUNTIME_DIR"
	set -o pipefail
	cd "$dir" || return
}

setup() {
	common_setup
}

# need COMMAND...: skips the test unless all are installed. In CI it fails.
need() {
	local name
	for name; do
		command -v "$name" >/dev/null && continue
		[ -z "${CI:-}" ] || fail "$name is not installed"
		skip "$name is not installed"
	done
}

# need_shared PATH: skips the test unless that outside data is there.
need_shared() {
	[ -e "$SHARED/$1" ] || skip "no ../shared/$1 beside the source tree"
}

# machine_has WAY [PROBE...]: whether ptk-probe finds that way to record; its row
# is left in $probed. A probe that gives no answer ends the test as a failure,
# even inside a condition. So does a "no" for a tracer that was built.
machine_has() {
	local way=$1 status=0
	[ $# -gt 1 ] || set -- "$way" ptk-probe
	probed=$("${@:2}" --tsv --require "$way") || status=$?
	probed=${probed##*$'\n'}
	case "$status $probed" in
	"0 $way"$'\tyes\t'*) return 0 ;;
	"1 $way"$'\tno\t'*) [[ $way = software && -x $TRACER ]] || return 1 ;;
	esac
	echo "ptk-probe --require $way ended with status $status: $probed" >&2
	exit 1
}

# need_way WAY [PROBE...]: skips the test unless this machine can record that way.
need_way() {
	machine_has "$@" && return
	[[ $1 != software || -z ${CI:-} ]] || fail "the software tracer was not built"
	skip "${probed//$'\t'/ }"
}

need_perf_record() {
	need perf
	perf record -q -N -B --no-bpf-event -e cpu-clock:u -o /dev/null true 2>/dev/null ||
		skip "perf record is not permitted here"
}

# Whether the commands were built with sanitizers. .ci/run runs each test that
# has asked again, without them.
sanitized() {
	row "$BATS_TEST_FILENAME" "${BATS_TEST_DESCRIPTION:-}" >>"${PTK_ASKED_SANITIZED:-/dev/null}"
	grep -q '^SANITIZE = -f' "$BUILD/Makefile"
}

fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# equal ACTUAL EXPECTED
equal() {
	[ "$1" = "$2" ] || fail "expected: $2" "     got: $1"
}

# exits STATUS COMMAND...: the command must end with just that status. Unlike
# "run", it leaves the output alone, so it fits in a pipeline and around "wait".
exits() {
	local status=0
	"${@:2}" || status=$?
	[ "$status" = "$1" ] || fail "expected status $1, got $status: ${*:2}"
}

# contains TEXT PART, and its opposite.
contains() {
	[[ $1 == *"$2"* ]] || fail "expected to find: $2" "in: $1"
}

lacks() {
	[[ $1 != *"$2"* ]] || fail "did not expect: $2" "in: $1"
}

# eventually COMMAND...: tries until it succeeds, for up to three minutes.
eventually() {
	local try
	for ((try = 0; try < 1800; try++)); do
		"$@" && return
		sleep 0.1
	done
	fail "never succeeded: $*"
}

# compile OUTPUT FILE [FLAG...]: builds tests/programs/FILE, at -O2 by default.
compile() {
	local output=$1 file=$2 compiler=gcc
	shift 2
	[[ $file != *.cc ]] || compiler=g++
	"$compiler" -O2 -g -D_GNU_SOURCE -pthread -o "$output" "$TESTS/programs/$file" "$@"
}

# row FIELD...: prints one line with TABs between the fields.
row() {
	local IFS=$'\t'
	printf '%s\n' "$*"
}

# records KIND [COLUMNS]: the lines of that kind on stdin, cut to the columns.
records() {
	awk -F'\t' -v kind="$1" '$1 == kind' | cut -f "${2:-1-}"
}
