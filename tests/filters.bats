#!/usr/bin/env bats
# Every command that reads lines takes them as people leave them, and refuses
# the rest in the same words.
# shellcheck disable=SC2154 # run sets $stderr
# shellcheck disable=SC2086 # a reader is a command with its options

load common
load symbolize

# Those that write lines, and then all of them.
FILTERS=(
	ptk-symbolize
	'ptk-filter-callchain --depth 1'
	'ptk-callback-map --module m --all --keep'
)
READERS=(
	"${FILTERS[@]}"
	'ptk-callback-map --module m --tree'
	ptk-stat
	'ptk-stat --by place,target --tsv'
	'ptk-stat --callchain'
	'ptk-stat --mem'
	'ptk-stat --counters'
	'ptk-stat --merge'
	'ptk-render --to folded'
	'ptk-render --to flamegraph'
	'ptk-render --to timeline'
	'ptk-render --to dot'
)

# Something for each reader, with repeats, and with letters in its hex.
setup_file() {
	common_setup
	need gcc gawk
	sample_program app
	export CLEAN=$PWD/clean
	local n
	{
		row '#ptk' 1
		module_line app
		for n in 1 2 3; do
			row branch $n.000000001 - 7 7 enter - - 0x5abc "m+0x$(offset_of app main)"
			row branch $n.000000002 - 7 7 call 0x5abf 'm!main+0x1a' 0x5def 'm!spin+0x0' len=5
			row sample $n.000000003 0 7 7 mem-loads 0x5dfa 'm!spin+0xb' 0xfeed0 '[heap]+0xfeed0' \
				'comm=my app' lat=90 src=l3 'chain=m!spin+0xb;m!main+0x1f'
			row branch $n.000000004 - 7 7 ret 0x5dff 'm!spin+0x1c' 0x5ac4 'm!main+0x1f'
			row branch $n.000000005 - 7 7 ret 0x5aff 'm!main+0x2e' 0xcafe '?+0xcafe' trace=off
			row counter $n.500000000 - 7 - task-clock - - - - value=5000000 enabled=9 running=9
		done
		row '#end' 0
	} >clean
}

# same_result FILE [REFERENCE [EXCEPT]]: every reader says the same of both.
same_result() {
	local reader
	for reader in "${READERS[@]}"; do
		[ "${reader%% *}" != "${3:-}" ] || continue
		echo "$reader"
		$reader <"${2:-$CLEAN}" >expected 2>expected.err
		[ -s expected ]
		$reader <"$1" 2>err | diff expected -
		diff expected.err err
	done
}

# refused FILE TEXT: every reader fails, and says that.
refused() {
	local reader
	for reader in "${READERS[@]}"; do
		run --separate-stderr $reader "$1"
		equal "$reader: $status" "$reader: 1"
		contains "$reader: $stderr" "$2"
		lacks "$reader: $output" $'#end\t0'
	done
}

@test "CRLF, a byte-order mark and blank lines" {
	{
		printf '\xef\xbb\xbf'
		sed G "$CLEAN" | sed '6s/^/ \t/; s/$/\r/'
	} >in
	same_result in
}

@test "blanks and TABs at the end of a line, and the dashes of grep -A" {
	local end
	for end in ' ' '\t' ' \t \r'; do
		sed "s/\$/$end/" "$CLEAN" >in
		same_result in
	done
	sed '/^sample/a--' "$CLEAN" >in
	same_result in
}

@test "upper-case hex, on some lines" {
	sed -E '/^[a-z]+\t2/s/0x([0-9a-f]+)/0x\U\1/g' "$CLEAN" >in
	grep -q 'spin+0xB' in
	same_result in
}

@test "no final newline, with and without #end" {
	head -c -1 "$CLEAN" >in
	same_result in
	grep -v '^#ptk\|^#end' "$CLEAN" | head -c -1 >in
	same_result in
}

@test "no # lines at all" {
	ptk-symbolize "$CLEAN" | grep -v '^#' >in
	{ row '#ptk' 1 && cat in && row '#end' 0; } >framed
	same_result in framed ptk-callback-map
	ptk-callback-map --module m --all in 2>/dev/null | grep -c '^entry' | grep -x 3
}

@test "joined streams, each as an editor left it" {
	{ sed -n '1,8p;$p' "$CLEAN" && sed -n '1,2p;9,$p' "$CLEAN"; } >joined
	{
		sed -n '1,8p;$p' "$CLEAN" | head -c -1
		printf '\xef\xbb\xbf'
		sed -n '1,2p;9,$p' "$CLEAN"
	} >in
	same_result in joined
	equal "$(ptk-stat --by what --tsv <in)" "$(ptk-stat --by what --tsv <"$CLEAN")"
	for filter in "${FILTERS[@]}"; do
		$filter in 2>/dev/null >out
		equal "$(grep -n '^#ptk\|^#end' out | xargs)" "1:#ptk 1 $(wc -l <out):#end 0"
	done
}

@test "filters pass on the # lines, kinds, values and tags that they do not know" {
	{
		sed '$d' "$CLEAN" | sed '/^sample/s/$/\tnew=1/'
		grep -v '^#ptk\|^#end' "$SOURCE/formats/lines/valid/future.txt" | tee future
		row '#end' 0
	} >in
	for filter in "${FILTERS[@]}"; do
		$filter in 2>/dev/null >out
		grep -Fxf future out | diff future -
		equal "$(grep -c $'\tnew=1' out)" 3
	done
	for reader in "${READERS[@]}"; do $reader in >/dev/null; done
}

@test "after head, or a writer that failed, results are partial: status 3" {
	head -n 9 "$CLEAN" >by-line
	head -c -60 "$CLEAN" >by-byte
	sed '$s/0/1/' "$CLEAN" >failed
	for file in by-line by-byte failed; do
		for reader in "${READERS[@]}"; do
			run --separate-stderr $reader $file
			equal "$reader $file: $status" "$reader $file: 3"
			contains "$reader: $stderr" partial
			[ -n "$output" ]
			[[ $output != '#ptk'* ]] || equal "${lines[-1]}" $'#end\t3'
		done
	done
}

@test "TABs that became spaces" {
	sed '12s/\t/    /g' "$CLEAN" >in
	refused in 'in: line 12: 1 TAB-separated column where a record has 10; were its TABs turned into spaces?'
}

@test "a recording, which needs ptk-decode first" {
	printf '\x02\x82%.0s' {1..8} >psb.pt
	ptk-import --pt psb.pt --raw psb.pt:0x1000 -o t.ptk 2>/dev/null
	refused t.ptk 'ptk-decode t.ptk | ptk-symbolize'
}

@test "text that a spreadsheet has saved" {
	sed '/^[a-z]/s/[^\t]*/"&"/g' "$CLEAN" >in
	refused in 'did a spreadsheet put quotes around it?'
	sed '/^[a-z]/s/\t/,/g' "$CLEAN" >in
	refused in 'was it saved as CSV?'
	sed 's/\t1.000000001/\t1.0E+00/' "$CLEAN" >in
	refused in 'did a spreadsheet reformat the number?'
	sed '/^[a-z]/s/\t/ \t /g' "$CLEAN" >in
	refused in 'a field has no spaces around it'
}

@test "UTF-16 and compressed text" {
	iconv -t UTF-16 "$CLEAN" >wide
	refused wide 'iconv -f UTF-16'
	gzip <"$CLEAN" >packed
	refused packed 'decompress it first'
}

@test "a newer version" {
	sed '1s/1/2/' "$CLEAN" >in
	refused in 'version 2 of the line format'
}

@test "a missing file, an empty one, a directory and other text" {
	refused nowhere 'nowhere: cannot open: No such file'
	: >empty
	refused empty 'empty is empty'
	refused . 'Is a directory'
	echo 'Dear diary' >diary
	refused diary 'not the text that ptk-decode writes'
}

@test "a writer that failed before its first line fails the whole pipeline" {
	run -1 --separate-stderr bash -c 'ptk-decode nowhere | ptk-symbolize | ptk-stat'
	equal "$output" ''
	contains "$stderr" 'ptk-stat: standard input is empty; did the command before this one fail'
}

@test "a full disk is an error, and a closed pipe is not" {
	for reader in "${READERS[@]}"; do
		run bash -c "$reader '$CLEAN' >/dev/full"
		equal "$reader: $status" "$reader: 1"
		contains "$output" 'No space left'
	done
	for filter in "${FILTERS[@]}"; do
		{ head -2 "$CLEAN" && yes "$(sed -n 4p "$CLEAN")" || true; } |
			timeout 60 $filter 2>err | head -1
		equal "$filter: $(cat err)" "$filter: "
	done
}
