#!/usr/bin/env bats
# A filter that needs every line, in order, says when it has not got them.
# shellcheck disable=SC2154,SC2086 # run sets $stderr; a filter has its options
load common

FILTERS=('ptk-render --to folded' 'ptk-render --to timeline' 'ptk-callback-map --module app --tree')

setup_file() {
	common_setup
	cat >app.c <<-'END'
		#include <stdlib.h>
		int key(const void *p) { return *(const int *)p; }
		int compare(const void *a, const void *b) { return key(a) - key(b); }
		int main(void)
		{
			int v[] = { 5, 3, 9, 1, 7, 2, 8 };
			qsort(v, 7, sizeof(*v), compare);
		}
	END
	gcc -O0 -o app app.c
	ptk-capture --backend software -o coarse.ptk -- ./app
	ptk-capture --backend software --timing fine -o fine.ptk -- ./app
	ptk-capture --backend software --only app -o only.ptk -- ./app
	for name in coarse fine only; do
		ptk-decode $name.ptk | ptk-symbolize >$name
	done
}

setup() {
	common_setup
	cp "$BATS_FILE_TMPDIR"/{coarse,fine,only}* .
}

# edited FILE COMMAND...: with only its branch lines put through the command.
edited() {
	grep '^#' "$1" | grep -v '^#end'
	grep '^branch' "$1" | "${@:2}"
	grep '^#end' "$1"
}

# warned FILE CAUSE
warned() {
	local filter
	for filter in "${FILTERS[@]}"; do
		run -0 --separate-stderr $filter "$1"
		contains "$filter: $stderr" "$2"
		contains "$stderr" "ptk-decode --spans"
	done
}

@test "whole traces get no such warning, with all branches or only the calls" {
	local name filter
	ptk-capture --backend software -o awk.ptk -- awk 'BEGIN { system("true"); print 1 / 3 }'
	for name in coarse fine only; do
		ptk-decode --calls $name.ptk | ptk-symbolize >$name.calls
		for filter in "${FILTERS[@]}"; do
			lacks "$($filter $name 2>&1 >/dev/null)" --spans
			lacks "$($filter $name.calls 2>&1 >/dev/null)" --spans
		done
	done
	ptk-decode awk.ptk | ptk-symbolize >lines
	lacks "$(ptk-render --to folded lines 2>&1 >/dev/null)" --spans
	lacks "$(ptk-callback-map --module libc.so.6 lines 2>&1 >/dev/null)" --spans
}

@test "sorted and reversed lines" {
	edited fine tac >in
	warned in 'lines were sorted or reversed'
	edited fine sort -t $'\t' -k 8 >in
	warned in 'lines were sorted or reversed'
}

@test "reversed lines that have no times to give them away" {
	edited coarse tac | sed -E '/^branch/s/\t[^\t]*/\t-/' >in
	warned in 'put out of order'
}

@test "lines without their returns, or without their calls" {
	local name kind
	for name in coarse only; do
		for kind in ret call; do
			edited $name grep -vw $kind >in
			warned in 'calls or returns are missing'
		done
	done
}

@test "counter readings that were sorted by event" {
	local time
	for time in 1.0 2.0; do
		row counter $time - 7 - cycles - - - - value=5 enabled=9 running=9
		row counter $time - 7 - instructions - - - - value=5 enabled=9 running=9
	done >in
	lacks "$(ptk-stat --counters in 2>&1)" 'order of time'
	contains "$(sort -k 6 in | ptk-stat --counters 2>&1)" 'not in order of time'
}

@test "a stub that shares its name is followed to its function, with no warning" {
	{
		row branch 1.0 - 7 7 call 0x10 'm!main+0x1' 0x20 'm!f@plt#20+0x0' len=5
		row branch 2.0 - 7 7 jmp 0x2b 'm!f@plt#20+0xb' 0x8 'm!sub_8+0x0' into=binder
		row branch 3.0 - 7 7 jmp 0xe 'm!sub_8+0x6' 0x900 'ld!resolve+0x0' into=binder
		row branch 4.0 - 7 7 jmp 0x910 'ld!resolve+0x10' 0x500 'c!f+0x0'
		row branch 5.0 - 7 7 ret 0x501 'c!f+0x1' 0x15 'm!main+0x6'
	} >in
	run -0 --separate-stderr ptk-render --to folded in
	lacks "$stderr" --spans
	contains "$output" 'm!main;c!f '
	lacks "$output" sub_8
}
