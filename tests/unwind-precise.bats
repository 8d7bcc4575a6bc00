#!/usr/bin/env bats
# Chains of precise samples, whose registers are from after their instruction.

load common
load perf
load pebs

setup() {
	perf_setup
}

# "ADDRESS CUT CHAIN" for the samples in a file, but for those that set the flag.
chains() {
	ptk-decode "$1" 2>/dev/null | ptk-symbolize 2>/dev/null | records sample |
		grep -v _trap_flag >samples
	paste -d' ' <(cut -f7 samples) <(tags cut chain <samples)
}

@test "every instruction has the callers that it had before it ran, or says why not" {
	need gcc objdump
	for flags in -O2 -O0; do
		compile app precise-steps.c -static $flags
		./app >plain.data
		./app precise >precise.data
		objdump -d app | awk '/\tret/ { sub(/:/, "", $1); print "0x" $1 }' >returns
		chains plain.data >plain
		[ "$(grep -c '^[^ ]* - .*main+.*;app!_start' plain)" = "$(wc -l <plain)" ]
		awk 'NR == FNR { ret[$1]; next }
			$1 in ret { $2 = "skid"; sub(/;.*/, "") } 1' returns plain >expected
		(($(grep -c ' skid ' expected) >= 5 && $(wc -l <expected) >= 50))
		chains precise.data | diff expected -
	done
}

@test "kernel frames from after a user sample are not its callers, and give skid=" {
	local kernel=0xffffffff81000010
	{
		pipe_header
		attr 1 0 0 $((STAMPED | 1 | 1 << 5))
		mmap_record 7 1 0x5000 0x1000 0 /app
		for misc in 1 2; do
			record 9 $((misc | 1 << 14)) "$(le 8 1 0x5010) $(le 4 7 7) $(le 8 2 0)" \
				"$(le 8 6 -128 $kernel $((kernel + 8)) -512 0x5014 0x5200)"
		done
	} | bytes | ptk-decode | records sample | tags chain resume skid | uniq >got
	equal "$(cat got)" "app+0x10;app+0x200 - $kernel"
}
