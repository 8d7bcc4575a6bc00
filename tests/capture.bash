# shellcheck shell=bash
# What the tests of the software back end share.

load common

need_tracer() {
	[ -x "$TRACER" ] && return
	[ -z "${CI:-}" ] || fail "the software tracer was not built"
	skip "the software tracer was not built"
}

setup() {
	common_setup
	need_tracer
	PATH=$BATS_FILE_TMPDIR:$PATH
}

# Builds ./life and the libraries that it can load.
compile_life() {
	compile life capture-life.c "$@"
	compile one.so capture-plugin.c -shared -fPIC -DWORK=work_one -DSTEP=1 -Wl,-Bsymbolic
	compile two.so capture-plugin.c -shared -fPIC -DWORK=work_two -DSTEP=2 -Wl,-Bsymbolic
}

CAPTURE=(ptk-capture --backend software --force -o t.ptk)

capture() {
	"${CAPTURE[@]}" "$@"
}

# decode [FLAG...]: t.ptk as named lines, in ./lines. There must be no gap, and
# libipt must agree.
decode() {
	ptk-decode "$@" t.ptk >raw
	ptk-decode "$@" --reference t.ptk | cmp - raw
	equal "$(records gap <raw)" ""
	ptk-symbolize <raw >lines
}

# calls FUNCTION: how often each thread in ./lines called it, in rising order.
calls() {
	awk -F'\t' -v name="!$1+0x0" '$1 == "branch" && $6 != "ret" && $6 != "enter" &&
		substr($10, length($10) - length(name) + 1) == name { n[$5]++ }
		END { for (tid in n) print n[tid] }' lines | sort -n | xargs
}

# start ARGUMENT...: a capture in the background, as $capturer. The test talks
# to the command through the descriptors $to and $from.
start() {
	mkfifo in out
	env --default-signal=INT "${CAPTURE[@]}" "$@" <in >out 2>stderr 3>&- &
	capturer=$!
	exec {to}>in {from}<out
}

# Has "life serve" call work once.
ask() {
	echo >&"$to"
	read -r -u "$from"
}

# finish STATUS: closes the command's input and waits for the capture.
finish() {
	local status=0
	exec {to}>&-
	wait "$capturer" || status=$?
	capturer=
	equal "$status" "$1"
}

teardown() {
	[ -z "${capturer:-}" ] || kill "$capturer" || true
}
