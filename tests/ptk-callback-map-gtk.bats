#!/usr/bin/env bats
# The manual's recipe, waiting on what the program says where that one sleeps.
# shellcheck disable=SC2154 # start sets capture
load common
load callbacks

teardown() {
	stop_started
}

ticks() {
	grep -c ^tick said || true
}

more_ticks_than() {
	[ "$(ticks)" -gt "$1" ]
}

# Lets the timer run under the present mark.
linger() {
	eventually more_ticks_than $(($(ticks) + 1))
}

click() {
	ptk-mark "click $1"
	xdotool mousemove "$2" 50 click 1
	eventually grep -qx "$1" said
	linger
}

# The callbacks under a mark, best first.
ranked() {
	awk -F'\t' -v mark="$1" '$1 == mark { sub(/^buttons!/, "", $3); print $3 }' table | xargs
}

@test "each click in a GTK program gets its own handler, and not the timer" {
	local flags
	need gcc Xvfb xdotool pkg-config
	pkg-config --exists gtk+-3.0 || need libgtk-3-dev
	read -ra flags <<<"$(pkg-config --cflags --libs gtk+-3.0)"
	compile buttons gtk/buttons.c "${flags[@]}"

	start server Xvfb -displayfd 4 -nolisten tcp -noreset -screen 0 400x200x24 4>display 2>server.log
	eventually test -s display
	DISPLAY=:$(<display)
	export DISPLAY HOME=$PWD GDK_BACKEND=x11 GDK_SCALE=1 GDK_GL=disable NO_AT_BRIDGE=1 \
		DBUS_SESSION_BUS_ADDRESS=disabled: DBUS_SYSTEM_BUS_ADDRESS=disabled: \
		GSETTINGS_BACKEND=memory GIO_USE_VFS=local GTK_IM_MODULE=gtk-im-context-simple
	unset GTK_MODULES GTK3_MODULES GTK_THEME
	xdotool mousemove 390 190

	start capture ptk-capture --backend software --only buttons -o t.ptk -- ./buttons >said
	eventually grep -qx ready said
	xdotool search --sync --onlyvisible --name buttons
	ptk-mark idle
	linger
	click Open 50
	click Save 150
	click Print 250
	ptk-mark quit
	xdotool key q
	wait "$capture"

	# The libraries are there without their code.
	[ "$(stat -c %s t.ptk)" -lt 5000000 ]
	ptk-decode t.ptk >lines
	ptk-callback-map --tsv lines >table
	equal "$(ranked 'click Open')" 'on_open on_file_button on_hover on_press on_timer'
	equal "$(ranked 'click Save')" 'on_save on_file_button on_hover on_press on_timer'
	equal "$(ranked 'click Print')" 'on_print on_hover on_press on_timer'

	run -0 ptk-callback-map --tree --baseline idle lines
	echo "$output"
	lacks "$output" on_timer
	contains "$output" 'libgtk-3.so.0'
	contains "$output" 'buttons!on_save  [only here'
	contains "$output" 'buttons!on_file_button  [shared with click Open'

	ptk-callback-map --all lines | entries >all
	equal "$(grep -c '^callback on_timer gtk_main 2 ' all)" "$(ticks)"
	equal "$(grep ^unknown all)" ""
	contains "$(ptk-callback-map lines | ptk-stat)" on_timer
}
