#!/usr/bin/env bats
# PEBS, the LBR and the counters on the kernel's driver. pebs.bin has every
# record that the CPU wrote, so the kernel's reading judges ptk-import's.

load common

# canonical PAGE TAGS: the samples on stdin whose address is in that page, with
# those of their tags that match the pattern. The kernel gives the eventing IP
# in place of RIP, and marks that in a reserved bit of RFLAGS. It has one weight,
# which is a transaction's cycles where there is no latency. It leaves out the
# LBR's entries for a return from the kernel, whose source is hidden.
canonical() {
	gawk -F'\t' -v page="$1" -v wanted="^($2)=" '
		$1 != "sample" || and(strtonum($9), compl(0xfff)) != strtonum(page) { next }
		{
			split("", tags)
			for (i = 11; i <= NF; i++) {
				if ($i ~ /^rflags=/)
					$i = "rflags=" and(strtonum(substr($i, 8)), compl(8))
				if ($0 !~ /\tlat=/)
					sub(/^tsx_cycles=/, "lat=", $i)
				if ($i ~ /^lbr=/) {
					gsub(/\?\+0xf+;[^;]*;?/, "", $i)
					sub(/;$/, "", $i)
				}
				if ($i ~ wanted)
					tags[i] = $i
			}
			line = $7 " " $9
			for (i = asort(tags); i; i--)
				line = line " " tags[i]
			print line
		}' | sort
}

# same_reading NAME EVENT PAGE TAGS
same_reading() {
	local tags="exact|op|src|lat|insn_lat|snoop|tlb|locked|blocked|tsx|$4"
	ended "$1"
	ptk-import --force -o raw.ptk --pebs "$RESULTS/pebs.bin" --cpu "$MODEL" --event "$2" \
		--elf "$PROGRAMS/memory"
	ptk-decode raw.ptk | canonical "$3" "$tags" >imported
	ptk-decode "$RESULTS/$1.ptk" | canonical "$3" "$tags" >kernels
	[ "$(wc -l <kernels)" -ge 50 ]
	diff imported kernels >differences || fail "$(grep -m3 "^<" differences; grep -m3 "^>" differences)"
}

# tag NAME: its values in the samples of "lines" that are in touch().
tag() {
	grep -P '^sample\t([^\t]*\t){6}memory!touch\+' lines | grep -oP "\\t$1=\\K[^\\t]*"
}

@test "loads: address, latency, source, TSX and registers are as the kernel reads them" {
	# Linux 6.1 does not pass on an adaptive record's RFLAGS.
	flags='|rflags'
	[ "$KERNEL-$MODEL" != 6.1-sapphirerapids ] || flags=
	same_reading loads mem-loads 0x10000000 "tsx_code|r[a-d]x|r[sd]i|r[bs]p|r[0-9]+|xmm[0-9]+$flags"
	[ "$(grep -oE ' src=[^ ]*' kernels | sort -u | wc -l)" -ge 9 ]
	grep -q ' tsx=' kernels
	grep -q ' r15=' kernels
	[ "$MODEL" = skylake ] || grep -q ' xmm15=' kernels
}

@test "stores are as the kernel reads them" {
	same_reading stores mem-stores 0x30000000 none
}

@test "the LBR in an adaptive record is as the kernel reads it" {
	same_reading loads-lbr mem-loads 0x20000000 "$([ "$MODEL" = skylake ] && echo none || echo lbr)"
}

@test "--lbr gives the 32 branches that the program took last" {
	for name in loads-lbr cycles-lbr; do
		decode $name
		# Newest first, from one function to another, round the loop. The way back
		# from an interrupt takes an entry too.
		tag lbr | sed -E 's/(^|;)[^m;][^;]*;memory![^;]*//g; s/^;//; s/memory!//g; s/\+0x[0-9a-f]+//g' |
			tail -n +3 | head -n -3 >taken
		[ "$(awk -F';' 'NF == 2 * 32' taken | wc -l)" -ge 10 ]
		loop='middle;touch;outer;middle;main;outer;main;main;outer;main;middle;outer;touch;middle;'
		while read -r branches; do
			contains "$loop$loop$loop$loop$loop$loop" "$branches"
		done < <(sort -u taken)
	done
}

@test "--chain lbr gives the callers" {
	decode calls
	tag chain | sed -E 's/[^;!]*!//g; s/\+0x[0-9a-f]+//g' >chains
	[ "$(wc -l <chains)" -ge 10 ]
	# Before format 4 the LBR is read at the interrupt, when touch() may have
	# returned. The tag skid= then says where the program was.
	caller='middle;'
	[ "$MODEL" != skylake ] || caller='(middle;)?'
	equal "$(grep -Evc "^touch;${caller}outer;main;.*;_start\$" chains)" 0
}

@test "several events each get a counter, and the whole run" {
	decode several
	equal "$(said several)" ''
	# 200,000 turns of the loop, each with 7 branches and 4 stores.
	records sample 6,8 <lines | grep 'memory!' | cut -f1 | sort | uniq -c >counts
	branches=$(awk '$2 == "branches:u" { print $1 }' counts)
	stores=$(awk '$2 == "mem-stores:u" { print $1 }' counts)
	[ "$branches" -ge 138 ] && [ "$branches" -le 141 ] || fail "$(cat counts)"
	[ "$stores" -ge 78 ] && [ "$stores" -le 81 ] || fail "$(cat counts)"
}

@test "events that do have to share a counter are reported" {
	ended taking-turns
	contains "$(said taking-turns)" 'needs a counter that another event has'
}

@test "throttling is a gap" {
	decode throttled
	contains "$(said throttled)" 'the kernel throttled the sampling'
	contains "$(records gap 11 <lines)" 'the kernel throttled the sampling'
}

@test "a counter counts the program's branches" {
	decode counted
	value=$(records counter 11 <lines | tail -n1)
	[ "${value#value=}" -gt 300000 ] && [ "${value#value=}" -lt 400000 ] || fail "$value"
}
