#!/usr/bin/env bats
# Signals, system calls and exit statuses beside Intel PT, from the kernel's
# tracepoints. Also the stacks of threads that a snapshot's ring has lost. The
# judge is what programs/dies.c and programs/deadlock.c are written to do.

load common

# read_back NAME STATUS [OPTION...]: turns that recording into the file "lines".
read_back() {
	ended "$1" "$2"
	ptk-decode "${@:3}" "$RESULTS/$1.ptk" | ptk-symbolize >lines
}

# tasks WHAT: the lines of that kind of task record.
tasks() {
	awk -F'\t' -v what="$1" '$1 == "task" && $6 == what' lines
}

# frames HEADING: the program's functions in that stack of the report in output.
frames() {
	awk -v heading="$1" '/^thread / { here = $0 ~ heading } /^$/ { here = 0 }
		here && /^  #.*dies\.c:/ { sub(/.*!/, "", $2); sub(/\+.*/, "", $2); print $2 }' <<<"$output" | xargs
}

@test "a fault in a second thread has its signal, thread, address and callers" {
	for name in fault fault-snapshot; do
		read_back $name 139
		tid=$(said $name | grep -xE '[0-9]+')
		fatal=$(tasks signal | grep fatal=1)
		equal "$(cut -f5 <<<"$fatal")" "$tid"
		contains "$fatal" 'dies!store+'
		contains "$fatal" 0x1234
		contains "$fatal" $'signal=SIGSEGV\tcode=SEGV_MAPERR'
		equal "$(tasks exit | grep -c signal=SIGSEGV)" 2
		run -0 ptk-report "$RESULTS/$name.ptk"
		contains "$output" "SIGSEGV (SEGV_MAPERR) killed thread $tid (dies)"
		equal "$(frames 'which got')" 'store prepare second'
		read_back $name 139 --stacks
		contains "$(grep at=signal lines | grep -v signal=SIGSEGV)" syscall=futex
	done
}

@test "system calls have their names, also where one instruction makes several" {
	for name in fault fault-snapshot; do
		read_back $name 139
		equal "$(grep ^branch lines | grep -oE 'syscall=get(ppid|pgrp|egid)' | cut -d= -f2 | xargs)" \
			"$(yes getppid getpgrp getegid | head -n 100 | xargs)"
		equal "$(awk -F'\t' '$1 == "branch" && $6 == "syscall" && !/syscall=/' lines)" ''
	done
}

@test "calls whose tracepoints were lost have no name, and never a wrong one" {
	read_back many 7
	contains "$(said many)" 'some calls have no name'
	# For each process: its calls of syscall(3), and whether all have a name.
	equal "$(awk -F'\t' 'BEGIN { split("getppid getpgrp getegid", names, " ") }
		$1 == "branch" && $6 == "syscall" && $8 ~ /^libc.so.6!syscall\+/ {
			wanted = "syscall=" names[made[$4]++ % 3 + 1]
			if ($NF !~ /^syscall=/) unnamed[$4] = 1; else if ($NF != wanted) print "wrong"
		}
		END { for (pid in made) print made[pid] ":" (pid in unnamed ? "some" : "all") }' lines |
		sort -n | xargs)" '300:all 9000:some'
}

@test "handled signals, and the endings of threads and children" {
	read_back children 3
	equal "$(tasks signal | grep comm=dies | grep -oE 'signal=\w+|fatal' | xargs)" \
		'signal=SIGUSR1 signal=SIGABRT fatal signal=SIGUSR1 signal=SIGUSR1'
	# The kernel does not tell of SIGTERM, so one exit has neither tag.
	equal "$(tasks exit | grep -oE '(signal|status)=\w+' | xargs)" \
		'status=0 signal=SIGABRT status=0 status=0 status=7 status=3'
}

@test "the wait status tells of a signal that the kernel does not report" {
	read_back term 143
	contains "$(tasks exit | tail -n1)" signal=SIGTERM
	run -0 ptk-report "$RESULTS/term.ptk"
	contains "$output" 'SIGTERM killed the command. Only its wait status'
	equal "$(frames '' | grep -o 'main$')" main
}

@test "without tracefs or the permission, the file says what is missing" {
	for name in unmounted forbidden; do
		read_back $name 139
		equal "$(tasks signal)" ''
		contains "$(tasks exit | tail -n1)" signal=SIGSEGV
		contains "$(ptk-info "$RESULTS/$name.ptk")" 'signals and system calls were not recorded'
		contains "$(ptk-report "$RESULTS/$name.ptk")" 'SIGSEGV killed the command. Only its wait status'
	done
	ptk-cut --redact -o redacted.ptk "$RESULTS/forbidden.ptk"
	contains "$(ptk-report redacted.ptk)" 'SIGSEGV killed the command'
	lacks "$(ptk-info "$RESULTS/fault.ptk")" no-thread-events
}

# blocked AT: for each thread in "lines" that then waits for a lock, the frames
# in deadlock.c and any cause that cuts them short.
blocked() {
	awk -F'\t' -v at="\tat=$1\t" '$6 == "stack" && index($0, at) && /\tsyscall=futex/ && !seen[$5]++' lines |
		grep -oP 'pthread_mutex_lock(?=[^\t]*;)|deadlock!\K\w+|cut=\w+' | xargs
}

@test "deadlocked threads have their stacks after the ring has lost them" {
	whole='pthread_mutex_lock take_second forward pthread_mutex_lock take_first backward'
	read_back deadlock 134 --stacks
	equal "$(blocked snapshot)" "$whole"
	equal "$(blocked signal)" "$whole"
	read_back deadlock-abort 134 --stacks
	equal "$(blocked signal)" "$whole"
	ptk-cut --minimal -o minimal.ptk "$RESULTS/deadlock-abort.ptk"
	ptk-decode --stacks minimal.ptk | ptk-symbolize >lines
	equal "$(blocked signal)" "$whole"
	read_back deadlock-abort 134 --calls
	equal "$(calls take_second)" 0
}

@test "without RBP from a tracepoint, a stack ends at the first frame that needs it" {
	cut='pthread_mutex_lock take_second cut=trace pthread_mutex_lock take_first backward'
	read_back deadlock-attach 0 --stacks
	equal "$(blocked snapshot)" "$cut"
	read_back deadlock-user 134 --stacks
	equal "$(blocked exit | xargs -n1 | sort)" "$(xargs -n1 <<<"$cut" | sort)"
}

@test "a thread that moves to a CPU whose ring is overwritten has a gap there" {
	read_back deadlock-abort 134
	equal "$(grep 'this thread moved' lines | cut -f3,5 | sort -u | cut -f1 | xargs)" '1 1 1'
}
