#!/usr/bin/env bats
# Callbacks behind dispatchers, and the labels of snapshots.
# shellcheck disable=SC2154 # start sets capture
load common
load callbacks

teardown() {
	stop_started
}

more_ticks_than() {
	[ "$(grep -c ^tick said)" -gt "$1" ]
}

linger() {
	eventually more_ticks_than $(($(grep -c ^tick said || true) + 1))
}

# ranked MARK: the callbacks under it, best first.
ranked() {
	awk -F'\t' -v mark="$1" '$1 == mark { sub(/^[^!]*!/, "", $3); print $3 }' table
}

trace_app() {
	ptk-capture --backend software --only app --force -o t.ptk -- ./app >/dev/null 2>&1
}

# dispatched [OPTION...]: the callbacks that a dispatcher reached, in order.
dispatched() {
	ptk-decode t.ptk | ptk-callback-map "$@" | entries |
		awk '$5 == "dispatch" { sub(/[(].*/, "", $2); print $2 }' | xargs
}

@test "each click in a Qt program gets its slot: by name, a member and a lambda" {
	local flags qt=$TESTS/programs/qt click
	need_way software
	need g++ pkg-config
	pkg-config --exists Qt5Widgets || need qtbase5-dev
	read -ra flags <<<"$(pkg-config --cflags --libs Qt5Widgets)"
	"$(pkg-config --variable=host_bins Qt5Core)/moc" "$qt/window.h" >moc.cc
	g++ -O2 -g -fPIC -o clicks -include moc.cc "$qt/clicks.cc" "${flags[@]}"

	mkfifo keys
	: >said
	run_clicks() {
		QT_QPA_PLATFORM=offscreen exec ptk-capture --backend software --only clicks \
			-o t.ptk -- ./clicks <keys >>said 2>err
	}
	start capture run_clicks
	exec 5>keys
	linger
	ptk-mark idle
	linger
	for click in saved opened printed; do
		ptk-mark "$click"
		echo "${click:0:1}" >&5
		eventually grep -qx "$click" said
		linger
	done
	ptk-mark quit
	exec 5>&-
	wait "$capture"

	ptk-decode t.ptk | ptk-callback-map --tsv --baseline idle >table
	cat table
	equal "$(ranked saved | head -n 1)" 'Window::save()[inlined]'
	equal "$(ranked opened | head -n 1)" 'Window::open()'
	equal "$(ranked printed | head -n 1)" 'main::{lambda()#1}::operator()[inlined]'
	lacks "$(cat table)" tick
}

@test "the first own function behind std::function, libuv and --dispatcher" {
	local level
	need_way software
	need g++ pkg-config
	pkg-config --exists libuv-static || need libuv1-dev
	for level in 0 2; do
		compile app dispatchers.cc -O$level -luv_a
		trace_app
		equal "$(dispatched)" 'in_thread on_timer'
		equal "$(dispatched --dispatcher '!route[(]')" 'in_thread on_timer on_key'
		lacks "$(ptk-decode t.ptk | ptk-callback-map --tsv)" _M_run
	done
}

@test "the slots of sigc++ and of Boost" {
	local flags level
	need_way software
	need g++ pkg-config
	pkg-config --exists sigc++-3.0 || need libsigc++-3.0-dev
	read -ra flags <<<"$(pkg-config --cflags --libs sigc++-3.0)"
	for level in 0 2; do
		compile app signals/slots.cc -O$level "${flags[@]}"
		trace_app
		equal "$(dispatched)" 'by_sigc Window::by_sigc_member by_boost_function by_boost_signal'
	done
}

@test "the handlers behind a GLib marshaller, and behind a GLib that is linked in" {
	local flags level
	need_way software
	need glib-genmarshal pkg-config
	read -ra flags <<<"$(pkg-config --cflags gobject-2.0)"
	echo VOID:INT,INT >signatures
	glib-genmarshal --quiet --body --prefix app_marshal signatures >marshal.c
	for level in 0 2; do
		compile app signals/handlers.c marshal.c -O$level "${flags[@]}" -lgobject-2.0 -lglib-2.0
		trace_app
		equal "$(dispatched)" on_moved
		compile app signals/handlers.c marshal.c -O$level "${flags[@]}" \
			-l:libgobject-2.0.a -l:libglib-2.0.a -lm -lpcre2-8 -lffi
		trace_app
		equal "$(dispatched | xargs -n 1 | grep -E '^(on_|g_|helper)' | xargs)" 'on_idle on_moved on_timeout'
	done
}

@test "a shared callback is described by what it called under each mark" {
	local name
	for name in save print; do
		row mark 1.0 - - - mark - - - - "text=$name"
		row branch 1.0 - 1 1 enter - - 0x10 'app!sub_10+0x0'
		row branch 1.0 - 1 1 call 0x10 'app!sub_10+0x0' 0x900 "lib!$name+0x0" len=5 trace=off
		row branch 1.0 - 1 1 enter - - 0x15 'app!sub_10+0x5'
		row branch 1.0 - 1 1 ret 0x15 'app!sub_10+0x5' - - trace=off
	done | ptk-callback-map --module app --tsv >table 2>/dev/null
	equal "$(sed 1d table | cut -f 1,9 | xargs)" 'save save print print'
}

@test "the label of a snapshot names what ran in it" {
	# snapshot CALLBACK LABEL
	snapshot() {
		row branch 1.0 - 1 1 enter - - 0x10 "app!$1+0x0"
		row branch 1.0 - 1 1 ret 0x14 "app!$1+0x4" - - trace=off
		row mark 1.0 - - - snapshot - - - - "text=$2"
	}
	{
		snapshot on_timer idle
		snapshot on_save 'click Save'
		snapshot on_timer 'click Save'
		snapshot on_quit exit
	} >lines
	ptk-callback-map --module app --tsv --baseline idle lines >table 2>/dev/null
	equal "$(sed 1d table | cut -f 1,3)" "$(row 'click Save' 'app!on_save'; row burst-4 'app!on_quit')"
}
