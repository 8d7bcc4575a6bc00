# shellcheck shell=bash
# Helpers for ptk-symbolize's tests, which ask it about files by hand.

# sample_program OUTPUT [FLAG...]
sample_program() {
	compile "$1" symbols.c "$TESTS/programs/symbols-twin.c" "${@:2}"
}

# built_with LIBRARY: skips the test unless configure found it. In CI it fails.
built_with() {
	grep -q "define HAVE_$1 " "$BUILD/config.h" && return
	[ -z "${CI:-}" ] || fail "built without $1"
	skip "built without $1"
}

# mini_debug FILE OUTPUT: strips a file, and adds its local functions as
# MiniDebugInfo, as Fedora does.
mini_debug() {
	comm -13 <(nm -DP --defined-only "$1" | cut -d' ' -f1 | sort) \
		<(nm -P --defined-only "$1" | awk '$2 ~ /^[TtWi]$/ { print $1 }' | sort) >kept
	objcopy --only-keep-debug "$1" inner
	objcopy -S --keep-symbols=kept inner
	xz -f inner
	objcopy -S --add-section .gnu_debugdata=inner.xz "$1" "$2"
}

build_id() {
	readelf -n "$1" | awk '/Build ID/ { print $3 }'
}

# module_line FILE [NAME]: by default the module is called m.
module_line() {
	row '#module' "${2:-m}" "$(build_id "$1")" "$(realpath "$1")"
}

# offsets FILE: turns the hex addresses on stdin into file offsets.
offsets() {
	gawk 'FILENAME == ARGV[1] {
		if ($1 == "LOAD") {
			offset[++n] = strtonum($2)
			address[n] = strtonum($3)
			size[n] = strtonum($6)
		}
		next
	}
	{
		a = strtonum("0x" $1)
		for (i = 1; i <= n; i++)
			if (a >= address[i] && a < address[i] + size[i])
				printf "%x\n", a - address[i] + offset[i]
	}' <(readelf -lW "$1" 2>/dev/null) -
}

# offset_of FILE SYMBOL [MORE]: as nm has it, for each symbol of that name.
offset_of() {
	nm -n "$1" | gawk -v name="$2" -v more="${3:-0}" \
		'$3 == name { printf "%x\n", strtonum("0x" $1) + more }' | offsets "$1"
}

# samples FILE: a sample at each of the offsets on stdin.
samples() {
	module_line "$1"
	awk '{ printf "sample\t-\t-\t1\t1\tx\t-\tm+0x%s\t-\t-\tchain=m+0x%s\n", $1, $1 }'
}

# names FILE [OPTION...]: the places of the offsets on stdin, without "m!".
names() {
	samples "$1" | ptk-symbolize "${@:2}" | records sample 8 | sed 's/^m!//'
}

# name_of FILE SYMBOL [MORE]
name_of() {
	offset_of "$@" | names "$1"
}

# instructions FILE: the address of each one in .text.
instructions() {
	objdump -d -j .text --no-show-raw-insn "$1" | sed -n 's/^ *\([0-9a-f]*\):\t.*/\1/p'
}
