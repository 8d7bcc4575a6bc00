#!/usr/bin/env bats
# ptk-export, with perf as the judge.
# shellcheck disable=SC2154 # run sets stderr

load common
load perf

setup() {
	perf_setup
}

capture() {
	ptk-capture --backend software --force -o t.ptk -- "$@" >/dev/null
}

# "TID SOURCE TARGET" for each branch, thread by thread. 0 is unknown.
our_branches() {
	ptk-decode "$1" | awk -F'\t' '$1 == "branch" {
		print $5, $7 == "-" ? 0 : substr($7, 3), $9 == "-" ? 0 : substr($9, 3) }' | sort -s -k1,1
}

perf_branches() {
	perf "$@" --itrace=be -F tid,ip,addr | awk '$3 == "=>" { $0 = $1 " " $2 " " $4 } 1' | sort -s -k1,1
}

# same_branches LEAST [PERF-ARGUMENT...]
same_branches() {
	our_branches t.ptk >ours.txt
	[ "$(wc -l <ours.txt)" -ge "$1" ] || fail "only $(wc -l <ours.txt) branches"
	[ $# -gt 1 ] || { ptk-export --to perf -o t.data t.ptk && set -- "$1" script -i t.data; }
	perf_branches "${@:2}" | diff ours.txt - | head -20
}

@test "perf gives our branches, in our order, for xz" {
	need perf xz
	head -c 5000 "$SOURCE/libcommon/perf/records.c" >input
	capture xz -c input
	same_branches 100000
}

@test "perf gives our branches, in our order, for sqlite3" {
	need perf sqlite3
	capture sqlite3 :memory: 'create table t(a, b); create index i on t(b);
		insert into t select value, value * 7919 % 101 from generate_series(1, 100);
		select b, count(*) from t group by b order by 2 desc limit 3'
	same_branches 100000
}

@test "perf gives our branches, in our order, for awk" {
	need perf
	# shellcheck disable=SC2016 # awk's own
	capture awk '{ for (i = 1; i <= NF; i++) n[$i]++ } END { for (w in n) print n[w], w }' \
		"$SOURCE/libcommon/perf/records.c"
	same_branches 100000
}

@test "perf follows threads, children and exec" {
	need perf xz
	head -c 1500 "$SOURCE/libcommon/perf/records.c" >input
	capture sh -c 'xz -0 -T2 --block-size=1000 -c input | wc -c'
	same_branches 100000
	[ "$(cut -d' ' -f1 ours.txt | uniq | wc -l)" -ge 4 ]
}

@test "the pipe layout, from a pipe" {
	need perf
	capture sh -c 'true; true'
	same_branches 10000 script -i - < <(ptk-export -o - < <(cat t.ptk))
}

@test "--buildid-dir gives perf generated code, and a binary that is gone" {
	need perf
	compile generate generate.c -Wl,--build-id=none
	capture ./generate
	rm generate
	run -0 ptk-export -o t.data t.ptk
	contains "$output" "only with --buildid-dir"
	ptk-export --force --buildid-dir deep/bin -o t.data t.ptk
	same_branches 10000 --buildid-dir deep/bin script -i t.data
}

@test "perf tells apart two binaries that had the same path" {
	need perf
	compile one spin.c -O1
	compile two spin.c -O2 -DHOT=other
	capture sh -c 'ln one app; ./app 0; ln -f two app; ./app 0'
	rm app
	ptk-export --buildid-dir bin -o t.data t.ptk
	same_branches 10000 --buildid-dir bin script -i t.data
}

@test "raw PT, with and without timestamps" {
	need perf
	local start
	gcc -nostdlib -static -x assembler -o app - <<<'.globl _start; _start: jmp 1f; 1: syscall'
	for start in "$(psb 100)" '02820282028202820282028202820282 0223'; do
		bytes <<<"$start 9901 d1$(le 8 0x401000) 01" >raw.pt
		ptk-import --force --pt raw.pt --elf app -o t.ptk
		ptk-export --force t.ptk
		equal "$(perf_branches script -i perf.data | xargs)" "1 0 401000 1 401000 401002 1 401002 0"
	done
}

@test "our own decoder reads the export as it read the container" {
	capture sh -c 'echo | cat'
	ptk-export t.ptk
	# perf.data has no place for the names of system calls.
	diff <(ptk-decode t.ptk | records branch | sed 's/\tsyscall=.*//' | sort -s -k5,5) \
		<(ptk-decode perf.data | records branch | sort -s -k5,5)
}

@test "perf reads our samples, and names them from the embedded binary" {
	need_perf_record
	compile spin spin.c -fno-omit-frame-pointer
	ptk-capture --sample cpu-clock --chain fp --count -o t.ptk -- ./spin 100
	rm spin
	run -0 ptk-export --buildid-dir bin -o t.data t.ptk
	contains "$output" "counter readings have no place in a perf.data"
	diff <(ptk-decode t.ptk | our_samples | sort) <(perf_samples t.data | sort)
	equal "$(perf --buildid-dir bin script -i t.data -G -F ip,sym | grep -c ' hot$')" \
		"$(ptk-decode t.ptk | ptk-symbolize | records sample 8 | grep -c 'spin!hot+')"
}

# A perf.data with two samples of the tracepoint demo:tick, and its format.
tracepoint_data() {
	local data format
	hex() { printf '%b' "$1" | basenc --base16 -w0; }
	sized() { le 8 $((${#1} / 2)) && echo "$1"; }
	field() { printf '\\tfield:%s;\\toffset:%s;\\tsize:%s;\\tsigned:0;\\n' "$@"; }
	format="name: tick\nID: 77\nformat:\n$(field 'unsigned short common_type' 0 2)"
	format+="$(field 'int common_pid' 4 4)\n$(field 'int count' 8 4)\n"
	format+='print fmt: "count is %d", REC->count\n'
	data=$({
		hex '\x17\x08\x44tracing0.5\x00\x00\x08' && le 4 4096
		hex 'header_page\x00' && sized "$(hex "$(field 'u64 timestamp' 0 8)")"
		hex 'header_event\x00' && sized ''
		le 4 0 1 && hex 'demo\x00' && le 4 1 && sized "$(hex "$format")"
		le 4 0 0
	} | tr -d '\n')
	data+=$(zeros $(((8 - ${#data} / 2 % 8) % 8)))
	pipe_header
	attr 1 2 77 $((STAMPED | 1 | 1 << 10))
	record 78 0 "$(le 8 2 1) $(text demo:tick)"
	record 66 0 "$(le 8 $((${#data} / 2)))"
	echo "$data"
	comm_record 7 10 app
	record 9 1 "$(le 8 1 0x99) $(le 4 7 7) $(le 8 20 0) $(le 4 12 77 7 41)"
	record 9 1 "$(le 8 1 0x99) $(le 4 7 7) $(le 8 30 0) $(le 4 12 77 7 42)"
}

@test "perf shows a tracepoint's fields, after any number of trips, in both layouts" {
	local expected='demo:tick: count is 41 demo:tick: count is 42'
	need perf
	tracepoint_data | bytes >in.data
	equal "$(perf script -i - -F event,trace <in.data | xargs)" "$expected"
	ptk-import -o t.ptk in.data
	run -0 ptk-export -o t.data t.ptk
	equal "$output" ''
	equal "$(perf script -i t.data -F event,trace | xargs)" "$expected"
	ptk-import -o again.ptk t.data
	equal "$(ptk-export -o - again.ptk | perf script -i - -F event,trace | xargs)" "$expected"
}

@test "without a tracepoint's format, perf still shows its samples" {
	need perf
	tracepoint_data | bytes | ptk-import -o t.ptk
	ptk-cut --redact -o cut.ptk t.ptk
	run -0 ptk-export -o t.data cut.ptk
	contains "$output" "demo:tick: the recording lacks this tracepoint's format"
	equal "$(perf script -i t.data --ns -F time,event | xargs)" \
		'0.000000020: demo:tick: 0.000000030: demo:tick:'
}

@test "a container that is cut short is exported as far as it goes" {
	need perf
	capture true
	head -c -40 t.ptk >cut.ptk
	run -3 ptk-export -o t.data cut.ptk
	contains "$output" "cut.ptk: "
	[ "$(perf script -i t.data --itrace=b -F ip | wc -l)" -gt 10000 ]
}

@test "an old output is kept unless --force is given" {
	capture true
	echo precious >perf.data
	run -0 ptk-export t.ptk
	equal "$(<perf.data.old)" precious
	equal "$(stat -c %a perf.data)" 600
	ptk-export --force t.ptk
	equal "$(echo perf.data*)" "perf.data perf.data.old"
}

@test "a full disk is an error, and a closed pipe is not" {
	capture true
	run -1 ptk-export -o /dev/full t.ptk
	contains "$output" "/dev/full: cannot write: No space left"
	run -1 bash -c 'ulimit -f 8; ptk-export -o small.data t.ptk'
	contains "$output" "small.data: cannot write"
	[ ! -e small.data ]
	run -0 bash -c 'set -o pipefail; mkfifo go; { cat go; ptk-export -o - t.ptk; } | { exec <&-; : >go; }'
	equal "$output" ""
}

@test "bad input and wrong usage leave no output" {
	: >empty
	echo 'some text, and no trace' >foreign
	run -1 ptk-export missing
	contains "$output" "missing: "
	run -1 ptk-export empty
	contains "$output" "is empty"
	run -1 ptk-export foreign
	contains "$output" "foreign: "
	run -2 ptk-export --to ctf foreign
	contains "$output" perf
	[ ! -e perf.data ]
	run -0 ptk-export --help
	contains "$output" "perf script"
}
