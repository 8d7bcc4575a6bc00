# usage: awk -f compare.awk EXPECTED ACTUAL
#
# Compares two transcripts of tests/released/run. Each expected line must be
# there, in order. More is allowed only where a script would survive it:
#
#   lines    notes, tags, and records whose kind or what the release lacks
#   --tsv    columns at the end, and rows whose table or key the release lacks
#   --to     nothing
#   others   lines; these are tables for people, so blanks do not count either

BEGIN {
	FS = "\t"
	whats["branch"] = "^(call|ret|jmp|jcc|syscall|sysret|int|iret|abort|enter|-)$"
	whats["task"] = "^(fork|exec|name|exit)$"
	whats["mark"] = "^(mark|snapshot)$"
	whats["entry"] = "^(callback|return|resume|nonlocal|unknown)$"
	whats["gap"] = whats["insn"] = whats["sample"] = whats["counter"] = whats["packet"] = ""
}

FNR == 1 { side++; cases = 0 }
/^\$ / { command[++cases] = $0; next }
/^\? [0-9 ]+$/ { status[side, cases] = $0; next }
cases && !((side, cases) in status) { text[side, cases, ++count[side, cases]] = $0 }

function squeezed(line) {
	gsub(/[ \t]+/, " ", line)
	sub(/^ /, "", line)
	return line
}

# What a row of a TSV table is about: its table, and for ptk-info its key.
function subject(line,    field) {
	split(line, field)
	return field[1] ~ /^(file|fact)$/ ? field[1] FS field[2] : field[1]
}

function same(form, want, got,    field, n, i, columns) {
	if (form == "people")
		return squeezed(want) == squeezed(got)
	if (form == "tsv")
		return index(got FS, want FS) == 1
	if (form == "exact" || want ~ /^#/)
		return want == got
	n = split(want, field)
	for (i = 1; i <= n; i++)
		if (i <= 10)
			columns = columns field[i] FS
		else if (!index(got FS, FS field[i] FS))
			return 0
	return index(got FS, columns) == 1
}

function may_be_added(form, line,    field) {
	split(line, field)
	if (form == "lines" && line ~ /^#/)
		return field[1] != "#ptk" && field[1] != "#end"
	if (form == "lines")
		return !(field[1] in whats) || field[6] !~ whats[field[1]]
	if (form == "tsv")
		return line ~ /^#/ || (keyed && !(subject(line) in subjects))
	return form == "people"
}

function report(c, what) {
	print command[c] "\n" what
	failed = 1
}

function compare(c,    form, at, i, got) {
	if (status[1, c] != status[2, c])
		return report(c, "expected status " status[1, c] "\n     got status " status[2, c])
	form = text[1, c, 1] ~ /^#ptk/ ? "lines" : command[c] ~ /--tsv/ ? "tsv" : \
		command[c] ~ /--to/ || !count[1, c] ? "exact" : "people"
	keyed = text[1, c, 1] ~ /^(#table|file)\t/
	split("", subjects)
	for (i = 1; i <= count[1, c]; i++)
		subjects[subject(text[1, c, i])]
	at = 1
	for (i = 1; i <= count[2, c]; i++) {
		got = text[2, c, i]
		if (at <= count[1, c] && same(form, text[1, c, at], got))
			at++
		else if (!may_be_added(form, got))
			return report(c, "expected: " text[1, c, at] "\n     got: " got)
	}
	if (at <= count[1, c])
		report(c, " missing: " text[1, c, at])
}

END {
	for (c = 1; c in command; c++)
		compare(c)
	exit failed || c == 1
}
