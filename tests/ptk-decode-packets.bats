#!/usr/bin/env bats
# Packet sequences, spelled out byte by byte beside the code that they trace.

load common

PSB='02 82 02 82 02 82 02 82 02 82 02 82 02 82 02 82'
PSBEND='02 23'
MODE64='99 01'
OVF='02 f3'
PGD=01

bytes() {
	local byte
	# shellcheck disable=SC2048 # one word a byte
	for byte in $*; do printf '%b' "\\x$byte"; done
}

# Each takes an address from 0x1000 to 0x10ff, by its last two digits.
tip() { echo "2d $1 10"; }
pge() { echo "31 $1 10"; }
pgd() { echo "21 $1 10"; }
fup() { echo "3d $1 10"; }
start() { echo "$PSB $MODE64 $(fup "$1") $PSBEND"; }

# trace CODE PACKETS [IMPORT-FLAG...]: the code is loaded at 0x1000.
trace() {
	bytes "$1" >code
	bytes "$2" >trace.pt
	ptk-import --force -o t.ptk --pt trace.pt --raw code:0x1000 "${@:3}"
}

summary() {
	ptk-decode "$@" t.ptk 2>/dev/null | awk -F'\t' '
		$1 == "gap" { printf "%sgap:%s", gap, $6; gap = " " }
		$1 == "branch" {
			printf "%s%s:%s>%s%s", gap, $6, substr($7, 5), substr($9, 5), /=off/ ? "." : ""
			gap = " "
		}'
}

# flow EXPECTED: by both engines. A dot marks where tracing stops.
flow() {
	equal "$(summary)" "$1"
	equal "$(summary --reference)" "$1"
}

@test "a compressed return goes back to its call; a call to the next instruction is none" {
	# call 07; syscall; call 0c; ret
	trace 'e8 02 00 00 00 0f 05 e8 00 00 00 00 c3' "$(start 00) 06 $PGD"
	flow 'enter:>00 call:00>07 call:07>0c ret:0c>05 syscall:05>.'
}

@test "a return that is not compressed still pops, as the SDM says" {
	# call 07; syscall; call 0d; nop; ret; ret
	trace 'e8 02 00 00 00 0f 05 e8 01 00 00 00 90 c3 c3' "$(start 00) $(tip 0e) 06 $PGD"
	equal "$(summary)" 'enter:>00 call:00>07 call:07>0d ret:0d>0e ret:0e>05 syscall:05>.'
	contains "$(summary --reference)" gap:desync
}

@test "a deferred TIP belongs before the bits that overtook it" {
	# jnz 02; jmp *%rax; jnz 08; nop; nop; syscall
	trace '75 00 ff e0 75 02 90 90 0f 05' "$(start 00) 0a $(tip 04) $PGD"
	flow 'enter:>00 jmp:02>04 jcc:04>08 syscall:08>.'
}

@test "a long TNT holds 47 outcomes" {
	trace '75 fe 0f 05' "$(start 00) 02 a3 fe ff ff ff ff ff $PGD"
	equal "$(summary | grep -o 'jcc:00>00' | wc -l)" 46
}

@test "an interrupt's ip has not completed, and a transaction's abort says so" {
	trace '90 90 90 0f 05' \
		"$(start 00) $(fup 01) $PGD $(pge 01) 99 21 $(fup 01) 99 22 $(fup 02) $(tip 03) $PGD"
	flow 'enter:>00 int:01>. enter:>01 abort:02>03 syscall:03>.'
	equal "$(ptk-decode --insns t.ptk | records insn 7 | xargs)" '0x1000 0x1001 0x1003'
}

@test "32-bit code is decoded as such" {
	# In 32-bit code 48 is an instruction; in 64-bit code, a prefix.
	trace '48 90 0f 34' "$PSB 99 02 $(fup 00) $PSBEND $PGD"
	equal "$(ptk-decode --insns t.ptk | records insn 6,11,12)" \
		"$(row dec bytes=48 'asm=dec eax' && row nop bytes=90 asm=nop &&
			row sysenter bytes=0f34 asm=sysenter)"
}

@test "every way out of a filter is found, with and without an IP" {
	# jnz 20; call 20; jmp 20; ret; jmp *%rax
	local code='75 1e e8 19 00 00 00 eb 17 c3 ff e0' exit
	for exit in "$PGD" "$(pgd 20)"; do
		trace "$code" "$(start 00) $exit $(pge 02) $exit $(pge 07) $exit" --filter 0x1000-0x1010
		flow 'enter:>00 jcc:00>20. enter:>02 call:02>20. enter:>07 jmp:07>20.'
	done
	trace "$code" "$(start 09) $PGD $(pge 09) $(pgd 20) $(pge 0a) $(pgd 30)" --filter 0x1000-0x1010
	flow 'enter:>09 ret:09>. enter:>09 ret:09>20. enter:>0a jmp:0a>30.'
}

@test "an overflow is a gap with status 0, and one summary" {
	trace '75 00 90 0f 05' "$(start 00) 06 $OVF $(fup 03) $PGD"
	flow 'enter:>00 jcc:00>02 gap:overflow enter:>03 syscall:03>.'
	run -0 --separate-stderr ptk-decode t.ptk
	# shellcheck disable=SC2154 # run sets it
	equal "$stderr" "ptk-decode: t.ptk: the recording has gaps (1 overflow), shown as 'gap' lines"
}

@test "errata: a false FUP in a PSB, an OVF inside a CYC, no FUP after an OVF" {
	trace '90 0f 05' "$(start 00) $(pge 01) $PGD" --cpu 6/61
	flow 'enter:>01 syscall:01>.'
	trace '90 0f 05' "$(start 00) 07 $OVF $(fup 01) $PGD" --cpu 6/94
	flow 'enter:>00 gap:overflow enter:>01 syscall:01>.'
	trace '90 0f 05' "$(start 00) $OVF $(tip 01) $PGD" --cpu 6/94
	flow 'enter:>00 gap:overflow enter:>01 syscall:01>.'
}

@test "after an error comes a gap, and decoding goes on from the next PSB" {
	trace 'ff e0 0f 05' "$(start 00) $(tip 80) 06 $(start 02) $PGD"
	flow 'enter:>00 jmp:00>80 gap:no-code enter:>02 syscall:02>.'
	trace '75 00 0f 05' "$(start 00) $(tip 02) $(start 02) $PGD"
	flow 'enter:>00 gap:desync enter:>02 syscall:02>.'
}

@test "a loop that needs no packets cannot hang the decoder" {
	for code in 'eb fe' 'e8 fb ff ff ff' '90 eb 00 eb fb'; do
		trace "$code" "$(start 00) 06 $(tip 00)"
		contains "$(summary)" gap:desync
		equal "$(summary)" "$(summary --reference)"
	done
}

@test "nothing is written past the last thing that the trace proves" {
	trace '75 00 eb 00 90 0f 05' "$(start 00) 06"
	flow 'enter:>00 jcc:00>02'
}

@test "flow before the first PSB is reported, and mere timing is not" {
	trace '0f 05' "06 0a $(start 00) $PGD"
	flow 'gap:desync enter:>00 syscall:00>.'
	trace '0f 05' "53 59 c1 00 $(start 00) $PGD"
	flow 'enter:>00 syscall:00>.'
}

@test "event tracing and FRED's return, which libipt 2.0 does not know" {
	# nop; syscall; eretu
	trace '90 0f 05 f3 0f 01 ca' \
		"$(start 00) 02 13 81 20 $(fup 01) $(tip 03) 02 13 82 00 $(fup 03) $(tip 01) $PGD"
	equal "$(summary)" 'enter:>00 int:01>03 iret:03>01 syscall:01>.'
}

@test "time follows TSC, TMA, MTC and CYC" {
	# At 1 GHz: TSC 1000; crystal 0x12 with 3 fast ticks; 10 TSC ticks a crystal
	# tick and an MTC every 4, so that period began at 1000 - 3 - 2 * 10 = 977.
	# MTC 6 is two periods on: 1057. Then 8 cycles at half speed: 1073.
	trace '75 00 75 00 75 00 0f 05' \
		"$PSB 19 e8 03 00 00 00 00 00 02 73 12 00 00 03 00 02 03 0a 00 $MODE64 $(fup 00) $PSBEND
		06 59 06 06 43 06 $PGD" --tsc-hz 1000000000 --ctc-ratio 10:1 --mtc-period 2 --nominal-ratio 20
	equal "$(ptk-decode t.ptk | records branch 2 | xargs)" \
		'0.000001000 0.000001000 0.000001057 0.000001073 0.000001073'
}

@test "--packets lists each packet with its offset and payload" {
	trace '90' "$(start 00) 0a 02 12 78 56 34 12 $PGD"
	equal "$(ptk-decode --packets t.ptk | records packet 6,11- | tr '\t\n' ' ;')" \
		"$(printf '%s;' 'psb offset=0x0' 'mode.exec offset=0x10 bits=64' \
			'fup offset=0x12 ip=0x1000' 'psbend offset=0x15' 'tnt offset=0x17 taken=01' \
			'ptw offset=0x18 payload=0x12345678' 'tip.pgd offset=0x1e ip=-')"
}

@test "a real trace splits into packets from end to end" {
	need_shared recordings/hello.pt
	ptk-import -o t.ptk --pt "$SHARED/recordings/hello.pt" --cpu 6/85/7 2>/dev/null
	run -0 ptk-decode --packets t.ptk
	lacks "$output" gap
	equal "$(records packet 6 <<<"$output" | grep -c tip.pge)" 30
}
