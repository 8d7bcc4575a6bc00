#!/usr/bin/env bats
# ptk-render --to tree and --to backtrace.
# shellcheck disable=SC2154 # run sets stderr
load common
load lines

# call FUNCTION CALLEE [TAG...], and back FUNCTION CALLER.
call() { branch call "app!$1+0x10" "app!$2+0x0" "${@:3}"; }
back() { branch ret "app!$1+0x20" "app!$2+0x15"; }
leaf() { call "$@" && back "$2" "$1"; }

# span HOW FUNCTION DEPTH INSNS SELF [TAG...]
span() {
	record span "$1" app!caller+0x1 "app!$2+0x0" "depth=$3" "insns=$4" "self=$5" "${@:6}"
}

tree() {
	ptk-render --to tree "$@" | sed 1d
}

session() {
	branch enter - app!main+0x0
	repeat 3 eval 'call main parse line=/src/app.c:7; leaf parse next; leaf parse next; back parse main'
	call main parse line=/src/app.c:7
	leaf parse next
	back parse main
	call main save
	branch syscall app!save+0x4 - trace=off syscall=write
	branch enter - app!save+0x6
	TID=- PID=- record mark mark - - text=saved
	record task signal app!save+0x8 '?+0x0' signal=SIGSEGV fatal=1
	record task exit - - signal=SIGSEGV
}

@test "branches give calls in order, with equal ones folded and events in place" {
	equal "$(session | tree | sed 's/, address 0x[0-9a-f]*//')" "$(text \
		'    app!main  (open)' \
		'      app!parse  x3  from app.c:7' \
		'        app!next  x2' \
		'      app!parse  from app.c:7' \
		'        app!next' \
		'      app!save  (open)' \
		'        [syscall write]' \
		'        [mark: saved]' \
		'        [signal SIGSEGV]' \
		'    [exit by SIGSEGV]' | cut -c 3-)"
}

@test "--depth folds what it makes equal, and --last keeps the open calls" {
	session >in
	equal "$(tree --depth 2 in | sed -n '2,3p' | xargs)" 'app!parse x4 from app.c:7 app!save (open)'
	contains "$(tree --depth 2 in)" 'signal SIGSEGV'
	equal "$(tree --last 2 in | grep -c next)" 0
	{
		branch enter - app!main+0x0
		for name in a b c d e; do leaf main $name; done
	} >many
	equal "$(tree --last 2 many | xargs)" 'app!main (open) ... app!d app!e'
}

@test "callers that show only by returns go above their callees, up to a gap" {
	{
		leaf inner one
		back inner outer
		leaf outer two
		record gap lost - - detail=full
		leaf other three
	} >in
	equal "$(tree in 2>/dev/null)" "$(text \
		'  app!outer  (began earlier)  (open)' \
		'    app!inner  (began earlier)' \
		'      app!one' \
		'    app!two' \
		'  [gap, lost: full]' \
		'  app!other  (began earlier)  (open)' \
		'    app!three')"
}

@test "spans give durations and instructions, summed where they fold" {
	{
		AT=1.1 span return leaf 1 10 10 start=1.0 dur=1500
		AT=1.2 span return leaf 1 10 10 start=1.1 dur=500
		AT=1.3 span return other 1 5 5 start=1.3 dur=-
		AT=1.4 span return main 0 1030 1005 start=1.0 dur=400000000
	} >in
	equal "$(tree in | tr -s ' ')" "$(text ' 400.000 ms 1,030 app!main' \
		' 2.000 us 20 app!leaf x2' ' - 5 app!other')"
	tac in >reversed
	run -1 --separate-stderr ptk-render --to tree reversed
	contains "$stderr" 'needs them in their own order'
}

@test "a span is not put under a call that it did not run in" {
	{
		AT=1.1 span return early 3 10 10 start=1.0 dur=1
		AT=1.5 span return inside 3 10 10 start=1.4 dur=1
		AT=1.6 span return late 1 50 20 start=1.3 dur=1
	} >in
	equal "$(tree in | cut -c 28-)" "$(text '  app!early' '  app!late' '    ... app!inside')"
}

@test "colour is for terminals, and names stay text" {
	need script
	session | sed 's/saved/\\x1b[2J/' >in
	lacks "$(tree in)" $'\e'
	at_terminal() { TERM=xterm NO_COLOR=$1 script -qec 'ptk-render --to tree in' /dev/null </dev/null; }
	contains "$(at_terminal '')" $'\e[1;31m[signal SIGSEGV'
	lacks "$(at_terminal '')" $'\e[2J'
	lacks "$(at_terminal 1)" $'\e'
}

@test "a real trace gives one tree from branches and from spans" {
	need_way software
	gcc -Og -g -fno-inline -o app "$SOURCE/examples/collatz.c"
	ptk-capture --backend software -o t.ptk -- ./app 30
	calls() {
		ptk-decode "$1" --within '!count_steps$' t.ptk | ptk-symbolize | ptk-render --to tree |
			grep -o 'app!next.*' | sed 's/.* x//; s/app.*/1/' | xargs
	}
	# The numbers of steps from 2 to 30; 12 and 13 fold, as do others.
	equal "$(calls --spans)" '1 7 2 5 8 16 3 19 6 14 9 17 4 12 20 7 15 10 23 10 111 18'
	equal "$(calls --calls)" "$(calls --spans)"
}

@test "system calls have their names, as strace gives them, and threads their statuses" {
	need strace
	need_way software
	exits 3 ptk-capture --backend software -o t.ptk -- sh -c 'cd /; umask 0; exit 3'
	exits 3 strace -o expected -qq sh -c 'cd /; umask 0; exit 3'
	equal "$(ptk-decode --calls t.ptk | grep -oP '\tsyscall=\K.*' | sed -n '/^chdir/,$p' | xargs)" \
		"$(cut -d'(' -f1 expected | sed -n '/^chdir/,$p' | xargs)"
	equal "$(ptk-decode t.ptk | grep -c $'\tsyscall\t')" "$(ptk-decode t.ptk | grep -c syscall=)"
	equal "$(ptk-decode t.ptk | records task 6,12 | tail -n 1)" $'exit\tstatus=3'
}

@test "a backtrace folds recursion, and uses lines= only while it fits the chain" {
	sample stack "leaf $(repeat 9 echo odd even | xargs) main" at=mark >in
	run -0 ptk-render --to backtrace in
	equal "$(sed 1d <<<"$output" | xargs)" \
		'#0 app!leaf+0x4 #1 app!odd+0x4 #2 app!even+0x4 (the last 2, 8 more times) #19 app!main+0x4'
	equal "$(sample stack 'f g' 'lines=-;g.c:2' | ptk-render --to backtrace | sed 1d | xargs)" \
		'#0 app!f+0x4 #1 app!g+0x4 g.c:2'
	lacks "$(sample stack 'f g' 'lines=f.c:1;x.c:9;g.c:2' | ptk-render --to backtrace)" .c:
}
