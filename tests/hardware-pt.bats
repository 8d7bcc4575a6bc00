#!/usr/bin/env bats
# Intel PT through the kernel double. It plays what the software back end
# recorded of a real program, so that recording's lines are the known answer.

load common
load double/machine

setup_file() {
	common_setup
	machine_has software || return 0
	compile workers workers.c
	ptk-capture -o all.ptk --backend software -- ./workers 24 2>/dev/null
	ptk-capture -o alone.ptk --backend software -- ./workers 100 alone 2>/dev/null
	ptk-decode all.ptk | flow >all
	ptk-decode alone.ptk | flow >alone
}

setup() {
	common_setup
	KNOWN=$BATS_FILE_TMPDIR
	[ -e "$KNOWN/all" ] || need_way software
	export DOUBLE_PLAY=$KNOWN/all.ptk
	machine skylake
}

# The program's own branches and the gaps, thread by thread. The main thread
# has another id in each run.
flow() {
	awk -F'\t' '$1 == "task" && !main { main = $4 }
		$1 == "gap" { print "gap" }
		$1 == "branch" && $6 ~ /^(call|ret|jmp|jcc)$/ {
			print $5 == main ? 0 : $5, $6, $7, $8, $9, $10
		}' | if [ -n "${IN_ORDER:-}" ]; then cat; else sort -s -n -k1,1; fi
}

same_flow() {
	ptk-decode t.ptk | flow >decoded
	[ "$(wc -l <decoded)" -gt 1000 ]
	cmp decoded "$KNOWN/$1"
}

# stretches KNOWN: checks that the lines on stdin, between the lines "gap", are
# each a stretch of the known flow. Prints the lines skipped before each, and
# those left at the end.
stretches() {
	awk 'function place(    i, k) {
			for (i = at; n && i + n <= total; i++) {
				for (k = 0; k < n && known[i + k] == run[k]; k++) {}
				if (k == n) break
			}
			if (n && k != n) { print "a stretch that never ran"; bad = 1; exit }
			if (n) { print i - at; at = i + n }
			n = 0
		}
		NR == FNR { known[total++] = $0; next }
		$0 == "gap" { place(); next }
		{ run[n++] = $0 }
		END { if (!bad) { place(); print total - at } exit bad }' at=0 n=0 "$KNOWN/$1" -
}

# One thread, on one CPU.
play_alone() {
	export DOUBLE_PLAY=$KNOWN/alone.ptk DOUBLE_PIN=1
}

snapshots() {
	ptk-decode t.ptk | sed 's/^mark\t/gap\t/' | IN_ORDER=1 flow | stretches alone | xargs
}

@test "threads that move between CPUs decode to what was played" {
	run -0 capture
	equal "$output" ''
	same_flow all
	equal "$(ptk-decode t.ptk | records branch 3,5 | sort -u | wc -l)" 8
	cmp <(ptk-decode t.ptk) <(ptk-decode --reference t.ptk)
}

@test "a small buffer wraps around many times and loses nothing" {
	capture --buffer 32K
	[ "$(sed -n 's/.*mmap len \([0-9]*\) offset [1-9].*/\1/p' machine/log | uniq)" = 32768 ]
	[ "$(stat -c %s "$DOUBLE_PLAY")" -gt 65536 ]
	same_flow all
}

@test "a full buffer gives a gap, and tracing starts again" {
	DOUBLE_PLAY=$KNOWN/alone.ptk DOUBLE_STALL=10 DOUBLE_WAKE=80 DOUBLE_PIN=1 capture --buffer 32K
	run -0 --separate-stderr ptk-decode t.ptk
	equal "$(records gap 6 <<<"$output" | uniq)" lost
	IN_ORDER=1 flow <<<"$output" | stretches alone | xargs >skipped
	[[ $(cat skipped) =~ ^0\ [1-9][0-9]*\ 0$ ]] || fail "$(cat skipped)"
	equal "$(audited lost-sideband)" 0
}

@test "trace that the CPU holds back is fetched before the watermark passes" {
	DOUBLE_PLAY=$KNOWN/alone.ptk DOUBLE_PIN=1 DOUBLE_STEP=100000000 capture
	[ "$(audited watermarks)" -ge 12 ]
	[ "$(audited synced)" -ge 5 ]
	same_flow alone
	# With no address filters to set, the recorder has to run on that CPU.
	drop "$PMUS"/intel_pt/nr_addr_filters
	DOUBLE_PLAY=$KNOWN/alone.ptk DOUBLE_PIN=1 DOUBLE_STEP=100000000 capture
	[ "$(audited synced)" -ge 5 ]
	same_flow alone
}

@test "per thread: each new thread gets a buffer, and a gap for its start" {
	capture --per-thread
	equal "$(ptk-decode t.ptk 2>/dev/null | records gap 11 | grep -c 'ran untraced for its first')" 3
	cmp <(ptk-decode t.ptk 2>/dev/null | flow | grep -v gap) "$KNOWN/all"
}

@test "without the kernel's TSC conversion, PT goes per thread" {
	DOUBLE_PLAY=$KNOWN/alone.ptk DOUBLE_NO_TSC=1 run -0 capture
	contains "$output" 'PT is recorded per thread'
	same_flow alone
	DOUBLE_NO_TSC=1 run -125 capture -a
	contains "$output" 'threads cannot be told apart'
}

@test "-a traces whole CPUs" {
	DOUBLE_STEP=20000000 capture -a
	contains "$(cat machine/log)" 'sys_perf_event_open: pid -1 cpu 1'
	same_flow all
}

@test "an ordinary user's buffers fit the limit on locked memory" {
	user 0
	run -0 capture
	contains "$output" 'each PT buffer has only 256 KiB'
	same_flow all
	DOUBLE_MEMLOCK=65536 run -0 capture --buffer 16M
	equal "$output" ''
}

@test "an older kernel, with no build-ids in its records, gives the same" {
	DOUBLE_OLD_KERNEL=1 capture
	lacks "$(attrs)" build_id
	same_flow all
}

@test "lost sideband is told, and the mappings are read again" {
	local stall flags
	# The thread changes its CPU at every third step, so each loss ends elsewhere.
	for stall in 57 58 59 60; do
		DOUBLE_PLAY=$KNOWN/alone.ptk DOUBLE_STALL=$stall DOUBLE_WAKE=$((stall + 3)) \
			DOUBLE_STORM=9000 DOUBLE_STEP=100000000 capture
		equal "$(audited lost-sideband)" 1
		ptk-decode -j 1 t.ptk >lines
		grep -q 'records of mappings and threads found the ring full' lines
		# How far back the doubt reaches depends on how fast modules were embedded.
		IN_ORDER=1 flow <lines | sed 's/.*?.*/gap/' | stretches alone | xargs >skipped ||
			fail "$(cat skipped)"
		[[ $(cat skipped) =~ \ 0$ ]] || fail "$(cat skipped)"
		for flags in -j2 -j3 --reference; do
			ptk-decode "$flags" t.ptk | cmp - lines
		done
	done
}

@test "flow, samples and counters share a file" {
	DOUBLE_SAMPLES=50 capture --flow --sample cycles --count
	same_flow all
	equal "$(ptk-decode t.ptk | cut -f1 | grep -E '^(sample|counter)' | sort | uniq -c | xargs)" \
		'10 counter 50 sample'
}

@test "timing and the other settings follow sysfs" {
	config() {
		DOUBLE_PLAY='' capture "$@" 2>notes
		attrs | sed -n 's/.* type=42 .* config=\([^ ]*\).*/\1/p' | uniq
	}
	equal "$(config)" 0x300e601
	equal "$(config --timing fine)" 0x300e603
	equal "$(config --timing coarse)" 0x3002401
	ptk-info --tsv t.ptk >info
	grep -q $'pt-ctc-ratio\t300:2' info
	grep -q $'pt-nominal-ratio\t36' info
	put "$PMUS"/intel_pt/caps mtc_periods=240 psb_periods=3
	equal "$(config)" 0x101a601
	put "$PMUS"/intel_pt/caps mtc=0 psb_cyc=0
	equal "$(config --timing fine)" 0x2401
	contains "$(cat notes)" 'does not count cycles'
}

@test "--kernel embeds the code in /proc/kcore, and says when it cannot" {
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000010 T schedule' \
		'ffffffff81001000 T _etext' $'ffffffffc0000000 t ext4_open\t[ext4]' >machine/proc/kallsyms
	put proc 'modules=ext4 4096 1 - Live 0xffffffffc0000000'
	DOUBLE_PLAY='' run -0 capture --kernel
	contains "$output" '/proc/kcore needs CAP_SYS_RAWIO'
	echo '.ascii "text of the kernel"; .org 4096' | as -o core.o
	ld -Ttext=0xffffffff81000000 -e 0 -o machine/proc/kcore core.o
	DOUBLE_PLAY='' run -0 capture --kernel
	equal "$output" ''
	lacks "$(attrs | grep type=42)" exclude_kernel
	zstd -dc t.ptk >plain
	grep -aq 'text of the kernel' plain
	grep -aq ' ext4_open' plain
	user 0
	run -125 capture --kernel
	contains "$output" 'cannot trace the kernel with Intel PT: kernel.perf_event_paranoid is 2'
}

@test "--only sets a filter on the addresses that the code has" {
	ptk-capture -o only.ptk --backend software --only workers -- "$KNOWN/workers" 5 alone 2>/dev/null
	DOUBLE_PLAY=only.ptk capture --only "$KNOWN/workers"
	contains "$(cat machine/log)" '"filter 0x0/0x1"'
	read -r offset size < <(readelf -lW "$KNOWN/workers" | awk '/LOAD.* R E/ { print $2, $5 }')
	read -r address place < <(ptk-decode only.ptk | records branch 9,10 | sed -n 1p)
	contains "$(cat machine/log)" \
		"$(printf 'new filter filter 0x%x/0x%x' $((address - ${place#*+} + offset)) "$size")"
}

@test "--only is refused where it cannot be exact" {
	run -125 capture --only libc:qsort --only libc:malloc --only libm
	contains "$output" '--only needs 3 address filters, one for each module or function, and this CPU has 2'
	run -125 capture -a --only libc
	contains "$output" 'cannot filter whole CPUs by file'
	DOUBLE_OLD_KERNEL=1 run -125 capture --only libc
	contains "$output" '--only needs Linux 5.18 or later'
}

@test "a CPU with no MTC never mixes threads in a buffer without time stamps" {
	put "$PMUS"/intel_pt/caps mtc=0 psb_cyc=0
	run -0 capture
	equal "$output" ''
	contains "$(attrs | grep context_switch)" READ
	DOUBLE_OLD_KERNEL=1 run -0 capture
	contains "$output" 'PT is recorded per thread: this CPU has no MTC packets'
	run -125 capture -a
	contains "$output" 'threads cannot be told apart'
}

@test "a snapshot holds the newest trace, up to the exit" {
	play_alone
	capture --snapshot --buffer 32K
	contains "$(cat machine/log)" 'mmap len 32768 offset 266240 ro'
	[[ $(snapshots) =~ ^[1-9][0-9]*\ 0$ ]] || fail "$(snapshots)"
	capture --snapshot
	equal "$(snapshots)" '0 0'
}

@test "a snapshot's size does not depend on the length of the run" {
	DOUBLE_STEP=50000000 capture --snapshot --buffer 32K --embed none
	short=$(stat -c %s t.ptk)
	DOUBLE_STEP=50000000 DOUBLE_IDLE=2000 capture --snapshot --buffer 32K --embed none
	[ "$(stat -c %s t.ptk)" -lt $((short + 2000)) ]
}

@test "SIGUSR2 takes a snapshot, and the ring starts again" {
	play_alone
	DOUBLE_SIGNAL=70 capture --snapshot --buffer 32K
	equal "$(ptk-decode t.ptk | records mark 6,11 | xargs)" 'snapshot text=SIGUSR2 snapshot text=exit'
	[[ $(snapshots) =~ ^[1-9][0-9]*\ [0-9]+\ 0$ ]] || fail "$(snapshots)"
	DOUBLE_SIGNAL=70 capture --snapshot
	[[ $(snapshots) =~ ^0\ [0-9]+\ 0$ ]] || fail "$(snapshots)"
}

@test "ptk-mark --snapshot saves the ring under its text" {
	play_alone
	"$DOUBLE/ptk-capture" -o t.ptk --snapshot --buffer 32K -- ptk-mark --snapshot 'right now'
	equal "$(ptk-decode t.ptk | records mark 6,11 | xargs)" 'snapshot text=right now snapshot text=exit'
	[[ $(snapshots) =~ ^[1-9][0-9]*\ 0$ ]] || fail "$(snapshots)"
}

@test "snapshots of several threads keep each branch with its thread" {
	capture --snapshot
	same_flow all
	capture --snapshot --buffer 32K
	ptk-decode t.ptk | grep -v 'detail=this thread moved to a CPU' | flow | sort >decoded
	[ "$(wc -l <decoded)" -gt 1000 ]
	equal "$(sort "$KNOWN/all" | comm -13 - decoded)" ''
}

@test "--trigger sets a breakpoint on the function, and a hit takes a snapshot" {
	play_alone
	DOUBLE_HIT=70 capture --trigger sort_some
	address=$(ptk-decode "$DOUBLE_PLAY" | ptk-symbolize |
		awk -F'\t' '$10 == "workers!sort_some+0x0" && !seen++ { print $9 }')
	equal "$(grep breakpoint machine/log)" "breakpoint $address"
	equal "$(ptk-decode t.ptk | records mark 11 | xargs)" 'text=trigger sort_some text=exit'
	run -0 capture --trigger no_such_function
	contains "$output" 'has no function of that name'
}
