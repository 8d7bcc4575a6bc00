#!/usr/bin/env bats
load common

PATH=$BUILD/tests/unit:$PATH
SAMPLES=$SOURCE/formats/container

setup_file() {
	common_setup
	compile tiny tiny.c -nostdlib -static
	ptk-capture -o flow.ptk --backend software -- ./tiny
}

setup() {
	common_setup
	cp "$BATS_FILE_TMPDIR"/{tiny,flow.ptk} .
}

# value KIND KEY [COLUMN]: from the rows on stdin.
value() {
	awk -F'\t' -v kind="$1" -v key="$2" -v column="${3:-3}" \
		'$1 == kind && $2 == key { print $column }'
}

@test "it names the machine, the command, the threads and the modules" {
	ptk-info --tsv flow.ptk >rows
	equal "$(value fact host <rows) $(value fact kernel <rows)" "$(uname -nr)"
	equal "$(value fact command <rows) $(value fact backend <rows)" "./tiny software"
	equal "$(value file size <rows) $(value file state <rows)" "$(stat -c %s flow.ptk) whole"
	equal "$(value thread tiny 4 <rows)" "$(ptk-decode flow.ptk | records branch 5 | uniq)"
	equal "$(value module tiny <rows)" embedded
	equal "$(value module tiny 5 <rows)" "$(readelf -n tiny | awk '/Build ID/ { print $3 }')"
	equal "$(value content pt 4 <rows)" "$(value thread tiny 6 <rows)"
}

@test "its time span holds every branch" {
	ptk-info --tsv flow.ptk >rows
	ptk-decode flow.ptk | records branch 2 | awk -v first="$(value file first-time <rows)" \
		-v last="$(value file last-time <rows)" '$1 < first || $1 > last { exit 1 }'
}

@test "it gives the events asked for and granted, and their samples" {
	need_way timer
	ptk-capture -o t.ptk --sample cycles:u -F 2000 -- ./tiny spin
	ptk-decode t.ptk | records sample 6 | uniq -c >counted
	read -r count name <counted
	equal "$(ptk-info --tsv t.ptk | records event 2-4,6)" "$(row "$name" cycles:u '2000 Hz' "$count")"
}

@test "it lists counters, marks and loss, with status 0" {
	run -0 ptk-info --tsv "$SAMPLES/notices.ptk"
	contains "$output" "$(row mark mark 2.000000000 1 'click Save')"
	contains "$output" "$(row loss overflow 3.000000000 1 'the buffer was full')"
	contains "$output" "$(row counter cycles 0 'no PMU')"
	contains "$output" "$(row counter task-clock 1 -)"
}

@test "for people it has tables, from a path or a pipe" {
	run -0 ptk-info < <(cat flow.ptk)
	[[ $output =~ state\ +whole ]]
	[[ $output =~ MODULE\ +SUPPLY ]]
	contains "$output" "The file reports no loss."
}

@test "it lists the modules that are missing, and finds them under --sysroot" {
	ptk-capture -o t.ptk --backend software --embed none -- ./tiny
	equal "$(ptk-info --tsv t.ptk | value module tiny)" found
	mkdir -p "root$PWD"
	mv tiny "root$PWD"
	compile tiny tiny.c -nostdlib -static -O0
	equal "$(ptk-info --tsv t.ptk | value module tiny)" missing
	run -0 ptk-info t.ptk
	contains "$output" "1 missing; give a tree that holds it with --sysroot DIR"
	equal "$(ptk-info --tsv --sysroot root t.ptk | value module tiny 7)" "root$PWD/tiny"
}

@test "--verify names each damaged range" {
	local pt data
	read -ra pt < <(chunks list flow.ptk | awk '$3 == 10')
	read -ra data < <(chunks list flow.ptk | awk '$3 == 7')
	chunks flip flow.ptk $((pt[0] + 120)) 1
	run -0 ptk-info flow.ptk
	contains "$output" "use --verify"
	chunks flip flow.ptk $((data[0] + 20)) 1
	run -3 ptk-info --verify --tsv flow.ptk
	equal "$(records damage 5 <<<"$output")" "bytes ${data[0]}-$((data[0] + data[1] - 1)): 1 chunk is unreadable
bytes ${pt[0]}-$((pt[0] + pt[1] - 1)): the pt chunk fails its checksum"
	equal "$(value file state <<<"$output")" damaged
}

@test "a file that was cut short, and a copy of one, are not whole" {
	head -c -50 flow.ptk >short.ptk
	run -3 ptk-info --tsv short.ptk
	equal "$(value file state <<<"$output")" truncated
	run -3 ptk-cut -o copy.ptk short.ptk
	run -3 ptk-info --tsv copy.ptk
	equal "$(value file state <<<"$output")" salvaged
}

@test "it reads a perf.data" {
	ptk-export --to perf -o perf.data "$SAMPLES/samples.ptk"
	ptk-info --tsv perf.data >rows
	equal "$(value file format <rows)" perf.data
	equal "$(records event 6 <rows)" "$(grep -c ^sample "$SAMPLES/samples.txt")"
}

@test "a full disk is an error, and wrong usage has status 2" {
	run -1 bash -c 'ptk-info flow.ptk >/dev/full'
	contains "$output" "No space left"
	run -2 ptk-info --nonsense
	run -2 ptk-info flow.ptk flow.ptk
}
