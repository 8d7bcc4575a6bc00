#!/usr/bin/env bats
# Under the software tracer a program does what it does natively, or the user and
# the file are told.
# shellcheck disable=SC2016,SC2154 # inner shells expand; run sets variables

load capture

setup_file() {
	common_setup
	compile native capture-native.c -lm
	compile fixed capture-native.c -static -lm
}

# as_native COMMAND...: prints the same, with no warning, and is traced to its end.
as_native() {
	"$@" >expected 3>&-
	capture "$@" >got 2>errors 3>&-
	diff expected got
	equal "$(tail -n +2 errors)" ''
	ptk-decode --calls t.ptk | ptk-symbolize >lines
	equal "$(records gap <lines)" ''
}

# warned TEXT STATUS COMMAND...: once on stderr, and once in the file.
warned() {
	ulimit -c 0
	exits "$2" capture "${@:3}" 2>errors
	equal "$(grep -c "$1" errors)" 1
	equal "$(ptk-info --tsv t.ptk | grep -c "^fact.note.*$1")" 1
}

@test "brk gives hundreds of megabytes, and says when it fails" {
	as_native native heap 100
	as_native fixed heap 50
	warned 'brk has failed' 1 fixed heap 100
}

@test "the limit on open files can be raised and lowered" {
	ulimit -Sn 100
	ulimit -Hn 1000
	as_native native files
	as_native sh -c 'ulimit -n 1000; ulimit -n; ulimit -n 8; sh -c "ulimit -Hn"'
}

@test "a raised limit on the stack holds after exec" {
	as_native sh -c 'ulimit -Ss 100000; native deep 15000; sh -c "ulimit -s"'
}

@test "a program that is only in memory runs, and is traced" {
	local native=$BATS_FILE_TMPDIR/native
	as_native "$native" from_memory
	equal "$(calls work)" 2
	as_native "$native" from_memory by-path
	equal "$(calls work)" 2
}

@test "an exec that fails returns its error" {
	printf '#!/no/such/shell\n' >script
	printf '#!%s/loop\n' "$PWD" >loop
	gcc -o no-loader -xc - -Wl,--dynamic-linker=/no/such/loader <<<'int main(void) {}'
	touch plain
	chmod +x script loop
	as_native native try_exec ./absent ./plain . ./script ./loop ./no-loader "$BATS_FILE_TMPDIR/fixed"
	contains "$(<got)" 'x (1) has'
}

@test "long arguments pass, and too long ones are an error" {
	local native=$BATS_FILE_TMPDIR/fixed
	ulimit -Ss 8192
	as_native "$native" long_arguments 100000 1900
	contains "$(<got)" '(100000) has'
	as_native "$native" long_arguments 1 2100
	contains "$(<got)" 'too long'
	as_native "$native" long_arguments 200000 0
	contains "$(<got)" 'too long'
	run -0 capture "$native" longest_arguments
	contains "$output" 'runs untraced: its arguments leave no room'
	contains "$output" 'x (1) has'
}

@test "after a chroot the next program runs, with a gap" {
	unshare -Ur true || skip "user namespaces are not allowed here"
	mkdir root
	cp "$BATS_FILE_TMPDIR/fixed" root
	run -0 capture unshare -Ur native confined root /fixed
	contains "$output" 'inside (6) has'
	contains "$output" '/fixed runs untraced'
	contains "$(ptk-decode --edges t.ptk | records gap)" 'as after a chroot'
}

@test "no temporary directory is needed" {
	as_native env TMPDIR=/no/such fixed hello
}

@test "clone3 works, and what clone cannot do gets a warning" {
	as_native native new_clone
	equal "$(calls work)" 1
	warned 'asks clone3 for more' 0 native newer_clone
	warned 'neither a thread nor a fork' 0 native odd_clone
}

@test "int 0x80 and an unknown system call get a warning" {
	warned 'it has no int 0x80' 132 fixed old_syscall
	warned 'syscall: 999.*ENOSYS' 0 fixed unknown_syscall
}

@test "a program with ASan is refused, and as a child it runs untraced" {
	local flags
	for flags in -static-libasan -s; do
		gcc -fsanitize=address $flags -o checked -xc - <<<'int main(void) { return 7; }'
		run -125 capture ./checked
		contains "$output" 'build it without -fsanitize'
	done
	run -7 capture env ASAN_OPTIONS=detect_leaks=0 ./checked
	contains "$output" './checked runs untraced: it was built with a sanitizer'
	gcc -o asking -xc - <<<'int __asan_init(void) __attribute__((weak));
		int main(void) { return !!__asan_init; }'
	as_native ./asking
}

@test "long double gets a warning where it loses digits" {
	warned 'long double' 0 fixed print_long 9007199254740993
	warned 'long double' 0 fixed print_long 1e400
	warned 'long double' 0 fixed print_long inf
	warned 'long double' 0 fixed widen 9007199254740993
	warned 'long double' 0 sh -c 'fixed divide_long; fixed divide_long'
	as_native fixed print_long 9007199254740992
	as_native fixed widen -9007199254740992
}

@test "floating-point flags and modes get a warning, and plain arithmetic none" {
	warned 'exception flags' 0 native flags
	warned 'floating-point mode' 0 fixed round_up
	warned 'floating-point mode' 0 fixed traps
	as_native native doubles
}

@test "10,240 threads take under 100 KB each, and one more is an error" {
	[[ $(fixed crowd 10300) == *done* ]] || skip "this machine has no room for so many threads"
	warned '10,240 threads' 0 --only fixed:work fixed crowd 10300 >out
	equal "$(head -n 1 out)" 'create: Resource temporarily unavailable'
	read -r count size < <(tail -n 1 out)
	equal "$count" 10239
	((size < 100))
	equal "$(ptk-decode t.ptk | records branch 5 | sort -u | wc -l)" 10239
}

@test "each of thousands of versions of generated code runs and decodes" {
	exits 11 capture fixed rewrite 5000
	ptk-decode --insns t.ptk >lines
	equal "$(records gap <lines)" ''
	equal "$(records insn 8,12 <lines | grep '^\[jit.*asm=mov' | cut -f2 | uniq | wc -l)" 5000
}

@test "past what readers take, generated code is left out and the file opens" {
	warned 'as much generated code as readers take' 11 fixed rewrite 200001
	contains "$(ptk-info --tsv t.ptk)" "$(row state whole)"
}

@test "a recording whose tracer has failed does not pass for whole" {
	run -125 capture sh -c 'fixed kill_tracer; fixed hello'
	contains "$output" 'the software tracer failed, and ended process'
	run -3 ptk-info --tsv t.ptk
	lacks "$output" "$(row state whole)"
	contains "$output" 'the software tracer failed'
	exits 3 ptk-decode --calls t.ptk | exits 3 ptk-symbolize >lines
	contains "$(calls work)" 1
}

@test "processes and threads in pid namespaces have the ids that we see" {
	unshare -Urpf true || skip "user and pid namespaces are not allowed here"
	capture sh -c 'unshare -Urpf fixed crowd 3 & unshare -Urpf --mount-proc fixed crowd 2; wait; echo $$' >out
	ptk-decode --calls t.ptk | ptk-symbolize >lines
	equal "$(records gap <lines)" ''
	equal "$(calls work)" '1 1 1 1 1'
	equal "$(grep 'call.*!work+0x0' lines | cut -f4 | sort | uniq -c | awk '{ print $1 }' | sort | xargs)" '2 3'
	# The inner ids are 1 to 4, and each thread's parent is one that we know.
	awk -F'\t' '$1 == "task" || $1 == "branch" { if ($4 < 5 || $5 < 5) exit 1; seen[$5] }
		$6 == "fork" && match($0, /parent=[0-9]+/) && !(substr($0, RSTART + 7, RLENGTH - 7) in seen) { exit 1 }' lines
}
