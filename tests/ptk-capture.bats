#!/usr/bin/env bats
# ptk-capture's command line, its output, and what the command gets to see.
# shellcheck disable=SC2016,SC2154 # inner shells expand; run sets variables

load capture

setup_file() {
	common_setup
	compile_life
}

# unchanged COMMAND...: prints the same with and without the tracer, as the
# first program and after an exec.
unchanged() {
	local clean=(env -i "PATH=$PATH" "XDG_RUNTIME_DIR=$XDG_RUNTIME_DIR" "${variables[@]}")
	"${clean[@]}" "$@" >native
	"${clean[@]}" "${CAPTURE[@]}" "$@" | diff native -
	"${clean[@]}" "${CAPTURE[@]}" env "$@" | diff native -
}

@test "--help has an example, and --version works" {
	run -0 ptk-capture --help
	contains "$output" 'ptk-decode t.ptk'
	run -0 ptk-capture --version
	contains "$output" 'ptk-capture (ptkit)'
}

@test "the manual has every option" {
	for option in $(ptk-capture --help | grep -oE -- '^ +(-., )?--[a-z-]+' | sed 's/.*--//'); do
		grep -q -- "\(Fl\|,\) -$option\b" "$SOURCE/man/ptk-capture.1" || fail "--$option"
	done
}

@test "wrong usage is status 2, with the cause, and writes nothing" {
	while IFS='|' read -r args cause; do
		# shellcheck disable=SC2086 # several words
		run -2 ptk-capture $args
		contains "$output" "$cause"
	done <<-'END'
		|give a command, -p PID or -a
		-p 1 true|-p or a command
		-p 1 -a|-p or -a
		-F 99 true|-F needs --sample
		--sample cycles -F 9 -c 9 true|-F or -c
		--sample cycles --only x true|--only needs --flow
		--count --trigger f true|--trigger needs --flow
		--sample cycles --stack-size 4K true|--stack-size needs --chain dwarf
		--interval 1s true|--interval needs --count
		--only x: true|MODULE[:SYMBOL]
		--trigger a --trigger b true|once
		--backend qemu true|auto, hardware or software
		--buffer 1 true|--buffer takes a size
	END
	[ ! -e trace.ptk ]
}

@test "what the software back end cannot do is refused with the reason" {
	while IFS='|' read -r args cause; do
		# shellcheck disable=SC2086 # several words
		run -125 capture $args
		contains "$output" "$cause"
	done <<-END
		--flow --sample cpu-clock true|would measure the tracer
		--flow --count true|would measure the tracer
		-p $$|cannot attach
		-a true|cannot attach
		--kernel true|only user mode
	END
	cp "$BATS_FILE_TMPDIR/life" privileged
	chmod u+s privileged
	run -125 capture ./privileged
	contains "$output" set-user-ID
	printf '\177ELF\1\1\1\0\0\0\0\0\0\0\0\0\2\0\3\0' >i386
	chmod +x i386
	run -125 capture ./i386
	contains "$output" 'only x86-64'
	[ ! -e t.ptk ]
}

@test "one line on stderr says that the software back end is in use, and why" {
	[ ! -e /sys/bus/event_source/devices/intel_pt ] || skip "this machine has Intel PT"
	run -0 --separate-stderr ptk-capture true
	equal "${#stderr_lines[@]}" 1
	[[ $stderr == 'ptk-capture: using the software back end'*': '?* ]]
	contains "$(ptk-info --tsv trace.ptk)" "$(row backend software)"
}

@test "a command that cannot run is 126 or 127" {
	run -127 capture no-such-command
	contains "$output" 'no-such-command: command not found'
	touch data
	run -126 capture ./data
	contains "$output" 'Permission denied'
	run -126 capture "$PWD"
	[ ! -e t.ptk ]
	printf '#!/no/such/shell\n' >script
	chmod +x script
	run -126 capture ./script
	contains "$output" 'bad interpreter'
}

@test "streams and the exit status pass through" {
	run -42 --separate-stderr capture sh -c 'cat; echo to-stderr >&2; exit 42' <<<to-stdout
	equal "$output" to-stdout
	equal "${stderr_lines[*]:1}" to-stderr
	run -143 capture sh -c 'kill $$'
}

@test "arguments pass through, the first one too" {
	unchanged life echo '' 'two words' --help $'new\nline'
	unchanged life exec_as "$BATS_FILE_TMPDIR/life" -short echo
	unchanged life exec_as "$BATS_FILE_TMPDIR/life" "$(printf '%0500d' 1)" echo
}

@test "the environment passes through" {
	unchanged env
	variables=(VALGRIND_OPTS=--nonsense LD_LIBRARY_PATH=/a::/b)
	sanitized || variables+=("LD_PRELOAD=$BATS_FILE_TMPDIR/one.so")
	unchanged env
}

@test "descriptors, their limit and signal dispositions pass through" {
	unchanged life descriptors 7</dev/null <&-
	(ulimit -Sn 200 && unchanged sh -c 'ulimit -n; ulimit -Sn 99; sh -c "ulimit -n"')
	unchanged life dispositions
	local odd=(env '--ignore-signal=CHLD,HUP,PIPE' '--block-signal=USR2,TERM')
	"${odd[@]}" life dispositions >native
	"${odd[@]}" "${CAPTURE[@]}" life dispositions | diff native -
}

@test "with -o - the trace goes to stdout, and the command's output to stderr" {
	ptk-capture --backend software -o - sh -c 'echo hello; life count 3' 2>stderr |
		tee t.ptk | ptk-decode | ptk-symbolize >lines
	equal "$(tail -1 stderr)" hello
	equal "$(calls work)" 3
	ptk-info --verify t.ptk
	capture -o /dev/stdout echo hello | ptk-info --verify
}

@test "a closed pipe ends the capture and the command quietly" {
	run -125 bash -o pipefail -c \
		'ptk-capture --backend software -o - life spin 2>stderr | head -c 1000 >/dev/null'
	equal "$(grep -v -e '^ready' -e 'software back end' stderr)" ''
}

@test "an old file is kept, unless --force is given" {
	echo precious >trace.ptk
	run -0 ptk-capture --backend software true
	equal "$(cat trace.ptk.old)" precious
	ptk-capture --backend software --force true
	equal "$(echo trace.*)" 'trace.ptk trace.ptk.old'
}

@test "an output that cannot be written is 125, before the command runs" {
	run -125 capture -o missing/t.ptk touch ran
	contains "$output" 'missing/t.ptk'
	run -125 capture -o /dev/full touch ran
	contains "$output" 'No space left'
	[ ! -e ran ]
}

@test "when the disk fills, the command runs on and what was written reads" {
	capture --timing fine life count 1
	blocks=$(($(wc -c <t.ptk) / 1024 + 100))
	run -125 bash -c 'ulimit -f "$1"; shift; "$@"' - "$blocks" \
		"${CAPTURE[@]}" --timing fine life rounds 100000
	contains "$output" 't.ptk: '
	contains "$output" 'File too large'
	run -3 ptk-decode --edges t.ptk
	contains "$output" 'life+0x'
}

@test "an interrupt reaches the command, and leaves a whole file" {
	start life serve
	ask
	kill -INT "$capturer"
	read -r -u "$from" || true
	finish 130
	ptk-info --verify t.ptk
	decode
	equal "$(calls work)" 1
}

@test "at a terminal: Ctrl-C, and a closing line with the next command" {
	need script
	mkfifo keys
	SHELL=/bin/sh env --default-signal=INT \
		script -qefc "exec ${CAPTURE[*]} life spin" screen <keys >/dev/null 3>&- &
	capturer=$!
	exec {to}>keys
	eventually grep -qs ^ready screen
	printf '\003' >&"$to"
	finish 130
	grep -E 'wrote [0-9.]+ .B, nothing lost; next: ptk-report t.ptk' screen
	ptk-info --verify t.ptk
}

@test "--embed none stores identities, and the files on disk supply the rest" {
	capture --embed none life count 3
	[ "$(wc -c <t.ptk)" -lt 100000 ]
	decode
	equal "$(calls work)" 3
}

@test "an installed copy finds its tracer, wherever it is moved" {
	make -s -C "$BUILD" install-pkglibexecSCRIPTS DESTDIR="$PWD/staged" >/dev/null
	prefix=$(sed -n 's/^prefix = //p' "$BUILD/Makefile")
	install -D "$BUILD/cmd/ptk-capture" "staged$prefix/bin/ptk-capture"
	mv "staged$prefix" 'moved here'
	ln -s 'moved here/bin/ptk-capture' link
	./link --backend software -o t.ptk sh -c 'grep ptk-tracer /proc/$$/maps; life count 3' >maps
	contains "$(cat maps)" "$PWD/moved here/"
	decode
	equal "$(calls work)" 3

	[ ! -e "$prefix/libexec/ptkit/ptk-tracer" ] || return 0
	find 'moved here' -name ptk-tracer -delete
	run -125 ./link --backend software true
	contains "$output" 'the software tracer is not installed'
}

@test "every signal that can be caught reaches the command, and leaves a whole file" {
	local name signals=(USR1 ALRM VTALRM PROF IO PWR STKFLT XCPU ABRT SEGV BUS FPE ILL TRAP SYS RTMIN)
	need_way timer
	mkfifo out
	# The command says which signal it has got, and ends after the last.
	for how in --backend=software --sample=cpu-clock; do
		ptk-capture "$how" --force -o t.ptk -- life signals ${#signals[@]} >out 3>&- &
		capturer=$!
		exec {from}<out
		read -r -u "$from"
		for name in "${signals[@]}"; do
			kill -"$name" "$capturer"
			read -r -t 120 -u "$from"
			equal "$(kill -l "$REPLY")" "$name"
		done
		wait "$capturer"
		capturer=
		ptk-info --verify t.ptk >/dev/null
	done
}

@test "with no command, SIGUSR1 ends the capture and leaves a whole file" {
	need_way timer
	ptk-capture --sample cpu-clock -o t.ptk -p $$ 3>&- &
	capturer=$!
	eventually test -s t.ptk
	kill -USR1 "$capturer"
	wait "$capturer"
	capturer=
	ptk-info --verify t.ptk >/dev/null
}
