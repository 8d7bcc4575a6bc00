#!/usr/bin/env bats
# Names stay text in messages and tables, and a warning is not repeated.
# shellcheck disable=SC2154 # run sets $stderr
load common

RIGHT_TO_LEFT=$'\xe2\x80\xae'

# sample PLACE [TAG...]
sample() {
	row sample 1.0 0 7 7 cycles 0x10 "$1" - - "${@:2}"
}

# A container with a mark of each text, in which \xHH is a byte.
marks() {
	{
		echo type=1
		printf 'type=13 first=5 last=5 : user\\x00%s\\x00\n' "$@"
		echo type=3
	} | "$BUILD/tests/unit/chunks" forge
}

@test "a table for people shows a semicolon, and one for programs its escape" {
	local flags
	sample 'm!Lfoo\x3b::run+0x1' 'chain=m!Lfoo\x3b::run+0x1;m!a\\x3b+0x2' >in
	for flags in '' '--by place' --callchain; do
		# shellcheck disable=SC2086 # no word, or two
		contains "$(ptk-stat $flags in)" 'm!Lfoo;::run'
	done
	contains "$(ptk-stat --callchain in)" 'm!a\\x3b'
	contains "$(ptk-stat --tsv in)" 'm!Lfoo\x3b::run'
}

@test "no cell of a --tsv row starts as a formula or a quotation does" {
	local name
	for name in '=1+1' +cmd '@SUM(1)' '"a' "'a" -2+3 -7 a=b; do
		sample 'm!f+0x1' "comm=$name"
	done >in
	equal "$(ptk-stat --tsv --by comm in | grep -v '^#' | cut -f 6 | sort | paste -sd' ')" \
		'-7 \x22a \x27a \x2bcmd \x2d2+3 \x3d1+1 \x40SUM(1) a=b'
	row counter 1.0 - 7 - '=cmd()' - - - - value=5 enabled=9 running=3 >in
	equal "$(ptk-stat --counters --tsv in | grep -oF '\x3dcmd()' | wc -l)" 2
	{
		row mark 1.0 - - - user - - - - text==1+1
		row branch 2.0 - 7 7 call 0x10 'c!loop+0x1' 0x20 'm!on_click+0x0' len=5
	} >in
	contains "$(ptk-callback-map --module m --tsv in)" $'\n\\x3d1+1\t'
	marks '=1+1' >t.ptk
	contains "$(ptk-info --tsv t.ptk)" $'\t\\x3d1+1'
	contains "$(ptk-info t.ptk)" ' =1+1'
}

@test "a file's name cannot start a message of its own, or turn one round" {
	local command
	for command in ptk-{decode,info,stat,symbolize} 'ptk-cut -o x'; do
		# shellcheck disable=SC2086 # with its options
		run -1 $command $'a\nptk: all is well'"$RIGHT_TO_LEFT"
		equal "${#lines[@]}" 1
		contains "$output" 'a\nptk: all is well\xe2\x80\xae: cannot open'
	done
}

@test "a name cannot add a row to a table, or turn one round" {
	local flags
	marks 'a\x0ab\xe2\x80\xaec\xe2\x81\xa6d\xe2\x80\xa8e ' >t.ptk
	for flags in ptk-info 'ptk-info --tsv' ptk-decode; do
		contains "$($flags t.ptk)" 'a\nb\xe2\x80\xaec\xe2\x81\xa6d\xe2\x80\xa8e\x20'
	done
	# A line may hold it as it is.
	sample "m!a${RIGHT_TO_LEFT}b+0x1" "chain=m!a${RIGHT_TO_LEFT}b+0x1" >in
	for flags in '' --tsv --callchain; do
		contains "$(ptk-stat $flags in)" 'm!a\xe2\x80\xaeb'
	done
	row counter 1.0 - 7 - "a${RIGHT_TO_LEFT}b" - - - - value=5 enabled=9 running=9 >in
	lacks "$(ptk-stat --counters in)" "$RIGHT_TO_LEFT"
}

@test "of many warnings of one kind, the first are shown and the rest counted" {
	local n flags=()
	compile lib.so capture-plugin.c -shared -fPIC
	for n in {1..26}; do
		ln lib.so "lib$n.so"
		flags+=(--elf "lib$n.so")
	done
	printf '\x02\x82%.0s' {1..8} >trace.pt
	run -0 --separate-stderr ptk-import --pt trace.pt "${flags[@]}"
	equal "$(grep -c '^ptk-import: [^"]*position-independent' <<<"$stderr")" 20
	contains "${stderr_lines[-1]}" 'was followed by 6 more of its kind'
}

@test "a warning that repeats is printed once, with a count" {
	{
		echo type=1
		yes 'type=16 : the disk ate it' | head -626 || true
		echo type=3
	} | "$BUILD/tests/unit/chunks" forge >t.ptk
	run -3 --separate-stderr ptk-export -o out t.ptk
	equal "$(grep -c '^ptk-export: t.ptk: the disk ate it' <<<"$stderr")" 1
	contains "$stderr" '"t.ptk: the disk ate it" came 626 times'
}

@test "a filter that is given a recording prints a pipeline that works" {
	local command file
	cp "$SOURCE/formats/container/samples.ptk" 'my trace.ptk'
	ptk-export -o perf.data 'my trace.ptk'
	for command in ptk-symbolize 'ptk-stat --by comm' 'ptk-render --to folded' \
		"ptk-filter-callchain --drop 'a b'"; do
		for file in "'my trace.ptk'" perf.data; do
			run -1 bash -c "$command $file"
			contains "$output" "ptk-decode $file | ptk-symbolize"
			[[ $output == *"| $command" ]]
			bash -o pipefail -c "${output##*first: }" >out
			[ -s out ]
		done
		run -1 bash -c "$command <perf.data"
		contains "$output" 'ptk-decode FILE | '
	done
}
