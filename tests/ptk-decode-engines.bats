#!/usr/bin/env bats
# The two engines on generated programs and packet streams. The generator ran
# the program, so it also knows the right answer.

load common

# generate SEED [FLIPS [STEPS]]
generate() {
	local flags
	read -ra flags <<<"$("$BUILD/tests/unit/flow-generate" "$@")"
	ptk-import --force -o t.ptk "${flags[@]}" 2>/dev/null
}

# both FLAG...: decodes with each engine, into fast and reference.
both() {
	ptk-decode "$@" t.ptk >fast 2>&1
	ptk-decode --reference "$@" t.ptk >reference 2>&1
}

@test "both engines give the instructions that ran, with the same times" {
	for seed in {1..60}; do
		generate "$seed"
		both --insns
		cmp fast reference || fail "seed $seed"
		records insn 7 <fast | cmp - expected.txt || fail "seed $seed"
	done
}

@test "both engines give the same branches, edges and profile" {
	for seed in {101..130}; do
		generate "$seed"
		for mode in -j1 --edges --profile=7; do
			both "$mode"
			cmp fast reference || fail "seed $seed, $mode"
		done
	done
}

edges_are_branches() {
	ptk-decode t.ptk >lines 2>/dev/null
	ptk-decode --edges t.ptk >edges 2>/dev/null
	records branch 6- <lines | sort | uniq -c |
		sed -E 's/^ *([0-9]+) (.*)/\2\tcount=\1/' | sort >counted
	records branch 6- <edges | sort | cmp - counted &&
		cmp <(records gap <lines | sort) <(records gap <edges | sort)
}

@test "the edges are the branches, counted, also where the trace is spoilt" {
	for seed in {201..240}; do
		generate "$seed" $((seed % 2 * 3))
		edges_are_branches || fail "seed $seed"
	done
}

@test "so they are in long traces, whose short periods are counted as one" {
	for seed in {251..270}; do
		generate "$seed" $((seed % 2 * 8)) 100000
		edges_are_branches || fail "seed $seed"
	done
}

@test "filtered code gives the same edges with and without return compression" {
	local filter=$BUILD/tests/bench/flow-filter returns
	ptk-capture --backend software -o whole.ptk -- gawk 'BEGIN { for (; i < 2000; i++) n[i % 99] += length(i) }'
	for returns in compressed plain; do
		"$filter" whole.ptk gawk 160 $returns >t.ptk
		both --edges
		cmp fast reference
		records branch 6- <fast | grep -v '^int\|^enter' >$returns
	done
	cmp compressed plain
	ptk-decode --edges whole.ptk | records branch 6- | grep -P '^(?!int).*\tgawk\+.*\tgawk\+' |
		cmp - <(grep -P '\tgawk\+.*\tgawk\+' plain)
}

@test "on spoilt streams the engines agree wherever libipt knows the packets" {
	local compared=0 gaps=0
	for seed in {301..370}; do
		generate "$seed" 2
		both
		ptk-decode --packets t.ptk 2>/dev/null | records packet 6 | xargs >packets
		# libipt 2.0 has no event tracing, PEBS blocks or triggers. And it keeps
		# a return stack of its own kind, which only a spoilt stream can show.
		if grep -qE 'bbp|bep|cfe|evd|trig|mode.exec (\w+ )*fup [^p]' packets &&
			! cmp -s fast reference; then
			continue
		fi
		if grep -q 'libipt and the packets disagree' reference; then continue; fi
		cmp fast reference || fail "seed $seed"
		compared=$((compared + 1))
		if grep -q desync fast; then gaps=$((gaps + 1)); fi
	done
	((compared > 55 && gaps > 25)) || fail "$compared compared, $gaps with gaps"
}

# Only so much code makes the default engine walk several periods at once.
@test "both engines count the same edges in a compiler" {
	echo 'int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }' >f.c
	ptk-capture --backend software -o t.ptk -- "$(gcc -print-prog-name=cc1)" -quiet -O1 f.c 2>/dev/null
	both -j 1 --edges
	cmp fast reference
	(($(records branch <fast | wc -l) > 50000))
	ptk-decode -j 3 --edges t.ptk | cmp - fast
}
