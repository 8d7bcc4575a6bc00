#!/usr/bin/env bats
# What ptk-capture asks of a Skylake, beside what perf 6.1 asks of it.

load common
load double/machine

# differences NAME OPTION...: from perf's run of that name.
differences() {
	local name=$1
	shift
	capture "$@" 2>/dev/null
	awk -f "$TESTS/double/compare.awk" "$SHARED/intel-machine/perf-attr/$name.txt" \
		machine/log | sed "s/^/$name /"
}

all_differences() {
	differences cycles-regs --sample cycles:upp -c 100003 --registers
	differences mem-loads-plain --sample mem-loads:upp -c 1000 --min-latency 3
	differences mem-loads --sample cpu/mem-loads,ldlat=30/upp -c 1000
	differences mem-stores --sample cpu/mem-stores/upp -c 1000
	DOUBLE_PEBS_VIA_PT=1 differences pebs-via-pt --sample cycles:uppp -c 10000 --raw-pebs --per-thread
	differences pt-filter --per-thread --only /usr/bin/true
	differences pt-kernel -a --kernel --timing fine
	differences pt-per-cpu
	differences pt-per-thread --per-thread
	differences pt-snapshot --per-thread --snapshot
	user 0
	differences pt-unprivileged
}

@test "each difference from perf's attrs, mmaps and ioctls has a reason" {
	need_shared intel-machine/perf-attr
	machine skylake
	drop "$PMUS"
	mkdir machine/"$PMUS"
	cp -rL "$SHARED"/intel-machine/sysfs-skylake/bus/event_source/devices/* machine/"$PMUS"
	all_differences | sort >found
	equal "$(cut -d' ' -f1 found | uniq | wc -l)" 11
	grep -vE '^(#|$)' "$TESTS/double/differences.txt" | sed 's/.*/^&$/' >explained
	equal "$(grep -vEf explained found)" ''
	while read -r pattern; do
		grep -qE "$pattern" found || fail "no such difference any more: $pattern"
	done <explained
}
