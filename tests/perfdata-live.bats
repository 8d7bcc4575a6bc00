#!/usr/bin/env bats
# Recordings that perf makes here, against perf's own reports.

load common
load perf

# Without a PLT, whose stubs perf 6.1 takes for a part of _init.
compile_spin() {
	compile spin spin.c -fno-plt "$@"
}

setup() {
	perf_setup
	need_perf_record
	compile_spin -fno-omit-frame-pointer
}

# Some kernels refuse an unprivileged user chains that may hold their own frames.
RECORD=(perf record -q --no-bpf-event -e cpu-clock:u -F 2000 --user-callchains)

# "SAMPLES PERCENT SYMBOL" for the program's own functions.
perf_shares() {
	perf report -i "$1" --stdio --no-children -g none -n -s dso,sym 2>/dev/null |
		awk '$3 == "spin" && $5 !~ /^0x/ { print $2, $1 + 0, $5 }' | sort
}

our_shares() {
	exits "$2" ptk-decode "$1" | exits "$2" ptk-symbolize | exits "$2" ptk-stat --tsv --top 1000 |
		awk -F'\t' '$1 == "functions" && sub(/^spin!/, "", $6) && $6 !~ /^sub_/ {
			print $5, sprintf("%.2f", $3) + 0, $6 }' | sort
}

# same_as_perf OURS PERF'S [STATUS]
same_as_perf() {
	perf_shares "$2" >perf.txt
	contains "$(<perf.txt)" " hot"
	our_shares "$1" "${3:-0}" | paste -d' ' - perf.txt | awk '
		$1 != $4 || $3 != $6 || $2 - $5 > 0.011 || $5 - $2 > 0.011 { print; bad = 1 }
		END { exit bad }'
	diff <(ptk-decode "$1" | our_samples | sort) <(perf_samples "$2" | sort)
}

@test "a plain recording" {
	"${RECORD[@]}" -o p.data ./spin 200
	same_as_perf p.data p.data
}

@test "a compressed recording, of more than one round" {
	[[ $(perf version --build-options) == *'zstd: [ on '* ]] || skip "this perf has no zstd"
	"${RECORD[@]}" -z -m 1 -g -o p.data ./spin 300
	same_as_perf p.data p.data
}

@test "a recording to a pipe, read while it is made" {
	"${RECORD[@]}" -m 2 -o - ./spin 300 | tee p.data | ptk-decode >live.txt
	same_as_perf p.data p.data
	diff <(our_samples <live.txt) <(ptk-decode p.data | our_samples)
	"$BUILD/tests/unit/perfdata-chunks" - < <(cat p.data) >chunks.txt
	grep -q ^watermark chunks.txt
}

@test "a directory with a file for each CPU" {
	[[ $(perf record -h 2>&1) == *--threads* ]] || skip "this perf has no --threads"
	"${RECORD[@]}" --threads -o p.data ./spin 200
	same_as_perf p.data p.data
}

@test "a group that its leader's samples read" {
	perf record -q --no-bpf-event -e '{cpu-clock,task-clock,page-faults}:Su' -c 1000000 -o p.data ./spin 100
	ptk-decode p.data | our_samples | sort >ours.txt
	grep -q task-clock ours.txt
	perf_samples p.data | sort | diff ours.txt -
}

# One line a sample: the names of its frames in the program, up to main.
perf_chains() {
	perf script -i "$1" --no-inline -F tid,ip,sym,dso 2>/dev/null | awk '
		/^\t/ && /\/spin\)$/ && !done { printf "%s;", $2; done = $2 == "main" }
		/^$/ { print ""; done = 0 }'
}

our_chains() {
	ptk-decode "$1" | ptk-symbolize | grep -oP '\tchain=\K[^\t]*' | awk -F';' '{
		for (i = 1; i <= NF; i++) {
			if (!sub(/^spin!/, "", $i)) continue
			sub(/\+0x.*/, "", $i); printf "%s;", $i
			if ($i == "main") break
		}
		print ""
	}'
}

@test "chains by frame pointer" {
	"${RECORD[@]}" -g -o p.data ./spin 200
	our_chains p.data >ours.txt
	grep -q 'descend;descend;descend;main;' ours.txt
	diff <(grep 'main;$' ours.txt) <(perf_chains p.data | grep 'main;$')
}

@test "chains unwound from copies of the stack" {
	compile_spin -fomit-frame-pointer
	"${RECORD[@]}" --call-graph dwarf -o p.data ./spin 200
	same_as_perf p.data p.data
	our_chains p.data | grep -E '^(hot|warm|compare);' >ours.txt
	grep -q '^hot;descend;descend;descend;descend;.*main;$' ours.txt
	perf_chains p.data | grep -E '^(hot|warm|compare);' | diff ours.txt -
	run -0 grep -cE 'chain=spin!hot' < <(ptk-decode p.data | ptk-symbolize | grep -v cut=)
}

@test "a chain that outruns the copy of the stack, or the kernel's limit, says so" {
	"${RECORD[@]}" --call-graph dwarf,512 -o p.data ./spin 100 300
	equal "$(ptk-decode p.data | ptk-symbolize | grep 'chain=spin!hot' | grep -o 'cut=.*' | sort -u)" cut=stack
	"${RECORD[@]}" -g -o q.data ./spin 100 2000
	equal "$(ptk-decode q.data | ptk-symbolize | grep 'chain=spin!hot' | grep -o 'cut=.*' | sort -u)" cut=depth
}

@test "a killed recording gives up every whole record, with status 3" {
	local pid tries=0
	"${RECORD[@]}" -m 1 -o p.data ./spin 1500 3>&- &
	pid=$!
	until [ "$(stat -c %s p.data 2>/dev/null || echo 0)" -gt 16000 ] || ((++tries > 3000)); do
		sleep 0.01
	done
	kill -KILL $pid
	wait $pid || true
	run -3 --separate-stderr ptk-decode p.data
	# shellcheck disable=SC2154 # run sets it
	contains "$stderr" "perf record did not finish"
	equal "$(records gap 6 <<<"$output" | tail -1)" truncated

	# perf reads the same records once the header gives their size.
	cp p.data mended.data
	le 8 $(($(stat -c %s p.data) - $(od -An -tu8 -j40 -N8 p.data))) | bytes |
		dd of=mended.data bs=1 seek=48 conv=notrunc status=none
	head -c 32 /dev/zero | dd of=mended.data bs=1 seek=72 conv=notrunc status=none
	same_as_perf p.data mended.data 3
}

rebuild() {
	compile_spin -fno-omit-frame-pointer -DHOT=impostor
}

@test "a rebuilt binary gives no names, and a warning" {
	"${RECORD[@]}" -N -o p.data ./spin 100
	rebuild
	run -0 --separate-stderr bash -c 'ptk-decode p.data | ptk-symbolize'
	lacks "$output" 'spin!'
	contains "$stderr" "$PWD/spin"
}

@test "perf's cache has the binary from before it was rebuilt" {
	"${RECORD[@]}" -o p.data ./spin 100
	rebuild
	run -0 bash -c 'ptk-decode p.data | ptk-symbolize'
	contains "$output" 'spin!hot+'
	lacks "$output" impostor
}

@test "with no build-id, a rebuilt binary's names never come without a warning" {
	"${RECORD[@]}" -o - ./spin 100 >p.data
	rebuild
	run -0 --separate-stderr bash -c 'ptk-decode p.data | ptk-symbolize'
	contains "$stderr" "$PWD/spin"
	[[ $output != *impostor* ]] || contains "$stderr" unverified
}

@test "an imported recording keeps its names after the binary is gone" {
	"${RECORD[@]}" -N -o p.data ./spin 100
	ptk-import -o p.ptk p.data
	ptk-decode p.data | ptk-symbolize | records sample >before.txt
	rm spin
	ptk-decode p.ptk | ptk-symbolize | records sample | diff - before.txt
	grep -q 'spin!hot+' before.txt
}
