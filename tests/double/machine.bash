# shellcheck shell=bash
# Machines for the kernel double (double.h), as trees of /sys and /proc files.
# Each has two CPUs, and the user is root unless a test says otherwise.

DOUBLE=$BUILD/tests/double
PMUS=sys/bus/event_source/devices

# put DIRECTORY NAME=VALUE...: writes files under the machine's root.
put() {
	local directory=$DOUBLE_ROOT/$1 pair file
	shift
	for pair; do
		file=$directory/${pair%%=*}
		[ -d "${file%/*}" ] || mkdir -p "${file%/*}"
		echo "${pair#*=}" >"$file"
	done
}

# drop PATH...: removes some.
drop() {
	(cd "$DOUBLE_ROOT" && rm -r "$@")
}

# user CAPABILITIES [SECCOMP]
user() {
	put proc/self "status=$(printf 'Name:\tx\nCapEff:\t%s\nSeccomp:\t%s' "$1" "${2:-0}")"
}

# hypervisor kvm|vmware|hyperv|other
hypervisor() {
	local -A signature=([kvm]='4b4d564b 564b4d56 4d' [other]='76796862 68622065 20657679'
		[vmware]='61774d56 4d566572 65726177' [hyperv]='7263694d 666f736f 76482074')
	put dev/cpuid '1=506e3 0 80000000 0' "40000000=40000001 ${signature[$1]}"
}

# core_pmu NAME TYPE CORE
core_pmu() {
	put "$PMUS/$1" "type=$2" "caps/pmu_name=$3" caps/max_precise=3 caps/branches=32 \
		format/event=config:0-7 format/umask=config:8-15 format/inv=config:23 \
		format/cmask=config:24-31 format/in_tx=config:32 format/ldlat=config1:0-15 \
		events/cpu-cycles=event=0x3c events/instructions=event=0xc0 \
		events/mem-loads=event=0xcd,umask=0x1,ldlat=3 events/mem-stores=event=0xd0,umask=0x82
}

pt_pmu() {
	put $PMUS/intel_pt type=42 nr_addr_filters=2 tsc_art_ratio=300:2 max_nonturbo_ratio=36 \
		caps/{mtc,psb_cyc,ip_filtering,topa_output}=1 caps/mtc_periods=249 caps/psb_periods=3f \
		format/pt=config:0 format/cyc=config:1 format/mtc=config:9 format/tsc=config:10 \
		format/noretcomp=config:11 format/branch=config:13 format/mtc_period=config:14-17 \
		format/psb_period=config:24-27
}

# machine skylake|alderlake|zen|guest: makes it, and sets DOUBLE_ROOT.
machine() {
	export DOUBLE_ROOT=$PWD/machine
	rm -rf "$DOUBLE_ROOT"
	put sys/devices/system/cpu online=0-1
	put $PMUS software/type=1 breakpoint/type=5
	put proc/sys/kernel perf_event_paranoid=2 perf_event_mlock_kb=516 \
		perf_event_max_sample_rate=100000
	put dev/cpuid '0=16 756e6547 6c65746e 49656e69' '1=506e3 0 8004 200000' \
		'7=0 2000000 0 0' 'a=7300404 0 0 603' '14=1 f 7 0'
	user 1ffffffffff
	case $1 in
	skylake)
		core_pmu cpu 4 skylake
		pt_pmu
		;;
	alderlake)
		core_pmu cpu_core 4 alderlake_hybrid
		core_pmu cpu_atom 10 alderlake_hybrid
		put $PMUS/cpu_core cpus=0 events/mem-loads-aux=event=0x03,umask=0x82
		put $PMUS/cpu_atom cpus=1 events/mem-loads=event=0xd0,umask=0x5,ldlat=3
		pt_pmu
		;;
	zen)
		put dev/cpuid '0=10 68747541 444d4163 69746e65' '1=a00f11 0 0 0' '7=0 0 0 0'
		put $PMUS cpu/type=4 cpu/caps/max_precise=0 cpu/format/event=config:0-7,32-35 \
			cpu/format/umask=config:8-15 ibs_op/type=11 ibs_op/format/cnt_ctl=config:19
		;;
	guest)
		hypervisor kvm
		put dev/cpuid '7=0 0 0 0' 'a=0 0 0 0'
		;;
	esac
}

# capture OPTION...: records what the double plays into t.ptk, and audits it.
capture() {
	local command=(true)
	[ -z "${DOUBLE_SIGNAL:-}" ] || command=(flock "$DOUBLE_ROOT/proc" true)
	rm -f "$DOUBLE_ROOT"/{log,played}
	"$DOUBLE/ptk-capture" --force -o t.ptk "$@" -- "${command[@]}" || return
	"$DOUBLE/audit" t.ptk >audit || fail "$(head audit)"
}

# audited WHAT: a count from the last audit.
audited() {
	sed -n "s/^$1 //p" audit
}

# attrs: each event that the last capture opened, as one line of FIELD=VALUE.
attrs() {
	awk '/^  / { line = line " " $1 "=" $2 }
		/^sys_perf/ { print line " cpu=" $5 " group=" ($7 >= 0) " "; line = "" }' \
		"$DOUBLE_ROOT/log"
}
