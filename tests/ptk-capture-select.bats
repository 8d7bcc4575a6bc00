#!/usr/bin/env bats
# --only, --snapshot, --trigger and marks, on the software back end.
# shellcheck disable=SC2154 # start sets variables

load capture

setup_file() {
	common_setup
	compile_life
}

# The modules, or functions, that ./lines has instructions of.
modules_run() {
	records insn 8 <lines | sed 's/[!+].*//' | sort -u | xargs
}

functions_run() {
	records insn 8 <lines | sed 's/+.*//' | sort -u | xargs
}

# no_larger FILE OTHER: but for where the ring happens to start.
no_larger() {
	[ "$(wc -c <"$1")" -lt $(($(wc -c <"$2") + 4096)) ]
}

snapshots() {
	ptk-decode t.ptk | awk -F'\t' '$1 == "mark" && $6 == "snapshot" { print $11 }' |
		sed 's/ [0-9]*$//' | paste -sd,
}

@test "--only traces one module, and says so in the stream" {
	capture --only life life count 5
	decode --insns
	equal "$(modules_run)" life
	equal "$(grep '^#only' lines | cut -f2)" life
	decode
	equal "$(calls work)" 5
	equal "$(records branch 6-8 <lines | grep ^enter | sort -u)" "$(row enter - -)"
}

@test "--only takes symbols, paths and libraries that are loaded later" {
	ln -s "$BATS_FILE_TMPDIR/two.so" link.so
	capture --only ./link.so --only one:work_one life plugins "$BATS_FILE_TMPDIR"/{one,two,one}.so
	decode --insns
	equal "$(modules_run)" 'one.so two.so'
	equal "$(functions_run | grep -o 'one.so![^ ]*')" 'one.so!work_one'
	decode
	equal "$(grep -c 'enter.*one.so!work_one+0x0' lines) $(calls work_two)" '4 2'
}

@test "--only finds a library without its version, and follows children" {
	capture --only libc:execve "$BATS_FILE_TMPDIR/life" family
	decode
	equal "$(grep -c 'enter.*libc.so.6!execve+0x0' lines)" 3
}

@test "at a range's edge there is one packet, with the target" {
	capture --only life:work life count 2
	equal "$(ptk-decode --packets t.ptk | records packet 6 | xargs)" \
		'psb tsc cbr psbend mode.exec tsc tip.pge tsc tip.pgd tsc tip.pge tsc tip.pgd'
	decode
	contains "$(records branch 6,10,11 <lines | tail -1)" "$(row ret life!count+)"
}

@test "branches and falls across the edge of a symbol lose no instruction" {
	gcc -x assembler -static -nostdlib -o edges - <<-'END'
		.globl _start; _start: mov $4, %ebx
		before: nop
		.type chosen, @function; chosen:
		test $1, %bl; jnz after
		cmp $2, %ebx; jne after
		.size chosen, . - chosen
		after: dec %ebx; jnz before
		mov $231, %eax; xor %edi, %edi; syscall
	END
	capture --only edges:chosen ./edges
	decode --insns
	equal "$(records insn 6 <lines | xargs)" \
		'test jnz cmp jnz test jnz test jnz cmp jnz test jnz'
}

@test "--only warns of what never loads, is not there or never runs" {
	run -0 capture --only libnone --only life:none --only life:rare life count 1
	contains "$output" '--only libnone: that module was never loaded'
	contains "$output" '--only life:none: the module has no function of that name'
	contains "$output" '--only life:rare: that code was loaded, but never ran'
}

@test "--only warns of a stub, and names its library" {
	cp "$BATS_FILE_TMPDIR/one.so" libstub.so
	gcc -x c -o stub - -L. -lstub "-Wl,-rpath,$PWD" <<<'void run(int); int main(void) { run(1); }'
	run -0 capture --only stub ./stub
	contains "$output" 'looks like a stub'
	contains "$output" 'try --only libstub.so'
}

@test "a snapshot of a crash ends at the fault, however long the run" {
	ulimit -c 0
	for length in 100000 5000000; do
		run -139 capture --snapshot --buffer 32K life crash "$length"
		decode
		contains "$(records branch 6,8 <lines | tail -1)" "$(row int 'life!doomed+')"
		equal "$(snapshots)" 'text=fatal signal in process'
		mv t.ptk "$length.ptk"
	done
	no_larger 5000000.ptk 100000.ptk
}

@test "threads, processes and libraries that are gone leave a snapshot" {
	ulimit -c 0
	for length in 10 60; do
		run -139 capture --snapshot --buffer 32K life churn "$length" "$BATS_FILE_TMPDIR/one.so"
		decode
		mv t.ptk "$length.ptk"
		records task <lines >"$length.tasks"
	done
	no_larger 60.ptk 10.ptk
	no_larger 60.tasks 10.tasks
}

@test "a descendant's crash is saved, with mappings from a parent long gone" {
	ulimit -c 0
	capture --snapshot --buffer 32K life orphan 500000
	decode
	equal "$(calls doomed)" 1
	contains "$(snapshots)" 'text=fatal signal in process'
}

@test "--trigger saves each time, and re-arms" {
	capture --trigger rare --buffer 32K life rounds 300000
	equal "$(snapshots)" 'text=trigger rare,text=trigger rare,text=trigger rare,text=exit'
	ptk-decode t.ptk | ptk-symbolize >lines
	equal "$(calls rare)" 3
	[ "$(calls work)" -lt 300000 ]
	equal "$(grep -v '^#' lines | grep -B1 'text=trigger' | records branch 8 | sort -u)" 'life!rare+0x0'
}

@test "where the ring wraps between two snapshots there is a gap" {
	capture --trigger rare --buffer 32K life rounds 300000
	ptk-decode --calls t.ptk >lines
	equal "$(grep -E '^(branch|gap|mark)' lines | cut -f1 | uniq | xargs)" \
		'branch mark gap branch mark gap branch mark branch mark'
	equal "$(records gap 4-6 <lines | uniq)" "$(row "$(records branch 4,5 <lines | uniq)" lost)"
}

@test "a thread gets one gap however much it loses, and one that has ended gets none" {
	capture --trigger rare --buffer 128K life relay 3000000
	ptk-decode --calls t.ptk | ptk-symbolize >lines
	tid_of() { grep -m1 "life!$1+0x0" lines | cut -f5; }
	equal "$(records gap 5 <lines | grep -c "^$(tid_of overtaken)$")" 1
	lacks "$(records gap 5 <lines)" "$(tid_of run_thread)"
}

@test "with room for all, the snapshots of a run lose nothing" {
	capture --trigger life:rare life rounds 1000
	decode
	equal "$(calls work) $(calls rare)" '3000 3'
}

@test "--trigger works outside the code that --only selects" {
	capture --trigger rare --only life:work life rounds 2
	decode
	equal "$(grep -E 'enter|trigger' lines | grep -v '^#' | cut -f6 | uniq -c | xargs)" \
		'2 enter 1 snapshot 2 enter 1 snapshot 2 enter 1 snapshot'
}

@test "--trigger warns when it never fires" {
	run -0 capture --trigger rare life count 1
	contains "$output" '--trigger rare: that function was never reached'
	run -0 capture --trigger none life count 1
	contains "$output" '--trigger none: the program has no function of that name'
}

@test "SIGUSR2 and ptk-mark save snapshots" {
	start --snapshot life serve
	ask
	kill -USR2 "$capturer"
	saved() { [ "$(snapshots 2>/dev/null)" = text=SIGUSR2 ]; }
	eventually saved
	ask
	ptk-mark --snapshot 'by request'
	ask
	finish 0
	equal "$(snapshots)" 'text=SIGUSR2,text=by request,text=exit'
	decode
	equal "$(calls work)" 3
}

@test "marks fall between the right calls" {
	start life serve
	ask
	ptk-mark first
	ask
	ask
	ptk-mark second
	run -1 ptk-mark --snapshot
	contains "$output" 'not started with --snapshot'
	finish 0
	decode
	equal "$(grep -oE 'call.*life!work\+0x0|text=.*' lines | sed 's/call.*/work/' | xargs)" \
		'work text=first work work text=second'
}

@test "--timing fine gives each call and return a time of its own" {
	capture --timing fine life count 100
	decode --calls
	equal "$(grep 'life!work+' lines | cut -f2 | uniq | wc -l)" 200
}

@test "--timing fine charges work to the caller, however it leaves" {
	compile timing capture-timing.c
	capture --timing fine ./timing
	decode
	# Prints the nanoseconds in each caller and in the callee after it.
	awk -F'\t' '$1 == "branch" { split($2, t, "."); if (!base) base = t[1]
		now = (t[1] - base) * 1e9 + t[2] }
		$10 ~ /!by_[a-z_]*\+0x0$/ { caller = $10; start = now }
		$10 ~ /!trivial\+0x0$/ { entered = now }
		$6 == "ret" && $8 ~ /!trivial\+/ && entered - start > 20 * (now - entered) { right[caller]++ }
		END { for (caller in right) if (right[caller] > 10) print caller }' lines |
		sed 's/.*!by_//; s/+.*//' | sort | xargs >right
	equal "$(<right)" \
		'call call_after_switch conditional jump jump_after_loop jump_after_switch jump_inward pointer'
}

@test "perf finds the same times in a trace with --timing fine" {
	need perf
	capture --timing fine sleep 0.05
	ptk-export -o t.data t.ptk
	perf script -i t.data --itrace=b --ns -F time,ip,flags |
		awk '$2 == "return" { print $1, $3 }' >expected
	(($(cut -d' ' -f1 expected | uniq | wc -l) > 500))
	ptk-decode --calls t.ptk |
		awk -F'\t' '$1 == "branch" && $6 == "ret" { print $2 ":", substr($7, 3) }' | cmp - expected
}

@test "--timing fine does not flood the file when code jumps without end" {
	compile timing capture-timing.c
	exits 142 capture --timing fine --only timing:endless ./timing endless
	(($(ptk-decode --packets t.ptk | grep -c psbend) < 100))
}
