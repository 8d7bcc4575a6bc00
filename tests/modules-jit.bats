#!/usr/bin/env bats
# Names of code that a runtime or the kernel generates: jitdump and eBPF.
# shellcheck disable=SC2034 # capture.bash reads capturer

load capture
load perf
load pebs

setup_file() {
	common_setup
	need gcc
	compile jit jitdump.c
}

setup() {
	perf_setup
	PATH=$BATS_FILE_TMPDIR:$PATH
}

# The functions and lines of the generated code in the lines on stdin, in turn.
generated() {
	ptk-symbolize --lines "$@" | awk -F'\t' '$8 ~ /^.jit/' >generated
	paste -d' ' <(cut -f8 generated | sed -E 's/^.jit.(#[0-9a-f]+)?//; s/(#[0-9a-f]+)?\+0x.*//') \
		<(tags line <generated) | uniq
}

ALL_LINES='!first /src/my script.js:10
!first /src/my script.js:11
!second one /src/my script.js:20
!second one /src/my script.js:21
!second one /src/my script.js:20
!second one /src/my script.js:21'

# A sample falls on a function's ret now and then.
loops() {
	generated "$@" | grep -v ':[12]1$' | uniq
}

LOOP_LINES='!first /src/my script.js:10
!second one /src/my script.js:20'

@test "flow has the name and line of the function that was there at the time" {
	need_tracer
	capture -- jit 5
	rm jit-*.dump
	equal "$(ptk-decode t.ptk | generated)" "$ALL_LINES"
	# shellcheck disable=SC2002 # a pipe, so that the names go by the cache
	equal "$(cat t.ptk | ptk-decode | generated)" "$ALL_LINES"
	equal "$(ptk-decode t.ptk | grep -v '^#' | generated --trace t.ptk)" "$ALL_LINES"

	ptk-cut --minimal --redact -o small.ptk t.ptk
	equal "$(ptk-decode small.ptk | generated 2>/dev/null)" $'!first -\n!second one -'
	zstd -dc small.ptk >small
	run -1 grep -a 'my script' small
}

@test "so have samples" {
	need_way timer
	ptk-capture -o t.ptk --sample cpu-clock:u -- jit 50000000
	rm jit-*.dump
	equal "$(ptk-decode t.ptk | loops)" "$LOOP_LINES"
}

@test "a perf.data's jitdump is read from disk; reused addresses need its clock" {
	need_perf_record
	perf record -q -N -k mono -e cpu-clock:u -o mono.data jit 50000000
	equal "$(ptk-decode mono.data | loops 2>err)" "$LOOP_LINES"
	contains "$(cat err)" "$(echo "$PWD"/jit-*.dump): nothing proves"
	mkdir root
	mv jit-*.dump root
	equal "$(ptk-decode mono.data | loops --sysroot root 2>/dev/null)" "$LOOP_LINES"
	equal "$(ptk-decode mono.data | loops 2>err)" ' -'
	contains "$(cat err)" 'dump: not found'

	perf record -q -N -e cpu-clock:u -o other.data jit 50000000
	equal "$(ptk-decode other.data | loops 2>err)" $' -\n!second one /src/my script.js:20'
	contains "$(cat err)" 'perf record -k mono'
}

@test "a jitdump that is cut short or damaged gives what came before" {
	jit
	mv jit-*.dump whole
	start=$(od -An -tx8 -j56 -N8 whole | tr -d ' ')
	{
		row '#module' '[jit]' - '[jit]'
		row '#jitdump' 7 "$PWD/jit-7.dump" monotonic
		row sample 0.1 - 7 7 e "0x$start" "[jit]+0x$start" - -
	} >lines
	head -c 200 whole >jit-7.dump
	equal "$(generated lines 2>/dev/null)" '!first /src/my script.js:10'
	head -c 150 whole >jit-7.dump
	equal "$(generated lines 2>/dev/null)" ' -'
	for ((at = 0; at < $(wc -c <whole); at += 12)); do
		{ head -c $at whole && printf '\377\0\0\377' && tail -c +$((at + 5)) whole; } >jit-7.dump
		ptk-symbolize --lines lines >out 2>/dev/null
	done
}

@test "node's functions have their names and lines, after the script is gone" {
	need node
	need_way timer
	cat >work.js <<-'EOF'
		function churn(n) {
		  let sum = 0;
		  for (let i = 0; i < n; i++) sum = (sum * 31 + i) % 1000003;
		  return sum;
		}
		for (let round = 0; round < 300; round++) churn(100000);
	EOF
	ptk-capture -o t.ptk --sample cpu-clock:u -- node --perf-prof work.js
	rm work.js jit-*.dump
	ptk-decode t.ptk | ptk-symbolize --lines | records sample | grep -P '\t.jit.!\S*\*churn' |
		tags line >found
	(($(wc -l <found) >= 20 && $(grep -cxF "$PWD/work.js:3" found) * 10 >= $(wc -l <found) * 9))
}

# ksymbol TIME ADDRESS SIZE FLAGS NAME
ksymbol() {
	record 17 0 "$(le 8 "$2") $(le 4 "$3") $(le 2 1 "$4") $(text "$5") $(stamp 7 "$1" 0)"
}

@test "KSYMBOL records name kernel code while it is loaded" {
	local at=0xffffffffc0001000
	{
		pipe_header
		attr 1 1 0 $((STAMPED | 1))
		ksymbol 1 $at 0x40 0 bpf_prog_11_one
		sample_record 7 2 $((at + 0x10)) 1
		sample_record 7 3 $((at + 0x40)) 1
		ksymbol 4 $at 0x40 1 bpf_prog_11_one
		sample_record 7 5 $((at + 0x10)) 1
		ksymbol 6 $at 0x80 0 bpf_prog_22_two
		sample_record 7 7 $((at + 0x10)) 1
	} | bytes >p.data
	ptk-import -o t.ptk p.data
	ptk-cut --minimal --redact -o small.ptk t.ptk
	ptk-export -o out.data t.ptk
	each '[kernel:bpf_prog_11_one]!bpf_prog_11_one+0x10' '?+0xffffffffc0001040' \
		'?+0xffffffffc0001010' '[kernel:bpf_prog_22_two]!bpf_prog_22_two+0x10' >expected
	for file in p.data t.ptk small.ptk out.data; do
		ptk-decode $file | ptk-symbolize | records sample 8 | diff expected -
	done
}

in_bpf() {
	{ ptk-decode t.ptk | ptk-symbolize || true; } 2>/dev/null | records sample 8 |
		grep -E '!bpf_prog_[0-9a-f]{16}_spin\+' >/dev/null
}

@test "an eBPF program is named, whether it is loaded during a capture or before" {
	need_way timer
	compile bpf-spin bpf-spin.c
	[ "$(id -u)" = 0 ] && [ "$(cat /proc/sys/net/core/bpf_jit_kallsyms)" = 1 ] &&
		./bpf-spin || skip "no right to load eBPF, or it is not compiled"
	ptk-capture -o t.ptk --sample cpu-clock -- ./bpf-spin 50
	in_bpf
	rm t.ptk

	mkfifo in out
	./bpf-spin 0 <in >out 3>&- &
	exec {to}>in
	read -r <out
	ptk-capture -o t.ptk --sample cpu-clock -p $! {to}>&- 3>&- &
	capturer=$!
	eventually in_bpf
	finish 0
}
