#!/usr/bin/env bats
# Live use: a time limit, and Ctrl-C in a pipeline.
# shellcheck disable=SC2030,SC2031 # teardown reads $capturer in the same shell

load capture

# A command that says when it runs, and when it is told to end. It starts no
# child, since bash ignores a SIGINT that comes while a child ends normally.
export FOREVER='trap ": >ended; exit 9" TERM; : >running; while :; do :; done'

@test "--duration ends the recording whole, and then the command" {
	run -0 capture --duration 1s bash -c 'echo $$ >pid; exec sleep 600'
	lacks "$output" 'running'
	run -0 ptk-decode --edges t.ptk
	contains "$output" $'#end\t0'
	[ ! -s pid ] || run -1 kill -0 "$(cat pid)"
	exits 7 capture --duration 600s sh -c 'exit 7'
	run -2 capture --duration 0 true
	contains "$output" '--duration takes 1ms or more'
}

@test "--duration leaves a process that was attached to running" {
	need_way timer
	bash -c "$FOREVER" 3>&- &
	capturer=$!
	eventually test -e running
	ptk-capture --sample cpu-clock -o t.ptk --duration 300ms -p $capturer
	kill -0 $capturer
	[ ! -e ended ]
	ptk-decode t.ptk >lines
}

@test "Ctrl-C on a live pipeline prints the table" {
	need script
	# shellcheck disable=SC2016 # the inner shell expands it
	{
		eventually test -e running
		printf '\003'
		eventually test -s table
	} | SHELL=$BASH env --default-signal=INT script -qec '
		ptk-capture --backend software -o - bash -c "$FOREVER" | ptk-decode --edges |
			ptk-symbolize | ptk-stat >table' /dev/null >terminal || true
	contains "$(cat table)" 'bash!'
	lacks "$(cat table terminal)" 'partial'
}

@test "a filter dies of the signal after its input ends, or of a second one at once" {
	# Whether it has a handler for SIGINT, which is bit 1.
	catches() {
		[[ $(cat "/proc/$capturer/comm") = ptk-stat ]] &&
			(((0x$(awk '$1 == "SigCgt:" { print $2 }' "/proc/$capturer/status") >> 1 & 1) == $1))
	}
	interrupted() {
		env --default-signal=INT ptk-stat <in >table 3>&- &
		capturer=$!
		exec {to}>in
		eventually catches 1
		kill -INT $capturer
		eventually catches 0
	}
	mkfifo in
	interrupted
	cat "$SOURCE/formats/lines/valid/plain.txt" >&"$to"
	finish 130
	ptk-stat <"$SOURCE/formats/lines/valid/plain.txt" | cmp - table

	interrupted
	kill -INT $capturer
	exits 130 wait $capturer
	capturer=
}
