# shellcheck shell=sh
# What the scripts that run in the guest share. They only record; the bats file
# of the same name judges the results on the host.

# keep NAME COMMAND...: leaves its output in NAME.log and its status in
# NAME.status.
keep() {
	kept=$1
	shift
	started=$(cut -d. -f1 /proc/uptime)
	timeout -s KILL 300 "$@" >"$kept.log" 2>&1
	echo $? >"$kept.status"
	echo "$kept: $(($(cut -d. -f1 /proc/uptime) - started)) s" >>durations
}

# capture NAME OPTION...: records NAME.ptk.
capture() {
	name=$1
	shift
	keep "$name" ptk-capture --backend hardware -o "$name.ptk" "$@"
}

# capture_as_user NAME OPTION...
capture_as_user() {
	name=$1
	shift
	chmod a+w .
	echo 2 >/proc/sys/kernel/perf_event_paranoid
	keep "$name" /usr/local/bin/setpriv --reuid 1000 --regid 1000 --clear-groups \
		ptk-capture --backend hardware -o "$name.ptk" "$@"
}

# perf_record NAME OPTION...: records NAME.data, without perf's slow extras.
perf_record() {
	name=$1
	shift
	keep "$name" perf record -B -N --no-bpf-event --synth=no -o "$name.data" "$@"
}

# eventually COMMAND...: tries until it succeeds, for up to a minute or so.
eventually() {
	tries=600
	until "$@" >/dev/null 2>&1; do
		tries=$((tries - 1))
		[ $tries -gt 0 ] || return 1
		sleep 0.1
	done
}

# Returns once the one recorder there is has answered, from its main loop.
await_recorder() {
	eventually ptk-mark running
}

# has_mapped PID FILE
has_mapped() {
	grep -q "r-xp.*$2" "/proc/$1/maps"
}
