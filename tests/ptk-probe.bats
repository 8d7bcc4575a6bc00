#!/usr/bin/env bats
# ptk-probe on this machine, and each diagnosis on a machine of the double's.

load common
load double/machine

# diagnosis WAY CAUSE TEXT...: ptk-probe finds it, and ptk-capture fails with it.
diagnosis() {
	local way=$1 cause=$2 state found evidence remedy text
	local -A asks=([pt]=--backend=hardware [counters]=--count=cycles [pebs]=--sample=mem-loads
		[lbr]='--sample=cycles --lbr' [timer]=--sample=cpu-clock [kernel]=--sample=cpu-clock:k)
	shift 2
	run -1 "$DOUBLE/ptk-probe" --tsv --require "$way"
	IFS=$'\t' read -r _ state found evidence remedy <<<"${lines[1]}"
	equal "$state $found" "no $cause"
	for text; do
		contains "$evidence. $remedy" "$text"
	done
	# shellcheck disable=SC2086 # some are two words
	run -125 capture ${asks[$way]}
	contains "$output" ": $evidence. Remedy: $remedy"
	[ ! -e t.ptk ]
}

finding() {
	"$DOUBLE/ptk-probe" --tsv --require "$1" | tail -n1 | cut -f2,4
}

@test "every way has a row with evidence, and a remedy if it is missing" {
	ptk-probe --tsv >rows
	equal "$(cut -f1 rows | xargs)" '#way counters pebs pt lbr timer kernel software'
	equal "$(awk -F'\t' 'NR > 1 && (NF != 5 || $4 == "-" || ($2 == "no") == ($5 == "-"))' rows)" ''
	run -0 ptk-probe
	equal "$(grep -cE '^[a-z]+ +(yes|no) +[a-zA-Z0-9]' <<<"$output")" 7
}

@test "help, version, wrong usage and a full disk" {
	run -0 ptk-probe --help
	contains "$output" 'ptk-probe --require pt'
	run -0 ptk-probe --version
	run -2 ptk-probe --require lasers
	run -2 ptk-probe file
	run -2 ptk-probe --routine x
	run -1 sh -c 'ptk-probe >/dev/full'
	contains "$output" 'No space left'
}

@test "--events lists names that ptk-capture takes" {
	machine skylake
	"$DOUBLE/ptk-probe" --events >names
	equal "$(grep -cxE 'cycles|mem-loads|cpu-cycles|dTLB-load-misses' names)" 4
}

@test "a machine that has everything shows its features" {
	machine skylake
	"$DOUBLE/ptk-probe" --require pt --require pebs --require counters --require lbr
	equal "$(finding counters)" $'yes\tPMU skylake, with 4 general counters'
	equal "$(finding pt)" $'yes\t2 address filters; MTC timing; cycle timing'
	equal "$(finding lbr)" $'yes\t32 branches'
	contains "$(finding pebs)" 'record format 3, going by the core (skylake); precision up to 3; mem-loads'
	mkdir -p machine/dev/cpu/0
	printf '\x00\x44\x01\0\0\0\0\0' | dd of=machine/dev/cpu/0/msr bs=1 seek=$((0x345)) status=none
	contains "$(finding pebs)" 'record format 4, adaptive, output to PT;'
	machine alderlake
	contains "$(finding counters)" 'for 2 kinds of core'
	contains "$(finding pebs)" 'record format 4 or later'
}

@test "another vendor" {
	machine zen
	diagnosis pt vendor 'the CPU is AMD, not Intel' '--backend software'
	diagnosis lbr vendor
	contains "$("$DOUBLE/ptk-probe" --require pebs)" "AMD's IBS is here"
	drop "$PMUS"/ibs_op
	diagnosis pebs vendor
}

@test "a hypervisor that hides the PMU, with its setting" {
	machine guest
	diagnosis counters hypervisor KVM '-cpu host,pmu=on' "<pmu state='on'/>" hw:pmu=true
	diagnosis pebs hypervisor 'does not expose PEBS' 'Ice Lake'
	diagnosis pt hypervisor kvm_intel.pt_mode=1
	diagnosis lbr hypervisor
	hypervisor vmware
	diagnosis counters hypervisor 'vpmc.enable = "TRUE"'
	hypervisor hyperv
	diagnosis pt hypervisor '-Perfmon pmu,ipt'
	hypervisor other
	diagnosis counters hypervisor 'its hypervisor' bare-metal
}

@test "a guest with counters but no PEBS" {
	machine skylake
	hypervisor kvm
	put "$PMUS"/cpu caps/max_precise=0
	diagnosis pebs hypervisor 'no 64-bit debug store'
}

@test "an older CPU, a kernel without the driver, and no /sys" {
	machine skylake
	drop "$PMUS"/intel_pt
	put "$PMUS"/cpu caps/max_precise=0
	diagnosis pt kernel 'sysfs lists no intel_pt'
	diagnosis pebs kernel 'max_precise is 0' microcode
	put dev/cpuid '14=1 f 4 0'
	diagnosis pt cpu ToPA
	put dev/cpuid '0=5 756e6547 6c65746e 49656e69'
	diagnosis pt cpu 'leaf 7'
	machine skylake
	drop sys/bus
	diagnosis counters sysfs 'mount sysfs'
	machine skylake
	DOUBLE_NOSYS=1 diagnosis timer kernel CONFIG_PERF_EVENTS
}

@test "perf_event_paranoid" {
	machine skylake
	user 0
	diagnosis kernel paranoid 'is 2' CAP_PERFMON 'sysctl kernel.perf_event_paranoid=1'
	put proc/sys/kernel perf_event_paranoid=3
	diagnosis pt paranoid 'is 3' CAP_SYS_ADMIN 'sysctl kernel.perf_event_paranoid=2'
	diagnosis counters paranoid
}

@test "missing hardware is named before a missing permission" {
	machine guest
	user 0 2
	diagnosis pt hypervisor
}

@test "a container's seccomp filter and missing capability" {
	machine skylake
	put . .dockerenv=
	user a80425fb 2
	diagnosis pt seccomp '--cap-add PERFMON' 'securityContext.capabilities.add: ["PERFMON"]'
	user a80425fb
	diagnosis kernel capability 'this container lacks' '--cap-add PERFMON' Kubernetes
	user 40a80425fb 2
	"$DOUBLE/ptk-probe" --require pt --require kernel
}

@test "a security module, and another user's process" {
	machine skylake
	DOUBLE_LSM=1 diagnosis timer security SELinux
	user 0
	DOUBLE_FOREIGN=1 run -125 "$DOUBLE/ptk-capture" -o t.ptk --sample cycles -p 77
	contains "$output" "process 77 is another user's"
}

@test "the limit on locked memory" {
	machine skylake
	user 0
	put proc/sys/kernel perf_event_mlock_kb=4
	DOUBLE_MEMLOCK=8 diagnosis pt mlock perf_event_mlock_kb 'ulimit -l' IPC_LOCK
}

@test "a busy PT, from which --backend auto falls back" {
	machine skylake
	export DOUBLE_BUSY=1
	diagnosis pt busy 'another recording'
	diagnosis lbr busy
	run "$DOUBLE/ptk-capture" -o t.ptk -- true
	[[ $output == *'software back end'*'Intel PT is busy'* ]] || fail "$output"
}

@test "--selftest passes each way that this machine has" {
	need_way timer
	ways=(--require timer)
	# Valgrind cannot run a sanitized ptk-probe.
	sanitized || { need_way software && ways+=(--require software); }
	TMPDIR=$PWD ptk-probe --selftest --tsv "${ways[@]}" >rows
	equal "$(cut -f2 rows | uniq | xargs)" 'state passed'
	equal "$(echo ptk-probe.*)" 'ptk-probe.*'
}

@test "--selftest passes on sound hardware, and fails on hardware that lies" {
	! sanitized || skip "Valgrind cannot run a sanitized ptk-probe"
	need_way software
	machine skylake
	probe=$DOUBLE/ptk-probe
	export DOUBLE_AT DOUBLE_PLAY=$PWD/routine.ptk DOUBLE_SAMPLES=40 DOUBLE_INSTRUCTIONS=350900000
	DOUBLE_AT=$(objdump -dF --disassemble=ptk_workload_run "$probe" |
		sed -n 's/^0.*<ptk_workload_run> (File Offset: \(.*\)):/\1/p')
	ptk-capture -o routine.ptk --backend software --only ptk-probe:ptk_workload_run -- \
		"$probe" --routine pt:"$DOUBLE_AT" 2>/dev/null
	run -0 "$probe" --selftest --tsv --require pt --require pebs --require lbr --require counters
	equal "$(cut -f2 <<<"$output" | xargs)" 'state passed passed passed passed'
	contains "$output" 'all 79999 branches, in order'

	run -0 ptk-probe --selftest routine.ptk
	DOUBLE_PLAY='' DOUBLE_SAMPLES=0 run -1 "$probe" --selftest --require pt
	contains "$output" "only 0 of the routine's branches"
	DOUBLE_AT=$((DOUBLE_AT + 1)) run -1 "$probe" --selftest --require pebs
	contains "$output" 'no instruction starts at'
	DOUBLE_AT=$((DOUBLE_AT + 0x16)) run -1 "$probe" --selftest --require lbr
	DOUBLE_INSTRUCTIONS=1000 run -1 "$probe" --selftest --require counters
	DOUBLE_BUSY=1 run -1 "$probe" --selftest --require pt
}

@test "--selftest says when a file is missing, foreign or not its own" {
	run -1 ptk-probe --selftest absent
	contains "$output" 'absent: '
	echo 'no recording at all' >foreign
	run -1 ptk-probe --selftest foreign
	contains "$output" 'foreign: '
	machine skylake
	capture --count
	run -1 ptk-probe --selftest t.ptk
	contains "$output" 'did not write this file'
}
