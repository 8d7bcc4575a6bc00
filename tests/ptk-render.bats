#!/usr/bin/env bats
# Folded stacks, the flame graph and dot. The timeline has its own file.

load common
load lines

profile() {
	sample cycles 'copy parse main' count=4
	sample cycles 'copy print main' period=2
	sample cycles 'at[] print main' count=2
	sample cycles 'parse main' count=2
}

trace() {
	branch enter - app!main+0x0
	for _ in 1 2; do
		branch call app!main+0x10 app!first+0x0
		repeat 3 branch jcc app!first+0x8 app!first+0x2
		branch jmp app!first+0x10 app!second+0x0
		branch ret app!second+0x4 app!main+0x15
	done
}

# A name with all that means something in XML, JSON or dot.
MARKUP='a<b>&amp</title><script>"x"]]>\\N\x3b\x1b'

@test "folded stacks go from the root to the leaf, with their weights" {
	equal "$(profile | ptk-render --to folded)" "$(text 'app!main;app!parse 2' \
		'app!main;app!parse;app!copy 4' 'app!main;app!print;app!at[] 2' 'app!main;app!print;app!copy 2')"
}

@test "branches fold too, each in the function that makes it" {
	equal "$(trace | ptk-render --to folded)" \
		"$(text 'app!main 3' 'app!main;app!first 8' 'app!main;app!second 2')"
}

@test "lines that repeat fold as those that do not" {
	{
		branch enter - app!main+0x0
		branch call app!main+0x8 app!work+0x0
		for caller in 1 2 3; do
			branch call app!work+0x10 "app!caller$caller+0x0"
			for _ in 1 2 3; do
				branch call "app!caller$caller+0x10" app!puts@plt+0x0
				branch jmp app!puts@plt+0x0 app!puts+0x0
				repeat 2 branch jcc app!puts+0x8 app!puts+0x2
				branch jmp app!puts+0x10 app!write+0x0
				branch ret app!write+0x4 "app!caller$caller+0x15"
			done
			branch ret "app!caller$caller+0x20" app!work+0x15
		done
	} >in
	ptk-render --to folded in >out
	grep -x 'app!main;app!work;app!caller3;app!puts 9' out
	awk '{ print $0 "\tnumber=" NR }' in | ptk-render --to folded | cmp - out
}

@test "a deep recursion folds to a bounded depth, and says so" {
	repeat 3000 branch call app!f+0x4 app!f+0x0 >lines
	run -0 --separate-stderr ptk-render --to folded lines
	equal "$(awk -F';' '{ n = NF > n ? NF : n } END { print n }' <<<"$output")" 1024
	equal "$(awk '{ sum += $2 } END { print sum }' <<<"$output")" 3000
	contains "${stderr?}" 'more than 1024 calls'
}

@test "events are never added together" {
	{ profile && sample faults 'touch main' && trace; } >lines
	run -0 --separate-stderr ptk-render --to folded lines
	equal "$output" "$(profile | ptk-render --to folded)"
	contains "$stderr" 'drawing only cycles; --event chooses among cycles, faults, branch'
	equal "$(ptk-render --to folded --event faults lines 2>&1)" 'app!main;app!touch 1'
	equal "$(ptk-render --to folded --event branch lines)" "$(trace | ptk-render --to folded)"
	run -1 ptk-render --to folded --event misses lines
	contains "$output" 'no event misses; it has cycles, faults, branch'
}

@test "lines that cannot give stacks get the reason" {
	branch jmp app!f+0x1 app!f+0x9 count=3 >counted
	trace | cut -f 1-10 >untagged
	reading cycles 1 >counters
	for format in folded flamegraph timeline; do
		run -1 ptk-render --to "$format" counted
		contains "$output" 'without --edges'
		run -1 ptk-render --to "$format" untagged
		contains "$output" 'line 2: this call has no len='
	done
	run -1 ptk-render --to flamegraph counters
	contains "$output" 'has no samples or branches (it has 1 reading)'
	contains "$(record sample cycles app!f+0x0 - | ptk-render --to folded 2>&1)" 'no call chains'
}

@test "a flame graph zooms, searches and shows details in Chromium" {
	need chromium
	profile | ptk-render --to flamegraph >flame.svg
	cp "$TESTS/programs/flamegraph.html" .
	flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
		--disable-background-networking --disable-component-update
		--allow-file-access-from-files "--user-data-dir=$PWD/browser" '--window-size=1300,800')
	[ "$(id -u)" != 0 ] || flags+=(--no-sandbox)
	HOME=$PWD timeout 300 chromium "${flags[@]}" --dump-dom "file://$PWD/flamegraph.html" >page 2>errors 3>&- ||
		fail "$(cat errors)"
	equal "$(sed -n 's/^\(<pre id="log">\)\?log: //p' page)" "$(text \
		'start: all=1180 main=1180 parse=708 copy=472 print=472 at[]=236 copy=236' \
		'hover: 60.00%, 6 by period: app!parse' \
		'zoom: all=1180 main=1180 print=1180 at[]=590 copy=590' \
		'search copy: app!copy app!copy (Matched: 60.00%)' \
		'search !p(arse|rint)$|copy: app!parse app!copy app!print app!copy (Matched: 100.00%)' \
		'search [: app!at[] (Matched: 20.00%)' \
		'reset: all=1180 main=1180 parse=708 copy=472 print=472 at[]=236 copy=236' \
		'reset:  ()' 'scripts: 1')"
}

@test "a flame graph is one file, and says what it measures and lacks" {
	need xmllint
	{ trace && record gap overflow - -; } | ptk-render --to flamegraph --title 'A & B' >flame.svg
	equal "$(xmllint --xpath 'string(//*[@id="title"])' flame.svg)" 'A & B'
	equal "$(xmllint --xpath 'string(//*[@id="subtitle"])' flame.svg)" \
		'13 taken branches, not time; colour is by module; 1 gap'
	run -1 grep -E 'href|src=|url\(' flame.svg
}

@test "a name stays text in every format" {
	need xmllint jq dot
	shown='a<b>&amp</title><script>"x"]]>\N;\x1b'
	record sample cycles "app!$MARKUP+0x0" - "chain=app!$MARKUP+0x0;app!b"$'\357\277\277+0x0' >lines
	equal "$(ptk-render --to folded lines | awk -F';' '{ print NF, $2 }')" "2 app!$MARKUP 1"
	ptk-render --to flamegraph lines >flame.svg
	equal "$(xmllint --xpath 'string(//*[@id="frames"]/*[3]/*[3])' flame.svg)" "$shown"
	equal "$(xmllint --xpath 'count(//*[local-name()="script"])' flame.svg)" 1
	equal "$(ptk-render --to timeline lines | jq -r '.traceEvents[0].name')" "$shown"
	sed 's/&amp/&\\x3b/g' lines | ptk-render --to dot | dot -Tsvg >graph.svg
	equal "$(xmllint --xpath 'string(//*[@class="node"][2]/*[local-name()="text"])' graph.svg)" "${shown/amp/amp;}"
}

# The edges that Graphviz lays out from stdin, by their nodes' first lines.
edges() {
	dot -Tplain | awk '$1 == "node" { name[$2] = $7; sub(/\\n.*/, "", name[$2]) }
		$1 == "edge" { print name[$2], name[$3], $(NF - 4), $(NF - 1) }' | tr -d '"' | sort
}

@test "Graphviz draws the call graph of branches, counted or not" {
	need dot
	trace >lines
	equal "$(ptk-render --to dot lines | edges)" "$(text 'first second 2 dashed' 'main first 2 solid')"
	equal "$(ptk-stat --merge lines | ptk-render --to dot)" "$(ptk-render --to dot lines)"
}

@test "Graphviz draws the call graph of samples, and --top cuts it" {
	need dot
	{ profile && sample cycles 'walk walk walk main' count=10; } >lines
	equal "$(ptk-render --to dot lines | edges)" "$(text 'main parse 30.00% solid' 'main print 20.00% solid' \
		'main walk 50.00% solid' 'parse copy 20.00% solid' 'print at[] 10.00% solid' \
		'print copy 10.00% solid' 'walk walk 50.00% solid')"
	run -0 --separate-stderr ptk-render --to dot --top 2 lines
	equal "$(grep -c -e '->' <<<"$output")" 2
	contains "$stderr" 'the 2 heaviest of 7 edges'
}

@test "Graphviz draws the callback map" {
	need dot
	{
		repeat 2 record entry callback - app!on_save+0x0 via=gtk!gtk_main+0x0 mark=Save
		record entry callback - app!on_tick+0x0 via=gtk!gtk_main+0x0 uncertain=gap
		record entry return - app!main+0x9
	} >lines
	equal "$(ptk-render --to dot lines | edges)" \
		"$(text 'Save on_save 2 solid' 'gtk_main on_save 2 solid' 'gtk_main on_tick 1 dotted')"
}

@test "bad files, bad usage and bad outputs are told apart" {
	profile >lines
	: >nothing
	{ row '#ptk' 1 && profile; } >partial
	for format in folded flamegraph timeline dot; do
		run -1 ptk-render --to "$format" absent
		contains "$output" 'No such file'
		run -1 --separate-stderr ptk-render --to "$format" nothing
		equal "$output" ''
		contains "$stderr" empty
		run -3 ptk-render --to "$format" partial
		run -1 sh -c "ptk-render --to $format lines >/dev/full"
		contains "$output" 'No space left'
	done
	run -2 ptk-render lines
	run -2 ptk-render --to png lines
	run -2 ptk-render --to dot --min-duration 1ms lines
	contains "$(ptk-render --help)" '--to flamegraph'
	repeat 20000 trace >long
	ptk-render --to timeline long 2>errors | head -n 1
	[ ! -s errors ]
}
