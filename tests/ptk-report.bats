#!/usr/bin/env bats
# ptk-report, and the stacks that it shows. gdb judges them where it can.
# shellcheck disable=SC2154 # run sets stderr, and start sets from and capturer
load capture

DEATHS=$TESTS/programs/deaths.cc

setup_file() {
	common_setup
	compile deaths deaths.cc -O1 -fno-stack-protector -U_FORTIFY_SOURCE -w
}

teardown() {
	[ -z "${capturer:-}" ] || kill "$capturer"
}

# line_of WORD: FILE:N of the line with that comment.
line_of() {
	echo "deaths.cc:$(grep -n "/\* $1 \*/" "$DEATHS" | cut -d: -f1)"
}

# crash WAY STATUS: the page of a small snapshot, cut and then read where the
# program is gone. Sets output.
crash() {
	ulimit -c 0
	cp "$BATS_FILE_TMPDIR/deaths" .
	(ulimit -s 1024 && exits "$2" capture --snapshot --buffer 256K -- ./deaths "$1" 2>/dev/null)
	ptk-cut --minimal -o cut.ptk t.ptk
	rm deaths
	ptk-decode --edges cut.ptk | ptk-symbolize >edges
	lacks "$(<edges)" 'deaths!main'
	run -0 --separate-stderr ptk-report cut.ptk
	equal "$stderr" ''
}

# frames HEADING: "FUNCTION FILE:N" for the program's own frames, in the stack
# whose heading matches.
frames() {
	awk -v heading="$1" '/^thread / { here = $0 ~ heading } /^$/ { here = 0 }
		here && /^  #.*deaths\.cc:/ {
			sub(/.*!/, "", $2); sub(/[+(].*/, "", $2); sub(/.*\//, "", $NF); print $2, $NF
		}' <<<"$output"
}

# gdb_frames WAY [BACKTRACE]: the same from gdb, for the program on its own.
gdb_frames() {
	gdb -nx -batch -iex 'set debuginfod enabled off' -ex "run $1" -ex "${2:-bt}" \
		"$BATS_FILE_TMPDIR/deaths" 2>/dev/null |
		sed -nE 's/^#[0-9]+ +(0x[0-9a-f]+ in )?([a-z_]+) .*\/(deaths\.cc:[0-9]+)$/\2 \3/p'
}

need_gdb() {
	need gdb
	gdb -nx -batch -ex run /bin/true 2>&1 | grep -q 'exited normally' ||
		skip "gdb cannot run a program here"
}

# as_gdb WAY: the stack of the thread that got the signal is gdb's, and its first
# frame is on the line with that comment.
as_gdb() {
	contains "$(frames 'which got' | head -n 1)" " $(line_of "$1")"
	need_gdb
	equal "$(frames 'which got')" "$(gdb_frames "$1")"
}

@test "a call through a null pointer" {
	crash null 139
	contains "$output" 'SIGSEGV killed the command.'
	[[ $output =~ SIGSEGV\ \(SEGV_MAPERR\)\ killed\ thread\ [0-9]+\ \(deaths\) ]]
	contains "$output" '#0   0x0, where no code is known'
	contains "$output" '[call to 0x0, where no code is known]'
	contains "$output" 'deaths!_start+'
	as_gdb null
}

@test "a smashed return address, which gdb cannot see past" {
	crash smash 139
	contains "$output" 'SIGSEGV killed the command.'
	contains "$output" '#0   0x4141414141414141, where no code is known'
	equal "$(frames 'which got' | head -n 1)" "smash $(line_of smash)"
	need_gdb
	equal "$(gdb_frames smash | cut -d' ' -f1)" smash
	# Before the damage, gdb knows the callers.
	equal "$(frames 'which got' | tail -n +2)" \
		"$(gdb -nx -batch -ex 'break smash' -ex 'run smash' -ex bt "$BATS_FILE_TMPDIR/deaths" 2>/dev/null |
			sed -nE 's/^#[1-9] .* in ([a-z]+) .*\/(deaths\.cc:[0-9]+)$/\1 \2/p')"
}

@test "a stack overflow shows both ends of the stack" {
	crash overflow 139
	contains "$output" 'SIGSEGV killed the command.'
	contains "$(frames 'which got')" "recurse $(line_of overflow)"
	# Frames are 224 bytes or so, and the stack has 1 MiB.
	[[ $output =~ \#4[0-9]{3}\ deaths!main ]]
	[ "${#lines[@]}" -lt 120 ]
	need_gdb
	equal "$(frames 'which got' | tail -n 3)" "$(gdb_frames overflow 'bt -3')"
}

@test "an abort from an assert" {
	crash assert 134
	contains "$output" 'SIGABRT (SI_TKILL) killed thread'
	contains "$output" 'which got SIGABRT, in the system call tgkill'
	as_gdb assert
}

@test "an uncaught exception" {
	crash throw 134
	contains "$output" 'SIGABRT killed the command.'
	contains "$output" '!__cxa_throw+'
	as_gdb throw
}

@test "a fault in a second thread, in an inlined function" {
	local pid tid
	crash thread 139
	read -r pid tid < <(ptk-decode cut.ptk | awk '$6 == "fork" { print $4, $5 }')
	contains "$output" "killed thread $tid (second) of process $pid"
	contains "$output" 'address      0x0'
	[[ $output =~ instruction\ \ mov\ dword\ ptr\ \[r..\],\ 0x0*1 ]]
	equal "$(frames "^thread $pid .* futex" | cut -d' ' -f1 | xargs)" 'choose main'
	as_gdb thread
}

@test "a handler that aborts shows the fault below it" {
	crash handler 134
	equal "$(frames 'which got' | cut -d' ' -f1 | xargs)" 'on_fault store choose main'
	equal "$(ptk-decode cut.ptk | records task 6,11- | grep -o 'signal=.*' | cut -f 1,3 | xargs)" \
		"signal=SIGSEGV $(ptk-decode cut.ptk | grep -o 'asm=.*' | xargs) signal=SIGABRT fatal=1 signal=SIGABRT"
}

@test "a snapshot has the stack of the whole trace, and --time changes no stack or span" {
	local time
	stack() { ptk-decode --stacks "$@" t.ptk | ptk-symbolize | records sample 11-; }
	ulimit -c 0
	exits 139 capture --snapshot --buffer 256K -- deaths moved
	stack >saved
	contains "$(<saved)" 'deaths!call_on+0x5;deaths!move_frame+'
	exits 139 capture -- deaths moved
	stack | diff saved -
	time=$(ptk-decode --stacks t.ptk | records sample 2)
	stack --time "$time," | diff saved -
	ptk-decode --spans --function '!main$' t.ptk | records span >main
	equal "$(wc -l <main)" 1
	ptk-decode --spans --function '!main$' --time "$(cut -f 2 main)," t.ptk | records span | diff main -
}

@test "two deadlocked threads keep their stacks while a third spins" {
	local stacks take
	start --snapshot --buffer 256K -- deaths deadlock
	# Both have stopped, and the ring has turned over hundreds of times since.
	stuck() {
		read -r -u "$from"
		ptk-mark --snapshot -p "$capturer"
		ptk-decode --stacks t.ptk 2>/dev/null | ptk-symbolize 2>/dev/null >stacks || true
		[ "$(grep at=snapshot stacks | tail -n 3 | grep -c 'syscall=futex.*mutex_lock.*take_both')" = 2 ]
	}
	read -r -u "$from"
	eventually stuck
	stuck
	# The signal goes to a thread that has no trace left, if the kernel obliges.
	kill "$(grep syscall=futex stacks | tail -n 1 | cut -f 5)"
	finish 143
	run -0 ptk-report t.ptk
	stacks=$(sed -n '/^snapshot at/,/^SIGTERM/p' <<<"$output")
	take="take_both $(line_of deadlock)"
	equal "$(output=$stacks frames futex | sed 's/_first .*//' | xargs)" "$take left $take right"
	equal "$(grep -c '!_*pthread_mutex_lock' <<<"$stacks")" 2
	contains "$(output=$stacks frames . | cut -d' ' -f1 | xargs)" 'spin choose main'
}

@test "a run that ends well gets its status and its tables, and each pipeline is true" {
	local pipeline
	exits 7 ptk-capture --backend software -o "it's.ptk" -- sh -c 'sleep 0.05; exit 7'
	run -0 --separate-stderr ptk-report "it's.ptk"
	contains "$output" 'The command exited with status 7.'
	contains "$output" 'Hottest functions'
	contains "$output" '== The slowest calls =='
	lacks "$output" 'stacks'
	equal "$(grep -c '^\$ ' <<<"$output")" 3
	while read -r pipeline; do
		contains "$output" "$pipeline"$'\n'"$(sh -c "${pipeline#$ }" 2>/dev/null)"
	done < <(grep '^\$ ' <<<"$output")
}

@test "with switches, a sleep shows among the waits" {
	need_way timer
	capture --switches -- sleep 0.2
	run -0 ptk-report t.ptk
	contains "${output#*== The slowest calls, and waits ==}" clock_nanosleep
}

@test "of a long run, the slowest calls are those of functions that are called less" {
	gcc -Og -g -fno-inline -o a+b "$SOURCE/examples/collatz.c"
	capture -- ./a+b
	run -0 ptk-report t.ptk
	contains "$output" 'so these are of a few functions'
	contains "$output" 'in call 6171 of a+b!count_steps'
	lacks "${output#*The slowest calls}" '!next'
}

@test "samples, and a perf.data" {
	ptk-export -o perf.data "$SOURCE/formats/container/stacks.ptk"
	run -0 ptk-report "$SOURCE/formats/container/stacks.ptk"
	contains "$output" '== Samples =='
	contains "$output" ' tiny!'
	run -0 ptk-report perf.data
	contains "$output" 'The recording does not say.'
	contains "$output" '== Samples =='
	run -0 ptk-report "$SOURCE/formats/container/pebs.ptk"
	contains "$output" '== Slow loads =='
}

@test "SIGKILL is known from the wait status" {
	start -- sh -c 'echo $$; read -r _'
	read -r -u "$from" pid
	kill -KILL "$pid"
	finish 137
	run -0 ptk-report t.ptk
	contains "$output" 'SIGKILL killed the command. Only its wait status was recorded'
	contains "$output" ', as it ended'
}

@test "with Intel PT, through the kernel double, the wait status leads to the last stacks" {
	ulimit -c 0
	exits 139 capture -- deaths null
	load double/machine
	machine skylake
	# shellcheck disable=SC2016 # the inner shell's pid
	DOUBLE_PLAY=$PWD/t.ptk exits 139 "$DOUBLE/ptk-capture" -o pt.ptk -- sh -c 'kill -SEGV $$'
	run -0 ptk-report pt.ptk
	contains "$output" 'SIGSEGV killed the command. Only its wait status was recorded'
	equal "$(frames . | cut -d' ' -f1 | xargs)" 'call_null choose main'
}

@test "bad input" {
	run -1 ptk-report absent.ptk
	contains "$output" 'absent.ptk: cannot open: No such file'
	run -2 ptk-report - <"$SOURCE/formats/container/flow.ptk"
	contains "$output" 'name a file'
	run -3 ptk-report "$SOURCE/formats/container/invalid/no-end.ptk"
	contains "${output#*What is missing}" 'is cut short'
}
