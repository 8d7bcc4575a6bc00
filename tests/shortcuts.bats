#!/usr/bin/env bats
# The code that is written for speed, against the plain ways to the same answer.

load common

# agrees CHECK LEAST-CASES
agrees() {
	run -0 "$BUILD/tests/unit/shortcuts" "$1"
	((output >= $2)) || fail "only $output cases"
}

@test "numbers are written and read as printf writes them" {
	agrees numbers 100000
}

@test "places are what a regular expression takes for places" {
	agrees places 40000
}

@test "the radix sort gives qsort's order, and is stable" {
	agrees sort 100000
}

@test "a remembered instruction is what Zydis makes of its bytes" {
	agrees insn-cache 10000
}

@test "every scanner of PT bytes finds what the packet reader finds" {
	agrees byte-scan 100000
}
