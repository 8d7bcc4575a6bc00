#!/usr/bin/env bats
# ptk-import: raw PT, perf.data, and what every input has in common.
# shellcheck disable=SC2154 # bats sets stderr

load common
load perf
load pebs

setup() {
	perf_setup
}

# NOP, a JNE over the next NOP, and an indirect JMP.
CODE='90 7501 90 ffe0'

# flow ADDRESS: PT that enters there, takes the JNE and leaves by the JMP.
flow() {
	echo "$(psb 1000) 9901 d1$(le 8 "$1") 06 01"
}

insns() {
	ptk-decode --insns "$@" | records insn | columns 6,7,8 | xargs
}

@test "--raw loads a whole file at an address, and embeds it" {
	bytes <<<"cccc $CODE" >code
	flow 0x5002 | bytes >in.pt
	ptk-import --pt in.pt --raw code:0x5000 --cpu 6/85/7
	rm code
	equal "$(insns trace.ptk)" "nop 0x5002 code+0x2 jnz 0x5003 code+0x3 jmp 0x5006 code+0x6"
	equal "$(insns --reference trace.ptk)" "$(insns trace.ptk)"
	equal "$(stat -c %a trace.ptk)" 600
	contains "$(ptk-info trace.ptk)" 6/85/7
}

@test "--elf adds BASE to the file's addresses" {
	echo '.globl _start; .type _start, @function; _start: nop; jne 1f; nop; 1: jmp *%rax
		.size _start, . - _start' | as -o app.o
	ld -Ttext 0x401000 -o app app.o
	flow 0x401000 | bytes | ptk-import -o a.ptk --pt - --elf app
	flow 0x7401000 | bytes | ptk-import -o b.ptk --pt - --elf app:0x7000000
	rm app
	equal "$(ptk-decode a.ptk | ptk-symbolize | grep jcc | columns 7-10)" \
		"0x401001 app!_start+0x1 0x401004 app!_start+0x4"
	equal "$(ptk-decode b.ptk | ptk-symbolize | grep jcc | columns 7,8)" "0x7401001 app!_start+0x1"
}

@test "PT is cut at PSBs, and no byte is lost" {
	bytes <<<"$CODE" >code
	# Each PSB follows a payload that ends in a PSB's own two bytes.
	echo "$(flow 0x5000) 19$(le 7 0x82020000001000)" | bytes >in.pt
	for _ in {1..14}; do
		cat in.pt in.pt >twice
		mv twice in.pt
	done
	ptk-import --pt in.pt --raw code:0x5000
	(($("$BUILD/tests/unit/chunks" list trace.ptk | awk '$3 == 10' | wc -l) > 3))
	equal "$(ptk-decode -j 2 trace.ptk | grep -v '^#' | cut -f 1,6 | sort | uniq -c | xargs)" \
		"16384 branch enter 16384 branch jcc 16384 branch jmp"
}

@test "the clock's facts and the filters go into the file" {
	bytes <<<"$CODE" >code
	flow 0x5000 | bytes >in.pt
	ptk-import --pt in.pt --raw code:0x5000 --tsc-hz 500000000 --mtc-period 3 \
		--ctc-ratio 168:2 --nominal-ratio 21 --no-return-compression \
		--filter 0x5000-0x5006 --stop 0x9000-0x9001
	equal "$(ptk-decode trace.ptk | records branch 2 | head -1)" 0.000002000
	ptk-info trace.ptk | tr -s ' ' >info
	for fact in 'pt-config 0xce00' 'pt-ctc-ratio 168:2' 'pt-nominal-ratio 21' \
		'only 0x5000 0x5006' 'stop 0x9000 0x9001'; do
		contains "$(<info)" "$fact"
	done
}

@test "a real Xeon's trace keeps all its packets" {
	need_shared recordings/hello.pt
	run -0 --separate-stderr ptk-import --pt "$SHARED/recordings/hello.pt" --cpu 6/85/7
	contains "$stderr" "there is no code"
	equal "$(ptk-decode --packets trace.ptk | records packet 6 | grep -cx psb)" \
		"$(basenc --base16 -w0 "$SHARED/recordings/hello.pt" | grep -oE '(0282){8}' | wc -l)"
}

@test "each wrong input is named for what it is, and makes no output" {
	local options message
	: >empty
	echo 'some text' >text
	flow 0 | bytes >in.pt
	pipe_header | bytes >perf.data
	ptk-import -o t.ptk --pt in.pt --raw text:0
	mkfifo fifo
	while IFS='|' read -r options message; do
		# shellcheck disable=SC2086 # a list of options
		run -1 --separate-stderr ptk-import $options
		contains "$stderr" "$message"
	done <<-END
		absent|absent: cannot open
		empty|empty
		t.ptk|a container already
		--pt absent|absent: cannot open
		--pt .|.: cannot read
		--pt empty|empty: the input is empty
		--pt text|no PSB packet
		--pt perf.data|this is a perf.data
		--pebs t.ptk --format 0|a container already
		--pt $BUILD/cmd/ptk-import|it goes with --elf
		--pt in.pt --elf absent|absent: cannot open
		--pt in.pt --elf text|text: not an ELF file
		--pt in.pt --elf fifo|fifo: not a regular file
		--pt in.pt --raw empty:0|empty: the file is empty
		--pt in.pt --raw text:0xfffffffffffffffe|past the end of memory
	END
	[ ! -e trace.ptk ]
}

@test "wrong usage" {
	local options message
	while IFS='|' read -r options message; do
		# shellcheck disable=SC2086 # a list of options
		run -2 --separate-stderr ptk-import $options
		contains "$stderr" "$message"
	done <<-END
		--pt a --pebs b|only one of
		--pt a b|unexpected operand
		--pt a --raw code|--raw needs FILE:ADDRESS
		--pt a --elf app:high|is not an address
		--pt a --cpu skylake|errata
		--pt a --format 3|--format goes with --pebs or --ds
		--pt a --filter 2-1|is not a range
		--elf app perf.data|--elf goes with
		--pebs a --format 7|is not 0 to 6
		--pebs a --cpu 6|is neither
		--pebs a --event 32=x|needs a counter
		--pebs a --mtc-period 1|goes with --pt
		--ds a --format simple-pebs|with --ds
	END
	contains "$(ptk-import --help)" "ptk-import -o trace.ptk perf.data"
	contains "$(ptk-import --version)" ptk-import
}

@test "an earlier output is kept, a full disk is an error, a closed pipe is not" {
	head -c 1440000 /dev/urandom >in.pebs
	echo precious >trace.ptk
	ptk-import --pebs in.pebs --format 0 2>/dev/null
	equal "$(<trace.ptk.old)" precious
	run -1 --separate-stderr ptk-import -o /dev/full --pebs in.pebs --format 0
	contains "$stderr" "No space left"
	ptk-import -o - --pebs in.pebs --format 0 2>err | true
	equal "$(<err)" ""
}

@test "an imported perf.data keeps its names after a rebuild" {
	need_perf_record
	compile app spin.c
	perf record -q -N -e cpu-clock -g -o perf.data ./app 60 2>/dev/null
	ptk-decode perf.data | ptk-symbolize --lines | records sample >before
	ptk-import perf.data
	ptk-import -o none.ptk --embed none perf.data
	compile app spin.c -DHOT=never_ran -O1
	grep -q 'app!hot+.*line=.*spin.c' before
	ptk-decode trace.ptk | ptk-symbolize --lines | records sample | diff before -
	run -0 --separate-stderr ptk-symbolize < <(ptk-decode none.ptk)
	lacks "$output" 'app!'

	run -0 --separate-stderr ptk-import -o late.ptk perf.data
	contains "$stderr" "app: not embedded, since its build-id differs"
	ptk-info late.ptk | grep -E '^ *app +missing'
}

@test "binaries come from perf's cache, from --sysroot, and by a mapping's build-id" {
	need_perf_record
	compile app spin.c
	perf record -q -e cpu-clock:u -o cached.data ./app 30
	perf record -q -N -e cpu-clock:u --buildid-mmap -o - ./app 30 >piped.data
	mkdir -p "root$PWD"
	mv app "root$PWD"
	ptk-import -o cached.ptk cached.data
	rm -r .debug
	ptk-import -o piped.ptk --sysroot root <piped.data
	rm -r root
	contains "$(ptk-decode cached.ptk | ptk-symbolize)" 'app!hot+'
	contains "$(ptk-decode piped.ptk | ptk-symbolize)" 'app!hot+'
}

@test "a perf.data that is cut short is saved, with status 3" {
	{
		pipe_header
		attr 1 1 0 $((STAMPED | 1))
		sample_record 7 1000 0x400
		sample_record 7 2000 0x500
	} | bytes | head -c -5 >perf.data
	run -3 ptk-import perf.data
	run -3 --separate-stderr ptk-decode trace.ptk
	equal "$(records sample 7 <<<"$output")" 0x400
}

@test "real recordings decode the same after an import" {
	need_shared recordings
	local file direct imported
	for file in "$SHARED"/recordings/*.data; do
		direct=0 imported=0
		ptk-decode "$file" >direct 2>/dev/null || direct=$?
		ptk-import --force "$file" 2>/dev/null || imported=$?
		equal "$file $imported" "$file $direct"
		exits $direct ptk-decode trace.ptk >imported 2>/dev/null
		cmp <(grep -v '^#' direct) <(grep -v '^#' imported)
	done
}
