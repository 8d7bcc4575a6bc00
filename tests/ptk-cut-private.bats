#!/usr/bin/env bats
# What a minimal, redacted cut must not hold, by a search of all its bytes.
load common
load perf

PATH=$BUILD/tests/unit:$PATH

setup() {
	common_setup
	need zstd
}

# found FILE PATTERN: the different texts in it that match, in one line.
found() {
	zstd -qdc "$1" | { grep -aoE "$2" || true; } | sort -u | xargs
}

@test "the names of generated code lose their directories" {
	local list='1000 10 JS:*ran /home/ann/plans/app.js:3:9
1010 10 JS:~next file:///home/ann/plans/lib.mjs:1:1
1020 10 Ljava/util/Map;::get
'
	local symbols_module
	symbols_module=$({ le 2 5 0 && zeros 20 && le 8 1 ${#list} 0 ${#list}; } | tr -d '\n' | sed 's/../\\x&/g')
	chunks forge >t.ptk <<-END
		type=1
		type=6 pid=7 : ${symbols_module}[jit]\x00
		type=7 : ${list//$'\n'/\\x0a}
		type=3
	END
	ptk-cut --redact -o cut.ptk t.ptk
	equal "$(found cut.ptk 'home|ann|plans')" ''
	equal "$(found cut.ptk 'JS:.*|Ljava.*')" \
		'JS:*ran app.js:3:9 JS:~next file:lib.mjs:1:1 Ljava/util/Map;::get'
}

# A library in which every function that runs lies between two that do not.
library() {
	local n
	for n in {1..40}; do
		echo "int hidden_$n(int x) { return x * 0x5ec2e7$((10 + n)); }"
		echo "int ran_$n(int x) { return x + $n; }"
	done
	cat <<-'END'
		int hidden_alias_of_a_function(int) __attribute__((alias("ran_1")));
		int hidden_variable = 1;
		int hidden_import(void);
		int hidden_caller(void) { return hidden_import(); }
		__attribute__((section("hidden_section"))) int hidden_apart(void) { return 1; }
		__asm__(".text; .globl ran_unsized; hidden_before: nop; ran_unsized: ret; hidden_after: nop");
	END
}

program() {
	echo 'void ran_unsized(void);'
	printf 'int ran_%d(int);\n' {1..40}
	echo 'int main(void) { ran_unsized();'
	printf 'ran_%d(0);\n' {1..40}
	echo '}'
}

same_lines() {
	cmp <(ptk-decode "${@:3}" "$1" | ptk-symbolize | grep -v '^#') \
		<(ptk-decode "${@:3}" "$2" | ptk-symbolize | grep -v '^#')
}

@test "no name or code of a function that never ran, though it adjoins one that did" {
	local flags
	library >lib.c
	program >app.c
	for flags in '-O0 -g' '-O2 -falign-functions=1 -fno-asynchronous-unwind-tables' '-O1 -s'; do
		# shellcheck disable=SC2086 # several words
		gcc $flags -shared -fPIC -o libwork.so lib.c
		gcc -o app app.c -L. -lwork -Wl,-rpath,"$PWD",--allow-shlib-undefined,-z,lazy
		ptk-capture --backend software --force -o t.ptk -- ./app
		contains "$(found t.ptk 'hidden_[0-9a-z]+')" hidden_40
		run -0 ptk-cut --minimal --redact --force -o cut.ptk t.ptk
		lacks "$output" differently
		equal "$(found cut.ptk 'hidden_[0-9a-z]+')" ''
		equal "$(found cut.ptk 'ran_[0-9a-z]+' | wc -w)" 41
		[ -n "$(found t.ptk $'\xe7\xc2\\^')" ]
		equal "$(found cut.ptk $'\xe7\xc2\\^')" ''
		same_lines t.ptk cut.ptk
	done
}

@test "every function that the copy of a real program names is in its trace" {
	need awk strings
	ptk-capture --backend software -o t.ptk -- awk 'BEGIN { print 1 / 3 }' >/dev/null
	run -0 ptk-cut --minimal --redact -o cut.ptk t.ptk
	lacks "$output" differently
	same_lines t.ptk cut.ptk
	ptk-decode --edges t.ptk | records '#module' 4 | grep ^/ |
		xargs nm -D --defined-only | awk '$2 ~ /[TWi]/ { sub(/@.*/, "", $3); print $3 }' | sort -u >all
	ptk-decode --insns t.ptk | ptk-symbolize | records insn 8 |
		sed -E 's/^[^!]*!//; s/[@#+].*//' | sort -u >ran
	zstd -qdc cut.ptk | strings -n 8 | sort -u | comm -12 - all >named
	(($(wc -l <named) > 20))
	equal "$(comm -23 named ran | xargs)" ''
}

@test "a frame of a call chain keeps the name that it is shown with, and no other" {
	local start
	cat >app.s <<-'END'
		.globl _start
		hidden_1: nop
		_start: call ran_leaf
		hidden_2: nop
		ran_leaf: nop
		hidden_3: nop
		ran_interrupted: nop
		hidden_4: nop
	END
	gcc -nostdlib -static -Wl,--build-id,-Ttext=0x401000 -o app app.s
	start=0x401000
	{
		pipe_header
		attr 1 1 0 $((STAMPED | 1 | 1 << 5))
		record 67 2 "$(le 4 -1) $(readelf -n app | awk '/Build ID/ { print $3 }') $(zeros 4) $(text "$PWD/app")"
		mmap_record 7 10 $start 0x1000 0x1000 "$PWD/app"
		# The leaf; a return address; after a marker, an interrupted ip.
		record 9 2 "$(le 8 1 $start+7) $(le 4 7 7) $(le 8 20 0 5 -512 $start+7 $start+6 -512 $start+9)"
	} | bytes | ptk-import -o t.ptk
	ptk-cut --minimal --redact -o cut.ptk t.ptk
	equal "$(found cut.ptk 'hidden_.')" ''
	contains "$(ptk-decode cut.ptk | ptk-symbolize)" \
		'chain=app!ran_leaf+0x0;app!_start+0x5;app!ran_interrupted+0x0'
}

@test "no name of an eBPF program that never ran" {
	local at=0xffffffffc0001000
	{
		pipe_header
		attr 1 1 0 $((STAMPED | 1))
		record 17 0 "$(le 8 $at) $(le 4 0x40 1) $(text bpf_prog_11_hidden) $(stamp 7 1 0)"
		record 17 0 "$(le 8 $at+0x40) $(le 4 0x40 1) $(text bpf_prog_22_ran) $(stamp 7 1 0)"
		sample_record 7 2 $((at + 0x40)) 1
	} | bytes | ptk-import -o t.ptk
	ptk-cut --minimal --redact -o cut.ptk t.ptk
	equal "$(found t.ptk 'bpf_prog_[0-9a-z_]+')" 'bpf_prog_11_hidden bpf_prog_22_ran'
	equal "$(found cut.ptk 'bpf_prog_[0-9a-z_]+')" bpf_prog_22_ran
	same_lines t.ptk cut.ptk
}
