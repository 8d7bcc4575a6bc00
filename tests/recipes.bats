#!/usr/bin/env bats
# The commands in the README, ptk(1) and ptk-recipes(7), run as they are written.
# shellcheck disable=SC2154 # run sets stderr
load common
load manual
load double/machine

RECIPES=$SOURCE/man/ptk-recipes.7

setup_file() {
	common_setup
	# Frame pointers for --chain fp; a small limit, since whole traces are printed.
	local flags=(-Og -g -fno-inline -fno-omit-frame-pointer)
	sed 's/: 10000;/: 100;/' "$SOURCE/examples/collatz.c" >collatz.c
	gcc "${flags[@]}" -o app collatz.c
	sed 's/: 10000;/: 300000;/' "$SOURCE/examples/collatz.c" >long.c
	gcc "${flags[@]}" -o long long.c
	! machine_has software ||
		ptk-capture --backend software -o t.ptk -- ./app
}

traced_app() {
	need_way software
	cp "$BATS_FILE_TMPDIR"/{app,t.ptk} .
}

# as_written COMMANDS: every stage must succeed. Sets output and stderr.
as_written() {
	[ -n "$1" ]
	run -0 --separate-stderr bash -euo pipefail -c "$1"
}

recipe() {
	as_written "$(man_commands "$RECIPES" "$@")"
}

# matches RE: some line of the output does.
matches() {
	grep -qE -- "$1" <<<"$output" || fail "no line matches: $1"
}

# stand_in NAME SCRIPT: puts a command first on PATH.
stand_in() {
	mkdir -p bin
	printf '#!/bin/bash\n%s\n' "$2" >"bin/$1"
	chmod +x "bin/$1"
	PATH=$PWD/bin:$PATH
}

@test "every recipe has its test" {
	local title
	while read -r title; do
		man_commands "$RECIPES" "$title" >/dev/null || continue
		grep -qF "@test \"$title" "$BATS_TEST_FILENAME" || fail "not run: $title"
	done < <(sed -n 's/^\.Ss //p' "$RECIPES")
}

@test "the demo prints what the README shows" {
	local shown
	need_way software
	run -0 --separate-stderr "$SOURCE/examples/demo" "$PWD"
	grep -q 'collatz!count_steps' flame.svg
	# Totals, shares and offsets depend on the C library and the compiler.
	steady() { sed -E 's/\+0x[0-9a-f]+//; s/[0-9.]+% +([0-9,]+ +([^ ]+)$)?/\2/; s/[0-9,]+ taken.*//; s/0x[0-9a-f]+//' | tr -s ' '; }
	shown=$(readme_block "$SOURCE/README.md" ptkit console | grep -vx '\.\.\.' | steady)
	equal "$(grep -vxFf <(steady <<<"$output") <<<"$shown")" ''
	contains "$shown" 'greet!main ./greet.c:'
	contains "$shown" '849,666 collatz!count_steps collatz!next'
}

@test "the README's pipeline works" {
	need_way software
	ln -s "$BUILD" build
	PATH=${PATH#"$BUILD/cmd:"} as_written "$(readme_block "$SOURCE/README.md" 'Trace a program' sh)"
	matches '^Hottest functions'
	matches '% .* libc\.so\.6!'
	grep -q 'libc.so.6!__libc_start_main' flame.svg
}

@test "the README links every page, and its links and the pages' references hold" {
	local page target
	for page in "$SOURCE"/man/*.[157]; do
		grep -qF "(man/${page##*/})" "$SOURCE/README.md" || fail "no link to $page"
	done
	for target in $(grep -oE '\]\([^)]+' "$SOURCE/README.md" | cut -c 3-) \
		$(awk '/^\.(It )?Xr ptk/ { sub(/.*Xr /, ""); print "man/" $1 "." $2 }' "$SOURCE"/man/*); do
		[ -e "$SOURCE/$target" ] || fail "there is no $target"
	done
}

@test "the tour works" {
	need jq
	need_way software
	tour() { as_written "$(man_commands "$SOURCE/man/ptk.1" "$1")"; }
	tour Record
	matches '^software +yes'
	matches '^state +whole'
	# Here head ends the pipe, and so grep.
	run bash -c "$(man_commands "$SOURCE/man/ptk.1" Decode)"
	equal "$(awk -F'\t' 'NF >= 10' <<<"$output" | wc -l)" 3
	tour Name
	matches $'^branch\t.*\tlibc.so.6!opendir\\+0x0'
	tour 'Sum up'
	matches '^Hottest calls'
	matches '% .* libc\.so\.6$'
	matches ' self +inclusive'
	tour Draw
	grep -q '<svg' flame.svg
	jq -e 'any(.traceEvents[]; .name // "" | test("opendir"))' timeline.json
}

@test "Capture on a target, analyse elsewhere" {
	need_way timer
	mkdir target
	cp "$BATS_FILE_TMPDIR/long" target/app
	# The target is a directory, and is gone by the time of the analysis.
	# shellcheck disable=SC2016 # the stand-in expands these
	stand_in ssh '(cd "$1" && sh -c "${*:2}") && rm -r "$1"'
	recipe 'Capture on a target, analyse elsewhere'
	[ ! -e target ]
	matches '^state +whole'
	matches '% .* app!(next|count_steps)$'
	matches ' app!main$'
}

@test "One-liners" {
	local line
	traced_app
	recipe One-liners 1
	equal "$output" 100
	recipe One-liners 2
	line=$(grep -n 'n = next(n)' "$SOURCE/examples/collatz.c" | cut -d: -f1)
	# The steps of 1 to 100.
	matches "100.00% +3,142 +app!count_steps +[^ ]*collatz.c:$line\$"
	recipe One-liners 3
	matches '% .* call$'
	lacks "$output" syscall
	recipe One-liners 4
	matches '% +1 +libc\.so\.6!_exit$'
}

@test "Slow loads, through the kernel double" {
	local next
	traced_app
	machine skylake
	next=$(nm app | awk '$3 == "next" { print "0x" $1 }')
	export DOUBLE_PLAY=$PWD/t.ptk DOUBLE_SAMPLES=200 DOUBLE_AT=$((next))
	stand_in ptk-probe "exec '$DOUBLE/ptk-probe' \"\$@\""
	stand_in ptk-capture "exec '$DOUBLE/ptk-capture' \"\$@\""
	recipe 'Slow loads' 1
	contains "$(attrs)" '=0x40 '
	matches '^pebs +yes'
	matches ' dram$'
	matches ' app!next$'
	recipe 'Slow loads' 2
	matches "100.00% +$(grep -c 'dram$' machine/played) .*app!next +.*collatz.c:"
}

@test "A virtual machine with no counters: samples and counts" {
	need_way timer
	cp "$BATS_FILE_TMPDIR/long" app
	recipe 'A virtual machine with no counters' 1
	matches '% .* app!(next|count_steps)$'
	matches ' app!main$'
	recipe 'A virtual machine with no counters' 2
	matches 'TASK_MS .* FAULTS$'
	matches '^[0-9.]+ .* [1-9][0-9]+$'
}

@test "A virtual machine with no counters: the software tracer" {
	traced_app
	recipe 'A virtual machine with no counters' 3
	grep -q 'app!count_steps' flame.svg
}

@test "A crash or a hang" {
	need_way software
	ulimit -c 0
	compile app crash.c
	recipe 'A crash or a hang' 1
	equal "${lines[0]}" 'status 139'
	matches "#0 .*app!fatal_store.*crash.c:$(grep -n 'nowhere = 1' "$TESTS/programs/crash.c" | cut -d: -f1)\$"
	matches '#1 .*app!last_step'
	matches '#2 .*app!main'
	recipe 'A crash or a hang' 2
	[[ ${lines[-1]} = 'app!fatal_store+'*$'\tasm=mov '* ]]
	ptk-decode --edges crash.ptk | ptk-symbolize >edges
	run -1 grep -q 'app!main+0x0' edges
}

@test "A bug report" {
	need zstd strings
	traced_app
	contains "$(zstd -dc t.ptk | strings)" "$BATS_FILE_TMPDIR"
	recipe 'A bug report' 1
	matches '^state +whole'
	grep -q count_steps remains.txt
	lacks "$(<remains.txt)" "$BATS_FILE_TMPDIR"
	grep -q '^ptk (ptkit)' machine.txt
	grep -q '^pebs ' machine.txt
	cmp <(ptk-decode t.ptk | ptk-symbolize | records branch) \
		<(ptk-decode report.ptk | ptk-symbolize | records branch)
	recipe 'A bug report' 2
	equal "${lines[1]}" "${lines[0]}"
}

@test "One trace on many machines, with local jobs" {
	need parallel
	need_way software
	ptk-capture --backend software -o t.ptk -- "$BATS_FILE_TMPDIR/app" 20000
	HOME=$PWD hosts=: recipe 'One trace on many machines'
	matches ' 20,000 +app!main +app!count_steps$'
	ptk-decode --edges t.ptk | cmp - edges.txt
	run -1 cmp -s <(ptk-decode --edges --shard 1/8 t.ptk) edges.txt
}

@test "From perf's commands to ours" {
	local command row=0 expected=(
		'takes 118 steps' '^branch.*jcc.*app!next' '  app!next  x'
		'^insn.*app!next.*asm=' '% .* app!next$' '^packet.*psb'
		'takes 442 steps' '% .* app!next$' '% .* app!main$' '% .* app +app$'
		'main;.*count_steps.* [0-9]+$' '^ +app +embedded' 'TASK_MS' 'cpu-clock' '' ''
	)
	need_way software
	need_way timer
	while read -r command; do
		case $command in
		*'-o t.ptk'*) cp "$BATS_FILE_TMPDIR/app" app ;;
		*'-o s.ptk'*) cp "$BATS_FILE_TMPDIR/long" app ;;
		esac
		echo "$command"
		as_written "{ $command; } >out"
		[ -z "${expected[row]}" ] || grep -qE "${expected[row]}" out || fail "$(head -n 40 out)"
		row=$((row + 1))
	done < <(man_commands "$RECIPES" "From perf's commands to ours" | grep -v '^#')
	equal "$row" "${#expected[@]}"
	rm app
	cmp <(ptk-decode s.ptk | ptk-symbolize | records sample 4-10) \
		<(ptk-decode whole.ptk | ptk-symbolize | records sample 4-10)
}
