# shellcheck shell=bash
# For the tests of ptk-callback-map and ptk-mark that run a capture.

# start NAME COMMAND...: runs it in the background, and sets NAME to its pid.
start() {
	"${@:2}" 3>&- &
	printf -v "$1" %d $!
	started+=($!)
}

# Ends what start() began and is still running. Only a stopped process gets
# SIGCONT: LeakSanitizer stops a process that exits, and waits for ever if a
# SIGCONT cancels that stop.
stop_started() {
	local pid
	for pid in $(jobs -p); do
		[[ " ${started[*]} " == *" $pid "* ]] || continue
		if grep -qs '^State:.T' "/proc/$pid/status"; then
			kill -CONT "$pid"
		fi
		kill "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
}

# The entries on stdin as KIND TARGET VIA DEPTH BASIS [UNCERTAIN]. Functions
# lose their module and +0x0, and spaces become underscores.
entries() {
	awk -F'\t' '
		function short(place) { sub(/^[^!]*!/, "", place); sub(/\+0x0$/, "", place); gsub(/ /, "_", place); return place }
		$1 == "entry" {
			delete tag
			for (i = 11; i <= NF; i++) tag[substr($i, 1, index($i, "=") - 1)] = substr($i, index($i, "=") + 1)
			print $6, short($10), short(tag["via"]), tag["depth"], tag["basis"] \
				("uncertain" in tag ? " " tag["uncertain"] : "")
		}'
}
