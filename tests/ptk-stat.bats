#!/usr/bin/env bats
# The default tables, --by, and what all of ptk-stat's modes share.

load common
load lines

trace() {
	branch enter - app!main+0x0
	repeat 3 branch call app!main+0x10 app!work+0x0
	repeat 12 branch jcc app!work+0x20 app!work+0x8
	repeat 3 branch ret app!work+0x30 app!main+0x15
	branch call app!main+0x20 libc.so.6!exit+0x0
}

widest() {
	LC_ALL=C.UTF-8 wc -L
}

@test "branches give functions, calls and edges, and say what they measure" {
	trace >lines
	run -0 ptk-stat --top 2 lines
	equal "$output" "$(
		cat <<-'END'
			Hottest functions, by branches and not by time: 20 taken branches
			   share  branches  function
			  75.00%        15  app!work
			  25.00%         5  app!main

			Hottest calls: 4 calls
			   share  calls  caller    callee
			  75.00%      3  app!main  app!work
			  25.00%      1  app!main  libc.so.6!exit

			Hottest edges: 20 taken branches
			   share  branches  what  place          target
			  60.00%        12  jcc   app!work+0x20  app!work+0x8
			  15.00%         3  call  app!main+0x10  app!work+0x0
			  (3 more; --top 0 shows all)
		END
	)"
}

@test "counted lines give the same tables as the lines that they stand for" {
	trace >lines
	uniq -c lines | sed -E 's/^ *([0-9]+) (.*)/\2\tcount=\1/' >counted
	branch jmp app!never+0x0 app!never+0x2 count=0 >>counted
	equal "$(ptk-stat --tsv counted)" "$(ptk-stat --tsv lines)"
	equal "$(ptk-stat --tsv counted counted | table calls 5)" "$(text 6 2)"
}

@test "a sample weighs count times period, and events stay apart" {
	{
		sample cycles a period=100 count=3
		sample cycles b period=700
		sample branch a
		branch jmp app!a+0x0 app!a+0x2
	} >lines
	equal "$(ptk-stat --tsv lines | table functions)" "$(text \
		'branch 100.00 1 1 app!a' 'branch 100.00 1 1 app!a' \
		'cycles 70.00 700 1 app!b' 'cycles 30.00 300 3 app!a')"
	contains "$(ptk-stat lines)" '4 samples of cycles, weighted by period'
}

@test "instructions, entries, packets and unknown kinds have tables" {
	{
		repeat 2 record insn mov app!f+0x1 -
		repeat 2 record entry callback - app!on_save+0x0 via=gtk!gtk_main+0x0 'mark=click Save'
		record entry return - app!main+0x9
		repeat 3 record packet tnt - -
		record ptwrite eight - -
	} | ptk-stat --tsv >out
	equal "$(table functions <out)" 'insn 100.00 2 2 app!f'
	equal "$(table entries 5- <out)" "$(text \
		'2 callback app!on_save gtk!gtk_main -' '1 return app!main - -')"
	equal "$(table marks 5- <out)" '2 click Save app!on_save'
	equal "$(table types 2,5- <out)" "$(text 'packet 3 tnt' 'ptwrite 1 eight')"
}

@test "--by takes columns and tags" {
	trace >lines
	by() { ptk-stat --tsv --by "$1" lines | table by 5- | head -n "$2"; }
	equal "$(by symbol 1)" '15 app!work'
	equal "$(by module,what 2)" "$(text '12 app jcc' '4 app call')"
	equal "$(by place,target 1)" '12 app!work+0x20 app!work+0x8'
	equal "$(by target-symbol 1)" '15 app!work'
	equal "$(by target-module 2)" "$(text '19 app' '1 libc.so.6')"
	equal "$(by len 2)" "$(text '16 -' '4 5')"
}

@test "--by tells apart the owners of one and the same branch" {
	{
		repeat 3 trace
		TID=8 CPU=1 repeat 2 trace
		PID=9 TID=9 trace
		CPU=1 trace
	} >lines
	by() { ptk-stat --tsv --by "$1" lines | table by 5-; }
	equal "$(by pid)" "$(text '120 7' '20 9')"
	equal "$(by tid)" "$(text '80 7' '40 8' '20 9')"
	equal "$(by cpu)" "$(text '80 -' '60 1')"
}

@test "--by with a tag that nothing has names the keys" {
	trace >lines
	run -1 --separate-stderr ptk-stat --by sym lines
	equal "$output" ''
	contains "${stderr?}" 'no tag sym='
	contains "$stderr" 'symbol, module'
}

@test "it ends with what was lost or unnamed, and only then" {
	trace >lines
	lacks "$(ptk-stat lines)" Lost
	{
		repeat 2 record gap overflow - -
		repeat 4 branch jmp libz.so+0x10 libz.so+0x20
		branch jmp app!sub_1f0+0x1 app!sub_1f0+0x9
	} >>lines
	run -0 ptk-stat --width 200 lines
	equal "$(tail -n 4 <<<"$output")" "$(text 'Lost or unnamed' \
		'  2 gaps (overflow), where the CPU made trace faster than it could store.' \
		'  No function is known for 4 of the taken branches (16.00%), which count under their module: libz.so.' \
		'  Functions with no symbol (sub_HEX) have 1 of the taken branches (4.00%); debug files would name them.')"
	equal "$(ptk-stat --tsv lines | tail -n 3 | tr '\t' ' ')" "$(text \
		'#lost gap - 2 2 overflow' '#unnamed branch 16.00 4 4 libz.so' '#stripped branch 4.00 1 1')"
}

@test "lines without names point to ptk-symbolize" {
	contains "$(branch jmp app+0x10 app+0x20 | ptk-stat)" ptk-symbolize
}

@test "a stream without its end gives partial totals and status 3" {
	{ row '#ptk' 1 && trace; } >lines
	run -3 ptk-stat lines
	contains "$output" '20 taken branches'
	contains "$output" 'the totals are partial'
	run -3 --separate-stderr ptk-stat --tsv lines
	equal "${lines[-1]}" '#partial'
}

@test "with nothing to show, each mode says why" {
	trace >branches
	run -1 ptk-stat --callchain branches
	contains "$output" 'has no samples with call chains (it has 20 taken branches)'
	contains "$output" '--profile'
	run -1 ptk-stat --mem branches
	contains "$output" mem-loads
	run -1 ptk-stat --counters branches
	contains "$output" 'ptk-capture --count'
	{ row '#ptk' 1 && row '#end' 0; } >none
	run -1 ptk-stat none
	contains "$output" 'none has no records'
	record gap no-code - - detail=libz.so >gaps
	run -1 ptk-stat --width 99 gaps
	contains "$output" 'the code that ran there was not available: libz.so'
}

@test "a missing, empty or foreign file gets a message that says which" {
	run -1 ptk-stat absent
	contains "$output" 'No such file'
	: >nothing
	run -1 ptk-stat nothing
	contains "$output" empty
	run -1 ptk-stat "$BUILD/cmd/ptk-stat"
	contains "$output" binary
	{ trace && branch jmp app!a+0x0 app!a+0x2 count=many; } >bad
	run -1 ptk-stat bad
	contains "$output" 'line 21'
}

@test "sums that do not fit are an error" {
	sample cycles a count=4294967296 period=4294967296 >product
	repeat 2 sample cycles a period=18446744073709551615 >sum
	for file in product sum; do
		run -1 ptk-stat "$file"
		contains "$output" '2^64'
	done
}

@test "tables fit the width, and a symbol outlasts its module" {
	long=$(printf 'very_long_name_%.0s' {1..12})
	{
		branch call "libsomething-long.so.1!$long+0x10" 'app!日本語の関数の名前がとても長いのです+0x0'
		sample cycles "$long b c" lat=12 src=l1
		sample cycles "$long $long" lat=12 src=l1
		reading cycles 123456789012
	} >lines
	for width in 30 60 80 132; do
		for mode in --top=15 --callchain --mem --counters --by=place,target; do
			ptk-stat --width "$width" "$mode" lines >out
			[ "$(widest <out)" -le "$width" ] || fail "$mode at $width:" "$(cat out)"
			iconv -f UTF-8 -t UTF-8 out >/dev/null
		done
	done
	contains "$(ptk-stat lines)" "$long"
	branch jmp libsomething-long.so.1!short+0x1 - >lines
	contains "$(ptk-stat --width 36 lines)" ' libsome..!short'
}

@test "at a terminal it takes the terminal's width" {
	need script
	branch jmp "app!$(printf 'long%.0s' {1..40})+0x1" app!f+0x1 >lines
	script -qec 'stty cols 57; ptk-stat lines' /dev/null </dev/null | tr -d '\r' >out
	equal "$(widest <out)" 57
}

@test "no control character reaches the output" {
	branch jmp 'app!a\x1b[2J+0x1' app!f+0x1 >escaped
	contains "$(ptk-stat escaped)" 'app!a\x1b[2J'
	for bytes in '\033[2J' '\302\233' '\233'; do
		branch jmp "app!a$(printf '%b' "$bytes")+0x1" app!f+0x1 >raw
		for mode in --top=15 --tsv --merge; do
			run ptk-stat "$mode" raw
			lacks "$output" $'\033'
			lacks "$output" $'\233'
		done
	done
}

@test "text as an editor leaves it gives the same tables" {
	trace >lines
	{ printf '\357\273\277' && sed -E 's/(0x)([0-9a-f]+)/\1\U\2/g; s/$/\r\n/' lines | head -c -3; } >edited
	equal "$(ptk-stat edited)" "$(ptk-stat lines)"
}

@test "counts stay exact when there are more distinct lines than it remembers" {
	branch jmp app!f+0x1 app!f+0x9 |
		awk '{ for (i = 0; i < 200000; i++) print $0 "\tn=" i "\n" $0 }' >lines
	equal "$(ptk-stat --tsv lines | table edges 5)" 400000
	equal "$(ptk-stat --tsv --by tid lines | table by 5)" 400000
}

@test "a closed pipe ends quietly, and a full disk is an error" {
	branch jmp app!f+0x1 app!f+0x9 | awk '{ for (i = 0; i < 20000; i++) print $0 "\tn=" i }' >lines
	ptk-stat --tsv --by n lines 2>errors | head -n 1
	[ ! -s errors ]
	run -1 sh -c 'ptk-stat lines >/dev/full'
	contains "$output" 'No space left'
}

@test "wrong usage has status 2, and --help an example" {
	for words in '--mem --counters' '--by a,,b' '--merge --tsv' '--min-percent 101' '--top x'; do
		# shellcheck disable=SC2086 # several words
		run -2 ptk-stat $words /dev/null
	done
	contains "$(ptk-stat --help)" '| ptk-stat'
	contains "$(ptk-stat --version)" ptkit
}
