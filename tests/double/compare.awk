# Reads what perf asked of the kernel, then what ptk-capture asked, both in the
# words of "perf record -vv". Prints "ROLE FIELD PERF'S OURS" where they differ.

function get(field) { return field in attr ? attr[field] : 0 }

function role() {
	if (get("type") == 42) return "pt"
	if (get("type") != 1 || get("config") != "0x9") return "sample"
	return get("mmap2") ? "sideband" : get("context_switch") ? "switches" : "patches"
}

function note(who, field, value) {
	seen[side, who, field] = value
	fields[who, field] = 1
}

FNR == 1 { side++ }

/^perf_event_attr:/ { split("", attr) }

/^  [a-z{]/ {
	field = $1 == "{" ? $2 ~ /^bp_addr/ ? "config1" : "sample_period" : $1
	if (field != "sample_type" && field != "read_format")
		attr[field] = $NF
	else
		for (i = split($NF, bits, "|"); i; i--)
			attr[field "." bits[i]] = 1
}

/^sys_perf_event_open/ {
	who = roles[side, $NF] = role()
	has[side, who] = 1
	for (field in attr)
		note(who, field, attr[field])
	note(who, "target", ($3 < 0 ? "machine" : "task") "/" ($5 < 0 ? "any" : "cpu"))
	note(who, "group", $7 < 0 ? 0 : roles[side, $7])
}

/^STUB fd/ {
	who = roles[side, $3]
	if ($4 == "mmap")
		note(who, $8 ? "aux" : "ring", $6 $9)
	else if ($4 == "SET_OUTPUT")
		note(who, "output", roles[side, $5])
	else if ($4 == "SET_FILTER")
		note(who, "filter", $0 ~ /@/ ? "file" : "address")
	else if ($4 == "ENABLE")
		note(who, "enable", 1)
}

END {
	for (key in fields) {
		split(key, part, SUBSEP)
		who = part[1]
		theirs = (1 SUBSEP key) in seen ? seen[1, key] : 0
		ours = (2 SUBSEP key) in seen ? seen[2, key] : 0
		if (!has[1, who] || !has[2, who]) {
			if (part[2] == "target")
				print who, "event", has[1, who] + 0, has[2, who] + 0
		} else if (theirs != ours) {
			print who, part[2], theirs, ours
		}
	}
}
