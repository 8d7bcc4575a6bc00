#!/usr/bin/env bats
# ptk-decode says when --time, --pid or --tid leaves nothing.
# shellcheck disable=SC2154,SC2086 # run sets $stderr; a view has its value
load common

@test "a selection that matches nothing says what the recording holds" {
	local first last pid flag view
	cp "$SOURCE/formats/container/flow.ptk" t.ptk
	read -r first last < <(ptk-info --tsv t.ptk | awk '$2 ~ /^(first|last)-time$/ { print $3 }' | xargs)
	pid=$(ptk-decode t.ptk | records branch 4 | sort -u)
	for view in '' --edges --spans '--profile 10'; do
		for flag in --time=0,0.05 "--time=$((${last%.*} + 2))," --pid=1 --tid=1; do
			run -0 --separate-stderr ptk-decode $view "$flag" t.ptk
			contains "$view $flag: $stderr" "nothing is in that selection. The recording holds the times $first to $last; pid $pid; tid $pid"
		done
		equal "$(ptk-decode $view --pid "$pid" --time "$first," t.ptk 2>&1 >/dev/null)" ''
	done
	contains "$(ptk-decode --pid 1 < <(cat t.ptk) 2>&1)" "to $last; pid $pid"
	ptk-export -o perf.data "$SOURCE/formats/container/samples.ptk"
	contains "$(ptk-decode --time 0,1 perf.data 2>&1)" 'the times 3847.431528901 to 3847.458985296; pid 4613'
}
