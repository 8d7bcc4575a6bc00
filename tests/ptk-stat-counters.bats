#!/usr/bin/env bats
# ptk-stat --counters.

load common
load lines

interval() {
	reading cycles 18215142000
	reading instructions 15155790000
	reading branches 3086984568
	reading branch-misses 27051306
	reading cache-references 149647788
	reading cache-misses 14286326
	reading task-clock 1500250000
	reading context-switches 12
	reading cpu-migrations 3
	reading page-faults 456
}

# cells TITLE...: those columns of each row of --tsv on stdin.
cells() {
	awk -F'\t' -v titles="$*" 'BEGIN { n = split(titles, wanted, " ") }
		/^#TIME/ { for (i = 1; i <= NF; i++) at[$i] = i }
		!/^#/ { for (i = 1; i <= n; i++) printf "%s%s", $at[wanted[i]], i < n ? " " : "\n" }'
}

@test "the columns are those of pmcarch, and the total follows the rows" {
	{ interval && AT=2.5 interval; } >lines
	run -0 ptk-stat --counters lines
	equal "$(tr -s ' ' <<<"$output")" "$(text \
		'TIME K_CYCLES K_INSTR IPC BR_RETIRED BR_MISPRED BMR% LLCREF LLCMISS LLC% TASK_MS CSW MIGR FAULTS' \
		'1.000 18215142 15155790 0.83 3086984568 27051306 0.88 149647788 14286326 90.45 1500.25 12 3 456' \
		'2.500 18215142 15155790 0.83 3086984568 27051306 0.88 149647788 14286326 90.45 1500.25 12 3 456' \
		'total 36430284 30311580 0.83 6173969136 54102612 0.88 299295576 28572652 90.45 3000.50 24 6 912')"
	contains "$(ptk-stat lines | tr -s ' ')" 'total 36430284 30311580 0.83'
	equal "$(ptk-stat --counters --tsv lines | cells '#TIME' IPC)" "$(text '1.000000000 0.83' '2.500000000 0.83')"
}

@test "a narrow page wraps a row and loses no column" {
	interval >lines
	equal "$(ptk-stat --counters --width 60 lines | xargs)" "$(ptk-stat --counters lines | xargs)"
}

@test "multiplexed counts are scaled and marked" {
	{
		reading cycles 1000000 enabled=100 running=25
		reading instructions 2000000 enabled=100 running=100
		reading branches 0 enabled=100 running=0
		reading page-faults 0 enabled=0 running=0
	} >lines
	equal "$(ptk-stat --counters --tsv lines | cells SCALED K_CYCLES K_INSTR IPC BR_RETIRED FAULTS)" \
		'K_CYCLES,IPC 4000 2000 0.50 - 0'
	run -0 ptk-stat --counters lines
	contains "$(tr -s ' ' <<<"$output")" '1.000 4000* 2000 0.50* -'
	contains "$output" '* An estimate'
	contains "$output" 'branches: at times other events held every hardware counter'
}

@test "a counter that is not there shows a dash, and its reason once" {
	for time in 1.0 2.0 3.0; do
		AT=$time reading cycles - 'why=the hypervisor hides the PMU'
		AT=$time reading instructions - 'why=the hypervisor hides the PMU'
		AT=$time reading page-faults 5
	done >lines
	run -0 --separate-stderr ptk-stat --counters --tsv lines
	equal "$(cells K_CYCLES IPC FAULTS <<<"$output" | uniq -c | xargs)" '3 - - 5'
	equal "$(grep hypervisor <<<"${stderr?}")" \
		'ptk-stat: not counted: cycles, instructions: the hypervisor hides the PMU'
	equal "$(grep -c 'branches.*not in the recording' <<<"$stderr")" 1
}

@test "a hybrid CPU's readings are summed, and a process is not counted twice" {
	{
		reading cpu_core/cycles/ 3000 enabled=100 running=75
		reading cpu_atom/cycles/ 1000 enabled=100 running=25
		AT=2.0 PID=- TID=- reading cpu_core/cycles/ 3000 enabled=100 running=50
		AT=2.0 PID=- TID=- reading cpu_atom/cycles/ 1000 enabled=100 running=100
	} >lines
	equal "$(ptk-stat --counters --tsv lines | cells K_CYCLES SCALED)" "$(text '4 -' '7 K_CYCLES')"
}

@test "other events get columns, and different modifiers are never mixed" {
	{
		reading cycles:u 2000
		reading cycles:k 5000
		reading instructions 1000
		CPU=0 reading L1-dcache-loads 7
		CPU=1 reading L1-dcache-loads 8
	} >lines
	equal "$(ptk-stat --counters --tsv lines | cells K_CYCLES cycles:k IPC L1-dcache-loads)" '2 5000 - 15'
	contains "$(ptk-stat --counters lines 2>&1)" 'user mode only): cycles:u'
}

@test "each row is printed before the next interval is written" {
	mkfifo in out
	ptk-stat --counters --tsv <in >out 3>&- &
	exec {to}>in {from}<out
	interval >first
	cat first >&"$to"
	read -r -t 60 -u "$from" header
	read -r -t 60 -u "$from" time _
	contains "$header" K_CYCLES
	equal "$time" 1.000000000
	AT=2.0 interval >&"$to"
	read -r -t 60 -u "$from" time _
	equal "$time" 2.000000000
	exec {to}>&-
	wait $!
}

@test "a live capture gives rows, whatever this machine can count" {
	need_way timer
	ptk-capture --count -o c.ptk -- sh -c 'seq 100000 | sort >/dev/null'
	ptk-decode c.ptk | ptk-stat --tsv >out
	read -r milliseconds faults < <(cells TASK_MS FAULTS <out)
	[ "${milliseconds/./}" -gt 0 ]
	[ "$faults" -gt 0 ]
}
