#!/usr/bin/env bats
# DWARF unwinding, of live samples of programs without frame pointers.

load common
load perf
load pebs

setup() {
	perf_setup
	need_perf_record
}

# sample COMMAND...: writes "CUT FUNCTION;FUNCTION;..." to chains for each user
# sample. The program is gone by the time of the decoding.
sample() {
	ptk-capture --force -o t.ptk --sample cpu-clock:u --chain dwarf -- "$@" 2>/dev/null
	mv "$1" moved
	ptk-decode t.ptk | ptk-symbolize | records sample | tee samples | tags cut chain |
		sed -E 's/\+0x[0-9a-f]+//g; s/[^ ;]*!//g' >chains
	mv moved "$1"
}

# most PATTERN WITHIN: of the chains that match WITHIN, of which there must be
# 20, 97% match PATTERN.
most() {
	local all good
	all=$(grep -cE -- "$2" chains)
	good=$(grep -E -- "$2" chains | grep -cE -- "$1")
	((all >= 20 && good * 100 >= all * 97)) ||
		fail "$good of $all chains match $1" "$(sort chains | uniq -c | sort -rn | head)"
}

@test "chains reach main through libc, and end at _start uncut" {
	compile app spin.c -fomit-frame-pointer
	sample ./app 150
	most '^- .*;main;.*;_start$' .
	most '^- hot(;descend){4,11};main;' ' hot'
}

@test "a signal handler's chain goes on through the interrupted code" {
	compile app unwind.c
	sample ./app signal 250
	most '^- burn;handler;[^;]*;.*raise;in_signal;main;' ' burn'
	equal "$(grep 'chain=app!burn+[^;]*;app!handler' samples | tags resume | sort -u)" 2,3
}

@test "the vDSO, a realigned stack and a thread's first frame" {
	compile app unwind.c
	sample ./app vdso 250
	most '^- .*in_vdso;main;' in_vdso\|clock_gettime
	grep -q 'chain=\[vdso\]' samples
	sample ./app aligned 250
	most '^- burn;in_aligned;main;' ' burn'
	sample ./app thread 250
	most '^- burn;in_thread;[^;]*;[^;]*$' ' burn'
}

@test "a chain cut short says why" {
	compile app unwind.c
	sample ./app deep 250
	most '^stack burn;in_deep$' ' burn'
	compile app unwind.c -g0 -fno-asynchronous-unwind-tables
	sample ./app aligned 250
	most '^no-tables burn$' ' burn'
}

@test ".debug_frame serves, in the file or in its debug file" {
	compile app unwind.c -fno-asynchronous-unwind-tables
	sample ./app aligned 250
	most '^- burn;in_aligned;main;' ' burn'
	objcopy --only-keep-debug --compress-debug-sections=zstd app app.debug
	objcopy --strip-all --add-gnu-debuglink=app.debug app
	sample ./app aligned 250
	most '^- burn;in_aligned;main;' ' burn'
}

@test "32-bit and static programs" {
	compile app unwind.c -static
	sample ./app signal 250
	most '^- burn;handler;.*;in_signal;main;' ' burn'
	gcc -m32 -o empty -xc - <<<'int main(void) { return 0; }' && ./empty ||
		skip "32-bit programs do not build or run here"
	compile app unwind.c -m32
	sample ./app aligned 250
	most '^- burn;in_aligned;main;' ' burn'
}

@test "perf unwinds the same samples to the same places" {
	compile app spin.c -fomit-frame-pointer
	perf record -q -e cpu-clock:u --call-graph dwarf -o perf.data ./app 100
	# Offsets in app. perf gives a caller's as one less than its return address.
	perf script -i perf.data --no-inline -F ip,dso 2>/dev/null |
		awk -v RS= '{ s = ""; for (i = 1; i < NF; i += 2) if ($(i + 1) ~ /\/app\)$/) s = s " " $i; print s }' >theirs
	ptk-decode perf.data | records sample | tags chain | while IFS=';' read -ra frames; do
		for i in "${!frames[@]}"; do
			[[ ${frames[i]} != app+* ]] || printf ' %x' $((${frames[i]#app+} - (i > 0)))
		done
		echo
	done >ours
	(($(grep -c . theirs) >= 50))
	diff <(grep . theirs) <(grep . ours)
}
