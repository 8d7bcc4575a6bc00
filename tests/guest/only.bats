#!/usr/bin/env bats
# --only on the kernel's address filters. The judge is the program's own count.

load common

# strays MODULE: the branches in "lines" that start in another module.
strays() {
	awk -F'\t' -v module="$1" '$1 == "branch" && $6 != "enter" && index($8, module) != 1' lines |
		wc -l
}

# same_callbacks NAME [FILE]: each process has as many callbacks in the map as
# it has said in FILE, with no gap and nothing from outside the program.
same_callbacks() {
	decode "$1"
	counted=$(sed -n 's/^compared //p' "$RESULTS/${2:-$1.log}" | sort -n | xargs)
	[ -n "$counted" ]
	equal "$(ptk-callback-map <lines | awk -F'\t' '
		$1 == "entry" && $6 == "callback" && $10 == "callbacks!compare+0x0" { n[$4]++ }
		END { for (pid in n) print n[pid] }' | sort -n | xargs)" "$counted"
	equal "$(strays callbacks) $(gaps)" '0 '
}

@test "the callback map has the program's own counts: for a command" {
	same_callbacks command
	same_callbacks function
	same_callbacks per-thread
}

@test "in a pipeline, also for grandchildren and for an ordinary user" {
	same_callbacks pipeline
	same_callbacks grandchildren
	same_callbacks user-only
	decode turns
	equal "$(calls leaf) $(strays relay) $(gaps)" '2000 0 '
}

@test "with -p" {
	same_callbacks attach attach.out
}

@test "on overlayfs" {
	same_callbacks overlay
	decode overlay-library
	equal "$(calls leaf) $(strays libwork) $(gaps)" '1000 0 '
}

@test "a library that is loaded later is traced whole, in every thread, and alone" {
	for name in library lld; do
		decode $name
		equal "$name $(calls leaf) $(strays libwork) $(gaps)" "$name 1000 0 "
		grep -q $'\tenter\t.*!_init+0x0$' lines
	done
}

@test "a real library is traced from its first instruction to its last" {
	decode sqlite
	equal "$(said sqlite) $(strays libsqlite3) $(gaps)" '1275 0 '
	ptk-callback-map <lines | records entry 6,10 >entries
	equal "$(grep -c $'^callback\t.*!sqlite3_open_v2+0x0' entries)" 1
	equal "$(grep -c $'^callback\t.*!sqlite3_close+0x0' entries)" 1
}

@test "with -p, what runs before its filter is set is reported" {
	decode attach-library
	equal "$(calls leaf) $(strays libwork) $(gaps)" '1000 0 lost'
	contains "$(records gap 11 <lines)" 'libwork-lld.so ran untraced for up to'
	decode attach-child
	contains "$(records gap 11 <lines)" 'ran untraced for up to'
}

@test "too few filters, and a module that is never loaded, are reported" {
	decode too-many
	contains "$(said too-many)" '--only needs 3 address filters'
	contains "$(records gap 11 <lines)" 'some code of --only is not traced'
	decode never
	contains "$(said never)" '--only libnever: that module was never loaded'
	equal "$(records branch <lines)" ''
}

@test "signals, job control and the exit status reach a command that is held" {
	ended signals 143
	equal "$(said signals)" caught
	ptk-decode "$RESULTS/signals.ptk" | ptk-symbolize >lines
	equal "$(calls leaf) $(gaps)" '1000 '
}

@test "the command goes on when the recorder is killed" {
	ended killed 137
	[ -e "$RESULTS/survived" ]
}

@test "other modules are embedded without their code, and still have names" {
	decode command
	grep -q $'\tlibc.so.6!qsort' lines
	[ $((3 * $(stat -c %s "$RESULTS/command.ptk"))) -lt "$(stat -c %s "$RESULTS/plain.ptk")" ]
}
