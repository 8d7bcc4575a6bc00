#!/usr/bin/env bats
# ptk-capture's hardware back end on this machine's kernel, with the events
# that need no PMU.

load common

setup_file() {
	common_setup
	compile workers workers.c -fomit-frame-pointer
	compile spin spin.c -fomit-frame-pointer
	compile spin-fp spin.c -O1 -fno-omit-frame-pointer
	export PATH=$PWD:$PATH
}

setup() {
	common_setup
	need_way timer
}

teardown() {
	[ -z "${target:-}" ] || kill "$target" 2>/dev/null || true
	[ -z "${outside:-}" ] || rm -rf "$outside"
}

samples() {
	ptk-decode "${2:-t.ptk}" | ptk-symbolize | records sample "$1"
}

# percent PATTERN: the share of the lines on stdin that match.
percent() {
	awk -v pattern="$1" '$0 ~ pattern { n++ } END { print int(100 * n / NR) }'
}

# at_least ACTUAL LEAST
at_least() {
	[ "$1" -ge "$2" ] || fail "expected at least $2, got $1"
}

# has_samples [MORE-THAN]
has_samples() {
	[ "$({ ptk-decode t.ptk 2>/dev/null || true; } | grep -c '^sample')" -gt "${1:-200}" ]
}

has_threads() {
	local threads=(/proc/"$target"/task/*)
	[ ${#threads[@]} = 3 ]
}

# Runs a command as nobody if we are root, from a directory that nobody can use.
unprivileged() {
	if [ "$(id -u)" = 0 ]; then
		setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=-all \
			env XDG_RUNTIME_DIR="$outside" "$@"
	else
		"$@"
	fi
}

go_outside() {
	local level
	level=$(cat /proc/sys/kernel/perf_event_paranoid)
	[ "$level" = 2 ] || skip "perf_event_paranoid is $level, not the usual 2"
	outside=$(mktemp -d /tmp/ptk-test.XXXXXX)
	cp "$BUILD"/cmd/ptk-{capture,probe} "$BATS_FILE_TMPDIR/spin" "$outside"
	[ "$(id -u)" != 0 ] || chown 65534 "$outside"
	cd "$outside" || return
	need_way timer unprivileged ./ptk-probe
}

@test "without frame pointers, 97% of DWARF chains reach main" {
	ptk-capture -o t.ptk --sample cpu-clock --chain dwarf -- spin 400
	samples 11- >chains
	at_least "$(wc -l <chains)" 800
	at_least "$(percent 'chain=.*spin!main\\+' <chains)" 97
	"$BUILD/tests/double/audit" t.ptk
}

@test "frame pointers give the callers" {
	ptk-capture -o t.ptk --sample cpu-clock:u --chain fp -- spin-fp 200
	samples 8,11- | grep '^spin-fp!hot' >chains
	at_least "$(percent 'spin-fp!descend.*spin-fp!main' <chains)" 97
}

@test "kernel frames have names" {
	need_way kernel
	[[ $(head -n1 /proc/kallsyms) == *[1-9a-f]*' '?' '* ]] || skip "kallsyms hides addresses"
	ptk-capture -o t.ptk --sample cpu-clock --chain fp -- \
		dd if=/dev/zero of=/dev/null bs=4k count=300000 status=none
	samples 8,11- | grep '^\[kernel' >kernel
	at_least "$(percent '^\\[kernel[^!\t]*\\]![a-zA-Z_]' <kernel)" 99
	at_least "$(percent '\\[kernel\\]!(vfs|ksys)_(read|write)\\+' <kernel)" 10
}

@test "a process's exit is no loss" {
	for _ in 1 2 3; do
		ptk-capture -o t.ptk --force --sample cpu-clock -c 50000 -- spin 100
		equal "$(ptk-decode t.ptk | records gap)" ''
	done
}

@test "threads and children are followed" {
	ptk-capture -o t.ptk --sample cpu-clock:u -- workers 20000
	samples 4,5,8 | grep 'workers!compare' >hits
	equal "$(cut -f1 hits | sort -u | wc -l)" 2
	equal "$(cut -f2 hits | sort -u | wc -l)" 4
}

@test "-p samples every thread, and Ctrl-C leaves a whole file" {
	workers 1000000000 >/dev/null 3>&- &
	target=$!
	eventually has_threads
	xargs kill <"/proc/$target/task/$target/children"
	env --default-signal=INT ptk-capture -o t.ptk --sample cpu-clock:u -p "$target" 3>&- &
	eventually has_samples
	kill -INT $!
	wait $!
	kill -0 "$target"
	ptk-info --verify t.ptk >/dev/null
	samples 5,8,11 >hits
	equal "$(grep 'workers!compare.*comm=workers' hits | cut -f1 | sort -u | wc -l)" 3
	equal "$(percent '\t\\?' <hits)" 0
}

@test "-p ends with its process, and names one that is not there" {
	spin 600 3>&- &
	ptk-capture -o t.ptk --sample cpu-clock --count=task-clock -p $!
	wait $!
	ptk-info --verify t.ptk >/dev/null
	run -125 ptk-capture -o none.ptk --sample cpu-clock -p $!
	equal "$output" "ptk-capture: cannot attach: there is no process $!"
	[ ! -e none.ptk ]
}

@test "Ctrl-C ends the command, and leaves a whole file" {
	env --default-signal=INT ptk-capture -o t.ptk --sample cpu-clock -- spin 60000 3>&- &
	target=$!
	eventually has_samples
	kill -INT $!
	exits 130 wait $!
	ptk-info --verify t.ptk >/dev/null
}

@test "after kill -9 the samples read back, with status 3" {
	# shellcheck disable=SC2016 # the inner shell expands it
	ptk-capture -o t.ptk --sample cpu-clock:u -- sh -c 'echo $$ >pid; exec spin 60000' 3>&- &
	eventually has_samples
	target=$(cat pid)
	kill -9 $!
	exits 137 wait $!
	run -3 --separate-stderr ptk-decode t.ptk
	at_least "$(ptk-symbolize <<<"$output" 2>/dev/null | grep -c 'spin!hot')" 50
}

@test "a file size limit is an error, and what was written reads back" {
	local status=0
	# A busy second's chunk can pass the limit alone, so a small one goes first.
	mkfifo go
	(ulimit -f 100 && exec ptk-capture -o t.ptk --embed none --sample cpu-clock:u --chain dwarf -- \
		sh -c 'spin 10; read -r _ <go; exec spin 2000') 2>errors 3>&- &
	target=$!
	eventually has_samples 0
	echo >go
	wait "$target" || status=$?
	target=
	equal "$status" 125
	contains "$(<errors)" "t.ptk: cannot write: File too large"
	run -3 --separate-stderr ptk-decode t.ptk
	contains "$output" $'\nsample\t'
}

@test "the command's streams and status pass through, also to a live pipe" {
	run -7 ptk-capture -o t.ptk --sample cpu-clock:u -- sh -c 'cat; exit 7' <<<hello
	equal "$output" hello
	ptk-capture -o - --sample cpu-clock:u -- spin 200 | ptk-decode | ptk-symbolize >lines
	at_least "$(records sample 8 <lines | percent '^spin!(hot|warm)')" 50
}

@test "names survive the binary, with or without a build-id" {
	compile with spin.c
	compile without spin.c -Wl,--build-id=none
	ptk-capture -o t.ptk --sample cpu-clock:u -- sh -c './with 100; ./without 100'
	rm with without
	equal "$(samples 8 | grep -o '^with.*!hot' | sort -u | xargs)" 'with!hot without!hot'
}

@test "a perf map names generated code" {
	run -0 ptk-capture -o t.ptk --sample cpu-clock:u -- workers 300000000 jit
	rm "$output"
	at_least "$(samples 8 | percent '^\\[jit\\]!generated loop')" 90
}

@test "a program in another mount namespace is embedded from its own root" {
	unshare -rm true 2>/dev/null || skip "no user namespaces"
	mkdir private
	ptk-capture -o t.ptk --sample cpu-clock:u -- unshare -rm sh -c \
		"mount -t tmpfs none private && cp '$BATS_FILE_TMPDIR/spin' private/inner && private/inner 300"
	[ ! -e private/inner ]
	at_least "$(samples 8 | percent '^inner!(hot|warm)')" 50
}

@test "several events share a file, and a fixed period counts events" {
	ptk-capture -o t.ptk --sample page-faults:u --count=page-faults:u -c 2 -- spin 1
	ptk-decode t.ptk >lines
	faults=$(records counter 11 <lines | cut -d= -f2)
	at_least "$(records sample <lines | wc -l)" $((faults / 2 - $(nproc)))
	at_least $((faults / 2)) "$(records sample <lines | wc -l)"
	equal "$(records sample 10,11- <lines | percent '^[^-].*period=2')" 100
	ptk-capture -o 2.ptk --sample cpu-clock:u --sample task-clock:u -- spin 50
	equal "$(samples 6 2.ptk | sort -u | xargs)" 'cpu-clock:u task-clock:u'
}

@test "counters add up to the CPU time, a row an interval" {
	ptk-capture -o t.ptk --count --interval 100ms -- spin 400
	ptk-decode t.ptk | records counter 6,11 >readings
	at_least "$(grep -c '^task-clock' readings)" 4
	at_least "$(awk -F= '/^task-clock/ { ns += $2 } END { print int(ns / 1e6) }' readings)" 380
	equal "$(cut -f1 readings | sort -u | grep -vc /)" 10
}

@test "an ordinary user samples user mode, and is told so" {
	go_outside
	run -0 unprivileged ./ptk-capture -o t.ptk --sample cpu-clock --chain dwarf -- ./spin 200
	contains "$output" 'sampling user mode only'
	contains "$(ptk-info t.ptk)" 'sampling user mode only'
	at_least "$(samples 11- | percent 'spin!main\\+')" 97
	run -125 unprivileged ./ptk-capture -o k.ptk --sample cpu-clock:k -- ./spin 1
	contains "$output" 'kernel.perf_event_paranoid is 2'
}

@test "an ordinary user's context switches are unknown, not 0" {
	go_outside
	unprivileged ./ptk-capture -o t.ptk --count -- sleep 0.01
	ptk-decode t.ptk | records counter 6,11- >readings
	grep -q $'^context-switches\tvalue=-\t.*perf_event_paranoid is 2' readings
	grep -q $'^page-faults\tvalue=[1-9]' readings
}

@test "rings shrink to the limit on locked memory" {
	go_outside
	unprivileged bash -c 'ulimit -l 0
		./ptk-capture -o t.ptk --sample cpu-clock:u --chain dwarf -F 500 -- ./spin 100'
	at_least "$(samples 1 | wc -l)" 20
}

@test "a mark falls between the samples before it and after it" {
	ptk-capture -o t.ptk --sample cpu-clock:u -- sh -c 'spin 50; ptk-mark half; spin-fp 50'
	equal "$(ptk-decode t.ptk | grep -E '^(sample|mark)' | grep -oE 'comm=spin.*|text=half' |
		cut -f1 | uniq | xargs)" 'comm=spin text=half comm=spin-fp'
}

@test "a wrong name or rate is explained, and no file is made" {
	run -125 ptk-capture -o t.ptk --sample cpu-clok true
	equal "$output" "ptk-capture: cpu-clok: there is no event 'cpu-clok' on this machine; did you mean cpu-clock?"
	run -125 ptk-capture -o t.ptk --count=task-clock,page-fault true
	contains "$output" 'did you mean page-faults'
	run -125 ptk-capture -o t.ptk --sample cpu-clock:x true
	contains "$output" "'x' is no modifier"
	run -125 ptk-capture -o t.ptk --sample cpu-clock -F 2000000000 true
	contains "$output" 'kernel.perf_event_max_sample_rate'
	[ ! -e t.ptk ]
}

@test "hardware that is absent here gets a cause and a remedy" {
	! machine_has counters || skip "this machine has counters"
	for option in --sample=instructions --sample=mem-loads --sample=cpu/event=1/ \
		--count=cycles '--sample=cycles --lbr' --backend=hardware; do
		# shellcheck disable=SC2086 # some are two words
		run -125 ptk-capture -o t.ptk $option true
		[[ $output == 'ptk-capture: cannot '*': '*'. Remedy: '* ]] || fail "$output"
	done
	run -0 ptk-capture -o t.ptk --sample cycles:upp -- spin 20
	contains "$output" 'sampling cpu-clock instead of cycles:upp: '
	equal "$(samples 6 | sort -u)" cpu-clock:u
}

@test "the breakpoint behind --trigger fires on each call" {
	[ -d /sys/bus/event_source/devices/breakpoint ] || skip "the kernel has no breakpoints"
	run -0 "$BUILD/tests/unit/trigger"
	equal "$output" 7
}
