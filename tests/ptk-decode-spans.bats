#!/usr/bin/env bats
# --spans, and the selection of calls and of times.
# shellcheck disable=SC2154 # run sets stderr
load calls
load lines

setup_file() {
	common_setup
	need_tracer
	compile app calls.c -Wl,-z,lazy
	capture --timing fine ./app >counts
}

setup() {
	common_setup
	need_tracer
	ln -s "$BATS_FILE_TMPDIR"/{app,t.ptk} .
}

@test "a call's instructions are those that gdb steps through" {
	need gdb
	# shellcheck disable=SC2016 # gdb's variables
	printf '%s\n' 'break *own_fib if $rdi == 5' run delete 'set $n = 0' 'set $top = $sp' \
		'while $sp <= $top' stepi 'set $n++' end 'printf "steps %d\n", $n' >commands
	stepped=$(gdb -q -nx -batch -iex 'set debuginfod enabled off' -x commands ./app 2>&1 | sed -n 's/^steps //p')
	# It goes down from 12, by ones or by twos.
	contains " $(spans '!own_fib$' | tag insns | sort -un | xargs) " " $stepped "
	((stepped > 100))
}

@test "--within and --nth show what one span counts, in every view" {
	local nth=3 within=(--within '!own_fib$' --nth 3) insns
	insns=$(spans '!own_fib$' | grep -w "nth=$nth" | tag insns)
	equal "$(ptk-decode --insns "${within[@]}" t.ptk | grep -c ^insn)" "$insns"
	equal "$(ptk-decode --profile 1 "${within[@]}" t.ptk | grep -c ^sample)" "$insns"
	equal "$(ptk-decode --spans "${within[@]}" t.ptk | tag self | awk '{ n += $1 } END { print n }')" "$insns"
	ptk-decode "${within[@]}" t.ptk >branches
	equal "$(records branch 6 <branches | sed -n '1p; $p' | xargs)" 'call ret'
	equal "$(ptk-decode --edges "${within[@]}" t.ptk | records branch)" "$(ptk-stat --merge branches | records branch)"
	equal "$(ptk-decode --calls "${within[@]}" t.ptk | grep -cw call)" "$(ptk-decode --spans "${within[@]}" t.ptk | grep -c ^span)"
}

@test "--within takes every such call, with the callbacks inside it" {
	equal "$(spans own_ --within '!qsort(_r)?$' | cut -f10 | sort -u)" app!own_compare+0x0
}

@test "the calls of --within are drawn with no warning of missing lines" {
	ptk-decode --calls --within '!(own_leaf|own_handler|own_compare)$' t.ptk | ptk-symbolize | ptk-render --to folded >stacks 2>stderr
	grep -q 'app!own_handler;app!own_leaf;app!probe ' stacks
	lacks "$(cat stderr)" missing
}

@test "every instruction is in one span's self=" {
	equal "$(ptk-decode --spans t.ptk | tag self | awk '{ n += $1 } END { print n }')" \
		"$(ptk-decode --insns t.ptk | grep -c ^insn)"
}

@test "spans are the same from either engine, any jobs, and shards" {
	ptk-decode --spans -j 1 t.ptk >one
	ptk-decode --spans -j 3 t.ptk | cmp - one
	ptk-decode --spans --reference t.ptk | cmp - one
	equal "$(for k in 1 2; do ptk-decode --spans --shard "$k/2" t.ptk; done | records span)" "$(records span <one)"
}

@test "a span runs from start= to its time, inside its caller" {
	spans '!own_fib$' | awk -F'\t' '{
		sub(/[.]/, "", $2); sub(/start=/, "", $11); sub(/[.]/, "", $11); sub(/dur=/, "", $12); sub(/depth=/, "", $15)
		end = substr($2, length($2) - 11); start = substr($11, length($11) - 11)
		if ($12 != "-" && end - start != $12) exit 1
		if (($15 + 1) in first && first[$15 + 1] < start) exit 1
		delete first[$15 + 1]
		if (!($15 in first)) first[$15] = start
		timed += $12 != "-"
	} END { exit timed < NR / 2 }'
}

@test "without fine timing, only what lies between two stamps is a duration" {
	rm t.ptk
	capture sh -c 'sleep 0.05'
	spans 'nanosleep$' | tag dur | awk '$1 < 50000000 { exit 1 } END { exit !NR }'
	equal "$(spans '!_?_?strlen' | tag dur | sort -u)" -
}

@test "ptk-stat and ptk-render take spans, also thinned or sorted" {
	ptk-decode --spans t.ptk | ptk-symbolize >lines
	equal "$(sort lines | ptk-stat --tsv -n 0 | grep -w 'app!own_fib' | table functions 5)" 465
	contains "$(ptk-render --to dot --top 0 lines)" own_fib
	ptk-render --to folded lines >stacks
	equal "$(awk '{ n += $NF } END { print n }' stacks)" "$(tag self <lines | awk '{ n += $1 } END { print n }')"
	grep -q 'app!main;app!own_sort;.*qsort.*;app!own_compare ' stacks
	grep -v 'own_sort+0x0' lines | sort -t$'\t' -k10,10 | ptk-render --to folded >stacks 2>stderr
	lacks "$(cat stacks)" 'main;libc.so.6!qsort'
	contains "$(cat stderr)" 'only their direct caller'
}

@test "--time counts from the start with +, and from the end with -" {
	local first
	ptk-decode --calls t.ptk | records branch >all
	first=$(ptk-decode --calls --time ,+2ms t.ptk | records branch)
	equal "$(ptk-decode --calls --time +2ms, t.ptk | records branch | cat <(printf %s "${first:+$first$'\n'}") -)" "$(cat all)"
	ptk-decode --calls --time -0.02, t.ptk | records branch >last
	tail -n "$(wc -l <last)" all | cmp - last
	(($(wc -l <last) < $(wc -l <all)))
	run -1 --separate-stderr bash -c 'cat t.ptk | ptk-decode --time +1,'
	contains "$stderr" 'needs a file'
	run -2 ptk-decode --time -1,-2 t.ptk
}

@test "a selection of calls that cannot work, or matches nothing, says why" {
	run -2 --separate-stderr ptk-decode --function x t.ptk
	contains "$stderr" --spans
	run -2 --separate-stderr ptk-decode --spans --nth 1 t.ptk
	contains "$stderr" --within
	run -2 --separate-stderr ptk-decode --within '(' t.ptk
	contains "$stderr" 'not a POSIX extended expression'
	run -0 --separate-stderr ptk-decode --spans --function '^own_fib' t.ptk
	contains "$stderr" 'matches no function'
	run -0 --separate-stderr ptk-decode --within '!own_fib$' --nth 466 t.ptk
	contains "$stderr" 'no call number 466: --within matches 465'
}

@test "stretches whose thread is unknown share no stack" {
	{
		PID=- TID=- CPU=0 branch call app!main+0x10 app!a+0x0
		PID=- TID=- CPU=1 branch call app!other+0x10 app!b+0x0
		PID=- TID=- CPU=0 branch syscall app!a+0x4 - trace=off
		PID=- TID=- CPU=0 branch enter - app!a+0x6
		PID=- TID=- CPU=0 branch call app!a+0x10 app!c+0x0
		PID=- TID=- CPU=0 branch jcc app!c+0x1 app!c+0x8
		PID=- TID=- CPU=1 branch jcc app!b+0x1 app!b+0x8
	} | ptk-render --to folded >stacks
	equal "$(grep -E '![bc] ' stacks)" "$(text 'app!a;app!c 1' 'app!other;app!b 1')"
}

@test "lines without their returns give no false callers, and a warning" {
	ptk-decode --calls t.ptk | ptk-symbolize | grep -vw ret | ptk-render --to folded >stacks 2>stderr
	contains "$(cat stderr)" 'returns are missing'
	lacks "$(cat stacks)" 'own_tail;app!main'
}

# random_branches SEED: any branches among a few places, with any tags.
random_branches() {
	awk -v seed="$1" 'function pick(list, parts) { return parts[1 + int(rand() * split(list, parts, " "))] }
	function place(f, at) {
		f = int(rand() * 4); at = pick("0 0 8 13 21")
		return sprintf("0x%x\t%s!f%d%s+0x%x", 4096 * (f + 1) + at, f ? "app" : "lib", f, f == 3 ? "@plt" : "", at)
	}
	BEGIN {
		srand(seed)
		for (i = 1; i <= 30000; i++) {
			head = sprintf("1.%09d\t-\t7\t%d", i, 7 + (rand() < 0.1))
			what = pick("call call call ret ret jmp jmp enter syscall int iret")
			if (rand() < 0.004) printf "%s\t%s\t%s\t-\t-\t-\t-\tparent=7\n", pick("task task gap"), head, pick("exec exec fork exit")
			printf "branch\t%s\t%s\t%s\t%s\tlen=5\t%s\n", head, what, what == "enter" ? "-\t-" : place(), place(),
				pick("a=1 a=1 a=1 trace=off switch=stack switch=stack switch=longjmp into=part into=binder catches=0:40")
		}
	}'
}

@test "branches that no program could take do no harm" {
	for seed in 1 2 3; do
		random_branches "$seed" >lines
		equal "$(ptk-render --to folded lines 2>/dev/null | awk '{ n += $NF } END { print n }')" 30000
		ptk-render --to timeline lines >/dev/null 2>&1
		ptk-callback-map --module app --all lines 2>/dev/null | grep -c ^entry
	done
}
