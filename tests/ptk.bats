#!/usr/bin/env bats
# ptk, and bash completion.
# shellcheck disable=SC2154 # run sets stderr
load common

verbs() {
	find "$SOURCE/cmd" -name 'ptk-*.c' -printf '%f\n' | sed 's/^ptk-//; s/\.c$//' | sort
}

# script_at PATH BODY
script_at() {
	mkdir -p "${1%/*}"
	printf '#!/bin/sh\n%s\n' "$2" >"$1"
	chmod +x "$1"
}

# offers WORD...: what completion offers for the last word.
offers() {
	# shellcheck disable=SC2016 # the inner shell expands these
	bash -uc '. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _ptk
		printf "%s\n" "${COMPREPLY[@]}"' "$SOURCE/completion/ptk" "$@" | sort -u | xargs
}

@test "alone it lists every command, and so does its page" {
	local verb
	run -0 --separate-stderr ptk
	equal "$stderr" ''
	equal "$(awk '/^  / { print $1 }' <<<"$output" | sort)" "$(verbs)"
	equal "$(ptk help)" "$output"
	for verb in $(verbs); do
		grep -qx ".It Xr ptk-$verb 1" "$SOURCE/man/ptk.1"
	done
}

@test "a verb gets the arguments and the streams, and gives the status" {
	script_at bin/ptk-mine 'printf "[%s]" "$@"; cat; exit 7'
	PATH=$PWD/bin:$PATH run -7 ptk mine --help '' 'a b' -- <<<input
	equal "$output" '[--help][][a b][--]input'
	equal "$(ptk decode --version)" "$(ptk-decode --version)"
	equal "$(ptk help stat)" "$(ptk-stat --help)"
}

@test "the command beside it comes before PATH, through a link too" {
	script_at bin/ptk-info 'echo impostor'
	ln -s "$BUILD/cmd/ptk" bin/ptk
	run -0 env PATH="$PWD/bin" ptk info --version
	contains "$output" 'ptk-info (ptkit)'
	run -0 env -u PATH bin/ptk info --version
}

@test "PATH is searched past directories and files that cannot be run" {
	mkdir -p one/ptk-mine two
	touch two/ptk-mine
	script_at three/ptk-mine 'echo found'
	run -0 env PATH=nowhere:one:two:three "$BUILD/cmd/ptk" mine
	equal "$output" found
}

@test "an unknown verb is wrong usage, and a lost or broken one a failure" {
	run -2 ptk decod
	contains "$output" "unknown verb 'decod'"
	run -2 ptk ''
	run -2 ptk help decod
	run -2 ptk help decode stat
	script_at ptk-dir/x 'echo ran'
	PATH=$PWD:$PATH run -2 ptk dir/x

	cp "$BUILD/cmd/ptk" .
	run -1 env PATH=/nowhere ./ptk decode
	contains "$output" 'ptk-decode is neither beside ptk nor in PATH'
	install /dev/null ptk-decode
	run -1 ./ptk decode
	contains "$output" 'ptk-decode: cannot run it'
}

@test "completion knows every command, and each of its options" {
	local verb options
	equal "$(offers ptk '')" "$({ verbs && echo help; } | sort | xargs)"
	equal "$(offers ptk c)" 'callback-map capture cut'
	equal "$(offers ptk help sy)" symbolize
	equal "$(offers ptk --)" '--help --version'
	for verb in $(verbs); do
		bash -c '. "$0"; complete -p "$1"' "$SOURCE/completion/ptk" "ptk-$verb"
		options=$("ptk-$verb" --help | grep -oE '^  (-., |    )--[-a-z]+' | cut -c 7- | sort | xargs)
		equal "$(offers "ptk-$verb" --)" "$options"
		equal "$(offers ptk "$verb" -)" "$options"
	done
}

@test "completion offers an option's values" {
	mkdir tree
	touch t.ptk
	equal "$(offers ptk-render --to '')" \
		'annotate backtrace bolt callgrind dot flamegraph folded lcov pprof timeline tree'
	equal "$(offers ptk render --to = f)" 'flamegraph folded'
	equal "$(offers ptk capture --chain =)" 'dwarf fp lbr'
	equal "$(offers ptk-capture --backend s)" software
	equal "$(offers ptk-capture --embed '')" 'all none'
	equal "$(offers ptk-probe --require p)" 'pebs pt'
	equal "$(offers ptk-decode --sysroot t)" tree
	equal "$(offers ptk-cut -o t)" 't.ptk tree'
	equal "$(offers ptk-decode --profile t)" ''
	equal "$(offers ptk-callback-map --module t)" ''
	contains " $(offers ptk-mark -p '') " " $$ "
	equal "$(echo *)" 't.ptk tree'
}

@test "completion offers files, and a command to ptk-capture" {
	touch 'two words.ptk' ptk-sample
	equal "$(offers ptk-decode --calls tw)" 'two words.ptk'
	equal "$(offers ptk-decode -j 2 tw)" 'two words.ptk'
	equal "$(offers ptk-capture -o x --only a : b ptk-s)" 'ptk-stat ptk-symbolize'
	equal "$(offers ptk capture --count -- ptk-s)" 'ptk-stat ptk-symbolize'
	equal "$(offers ptk-capture ls -o ptk-s)" ptk-sample
	equal "$(offers ptk-capture ls --)" ''
}
