# shellcheck shell=bash
# What every bats file loads. Each test starts in an empty directory, with the
# commands under test first on PATH and a cache of its own.

bats_require_minimum_version 1.5.0

TESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
SOURCE=${TESTS%/*}
BUILD=${PTK_BUILD:-$SOURCE/build}
SHARED=${PTK_SHARED:-$SOURCE/../shared}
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

# Whether the commands were built with sanitizers.
sanitized() {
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
