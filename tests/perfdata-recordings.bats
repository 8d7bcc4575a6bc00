#!/usr/bin/env bats
# Recordings from real hardware, against perf.

load common
load perf

setup() {
	perf_setup
	need_shared recordings
	R=$SHARED/recordings
}

# Each file, with its number of samples.
RECORDINGS=(
	armv7.perf_3.14-3.8:700 branch-4.14:13 callgraph-3.8:1768
	ctx_switch_namespaces-4.14:2 group_desc-4.14:13 hybrid_topology:7 i686-3.4:703
	intel_pt-4.14:15 lost_samples-4.4:191 piped.no_attr_ids-4.14:7 weight_struct:14
)
TOO_NEW_FOR_PERF=(
	piped.intel_pt-4.14:11 sleep:7 sleep.compressed2:7 sleep.compressed2.pipe:7
)

@test "every recording decodes, from a path and from a pipe" {
	local all=("${RECORDINGS[@]}" "${TOO_NEW_FOR_PERF[@]}") files=("$R"/*.data) item
	equal ${#files[@]} ${#all[@]}
	for item in "${all[@]}"; do
		ptk-decode "$R/${item%:*}.data" >file.txt
		equal "${item%:*}:$(records sample <file.txt | wc -l)" "$item"
		ptk-decode < <(cat "$R/${item%:*}.data") >pipe.txt
		diff <(grep -v '^#' file.txt) <(grep -v '^#' pipe.txt)
	done
}

@test "tid, time, event, period, ip, address, weight and data source equal perf's" {
	need perf
	local item
	for item in "${RECORDINGS[@]}"; do
		perf_samples "$R/${item%:*}.data" | sort >perf.txt
		equal "$(wc -l <perf.txt)" "${item#*:}"
		ptk-decode "$R/${item%:*}.data" | our_samples | sort | diff - perf.txt
	done
}

@test "perf reads the files that it could not, once they are exported" {
	need perf
	local item
	for item in "${TOO_NEW_FOR_PERF[@]}"; do
		ptk-export --force -o out.data "$R/${item%:*}.data"
		perf_samples out.data | sort >perf.txt
		equal "$(wc -l <perf.txt)" "${item#*:}"
		ptk-decode "$R/${item%:*}.data" | our_samples | sort | diff - perf.txt
	done
}

@test "thread names and modules equal perf's" {
	need perf
	local name
	for name in armv7.perf_3.14-3.8 i686-3.4 callgraph-3.8 weight_struct; do
		perf script -f -i "$R/$name.data" -G -F comm,ip,dso 2>/dev/null |
			sed -E 's/^ *(.*[^ ]) +([0-9a-f]+) \((.*)\)$/\2 \3 \1/
				s/ [^ ]*\/([^ /]*) / \1 /; s/ \[kernel.kallsyms\] / [kernel] /
				s/ \[unknown\] / ? /; s/ [^ ]*\.ko / module /' | sort >perf.txt
		ptk-decode "$R/$name.data" | records sample 7,8,11 |
			sed -E 's/^0x//; s/\+0x[0-9a-f]*\tcomm=/ /; s/\t/ /; s/ \[kernel:[^ ]* / module /' |
			sort | diff - perf.txt
	done
}

@test "call chains equal perf's, frame by frame" {
	need perf
	# perf gives a kernel frame as an address, and the others as we do. Of a
	# frame in a kernel module, the offset in its page is compared.
	perf script -f -i "$R/callgraph-3.8.data" -F tid,time,ip,dso --ns 2>/dev/null | awk '
		/^\t/ {
			if ($1 ~ /^ffffffffc0/ && $2 != "([unknown])") $1 = substr($1, 14)
			print head, depth++, $1
		}
		/^ *[0-9]+ +[0-9.]+:/ { head = $1 " " $2; depth = 0 }' | sort >perf.txt
	ptk-decode "$R/callgraph-3.8.data" | awk -F'\t' '$1 == "sample" {
		for (i = 11; $i !~ /^chain=/; i++) continue
		count = split(substr($i, 7), frames, ";")
		for (i = 1; i <= count; i++) {
			offset = frames[i]; sub(/.*\+0x/, "", offset)
			if (frames[i] ~ /^\[kernel\]/) offset = kernel_address(offset)
			if (frames[i] ~ /^\[kernel:/) offset = substr("00" offset, length(offset))
			print $5, $2 ":", i - 1, offset
		}
	}
	# This kernel starts at 0xffffffff96600000.
	function kernel_address(hex, digit) {
		hex = substr("00000" hex, length(hex))
		digit = index("0123456789abcdef", substr(hex, 1, 1)) - 1
		return sprintf("ffffffff%x%s", 2406 + digit, substr(hex, 2))
	}' | sort | diff - perf.txt
	[ "$(wc -l <perf.txt)" -gt 10000 ]
}

@test "branch stacks equal perf's" {
	need perf
	perf script -f -i "$R/branch-4.14.data" -F brstack 2>/dev/null |
		grep -o '0x[0-9a-f]\{3,\}' | grep -o '...$' >perf.txt
	[ "$(wc -l <perf.txt)" -gt 100 ]
	ptk-decode "$R/branch-4.14.data" | grep -o 'lbr=[^	]*' | tr ';' '\n' |
		sed 's/.*+0x/00/' | grep -o '...$' | diff - perf.txt
}

@test "data sources are spelt as perf reads them" {
	need perf
	perf script -f -i "$R/weight_struct.data" -F data_src 2>/dev/null |
		sed -E 's/.*LVL (L[123]|LFB)[^|]* hit.*/\L\1/' >perf.txt
	ptk-decode "$R/weight_struct.data" | grep -oP '\tsrc=\K\w+' | diff - perf.txt
}

@test "PT packet counts equal perf's" {
	need perf
	# perf folds padding into the packet before it.
	perf script -f -D -i "$R/intel_pt-4.14.data" 2>/dev/null | grep -E '^\.  [0-9a-f]{8}:  ' |
		cut -c62- | awk '$1 != "PAD" { print tolower($1) }' | sort | uniq -c >perf.txt
	contains "$(<perf.txt)" "69516 tnt"
	ptk-decode --packets "$R/intel_pt-4.14.data" | records packet 6 | grep -vx pad |
		sed 's/^tnt.*/tnt/' | sort | uniq -c | diff - perf.txt
}

@test "lost samples are gaps" {
	run -0 --separate-stderr ptk-decode "$R/lost_samples-4.4.data"
	equal "$(records gap 6 <<<"$output" | xargs)" "lost lost"
}

@test "the facts of a recording come through" {
	run -0 ptk-info "$R/intel_pt-4.14.data"
	output=$(tr -s ' ' <<<"$output")
	contains "$output" "cpu 6/78/3"
	contains "$output" "pt-config 0x300e601"
	contains "$output" "pt-ctc-ratio 100:2"
	contains "$output" "672679ceaecf17b7a879e56c56802afc568aa242 [kernel.kallsyms]"
}
