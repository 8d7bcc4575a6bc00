#!/usr/bin/env bats
# Lines written out here, with no module behind them.
# shellcheck disable=SC2154 # run sets stderr
load common
load callbacks

map() {
	ptk-callback-map --module app "$@" 2>stderr
}

# branch KIND IP PLACE TARGET PLACE [TAG...], a microsecond after the last.
branch() {
	now=$((${now:-1000000000} + 1000))
	row branch "$((now / 1000000000)).$(printf %09d $((now % 1000000000)))" - 7 "${tid:-7}" "$@"
}

mark() {
	row mark - - - - mark - - - - "text=$1"
}

call_out() {
	branch call 0x1049 'app!main+0x49' 0x1030 "app!$1@plt+0x0" len=5
	branch jmp 0x1030 "app!$1@plt+0x0" 0x7000 "lib!$1+0x0" trace=off
}

# runs FUNCTION...: each is called back, and returns.
runs() {
	local name
	for name; do
		branch enter - - 0x2000 "app!$name+0x0"
		branch ret 0x2008 "app!$name+0x8" - - trace=off
	done
}

session() {
	call_out loop
	runs on_map
	mark Open
	runs on_timer on_hover on_file on_open on_timer
	mark idle
	runs on_timer
	mark Save
	runs on_hover on_timer on_file on_save
	mark Print
	runs once on_hover on_timer on_print
	mark Print
	runs on_print
}

@test "a callback and a return get their kinds, and only the first is written" {
	{
		call_out qsort
		runs by_age
		branch enter - - 0x104e 'app!main+0x4e'
	} >in
	equal "$(map in | records entry)" "$(row entry 1.000003000 - 7 7 callback - - 0x2000 'app!by_age+0x0' \
		'via=lib!qsort+0x0' depth=1 mark=burst-1 basis=function-start)"
	equal "$(map --all in | entries | tail -n 1)" 'return main+0x4e qsort 0 pending-call'
	contains "$(<stderr)" 'app: its file is not at hand'
}

@test "threads have their own calls" {
	{
		tid=1 call_out one
		tid=2 call_out two
		tid=1 runs f
		tid=2 runs g
	} >in
	equal "$(map in | entries)" $'callback f one 1 function-start\ncallback g two 1 function-start'
}

@test "tail jumps do not nest, and cast doubt unless the callee cannot call back" {
	local callee
	{
		call_out loop
		for callee in strcmp show show; do
			branch enter - - 0x2000 'app!f+0x0'
			branch jmp 0x2004 'app!f+0x4' 0x7100 "lib!$callee+0x0" trace=off
		done
		runs g
		branch enter - - 0x104e 'app!main+0x4e'
		call_out loop
		runs g
	} >in
	equal "$(map in | entries | cut -d' ' -f 2-4,6 | paste -sd,)" \
		'f loop 1,f loop 1,f loop 1 tail-jump,g loop 1 tail-jump,g loop 1'
}

@test "an interrupt at a function's first instruction is no second callback" {
	{
		call_out loop
		branch enter - - 0x2000 'app!f+0x0'
		branch int 0x2000 'app!f+0x0' - - trace=off
		branch enter - - 0x2000 'app!f+0x0'
		branch int 0x2004 'app!f+0x4' - - trace=off
		branch enter - - 0x3000 'app!handler+0x0'
		branch ret 0x3000 'app!handler+0x0' - - trace=off
		branch enter - - 0x2006 'app!f+0x6'
	} >in
	equal "$(map --all in | entries | paste -sd,)" \
		'callback f loop 1 function-start,resume f - 1 interrupt,callback handler - 2 signal,nonlocal f+0x6 - 1 signal'
}

@test "after a gap or a snapshot, earlier calls are not trusted" {
	local loss
	for loss in "$(row gap - - 7 7 overflow - - - -)" "$(row gap - - - - lost - - - -)" \
		"$(row mark - - - - snapshot - - - -)"; do
		{
			call_out loop
			echo "$loss"
			branch enter - - 0x2004 'app!f+0x4'
			branch ret 0x2008 'app!f+0x8' - - trace=off
			runs g
		} >in
		equal "$(map --all in | entries)" $'unknown f+0x4 - 0 gap\ncallback g - 0 function-start gap'
		contains "$(<stderr)" '1 of 2 entries are unknown'
	done
}

@test "each mark ranks its own handler first, then shared ones, then noise" {
	session >in
	map --tsv in >table
	equal "$(awk -F'\t' '$1 == "Open" { print $2, $3, $5, $7 }' table | paste -sd,)" \
		'1 app!on_open 1 1,2 app!on_file 1 2,3 app!on_hover 1 3,4 app!on_timer 2 4'
	equal "$(grep -m 1 ^Print table)" "$(row Print 1 'app!on_print' 'lib!loop' 2 0.000002000 1 0 -)"
	run -0 map --tree in
	contains "$output" 'app!on_file  [shared with Open]'
	contains "$output" 'app!on_timer  [shared by 4 of 5]'
	contains "$output" 'Print  (2 times)'
	equal "$(sed -n '3,5s/  */ /gp' <<<"$output")" \
		$' 1 (before the first mark)\n 1 lib!loop\n 1 1 1.0 us app!on_map [only here]'
}

@test "a baseline hides its callbacks, also from before it" {
	session >in
	equal "$(map --baseline idle in)" "$(map in | grep -v on_timer)"
	lacks "$(map --baseline idle --tree in)" on_timer
	equal "$(map --baseline idle --baseline Print --tsv in | grep ^Save | cut -f 3 | xargs)" 'app!on_save app!on_file'
	run -1 map --baseline idel in
	contains "$(<stderr)" "no mark 'idel'"
	TMPDIR=absent run -1 map --baseline idle in
	contains "$(<stderr)" "set TMPDIR"
}

@test "with no marks, bursts are numbered" {
	{
		runs a b
		now=$((now + 300000000))
		runs c
		now=$((now + 900000000))
		runs a
	} >in
	equal "$(map in | records entry 13 | xargs)" 'mark=burst-1 mark=burst-1 mark=burst-2 mark=burst-3'
	equal "$(map --burst-gap 0.5 in | records entry 13 | uniq | xargs)" 'mark=burst-1 mark=burst-2'
	contains "$(map --tree in)" 'app!a  [shared with burst-3]'
}

@test "a nameless callback is described by what only it calls" {
	local name callee
	for name in sub_20 sub_30; do
		branch enter - - 0x2000 "app!$name+0x0"
		for callee in cast1 cast2 cast3 cast4 "for_$name"; do
			call_out "$callee"
			branch enter - - 0x104e 'app!main+0x4e'
		done
		branch ret 0x2008 "app!$name+0x8" - - trace=off
	done >in
	contains "$(map --tree in)" 'calls cast1, cast2, cast3, for_sub_30, ...'
}

@test "what passes, with and without --keep, from text as editors leave it" {
	{
		row '#ptk' 1
		row '#only' app 0x0 0x9000
		row task - - 7 7 name - - - - comm=app
		row sample - - 7 7 cycles - - - -
		row novel - - 7 7 x - - - -
		session
		row '#end' 0
	} >in
	ptk-callback-map in >want
	equal "$(grep -v ^entry want)" "$(grep -vE '^(branch|sample)' in)"
	ptk-callback-map --keep in | grep -v ^entry | cmp - in
	{ printf '\xef\xbb\xbf'; sed 's/$/\r\n/; s/0x104e/0x104E/' in | head -c -3; } | ptk-callback-map | cmp - want
	equal "$(cat in in | ptk-callback-map | entries)" "$(cat want want | entries)"
	run -3 ptk-callback-map <(sed '$d' in)
}

@test "errors say what to do" {
	session >in
	run -1 ptk-callback-map in
	contains "$output" 'name one with --module'
	run -1 ptk-callback-map --module ap in
	contains "$output" 'no branch in a module named ap; it has app, lib'
	run -1 map <(sed 's/$/\tcount=5/' in)
	contains "$(<stderr)" 'without --edges'
	run -1 map <(row '#only' app 10)
	run -0 map <(mark x)
	contains "$(<stderr)" 'no branches'
	run -1 map absent
	run -2 map --tree --all in
	run -1 bash -c 'ptk-callback-map --module app in >/dev/full'
}

@test "branches in any order do no harm" {
	awk 'BEGIN {
		srand(5); OFS = "\t"
		split("call call ret jmp jcc enter enter enter int syscall iret abort", kinds, " ")
		split("setjmp longjmp swapcontext exit f f.cold", names, " ")
		for (i = 0; i < 30000; i++) {
			for (j = 0; j < 2; j++) {
				n = int(rand() * 6); offset = int(rand() * 2) * 5
				end[j] = rand() < .15 ? "-\t-" : sprintf("0x%x\t%s!%s+0x%x", n * 5 + offset,
					rand() < .7 ? "app" : "lib", names[n + 1], offset)
			}
			print "branch", "-", "-", 1, int(rand() * 2), kinds[int(rand() * 12) + 1], end[0], end[1], "len=5"
		}
	}' >in
	[ "$(map --all in | records entry | wc -l)" -gt 1000 ]
	map --tree in >/dev/null
}
