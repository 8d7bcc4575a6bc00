#!/usr/bin/env bats
# shellcheck disable=SC2154 # start sets its first argument
# shellcheck disable=SC2030,SC2031 # each test has its own environment
load common
load callbacks

teardown() {
	touch "$BATS_TEST_TMPDIR"/{a,b}.stop
	stop_started
}

# record NAME [OPTION...]: starts a capture that runs until "finish NAME". NAME
# is set to its pid, and NAME.pid holds the traced one.
record() {
	[ $# -gt 1 ] || set -- "$1" --backend software --only sh-copy
	cp -n /bin/sh sh-copy || true
	# shellcheck disable=SC2016 # the traced shell expands them
	start "$1" ptk-capture -o "$1.ptk" "${@:2}" -- ./sh-copy -c \
		'echo $$ >$0.pid; until [ -e $0.stop ] || [ ! -e $0.pid ]; do sleep 0.2; done' "$1" 2>"$1.log"
	eventually test -s "$1.pid"
}

# Ends the capture, and leaves its marks in NAME.marks.
finish() {
	touch "$1.stop"
	wait "${!1}"
	ptk-decode "$1.ptk" | records mark 6,11 >"$1.marks"
}

sockets() {
	find "$XDG_RUNTIME_DIR/ptkit" -type s
}

@test "marks reach the one capture, in order, with any text" {
	record a
	ptk-mark "click Save"
	ptk-mark -- $'-two\tlines\n'
	finish a
	equal "$(<a.marks)" "$(row mark 'text=click Save'; row mark 'text=-two\tlines\n')"
	equal "$(sockets)" ""
}

@test "a capture of samples takes marks too" {
	need_way timer
	record a --sample cpu-clock
	ptk-mark one
	finish a
	equal "$(<a.marks)" "$(row mark text=one)"
}

@test "of several captures, -p chooses by either pid" {
	record a
	record b
	run -1 ptk-mark lost
	contains "$output" "2 captures are running"
	contains "$output" "-p $a  ptk-capture -o a.ptk"
	contains "$output" "-p $b  ptk-capture -o b.ptk"
	run -1 ptk-mark -p $$ lost
	contains "$output" "$$ is neither a capture"
	ptk-mark -p "$a" first
	ptk-mark -p "$(<b.pid)" second
	finish a
	finish b
	equal "$(cat a.marks b.marks | xargs)" 'mark text=first mark text=second'
}

@test "no capture is an error, and a killed one leaves nothing" {
	run -1 ptk-mark x
	contains "$output" "no capture of yours is running"
	record a
	kill -9 "$a"
	wait "$a" || true
	run -1 ptk-mark x
	contains "$output" "no capture of yours is running"
	equal "$(sockets)" ""
}

@test "--snapshot needs a capture that keeps snapshots" {
	record a
	run -1 ptk-mark --snapshot
	contains "$output" "refused"
	contains "$output" "--snapshot"
	record b --backend software --only sh-copy --snapshot
	ptk-mark -p "$b" --snapshot now
	finish b
	contains "$(<b.marks)" "$(row snapshot text=now)"
}

@test "a mark that timed out is not recorded later" {
	record a
	kill -STOP "$a"
	eventually grep -q '^State:.T' "/proc/$a/status"
	run -1 ptk-mark --timeout 100ms late
	kill -CONT "$a"
	contains "$output" "does not answer"
	ptk-mark prompt
	finish a
	equal "$(<a.marks)" "$(row mark text=prompt)"
}

@test "a silent or garbled sender holds nothing up, and a long path is no obstacle" {
	compile sender mark-sender.c
	XDG_RUNTIME_DIR=$PWD/$(printf 'd%.0s' {1..120})
	mkdir "$XDG_RUNTIME_DIR"
	record a
	ln -s "$(sockets)" socket
	start silent ./sender socket >silent.out
	eventually test -s silent.out
	./sender socket Xgarbage
	ptk-mark real
	finish a
	equal "$(<a.marks)" "$(row mark text=real)"
}

@test "a directory that others can write to is refused" {
	mkdir -m 777 "$XDG_RUNTIME_DIR/ptkit"
	run -1 ptk-mark x
	contains "$output" "no private directory"
}

@test "each side turns another user away" {
	[ "$(id -u)" = 0 ] || skip "it takes root to be two users"
	need setpriv
	local other=(setpriv --reuid 65534 --regid 65534 --clear-groups
		--inh-caps +dac_override --ambient-caps +dac_override)
	"${other[@]}" true || skip "this root cannot change users"
	compile sender mark-sender.c
	record a
	ln -s "$(sockets)" socket
	lacks "$("${other[@]}" ./sender socket Mforeign)" Y
	mkdir -p theirs/ptkit
	ln "$(sockets)" theirs/ptkit/
	chown 65534 theirs theirs/ptkit
	XDG_RUNTIME_DIR=$PWD/theirs run -1 "${other[@]}" ptk-mark foreign
	contains "$output" "no capture of yours"
	finish a
	equal "$(<a.marks)" ""
}

@test "wrong usage" {
	run -2 ptk-mark
	run -2 ptk-mark click Save
	contains "$output" quotes
	run -2 ptk-mark "$(printf 'x%.0s' {1..1025})"
	run -2 ptk-mark -p 0 x
}
