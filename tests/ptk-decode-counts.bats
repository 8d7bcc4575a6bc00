#!/usr/bin/env bats
# ptk-decode --counts: how often each instruction ran.

load capture

setup_file() {
	common_setup
	need_tracer
	compile single-step single-step.c
	compile flow capture-flow.c -Wl,-z,now
	compile workers workers.c
	capture ./workers 30
	mv t.ptk workers.ptk
}

# counted: "PID PLACE MNEMONIC COUNT" of the insn lines on stdin.
counted() {
	awk -F'\t' '$1 == "insn" { n[$4 " " $8 " " $6] += $11 ~ /^count=/ ? substr($11, 7) : 1 }
		END { for (key in n) print key, n[key] }' | sort
}

@test "the counts are those of single-stepping, through signals and faults" {
	single-step stepped "$BATS_FILE_TMPDIR/flow" tables signals prefixes
	sort stepped | uniq -c | awk '{ print $2, $1 }' >expected
	[ "$(wc -l <expected)" -gt 150 ]
	for options in '' '--only flow'; do
		# shellcheck disable=SC2086 # several words, or none
		capture $options flow tables signals prefixes
		ptk-decode --counts t.ptk | counted |
			awk 'sub(/^flow\+/, "", $2) { print $2, $4 }' | sort | diff expected -
	done
}

@test "they add up --insns, and taken= is the count of --edges, also within calls" {
	local trace=$BATS_FILE_TMPDIR/workers.ptk
	for options in '' '--within !sort_some$ --nth 7'; do
		# shellcheck disable=SC2086 # several words, or none
		set -- $options "$trace"
		ptk-decode --counts "$@" >counts
		ptk-decode --insns "$@" | counted | diff - <(counted <counts)
		equal "$(records insn 4,7,8 <counts | sort | uniq -d)" ""
		ptk-decode --edges "$@" | awk -F'\t' '$6 == "jcc" { print $4, $8, substr($11, 7) }' >taken
		[ -s taken ]
		awk -F'\t' '$12 && $12 != "taken=0" { print $4, $8, substr($12, 7) }' counts | diff taken -
		equal "$(awk -F'\t' '$1 == "insn" && ($6 ~ /^j/ && $6 != "jmp") != ($12 != "")' counts)" ""
	done
}

@test "any number of jobs, either engine, and shards give the same bytes" {
	need parallel
	local trace=$BATS_FILE_TMPDIR/workers.ptk
	ptk-decode --counts -j 1 "$trace" >whole
	ptk-decode --counts -j 3 "$trace" | cmp - whole
	ptk-decode --counts --reference "$trace" | cmp - whole
	parallel --will-cite -q ptk-decode --counts --shard {}/3 "$trace" ::: 1 2 3 >parts
	[ "$(wc -l <parts)" -gt "$(wc -l <whole)" ]
	ptk-stat --merge parts | cmp - whole
}

@test "a jump that was taken more often than it ran is an error" {
	row insn - - 7 - jz 0x10 a+0x10 - - count=2 taken=3 >lines
	run -1 ptk-stat --merge lines
	contains "$output" "line 1: taken= is more than count="
}
