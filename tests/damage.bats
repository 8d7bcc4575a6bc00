#!/usr/bin/env bats
# Seeded flips and truncations, and files made to do harm.
load common

PATH=$BUILD/tests/unit:$PATH

# Two builds take turns at the same addresses, so that a lost mapping or module
# would give the wrong names.
two_programs() {
	compile first tiny.c -nostdlib -static
	compile second tiny.c -nostdlib -static -O1 -Dleaf=other_leaf -Dbranch=other_branch
	compile relay relay.c -nostdlib -static
}

# The time goes into starting commands, which the sanitizers make five times as
# slow. So they get a quarter of the cases; the fuzzers give them many more.
damage() {
	if sanitized; then
		"$TESTS/damage" "$1" 125 25
	else
		"$TESTS/damage" "$1" 500 100
	fi
}

@test "500 flips and 100 truncations of a flow file" {
	two_programs
	ptk-capture -o flow.ptk --backend software -- ./relay ./first ./second
	damage flow.ptk
}

@test "whichever sideband chunk is lost, no branch is given to the program before" {
	local start type tried=0
	two_programs
	ptk-capture -o flow.ptk --backend software -- ./relay ./first ./second
	ptk-decode flow.ptk | records branch 2,4,7,8 | sort -u >right
	while read -r start _ type _; do
		[ "$type" = 8 ] || continue
		cp flow.ptk t.ptk
		chunks flip t.ptk $((start + 110)) 32
		run -3 ptk-decode t.ptk
		equal "$(records branch 2,4,7,8 <<<"$output" | awk '$4 ~ /^[a-z]/' | sort -u |
			comm -13 right -)" ''
		tried=$((tried + 1))
	done < <(chunks list flow.ptk)
	((tried >= 2))
}

@test "500 flips and 100 truncations of a sample file" {
	need_way timer
	two_programs
	ptk-capture -o whole.ptk --sample cpu-clock:u --sample task-clock:u -F 1000 \
		--chain dwarf --stack-size 256 -- ./relay ./first ./second spin
	damage whole.ptk
}

# le VALUE BYTES, and padded TEXT: as "chunks forge" spells bytes.
le() {
	printf "%0$((2 * $2))x" "$1" | fold -w 2 | rev | tr -d '\n' | rev | sed 's/../\\x&/g'
}

padded() {
	printf '%s' "$1"
	le 0 $((256 - $(printf '%b' "$1" | wc -c)))
}

# forge_trace PATH NAME [MODULE-LINE DATA-LINE]: a sample in a mapping of the
# path, with the name wherever a file can hold one.
forge_trace() {
	local path=$1 name=$2 pid='\x07\x00\x00\x00\x07\x00\x00\x00'
	chunks forge <<-END
		type=1
		type=4 : host\x00$name\x00$name\x00value\x00
		type=5 : $(le 64 8)$(le 1 4)$(le 64 4)$(le 0 8)$(le 1 8)$(le 3 8)$(le 0 32)$name\x00$name\x00
		${3:-type=99}
		${4:-type=99}
		type=8 : $(le 3 4)$(le 0 2)$(le 272 2)$pid$(padded "$name")
		type=8 : $(le 1 4)$(le 2 2)$(le 296 2)$pid$(le 4096 8)$(le 4096 8)$(le 0 8)$(padded "$path")
		type=9 : $(le 9 4)$(le 2 2)$(le 24 2)$(le 4096 8)$pid
		type=13 first=1 : mark\x00$name\x00
		type=14 first=1 : lost\x00$name\x00
		type=16 : $name
		type=3
	END
}

every_command() {
	ptk-info "$1"
	ptk-info --tsv "$1"
	ptk-cut --force --minimal --redact -o cut.ptk "$1"
	ptk-decode < <(cat "$1") | ptk-symbolize --lines | tee lines
	ptk-stat lines
}

@test "a recorded path that is a FIFO or a device does not block" {
	local path
	mkfifo fifo
	export -f every_command
	for path in "$PWD/fifo" /dev/null /dev/stdin; do
		forge_trace "$path" plain >t.ptk
		run -3 timeout 100 bash -c 'every_command t.ptk'
		contains "$output" "${path##*/}+0x0"
	done
}

@test "control characters in names reach no terminal" {
	forge_trace '/a\x1b[2J\x07\x0d' '\x1b]0;x\x07\xc2\x9b\x0a\x08' >t.ptk
	run -3 every_command t.ptk
	contains "$output" '\x1b]0;x\x07'
	equal "$(printf '%s' "$output" | tr -d '\t\n -~')" ""
}

@test "a recorded path makes nothing be written outside the cache" {
	mkdir -p a/b/c
	cd a/b/c
	forge_trace ../../escaped plain \
		"type=6 : $(le 1 2)$(le 8 2)$(le 7 20)$(le 0 8)$(le 4 8)$(le 0 8)$(le 4 8)../../escaped\x00" \
		"type=7 : code" >../t.ptk
	ptk-decode < <(cat ../t.ptk) >../lines || true
	ptk-export --to perf --buildid-dir cache -o - ../t.ptk >/dev/null || true
	grep -q "^#trace.$XDG_CACHE_HOME/" ../lines
	cd ../../..
	equal "$(find . -type f ! -path './.cache/*' ! -path './a/b/c/cache/*' | sort | xargs)" "./a/b/lines ./a/b/t.ptk"
}

@test "past a limit, a file is refused at once and in little memory" {
	! sanitized || skip "the sanitizers need more address space"
	ulimit -v 500000
	printf '%s\n' type=1 'type=10 size=0x7fffffffffff : x' | chunks forge >t.ptk
	run -1 ptk-decode -j 1 t.ptk
	contains "$output" "past the limit of 33554432 bytes in a chunk"
	{
		echo type=1
		seq -f 'type=7 stream=%.0f' 200001
	} | chunks forge >t.ptk
	run -1 ptk-info t.ptk
	contains "$output" "more than 200000 modules"
	run -1 ptk-cut --redact -o cut.ptk t.ptk
	contains "$output" "more than 200000 modules"
}
