#!/usr/bin/env bats
# ptk-decode on traces of real programs: its views, selections and splitting.

load common

setup_file() {
	common_setup
	compile stacks stacks.cc -static
	ptk-capture --backend software -o stacks.ptk -- ./stacks 2>/dev/null
	seq 6000 >numbers
	# shellcheck disable=SC2016 # an awk program
	ptk-capture --backend software -o long.ptk -- \
		sh -c 'sort -r numbers | gawk "{ s += \$1 } END { print s }"; sleep 0.6' >/dev/null 2>&1
	ptk-decode -j 1 long.ptk >whole
	ptk-decode --profile 1 stacks.ptk | ptk-symbolize | grep -F '!probe_' >probes
}

setup() {
	common_setup
	ln -s "$BATS_FILE_TMPDIR"/* .
}

# chain_of PROBE: the functions on its stack, leaf first.
chain_of() {
	grep -m1 -o "chain=stacks!probe_$1+[^	]*" probes |
		sed -E 's/chain=//; s/stacks!//g; s/(\.cold)?\+0x[0-9a-f]+//g; s/;main;.*/;main/'
}

body() {
	grep -v '^#' "$@"
}

@test "--profile: the chain is right after a tail call, longjmp and an exception" {
	equal "$(chain_of tail)" 'probe_tail;tail_called;main'
	equal "$(chain_of longjmp)" 'probe_longjmp;jumper;jumper;main'
	equal "$(chain_of exception)" 'probe_exception;thrower;thrower;main'
}

@test "--profile: signal handlers, threads and children have their own chains" {
	equal "$(chain_of signal)" 'probe_signal;handler;kill;signalled;main'
	contains "$(grep -m1 'chain=stacks!probe_signal' probes)" resume=2
	equal "$(chain_of after_signal)" 'probe_after_signal;signalled;main'
	equal "$(chain_of child)" 'probe_child;forker;main'
	contains "$(chain_of thread)" 'probe_thread;worker;start_thread;'
	lacks "$(cat probes)" cut=
}

@test "--profile N samples every Nth instruction of each thread" {
	ptk-decode --insns stacks.ptk | awk -F'\t' '$1 == "insn" && ++n[$5] % 97 == 0 { print $5, $7 }' >wanted
	[ -s wanted ]
	ptk-decode --profile 97 stacks.ptk | records sample 5,7 | tr '\t' ' ' | cmp - wanted
}

@test "--calls keeps calls, returns and the jumps that leave a function" {
	ptk-decode stacks.ptk | ptk-symbolize | records branch | awk -F'\t' '{
		from = $8; to = $10; sub(/\+0x.*/, "", from); sub(/\+0x.*/, "", to)
		if ($6 !~ /^j/ || from != to) print }' >wanted
	ptk-decode --calls stacks.ptk | ptk-symbolize | records branch | cmp - wanted
	grep -q 'jmp.*!tail_caller+.*!tail_called+0x0' wanted
}

@test "the engines agree on a pipeline of real programs" {
	ptk-decode --reference long.ptk | cmp - whole
	lacks "$(cut -f1 whole | sort -u)" gap
}

@test "threads are merged by time" {
	body whole | cut -f2 | uniq | sort -c -g
	(($(records branch 4 <whole | sort -u | wc -l) >= 4))
}

@test "any number of jobs gives the same bytes" {
	for mode in --calls --edges --profile=500; do
		ptk-decode -j 1 "$mode" long.ptk >one
		for jobs in 2 7; do
			ptk-decode -j "$jobs" "$mode" long.ptk | cmp - one
		done
	done
	ptk-decode -j 5 long.ptk | cmp - whole
}

@test "standard input gives the same records" {
	# shellcheck disable=SC2002 # it has to be a pipe
	cat long.ptk | ptk-decode | body | cmp - <(body whole)
}

@test "output that a slow reader splices onwards stays intact" {
	need pv
	ptk-decode long.ptk | pv -q | { sleep 0.5 && cat; } | cmp - whole
}

@test "--time selects from A up to but not including B" {
	mapfile -t times < <(records branch 2 <whole | uniq)
	local a=${times[${#times[@]} / 3]} b=${times[${#times[@]} * 2 / 3]} span
	for span in ",$a" "$a,$b" "$b,"; do
		ptk-decode --time "$span" long.ptk | body >"part$span"
	done
	cat "part,$a" "part$a,$b" "part$b," | cmp - <(body whole)
	equal "$(head -n 1 "part$a,$b" | cut -f2)" "$a"
	equal "$(ptk-decode --edges --time "$a,$b" long.ptk | sed -n 's/.*count=//p' |
		awk '{ n += $1 } END { print n }')" "$(grep -c ^branch "part$a,$b")"
}

@test "--pid and --tid select processes and threads" {
	local pid tid
	read -r pid tid < <(grep -m1 probe_thread probes | cut -f4,5)
	ptk-decode stacks.ptk | body >all
	ptk-decode --tid "$tid" stacks.ptk | body | cmp - <(awk -F'\t' -v id="$tid" '$5 == id' all)
	ptk-decode --pid "$pid,1" stacks.ptk | body | cmp - <(awk -F'\t' -v id="$pid" '$4 == id' all)
	((pid != tid))
}

@test "shards make up the whole: lines by time, a profile by thread" {
	for k in 1 2 3; do ptk-decode --shard "$k/3" long.ptk >"lines$k"; done
	cat lines? | body | cmp - <(body whole)
	(($(grep -c ^branch lines2) > 0))
	for k in 1 2 3; do ptk-decode --profile 500 --shard "$k/3" long.ptk; done | body | sort |
		cmp - <(ptk-decode --profile 500 long.ptk | body | sort)
}

@test "a file that is cut short gives what it has, with status 3" {
	head -c $(($(stat -c %s long.ptk) - 3000)) long.ptk >short.ptk
	exits 3 ptk-decode short.ptk >part 2>errors
	equal "$(tail -n 1 part)" "$(row '#end' 3)"
	contains "$(records gap 6 <part)" truncated
	contains "$(cat errors)" short.ptk
	(($(grep -c ^branch part) > 100000))
}

@test "wrong usage is explained, with status 2" {
	run -2 ptk-decode --calls --edges long.ptk
	contains "$output" 'choose one of'
	run -2 ptk-decode --time 5,4 long.ptk
	contains "$output" 'A below B'
	run -2 ptk-decode --shard 0/2 long.ptk
	contains "$output" 'K from 1 to N'
	run -2 ptk-decode --profile 0 long.ptk
	run -2 ptk-decode --tid main long.ptk
}

@test "asking for flow from a recording without any says so" {
	ptk-capture --count -o counts.ptk -- true 2>/dev/null
	run -0 ptk-decode --edges counts.ptk
	contains "$output" 'holds no control flow'
}
