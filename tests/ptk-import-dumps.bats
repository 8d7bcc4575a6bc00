#!/usr/bin/env bats
# ptk-import: DS areas, and the output of simple-pebs and pebs-grabber.
# shellcheck disable=SC2046,SC2154 # lists of words; bats sets stderr

load common
load perf
load pebs

BASE=0xffff888000010000

# area SIZE USED ROOM THRESHOLD [OFFSET=VALUE...]: with a PEBS buffer at BASE.
area() {
	spell "$1" 0x20="$BASE" 0x28="$BASE + $2" 0x30="$BASE + $3" 0x38="$BASE + $4" "${@:5}"
}

two_records() {
	spell 192 0x90=1 0xb0=0x400
	spell 192 0x90=2 0xb0=0x500
}

# ds OPTION...: imports the hex on stdin, and prints its records.
ds() {
	bytes >in.ds
	ptk-import -o - --ds "in.ds${AT:+:$AT}" "$@" | ptk-decode | grep -v '^#'
}

@test "only the records between base and index count" {
	{
		area 0x60 384 769 576 0x40=-100003 0x48='(1 << 48) - 2000'
		two_records
		spell 192 0x90=1 0xb0=0xbad
		zeros 192
	} | ds --format 2 >out 2>err
	equal "$(columns 7 <out | xargs)" "0x400 0x500"
	equal "$(tags counter period <out | xargs)" "0 100003 1 2000"
	equal "$(<err)" ""
}

@test "a dump may stop at the index, mirror memory, or hold file offsets" {
	equal "$({ area 0x60 384 1920 192 && two_records; } | ds --format 2 | columns 7 | xargs)" "0x400 0x500"
	equal "$({ area 0x200 384 1920 192 && two_records && zeros 5; } |
		AT=0xffff88800000fe00 ds --format 2 | columns 7 | xargs)" "0x400 0x500"
	equal "$({ BASE=0x100 area 0x100 384 1920 192 && two_records; } |
		ds --format 2 | columns 7 | xargs)" "0x400 0x500"
}

@test "the reset values of fixed counters move in format 5" {
	spell 32 0='32 << 48' 8=0x400 16='1 << 33' >record
	equal "$({ area 0xa0 32 4096 32 0x88=-50 && cat record; } | ds --format 4 | tags counter period)" "fixed1 50"
	equal "$({ area 0x1c0 32 4096 32 0x88=-50 0x148=-60 && cat record; } | ds --format 5 | tags period)" 60
}

@test "BTS records are branches, alone or before PEBS records" {
	local bts=('0=0x70000' '8=0x70030' '0x10=0x70060' '0x18=0x70048')
	{
		spell 24 0=0x10 8=0x20 16=0x10
		spell 24 0=0x30 8=0x40
		zeros 48
	} >branches
	{ spell 0x60 "${bts[@]}" && cat branches; } | ds >out
	equal "$(columns 1,6,7,9,11 <out)" "$(each 'branch - 0x10 0x20 predicted=1' 'branch - 0x30 0x40')"
	contains "$(ptk-import -o - --ds in.ds | ptk-decode | ptk-stat)" "?+0x20"
	{ area 0x60 384 1920 192 "${bts[@]}" && cat branches && two_records; } | ds --format 2 >out
	equal "$(columns 7 <out | xargs)" "0x10 0x30 0x400 0x500"
}

@test "base, index, maximum and threshold are checked" {
	local used room threshold message
	while read -r used room threshold message; do
		{ area 0x60 "$used" "$room" "$threshold" && two_records; } | bytes >in.ds
		run -1 --separate-stderr ptk-import --ds in.ds --format 2
		contains "$stderr" "$message"
	done <<-END
		-192 384 192 PEBS index, 0xffff88800000ff40, is below its base
		576 384 192 PEBS index, 0xffff888000010240, is above its maximum
		0 -8 0 PEBS maximum, 0xffff88800000fff8, is below its base
		192 384 -192 PEBS threshold, 0xffff88800000ff40, is below its base
		200 384 192 it would fit format 3
		0 384 192 both buffers are empty
		576 1920 192 are not a DS area (96 bytes) followed by
	END
	head -c 40 in.ds >short
	run -1 --separate-stderr ptk-import --ds short --format 2
	contains "$stderr" "40 bytes are too few"
	[ ! -e trace.ptk ]
}

@test "a full buffer and an odd threshold are warnings" {
	{ area 0x60 384 385 100 && two_records; } | ds --format 2 2>err >out
	contains "$(<err)" "the PEBS buffer is full"
	contains "$(<err)" "threshold is not a whole number of 192-byte records"
	{ area 0x60 384 1920 4000 && two_records; } | ds --format 2 2>err >>out
	contains "$(<err)" "threshold is above the maximum"
	equal "$(wc -l <out)" 4
}

@test "simple-pebs's binary dump, wherever its banner fell" {
	local banner ips
	banner=$(echo 'size 65536' | basenc --base16)
	ips=$(le 8 0x401000 0xffffffff81000010)
	for hex in "$ips" "$banner$ips" "$ips$banner"; do
		equal "$(pebs --format simple-pebs <<<"$hex" | columns 2,3,7,11- | xargs)" \
			"- - 0x401000 - - 0xffffffff81000010"
	done
	equal "$(pebs --format simple-pebs --cpu haswell <<<"$ips" | tags exact | xargs)" "1 1"
	equal "$(pebs --format simple-pebs --cpu ivy-bridge <<<"$ips" | tags exact | xargs)" "- -"
	bytes <<<"${ips}00" >odd
	run -1 --separate-stderr ptk-import --pebs odd --format simple-pebs
	contains "$stderr" "17 bytes are not a whole number of 8-byte addresses"
}

@test "simple-pebs's text keeps each address's CPU" {
	printf '\xef\xbb\xbfsize 65536\r\ndump 2\r\n0: 401000\r0: 40100A\r\n\r\ndump 1\r\n12: 7f00' >dump
	equal "$(ptk-import -o - --pebs dump | ptk-decode | records sample | columns 3,7 | xargs)" \
		"0 0x401000 0 0x40100a 12 0x7f00"
	echo ' oops' >>dump
	run -1 --separate-stderr ptk-import --pebs dump
	contains "$stderr" "dump: line 7: expected"
}

# The record that the tracepoints below stand for.
whole_record() {
	spell 200 $(fixed_registers) 0x90=2 0x98=0x5000 0xa0=4 0xa8=0x30 0xb0=0x1004 0xb8=9 0xc0=7000
}

@test "pebs-grabber's text decodes to the same sample as the raw record" {
	whole_record | pebs --format 3 >raw
	cat >text <<-END
		# tracer: nop
		 Web Content  4212 [003]    81.000100: pebs:pebs_v1: ip=1008 status=2 dla=5000 dse=4 lat=30

		        <idle>-0     [001] d.h. 81.000100: pebs_v1: ip=77 status=1 dla=0 dse=0 lat=0
		 Web Content  4212 [003]    81.000101: pebs:pebs_v2: eventingip=1004 tsx_tuning=9 ax=1010
		 Web Content  4212 [003]    81.000101: sched:sched_wakeup: comm=x ax=zz
		 Web Content  4212 [003]    81.000102: pebs:pebs_v3: tsc=1b58
		 Web Content  4212 [003]    81.000103: pebs:pebs_regs: flags=1000
		ax=1010 bx=1018 cx=1020 dx=1028 si=1030 di=1038 bp=1040 sp=1048
		r8=1050 r9=1058 r10=1060 r11=1068 r12=1070 r13=1078 r14=1080 r15=1088
	END
	ptk-import -o - --pebs text | ptk-decode | records sample >out
	equal "$(head -1 out | cut -f 1,2,6-)" "$(cut -f 1,2,6- raw)"
	equal "$(columns 2,3,5,7 <out)" "$(each '0.000007000 3 4212 0x1004' '81.000100000 1 0 0x77')"
	equal "$(tail -1 out | tags exact rax)" "- -"
	sed -i s/dla=5000/dla=50g0/ text
	run -1 --separate-stderr ptk-import --pebs text
	contains "$stderr" "text: line 2:"
}

@test "pebs-grabber's tracepoints in a perf.data become the same sample" {
	local id=0 name
	whole_record | pebs --format 3 >raw
	# fired ID VALUE...
	fired() {
		record 9 1 "$(le 8 "$1" 0x99) $(le 4 7 7) $(le 8 $((5000 + $1)) 3)" \
			"$(le 4 $(($# * 8 + 4))) $(le 8 0 "${@:2}") $(le 4 0)"
	}
	{
		pipe_header
		for name in v1 v2 v3 regs; do
			id=$((id + 1))
			attr $id 2 $id $((STAMPED | 1 | 1 << 10))
			record 78 0 "$(le 8 2 $id) $(text pebs:pebs_$name)"
		done
		fired 1 0x1008 2 0x5000 4 0x30
		fired 2 0x1004 9 0x1010
		fired 3 7000
		fired 4 0x1000 $(seq $((0x1010)) 8 $((0x1088)))
	} | bytes >perf.data
	ptk-import -o - perf.data | ptk-decode | records sample >out
	equal "$(cut -f 6- out)" "$(cut -f 6- raw)"
	equal "$(columns 2-5 <out)" "0.000005001 3 7 7"
}
