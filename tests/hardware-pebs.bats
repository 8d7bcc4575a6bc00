#!/usr/bin/env bats
# Precise samples, event names and counters, through the kernel double.

load common
load double/machine

setup_file() {
	common_setup
	! machine_has software ||
		ptk-capture -o true.ptk --backend software -- true 2>/dev/null
}

setup() {
	common_setup
	machine skylake
}

play() {
	[ -e "$BATS_FILE_TMPDIR/true.ptk" ] || need_way software
	export DOUBLE_PLAY=$BATS_FILE_TMPDIR/true.ptk DOUBLE_SAMPLES=$1
}

# The samples, in the columns of the double's list.
decoded() {
	ptk-decode t.ptk | awk -F'\t' -v OFS='\t' '$1 == "sample" {
		for (i = 11; i <= NF; i++) { split($i, pair, "="); tag[pair[1]] = pair[2] }
		print $2, $3, $5, $7, $9, tag["lat"], tag["src"]
	}'
}

# sampled FIELD...: their values in each sampling event of the last capture.
sampled() {
	local line field
	attrs | grep -vE ' type=(42|1 .* config=0x9) ' | while read -r line; do
		for field; do
			[[ " $line " =~ \ $field=([^ ]*) ]] && echo "${BASH_REMATCH[1]}" || echo 0
		done | xargs
	done | uniq | paste -sd,
}

@test "loads come out as they were played, through wrap-around and large PEBS" {
	play 15000
	DOUBLE_PIN=1 capture --sample mem-loads -c 1000
	grep -q 'large PEBS' machine/log
	[ "$(audited watermarks)" -ge 30 ]
	cmp <(decoded) machine/played
	equal "$(ptk-decode t.ptk | records sample 6,8,11- | grep -vc '^mem-loads.true+0x.*exact=1')" 0
}

@test "samples of a thread that moves between CPUs come out in order" {
	play 500
	capture --sample mem-loads
	cmp <(decoded) machine/played
	equal "$(cut -f2 machine/played | sort -u | xargs)" '0 1'
}

@test "lost samples are counted, and cost no mapping" {
	play 20000
	for wake in 90 101; do
		DOUBLE_PIN=1 DOUBLE_STALL=10 DOUBLE_WAKE=$wake capture --sample mem-loads
		equal "$(audited lost-sideband)" 0
		ptk-decode t.ptk >lines 2>/dev/null
		lost=$(records gap 11 <lines | grep -oE '[0-9]+' | head -n1)
		equal $((lost + $(records sample <lines | wc -l))) 20000
		equal "$(decoded 2>/dev/null | comm -23 - machine/played)" ''
		equal "$(records sample 8 <lines | grep -vc '^true+')" 0
	done
}

@test "raw records arrive through PT, under their event's name" {
	play 300
	DOUBLE_PEBS_VIA_PT=1 capture --sample mem-loads --raw-pebs
	equal "$(sampled aux_output group sample_period)" '1 1 100003'
	cmp <(decoded) machine/played
	equal "$(ptk-decode t.ptk | records sample 6 | uniq)" mem-loads
	run -125 capture --sample cycles --raw-pebs
	contains "$output" 'this CPU cannot write PEBS records into PT'
	run -125 capture --sample cycles --raw-pebs -F 100
	contains "$output" 'takes no interrupt'
}

@test "registers: those of a PEBS record, and XMM where it is adaptive" {
	play 3
	capture --sample cycles --registers -c 1000
	equal "$(sampled sample_regs_intr)" 0xff03ff
	grep -q 'large PEBS' machine/log
	contains "$(ptk-decode t.ptk | records sample | tail -n1)" $'rax=0x2\t'
	DOUBLE_ADAPTIVE=1 capture --sample cycles --registers
	contains "$(ptk-decode t.ptk)" xmm15=
	DOUBLE_LOCKDOWN=1 run -125 capture --sample cycles --registers
	contains "$output" 'locked down'
}

@test "the LBR is asked for branches or for calls, and not both" {
	capture --sample cycles --lbr
	equal "$(sampled branch_sample_type)" 0x8
	capture --sample cycles --chain lbr
	equal "$(sampled branch_sample_type)" 0xc801
	run -125 capture --sample cycles --chain lbr --lbr
	drop "$PMUS"/cpu/caps/branches
	run -125 capture --sample cycles --lbr
	contains "$output" 'this CPU does not have the LBR'
}

@test "the precision is the highest granted, and the file has both" {
	capture --sample cycles --sample ref-cycles --sample instructions:p
	equal "$(sampled precise_ip | cut -d, -f1-3)" 2,0,1
	contains "$(sampled sample_type)" TRANSACTION
	capture --sample cycles
	equal "$(sampled precise_ip)" 3
	put "$PMUS"/cpu caps/max_precise=2
	run -0 capture --sample cycles:uppp
	equal "$output" 'ptk-capture: cycles:u: precision 3 was asked for, and 2 granted'
	grep -qE '^ *cycles:u +cycles:uppp +4000 Hz +2 ' <(ptk-info t.ptk)
	put "$PMUS"/cpu caps/max_precise=0
	run -0 capture --sample cycles:pp
	contains "$output" 'and 0 granted: the kernel does not drive PEBS'
	run -125 capture --sample mem-loads
	contains "$output" 'cannot sample mem-loads: the kernel does not drive PEBS'
}

@test "names: generic, cache, raw, sysfs and terms, with modifiers" {
	while read -r name expected; do
		capture --sample "$name"
		equal "$name $(sampled type config config1 exclude_user exclude_kernel)" "$name $expected"
	done <<-EOF
		branch-misses:u 0 0x5 0 0 1
		LLC-load-misses:k 3 0x10002 0 1 0
		r01c2:upp 4 0x1c2 0 0 1
		mem-stores 4 0x82d0 0 0 0
		mem-loads:P 4 0x1cd 0x1e 0 0
		cpu/ldlat=64,mem-loads/u 4 0x1cd 0x40 0 1
		cpu/event=0xc0,umask=1,inv,cmask=16/ 4 0x108001c0 0 0 0
		cpu/config=0x3c,period=77,name=mine/ 4 0x3c 0 0 0
	EOF
	equal "$(sampled sample_period freq)" '77 0'
	grep -q '^ *mine ' <(ptk-info t.ptk)
	capture --sample mem-loads --min-latency 200
	equal "$(sampled config1)" 0xc8
	capture --sample r81d0
	contains "$(sampled sample_type)" ADDR
}

@test "names: a mistake gets its cause, and the nearest names" {
	while IFS='|' read -r name expected; do
		run -125 capture --sample "$name"
		contains "$output" "$expected"
	done <<-EOF
		mem-load|did you mean mem-loads
		cpu/umsk=1/|there is no term 'umsk' on this machine; did you mean umask
		cpi/event=1/|did you mean cpu?
		cpu/event=256/|256 does not fit the term 'event', which has bits 0-7
		cpu/event=x/|needs a number
		cpu/event=1|closing '/'
		cycles:pppp|the highest precision is ppp
		intel_pt//|recorded with --flow
		qqqqqqqq|ptk-probe --events lists the names
		|there is no event ''
	EOF
}

@test "names: libpfm4's" {
	grep -q 'define HAVE_LIBPFM' "$BUILD/config.h" || skip "built without libpfm4"
	export LIBPFM_FORCE_PMU=skl
	capture --sample MEM_LOAD_RETIRED.L3_MISS:upp
	equal "$(sampled type precise_ip exclude_kernel)" '4 2 1'
	equal $(($(sampled config) & 0xffff)) $((0x20d1))
	capture --sample mem_load_retired:l1_hit
	equal $(($(sampled config) & 0xffff)) $((0x01d1))
	run -125 capture --sample MEM_LOAD_RETIRED.L3_MIS
	contains "$output" 'did you mean MEM_LOAD_RETIRED.L3_MISS'
}

@test "a hybrid CPU gets an event for each kind of core, and the auxiliary leader" {
	machine alderlake
	capture --sample cycles
	equal "$(sampled config cpu)" '0x400000000 0,0xa00000000 1'
	play 100
	capture --sample mem-loads
	equal "$(sampled type config cpu group)" '4 0x8203 0 0,4 0x1cd 0 1,10 0x5d0 1 0'
	cmp <(decoded) machine/played
	equal "$(ptk-decode t.ptk | records sample 3,6 | sort -u | xargs)" \
		'0 cpu_core/mem-loads/ 1 cpu_atom/mem-loads/'
}

@test "AMD gets IBS, where the user may have it" {
	machine zen
	capture --sample cycles -c 100003
	equal "$(sampled precise_ip sample_period exclude_guest)" '2 100016 0'
	run -0 capture --sample mem-loads
	contains "$output" "sampling ibs_op instead, AMD's IBS"
	contains "$(sampled type sample_type)" '11 IP|TID|TIME|ADDR|CPU|PERIOD|DATA_SRC'
	capture --sample cpu/event=0x1c0/
	equal "$(sampled config precise_ip)" '0x1000000c0 0'
	# With branch records in the core, as on Zen 4, they cannot come from IBS.
	put "$PMUS"/cpu caps/branches=16
	capture --sample cycles --lbr
	equal "$(sampled precise_ip branch_sample_type)" '0 0x8'
	user 0
	run -0 capture --sample cycles:pp
	contains "$output" 'precision 2 was asked for, and 0 granted'
}

@test "an older kernel gives the same loads" {
	play 50
	DOUBLE_OLD_KERNEL=1 capture --sample mem-loads
	cmp <(decoded) machine/played
}

@test "with no PMU, cycles falls back to cpu-clock and nothing else does" {
	machine guest
	run -0 capture --sample cycles
	contains "$output" 'sampling cpu-clock instead of cycles: this is a virtual machine'
	grep -qE '^ *cpu-clock +cycles ' <(ptk-info t.ptk)
	run -125 capture --sample cache-misses
	contains "$output" 'cannot sample cache-misses: this is a virtual machine'
}

@test "-a describes the processes that are there already" {
	put proc/77 "maps=5000-9000 r-xp 00002000 08:01 $(stat -c %i /usr/bin/true) /usr/bin/true" \
		task/77/comm=first task/78/comm=second
	capture -a --sample cycles
	ptk-export --to perf -o t.data t.ptk
	need perf
	perf script -f -i t.data --show-mmap-events --show-task-events >listed 2>/dev/null
	grep -q 'PERF_RECORD_COMM: second:77/78' listed
	grep -q 'PERF_RECORD_MMAP2 77/77: \[0x5000(0x4000) @ 0x2000 .*/usr/bin/true' listed
	grep -q '^ *true  *embedded' <(ptk-info t.ptk)
	user 0
	run -125 capture -a --sample cycles:u
	contains "$output" 'forbids recording whole CPUs'
}

@test "counters give the known ratios, also when they are multiplexed" {
	for share in 100 50; do
		DOUBLE_IDLE=2000 DOUBLE_MULTIPLEX=$share capture --count
		ptk-decode t.ptk | ptk-stat --counters >table
		grep -qE '18215142.* 15155790.* 0\.83.* 0\.88.* 90\.45' table || fail "$(cat table)"
	done
	grep -q $'cycles\t.*value=9107571000\tenabled=1000000000\trunning=500000000' <(ptk-decode t.ptk)
}

@test "a counter that is not there keeps its place, with the reason once" {
	machine guest
	DOUBLE_IDLE=2000 run -0 capture --count
	equal "${#lines[@]}" 1
	contains "$output" 'not counting cycles, instructions, '
	ptk-decode t.ptk | records counter 6,11 | sort -u >readings
	equal "$(grep -c 'value=-' readings)" 6
	grep -q $'task-clock\tvalue=1000000000' readings
}
