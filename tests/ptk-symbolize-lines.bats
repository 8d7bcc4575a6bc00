#!/usr/bin/env bats
# ptk-symbolize --lines, judged by addr2line.

load common
load symbolize

setup_file() {
	need gcc g++ gawk addr2line
}

# Each of the next two prints, for each address on stdin, "FILE:N" and then
# the functions that are inlined there, innermost first.

ours() {
	offsets "$1" | samples "$1" | ptk-symbolize --lines "${@:2}" | records sample 11- |
		awk -F'\t' '{
			text = substr($2, 6)
			count = split(substr($1, 7), frames, ";")
			for (i = 1; i < count; i++)
				text = text " < " substr(frames[i], 3, length(frames[i]) - 15)
			print text
		}'
}

theirs() {
	"${ADDR2LINE:-addr2line}" -afiC -e "$1" | awk '
		function finish() { if (NR > 1) print text }
		/^0x/ { finish(); field = 0; next }
		++field == 2 { text = $1 ~ /:(0|\?)$/ ? "" : $1 }
		field % 2 { if (field > 1) text = text " < " name; name = $0 }
		END { finish() }'
}

# The instructions inside functions that have a size; not the padding between.
covered() {
	instructions "$1" | gawk 'FILENAME == ARGV[1] { if (NF == 4) to[strtonum("0x" $1)] = strtonum("0x" $2); next }
	{ a = strtonum("0x" $1); if (a in to) end = a + to[a] }
	a < end' <(nm -S "$1") -
}

agrees() {
	covered "$1" >addresses
	theirs "$1" <addresses >expected
	grep -q ' < ' expected
	ours "$1" <addresses | diff expected -
}

@test "every instruction has addr2line's line and inlined functions" {
	for flags in -O2 -O0 -no-pie -gdwarf-4 -gz -m32; do
		sample_program app $flags
		agrees app
	done
	grep -q 'symbols.c:[0-9]* < innermost < middle$' expected
}

@test "so it has in C++" {
	compile app symbols.cc
	agrees app
	grep -q ' < shop::Cart::touch(int)$' expected
}

@test "so it has from clang, which writes no .debug_aranges" {
	need clang llvm-addr2line
	clang -O2 -g -Wl,--build-id -o app "$TESTS"/programs/symbols{,-twin}.c
	ADDR2LINE=llvm-addr2line agrees app
}

@test "a source file named relative to the build directory gets its whole path" {
	mkdir src
	cp "$TESTS"/programs/symbols{,-twin}.c src
	gcc -O2 -g -o app src/*.c
	agrees app
	grep -qF "$PWD/src/symbols.c:" expected
}

@test "lines come from a separate debug file" {
	sample_program full
	mkdir debug
	objcopy --only-keep-debug --compress-debug-sections full debug/app.debug
	strip -o app full
	covered full >addresses
	ours app --debug-dir debug <addresses | diff <(theirs full <addresses) -
}

@test "DWARF that dwz has shared needs its common file, of the right build" {
	need dwz
	sample_program app
	sample_program other -no-pie
	covered app >addresses
	theirs app <addresses >expected
	dwz -m common -M "$PWD/common" app other
	ours app <addresses | diff expected -
	mkdir debug
	mv common debug
	mkfifo common
	ours app --debug-dir debug <addresses | diff expected -
	ours app <addresses >out 2>err
	contains "$(cat err)" "part of its DWARF is in $PWD/common"
	equal "$(sort -u out)" ''
}

# same_as ORIGINAL FILE [OPTION...]: the file has addr2line's answers for the
# original, which has the same code and plain DWARF. There is no warning.
same_as() {
	covered "$1" >addresses
	theirs "$1" <addresses >expected
	grep -q ' < ' expected
	ours "${@:2}" <addresses 2>err | diff expected -
	equal "$(cat err)" ''
}

@test "sections may be compressed with zstd, or in GNU's old way" {
	for flags in -m64 -m32; do
		sample_program plain $flags
		for method in zstd zlib-gnu; do
			objcopy --compress-debug-sections=$method plain app
			same_as plain app
		done
	done
}

@test "units count that .debug_aranges leaves out, or that give no ranges" {
	need clang llvm-addr2line
	clang -O2 -g -c "$TESTS/programs/symbols.c"
	compile app symbols-twin.c symbols.o
	equal "$(readelf -wr app | grep -c 'Offset into .debug_info')" 1
	ADDR2LINE=llvm-addr2line agrees app

	# 0x11 and 0x12, low_pc and high_pc, become attributes with no meaning.
	gcc -O2 -g -S -dA "$TESTS/programs/symbols-twin.c"
	gcc -o plain symbols-twin.s symbols.o
	sed '/TAG: DW_TAG_compile_unit/,/DW_AT_stmt_list/s/0x1[12]\(\t# (DW_AT_\(low\|high\)_pc\)/0x7f\1/' \
		symbols-twin.s >vague.s
	run -1 cmp -s symbols-twin.s vague.s
	gcc -o app vague.s symbols.o
	ADDR2LINE=llvm-addr2line same_as plain app
}

@test "a file that dwz has made may hold only strings, or be in DWARF 5's form" {
	need dwz
	sample_program plain
	cp plain app
	echo 'long counters, innermost, middle;' | gcc -g -shared -o other -x c -
	dwz -m common -M "$PWD/common" app other
	lacks "$(readelf -S common)" .debug_info
	same_as plain app

	cp plain app
	sample_program other -no-pie
	dwz -5 -m common5 -M "$PWD/common5" app other
	same_as plain app
}

# split COMPILER FLAG...: builds ./plain, and ./app with its .dwo files.
split() {
	rm -f ./*.dwo ./*.dwp
	"$@" -O2 -g -Wl,--build-id -o plain "$TESTS"/programs/symbols{-twin,}.c
	"$@" -O2 -g -gsplit-dwarf -c "$TESTS"/programs/symbols{-twin,}.c
	"$@" -Wl,--build-id -o app symbols-twin.o symbols.o
}

@test "split DWARF gives inlined frames, from .dwo files or from a .dwp" {
	need clang llvm-addr2line llvm-dwp dwp
	for flags in -gdwarf-5 '-gdwarf-5 -fno-reorder-functions -fno-reorder-blocks-and-partition' \
		'-gdwarf-4 -fno-reorder-functions -fno-reorder-blocks-and-partition' \
		'-gdwarf-5 -fdebug-types-section -gz' -gdwarf-4; do
		# shellcheck disable=SC2086 # some are several flags
		split gcc $flags
		same_as plain app
	done
	dwp -e app
	rm ./*.dwo
	same_as plain app

	for version in 4 5; do
		split clang -gdwarf-$version
		ADDR2LINE=llvm-addr2line same_as plain app
		llvm-dwp -o app.dwp ./*.dwo
		rm ./*.dwo
		ADDR2LINE=llvm-addr2line same_as plain app
	done
}

@test "a .dwo file of another build gives no frames, and one warning" {
	split gcc
	mkdir debug
	mv ./*.dwo debug
	gcc -O1 -g -gsplit-dwarf -c "$TESTS/programs/symbols.c"
	mkfifo symbols-twin.dwo
	same_as plain app --debug-dir debug
	ours app <addresses 2>err | diff <(sed 's/ < .*//' expected) -
	equal "$(grep -c 'dwo is missing or of another build' err)" 1
}

@test "a return address gets the inlined frames of its call, and resume= follows" {
	sample_program app
	after=$(objdump -d --disassemble=spin app | grep -A1 call | sed -n '2s/:.*//p' | offsets app)
	leaf=$(offset_of app gives_up)
	{
		module_line app
		row sample - - 1 1 x - "m+0x$leaf" - - resume=2 "chain=m+0x$leaf;m+0x$after;m+0x$leaf"
	} | ptk-symbolize --lines >once
	run -0 records sample 11- <once
	[[ $output == 'chain=m!gives_up+0x0;m!middle[inlined]+0x0;m!spin+0x'*$';m!gives_up+0x0\tresume=3\tline='*/symbols.c:* ]]
	ptk-symbolize --lines once | cmp - once
}

@test "when --lines can add nothing, it says why" {
	sample_program app -g0
	offset_of app spin | samples app >in
	ptk-symbolize --lines in 2>err | cmp - <(ptk-symbolize in)
	contains "$(cat err)" 'build with -g'
	ptk-symbolize in | ptk-symbolize --lines 2>err
	contains "$(cat err)" 'has names already'
}
