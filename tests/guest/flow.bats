#!/usr/bin/env bats
# Intel PT on the kernel's driver. The judges are the programs' own counts,
# perf, and two versions of libipt.

load common

# perf_calls FILE FUNCTION: the calls that perf finds in a perf.data.
perf_calls() {
	perf --buildid-dir "$PWD/buildid" script -i "$1" --itrace=b -F flags,ip,sym,addr \
		"${@:3}" 2>/dev/null | grep -c "call.*=>.* $2\$"
}

# exported_calls NAME FUNCTION: the same in an export of that recording.
exported_calls() {
	ptk-export --force --to perf --buildid-dir "$PWD/buildid" -o export.data \
		"$RESULTS/$1.ptk" 2>/dev/null
	perf_calls export.data "$2"
}

# The calls of pingpong in "lines" that are in the thread that made them.
calls_in_their_thread() {
	awk -F'\t' '$1 != "branch" || $6 != "call" || $5 == "-" { next }
		$10 ~ /!ping\+0x0$/ && $5 == $4 || $10 ~ /!pong\+0x0$/ && $5 != $4 { n++ }
		END { print n + 0 }' lines
}

@test "the kernel has taken up the emulated hardware, and never complains of it" {
	equal "$(said probe | awk '$2 == "yes" { print $1 }' | head -n4 | xargs)" 'counters pebs pt lbr'
	equal "$(grep -E 'WARNING|BUG:|Oops|unchecked MSR' "$RESULTS/messages")" ''
}

@test "ptk-probe's self-test of PT passes" {
	ended selftest
	contains "$(said selftest)" 'branches, in order'
}

@test "every call comes out, and perf finds the same" {
	for name in plain fine user; do
		decode $name
		equal "$name $(calls leaf) $(gaps)" "$name 20000 "
	done
	equal "$(exported_calls plain leaf)" 20000
}

@test "perf's own recording gives the same calls" {
	ended perf
	ptk-import -o perf.ptk --sysroot "$BUILD/guest" "$RESULTS/perf.data"
	ptk-decode perf.ptk | ptk-symbolize >lines
	equal "$(calls leaf) $(gaps)" '20000 '
}

@test "CYC packets give the times that perf gives" {
	decode fine
	[ "$(ptk-decode --packets "$RESULTS/fine.ptk" | grep -c $'\tcyc\t')" -gt 10000 ]
	exported_calls fine leaf
	awk -F'\t' '$6 == "call" && $10 ~ /!leaf\+0x0$/ { print $2 }' lines >ours
	perf --buildid-dir "$PWD/buildid" script -i export.data --itrace=b --ns \
		-F time,flags,ip,sym,addr | awk '/call.*=>.* leaf$/ { print $1 + 0 }' OFMT=%.9f >perfs
	equal "$(wc -l <perfs)" 20000
	[ "$(uniq ours | wc -l)" -gt 5000 ]
	# perf may stamp a call with the packet after it, and rounds differently.
	equal "$(paste ours perfs | awk '{ ours[NR] = $1; perf[NR] = $2 } END {
		for (i = 1; i + 3 <= NR; i++)
			wrong += perf[i] < ours[i] - 1e-8 || perf[i] > ours[i + 3] + 1e-8
		print wrong + 0 }')" 0
}

@test "an overflow is a gap, and loses only what the CPU dropped" {
	decode overflow
	equal "$(calls before) $(calls lost) $(calls after) $(gaps)" '3000 0 3000 overflow'
	equal "$(exported_calls overflow after)" 3000
}

@test "after code that is not available, the flow goes on at the next address" {
	decode unknown-code
	equal "$(calls leaf) $(gaps)" '20000 no-code'
	equal "$(exported_calls unknown-code leaf)" 20000
}

@test "a snapshot ends with the program's last calls" {
	decode snapshot
	equal "$(gaps)" ''
	[ "$(calls leaf)" -gt 1000 ]
	[ "$(calls leaf)" -lt 500000 ]
	grep -q '!_exit+' lines
}

@test "threads that share a CPU keep their own calls, with any timing" {
	for name in threads coarse; do
		decode $name
		equal "$name $(calls_in_their_thread) $(gaps)" "$name 2000 "
	done
	mtc=$(ptk-decode --packets "$RESULTS/coarse.ptk" | grep -c $'\tmtc\t' || true)
	if [ "$KERNEL" = 6.1 ]; then
		contains "$(said coarse)" 'using the default timing, not coarse: before Linux 6.12'
	else
		equal "$mtc" 0
	fi
}

@test "with coarse timing, an exec is no gap" {
	decode coarse-pipeline
	equal "$(awk -F'\t' '$6 == "call" && $10 ~ /!leaf\+0x0$/ { n[$4]++ }
		END { for (pid in n) print n[pid] }' lines | xargs) $(gaps)" '500 500 '
	decode coarse-per-thread
	equal "$(calls leaf) $(gaps)" '1000 '
}

@test "-a tells the threads apart too" {
	ended whole-cpus
	pid=$(said whole-cpus | sed -n 's/^pid //p')
	decode whole-cpus --pid "$pid" --calls
	equal "$(calls_in_their_thread)" 400
}

@test "the kernel's flow is whole, and changes thread at the switch itself" {
	decode kernel
	equal "$(calls_in_their_thread) $(gaps)" '400 '
	# Each thread makes its own system calls, from the call to the return.
	equal "$(awk -F'\t' '$1 != "branch" { next }
		$6 == "syscall" { inside[$5] = 1 }
		$6 == "sysret" && $10 !~ /clone|!_start/ { stray += !inside[$5]; inside[$5] = 0 }
		END { print stray + 0 }' lines)" 0
	# A PSB that falls inside a switch may change it a little early or late.
	psbs=$(ptk-decode --packets "$RESULTS/kernel.ptk" | grep -c $'\tpsb\t')
	read -r at elsewhere < <(awk -F'\t' '$1 != "branch" { next }
		$3 in tid && $5 != tid[$3] && $6 != "enter" {
			if ($8 ~ /!__switch_to\+/) at++; else elsewhere++
		}
		{ tid[$3] = $5 }
		END { print at + 0, elsewhere + 0 }' lines)
	[ "$at" -ge 300 ] && [ "$elsewhere" -le "$psbs" ] || fail "$at, $elsewhere, $psbs PSBs"
}

@test "edges that are counted without the clock are those of the reference engine" {
	for file in "$RESULTS"/*.ptk; do
		# The reference engine takes half a minute over these.
		case ${file##*/} in whole-cpus.ptk | kernel.ptk) continue ;; esac
		cmp <(ptk-decode --edges "$file" 2>&1) <(ptk-decode --reference --edges "$file" 2>&1) ||
			fail "$file"
	done
}

@test "counting the edges of several processes' kernel flow uses no freed memory" {
	valgrind -q --error-exitcode=9 ptk-decode --edges "$RESULTS/kernel.ptk" >edges
	grep -q '\[kernel\]' edges
}

@test "a full buffer keeps the unread trace, and says that the rest is lost" {
	decode small-buffer
	equal "$(calls early)" 1000
	[ "$(calls filler)" = "$(said small-buffer | head -n1)" ] || equal "$(gaps)" lost
}

@test "the recorder does not wait for a real-time thread's CPU" {
	decode realtime
	equal "$(records mark 11 <lines) $(gaps)" 'text=running '
}

@test "both engines agree, with Debian 12's libipt and with Debian 13's" {
	[ -e "$BUILD/guest/libipt/libipt.so.2" ]
	contains "$(LD_LIBRARY_PATH=$BUILD/guest/libipt ldd "$(command -v ptk-decode)")" guest/libipt
	for name in plain fine overflow unknown-code snapshot coarse-pipeline kernel small-buffer; do
		ptk-decode "$RESULTS/$name.ptk" >default 2>/dev/null
		for libraries in '' "$BUILD/guest/libipt"; do
			LD_LIBRARY_PATH=$libraries ptk-decode --reference "$RESULTS/$name.ptk" 2>/dev/null |
				cmp - default || fail "$name, with '$libraries'"
		done
	done
}
