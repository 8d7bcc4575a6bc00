#!/usr/bin/env bats
# ptk-stat on calls: their table, and --latency.
# shellcheck disable=SC2154 # run sets stderr
load common

setup_file() {
	common_setup
	machine_has software || return 0
	compile app slow-call.c
	ptk-capture --backend software -o 'my trace.ptk' -- ./app threads 2>/dev/null
	ptk-decode --spans 'my trace.ptk' | ptk-symbolize >spans
}

traced() {
	need_way software
	ln -s "$BATS_FILE_TMPDIR"/{app,spans} .
	TRACE="$BATS_FILE_TMPDIR/my trace.ptk"
}

# table NAME OF [COLUMNS]: those rows of the TSV on stdin.
table() {
	awk -F'\t' -v name="$1" -v of="$2" '$1 == name && $2 == of' | cut -f "${3:-3-}"
}

# span FUNCTION DEPTH TAG...
span() {
	row span 2.0 - 1 1 return - - - "app!$1+0x0" "depth=$2" start=1.0 "${@:3}"
}

@test "the table of calls has tail calls, also through the PLT" {
	need_way software
	compile app tail-calls.c -Wl,-z,lazy
	ptk-capture --backend software -o t.ptk -- ./app 2>/dev/null
	calls() {
		ptk-decode "$@" t.ptk | ptk-symbolize | ptk-stat --tsv | awk -F'\t' '$1 == "calls"' |
			cut -f 5- | grep -E $'\tapp!(main|relay|parent)\t' | sort
	}
	equal "$(calls)" "$(row 1 'app!main' 'app!getuid@plt'
		row 5 'app!main' 'app!parent'
		row 5 'app!parent' 'app!getppid@plt'
		row 7 'app!main' 'app!relay'
		row 7 'app!relay' 'app!leaf')"
	equal "$(calls --edges)" "$(calls)"
	equal "$(calls --spans)" "$(calls | sed -E 's/app!([a-z]*)@plt/libc.so.6!\1/')"

	# The way from a stub to its function is no call.
	ptk-decode --edges t.ptk | ptk-symbolize | ptk-stat --tsv >tables
	equal "$(grep -cE $'^calls.*(\tlibc.so.6!get(uid|ppid)$|binder)' tables)" 0
	grep -qF 'app![lazy-binder]+0x0' tables
	lacks "$(cat tables)" 'app!sub_'
}

@test "--latency names the one slow call and its callee, and its command opens it" {
	local command
	traced
	ptk-stat --latency spans >page
	grep -A 2 '^ *1\. ' page >first
	grep -q ' in call 513 of app!handle$' first
	grep -q ' usually 0, in 1 call (usually 0) of app!rehash$' first
	command=$(tail -n 1 first)
	eval "$command" | ptk-symbolize | records span 10 >opened
	equal "$(xargs <opened)" 'app!parse+0x0 app!rehash+0x0 app!handle+0x0'
	contains "$(head -n 1 page)" Instructions

	# It needs no more than the function's own spans, whatever else matches.
	ptk-decode --spans --function '!(parse|handle)$' "$TRACE" | ptk-symbolize |
		ptk-stat --latency | grep -qxF "$command"
}

@test "--latency has callgrind's totals, and the percentiles of sort" {
	need valgrind callgrind_annotate
	traced
	ptk-stat --latency --tsv spans | table latency instructions >rows
	valgrind -q --tool=callgrind --callgrind-out-file=out ./app threads
	callgrind_annotate --auto=no --inclusive=yes --threshold=100 out >judge
	# ranks FUNCTION: the median, the 99th percentile and the maximum.
	ranks() {
		grep -F "app!$1+0x0	start" spans | grep -o 'insns=[0-9]*' | cut -d= -f2 | sort -n |
			awk '{ v[NR] = $1 } END { print v[NR / 2], v[NR * 0.99], v[NR] }'
	}
	equal "$(grep 'app!scan$' rows | cut -f 3)" "$(awk '/:scan / { gsub(",", "", $1); print $1; exit }' judge)"
	equal "$(grep 'app!handle$' rows | cut -f 1,4-7 | xargs)" "10000 $(ranks handle) 1"

	# scan() has 1,000 different costs, so its percentiles are rounded.
	read -r median p99 most exact <<<"$(grep 'app!scan$' rows | cut -f 4-7)"
	read -r true_median true_p99 true_most <<<"$(ranks scan)"
	equal "$most $exact" "$true_most 0"
	((100 * (median - true_median) / true_median == 0 && 100 * (p99 - true_p99) / true_p99 == 0))
	ptk-stat --latency spans | grep -E '~[0-9,]+ +~[0-9,]+ .* app!scan$'
}

@test "--latency gives the same from shards, merged or not" {
	traced
	ptk-stat --latency --tsv spans >whole
	for part in 1 2 3; do
		ptk-decode --spans --shard $part/3 "$TRACE" | ptk-symbolize >part$part
	done
	ptk-stat --latency --tsv part3 part1 part2 | cmp - whole
	ptk-stat --merge part2 part3 part1 | ptk-stat --latency --tsv | cmp - whole
}

@test "--latency shows a sleep of 50 ms as a wait, in its call and its system call" {
	local wait
	need_way timer
	traced
	ptk-capture --backend software --switches -o t.ptk -- ./app 2>/dev/null
	ptk-decode --spans t.ptk | ptk-symbolize | ptk-stat --latency --tsv >tables
	wait=$(table slowest wait 6,9,10 <tables | grep $'\t7000\tapp!handle$' | cut -f 1)
	# The timer starts a moment before the thread leaves the CPU.
	((wait > 40000000))
	(($(table waits wait 4,6 <tables | grep $'\tclock_nanosleep$' | cut -f 1) <= wait))
	equal "$(table slowest instructions 9,10 <tables | head -n 1)" "$(row 513 'app!handle')"
}

@test "--latency leads with time from hardware, and tells a wait from work" {
	local i
	for ((i = 1; i <= 30; i++)); do
		span read 1 insns=5 self=5 call=$i "dur=$((i == 7 ? 50000100 : 100))" "off=$((i == 7 ? 50000000 : 0))"
		span serve 0 insns=15 self=10 call=$i "dur=$((i == 7 ? 50000300 : 300))" "off=$((i == 7 ? 50000000 : 0))"
	done >lines
	run -0 ptk-stat --latency lines
	contains "${lines[0]}" 'Time in a call'
	contains "$output" '1. 50.0 ms, waiting for 50.0 ms (median 300 ns) in call 7 of app!serve'
	contains "$output" '50.0 ms, usually 100 ns, in 1 call (usually 1) of app!read'
	contains "${output#*Longest waits}" "--within '^app!read\$' --nth 7 FILE"
}

@test "--latency blames no callee when lines are missing, and says what it lacks" {
	{
		span f 0 insns=10 self=10 dur=-
		span g 1 insns=5 self=5 dur=-
		span f 0 insns=900 self=10 dur=-
	} >lines
	run -1 ptk-stat --latency lines
	contains "$output" "has no span with a time"
	contains "$output" --latency=instructions
	run -0 ptk-stat --latency=instructions lines
	contains "$output" '900 (median 10) in a call of app!f'
	contains "$output" '--tid 1 --time 1.000000000,2.000000001 FILE'
	lacks "$output" usually

	row branch - - 1 1 jmp - - - - >branches
	run -1 ptk-stat --latency branches
	contains "$output" 'ptk-decode --spans'
	run -2 ptk-stat --latency=cycles lines
}
