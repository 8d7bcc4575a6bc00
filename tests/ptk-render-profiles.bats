#!/usr/bin/env bats
# ptk-render's formats that read the modules, judged by the tools that they feed.

load capture

setup_file() {
	common_setup
	need_tracer
	PATH=$PATH:/usr/lib/llvm-19/bin:$(llvm-config --bindir || true)
	cp "$TESTS/programs/covered.c" .
	gcc -O0 -g -o plain covered.c
	gcc -O2 -g -Wl,-z,now,--emit-relocs -o tuned covered.c
	for program in plain tuned; do
		ptk-capture --backend software -o $program.ptk ./$program >$program.out
		ptk-decode --counts $program.ptk >$program.counts
	done
	export HERE=$PWD
}

# at TEXT: the number of the line of covered.c that has this comment.
at() {
	grep -nF "/* $1 */" "$HERE/covered.c" | cut -d: -f1
}

total() {
	awk -F'\t' '$1 == "insn" { n += substr($11, 7) } END { print n }' "$1"
}

# own FILE: "FUNCTION COUNT" for the program's functions in a Callgrind file.
own() {
	callgrind_annotate --threshold=100 --auto=no --show-percs=no "$@" | tr -d , |
		awk '$2 ~ /covered\.c:/ { sub(/.*:/, "", $2); print $2, $1 }' | sort
}

pprof() {
	HOME=$PWD go tool pprof -symbolize=none -nodefraction=0 "$@"
}

@test "annotate shows each line's instructions, objdump's code, and how jumps went" {
	ptk-render --to annotate --function '!classify$' "$HERE/plain.counts" >page
	ptk-symbolize "$HERE/plain.counts" | ptk-render --to annotate --function '!classify$' | cmp - page
	grep -E "^ +30 +0.0[0-9]% +$(($(at 'one in a hundred') + 1)) +rare\(n\);$" page
	grep -E "^ +0 +$(at never) +return never_called\(n\);" page
	grep -E '^ +1,000 .* jnz 0x[0-9a-f]+  ; taken 990 \(99.00%\)$' page
	grep -E '^ +10 .* call 0x[0-9a-f]+ <rare>$' page
	objdump -d --no-show-raw-insn --disassemble=classify "$HERE/plain" |
		awk '/^ +[0-9a-f]+:/ { print substr($1, 1, length($1) - 1) }' >addresses
	awk -v RS= 'END { print }' page | sed -E 's/^ +[0-9,]+ +([0-9.]+% +)?//; s/ .*//' | diff addresses -

	ptk-render --to annotate -n 2 --module plain "$HERE/plain.counts" >page
	equal "$(grep -o '^plain![a-z]*' page | xargs)" 'plain!classify plain!square'
}

@test "annotate adds up the latency and the data sources of a line's samples" {
	local first second
	read -r first second < <(ptk-symbolize --lines "$HERE/plain.counts" |
		awk -F'\t' -v line=":$(at rare)$" '$NF ~ line { printf "%s ", $8 } END { print "" }')
	{
		grep '^#' "$HERE/plain.counts"
		row sample 1 - 7 7 mem-loads - "$first" - - lat=10 src=l1 count=3
		row sample 2 - 7 7 mem-loads - "${second% *}" - - lat=210 src=dram
	} | ptk-render --to annotate >page
	grep -E '^ +4 +100.00% .*sink = n;.*; mean latency 60 cycles, l1 75.00%, dram 25.00%$' page
	grep -E '^ +1 +25.00% .*; mean latency 210 cycles, dram 100.00%$' page
	run -1 grep -E '^ +0 ' page
}

@test "lcov has gcov's counts for every statement, and genhtml gives our totals" {
	need gcov genhtml
	gcc -O0 --coverage -o counted "$HERE/covered.c"
	./counted
	gcov -t counted-covered.gcda | awk -F: '$1 ~ /[0-9#]/ { print $2 + 0 "," $1 + 0 }' >theirs
	ptk-render --to lcov --module plain "$HERE/plain.counts" >info
	# gcov gives a function's entry to its header, and DWARF to its brace. It
	# also counts labels, which have no code.
	statements() {
		awk -F, 'NR == FNR { indented[FNR] = /^\t.*[^:]$/; next } indented[$1]' "$HERE/covered.c" -
	}
	statements <theirs >expected
	[ "$(grep -c ',0$' expected)" -ge 6 ]
	sed -n 's/^DA://p' info | statements | diff expected -
	equal "$(sed -n 's/^FNDA://p' info | xargs)" '1000,square 0,never_called 10,rare 1000,classify 1,main'
	equal "$(sed -n "s/^BRDA:$(at 'one in a hundred'),//p" info | xargs)" '0,0,10 0,1,990'

	run -0 genhtml --branch-coverage -o html info
	field() { sed -n "s/^$1://p" info; }
	contains "$output" "($(field LH) of $(field LF) lines)"
	contains "$output" '(4 of 5 functions)'
	contains "$output" "($(field BRH) of $(field BRF) branches)"

	cat "$HERE/plain.counts" "$HERE/plain.counts" | ptk-render --to lcov | grep -x 'FNDA:20,rare'
}

@test "code that was not traced is not said to have never run" {
	capture --only plain:classify "$HERE/plain"
	ptk-decode --counts t.ptk | ptk-render --to lcov >info
	equal "$(grep ^FNDA info)" 'FNDA:1000,classify'
}

@test "a source file that is missing or has changed is named, and not shown" {
	cp "$HERE/covered.c" .
	gcc -O0 -g -o mine covered.c
	capture ./mine
	ptk-decode --counts t.ptk >counts
	refused() {
		run -0 ptk-render --to annotate --module mine "${@:2}" counts
		contains "$output" "covered.c$1"
		contains "$output" '<rare>'
		lacks "$output" 'sink'
		run -1 ptk-render --to lcov --module mine "${@:2}" counts
		contains "$output" "covered.c$1"
		contains "$output" 'no coverage'
	}
	touch -d '+1 minute' covered.c
	refused ' is newer than the program'
	mkdir moved short
	head -n 20 covered.c >short/covered.c
	refused ' has changed' --source-dir short
	sed 's/$/\r/' covered.c >moved/covered.c
	rm covered.c
	refused ': No such file or directory'
	ptk-render --to annotate --module mine --source-dir moved counts | grep -E 'rare\(n\);$'
	ptk-render --to lcov --source-dir moved counts | grep -x 'SF:moved/covered.c'
}

@test "callgrind_annotate gives our totals, and by function they are Callgrind's" {
	need valgrind callgrind_annotate
	valgrind -q --tool=callgrind --skip-plt=no --callgrind-out-file=theirs "$HERE/tuned"
	own theirs >expected
	equal "$(cut -d' ' -f1 expected | xargs)" 'classify main rare'
	ptk-decode --spans "$HERE/tuned.ptk" | cat "$HERE/tuned.counts" - | ptk-render --to callgrind >ours
	own ours | diff expected -
	own --inclusive=yes ours | grep -v ^main | diff <(own --inclusive=yes theirs | grep -v ^main) -
	run -0 --separate-stderr callgrind_annotate --show-percs=no --threshold=100 ours
	equal "${stderr?}" ''
	contains "${output//,/}" "$(total "$HERE/tuned.counts")  PROGRAM TOTALS"
	contains "$output" 'covered.c:rare (10x)'

	ptk-decode --profile 1 "$HERE/tuned.ptk" | ptk-render --to callgrind >sampled
	own sampled | diff expected -
	own --inclusive=yes sampled | grep -v ^main | diff <(own --inclusive=yes theirs | grep -v ^main) -
}

@test "pprof gives our totals, with lines, inlined frames and callers" {
	need go
	ptk-render --to pprof "$HERE/tuned.counts" >counts.pb.gz
	run -0 pprof -top counts.pb.gz
	contains "$output" 'File: tuned'
	contains "$output" "100% of $(total "$HERE/tuned.counts") total"
	contains "$output" 'square (inline)'

	ptk-decode --profile 1 --within '!main$' "$HERE/tuned.ptk" >samples
	ptk-render --to pprof samples >samples.pb.gz
	pprof -traces -lines samples.pb.gz | grep -A2 ' square ' | sed -n 1,3p |
		sed -E 's|^[ 0-9]+([a-z]+) .*/covered.c:([0-9]+).*|\1:\2|' >frames
	equal "$(xargs <frames)" "square:$(at inlined) classify:$(at 'calls square') main:$(at 'calls classify')"
	ptk-symbolize --lines samples | ptk-render --to pprof | cmp - samples.pb.gz
}

@test "BOLT takes the profile, finds its counts consistent, and keeps the program right" {
	need perf2bolt llvm-bolt
	ptk-decode --edges "$HERE/tuned.ptk" | ptk-render --to bolt >profile
	run -0 perf2bolt --pa -p profile -o fdata "$HERE/tuned"
	contains "$output" 'mismatching disassembled function contents: 0 '
	run -0 llvm-bolt "$HERE/tuned" -o bolted --data fdata --reorder-blocks=ext-tsp \
		--print-cfg --print-only=classify
	lacks "$output" 'invalid (possibly stale) profile'
	contains "$output" 'Profile Acc : 100.0%'
	# The edges of the first conditional jump, of which one is no branch.
	equal "$(grep -m1 'Successors: .*, .*count' <<<"$output" | grep -o 'count: [0-9]*' | sort | xargs)" \
		'count: 10 count: 990'
	./bolted | cmp - "$HERE/tuned.out"
}

@test "the manual's recipe gives llvm-profgen and perf2bolt a profile" {
	need perf llvm-profgen perf2bolt
	ln -s "$HERE/tuned.ptk" trace.ptk
	sed -n '/^\.Ss Through perf/,/^\.Ed/ { /^ptk-export/,/^perf2bolt/p }' "$SOURCE/man/ptk-profiles.7" |
		sed "s/\\\\e/\\\\/; s|\\./program|$HERE/tuned|" >recipe
	HOME=$PWD bash -e recipe
	llvm-profdata show --sample program.prof | grep '^Function: classify'
	grep -q '^1 main [0-9a-f]* 1 classify 0 ' profile.fdata
}

@test "the wrong lines, module or function get an error that says what to do" {
	ptk-decode --edges "$HERE/plain.ptk" >edges
	for format in annotate lcov callgrind; do
		run -1 ptk-render --to $format edges
		contains "$output" "'ptk-decode --counts' gives"
	done
	run -1 ptk-render --to bolt "$HERE/plain.counts"
	contains "$output" "'ptk-decode --edges' gives"
	run -1 ptk-render --to bolt --module other edges
	contains "$output" 'has no module other; it has ld-linux-x86-64.so.2, libc.so.6, plain'
	run -1 ptk-render --to annotate --function nowhere "$HERE/plain.counts"
	contains "$output" 'in a function that --function matches'
	run -1 ptk-render --to lcov <(cut -f1-11 "$HERE/plain.counts")
	contains "$output" 'conditional jumps without taken='
	run -2 ptk-render --to dot --source-dir . edges
}
