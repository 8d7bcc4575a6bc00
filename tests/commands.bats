#!/usr/bin/env bats
# What all the commands promise alike. A test names every command that fails it.
# shellcheck disable=SC2317 # each calls the checks by name
load common

mapfile -t COMMANDS < <(find "$SOURCE/cmd" -name '*.c' -printf '%f\n' | sed 's/\.c$//' | sort)
# Each command that takes an input, with the options that it cannot do without.
RECORDING_READERS=(ptk-decode ptk-info 'ptk-cut -o -' 'ptk-export -o -')
LINE_READERS=(ptk-symbolize ptk-filter-callchain 'ptk-callback-map --module tiny --keep'
	ptk-stat 'ptk-render --to folded')
READERS=("${RECORDING_READERS[@]}" "${LINE_READERS[@]}" 'ptk-import -o -')

setup_file() {
	common_setup
	cp "$SOURCE/formats/container/stacks.ptk" recording
	ptk-decode recording >lines
	ptk-export -o perf.data recording
}

# each CHECK COMMAND...: calls CHECK with the words of each. Since this turns
# errexit off, a check is one chain of &&.
each() {
	local check=$1 command words failed=0
	shift
	for command; do
		read -ra words <<<"$command"
		: >err
		"$check" "${words[@]}" && continue
		echo "$command fails $check; it said: $(<err)"
		failed=1
	done
	return $failed
}

# exits STATUS COMMAND...: with its standard error in the file err.
exits() {
	local status=0
	"${@:2}" 2>err || status=$?
	equal "$status" "$1"
}

# input_of COMMAND...: a file that it can read.
input_of() {
	case " ${RECORDING_READERS[*]} " in
	*" $1 "*) echo "$BATS_FILE_TMPDIR/recording" ;;
	*) echo "$BATS_FILE_TMPDIR/$([ "$1" = ptk-import ] && echo perf.data || echo lines)" ;;
	esac
}

# at_terminal COMMAND-LINE: runs it on a terminal where nothing is typed.
at_terminal() {
	SHELL=$BASH script -qec "$1" /dev/null </dev/null
}

@test "every command is among the readers, or is known not to have one input" {
	equal "$(printf '%s\n' "${READERS[@]%% *}" ptk ptk-{capture,diff,mark,probe,report} | sort | xargs)" \
		"${COMMANDS[*]}"
}

@test "--help has the usage and an example, and --version the version" {
	local version
	version=$(sed -n 's/^PACKAGE_VERSION = //p' "$BUILD/Makefile")
	helps() {
		exits 0 "$1" --help >out && [ ! -s err ] && cmp out <("$1" -h) &&
			grep -q "^Usage: $1 " out && contains "$(sed -n '/^Example:/,/^$/p' out)" "$1 " &&
			equal "$(sed '/^Example:/,$d' out | awk 'length > 80')" '' &&
			equal "$("$1" --version)" "$1 (ptkit) $version"
	}
	each helps "${COMMANDS[@]}"
}

@test "each has a page, which is installed and names every option" {
	need mandoc
	documented() {
		local option missing=
		grep -q "man/$1\.1" "$BUILD/Makefile" &&
			mandoc -Tascii -Owidth=999 "$SOURCE/man/$1.1" | sed 's/.\x08//g' >page || return
		# ptk(1) has these two for all.
		for option in $("$1" --help | grep -oE '^  (-., |    )--[-a-z]+' | tr -d ,); do
			[[ $option =~ ^(-h|--help|-V|--version)$ ]] ||
				grep -qE -- "(^|[^-a-z])$option([^-a-z]|\$)" page || missing+=" $option"
		done
		equal "$missing" ''
	}
	each documented "${COMMANDS[@]}"
}

@test "wrong usage gives 2, and points to --help" {
	unknown_option() {
		exits 2 "$1" --no-such-option >out && [ ! -s out ] &&
			grep -q "^$1: .*--no-such-option" err && grep -q "$1 --help" err
	}
	missing_value() {
		local option
		for option in $("$1" --help | sed -nE 's/^  (-., |    )(--[-a-z]+) [^ ].*/\2/p'); do
			exits 2 "$1" "$option" </dev/null && grep -q -- "$option needs a value" err || return
		done
	}
	each unknown_option "${COMMANDS[@]}"
	each missing_value "${COMMANDS[@]}"
}

@test "a missing, empty or foreign file gets a message that says which" {
	mkdir c.in
	: >b.in
	cp "$BASH" d.in
	seq 100 >e.in
	# refuses FILE RE COMMAND...
	refuses() {
		exits 1 "${@:3}" "$1" >out && grep -qE "^$3: $1.*($2)" err
	}
	missing() { refuses a.in 'No such file' "$@"; }
	empty() { refuses b.in empty "$@"; }
	directory() { refuses c.in directory "$@"; }
	binary() { refuses d.in 'ELF|binary|is not|neither' "$@"; }
	text() { refuses e.in 'text|column|is not|neither' "$@"; }
	local check failed=0
	for check in missing empty directory binary text; do
		each $check "${READERS[@]}" || failed=1
	done
	[ $failed = 0 ]
}

@test "the wrong one of our two formats gets the remedy" {
	wants_decoding() { exits 1 "$@" "$BATS_FILE_TMPDIR/recording" >out && grep -q ptk-decode err; }
	wants_recording() { exits 1 "$@" "$BATS_FILE_TMPDIR/lines" >out && grep -qE ': .*: .*(lines|text)' err; }
	each wants_decoding "${LINE_READERS[@]}"
	each wants_recording "${RECORDING_READERS[@]}"
}

@test "standard input serves as well as a file" {
	reads_pipes() {
		exits 0 "$@" < <(cat "$(input_of "$1")") >out && [ -s out ] &&
			exits 0 "$@" - <"$(input_of "$1")" >out && [ -s out ]
	}
	each reads_pipes "${READERS[@]}"
}

@test "a closed pipe ends quietly" {
	mkfifo pipe
	# shellcheck disable=SC2094 # a reader, only so that the writer can open
	exec 8<>pipe 9>pipe 8<&-
	# It says no more than it would have anyway.
	quiet() { "$@" 2>usual >out && exits 0 "$@" >&9 && ! grep -vxFf usual err; }
	reader() { quiet "$@" "$(input_of "$1")"; }
	each quiet ptk ptk-probe "${COMMANDS[@]/%/ --help}"
	each reader "${READERS[@]}"
}

@test "a full disk is an error" {
	full() { exits 1 "$@" >/dev/full && grep -q "^$1: .*No space left" err; }
	reader() { full "$@" "$(input_of "$1")"; }
	each full ptk ptk-probe "${COMMANDS[@]/%/ --help}"
	each reader "${READERS[@]}"
}

@test "a command left waiting on a terminal says for what" {
	need script
	hints() {
		at_terminal "$* >out" >err
		grep -q "^$1: waiting on the terminal for " err
	}
	no_hint() {
		at_terminal "$* $(input_of "$1") >out" >err && ! grep -q waiting err
	}
	each hints "${READERS[@]}"
	each no_hint "${READERS[@]}"
}

@test "slow work shows progress at a terminal, and nowhere else" {
	local command name pids=()
	need script
	# The input comes in pieces, until past the second after which progress shows.
	cat >trickle <<-'END'
		#!/bin/bash
		for piece in {1..8}; do
			split -n "$piece/8" "$1"
			sleep 0.4
		done
	END
	chmod +x trickle
	need_way software
	gcc -O0 -o tiny "$SOURCE/examples/collatz.c"
	# The pauses bring watermarks, which is where ptk-decode reports.
	ptk-capture --backend software --embed none -o recording -- \
		sh -c 'for _ in 1 2 3 4; do ./tiny 10000; sleep 0.5; done' &>/dev/null
	ptk-decode --profile 3000 recording >lines
	ptk-export -o perf.data recording
	for command in "${READERS[@]}"; do
		name=${command%% *}
		command="./trickle $(BATS_FILE_TMPDIR=. input_of "$name") | $command >/dev/null"
		at_terminal "$command /dev/stdin" >"$name.terminal" 3>&- &
		pids+=($!)
		at_terminal "$command" >"$name.piped" 3>&- &
		pids+=($!)
		at_terminal "$command /dev/stdin 2>$name.file" >/dev/null 3>&- &
		pids+=($!)
	done
	wait "${pids[@]}" || true
	no_progress() { cp "$1.file" err && ! grep -q $'\r\\|\e' err; }
	progress() { grep -q "$1: .* read, .*B/s" "$1.terminal"; }
	# In a pipeline, the first command has the line to itself.
	leaves_it() { ! grep -q B/s "$1.piped"; }
	each no_progress "${READERS[@]}"
	each leaves_it "${LINE_READERS[@]}"
	# ptk-import copies such a perf.data from a pipe before it starts work.
	each progress "${RECORDING_READERS[@]}" "${LINE_READERS[@]}"
}
