#!/usr/bin/env bats
load common

PATH=$BUILD/tests/unit:$PATH
SAMPLES=$SOURCE/formats/container
WORK=(awk 'BEGIN { for (i = 0; i < 300000; i++) s[int(rand() * 999)] += rand() < .5 }')

setup_file() {
	common_setup
	export LOGNAME=someuser
	mkdir secret-place
	compile secret-place/thrower thrower.cc -static-libstdc++ -static-libgcc -Wl,-rpath,/secret-library-path
	ptk-capture -o thrower.ptk --backend software -- secret-place/thrower
	ptk-capture -o long.ptk --backend software -- "${WORK[@]}"
}

setup() {
	common_setup
	cp "$BATS_FILE_TMPDIR"/*.ptk .
}

# names DECODE-OPTION...: the records, with their names.
names() {
	ptk-decode "$@" | ptk-symbolize | grep -v '^#'
}

# same WHOLE CUT [DECODE-OPTION...]
same() {
	names "${@:3}" "$1" >expected
	names "${@:3}" "$2" | cmp expected -
	[ -s expected ]
}

# span FILE FROM TO: that part of its time, in percent, as A,B.
span() {
	ptk-info --tsv "$1" | awk -v from="$2" -v to="$3" '
		$2 == "first-time" { first = $3 }
		$2 == "duration" { printf "%.9f,%.9f", first + $3 * from / 100, first + $3 * to / 100 }'
}

bytes_of() {
	ptk-info --tsv "$1" | awk -v type="$2" '$1 == "content" && $2 == type { print $4 }'
}

sample() {
	need_way timer
	ptk-capture -o samples.ptk --sample cpu-clock:u "$@"
}

@test "with no option, the copy decodes the same" {
	ptk-cut -o copy.ptk thrower.ptk
	same thrower.ptk copy.ptk
	equal "$(stat -c %a copy.ptk)" 600
}

@test "--time gives the lines of ptk-decode --time, in less space, from a pipe too" {
	local part
	part=$(span long.ptk 50 60)
	ptk-cut --time "$part" -o cut.ptk long.ptk
	ptk-decode --time "$part" --edges long.ptk | records branch >expected
	ptk-decode --edges cut.ptk | records branch | cmp expected -
	[ -s expected ]
	(($(bytes_of cut.ptk pt) < $(bytes_of long.ptk pt) / 2))
	ptk-cut --time "$part" -o - < <(cat long.ptk) | ptk-decode --edges | records branch | cmp expected -
	equal "$(find .cache -name 'cut-*')" ""
}

@test "a cut of a cut keeps what both do" {
	sample -- "${WORK[@]}"
	ptk-cut --time "$(span samples.ptk 20 60)" -o first.ptk samples.ptk
	ptk-cut --time "$(span samples.ptk 40 90)" -o second.ptk first.ptk
	names --time "$(span samples.ptk 40 60)" samples.ptk | cmp - <(names second.ptk)
	equal "$(ptk-info --tsv second.ptk | records event 6)" "$(names second.ptk | grep -c ^sample)"
}

@test "--tid keeps one thread's flow and samples" {
	local tid
	compile tiny tiny.c -nostdlib -static
	compile relay relay.c -nostdlib -static
	ptk-capture -o flow.ptk --backend software -- ./relay ./tiny ./tiny
	sample -- ./relay ./tiny ./tiny spin
	for file in flow.ptk samples.ptk; do
		tid=$(ptk-info --tsv $file | records thread 4 | sort -n | tail -n 1)
		ptk-cut --force --tid "$tid" -o cut.ptk $file
		names --tid "$tid" $file | cmp - <(names cut.ptk)
		equal "$(ptk-info --tsv cut.ptk | awk '$1 == "thread" && $5 + $6 { print $4 }')" "$tid"
	done
}

@test "an empty selection says what the recording does hold" {
	local flag first last pid
	read -r first last < <(ptk-info --tsv thrower.ptk | awk '$2 ~ /^(first|last)-time$/ { print $3 }' | xargs)
	pid=$(ptk-decode thrower.ptk | records branch 4 | sort -u)
	for flag in --tid=1 --time=0,0.05 "--time=$((${last%.*} + 2)),"; do
		run -0 ptk-cut "$flag" --force -o cut.ptk thrower.ptk
		contains "$output" "no trace, sample or reading is in that selection"
		contains "$output" "holds the times $first to $last; pid $pid; tid $pid"
	done
	run -0 ptk-cut --time "$first," --tid "$pid" --force -o cut.ptk thrower.ptk
	equal "$output" ''
}

@test "--minimal decodes and symbolizes to the same lines, in every mode" {
	ptk-cut --minimal -o cut.ptk thrower.ptk
	same thrower.ptk cut.ptk
	grep -q 'thrower!shapes::divide(int, int)' expected
	grep -q '@plt' expected
	same thrower.ptk cut.ptk --reference
	same thrower.ptk cut.ptk --calls
	same thrower.ptk cut.ptk --profile 100
	ptk-decode --insns thrower.ptk | records insn | cmp - <(ptk-decode --insns cut.ptk | records insn)
	(($(stat -c %s cut.ptk) < $(stat -c %s thrower.ptk) / 10))
}

@test "--minimal goes with --time, and with itself" {
	local part
	part=$(span long.ptk 70 72)
	ptk-cut --minimal --time "$part" -o cut.ptk long.ptk
	ptk-cut --minimal -o again.ptk cut.ptk
	names --edges --time "$part" long.ptk >expected
	names --edges again.ptk | cmp expected -
}

@test "--minimal keeps the unwind tables and kernel names that samples need" {
	need_way timer
	ptk-capture -o samples.ptk --sample cpu-clock --chain dwarf -- "${WORK[@]}"
	ptk-cut --minimal -o cut.ptk samples.ptk
	same samples.ptk cut.ptk
	grep -q '!__libc_start_main' expected
	(($(bytes_of cut.ptk module-data) < $(bytes_of samples.ptk module-data)))
}

# check_private FILE
check_private() {
	need zstd strings
	zstd -dc "$1" | strings -n 2 >text
	run -1 grep -E 'secret[- ]|someuser|/(lib|lib64|tmp|home|bin)/' text
	run -1 grep -F "$BATS_FILE_TMPDIR" text
	run -1 grep -E '^fact.(host|user|directory|command)' <(ptk-info --tsv "$1")
	[ "$(uname -n | wc -c)" -lt 6 ] || run -1 grep -F "$(uname -n)" text
}

@test "a minimal, redacted cut of a dynamically linked program is small and private" {
	echo 'int main(void) { return __builtin_puts("secret text") < 0; }' >hello.c
	gcc -g -o hello hello.c
	ptk-capture -o t.ptk --backend software -- "$PWD/hello" secret-argument
	run -0 ptk-cut --minimal --redact -o cut.ptk t.ptk
	contains "$output" "remains: the names of files"
	(($(stat -c %s cut.ptk) < 200000))
	check_private cut.ptk
	same t.ptk cut.ptk
}

@test "--redact alone leaves no directory in the modules either" {
	ptk-cut --redact -o cut.ptk thrower.ptk
	check_private cut.ptk
	same thrower.ptk cut.ptk
}

@test "--redact unwinds stacks, and then drops them and the registers" {
	compile tiny tiny.c -nostdlib -static
	sample --chain dwarf --registers -- ./tiny secret-argument
	zstd -dc samples.ptk | grep -ac secret-argument
	ptk-cut --redact -o cut.ptk samples.ptk
	check_private cut.ptk
	names samples.ptk >whole
	grep -q 'chain=tiny!leaf.*;tiny!_start.*rax=' whole
	sed 's/\trax=.*//' whole | diff - <(names cut.ptk)
}

@test "--redact blanks the registers of PEBS records, and PTWRITE values" {
	contains "$(cat "$SAMPLES/pebs.txt")" rax=0x5ec2e7
	ptk-cut --redact -o pebs.ptk "$SAMPLES/pebs.ptk"
	lacks "$(names pebs.ptk)" 5ec2e7
	equal "$(names pebs.ptk | cut -f 1-10)" "$(cut -f 1-10 "$SAMPLES/pebs.txt")"
	# A PTW, and a block of registers with a packet that straddles two chunks.
	chunks forge >t.ptk <<-END
		type=1
		type=10 flags=4 : $(printf '\\x02\\x82%.0s' {1..8})\x02\x23\x02\x32secret00\x02\x63\x01\x14sec
		type=10 position=35 : ret01\x02\x63\x04\x04kept-ip!\x02\x33
		type=3
	END
	ptk-cut --redact -o pt.ptk t.ptk
	zstd -dc pt.ptk | tr -d '\0' >bytes
	run -1 grep -aE 'sec|ret0' bytes
	grep -aq kept-ip bytes
	equal "$(bytes_of pt.ptk pt)" "$(bytes_of t.ptk pt)"
}

@test "--redact keeps apart two files of one name, and an address filter" {
	mkdir a b
	compile a/tiny tiny.c -nostdlib -static
	compile b/tiny tiny.c -nostdlib -static -O0 -Dleaf=other
	compile relay relay.c -nostdlib -static
	ptk-capture -o t.ptk --backend software --only tiny -- ./relay a/tiny b/tiny
	ptk-cut --minimal --redact -o cut.ptk t.ptk
	same t.ptk cut.ptk
	grep -q 'tiny#[0-9a-f]*!other' expected
	equal "$(ptk-decode cut.ptk | grep '^#only')" "$(ptk-decode t.ptk | grep '^#only')"
}

@test "--redact cleans marks, and warns of a name that has to stay" {
	compile someuser-tool tiny.c -nostdlib -static
	ptk-capture -o t.ptk --backend software -- ./someuser-tool
	run -0 ptk-cut --redact -o cut.ptk t.ptk
	contains "$output" "the name 'someuser-tool' remains"
	chunks forge >t.ptk <<-'END'
		type=1
		type=4 : host\x00box.example\x00user\x00ann (uid 7)\x00novel\x00private\x00
		type=13 first=1 : mark\x00ann opened /home/ann/plan.txt on box, and planned\x00
		type=3
	END
	ptk-cut --force --redact -o cut.ptk t.ptk
	contains "$(ptk-decode cut.ptk)" "text=[redacted] opened plan.txt on [redacted], and planned"
	lacks "$(ptk-info cut.ptk)" private
}

@test "a damaged input gives what can be saved, with status 3" {
	head -c -200 thrower.ptk >short.ptk
	run -3 ptk-cut --minimal --redact -o cut.ptk short.ptk
	contains "$output" "cut short"
	run -3 ptk-decode -j 1 --edges cut.ptk
	exits 3 names short.ptk | records branch >expected
	exits 3 names cut.ptk | records branch | cmp expected -
}

@test "it may replace its own input, and otherwise keeps the earlier file" {
	cp thrower.ptk t.ptk
	ptk-cut --minimal -o t.ptk t.ptk
	cmp t.ptk.old thrower.ptk
	ptk-cut --force --redact -o t.ptk t.ptk
	same thrower.ptk t.ptk
}

@test "it says what is wrong with its input, output and usage" {
	ptk-export --to perf -o perf.data "$SAMPLES/samples.ptk"
	run -1 ptk-cut -o cut.ptk perf.data
	contains "$output" "make a container of it with ptk-import"
	run -1 ptk-cut -o cut.ptk missing
	[ ! -e cut.ptk ]
	run -1 ptk-cut -o /dev/full thrower.ptk
	contains "$output" "No space left"
	run -0 bash -c 'set -o pipefail; ptk-cut -o - thrower.ptk | head -c 1 >/dev/null'
	equal "$output" ""
	run -2 ptk-cut thrower.ptk
	run -2 ptk-cut -o cut.ptk --tid x thrower.ptk
	run -2 ptk-cut -o cut.ptk --time 2,1 thrower.ptk
}
