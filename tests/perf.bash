# shellcheck shell=bash
# Helpers for tests that use perf as a judge, or spell out a perf.data.

# perf keeps its build-id cache in the home directory, and so do we look there.
perf_setup() {
	common_setup
	export HOME=$PWD PERF_CONFIG=/dev/null DEBUGINFOD_URLS=
}

# Prints "tid time event period ip address weight source" for each sample line
# on stdin, with 0 for what is absent, as perf has it.
our_samples() {
	awk -F'\t' -v OFS=' ' '$1 == "sample" {
		split("", tag)
		for (i = 11; i <= NF; i++) {
			at = index($i, "=")
			tag[substr($i, 1, at - 1)] = substr($i, at + 1)
		}
		print $5, $2, $6, tag["period"], substr($7, 3), $9 == "-" ? 0 : substr($9, 3),
			tag["lat"] + 0, "data_src" in tag ? substr(tag["data_src"], 3) : 0
	}'
}

# perf_samples FILE: the same from perf, which refuses fields that are absent.
perf_samples() {
	local fields=tid,time,event,period,ip
	if perf evlist -f -v -i "$1" 2>/dev/null | grep 'DATA_SRC.*WEIGHT\|WEIGHT.*DATA_SRC' >/dev/null; then
		fields+=,addr,weight,data_src
	fi
	perf script -f -i "$1" --no-itrace --hide-call-graph --ns -F "$fields" 2>/dev/null |
		awk '{
			sub(/:$/, "", $2); sub(/:$/, "", $4); sub(/:uH$/, ":u", $4)
			if (NF == 5) print $1, $2, $4, $3, $5, 0, 0, 0
			else print $1, $2, $4, $3, $NF, $5, $(NF - 1), $6
		}'
}

# Bytes are built as hex, and "bytes" turns that into a file.

bytes() {
	tr -d ' \n' | tr a-f A-F | basenc --base16 -d
}

# le SIZE VALUE...: little-endian fields.
le() (
	local size=$1 value h
	trap - DEBUG # the tracing of bats takes ten times as long as this loop
	for value in "${@:2}"; do
		printf -v h %016x $((value))
		printf '%.*s' $((size * 2)) "${h:14}${h:12:2}${h:10:2}${h:8:2}${h:6:2}${h:4:2}${h:2:2}${h:0:2}"
	done
)

# zeros COUNT
zeros() {
	[ "$1" = 0 ] || printf "%0$(($1 * 2))d" 0
}

# text STRING: with a NUL, padded to 8 bytes.
text() {
	printf %s "$1" | basenc --base16 -w0
	zeros $((8 - ${#1} % 8))
}

# record TYPE MISC HEX...
record() {
	local body="${*:3}"
	body=${body// /}
	le 8 "$1 | $2 << 32 | 8 + ${#body} / 2 << 48"
	echo "$body"
}

pipe_header() {
	printf PERFILE2 | basenc --base16
	le 8 16
}

# attr ID TYPE CONFIG SAMPLE-TYPE [READ-FORMAT BRANCH-TYPE USER-REGS INTR-REGS]:
# a period of 1000, and sample_id_all.
attr() {
	record 64 0 "$(le 4 "$2" 128) $(le 8 "$3" 1000 "$4" "${5:-0}" '1 << 18' 0 0 0)" \
		"$(le 8 "${6:-0}" "${7:-0}" 0 "${8:-0}" 0 0 0 "$1")"
}

# TID, TIME, CPU and IDENTIFIER; with IP for an event that has samples.
STAMPED=$((2 | 4 | 1 << 7 | 1 << 16))

# stamp TID TIME CPU: the trailer of a record of event 1, which is STAMPED.
stamp() {
	le 8 "($1 & 0xffffffff) * 0x100000001" "$2" "$3" 1
}

# comm_record PID TIME NAME
comm_record() {
	record 3 0 "$(le 4 "$1" "$1") $(text "$3") $(stamp "$1" "$2" 0)"
}

# mmap_record PID TIME START SIZE OFFSET PATH: a pid of -1 is the kernel.
mmap_record() {
	record 1 $(($1 < 0 ? 1 : 2)) "$(le 4 "$1" "$1") $(le 8 "$3" "$4" "$5") $(text "$6")" \
		"$(stamp "$1" "$2" 0)"
}

# sample_record TID TIME IP [MISC]
sample_record() {
	record 9 "${4:-2}" "$(le 8 1 "$3") $(le 4 "$1" "$1") $(le 8 "$2" 0)"
}

finished_round() {
	record 68 0
}

# pt_header PER-CPU SNAPSHOT [FILTER]: a PT event whose TSC is the time.
pt_header() {
	local filter=${3:-}
	pipe_header
	attr 1 8 0x400 $((STAMPED | 1))
	record 70 0 "$(le 8 1 8 0 1 0 1 0x400 0x800 $(($1 * 2)) "$2" "$1" 0x200 0x3c000 0 0 2 0)" \
		"$(le 8 ${#filter}) ${filter:+$(text "$filter")}"
}

# auxtrace RING TID CPU OFFSET HEX...: padded, as perf writes it.
auxtrace() {
	local data="${*:5}"
	data=${data// /}
	data+=$(zeros $(((8 - ${#data} / 2 % 8) % 8)))
	record 71 0 "$(le 8 $((${#data} / 2)) "$4" 1) $(le 4 "$1" "$2" "$3" 0)"
	echo "$data"
}

# psb TIME: PSB, TSC and PSBEND, 26 bytes.
psb() {
	printf '02820282028202820282028202820282 19%s 0223 ' "$(le 7 "$1")"
}

# stretch TIME ADDRESS: TSC, MODE, TIP.PGE there, and a TIP.PGD with no address.
stretch() {
	printf '19%s 9901 d1%s 01 ' "$(le 7 "$1")" "$(le 8 "$2")"
}
