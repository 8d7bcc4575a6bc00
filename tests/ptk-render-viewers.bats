#!/usr/bin/env bats
# The timeline, as the importers of speedscope and of Chrome nest it.

load capture

setup_file() {
	common_setup
	need_tracer
	compile workers workers.c
	ptk-capture --backend software --timing fine -o fine.ptk ./workers 2
}

need_viewers() {
	need node
	[ -e "$BUILD/viewers/installed" ] && return
	[ -z "${CI:-}" ] || fail "the viewers are not installed"
	skip "the viewers are not installed; ./bootstrap check installs them"
}

# nests_as EXPECTED: both viewers find those depths and names in ./timeline.json.
nests_as() {
	for viewer in chrome speedscope; do
		node "$TESTS/viewers/nesting.mjs" "$BUILD/viewers" $viewer timeline.json | sort | diff "$1" -
	done
}

# The "DEPTH NAME" of each span on stdin that has a duration.
depths() {
	awk -F'\t' '$1 == "span" && !/\tdur=-/ {
		name = $10; sub(/\+0x[0-9a-f]+$/, "", name); sub(/^[^!]*!/, "", name)
		match($0, /\tdepth=[0-9]+/); print substr($0, RSTART + 7, RLENGTH - 7), name
	}' | sort
}

@test "no slice of a real program nests wrongly, from spans or from branches" {
	need_viewers
	ptk-decode --spans --within '!work$' "$BATS_FILE_TMPDIR/fine.ptk" | ptk-symbolize >spans
	# Depths count from work.
	awk -F'\t' '$1 == "span"' spans | tac | awk -F'\t' -v OFS='\t' '{
		match($0, /\tdepth=[0-9]+/); depth = substr($0, RSTART + 7, RLENGTH - 7)
		if (!($5 in base)) base[$5] = depth
		sub(/\tdepth=[0-9]+/, "\tdepth=" depth - base[$5]); print
	}' | depths >expected
	[ "$(wc -l <expected)" -gt 2000 ]
	ptk-render --to timeline spans >timeline.json
	nests_as expected

	# Whole nanoseconds tell how the slices of branch lines nest.
	ptk-decode --calls "$BATS_FILE_TMPDIR/fine.ptk" | ptk-symbolize | ptk-render --to timeline >timeline.json
	jq -r '.traceEvents[] | select(.ph == "X") |
		"\(.tid) \(.ts * 1000 | round) \(.dur * 1000 | round) \(.name)"' timeline.json |
		sort -s -k1,1n -k2,2n -k3,3nr | awk '
		$1 != tid { depth = 0; tid = $1 }
		{
			while (depth && ends[depth] <= $2) depth--
			if (depth && $2 + $3 > ends[depth]) exit 1
			print depth, $4; ends[++depth] = $2 + $3
		}' | sort >expected
	nests_as expected
}

@test "calls that start and end together keep their order" {
	need_viewers
	span() {
		row span "$1" - 7 7 return - - - "app!$2+0x0" "dur=$3" "depth=$4"
	}
	{
		span 987654.000000301 inner 200 2
		span 987654.000000301 middle 200 1
		span 987654.000000301 outer 200 0
		span 987654.000000407 next 106 0
	} >spans
	ptk-render --to timeline spans >timeline.json
	depths <spans >expected
	nests_as expected
}

@test "tail calls between functions of one name follow each other" {
	need_viewers
	{
		row branch 1 - 7 7 call 0x10 'app!main+0x10' 0x100 'one!init+0x0' len=5
		row branch 2 - 7 7 jmp 0x110 'one!init+0x10' 0x200 'two!init+0x0'
		# It runs on into the next function.
		row branch 3 - 7 7 ret 0x301 'two!next+0x1' 0x15 'app!main+0x15'
	} | ptk-render --to timeline >timeline.json
	printf '%s\n' '0 main' '1 init' '1 init' '1 next' >expected
	nests_as expected
}

@test "--depth keeps the outermost levels, from spans and from branches" {
	need jq
	names() {
		ptk-render --to timeline "$@" | jq -r '.traceEvents[] | select(.ph == "X") | .name' | sort
	}
	ptk-decode --spans "$BATS_FILE_TMPDIR/fine.ptk" | ptk-symbolize >spans
	depths <spans | awk '$1 < 3 { print $2 }' | sort >expected
	names --depth 3 spans | diff expected -
	{
		row branch 1 - 7 7 call 0x10 'app!main+0x10' 0x100 'app!a+0x0' len=5
		row branch 2 - 7 7 call 0x110 'app!a+0x10' 0x200 'app!b+0x0' len=5
		row branch 3 - 7 7 ret 0x201 'app!b+0x1' 0x115 'app!a+0x15'
		row branch 4 - 7 7 ret 0x120 'app!a+0x20' 0x15 'app!main+0x15'
	} >branches
	equal "$(names --depth 2 branches | xargs)" 'a main'
}
