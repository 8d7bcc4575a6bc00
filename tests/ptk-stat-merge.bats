#!/usr/bin/env bats
# ptk-stat --merge.

load common
load lines

# edge PID WHAT IP TARGET [TAG...]
edge() {
	row branch - - "$1" - "$2" "$3" - "$4" - "${@:5}"
}

@test "counts add up, in numeric order, whatever the order of the inputs" {
	{
		row '#ptk' 1
		row '#info' arch x86-64
		row '#module' libz.so 02 /z
		edge 10 jmp 0x9 0x1 count=1
		edge 9 jmp 0x10 0x1 count=2
		edge 9 call 0x9 0x20 len=5 count=3
		row '#end' 0
	} >one
	{
		row '#ptk' 1
		row '#info' arch x86-64
		row '#trace' t.ptk
		row '#module' app 01 /a
		record gap overflow - -
		edge 9 call 0x9 0x20 count=4 len=5
		edge 9 int 0x9 0x20
		edge 9 enter - 0x30
		row '#end' 0
	} >two
	{
		row '#ptk' 1
		row '#info' arch x86-64
		row '#trace' t.ptk
		row '#module' app 01 /a
		row '#module' libz.so 02 /z
		record gap overflow - -
		edge 9 enter - 0x30 count=1
		edge 9 call 0x9 0x20 len=5 count=7
		edge 9 int 0x9 0x20 count=1
		edge 9 jmp 0x10 0x1 count=2
		edge 10 jmp 0x9 0x1 count=1
		row '#end' 0
	} >whole
	ptk-stat --merge one two | diff - whole
	cat two one | ptk-stat --merge | diff - whole
	ptk-stat --merge whole | diff - whole
}

@test "samples merge to counted lines that give the same tables" {
	for AT in 1.0 2.0 3.0; do
		CPU=${AT%.*} sample cycles 'a main' period=10
		TID=8 sample cycles 'a main' period=10
		sample cycles 'b main' "period=${AT%.*}"
	done >lines
	ptk-stat --merge lines >merged
	equal "$(records sample 2,3,5,12,13 <merged | grep period=10 | tr '\t' ' ')" \
		"$(text '- - 7 period=10 count=3' '- - 8 period=10 count=3')"
	equal "$(ptk-stat --callchain merged)" "$(ptk-stat --callchain lines)"
}

@test "a part that was cut short makes the result partial" {
	{ row '#ptk' 1 && edge 9 jmp 0x1 0x2; } >short
	{ row '#ptk' 1 && row '#end' 0; } >empty
	run -3 --separate-stderr ptk-stat --merge short empty
	equal "${lines[-1]}" "$(row '#end' 3)"
	run -0 ptk-stat --merge empty empty
	equal "$output" "$(cat empty)"
}

@test "two files of one name cannot lend each other their symbols" {
	{ row '#trace' a.ptk && row '#module' app 01 /a && edge 1 jmp 0x1 0x2; } >one
	{ row '#trace' b.ptk && row '#module' app 02 /a && edge 2 jmp 0x1 0x2; } >two
	run -0 --separate-stderr ptk-stat --merge one two
	contains "${stderr?}" 'different files named app'
	lacks "$output" '#module'
	lacks "$output" '#trace'
}

@test "merged shards of a trace's edges are the whole, byte for byte" {
	need xz
	seq 30000 >numbers
	ptk-capture --backend software -o t.ptk -- sh -c 'xz -1 <numbers | xz -d | cksum'
	ptk-decode --edges t.ptk >whole
	for part in 1 2 3; do
		ptk-decode --edges --shard "$part/3" t.ptk >"part$part"
	done
	run -1 cmp -s part1 whole
	ptk-stat --merge part3 part1 part2 | cmp - whole
	ptk-decode t.ptk | ptk-stat --merge | records branch | cmp - <(records branch <whole)
}

@test "merged shards of samples are the merged whole" {
	compile spin spin.c
	need_way timer
	ptk-capture --sample cpu-clock -o t.ptk -- ./spin 1200
	ptk-decode t.ptk | ptk-stat --merge >whole
	grep -q '^sample' whole
	for part in 1 2 3; do
		ptk-decode --shard "$part/3" t.ptk
	done | ptk-stat --merge | cmp - whole
}
