#!/usr/bin/env bats
# Code that a program copies over its own file's mapping keeps its names, if
# and only if its bytes are the file's.
# shellcheck disable=SC2034 # capture.bash reads capturer and to

load capture

setup_file() {
	common_setup
	need gcc
	compile remap remap-text.c
}

@test "flow through a copy of the program's code has the program's names" {
	for how in move refill; do
		capture -- remap $how 77
		decode
		equal "$(calls hot)" 77
		lacks "$(cat lines)" '[jit]'
	done
}

@test "--only selects a function in the copy" {
	capture --only remap:hot -- remap refill 77
	decode
	equal "$(grep -c $'\tremap!hot+0x0$' lines)" 77
}

@test "a copy that differs from the file is generated code" {
	capture -- remap patch 77
	decode
	equal "$(calls hot)" ''
	equal "$(records branch 6,10 <lines | grep -c $'^call\t.jit.+')" 77
}

has_place() {
	{ ptk-decode t.ptk | ptk-symbolize || true; } 2>/dev/null | records sample 8 >places
	grep -q "$1" places
}

# sample_until PLACE HOW: samples the program until there is such a place.
sample_until() {
	rm -f in t.ptk
	mkfifo in
	ptk-capture -o t.ptk --sample cpu-clock:u -- remap "$2" 0 <in 3>&- &
	capturer=$!
	exec {to}>in
	eventually has_place "$1"
	finish 0
}

@test "samples in a copy have the program's names, unless it differs" {
	need_way timer
	sample_until '^remap!hot+' refill
	run -1 has_place '^.jit'
	sample_until '^.jit' patch
	run -1 has_place '^remap!hot+'
}
