# shellcheck shell=bash
# Helpers that spell out PEBS records by the byte offsets of Intel's manual.

# spell SIZE OFFSET=VALUE...: hex for that many bytes, zero but for those
# 64-bit words.
spell() (
	trap - DEBUG # bats traces every command, which is slow
	local size=$1 pair offset
	local -A words=()
	shift
	for pair; do
		words[$((${pair%%=*}))]=${pair#*=}
	done
	for ((offset = 0; offset < size; offset += 8)); do
		le 8 "${words[$offset]:-0}"
	done
)

# Each register of a fixed format holds its own offset, plus 0x1000.
fixed_registers() {
	local offset
	for ((offset = 0; offset < 0x90; offset += 8)); do
		echo "$offset=$((0x1000 + offset))"
	done
}

# pebs OPTION...: imports the hex on stdin, and prints its decoded samples.
pebs() {
	bytes >in.pebs
	ptk-import -o - --pebs in.pebs "$@" | ptk-decode | records sample
}

# tags KEY...: for each line on stdin, those tags' values, or "-".
tags() {
	awk -F'\t' -v keys="$*" '{
		split("", tag)
		for (i = 11; i <= NF; i++)
			tag[substr($i, 1, index($i, "=") - 1)] = substr($i, index($i, "=") + 1)
		n = split(keys, key, " ")
		for (i = 1; i <= n; i++)
			printf "%s%s", key[i] in tag ? tag[key[i]] : "-", i < n ? " " : "\n"
	}'
}

# columns LIST: those columns, with spaces between.
columns() {
	cut -f "$1" | tr '\t' ' '
}

# each TEXT...: one a line.
each() {
	printf '%s\n' "$@"
}
