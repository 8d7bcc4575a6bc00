#!/usr/bin/env bats
# ptk-diff: where two runs part, and what has changed between two builds.

# shellcheck disable=SC2154 # run sets stderr
load common

ROUNDS=400000

# record NAME PROGRAM [ARGUMENT...]
record() {
	ptk-capture --backend software -o "$1.ptk" -- "${@:2}" 2>/dev/null
}

setup_file() {
	common_setup
	machine_has software || return 0
	compile app two-runs.c -O0
	# The other build has another name, and another directory.
	mkdir branch
	cp "$TESTS/programs/two-runs.c" branch
	(cd branch && gcc -O0 -g -pthread -DEXTRA=2 -o ../slow two-runs.c)
	record good ./app x -1 $ROUNDS
	record bad ./app "$(printf %040d 0)" 350000 $ROUNDS
	record old ./app x -1 20000
	record new ./slow x -1 20000
}

setup() {
	common_setup
	need_way software
	ln -s "$BATS_FILE_TMPDIR"/{*.ptk,app,slow} .
}

# at COMMENT: FILE:N of the line that has the comment.
at() {
	echo "two-runs.c:$(grep -n "/\* $1 \*/" "$TESTS/programs/two-runs.c" | cut -d: -f1)"
}

# The thread and the line of each parting.
partings() {
	ptk-diff --first --tsv "$@" | sed 1d | cut -f 1,3 | sed 's|\t.*/| |' | xargs
}

@test "--first names the one if after a million branches, whatever the heap" {
	need addr2line
	run -0 --separate-stderr ptk-diff --first good.ptk bad.ptk
	equal "$stderr" ''
	[[ ${lines[0]} =~ first\ part.*after\ 1,4..,...\ branches ]]
	[[ ${lines[1]} == *" at "*"app!check+"*"/$(at 'the if')" ]]
	[[ ${lines[2]} == *" from "*"app!work+"*"/$(at 'the call')" ]]
	[[ ${lines[3]} == *" from "*"app!main+"*"/$(at 'the work')" ]]
	[[ $output == *'good.ptk (tid '*') jumps to app!check+'* ]]
	[[ $output == *'bad.ptk (tid '*') does not take the jump'* ]]

	# binutils agrees on the line of that place.
	local place start
	place=${lines[1]#*+}
	start=$(nm app | awk '$3 == "check" { print $1 }')
	contains "$(addr2line -e app "$(printf %x $((0x$start + ${place%% *})))")" "$(at 'the if')"
}

@test "--first joins the runs again, also after more turns of an inner loop" {
	record odd ./app xxxxxxxxx 100 20000
	equal "$(partings old.ptk odd.ptk)" "1 $(at 'the if') 1 $(grep -n 'retry(i' \
		"$TESTS/programs/two-runs.c" | sed 's/:.*//; s/^/two-runs.c:/') 1 $(at 'the loop')"
	contains "$(ptk-diff --first -n 1 old.ptk odd.ptk)" 'They part again later'
	lacks "$(partings --ignore '!check$' old.ptk odd.ptk)" "$(at 'the if')"
}

@test "--first looks past the libraries unless told, in a static program too" {
	record heap ./app xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx -1 20000
	contains "$(ptk-diff --first old.ptk heap.ptk)" 'The runs do not part:'
	contains "$(ptk-diff --first --all old.ptk heap.ptk)" 'The runs first part'
	contains "$(ptk-diff --first --module libc old.ptk heap.ptk)" ' at    libc.so.6!'

	compile static two-runs.c -static
	record a ./static x -1 1000
	record b ./static xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx 10 1000
	contains "$(ptk-diff --first -n 1 a.ptk b.ptk)" "/$(at 'the if')"
}

@test "--first matches threads by their origin, and a copy by its build-id" {
	cp "$BATS_FILE_TMPDIR/app" copy
	record a ./app x -1 3000 threads
	record b ./copy xxx 2000 3000 threads
	equal "$(partings -n 1 a.ptk b.ptk)" "1.2 $(at 'the if')"
	equal "$(ptk-diff --first --tsv a.ptk b.ptk | sed 1d | cut -f 1 | uniq)" 1.2
}

@test "--first takes lines, passes over interrupts, and stops at a gap" {
	ptk-decode old.ptk | ptk-symbolize --lines >plain
	# interrupt GAP: hardware stops tracing in check(), and goes on there.
	interrupt() {
		awk -F'\t' -v OFS='\t' -v gap="$1" '{ print }
			$6 == "call" && $10 == "app!check+0x0" && ++n == 50 {
				if (gap) { print "gap", $2, $3, $4, $5, "overflow", "-", "-", "-", "-"; next }
				print $1, $2, $3, $4, $5, "int", $9, $10, "-", "-", "trace=off"
				print $1, $2, $3, $4, $5, "enter", "-", "-", $9, $10
			}' plain
	}
	contains "$(interrupt 0 | ptk-diff --first plain -)" 'The runs do not part:'
	interrupt 1 >broken
	run -0 ptk-diff --first plain broken
	contains "$output" 'broken: thread 1 has a gap'
	contains "$output" 'do not part as far as they can be compared'

	head -n 30000 plain >short
	run -3 ptk-diff --first plain short
	lacks "$output" 'first part'
}

@test "--first refuses other builds, other programs and samples" {
	mkdir other
	cp "$BATS_FILE_TMPDIR/slow" other/app
	record rebuilt other/app x -1 10
	run -1 ptk-diff --first old.ptk rebuilt.ptk
	contains "$output" 'ran different builds of app'
	run -1 ptk-diff --first old.ptk new.ptk
	contains "$output" 'ran different programs (app and slow)'
	run -1 ptk-diff --first "$SOURCE/formats/container/samples.ptk" old.ptk
	contains "$output" 'samples.ptk has no branches'
	run -1 ptk-diff --first --module nosuch old.ptk old.ptk
	contains "$output" 'no branch in a module of that name'
	run -2 ptk-diff --first --by line old.ptk old.ptk
	run -2 ptk-diff --all old.ptk old.ptk
	run -2 ptk-diff old.ptk
}

@test "the gate passes 20 of 20 reruns" {
	local try
	ptk-decode --counts old.ptk | ptk-symbolize >old
	for ((try = 0; try < 20; try++)); do
		record "$try" ./app x -1 20000
		ptk-diff --fail-above 1 old "$try.ptk" >/dev/null
	done
}

@test "the gate fails on 2%, and the top row is callgrind's difference" {
	need valgrind callgrind_annotate
	run -4 --separate-stderr ptk-diff --fail-above 1 old.ptk new.ptk
	[[ ${lines[0]} == *'(+2.'??'%)' && ${lines[2]} == *' slow!encode' ]]
	contains "$stderr" 'above 1%'
	ptk-diff --fail-above 3% old.ptk new.ptk >/dev/null
	ptk-diff --fail-above 0 new.ptk old.ptk >/dev/null

	encode() {
		valgrind -q --tool=callgrind --callgrind-out-file="$1.out" "./$1" x -1 20000
		callgrind_annotate --auto=no --threshold=100 "$1.out" |
			awk '/:encode / { gsub(",", "", $1); print $1 }'
	}
	equal "$(ptk-diff --tsv old.ptk new.ptk | sed -n 3p | cut -f 3,4,8)" \
		"$(row "$(encode app)" "$(encode slow)" 'slow!encode')"
}

@test "by line across two directories, by call, and as a flame graph" {
	need xmllint
	ptk-diff --tsv --by line old.ptk new.ptk | grep two-runs.c >by-line
	equal "$(grep -vc /branch/ by-line)" 0
	equal "$(grep "/$(at 'after the if')\$" by-line | cut -f 3-5)" "$(row 60000 60000 0)"

	ptk-diff --tsv --by call old.ptk good.ptk >by-call
	equal "$(sed -n 3p by-call | cut -f 2-4,8-)" "$(row calls 20000 $ROUNDS 'app!work' 'app!check')"

	ptk-diff --to flamegraph old.ptk new.ptk >change.svg
	fill() {
		xmllint --xpath "string(//*[*[starts-with(., 'slow!$1')]]/*[@fill]/@fill)" change.svg
	}
	contains "$(fill encode)" 'hsl(0,'
	equal "$(fill check)" '#ddd'
}

# samples EVENT FUNCTION=COUNT...
samples() {
	local pair
	for pair in "${@:2}"; do
		row sample - - 1 1 "$1" - "app!${pair%=*}+0x0" - - period=1000 "count=${pair#*=}"
	done
}

@test "samples say which changes are within the noise" {
	samples cycles a=10000 b.isra.0=100 c=5000 >old
	samples cycles a=10300 b.constprop.1=200 c=5000 >new
	run -0 --separate-stderr ptk-diff --fail-above 1 old new
	contains "${lines[0]} ${lines[1]}" '+400,000 (+2.65%), within the noise'
	[[ ${lines[-2]} == *' beyond  app!b' && ${lines[-1]} == *' within  app!a' ]]
	contains "$stderr" 'within the noise'
	# Three times the square root of 100 + 200 samples.
	equal "$(ptk-diff --tsv old new | grep 'app!b' | cut -f 7)" 51961

	samples cycles a=11000 b=100 c=5000 >new
	run -4 ptk-diff --fail-above 1 old new
	row gap - - 1 1 lost - - - - >>new
	run -3 ptk-diff --fail-above 1 old new
	contains "$output" 'new has 1 gap'
}

@test "different events or programs are an error" {
	samples cycles a=1 >one
	samples faults a=1 >two
	run -1 ptk-diff one two
	contains "$output" 'no event in common: one has cycles, and two has faults'
	run -1 ptk-diff one old.ptk
	contains "$output" 'old.ptk has instructions'

	record true true
	run -1 ptk-diff old.ptk true.ptk
	contains "$output" 'ran different programs'
	ptk-diff --same app=true old.ptk true.ptk >/dev/null
	run -1 ptk-diff --by lien old.ptk new.ptk
	contains "$output" 'has no tag lien='
	run -1 ptk-diff old.ptk missing.ptk
	contains "$output" 'missing.ptk: '
}
