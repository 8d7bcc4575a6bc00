#!/usr/bin/env bats
# Modules: their names in places, and which copy of a file gives its symbols.
# shellcheck disable=SC2154 # bats sets stderr

load common
load perf
load pebs

setup() {
	perf_setup
}

# build FILE FUNCTION [LD-OPTION...]: a program with that function at 0x401000.
build() {
	mkdir -p "$(dirname "$1")"
	printf '.globl %s; .type %s, @function; %s: nop; ret; .size %s, 2\n' "$2" "$2" "$2" "$2" >"$2.s"
	as -g -o "$2.o" "$2.s"
	ld -e "$2" -Ttext 0x401000 --build-id "${@:3}" -o "$1" "$2.o"
}

build_id() {
	readelf -n "$1" | awk '/Build ID/ { print $3 }'
}

# trace OUTPUT FILE... [-- OPTION...]: one sample in each file's function.
trace() {
	local output=$1 base=0 images=()
	: >hex
	while shift && [ $# -gt 0 ] && [ "$1" != -- ]; do
		images+=(--elf "$1:$base")
		le 8 $((base + 0x401000)) >>hex
		base=$((base + 0x1000000))
	done
	bytes <hex | ptk-import --force -o "$output" --pebs - --format simple-pebs "${images[@]}" "${@:2}"
}

places() {
	records sample 8 | xargs
}

# named TRACE [OPTION...]: sets output to the symbolized places, and stderr.
named() {
	ptk-decode "$1" >decoded
	run -0 --separate-stderr ptk-symbolize "${@:2}" decoded
	output=$(places <<<"$output")
}

# mapped PID START SIZE OFFSET PATH ADDRESS: the place of an address in that
# mapping.
mapped() {
	{
		pipe_header
		attr 1 1 0 $((STAMPED | 1))
		mmap_record "$1" 1 "$2" "$3" "$4" "$5"
		sample_record 7 2 "$6" $(($1 < 0 ? 1 : 2))
	} | bytes | ptk-decode | records sample 8
}

@test "the names of mappings that are not plain files" {
	equal "$(mapped 7 0x5000 0x1000 0x3000 '/a/lib!;x.so (deleted)' 0x5010)" 'lib\x21\x3bx.so+0x3010'
	equal "$(mapped 7 0x5000 0x1000 0x5000 '[vdso]' 0x5010)" '[vdso]+0x10'
	equal "$(mapped 7 0x5000 0x1000 0x99000 '[heap]' 0x5010)" '[heap]+0x5010'
	equal "$(mapped 7 0x5000 0x1000 0 '[stack:12]' 0x5010)" '[stack]+0x5010'
	for path in //anon '/dev/zero (deleted)' '/memfd:code (deleted)' '[anon:v8]'; do
		equal "$(mapped 7 0x5000 0x1000 0x2000 "$path" 0x5010)" '[jit]+0x5010'
	done
}

@test "an MMAP2 from before Linux 3.16 has no protection and flags" {
	for fields in '' "$(le 4 5 2)"; do
		for path in /a /usr/lib/libold.so; do
			{
				pipe_header
				attr 1 1 0 $((STAMPED | 1))
				record 10 2 "$(le 4 7 7) $(le 8 0x5000 0x1000 0 0 9 0) $fields $(text $path)" \
					"$(stamp 7 1 0)"
				sample_record 7 2 0x5010
			} | bytes | ptk-decode >lines
			equal "$(records '#module' 4 <lines) $(places <lines)" "$path ${path##*/}+0x10"
		done
	done
}

@test "the kernel's offsets count from _text, however perf spelt the mapping" {
	local text=0xffffffff81000000 at=0xffffffff81002000
	equal "$(mapped -1 $text 0x100000 $text '[kernel.kallsyms]_text' $at)" '[kernel]+0x2000'
	equal "$(mapped -1 0 -1 $text '[kernel.kallsyms]_text' $at)" '[kernel]+0x2000'
	equal "$(mapped -1 0x1000 -1 "$text + 0x198" '[kernel.kallsyms]_stext' $at)" '[kernel]+0x2000'
	equal "$(mapped -1 0 -1 $text '[kernel.kallsyms]_text' 0x5000)" '?+0x5000'
	equal "$(mapped -1 $text 0x9000 0 /lib/modules/snd-hda.ko.zst $at)" '[kernel:snd_hda]+0x2000'
	equal "$(mapped -1 $text 0x9000 0 '[ext4]' $at)" '[kernel:ext4]+0x2000'
}

@test "a second file of the same name gets digits, and a copy does not" {
	build a/app first
	build b/app second
	mkdir c
	cp a/app c/app
	cp a/app other
	trace t.ptk a/app b/app c/app other
	local expected
	expected="app!first+0x0 app#$(build_id b/app | head -c 8)!second+0x0 app!first+0x0 other!first+0x0"
	rm -r a b c other
	named t.ptk
	equal "$output" "$expected"
	equal "$(grep -v '^#' decoded | ptk-symbolize --trace t.ptk | places)" "$expected"
	equal "$(ptk-decode <(cat t.ptk) | ptk-symbolize | places)" "$expected"
}

@test "a file that was patched keeps its build-id, but is another file" {
	build a/app first
	mkdir b
	sed s/first/patch/g a/app >b/app
	trace t.ptk a/app b/app
	named t.ptk
	[[ $output == 'app!first+0x0 app#'????????'!patch+0x0' ]]
	trace a.ptk a/app
	cp b/app a/app
	trace b.ptk a/app
	equal "$({ ptk-decode a.ptk && ptk-decode b.ptk; } | ptk-symbolize | places)" \
		'app!first+0x0 app!patch+0x0'
}

@test "joined streams keep their own meanings of a name" {
	build app first
	trace a.ptk app
	build app second
	trace b.ptk app
	ptk-decode a.ptk >a
	ptk-decode b.ptk >b
	equal "$(cat a b a | ptk-symbolize | places)" "app!first+0x0 app!second+0x0 app!first+0x0"
	equal "$(grep -v '^#' b | cat a - | ptk-symbolize 2>/dev/null | places)" "app!first+0x0 app+0x1000"
	equal "$(sort a | ptk-symbolize 2>/dev/null | places)" "app!first+0x0"
	sort a b | ptk-symbolize 2>err >out
	equal "$(places <out)" "app+0x1000 app+0x1000"
	contains "$(<err)" "app means two files"
}

@test "a trace that was replaced gives no names to the old lines" {
	build app first
	trace t.ptk app
	ptk-decode t.ptk >old
	build app second
	trace t.ptk app
	equal "$(ptk-symbolize old 2>/dev/null | places)" app+0x1000
}

@test "with --embed none, only the same build on disk gives names" {
	local options
	for options in --build-id --build-id=none; do
		build app first $options
		trace t.ptk app -- --embed none
		named t.ptk
		equal "$output $stderr" "app!first+0x0 "
		mkdir -p "root$PWD"
		mv app "root$PWD/app"
		build app other $options
		named t.ptk
		equal "$output" app+0x1000
		equal "$(grep -c 'not used, since it differs' <<<"$stderr")" 1
		named t.ptk --sysroot root
		equal "$output $stderr" "app!first+0x0 "
	done
}

@test "with no build-id, names come with a warning; a deleted file has none" {
	build app first
	{
		row '#module' app - "$PWD/app"
		row '#module' gone - "$PWD/app (deleted)"
		row sample - - - - e 0x1 app+0x1000 - -
		row sample - - - - e 0x1 gone+0x1000 - -
	} >lines
	run -0 --separate-stderr ptk-symbolize lines
	equal "$(places <<<"$output")" "app!first+0x0 gone+0x1000"
	contains "$stderr" unverified
}

@test "the debug file's symbols and lines are embedded, if it is the right one" {
	build app first --build-id=none
	objcopy --only-keep-debug app app.debug
	objcopy --strip-all --add-gnu-debuglink=app.debug app
	trace right.ptk app
	build other wrong --build-id=none
	objcopy --only-keep-debug other app.debug
	trace wrong.ptk app
	named wrong.ptk
	equal "$output" app+0x1000
	rm app app.debug
	ptk-decode right.ptk | ptk-symbolize --lines | records sample >out
	equal "$(places <out)" 'app!first+0x0'
	contains "$(<out)" first.s:1
}

@test "a damaged copy gives the right name or none, and says so" {
	local offset length type
	build app first
	trace t.ptk app
	mv app saved
	ptk-decode t.ptk >decoded
	cp t.ptk whole.ptk
	while read -r offset length type _; do
		[ "$type" = 7 ] || continue
		# In the chunk's header, and in its payload.
		for at in $((offset + 30)) $((offset + length - 6)); do
			cp whole.ptk t.ptk
			"$BUILD/tests/unit/chunks" flip t.ptk $at 1
			run --separate-stderr ptk-symbolize decoded
			[[ "$status $(places <<<"$output")" =~ ^([03]' app!first+0x0'|'3 app+0x1000')$ ]]
			cp saved app
			equal "$({ ptk-symbolize decoded 2>/dev/null || true; } | places)" 'app!first+0x0'
			rm app
			echo "$status" >>statuses
		done
	done < <("$BUILD/tests/unit/chunks" list whole.ptk)
	grep -qx 3 statuses
}

@test "paths from a trace never block" {
	local path
	mkfifo fifo
	for path in "$PWD/fifo" "$PWD" /dev/zero /proc/self/status; do
		{
			row '#trace' "$path"
			row '#module' a - "$path"
			row '#module' b 0123456789abcdef "$path"
			row sample - - - - e 0x1 a+0x1000 0x1 b+0x1000
		} >lines
		run -0 --separate-stderr timeout 60 ptk-symbolize lines
		equal "$(places <<<"$output")" a+0x1000
	done
}

@test "a piped trace's modules go to the cache by content, and it heals" {
	build app first
	trace t.ptk app
	rm app
	ptk-decode <(cat t.ptk) >decoded
	cached=$(awk -F'\t' '$1 == "#trace" { print $2 }' decoded)
	[[ $cached == "$XDG_CACHE_HOME"/ptkit/module-????????????????.ptk ]]
	equal "$(stat -c %a "$cached")" 600
	inode=$(stat -c %i "$cached")
	ptk-decode <(cat t.ptk) | cmp - decoded
	equal "$(stat -c %i "$cached")" "$inode"
	truncate -s 300 "$cached"
	equal "$(ptk-decode <(cat t.ptk) | ptk-symbolize | places)" 'app!first+0x0'
}

@test "the cache stays within its size" {
	local name
	export PTK_CACHE_SIZE=4K
	for name in a b c d e f; do
		build app "$name"
		trace t.ptk app
		rm app
		equal "$(ptk-decode <(cat t.ptk) | ptk-symbolize | places)" "app!$name+0x0"
	done
	(($(cat "$XDG_CACHE_HOME"/ptkit/* | wc -c) <= 4096))
}

@test "the kernel's names come from a kallsyms with its build-id" {
	local id=0123456789abcdef0123456789abcdef01234567
	mkdir -p ".debug/.build-id/01/${id:2}"
	printf '%s\n' 'ffffffff9a000000 T _text' 'ffffffff9a000100 t second' 'ffffffff9a000040 T first' \
		'ffffffff9a000200 T _etext' 'ffffffff9a000300 D data' >".debug/.build-id/01/${id:2}/kallsyms"
	for id in $id "${id%7}8"; do
		row '#module' '[kernel]' "$id" '[kernel.kallsyms]_text'
		for offset in 0xff 0x100 0x210; do
			row sample - - - - e 0x1 "[kernel]+$offset" - -
		done
	done | ptk-symbolize 2>/dev/null | places >out
	equal "$(<out)" '[kernel]!first+0xbf [kernel]!second+0x0 [kernel]+0x210 [kernel]+0xff [kernel]+0x100 [kernel]+0x210'
}

@test "a vmlinux and a .ko file with the right build-ids give names" {
	build root/vmlinux start_kernel --defsym _text=0x400f00
	ld -r --build-id -o root/my-driver.ko start_kernel.o
	{
		row '#module' '[kernel]' "$(build_id root/vmlinux)" '[kernel.kallsyms]_text'
		row '#module' '[kernel:my_driver]' "$(build_id root/my-driver.ko)" /lib/modules/my-driver.ko
		row sample - - - - e 0x1 '[kernel]+0x101' - -
		row sample - - - - e 0x1 '[kernel:my_driver]+0x1' - -
	} >lines
	equal "$(ptk-symbolize --sysroot root lines | places)" \
		'[kernel]!start_kernel+0x1 [kernel:my_driver]!start_kernel+0x1'
}

@test "a JIT map on disk is used, with a warning" {
	mkdir -p root/tmp
	echo '5000 20 compiled thing' >root/tmp/perf-7.map
	{
		row '#module' '[jit]' - '[jit]'
		row sample - - 7 7 e 0x5010 '[jit]+0x5010' - -
		row sample - - 8 8 e 0x5010 '[jit]+0x5010' - -
	} >lines
	run -0 --separate-stderr ptk-symbolize --sysroot root lines
	equal "$(places <<<"$output")" '[jit]!compiled thing+0x10 [jit]+0x5010'
	contains "$stderr" unverified
}

@test "a later version of generated code gets digits" {
	need valgrind
	compile app generate.c
	ptk-capture --backend software -o t.ptk -- ./app 2>/dev/null
	ptk-decode --insns t.ptk | records insn 6,8 | grep -F '[jit]' |
		sed -E 's/#[0-9a-f]{8}/#DIGITS/; s/\+.*//' | sed -n 1,4p | xargs >out
	equal "$(<out)" 'jmp [jit] ret [jit] nop [jit]#DIGITS jmp [jit]#DIGITS'
}

@test "more modules than the limit are refused" {
	awk 'BEGIN { for (i = 0; i <= 200000; i++) print "type=7 stream=" i " : x" }' |
		{ echo type=1 && cat; } | "$BUILD/tests/unit/chunks" forge >t.ptk
	run -1 --separate-stderr ptk-decode t.ptk
	contains "$stderr" "more than 200000 modules"
}
