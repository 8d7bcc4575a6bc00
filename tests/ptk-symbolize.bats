#!/usr/bin/env bats
# ptk-symbolize: where it finds symbols, and what it does to each record.
# shellcheck disable=SC2154 # run sets $stderr

load capture
load symbolize

# Not capture.bash's: few of these tests need the tracer.
setup() {
	common_setup
}

setup_file() {
	common_setup
	need gcc gawk objdump
	sample_program app
	export APP=$PWD/app SPIN MAIN
	SPIN=$(offset_of app spin)
	MAIN=$(offset_of app main)
}

# record PLACE [TAG...]
record() {
	row sample - - "${PID:-1}" 1 x - "$1" - - "${@:2}"
}

# Records ./app as t.ptk, and then removes it.
trace_and_remove() {
	need_tracer
	cp "$APP" app
	ptk-capture -o t.ptk -- ./app >/dev/null 2>&1
	rm app
}

@test "--help has an example, and wrong usage is status 2" {
	run -0 ptk-symbolize --help
	contains "$output" 'ptk-decode trace.ptk | ptk-symbolize'
	run -0 ptk-symbolize --version
	run -2 ptk-symbolize --nope
	run -2 ptk-symbolize one two
	run -2 ptk-symbolize --trace -
}

@test "a wrong --trace, --sysroot or --debug-dir is an error before any output" {
	record m+0x1 >in
	for option in --trace --sysroot --debug-dir; do
		run -1 --separate-stderr ptk-symbolize $option nowhere in
		equal "$output" ''
		contains "$stderr" 'nowhere'
	done
	run -1 ptk-symbolize --trace in in
	run -1 ptk-symbolize --sysroot in in
	contains "$output" 'Not a directory'
}

@test "both places, chain=, lbr= and via= get names; nothing else changes" {
	with() {
		module_line "$APP"
		row branch 1.5 - 1 1 call 0x1 "$1" 0x2 "$2" len=5 "note=m+0x$SPIN"
		row entry - - 1 1 callback - - 0x2 "$2" "via=$1" depth=1
		row sample - 0 1 1 x 0x1 "$1" 0x9 '[heap]+0x9' "chain=$1;?+0x5;-" "lbr=$1;$2;-;$2"
		row future - - - - x - "$2" - -
	}
	run -0 --separate-stderr ptk-symbolize < <(with "m+0x$SPIN" "m+0x$MAIN")
	equal "$output" "$(row '#ptk' 1 && with 'm!spin+0x0' 'm!main+0x0' && row '#end' 0)"
	equal "$stderr" ''
}

@test "only return addresses are looked up one byte back" {
	size=$((16#$(nm -S "$APP" | awk '$4 == "gives_up" { print $2 }')))
	end=m+0x$(offset_of "$APP" gives_up $size)
	inside=$(printf 'm!gives_up+0x%x' $size)
	{
		module_line "$APP"
		record "$end"
		record - "chain=$end;$end;$end;$end" "lbr=$end;$end" resume=2
	} | ptk-symbolize >out
	exact=$(records sample 8 <out | head -1)
	lacks "$exact" gives_up
	equal "$(records sample 11- <out | tail -1)" \
		"$(row "chain=$exact;$inside;$exact;$inside" "lbr=$exact;$exact" resume=2)"
	{
		module_line "$APP"
		record - "chain=$end$(printf ";$end%.0s" {1..99})" resume=70,33
	} | ptk-symbolize | records sample 11 | tr ';' '\n' | grep -vnF "$inside" >others
	equal "$(cut -d: -f1 others | xargs)" '1 34 71'
	run -1 ptk-symbolize < <(record - chain=?+0x1 resume=top)
	contains "$output" "line 1: resume= holds 'top'"
}

@test "repeated records, long and short, come out as single ones do" {
	{
		module_line "$APP"
		awk -v at="m+0x$SPIN" 'BEGIN {
			srand(3)
			for (i = 0; i < 20000; i++)
				printf "branch\t%d.000000000\t-\t1\t1\tjmp\t0x1\t%s\t-\t-\tpad=%0" int(1 + rand() ^ 3 * 1200) "d\n",
					1 + i / 7, at, 0
		}'
	} >in
	ptk-symbolize in | sed '1d;$d' | cmp - <(sed "s/m+0x$SPIN/m!spin+0x0/" in)
}

@test "a file of another build is never used: one warning, and the offsets stay" {
	cp "$APP" app
	printf '%s\n' "$SPIN" "$MAIN" | samples app >in
	sample_program app -O1
	run -0 --separate-stderr ptk-symbolize in
	equal "$(sed '1d;$d' <<<"$output")" "$(cat in)"
	equal "${#stderr_lines[@]}" 1
	contains "$stderr" 'differs from the recorded'
	mkdir -p "root$PWD"
	cp "$APP" "root$PWD/app"
	equal "$(ptk-symbolize --sysroot root in 2>&1 | records sample 8 | xargs)" 'm!spin+0x0 m!main+0x0'
}

@test "missing files get a warning each, up to five, and then a count" {
	mkfifo lib1
	for i in {1..7}; do
		row '#module' "lib$i" "0${i}aabbccddeeff" "$PWD/lib$i"
		record "lib$i+0x10" "chain=lib$i+0x10;lib$i+0x20"
	done >in
	run -0 --separate-stderr ptk-symbolize in
	equal "${#stderr_lines[@]}" 6
	contains "${stderr_lines[0]}" "$PWD/lib1: not found"
	contains "${stderr_lines[5]}" 'and 2 more'
}

@test "debug files are found by build-id and by debuglink" {
	id=$(build_id "$APP")
	mkdir -p "debug/.build-id/${id:0:2}" .debug
	objcopy --only-keep-debug "$APP" app.dbg
	strip -o app "$APP"
	equal "$(names app <<<"$SPIN")" "sub_$SPIN+0x0"
	cp app.dbg "debug/.build-id/${id:0:2}/${id:2}.debug"
	equal "$(names app --debug-dir debug <<<"$SPIN")" spin+0x0
	objcopy --add-gnu-debuglink=app.dbg app
	mv app.dbg .debug
	equal "$(names app <<<"$SPIN")" spin+0x0
	sample_program other -O1
	objcopy --only-keep-debug other .debug/app.dbg
	equal "$(names app <<<"$SPIN" 2>err)" "sub_$SPIN+0x0"
	contains "$(cat err)" 'app.dbg: not used'
}

@test "in joined streams, a name means what its own stream says" {
	sample_program other -Dspin=whirl
	for file in "$APP" other "$APP"; do
		row '#ptk' 1
		printf '%s\n' "$SPIN" "$SPIN" | samples "$file"
		row '#end' 0
	done >in
	equal "$(ptk-symbolize in | records sample 8 | uniq -c | xargs)" \
		'2 m!spin+0x0 2 m!whirl+0x0 2 m!spin+0x0'
}

@test "a module that is declared late gets names from then on" {
	{
		record "m+0x$SPIN"
		module_line "$APP"
		record "m+0x$SPIN"
	} >in
	equal "$(ptk-symbolize in 2>/dev/null | records sample 8 | xargs)" "m+0x$SPIN m!spin+0x0"
}

@test "JIT names are per process, and a later line overrides an earlier one" {
	mkdir -p root/tmp
	printf '%s\n' '1000 100 old code' 'nonsense' '0x1040 0x10 Lnew;run' '2000 10 again' \
		'3000 10 again' '4000 0 empty' >root/tmp/perf-7.map
	echo '1000 100 other' >root/tmp/perf-8.map
	{
		row '#module' '[jit]' - '[jit]'
		for at in 1000 1044 1050 1100 2001 4000; do PID=7 record "[jit]+0x$at"; done
		for pid in 8 7 9; do PID=$pid record '[jit]+0x1000' 'chain=[jit]+0x1000'; done
	} >in
	ptk-symbolize --sysroot root in 2>err | records sample 8,11 | sed 's/\[jit\]//g' >out
	diff - out <<-'END'
		!old code+0x0
		!Lnew\x3brun+0x4
		!old code+0x50
		+0x1100
		!again#2000+0x1
		+0x4000
		!other+0x0	chain=!other+0x0
		!old code+0x0	chain=!old code+0x0
		+0x1000	chain=+0x1000
	END
	contains "$(cat err)" 'perf-PID.map'
}

@test "a record that names would push past the line limit keeps its offsets" {
	sample_program app "-Dspin=$(printf 'x%.0s' {1..5000})"
	{
		module_line app
		record - "chain=m+0x$SPIN$(printf ";m+0x$SPIN%.0s" {1..4000})" "resume=$(seq -s, 4000)"
	} >in
	ptk-symbolize in 2>err | sed '1d;$d' | cmp - in
	contains "$(cat err)" 'line 2 keeps its offsets'
}

@test "names come from the recording: as a file, through a pipe, and twice over" {
	trace_and_remove
	ptk-decode t.ptk | ptk-symbolize >named 2>err
	equal "$(cat err)" ''
	records branch 6,8,10 <named >branches
	grep -qP '^call\tapp!main\+0x\w+\tapp!spin\+0x0$' branches
	grep -qP '^jmp\tapp!puts@plt\+0x0\tlibc.so.6!puts\+0x0$' branches
	ptk-decode < <(cat t.ptk) | ptk-symbolize | records branch 6,8,10 | cmp - branches
	ptk-symbolize named | cmp - named
}

@test "after grep, the remedy is --trace, and it works" {
	trace_and_remove
	ptk-decode t.ptk >whole
	ptk-symbolize whole | records branch >expected
	for pattern in '^#' '^#trace'; do
		grep -v "$pattern" whole >part
		run -0 --separate-stderr ptk-symbolize part
		equal "${#stderr_lines[@]}" 1
		contains "$stderr" '--trace FILE'
		ptk-symbolize --trace t.ptk part | records branch | cmp - expected
	done
	run -0 ptk-symbolize --trace t.ptk < <(record stranger+0x1)
	contains "$output" 'another recording'
}

@test "each sample of a perf recording has perf's name, in the kernel too" {
	need_perf_record
	sample_program app -static
	perf record -qN -e cpu-clock -F 5000 -o perf.data -- sh -c \
		'./app 30000000; ./app 1' >/dev/null 2>&1
	perf script -i perf.data -F ip,sym,dso 2>/dev/null >theirs
	ptk-decode perf.data | ptk-symbolize 2>/dev/null | records sample 7,8 >ours
	equal "$(wc -l <ours)" "$(wc -l <theirs)"
	# Aliases are a matter of taste, so any name at the same address will do.
	paste ours theirs | gawk 'FILENAME != "-" { start[FILENAME == "/proc/kallsyms", $3] = $1; next }
	$4 != "[unknown]" && ((kernel = $2 ~ /^\[kernel\]/) || $2 ~ /^app/) && $2 !~ /@plt|#/ {
		split($2, part, /[!+]/)
		if (part[2] != $4 && (!((kernel, $4) in start) || start[kernel, part[2]] != start[kernel, $4])) {
			print
			bad = 1
		}
		compared++
	}
	END { exit bad || compared < 20 }' <(nm app) /proc/kallsyms -
}

@test "names stay right while the caches and the tables overflow" {
	{
		module_line "$APP"
		awk -v at="m+0x$SPIN" 'BEGIN {
			for (i = 0; i < 300000; i++)
				printf "branch\t-\t-\t1\t1\tjmp\t0x%x\t%s\t-\t%0100d+0x0\n", i, at, i
		}'
	} | ptk-symbolize 2>/dev/null | cut -f8 | uniq -c | grep -x ' *300000 m!spin+0x0'
}

@test "repeated lines with long names come whole out of a pipe" {
	name=f$(printf %03000d 0)
	gcc -x c -o long - <<<"void $name(void) {} int main(void) {}"
	{
		module_line long
		awk -v at="m+0x$(offset_of long "$name")" 'BEGIN {
			for (i = 0; i < 10000; i++)
				printf "branch\t-\t-\t1\t1\tjmp\t0x401000\t%s\t0x401000\tm+0x0\n", at
		}'
	} >in
	ptk-symbolize in >out
	equal "$(grep -c 'm!f0000' out)" 10000
	ptk-symbolize <in | cmp - out
}
