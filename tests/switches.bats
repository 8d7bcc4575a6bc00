#!/usr/bin/env bats
# Time off the CPU: switches, the waits of calls, and tracepoints.

load capture

setup_file() {
	common_setup
	compile waiter waiter.c
}

# tag KEY: its value in each line on stdin.
tag() {
	sed -n "s/.*\t$1=\([^\t]*\).*/\1/p"
}

need_tracepoints() {
	need_way kernel
	[ -r /sys/kernel/tracing/events/sched/sched_switch/id ] || skip "tracefs cannot be read"
}

@test "a call that sleeps shows the wait, by its system call, in spans and the timeline" {
	need_way timer
	need jq
	for timing in coarse fine; do
		capture --switches --timing $timing waiter >took
		ptk-decode --spans t.ptk | ptk-symbolize >spans
		equal "$(records gap <spans)" ""
		off=$(grep $'\twaiter!sleeps+0x0\t' spans | tag off)
		# The timer starts a moment before the thread leaves the CPU.
		((off > 45000000 && off < $(cat took)))
		wait=$(grep 'switch-in.*syscall=clock_nanosleep' spans | tag off | paste -sd+)
		((wait > 45000000 && wait <= off))
		# No call waits for longer than it lasts.
		records span <spans | sed -n 's/.*\tdur=\([0-9]*\)\toff=\([0-9]*\).*/\1 \2/p' |
			awk '$2 > $1 { exit 1 } END { exit !NR }'
	done
	ptk-render --to timeline spans | jq -r '.traceEvents[] | select(.cat == "wait") |
		"\(.name) \(.dur * 1000 | round)"' >waits
	grep 'switch-in.*syscall=clock_nanosleep' spans | grep -v preempted | tag off |
		diff - <(sed -n 's/^clock_nanosleep //p' waits)

	ptk-decode --spans -j 1 t.ptk | cmp - <(ptk-decode --spans -j 3 t.ptk)
	ptk-decode --spans --within '!computes$' t.ptk >within
	lacks "$(cat within)" clock_nanosleep
	for shard in 1 2; do ptk-decode --shard $shard/2 t.ptk; done | grep -c switch-out >parts
	equal "$(cat parts)" "$(grep -c switch-out spans)"
}

@test "without switches a span has no off=" {
	capture waiter
	ptk-decode --spans t.ptk >spans
	run -1 grep -E 'off=|switch-' spans
	run -2 ptk-capture --switches --count true
	contains "$output" '--switches needs --flow or --sample'
}

@test "the switches are those that perf reads, with samples and in perf's own file" {
	need_perf_record
	ptk-capture --sample cpu-clock --switches -o t.ptk waiter
	ptk-export -o ours.data t.ptk
	perf record -q -N -B --no-bpf-event --switch-events -e cpu-clock:u -o theirs.data waiter
	for file in ours.data theirs.data; do
		perf script -f -i $file --ns --show-switch-events -F tid,time |
			awk '/SWITCH/ { print $2 $1, tolower($4), $5 == "preempt" }' | sort >expected
		grep -q 'out 0' expected
		ptk-decode $file | awk -F'\t' '$6 ~ /^switch-/ {
			print $2 ":" $5, substr($6, 8), $6 == "switch-out" && /preempted=1/ }' | sort | diff expected -
	done
}

@test "a tracepoint is sampled by name, with the fields that perf shows" {
	need_tracepoints
	need perf
	ptk-capture --sample sched:sched_switch -o t.ptk waiter
	ptk-export -o t.data t.ptk
	perf script -f -i t.data -F trace | grep -oE '(prev|next)_(pid|prio)=[-0-9]+' >expected
	[ -s expected ]
	ptk-decode t.ptk | records sample >samples
	grep -oE '(prev|next)_(pid|prio)=[-0-9]+' samples | diff expected -
	grep $'\tsched:sched_switch\t.*\tprev_comm=waiter\t.*\tprev_state=1\t' samples
}

@test "a field keeps clear of the sample's own tags, and may be a string of any length" {
	need_tracepoints
	ptk-capture --sample sched:sched_process_exec --sample sched:sched_process_exit \
		-o t.ptk sh -c 'waiter; :'
	ptk-decode t.ptk | records sample >samples
	tag filename <samples | grep -Fx "$BATS_FILE_TMPDIR/waiter"
	equal "$(tag field_comm <samples | xargs)" 'waiter sh'
}

@test "a tracepoint that is mistyped gets the nearest names" {
	need_tracepoints
	run -125 ptk-capture --sample sched:sched_swich -o t.ptk true
	contains "$output" 'no such tracepoint; did you mean sched:sched_switch'
}
