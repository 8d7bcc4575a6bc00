#!/usr/bin/env bats
# No command harms its input or an earlier output before the new file is whole.
load common

WRITERS=(ptk-cut ptk-export ptk-import)

setup_file() {
	common_setup
	export RECORDING=$PWD/recording PERF_DATA=$PWD/perf.data
	ptk-capture --backend software -o recording -- env true 2>/dev/null
	ptk-export -o perf.data recording
	ptk-decode recording | records branch 6,7,9 >branches
}

# fresh COMMAND: an empty directory but for "a", an input for that command.
fresh() {
	rm -rf d && mkdir d
	ORIGINAL=$RECORDING
	[ "$1" != ptk-import ] || ORIGINAL=$PERF_DATA
	cp "$ORIGINAL" d/a
}

is_whole() {
	ptk-decode "$1" | records branch 6,7,9 | cmp - "$BATS_FILE_TMPDIR/branches"
}

listing() {
	(cd d && find . -mindepth 1 -printf '%f\n' | sort | xargs)
}

has_draft() {
	compgen -G 'd/*.part' >/dev/null
}

@test "a file may be converted onto itself, under any spelling" {
	local command output
	for command in "${WRITERS[@]}"; do
		for output in d/a d/./a d/link d/hard; do
			fresh "$command"
			ln -s a d/link
			ln d/a d/hard
			"$command" --force -o $output d/link
			is_whole $output
			is_whole d/a
			[ -L d/link ]
			equal "$(listing) $(stat -Lc %a $output)" 'a hard link 600'
		done
	done
}

@test "a full disk leaves the earlier file as it was, and nothing else" {
	local command flags
	for command in "${WRITERS[@]}"; do
		for flags in '--force -o d/a' '--force -o d/link' '-o d/a' '-o d/new'; do
			fresh "$command"
			ln -s a d/link
			run -1 bash -c "ulimit -f 1; $command $flags d/a"
			contains "$output" 'File too large'
			cmp d/a "$ORIGINAL"
			equal "$(listing)" 'a link'
		done
	done
}

# interrupted SIGNAL OUTPUT: a cut that is stopped while it waits for input.
interrupted() {
	local pid status=0
	rm -f fifo && mkfifo fifo
	env --default-signal ptk-cut --force -o "$2" fifo 3>&- &
	pid=$!
	exec 7>fifo
	head -c 100000 "$RECORDING" >&7
	eventually has_draft
	eventually bash -c '[ -s d/*.part ]'
	kill "-$1" $pid
	wait $pid || status=$?
	exec 7>&-
	equal "$(kill -l $status)" "$1"
}

@test "a signal leaves the earlier file as it was, and nothing else" {
	local signal
	for signal in INT TERM HUP; do
		fresh ptk-cut
		interrupted $signal d/a
		cmp d/a "$ORIGINAL"
		equal "$(listing)" a
	done
}

@test "what came through a pipe before a signal is kept, if nothing is in the way" {
	fresh ptk-cut
	interrupted INT d/new
	equal "$(listing)" 'a new'
	run -3 ptk-info --tsv d/new
	contains "$output" "$(row file state truncated)"
}

@test "a forced capture keeps the earlier file until its own is whole" {
	fresh ptk-cut
	ln -s a d/link
	run -125 bash -c 'ulimit -f 40; ptk-capture --backend software --force -o d/link -- true'
	contains "$output" 'since the new one is not whole'
	cmp d/a.old "$ORIGINAL"
	rm d/a.old
	ptk-capture --backend software --force -o d/link -- true
	equal "$(listing)" 'a link'
	ptk-info --verify d/a >/dev/null
}

@test "a capture's output may not be its program" {
	cp "$(type -P true)" app
	ln -s app link
	run -125 ptk-capture --backend software --force -o link -- ./app
	contains "$output" 'link: is the program to run'
	cmp app "$(type -P true)"
}

@test "standard output may not be the input" {
	local command
	ptk-decode --calls "$RECORDING" >lines
	cp lines before
	for command in ptk-symbolize ptk-filter-callchain ptk-stat; do
		run -1 bash -c "$command lines >>lines"
		contains "$output" 'lines is also the output'
		run -1 bash -c "$command <lines 1<>lines"
		cmp lines before
	done
	for command in "${WRITERS[@]}"; do
		fresh "$command"
		run -1 bash -c "$command -o - d/a 1<>d/a"
		cmp d/a "$ORIGINAL"
	done
	run -1 bash -c 'ptk-symbolize lines >lines'
	contains "$output" 'the shell has emptied it'
}

@test "a file is the same whichever standard descriptors are closed" {
	local command closed
	for command in 'ptk-cut --redact' ptk-export ptk-import; do
		fresh "$command"
		$command -o d/open d/a
		for closed in '<&-' '>&-' '2>&-' '<&- >&- 2>&-'; do
			# The earlier file makes each of them print a message.
			echo earlier >d/closed
			bash -c "$command -o d/closed d/a $closed"
			cmp d/closed d/open
		done
		bash -c "$command -o d/closed <d/a 2>&-"
		is_whole d/closed
	done
}

@test "a closed standard input or output that is needed is an error" {
	local command
	ptk-decode --calls "$RECORDING" >lines
	for command in ptk-{decode,info,symbolize,stat,filter-callchain} 'ptk-render --to dot' \
		ptk-{cut,export,import}' -o out'; do
		run -1 bash -c "$command <&-"
		contains "$output" 'standard input is closed'
	done
	for command in ptk-{decode,info}" $RECORDING" ptk-{symbolize,stat}' lines' \
		ptk-{cut,export}" -o - $RECORDING"; do
		run -1 bash -c "$command >&-"
		contains "$output" 'Bad file descriptor'
	done
	[ ! -e out ]
}
