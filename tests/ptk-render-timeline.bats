#!/usr/bin/env bats
# ptk-render --to timeline, on written lines and on a traced program.

load common
load lines

setup() {
	common_setup
	need jq
}

# slices: "TID START DURATION NAME", in ns, of the JSON on stdin.
slices() {
	jq -r '.traceEvents[] | select(.ph == "X") |
		"\(.tid) \(.ts * 1000 | round) \(.dur * 1000 | round) \(.name)"' | sort -k1,1n -k2,2n -k3,3nr
}

# Puts slices in the order in which their threads were made, also if the ids
# wrapped around in between.
oldest_first() {
	awk '{ line[NR] = $0; id[NR] = $1 } END {
		for (i = 1; i <= NR; i++) if (id[NR] - id[i] < 16384) print line[i]
		for (i = 1; i <= NR; i++) if (id[NR] - id[i] >= 16384) print line[i]
	}'
}

# nesting [RE]: each thread's slices with such names, as a(b c(d)). Fails if
# any two slices overlap without one holding the other.
nesting() {
	slices | oldest_first | awk -v wanted="${1:-.}" '
		function pop() { if (shown[depth--]) tree = tree ")" }
		function finish() {
			while (depth) pop()
			gsub(/\(\)/, "", tree); gsub(/\( /, "(", tree)
			if (tree) print substr(tree, 2)
			tree = ""
		}
		$1 != tid { finish(); tid = $1 }
		{
			while (depth && ends[depth] <= $2) pop()
			if (depth && $2 + $3 > ends[depth]) { print "overlap: " $0; exit 1 }
			ends[++depth] = $2 + $3
			if (shown[depth] = $4 ~ wanted) tree = tree " " $4 "("
		}
		END { finish() }'
}

timeline() {
	ptk-render --to timeline "$@"
}

# capture FLAG...: the lines of ./program, in the file "lines".
capture() {
	ptk-capture --backend software -o t.ptk "$@" -- ./program
	ptk-decode --calls t.ptk | ptk-symbolize >lines
}

OURS='^(t_[a-z_]*|main)$'
KNOWN='t_recurse(t_recurse(t_recurse)) t_setjmp(t_jump_outer(t_jump_inner) t_leaf)'
KNOWN+=' t_catch(t_unwound(t_throw t_cleanup) t_leaf)'
KNOWN+=' t_nested(t_nested(t_nested(t_throw)) t_leaf)'
KNOWN+=' t_signals(t_raise(t_handler(t_leaf)) t_raise(t_handler(t_leaf)) t_leaf)'
KNOWN+=' t_sort(t_compare(t_leaf)) t_fork'
# The child process, and the second thread.
OTHERS=('main(t_all(t_fork(t_leaf)))' 't_thread(t_leaf)')

@test "a slice runs from its call to its return, and short ones can go" {
	{
		AT=0.000001 branch enter - app!main+0x0
		AT=0.000002 branch call app!main+0x10 app!puts@plt+0x0
		AT=0.000003 branch jmp app!puts@plt+0x0 libc!puts+0x0
		AT=0.000010 branch ret libc!puts+0x9 app!main+0x15
		AT=0.000011 branch call app!main+0x20 app!quick+0x0
		AT=0.000012 branch jcc app!quick+0x2 app!quick.cold+0x0
		AT=0.000013 branch ret app!quick.cold+0x9 app!main+0x25
		AT=0.000020 branch ret app!main+0x30 - trace=off
	} >lines
	equal "$(timeline lines | slices)" "$(text '7 1000 19000 main' '7 2000 8000 puts' '7 11000 2000 quick')"
	equal "$(timeline --min-duration 3us lines | nesting)" 'main(puts)'
	run -0 --separate-stderr timeline --min-duration 1s lines
	equal "$(jq -c .traceEvents <<<"$output")" '[]'
	contains "${stderr?}" 'no call lasts as long'
}

@test "calls that share a timestamp keep their order, with a warning" {
	{
		branch call app!main+0x10 app!a+0x0
		branch call app!a+0x10 app!b+0x0
		branch ret app!b+0x1 app!a+0x15
		branch ret app!a+0x20 app!main+0x15
		branch call app!main+0x20 app!b+0x0
	} >lines
	equal "$(timeline lines 2>errors | nesting)" 'main(a(b) b)'
	contains "$(cat errors)" '--timing fine'
}

@test "a gap ends its thread's slices, and their unseen ends are marked" {
	{
		AT=1.0 branch call app!main+0x10 app!a+0x0
		AT=1.0 TID=8 branch enter - app!worker+0x0
		AT=2.0 record gap overflow - -
		AT=3.0 branch ret app!b+0x1 app!c+0x15
		AT=4.0 TID=8 branch ret app!worker+0x1 - trace=off
	} | timeline >out
	equal "$(nesting <out)" "$(text 'main(a) c(b)' worker)"
	equal "$(jq -r '.traceEvents[] | "\(.name): \(.args.unseen // .cat)"' out)" \
		"$(text 'a: end' 'main: start and end' 'overflow: gap' 'b: start' 'worker: app' 'c: start and end')"
}

@test "threads have names, and marks, callbacks and counters are drawn" {
	{
		record task exec - - comm=editor
		TID=8 record task name - - 'comm=pool 1'
		record mark mark - - 'text=click Save'
		record entry callback - app!on_save+0x0 via=gtk!gtk_main+0x0
		reading cycles 10 enabled=2 running=1
		reading instructions - why=absent
	} | timeline >out
	equal "$(jq -r '.traceEvents[] | "\(.ph) \(.tid) \(.name): \(.args | .name // .via // .value // .what)"' out)" \
		"$(text 'M 7 thread_name: editor' 'M 7 process_name: editor' 'M 8 thread_name: pool 1' \
			'i 7 click Save: mark' 'i 7 on_save: gtk!gtk_main+0x0' 'C 0 cycles: 20')"
}

@test "a clock that has run for years keeps its nanoseconds" {
	{
		AT=1700000123.000000001 branch enter - app!f+0x0
		AT=1700000123.000000004 branch ret app!f+0x1 - trace=off
	} | timeline >out
	equal "$(slices <out)" '7 123000000001 3 f'
	equal "$(jq -r .otherData.origin out)" 1700000000
}

@test "a program's slices are its known calls, however it leaves them" {
	for flags in -O2 -O0 '-O2 -static' '-O2 -fno-plt'; do
		# shellcheck disable=SC2086 # several flags
		compile program timeline.cc $flags
		capture --timing fine --force
		tail='t_tail_from t_tail_to(t_leaf)'
		[ "$flags" != -O0 ] || tail='t_tail_from(t_tail_to(t_leaf))'
		timeline lines >out
		equal "$(nesting "$OURS" <out)" "$(text "main(t_all($tail $KNOWN))" "${OTHERS[@]}")"
	done
}

@test "they are the same from every branch, and without fine timing" {
	compile program timeline.cc
	capture
	ptk-decode t.ptk | ptk-symbolize >all
	equal "$(timeline all | nesting "$OURS")" "$(timeline lines | nesting "$OURS")"
	contains "$(timeline lines | nesting "$OURS")" "$KNOWN"
	equal "$(ptk-render --to folded all | awk '{ sum += $NF } END { print sum }')" "$(grep -c '^branch' all)"
}

@test "a trace that starts in the middle finds its callers" {
	compile program timeline.cc
	capture --timing fine
	from() { sed "1,/\tcall\t.*!$1+0x0\t/{/^#/!d}" lines | timeline | nesting "$OURS" | sed -n 1p; }
	equal "$(from t_tail_from)" "main(t_all(t_tail_from t_tail_to(t_leaf) $KNOWN))"
	# A function that a longjmp or an exception passes over is never seen.
	equal "$(from t_jump_inner)" "main(t_all(t_setjmp(t_jump_inner t_leaf) t_catch${KNOWN#*t_catch}))"
	equal "$(from t_throw)" "main(t_all(t_catch${KNOWN#*t_catch}))"
}

@test "a trace of one module has its callbacks inside the calls that left it" {
	compile program timeline.cc -Wl,-z,lazy
	capture --timing fine --only program
	equal "$(timeline lines | nesting "$OURS")" \
		"$(text "main(t_all(t_tail_from t_tail_to(t_leaf) $KNOWN))" "${OTHERS[@]}")"
	contains "$(timeline lines | nesting '^(t_|qsort)')" 't_sort(qsort@plt(t_compare(t_leaf)))'
}
