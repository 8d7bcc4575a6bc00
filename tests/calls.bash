# shellcheck shell=bash
# Judges of calls and stacks. They work on ./app and its trace t.ptk, and look
# only at the functions own_*, main and probe.

load capture

OWN='^(own_[a-z]*|main|probe)$'
export GOMAXPROCS=1 GODEBUG=asyncpreemptoff=1 CGO_ENABLED=0

# Of each line of places or names joined by ";", our functions.
own_frames() {
	awk -v own="$OWN" '{
		cut = sub(/^cut /, ""); n = split($0, frame, ";"); out = ""
		for (i = 1; i <= n; i++) {
			name = frame[i]
			if (name ~ /^runtime[.]|!runtime[.]/) continue
			sub(/^.*!/, "", name); sub(/^main[.]/, "", name); sub(/([.[]cold]?)?([+]0x.*)?$/, "", name)
			if (name ~ own) out = out name ";"
		}
		print (cut ? "cut " : "") out
	}'
}

# gdb_stacks [ARGUMENT...]: at each call of probe, innermost first.
gdb_stacks() {
	local probe=probe
	! nm app | grep -w main.probe >/dev/null || probe="'main.probe'"
	printf '%s\n' 'set confirm off' 'set print frame-arguments none' 'handle SIGUSR1 SIGURG nostop noprint pass' \
		"break *$probe" commands silent backtrace 'echo end\n' continue end run >commands
	gdb -q -nx -batch -iex 'set debuginfod enabled off' -iex 'set auto-load off' -x commands --args ./app "$@" 2>&1 |
		awk '/^#/ { stack = stack ($2 ~ /^0x/ ? $4 : $2) ";" } /^end$/ { print stack; stack = "" }' | own_frames
}

# The same from the decoder. One that stops short starts with "cut ".
traced_stacks() {
	ptk-decode --profile 1 --within '[!.]probe$' t.ptk | ptk-symbolize | awk -F'\t' '$8 ~ /probe[+]0x0$/ {
		for (i = 11; $i !~ /^chain=/; i++);
		print ($NF ~ /^cut=/ ? "cut " : "") substr($i, 7)
	}' | own_frames
}

# same_stacks_as_gdb MOST_CUT [ARGUMENT...]: each stack is gdb's, but for so many
# that say that they are cut and are the start of gdb's. ptk-render, from
# branches and from spans, shows no other.
same_stacks_as_gdb() {
	local view
	gdb_stacks "${@:2}" >wanted
	traced_stacks >got
	[ -s wanted ]
	equal "$(wc -l <got)" "$(wc -l <wanted)"
	paste wanted got | awk -F'\t' -v most="$1" '
		{ cut = sub(/^cut /, "", $2) }
		$1 != $2 && (!cut || index($1, $2) != 1 || ++short > most) { print "call " NR ": " $0; bad = 1 }
		END { exit bad }'
	for view in --calls --spans; do
		ptk-decode "$view" t.ptk | ptk-symbolize --no-demangle | ptk-render --to folded 2>/dev/null |
			sed -n 's/probe [0-9]*$/probe/p' |
			awk -F';' '{ for (i = NF; i; i--) printf "%s;", $i; print "" }' | own_frames >drawn
		[ -s drawn ]
		awk 'NR == FNR { all = all "\n" $0; next } !index(all, "\n" $0) { print "drawn: " $0; bad = 1 }
			END { exit bad }' wanted drawn
	done
}

# tag KEY: that tag's value on each line.
tag() {
	awk -F'\t' -v key="$1=" '{ for (i = 11; i <= NF; i++) if (index($i, key) == 1) print substr($i, length(key) + 1) }'
}

# spans RE [FLAG...]: of the functions that match, with names.
spans() {
	ptk-decode --spans --function "$1" "${@:2}" t.ptk | ptk-symbolize | records span
}

# "FUNCTION CALLS SELF" for each of our functions.
span_totals() {
	spans '[!.]own_' >all-spans
	paste <(cut -f10 all-spans | own_frames) <(tag self <all-spans) |
		awk '{ calls[$1]++; self[$1] += $2 } END { for (f in calls) print f, calls[f], self[f] }' | tr -d ';' | sort
}

# same_counts_as_program FILE: it has lines of "FUNCTION CALLS".
same_counts_as_program() {
	grep '^own_' "$1" | sort >wanted
	[ -s wanted ]
	span_totals | join -o 2.1,2.2 wanted - | diff wanted -
}

# same_self_as_callgrind RE: the instructions of each function that matches.
same_self_as_callgrind() {
	valgrind -q --tool=callgrind --callgrind-out-file=costs --compress-strings=no --compress-pos=no \
		--skip-plt=no --separate-recs=1 ./app >/dev/null 2>&1
	awk -v re="$1" '/^fn=/ { name = substr($0, 4); sub(/^main[.]/, "", name); sub(/[.]cold$/, "", name) }
		/^calls=/ { getline; next }
		/^[0-9]/ && name ~ re { self[name] += $2 }
		END { for (f in self) print f, self[f] }' costs | sort >wanted
	[ -s wanted ]
	span_totals | awk -v re="$1" '$1 ~ re { print $1, $3 }' | diff wanted -
}
