#!/usr/bin/env bats
# Real programs, judged by their unfiltered traces and by their own counts.
load common
load callbacks

setup_file() {
	common_setup
	need gcc g++
	gcc -O2 -shared -fPIC -o libhost.so "$TESTS"/programs/callbacks-{host.c,catch.cc} -lstdc++
}

# build FILE FLAG...: makes app.
build() {
	compile app "$@" -L"$BATS_FILE_TMPDIR" -lhost -Wl,-rpath,"$BATS_FILE_TMPDIR"
}

# capture OUTPUT [OPTION...]: the program's own counts go to "counts".
capture() {
	ptk-capture --backend software -o "$@" -- ./app 2>log | sort >counts || fail "$(<log)"
}

# KIND TARGET of each entry into a module, from what an unfiltered, symbolized
# trace shows: the instruction that entered, and the calls that have not returned.
prove() {
	grep -F "$1" | awk -F'\t' -v module="$1" '
		function number(hex, i, n) {
			for (i = 3; i <= length(hex); i++) n = n * 16 + index("123456789abcdef", substr(hex, i, 1))
			return n
		}
		function inside(place) { return index(place, module "!") == 1 || index(place, module "+") == 1 }
		$1 != "branch" { next }
		{ t = $5; kind = "" }
		$6 == "call" { pending[t, sprintf("%.0f", number($7) + substr($11, 5))]++; kind = "callback" }
		$6 == "int" && inside($8) { paused[t] = number($7) }
		$6 == "syscall" && inside($8) { paused[t] = number($7) + 2 }
		$6 == "ret" && $8 !~ /!swapcontext|!setcontext/ && pending[t, sprintf("%.0f", number($9))]-- > 0 { kind = "return" }
		!inside($10) || inside($8) { next }
		$6 == "enter" && number($9) == paused[t] { kind = "resume"; paused[t] = 0 }
		!kind { kind = $8 ~ /^libgcc_s/ || $10 !~ /\+0x0$/ ? "nonlocal" : "callback" }
		{ sub(/^[^!]*!/, "", $10); sub(/\+0x0$/, "", $10); gsub(/ /, "_", $10); print t, kind, $10 }' | by_thread
}

# Puts lines that start with a tid in the order of their threads, without it.
by_thread() {
	awk '!($1 in order) { order[$1] = ++n } { $1 = order[$1]; print }' | sort -s -n -k 1,1 | cut -d' ' -f 2-
}

# All entries of a trace, thread by thread.
map() {
	ptk-decode "$1" | ptk-callback-map --all "${@:2}" >map.txt
	paste -d' ' <(records entry 5 <map.txt) <(entries <map.txt) | by_thread
}

# Each callback that the program counted ran so often, and under what it says.
check_counts() {
	awk 'NR == FNR { via[$1] = $2; left[$1] = $3; next }
		$1 == "callback" && $2 in via { left[$2]--; if ($3 != via[$2] && NF < 6) { print; bad = 1 } }
		END { for (f in left) if (left[f]) { print f, "is off by", left[f]; bad = 1 }; exit bad || !length(via) }' \
		counts "$1"
}

# Leaves out the address of each exit by a ret, a conditional or a direct branch.
drop_addresses() {
	local dropped
	objdump -d --no-show-raw-insn app | awk '$2 ~ /^(call|jmp)$/ && $3 !~ /^\*/ { print $1 }' >direct
	dropped=$(ptk-decode "$1" | awk -F'\t' '
		NR == FNR { direct[substr($1, length($1) - 3, 3)] = 1; next }
		$1 != "branch" || !/trace=off/ || $9 == "-" { next }
		$6 == "ret" || $6 == "jcc" || ($10 ~ /^app/ && substr($7, length($7) - 2) in direct) { may[$9] = 1; next }
		{ needs[$9] = 1 }
		END { for (a in may) if (!(a in needs)) print a }' direct - |
		"$BUILD/tests/unit/drop-pgd-ips" "$1" "$2")
	[ "$dropped" -gt 0 ]
}

judge() {
	build "$@"
	capture all.ptk --embed none
	capture only.ptk --only app
	map only.ptk >only
	ptk-decode all.ptk | ptk-symbolize | prove app | diff - <(cut -d' ' -f 1,2 only)
	check_counts only
	map all.ptk --module app | diff - only
	drop_addresses only.ptk bare.ptk
	map bare.ptk | diff - only
}

@test "C, -O0, PIE, PLT" { judge callbacks.c -O0 -fPIE -pie -Wl,-z,lazy; }
@test "C, -O0, PIE, no PLT" { judge callbacks.c -O0 -fPIE -pie -fno-plt; }
@test "C, -O0, not PIE, PLT" { judge callbacks.c -O0 -fno-PIE -no-pie -Wl,-z,lazy; }
@test "C, -O0, not PIE, no PLT" { judge callbacks.c -O0 -fno-PIE -no-pie -fno-plt; }
@test "C, -O2, PIE, PLT" { judge callbacks.c -O2 -fPIE -pie -Wl,-z,lazy; }
@test "C, -O2, PIE, no PLT" { judge callbacks.c -O2 -fPIE -pie -fno-plt; }
@test "C, -O2, not PIE, PLT" { judge callbacks.c -O2 -fno-PIE -no-pie -Wl,-z,lazy; }
@test "C, -O2, not PIE, no PLT" { judge callbacks.c -O2 -fno-PIE -no-pie -fno-plt; }
@test "C, with the PLT of indirect branch tracking" { judge callbacks.c -fcf-protection -Wl,-z,ibtplt,-z,lazy; }
@test "C++, -O0, PIE, PLT" { judge callbacks.cc -O0 -fPIE -pie -Wl,-z,lazy; }
@test "C++, -O0, PIE, no PLT" { judge callbacks.cc -O0 -fPIE -pie -fno-plt; }
@test "C++, -O0, not PIE, PLT" { judge callbacks.cc -O0 -fno-PIE -no-pie -Wl,-z,lazy; }
@test "C++, -O0, not PIE, no PLT" { judge callbacks.cc -O0 -fno-PIE -no-pie -fno-plt; }
@test "C++, -O2, PIE, PLT" { judge callbacks.cc -O2 -fPIE -pie -Wl,-z,lazy; }
@test "C++, -O2, PIE, no PLT" { judge callbacks.cc -O2 -fPIE -pie -fno-plt; }
@test "C++, -O2, not PIE, PLT" { judge callbacks.cc -O2 -fno-PIE -no-pie -Wl,-z,lazy; }
@test "C++, -O2, not PIE, no PLT" { judge callbacks.cc -O2 -fno-PIE -no-pie -fno-plt; }

@test "the hard cases are there, and doubt is kept to where it is due" {
	build callbacks.c -Wl,-z,lazy
	capture t.ptk --only app
	map t.ptk >got
	grep -x 'callback after_the_end host_quit 2 function-start' got
	grep -x 'return fallen_into host_nothing 1 pending-call' got
	grep -x 'resume starts_with_load - 1 interrupt' got
	grep -x 'resume starts_with_load - 2 interrupt' got
	grep -x 'callback cb_inner host_nested 3 function-start' got
	grep -x 'callback cb_thread - 0 function-start' got
	equal "$(awk '$2 == "tail_to_nothing" { print $4 }' got | uniq)" 2
	equal "$(awk '$2 == "cb_compare" && NF > 5' got)" ""
	equal "$(grep -m 1 'cb_compare' map.txt | cut -f 11)" 'via=libc.so.6!qsort+0x0'

	build callbacks.cc
	capture t.ptk --only app
	map t.ptk >got
	grep '^nonlocal pad_in_cold_part.cold host_throw 1 landing-pad$' got
	equal "$(awk '$2 == "cb_catches" || $2 == "cb_throws_to_host" { print $3, $4 }' got | uniq)" \
		$'host_call 2\nhost_try 2'
}

@test "names, --calls and stripping do not change the entries" {
	local file
	for file in callbacks.c callbacks.cc; do
		build "$file" -Wl,-z,lazy
		capture t.ptk --only app
		ptk-decode t.ptk | ptk-callback-map --all | records entry >want
		ptk-decode t.ptk | ptk-symbolize | ptk-callback-map --all | records entry | diff - want
		ptk-decode --calls t.ptk | ptk-callback-map --all | records entry | diff - want
		ptk-decode t.ptk | grep -v '^#' | ptk-callback-map --all --module app --trace t.ptk |
			records entry | diff - want
		ptk-decode t.ptk | ptk-symbolize --no-demangle | ptk-callback-map --all | records entry 6,9 |
			diff - <(cut -f 6,9 want)
		map t.ptk | cut -d' ' -f 1,4,5 >want
		strip app
		capture t.ptk --only app
		map t.ptk | cut -d' ' -f 1,4,5 | diff - want
	done
}

@test "a trace that starts anywhere gives the same kinds" {
	local file line
	for file in callbacks.c callbacks.cc; do
		build "$file"
		capture t.ptk --only app
		ptk-decode t.ptk >lines
		ptk-callback-map --all lines | records entry 6,10 >whole
		# A resume, or a return to a function's start, cannot be told without its way out.
		while read -r line; do
			awk -v from="$line" 'NR >= from || /^#/' lines | ptk-callback-map --all | records entry 6,10 >part
			tail -n "$(wc -l <part)" whole | paste - part |
				awk -F'\t' '$1 != $3 && $1 != "resume" && $2 !~ /fallen_into/ { print; bad = 1 } END { exit bad }'
		done < <(awk '$6 == "enter" && !seen[$9]++ && ++n % 3 == 0 { print NR }' lines)
	done
}

@test "a library, with a lazy call to itself" {
	build callbacks.c
	capture all.ptk --embed none
	capture only.ptk --only libhost.so
	map only.ptk >only
	ptk-decode all.ptk | ptk-symbolize | prove libhost.so | diff - <(cut -d' ' -f 1,2 only)
	equal "$(grep -c '^callback host_nothing host_nothing [0-9] lazy-binding' only)" 1
}

@test "a range smaller than the module, with and without exit addresses" {
	build callbacks.c -O0
	capture t.ptk --only app:cb_outer --only app:cb_inner
	map t.ptk >got
	equal "$(head -n 6 got | cut -d' ' -f 1,3,4 | paste -sd,)" \
		'callback - 0,return count_run 0,callback host_nested 1,return count_run 1,return host_nested 0,return getpid 0'
	drop_addresses t.ptk bare.ptk
	map bare.ptk | diff - got
}
