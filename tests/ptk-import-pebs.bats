#!/usr/bin/env bats
# ptk-import --pebs: the record formats, and what they decode to.
# shellcheck disable=SC2046,SC2154 # lists of words; bats sets stderr

load common
load perf
load pebs

REGISTERS='rflags rip rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r15'

# loads FORMAT-3-SOURCE...: a load with a latency for each data source word.
loads() {
	local word
	for word; do
		spell 200 0x90=1 0x98=0x5000 0xa0="$word" 0xa8=40 0xb0=0x400
	done
}

# adaptive_loads LATENCY SOURCE...
adaptive_loads() {
	local latency=$1 word
	shift
	for word; do
		spell 64 0='64 << 48 | 1' 8=0x400 16=1 32=0x5000 40="$word" 48="$latency"
	done
}

@test "format 0 has registers, RIP as its ip, and no time" {
	spell 144 $(fixed_registers) | pebs --format 0 >out
	equal "$(columns 1-10 <out)" "sample - - - - pebs 0x1008 ?+0x1008 - -"
	equal "$(tags exact counter "$REGISTERS" <out)" \
		"- 0 0x1000 0x1008 0x1010 0x1018 0x1020 0x1028 0x1030 0x1038 0x1040 0x1048 0x1050 0x1058 0x1088"
}

@test "format 1 adds the owner, the data address, its source and the latency" {
	spell 176 8=0x400 0x90=4 0x98=0x5000 0xa0=3 0xa8=14 | pebs --format 1 >out
	equal "$(columns 2,7,9 <out)" "- 0x400 0x5000"
	equal "$(tags exact counter src lat dse <out)" "- 2 l2 14 0x3"
}

@test "format 2 has the eventing IP and the TSX word" {
	spell 192 8=0x404 0x10=0x2a000001 0x90=1 0xb0=0x400 0xb8='0x26 << 32 | 777' |
		pebs --format 2 >out
	equal "$(columns 2,7,9 <out)" "- 0x400 -"
	equal "$(tags exact rip tsx tsx_code tsx_cycles src <out)" "1 0x404 rtm,sync,conflict 0x2a 777 -"
}

@test "format 3 takes its time from the TSC" {
	spell 200 0x90=1 0xb0=0x400 0xc0=5000000000 >hex
	equal "$(pebs --format 3 <hex | columns 2)" 5.000000000
	equal "$(pebs --format 3 --tsc-hz 2000000000 <hex | columns 2)" 2.500000000
}

@test "a CPU's name, its model and SEP's pebs_mode each choose the format" {
	local size options option
	while read -r size options; do
		for option in $options; do
			equal "$option $(spell "$size" 8=0x400 | pebs "$option" | tags rip)" "$option 0x400"
		done
	done <<-END
		144 --pebs-mode=1 --pebs-mode=3 --format=core2 --cpu=6/23
		176 --pebs-mode=2 --format=Nehalem --cpu=sandybridge --cpu=6/0x3a/9
		192 --pebs-mode=4 --format=haswell --cpu=6/79
		200 --pebs-mode=5 --cpu=skylake --cpu=6/85/7
	END
}

@test "an adaptive record has its groups in order, and its own register order" {
	local gpr=64 xmm=208 lbr=464
	spell 512 0='512 << 48 | 9 << 32 | 1 << 24 | 0xf' 8=0x400 16='1 << 33' 24=1000 \
		32=0x5000 40=1 48=7 \
		$gpr=0x246 $gpr+8=0x404 $gpr+16=0xa $gpr+24=0xc $gpr+32=0xd $gpr+40=0xb \
		$gpr+48=0x59 $gpr+56=0xb9 $gpr+64=0x51 $gpr+72=0xd1 $gpr+80=8 $gpr+88=9 $gpr+136=0x15 \
		$xmm+16=0x11 $xmm+24=0x22 \
		$lbr=0x10 $lbr+8=0x20 $lbr+24=0x30 $lbr+32=0x40 | pebs --format 4 --cpu ice-lake >out
	equal "$(columns 2,7,9 <out)" "0.000001000 0x400 0x5000"
	equal "$(tags "$REGISTERS" <out)" "0x246 0x404 0xa 0xb 0xc 0xd 0x51 0xd1 0xb9 0x59 0x8 0x9 0x15"
	equal "$(tags exact counter lat retire_lat src xmm1 lbr <out)" \
		"1 fixed1 7 9 l1 0x00000000000000220000000000000011 ?+0x10;?+0x20;?+0x30;?+0x40"
}

@test "adaptive records of every combination of groups follow one another" {
	local groups size
	for groups in {0..15}; do
		size=$((32 + (groups & 1) * 32 + (groups >> 1 & 1) * 144 +
			(groups >> 2 & 1) * 256 + (groups >> 3) * 24))
		spell $size 0="$size << 48 | $groups" 8=$((0x100 + groups)) 16=1
	done | pebs --format 5 >out
	equal "$(columns 7 <out)" "$(printf '0x%x\n' {256..271})"
	equal "$(grep -c rax= out) $(grep -c xmm15= out)" "8 8"
}

@test "format 6 has a snapshot of the counters, which format 5 refuses" {
	spell 88 0='88 << 48 | 0x30' 8=0x400 16=1 32='2 << 32 | 5' 40=3 \
		48=10 56=12 64=21 72=0xaa 80=0xbb >hex
	equal "$(pebs --format 6 <hex | tags pmc0 pmc1 pmc2 fixed1 metrics_base metrics)" "10 - 12 21 0xaa 0xbb"
	run -1 --separate-stderr ptk-import --pebs in.pebs --format 5
	contains "$stderr" "byte 0: not format 5"
	contains "$stderr" "it would fit format 6"
}

@test "before format 3, several status bits are a collision" {
	{
		spell 192 0x90='1 << 62 | 1 << 33 | 2'
		spell 192 0x90=9
		spell 192 0x90=0
	} >hex
	equal "$(pebs --format 2 <hex 2>err | tags counter collision)" "$(each '1 -' '- 0,3' '- -')"
	contains "$(<err)" "the status word of 1 record(s) names several counters"

	# Counters without PEBS do not collide.
	pebs --format 2 --event 3=cycles <hex 2>err >out
	equal "$(tags counter collision <out)" "$(each '3 -' '3 -' '3 -')"
	equal "$(columns 6 <out | uniq) $(<err)" "cycles "
}

@test "from format 3 on, each status bit is a sample" {
	spell 200 0x90='1 << 32 | 5' |
		pebs --format 3 --event 0=a --event fixed0=b --event other --period 7 >out
	equal "$(columns 6 <out)" "$(each a other b)"
	equal "$(tags counter period <out)" "$(each '0 7' '2 7' 'fixed0 7')"
}

@test "the data source depends on the core" {
	local cpu expected
	while read -r cpu expected; do
		equal "$cpu $(loads 5 6 8 0xc | pebs --format 3 --cpu "$cpu" | tags src snoop | xargs)" "$cpu $expected"
	done <<-END
		nehalem l3 hit l3 hitm remote-cache hit dram miss
		haswell l3 miss l3 hit remote-cache hit dram miss
		skylake l3 miss l3 hit l4 hit remote-cache fwd
		6/85 l3 miss l3 hit pmem hit remote-cache fwd
	END
	while read -r cpu expected; do
		equal "$cpu $(adaptive_loads '40 << 32' 5 7 8 0xd 0x11 | pebs --cpu "$cpu" | tags src snoop | xargs)" \
			"$cpu $expected"
	done <<-END
		golden-cove l3 miss l3 hitm l4 hit remote-cache hitm l1 none
		gracemont l3 hit l3 hitm l3 fwd remote-dram miss l1 none
		crestmont l3 miss l3 fwd l3 hitm remote-dram hitm - -
		lion-cove l2 none - - l3 none l3 hitm dram none
	END
}

@test "all sixteen of Sandy Bridge's codes" {
	loads {0..15} | pebs --format 3 --cpu sandy-bridge >out
	equal "$(tags src <out | xargs)" \
		"- l1 lfb l2 l3 l3 l3 l3 remote-cache remote-cache dram remote-dram dram remote-dram io uncached"
	equal "$(head -1 out | tags miss)" l3
}

@test "the TLB, lock and blocking bits move from core to core" {
	local cpu word expected
	while read -r cpu word expected; do
		equal "$cpu $(adaptive_loads 9 "$word" | pebs --format 6 --cpu "$cpu" | tags tlb locked blocked)" \
			"$cpu $expected"
	done <<-END
		nehalem 0x31 - - -
		skylake 0x11 miss - -
		skylake 0x21 hit 1 -
		golden-cove 0x91 miss - address
		gracemont 0x51 hit 1 data
		crestmont 0xc1 miss - data
		lion-cove 0x2c01 miss 1 address
	END
}

@test "with the core unknown, only what all cores agree on is said" {
	equal "$(loads 1 8 | pebs --format 3 | tags src snoop dse)" "$(each 'l1 none 0x1' '- hit 0x8')"
	equal "$(adaptive_loads '40 << 32' 5 0x11 | pebs --cpu 6/151 | tags src snoop tlb)" \
		"$(each 'l3 - hit' 'l1 none -')"
}

@test "newer cores have two latencies in one word" {
	equal "$(adaptive_loads '40 << 32 | 52' 1 | pebs --cpu sapphire-rapids | tags lat insn_lat)" "40 52"
	equal "$(adaptive_loads 70000 1 | pebs --cpu ice-lake | tags lat insn_lat)" "70000 -"
}

@test "the event says how to read the data source" {
	{
		spell 200 0x90=1 0x98=0x5000 0xa0=0x11
		spell 200 0x90=1 0x98=0x5000 0xa0=0
	} >hex
	equal "$(pebs --format 3 --cpu ivy-bridge --event mem-stores <hex | tags op src miss tlb)" \
		"$(each 'store l1 - miss' 'store - l1 hit')"
	equal "$(pebs --cpu skylake --event mem-stores <hex | tags src tlb | head -1)" "l1 -"
	equal "$(pebs --cpu skylake --event all-loads <hex | tags op src miss | tail -1)" "load - -"
	equal "$(pebs --cpu skylake <hex | tags op src dse | head -1)" "- - 0x11"
}

@test "reserved fields are not read" {
	spell 192 0x90=1 0x98=0x5000 0xa0=1 0xa8=9 0xb8=5 | pebs --cpu silvermont >out
	equal "$(columns 9 <out) $(tags src lat tsx_cycles dse <out)" "- - - - -"
}

@test "--elf gives places and names to code and data" {
	local code data
	compile app spin.c
	code=$((0x$(nm app | awk '$3 == "main" { print $1 }') + 0x7000000))
	data=$((0x$(nm app | awk '$3 == "sink" { print $1 }') + 0x7000000))
	spell 200 0x90=1 0x98=$data 0xa0=0xa 0xa8=212 0xb0=$((code + 1)) | bytes >in.pebs
	ptk-import --pebs in.pebs --cpu skylake --event mem-loads --elf app:0x7000000
	rm app
	ptk-decode trace.ptk | ptk-symbolize >out
	equal "$(records sample <out | columns 6,8,10)" "mem-loads app!main+0x1 $(printf '[anon]+0x%x' $data)"
	contains "$(ptk-stat --mem <out)" dram
}

@test "32-bit code has its ip cut" {
	spell 192 0x90=1 0xb0=0xdead08049000 >hex
	equal "$(pebs --format 2 <hex | columns 7)" 0xdead08049000
	equal "$(pebs --format 2 --bits 32 <hex | columns 7)" 0x8049000
	echo '.globl _start; _start: nop' | as --32 -o app.o
	ld -m elf_i386 -Ttext 0x8049000 -o app app.o
	equal "$(pebs --format 2 --elf app <hex | columns 7,8)" "0x8049000 app+0x1000"
}

@test "a size that does not fit names the formats that it would" {
	head -c 576 /dev/zero >in.pebs
	run -1 --separate-stderr ptk-import --pebs in.pebs --format 3
	contains "$stderr" "in.pebs: 576 bytes are not a whole number of format 3 records"
	contains "$stderr" "would fit format 0 (4 records of 144 bytes) or format 2 (3 records of 192 bytes)"
	run -1 --separate-stderr ptk-import --pebs in.pebs
	contains "$stderr" "--format or --cpu must; it would fit format 0"
	head -c 201 /dev/zero >in.pebs
	run -1 --separate-stderr ptk-import --pebs in.pebs --format 3
	contains "$stderr" "fits no format"
	[ ! -e trace.ptk ]
}

@test "an adaptive record whose size is not its groups' is an error at its offset" {
	local size
	for size in 0 32 72 96; do
		{
			spell 32 0='32 << 48'
			spell 72 0="$size << 48 | 1"
		} | bytes >in.pebs
		run -1 --separate-stderr ptk-import --pebs in.pebs --format 4
		contains "$stderr" "in.pebs: byte 32: not format 4"
	done
}

@test "many records come through a pipe, in order" {
	spell 200 0x90=1 0xb0=0x400 | bytes >in.pebs
	for _ in {1..12}; do
		cat in.pebs in.pebs >twice
		mv twice in.pebs
	done
	spell 200 0x90=1 0xb0=0x999 | bytes | cat in.pebs - |
		ptk-import -o - --pebs - --format 3 | ptk-decode | records sample 7 | uniq -c >out
	equal "$(xargs <out)" "4096 0x400 1 0x999"
}

@test "blocks inside PT decode to the same sample as the raw record" {
	local gpr=64 items
	spell 232 0='232 << 48 | 0xb' 8=0x400 16=2 24=1000 32=0x5000 40=4 48=30 \
		$gpr=0x246 $gpr+8=0x404 $gpr+24=0xc 208=0x10 216=0x20 | pebs --cpu 6/126 >raw
	# block TYPE VALUE...: a BBP, and a BIP for each value.
	block() {
		local id=0 value
		printf '0263%02x' "$1"
		for value in "${@:2}"; do
			printf '%02x%s' $((id++ << 3 | 4)) "$(le 8 "$value")"
		done
	}
	items=$(block 4 0x400 2 1000 && block 5 0x5000 4 30 0 &&
		block 1 0x246 0x404 0 0xc 0 0 0 0 0 0 0 0 0 0 0 0 0 0 && block 8 0x10 0x20 0)
	echo "$(psb 900) $items 0233" | bytes >in.pt
	ptk-import -o - --pt in.pt --cpu 6/126 2>/dev/null | ptk-decode | records sample >out
	equal "$(<out)" "$(<raw)"
	equal "$(tags src rcx lbr <out)" "l3 0xc ?+0x10;?+0x20"
}
