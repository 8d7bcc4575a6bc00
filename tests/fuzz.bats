#!/usr/bin/env bats
# The fuzz targets on their seeds, and on every input that once made one fail.
# tests/fuzz/run does the fuzzing itself.
load common

setup_file() {
	common_setup
	"$TESTS/fuzz/seed" seeds
}

replay() {
	local inputs
	shopt -s nullglob
	inputs=("$BATS_FILE_TMPDIR/seeds/$1"/* "$TESTS/fuzz/cases/$1"/*)
	[ ${#inputs[@]} -gt 0 ]
	timeout 300 "$BUILD/tests/fuzz/$1" "${inputs[@]}"
}

@test "containers" {
	replay container
}

@test "perf.data" {
	replay perfdata
}

@test "PT" {
	replay pt
}

@test "PEBS" {
	replay pebs
}

@test "unwind tables" {
	replay unwind
}

@test "lines" {
	replay lines
}
