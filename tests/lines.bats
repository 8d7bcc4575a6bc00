#!/usr/bin/env bats
# The line format's reader and writer, and the samples of its specification.
# shellcheck disable=SC2094 # cmp only reads

load common

SAMPLES=$SOURCE/formats/lines

driver() {
	"$BUILD/tests/unit/lines" "$@"
}

# Seeded records that repeat, with every length of head and tail, and with
# tails that differ in one byte, or only in their kind or pid.
repetitive() {
	awk -v count="$1" 'BEGIN {
		srand(7)
		split("branch sample insn a-long-kind", kinds)
		pad = sprintf("%1100s", "")
		gsub(/ /, "x", pad)
		for (i = 0; i < count; i++) {
			if (i == 0 || rand() < 0.2)
				head = sprintf("%s\t%d.%09d\t%s\t%d\t%0" int(1 + rand() ^ 8 * 40) "d",
					kinds[1 + int(rand() ^ 3 * 4)], 1 + rand() * 20, rand() * 1e9,
					rand() < 0.5 ? "-" : 3, 9 + rand() * 2, rand() * 1000)
			n = int(rand() ^ 4 * 3000)
			size = n % 50 ? (n + 30) % 130 : (n + 30) % 1100
			what = substr(pad, 1, (n * 7) % (size + 1)) (n % 3) substr(pad, 1, size - (n * 7) % (size + 1))
			printf "%s\t%s\t-\t%s\t-\t-%s\n", head, what, n % 2 ? "-" : rand() < 0.1 ? "m+0xA" : "m+0xa",
				rand() < 0.1 ? "\r" : ""
			if (rand() < 0.01)
				print rand() < 0.5 ? "" : "#note"
		}
	}'
}

@test "every scanner finds what a byte-by-byte search finds" {
	run -0 driver scanners
	contains "$output" 'portable agrees'
	if grep -qw avx2 /proc/cpuinfo; then contains "$output" 'avx2 agrees'; fi
}

@test "the samples in a writer's own form are copied unchanged" {
	for name in plain every-kind calls odd-names future; do
		driver copy <"$SAMPLES/valid/$name.txt" | cmp - "$SAMPLES/valid/$name.txt"
	done
}

@test "the samples that people have handled mean the same as plain.txt" {
	for name in windows blank-lines upper-case no-final-newline joined; do
		driver copy <"$SAMPLES/valid/$name.txt" | cmp - "$SAMPLES/valid/plain.txt"
	done
	driver copy <"$SAMPLES/valid/no-notes.txt" | cmp - <(grep -v '^#module' "$SAMPLES/valid/plain.txt")
}

@test "each invalid sample is refused, with its line and its cause" {
	equal "$(cut -f1 "$SAMPLES/causes.tsv" | sort)" "$(ls "$SAMPLES/invalid")"
	while IFS=$'\t' read -r name cause; do
		run -1 --separate-stderr driver copy <"$SAMPLES/invalid/$name"
		# shellcheck disable=SC2154 # run sets it
		contains "$stderr" "standard input: $cause"
		equal "$output" $'#ptk\t1\n#end\t1'
	done <"$SAMPLES/causes.tsv"
}

@test "times and ids are read exactly, up to their limits" {
	head_of() { row mark "$@" x - - - - | driver parse | cut -f2-5 | tr '\t' ' '; }
	equal "$(head_of 5 0 - 2147483647)" '5.000000000 0 - 2147483647'
	equal "$(head_of 5.25 007 1 1)" '5.250000000 7 1 1'
	equal "$(head_of 18446744073.709551615 - - -)" '18446744073.709551615 - - -'
	for time in 18446744073.709551616 99999999999999999999999 1e3 .5 -1 ''; do
		run -1 head_of "$time" - - -
		contains "$output" 'column 2 (time)'
	done
}

@test "any bytes are written so that they can be read back" {
	driver put $'a\tb\nc\\d\e;! é\xff' >out
	text='a\tb\nc\\d\x1b;! é\xff'
	equal "$(cat out)" "$(
		row '#info' key "$text"
		row mark 81.000412337 0 - 7 "$text" 0x1 \
			'a\tb\nc\\d\x1b\x3b\x21 é\xff!a\tb\nc\\d\x1b\x3b! é\xff+0x0' - - \
			"text=$text" none=- dec=18446744073709551615 hex=0xabc
	)"
	driver put "$(printf '%b' "$(printf '\\x%02x' {1..255})")" >all
	driver copy <all | sed '1d;$d' | cmp - all
}

@test "a line may be 16 MiB long, and no longer" {
	long() {
		printf 'mark\t-\t-\t-\t-\tm\t-\t-\t-\t-\ttext='
		head -c $(($1 - 28)) /dev/zero | tr '\0' x
		echo
	}
	long $((16 << 20)) >longest
	driver copy <longest | sed '1d;$d' | cmp - longest
	run -1 driver parse < <(long $(((16 << 20) + 1)))
	contains "$output" 'line 1: longer than the limit of 16 MiB'
	run -1 driver parse < <(yes | tr -d '\n')
	contains "$output" 'line 1: longer than the limit of 16 MiB'
	run -1 driver parse </dev/zero
	contains "$output" 'binary data'
}

@test "lines that arrive in pieces are read the same" {
	repetitive 300 >in
	driver parse <in >whole
	dd bs=7 status=none <in | driver cache 1000000 2>/dev/null | cmp - whole
}

@test "a line cache of any size gives what parsing gives" {
	repetitive 60000 >in
	driver parse <in >parsed
	for size in 20000 300000 50000000; do
		driver cache $size <in 2>hits | cmp - parsed
	done
	[ "$(cut -d' ' -f1 hits)" -gt 25000 ]
}

@test "a bad head before a known tail is refused, with the right line number" {
	good=$(sed -n 5p "$SAMPLES/valid/plain.txt")
	{
		for _ in {1..500}; do echo "$good"; done
		echo "${good/700/7o0}"
	} >in
	run -1 --separate-stderr driver cache 1000000 <in
	contains "$stderr" '499 hits'
	contains "$stderr" "line 501: column 4 (pid) is '7o0'"
}

@test "a stream cut at any byte keeps its whole lines, and says that it is cut" {
	plain=$SAMPLES/valid/plain.txt
	for ((size = 6; size < $(wc -c <"$plain") - 1; size += 7)); do
		head -c $size "$plain" >part
		status=0
		driver copy <part >out 2>err || status=$?
		equal "$size: $status $(tail -1 out)" "$size: 3 #end"$'\t3'
		grep -q 'cut short' err
		whole=$(wc -l <part)
		cmp <(head -n "$whole" out) <(head -n "$whole" part)
	done
}

@test "a live filter shows each line before the next arrives" {
	mkfifo in out
	driver copy <in >out 3>&- &
	exec 5>in 6<out
	sed -n 3p "$SAMPLES/valid/plain.txt" >&5
	read -rt 60 _ <&6
	read -rt 60 line <&6
	exec 5>&-
	cat <&6
	wait $!
	contains "$line" 'shop+0x11d0'
}

@test "the specification has every tag that the source writes by name" {
	grep -rhoP '((ptk_tag_\w+|put_(tag\w*|count|word))\([^"()]*"\K\w+(?=")|\\t\K[a-z_]+(?==))' \
		"$SOURCE/libcommon" --include='*.c' --exclude-dir=render | sort -u >tags
	[ "$(wc -l <tags)" -gt 40 ]
	while read -r tag; do
		grep -qF "\`$tag=" "$SOURCE/formats/lines.md" || fail "formats/lines.md lacks $tag="
	done <tags
}

@test "a sorted stream, whose #end comes before its #ptk, is whole" {
	sort "$SAMPLES/valid/plain.txt" | driver copy >out
	sort out | cmp - <(sort "$SAMPLES/valid/plain.txt")
}
