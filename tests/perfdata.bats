#!/usr/bin/env bats
# perf.data files spelt out byte by byte: what no recording at hand has.
# shellcheck disable=SC2154 # run sets stderr

load common
load perf

setup() {
	perf_setup
	PATH=$BUILD/tests/unit:$PATH
}

# A process 7, with "app" mapped at 0x400000, and a kernel.
machine() {
	comm_record 7 10 app
	mmap_record 7 10 0x400000 0x1000 0 /gone/app
	mmap_record -1 10 0xffffffff81000000 0x100000 0xffffffff81000000 '[kernel.kallsyms]_text'
}

sampling_header() {
	pipe_header
	attr 1 1 0 $((STAMPED | 1 | ${1:-0})) "${@:2}"
	machine
}

# one_sample MORE-FIELDS HEX [ATTR-ARGUMENT...]: the tags after period=.
one_sample() {
	{
		sampling_header "$1" "${@:3}"
		record 9 "${MISC:-2}" "$(le 8 1 "${IP:-0x400010}") $(le 4 7 7) $(le 8 20 0) $2"
	} | bytes >p.data
	ptk-decode p.data | records sample 13- | tr '\t' ' '
}

@test "a sample with every field" {
	{
		pipe_header
		# All the bits but WEIGHT; a read with its times; hw_idx; ax, ip; bx, xmm1.
		attr 1 1 0 $((0x1ffffff & ~(1 << 14))) 3 $((1 << 17 | 8)) 0x101 $((2 | 3 << 34))
		record 3 0 "$(le 4 7 7) $(text app) $(le 4 7 7) $(le 8 10 1 1 0 1)"
		record 9 $((2 | 1 << 14)) "$(le 8 1 0x1000) $(le 4 7 8) $(le 8 20 0x2000 1 1 3 99)" \
			"$(le 8 5 6 7) $(le 8 3 -512 0x1000 0x1100) $(le 4 4 0xdead)" \
			"$(le 8 1 9 0x1200 0x1300 0) $(le 8 0) $(le 8 0) $(le 4 212) $(le 2 30 4)" \
			"$(le 8 0x2a80842 '0x2a << 32 | 0x22') $(le 8 2 0xb 0x11 0x22)" \
			"$(le 8 0x3000 44 4096 0x200000 8 0)"
	} | bytes >p.data
	equal "$(ptk-decode p.data | records sample | tr '\t' ' ')" "$(printf '%s\n' \
		sample 0.000000020 3 7 8 cpu-clock 0x1000 '?+0x1000' 0x2000 '?+0x2000' \
		period=99 exact=1 insn_lat=30 retire_lat=4 lat=212 op=load src=l3 snoop=hitm locked=1 \
		data_src=0x2a80842 tsx=rtm,conflict tsx_code=0x2a phys=0x3000 data_page=4096 \
		code_page=2097152 cgroup=44 'chain=?+0x1000;?+0x1100' 'lbr=?+0x1200;?+0x1300' \
		rbx=0xb xmm1=0x00000000000000220000000000000011 | paste -sd' ')"
	# Written back, it is the same.
	diff <(ptk-decode p.data | records sample) <(ptk-export -o - p.data | ptk-decode | records sample)
}

@test "samples of any layout are written back as they were read" {
	perfdata-samples
}

@test "data sources, by level bits and by level number" {
	local word
	cat >table <<-'END'
		4|0xa<<5|0xa<<26 op=store src=l1 tlb=hit
		2|0x12<<5|2<<19 op=load src=lfb snoop=none
		2|0x44<<5|3<<33|0x14<<26 op=load miss=l3 tlb=miss
		2|0x82<<5 op=load src=dram
		2|0x102<<5 op=load src=remote-dram
		2|0x402<<5|1<<38 op=load src=remote-cache snoop=fwd
		2|2<<5|13<<33|1<<37 op=load src=remote-dram
		2|2<<5|11<<33|1<<37 op=load src=remote-cache
		2|2<<5|4<<33 op=load src=l4
		2|2<<5|14<<33|1<<37|2<<40 op=load src=pmem blocked=data
		2|0x1002<<5 op=load src=io
		2|0x2002<<5 op=load src=uncached
		2|1<<5|15<<33 op=load
	END
	{
		sampling_header $((1 << 15))
		while read -r word _; do
			record 9 2 "$(le 8 1 0x400010 0x700000007 20 0 "$word")"
		done <table
	} | bytes >p.data
	ptk-decode p.data | records sample 13- | sed 's/\tdata_src.*//; s/\t/ /g' |
		diff - <(cut -d' ' -f2- table)
}

@test "the first user frame after the kernel's is marked as exact" {
	local k=0xffffffff81000100
	equal "$(IP=$k MISC=1 one_sample 32 "$(le 8 6 -128 $k $k+16 -512 0x400020 0x400030)")" \
		'chain=[kernel]+0x100;[kernel]+0x110;app+0x20;app+0x30 resume=2'
	# Only the user's frames were asked for.
	equal "$(IP=$k MISC=1 one_sample 32 "$(le 8 2 -512 0x400020)")" \
		'chain=[kernel]+0x100;app+0x20 resume=1'
}

@test "a chain starts with the sample's own place, not the interrupt's" {
	equal "$(one_sample 32 "$(le 8 3 -512 0x400014 0x400030)")" \
		'chain=app+0x10;app+0x30 skid=0x400014'
	equal "$(one_sample 32 "$(le 8 0)")" 'chain=app+0x10'
}

@test "a guest's addresses, and stray words on a user stack, get no module" {
	local k=0xffffffff81000100
	equal "$(one_sample 32 "$(le 8 3 -512 0x400010 $k)")" "chain=app+0x10;?+$k"
	equal "$(MISC=5 one_sample 32 "$(le 8 2 -2560 0x400010)")" 'chain=?+0x400010'
}

@test "an LBR call stack makes the user's chain" {
	equal "$(one_sample $((32 | 1 << 11)) "$(le 8 2 -512 0x400010 2 0x400100 0x400000 0 \
		0x400200 0x4000f0 0)" 0 $((1 << 11)) | cut -d' ' -f1,2)" \
		'chain=app+0x10;app+0x100;app+0x200 resume=1,2'
}

@test "a data address follows its page from one mapping to the next" {
	data() { record 1 $((2 | 1 << 13)) "$(le 4 7 7) $(le 8 0x9000 0x1000 0) $(text "$2") $(stamp 7 "$1" 0)"; }
	access() { record 9 2 "$(le 8 1 0x400010 0x700000007 "$1" 0x9008 0)"; }
	{
		sampling_header 8
		access 15
		data 20 /gone/first
		access 25
		data 30 /gone/second
		access 35
	} | bytes >p.data
	equal "$(ptk-decode p.data | records sample 10 | xargs)" "?+0x9008 first+0x8 second+0x8"
}

@test "a sample that is too short is a gap, and the next is read" {
	{
		sampling_header 32
		record 9 2 "$(le 8 1 0x400010) $(le 4 7 7) $(le 8 20 0 0x7fffffffffffffff)"
		record 9 2 "$(le 8 1 0x400010) $(le 4 7 7) $(le 8 30 0 0)"
	} | bytes >p.data
	run -3 --separate-stderr ptk-decode p.data
	equal "$(grep -E '^(gap|sample)' <<<"$output" | cut -f1,6 | xargs)" "gap corrupt sample cpu-clock"
}

@test "a file cut anywhere gives its whole samples and status 3" {
	local i head size
	sampling_header | bytes >p.data
	head=$(stat -c %s p.data)
	for i in 1 2 3; do sample_record 7 2$i 0x400010; done | bytes >>p.data
	for size in 1 8 47 49 100 143; do
		run -3 --separate-stderr ptk-decode < <(head -c $((head + size)) p.data)
		equal "$(records sample <<<"$output" | wc -l)" $((size / 48))
		contains "$stderr" "end early"
	done
}

@test "after damage the records are found again, but no mapping is trusted" {
	{
		sampling_header
		zeros 13
		for i in 1 2 3 4; do sample_record 7 2$i 0x400010; done
	} | bytes >p.data
	run -3 --separate-stderr ptk-decode p.data
	contains "$stderr" "13 bytes are not perf records"
	equal "$(records sample 8 <<<"$output" | uniq -c | xargs)" "4 ?+0x400010"
}

@test "what cannot be read is refused, with the reason" {
	printf '2ELIFREP\0\0\0\0\0\0\0\150' >big.data
	run -1 ptk-decode big.data
	contains "$output" "big.data: is a perf.data from a big-endian machine"
	printf 'PERFILE2\150\0\0\0\0\0\0\0' >short.data
	run -1 ptk-decode short.data
	contains "$output" "ends within its header"
	head -c 200 /dev/zero >>short.data
	run -1 ptk-decode short.data
	contains "$output" "the list of events is missing or damaged"
	run -1 env TMPDIR=/nonexistent ptk-decode < <(cat short.data)
	contains "$output" "set TMPDIR"
}

@test "another architecture's trace is reported, and the samples are read" {
	{
		sampling_header
		record 70 0 "$(le 8 4 0)"
		auxtrace 0 7 -1 0 0102030405
		sample_record 7 20 0x400010
	} | bytes >p.data
	run -0 --separate-stderr ptk-decode p.data
	contains "$(records gap <<<"$output")" "not Intel PT"
	equal "$(records sample 8 <<<"$output")" app+0x10
}

@test "a watermark is the newest time of the round before the last" {
	{
		sampling_header
		for time in 50 40 70 60 90; do
			sample_record 7 $time 0x400010
			finished_round
		done
	} | bytes >p.data
	equal "$(perfdata-chunks - < <(cat p.data) | grep -E '^(watermark|late)' | xargs)" \
		"watermark 50 watermark 70"
}

@test "a large file with no rounds has watermarks all the same" {
	local time
	sampling_header | bytes >p.data
	for time in 100 300 200 400 600 500 700; do
		sample_record 7 $time 0x400010 | awk '{ for (i = 0; i < 80000; i++) print }' | bytes
	done >>p.data
	equal "$(perfdata-chunks p.data | grep -E '^(watermark|late)' | uniq | xargs)" \
		"watermark 500 watermark 700"
}

@test "PT: padding is removed, and a full buffer or a hole ends a stretch" {
	{
		pt_header 1 0
		auxtrace 0 7 2 0 "$(psb 100) 19"
		auxtrace 0 7 2 27 "$(le 7 110) 04 $(psb 200)"
		record 11 0 "$(le 8 0 35 1) $(stamp 7 150 2)"
		auxtrace 0 7 2 4096 "$(psb 300) 040404040404"
	} | bytes >p.data
	diff <(perfdata-chunks p.data pt | grep ^pt) - <<-'END'
		pt 0 cpu=2 pid=-1 tid=-1 at=0 size=27 time=100 synced
		pt 0 cpu=2 pid=-1 tid=-1 at=27 size=8 time=100 last
		pt 0 cpu=2 pid=-1 tid=-1 at=35 size=32 time=200 synced
		pt 0 cpu=2 pid=-1 tid=-1 at=4096 size=32 time=300 synced last
	END
	cmp -n 61 pt.0 <(bytes <<<"$(psb 100) 19 $(le 7 110) 04 $(psb 200)")
}

@test "PT: a PSB keeps its time whatever status packets come before its TSC" {
	local status
	# A CYC of one, two, three and five bytes; MTC, PIP, MNT and PAD.
	for status in 0b 0f02 0f0302 0f03030302 5901 0243000000000000 \
		02c3880000000000000000 00; do
		{
			pt_header 1 0
			auxtrace 0 7 2 0 "$(psb 100 | sed "s/ / $status /") 04"
		} | bytes >p.data
		contains "$(perfdata-chunks p.data | grep ^pt)" ' time=100 synced'
	done
}

@test "PT: snapshots that overlap are joined, and those that do not are kept apart" {
	{
		pt_header 0 1
		comm_record 7 10 app
		auxtrace 0 7 -1 0 "0404 $(psb 100) 06 $(psb 200) 08"
		auxtrace 0 7 -1 0 "06 $(psb 200) 08 0a0c $(psb 300) 0e0e"
		auxtrace 0 7 -1 0 "06 $(psb 200) 08 0a0c $(psb 300) 0e0e"
		auxtrace 0 7 -1 0 "0404 $(psb 900) 10101010"
	} | bytes >p.data
	perfdata-chunks p.data pt >chunks.txt
	equal "$(grep -c 'pid=7 tid=7 .* last' chunks.txt)" 2
	equal "$(tr -d '\0' <pt.0 | basenc --base16)" \
		"$(bytes <<<"$(psb 100) 06 $(psb 200) 08 0a0c $(psb 300) 0e0e $(psb 900) 10101010" |
			tr -d '\0' | basenc --base16)"
}

@test "PT: a slow ring that perf wrote last comes first, so watermarks can follow" {
	local i
	{
		pt_header 1 0 | bytes
		for i in 1 2 3 4; do
			{
				record 71 0 "$(le 8 1048576 $((i - 1 << 20)) 1) $(le 4 0 7 0 0)"
				psb "${i}000"
			} | bytes
			head -c $((1048576 - 26)) /dev/zero
			{ comm_record 7 "${i}500" app && finished_round; } | bytes
		done
		auxtrace 1 7 1 0 "$(psb 500)" | bytes
	} >p.data
	perfdata-chunks - < <(cat p.data) >chunks.txt
	contains "$(grep -m1 ^pt chunks.txt)" cpu=1
	lacks "$(<chunks.txt)" late
	[ "$(grep -c ^watermark chunks.txt)" -ge 3 ]
}

@test "PT: the address filter is a fact of the recording, and perf gets it back" {
	local filter='filter 0x1000/0x20@/bin/x,stop 0xffffffff81000000/0x10'
	{ pt_header 0 0 "$filter" && auxtrace 0 7 -1 0 "$(psb 100)"; } | bytes >p.data
	run -0 ptk-info p.data
	contains "$output" "0x1000 0x1020 /bin/x"
	contains "$output" "0xffffffff81000000 0xffffffff81000010"
	ptk-export -o out.data p.data
	grep -qF "$filter" out.data
}

# "TID SOURCE TARGET" for the jumps.
our_jumps() {
	ptk-decode "$1" | awk '$1 == "branch" && $6 == "jmp" { print $5, $7, $9 }' | sed 's/0x//g'
}

@test "PT: context switches give a CPU's trace back to its threads, as in perf" {
	need perf
	# A jump and a system call, differently placed in each process.
	program() { gcc -nostdlib -static -Wl,-Ttext-segment=0x3ff000 -x assembler -o "$1" - <<<".globl _start; _start: $2"; }
	program one 'jmp 1f; 1: syscall'
	program two 'nop; jmp 1f; nop; 1: syscall'
	switch() { record 14 $(($4 << 13)) "$(stamp "$1" "$2" "$3")"; }
	{
		pt_header 1 0
		auxtrace 0 7 0 0 "$(psb 100) $(stretch 1100 0x400000) $(stretch 2100 0x400000)"
		auxtrace 1 7 1 0 "$(psb 100) $(stretch 3100 0x400000)"
		comm_record 7 10 one
		comm_record 8 10 two
		mmap_record 7 20 0x400000 0x1000 0x1000 "$PWD/one"
		mmap_record 8 20 0x400000 0x1000 0x1000 "$PWD/two"
		record 12 0 "$(le 4 7 7) $(stamp 7 50 0)"
		switch 7 1900 0 1
		switch 8 2000 0 0
		switch 7 3000 1 0
	} | bytes >p.data
	printf '%s\n' '7 400000 400002' '8 400001 400004' '7 400000 400002' >expected.txt
	our_jumps p.data | diff - expected.txt
	ptk-export -o out.data p.data
	perf script -i out.data --itrace=b -F tid,flags,ip,addr |
		awk '$2 == "jmp" { print $1, $3, $5 }' | diff - expected.txt
}

@test "a --kcore directory gives the kernel's and its modules' code and names" {
	local text=0xffffffff81000000 module=0xffffffffc0000000
	mkdir -p dir/kcore_dir
	{
		echo 7f454c46020101 "$(zeros 9) $(le 2 4 62) $(le 4 1) $(le 8 0 64 0) $(le 4 0)"
		le 2 64 56 2 0 0 0
		echo "$(le 4 1 7) $(le 8 176 $text 0 8 8 0) $(le 4 1 7) $(le 8 184 $module 0 8 8 0)"
		echo 90909090 eb00 0f07 90eb0190 0f07 0000
	} | bytes >dir/kcore_dir/kcore
	printf '%s\n' "${text#0x} T _text" 'ffffffff81000004 T do_work' 'ffffffff81000008 T _etext' \
		$'ffffffffc0000000 t fs_read\t[some_fs]' >dir/kcore_dir/kallsyms
	echo "some_fs 8 0 - Live $module" >dir/kcore_dir/modules
	{
		pt_header 0 0
		machine
		mmap_record -1 10 $module 8 0 /lib/modules/1/some-fs.ko
		auxtrace 0 7 -1 0 "$(psb 100) $(stretch 200 $text+4) $(stretch 300 $module)"
	} | bytes >dir/data
	local expected='[kernel]!do_work+0x0 [kernel:some_fs]!fs_read+0x1'
	equal "$(ptk-decode dir | ptk-symbolize | awk '$6 == "jmp" { print $8 }' | xargs)" "$expected"
	ptk-import -o k.ptk dir
	equal "$(ptk-decode k.ptk | ptk-symbolize | awk '$6 == "jmp" { print $8 }' | xargs)" "$expected"

	truncate -s 180 dir/kcore_dir/kcore
	run -3 --separate-stderr ptk-decode dir
	contains "$stderr" "kcore_dir/kcore is missing, cut short"
}
