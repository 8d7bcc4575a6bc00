#!/usr/bin/env bats
# A script that was written against version 0.1.0 keeps working. released/ has
# that version's flags, and transcripts of its output for the samples in formats/.

load common

RELEASED=$TESTS/released

as_released() {
	"$RELEASED/run" "$RELEASED/$1.txt" >actual
	awk -f "$RELEASED/compare.awk" "$RELEASED/$1.txt" actual
}

@test "ptk-decode writes what the release did" {
	as_released decode
}

@test "ptk-symbolize writes what the release did" {
	as_released symbolize
}

@test "ptk-filter-callchain writes what the release did" {
	as_released filter-callchain
}

@test "ptk-callback-map writes what the release did" {
	as_released callback-map
}

@test "ptk-stat writes what the release did" {
	as_released stat
}

@test "ptk-render writes what the release did" {
	need jq
	as_released render
}

@test "ptk-info writes what the release did" {
	as_released info
}

@test "ptk-cut, ptk-import and ptk-export make what the release did" {
	as_released edit
}

@test "every released flag is accepted, and takes a value if it did" {
	local command flags flag help
	while read -r command flags; do
		help=$("$command" --help)
		for flag in $flags; do
			# Or the start of a longer flag could pass for it.
			[[ $help =~ \ ${flag%=}([^a-z-]|$) ]] || fail "$command has lost $flag"
			if [[ $flag == *= ]]; then
				contains "$("$command" "${flag%=}" 2>&1)" 'needs a value'
			else
				"$command" "$flag" --help >/dev/null
			fi
		done
	done <"$RELEASED/flags"
}

@test "the comparison lets the formats grow, and nothing else" {
	after() {
		sed "$2" "$RELEASED/$1.txt" >changed
		awk -f "$RELEASED/compare.awk" "$RELEASED/$1.txt" changed >/dev/null
	}
	after decode 's/\tlen=5/\tnew=1&\tnewer=2/; /^#module/i #new\tnote'
	after decode '/^task/{p; s/^task/new/}'
	after decode '/^task.*exec/{p; s/exec/new/}'
	after stat 's/^calls\t.*/&\tnew/; /^#table/i new\trow'
	after info '/^file\tstate/a file\tnew\t1'
	exits 1 after decode 's/len=5/len=55/'
	exits 1 after decode 's/\tlen=5//'
	exits 1 after decode 's/\t4587\t/\t4588\t/'
	exits 1 after decode '/\tjcc\t/p'
	exits 1 after decode '/^#module/d'
	exits 1 after decode 's/^? 3/? 0/'
	exits 1 after stat '/^calls\t/p'
	exits 1 after stat 's/^calls\t/&new\t/'
	exits 1 after stat 's/100.00%/99.00%/'
	exits 1 after render '/^tiny!_start 2/p'
}
