#!/usr/bin/env bats
# The software back end follows threads, processes and changing code.
# shellcheck disable=SC2154 # run and start set variables

load capture

setup_file() {
	common_setup
	compile_life
}

# The instructions of generated code that tell its versions apart.
generated() {
	awk -F'\t' '$1 == "insn" && $8 ~ /^\[jit\]/ && $6 ~ /^(not|neg)$/ { print $6 }' lines | xargs
}

VERSIONS='not not not neg neg neg not not not'

@test "threads each have all of their own calls" {
	capture life threads
	decode
	equal "$(calls work)" '100001 100002 100003'
	equal "$(records task 6 <lines | sort | uniq -c | xargs)" '1 exec 4 exit 3 fork'
}

@test "threads' names are recorded, whoever sets them" {
	capture life names
	decode
	equal "$(awk -F'\t' '$6 == "name" { print $4 == $5, $11 }' lines | xargs)" \
		'0 comm=other 1 comm=self'
}

@test "fork, exec, a failed exec and posix_spawn" {
	capture "$BATS_FILE_TMPDIR/life" family
	decode
	equal "$(calls work)" '3 11 12'
	equal "$(records task 6 <lines | sort | uniq -c | xargs)" '3 exec 3 exit 2 fork'
}

@test "exec by a thread that is not the first" {
	capture "$BATS_FILE_TMPDIR/life" exec_in_thread
	decode
	equal "$(calls work)" 7
}

@test "a program that runs itself again through /proc" {
	capture life exec_as /proc/self/exe again count 6
	decode
	equal "$(calls work)" 6
}

@test "a script's pipeline" {
	printf '#!/bin/sh\nlife count 2 | life count 4\n' >script
	chmod +x script
	capture ./script
	decode
	equal "$(calls work)" '2 4'
}

@test "a fatal signal: the trace ends at the faulting instruction" {
	ulimit -c 0
	run -139 --separate-stderr capture life crash 10
	equal "${#stderr_lines[@]}" 1
	decode --insns
	equal "$(records insn 6 <lines | tail -1)" nop
	decode
	contains "$(records branch 6,8 <lines | tail -1)" "$(row int 'life!doomed+')"
}

@test "a timer's signals break in anywhere, and no call is lost" {
	capture life timer >counts
	decode
	equal "$(calls work) $(awk -F'\t' '$10 == "life!on_tick+0x0"' lines | grep -c enter)" \
		"$(cat counts)"
}

@test "libraries that reuse one address keep their own names" {
	capture life plugins "$BATS_FILE_TMPDIR"/{one,two,one}.so >addresses
	equal "$(sort -u addresses | wc -l)" 1
	decode
	equal "$(calls work_one) $(calls work_two)" '4 2'
}

@test "a library that is overwritten and deleted is stored as it ran" {
	capture life overwrite "$BATS_FILE_TMPDIR"/{one,two}.so
	[ ! -e same.so ]
	decode
	equal "$(calls work_one) $(calls work_two)" '1 2'
}

@test "static, static PIE and non-PIE programs" {
	for flag in -static -static-pie -no-pie; do
		compile built capture-life.c "$flag"
		capture ./built family
		decode
		equal "$(calls work)" '3 11 12'
	done
}

@test "generated code, rewritten and changed back" {
	capture life jit
	decode --insns
	equal "$(generated)" "$VERSIONS"
}

@test "generated code that is written through another mapping" {
	capture life jit_mapped_twice
	decode --insns
	equal "$(generated)" "$VERSIONS"
}

@test "a program that patches itself keeps the names of the rest" {
	capture life patch
	decode --insns
	equal "$(generated)" "$VERSIONS"
	decode
	equal "$(calls work)" 2
}

@test "the vsyscall page" {
	capture life vsyscall
	decode
	equal "$(calls work)" 2
}

@test "a program that closes every descriptor is still traced" {
	capture "$BATS_FILE_TMPDIR/life" close_all
	decode
	equal "$(calls work)" 11
}

@test "a child that Valgrind cannot run runs untraced, with a gap" {
	cp "$BATS_FILE_TMPDIR/life" privileged
	chmod u+s privileged
	run -0 capture sh -c './privileged echo; life count 3'
	contains "$output" './privileged runs untraced'
	grep -qx ./privileged <<<"$output"
	ptk-decode t.ptk | ptk-symbolize >lines
	contains "$(records gap <lines)" './privileged runs untraced'
	equal "$(calls work)" 3
}

@test "SIGKILL in running code is a gap, in a whole file" {
	start sh -c 'echo $$; exec life spin'
	read -r -u "$from" pid
	read -r -u "$from"
	has_work() { ptk-decode --edges t.ptk 2>/dev/null | ptk-symbolize | grep -c 'life!work' || true; }
	spins() { [ "$(has_work)" != 0 ]; }
	eventually spins
	kill -KILL "$pid"
	finish 137
	ptk-info --verify t.ptk
	contains "$(ptk-decode --edges t.ptk | records gap)" 'killed while running'
}

@test "a process that outlives the command runs on, untraced" {
	mkfifo go gone
	run -0 capture sh -c '(read -r x <go; life count 3000000; echo "$?" >gone) >/dev/null 2>&1 3>&- &'
	contains "$output" 'left 1 process running'
	echo >go
	equal "$(cat gone)" 0
	ptk-info --verify t.ptk
}

@test "a live reader gets the trace of a program that sleeps" {
	start life serve
	ask
	has_call() {
		{ ptk-decode t.ptk || true; } 2>/dev/null | { ptk-symbolize || true; } >lines 2>&1
		[ "$(calls work)" = 1 ]
	}
	eventually has_call
	finish 0
}

@test "an instruction that Valgrind lacks is explained" {
	ulimit -c 0
	run -132 capture life avx512
	contains "$output" 'no AVX-512'
	decode
}

@test "the names of generated code are stored, also from a snapshot" {
	for how in --flow --snapshot; do
		rm "$(capture $how life jit_named made_up)"
		decode --calls
		equal "$(calls made_up)" 1
	done
}

@test "the names of generated code are found in the process's own namespaces" {
	unshare -Urmpf true || skip "namespaces are not allowed here"
	capture unshare -Urmpf life jit_named inside own-tmp >path
	equal "$(<path)" /tmp/perf-1.map
	decode --calls
	equal "$(calls inside)" 1
}
