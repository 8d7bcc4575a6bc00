#!/usr/bin/env bats
# Files that a recording does not hold: from --sysroot with no build-id to check
# them by, and from debuginfod.
# shellcheck disable=SC2154 # bats sets stderr

load common
load perf
load symbolize

setup() {
	need gcc gawk
	perf_setup
	unset DEBUGINFOD_CACHE_PATH
	export no_proxy='*'
}

teardown() {
	[ -z "${server:-}" ] || { kill -KILL "$server" && wait "$server"; } 2>/dev/null || true
}

# recording PROGRAM: a perf.data with no build-ids and one sample in spin(), with
# the mapping that the kernel makes of the program, under the path /gone/app.
recording() {
	local range offset start size
	"$1" 2000000000 >/dev/null 3>&- &
	server=$!
	eventually grep -q "r-xp.*${1#.}\$" "/proc/$server/maps"
	read -r range _ offset _ < <(grep "r-xp.*${1#.}\$" "/proc/$server/maps")
	teardown
	server=
	start=0x${range%-*} size=$((0x${range#*-} - 0x${range%-*}))
	{
		pipe_header
		attr 1 1 0 $((STAMPED | 1))
		mmap_record 7 1 "$start" "$size" "0x$offset" /gone/app
		sample_record 7 2 $((start - 0x$offset + 0x$(offset_of "$1" spin)))
	} | bytes >p.data
}

@test "with no build-id, --sysroot gives a file by its base name, with a warning" {
	mkdir root
	for flags in -pie -no-pie -static -Wl,-z,noseparate-code -fuse-ld=gold; do
		sample_program root/app $flags
		recording ./root/app
		run -0 --separate-stderr ptk-symbolize --sysroot root <(ptk-decode p.data)
		equal "$(records sample 8 <<<"$output")" 'app!spin+0x0'
		equal "$(wc -l <<<"$stderr")" 1
		contains "$stderr" 'root/app: the recording has no build-id'
	done
}

@test "a file that does not fit the recorded mapping is refused" {
	mkdir root
	sample_program app
	recording ./app
	ptk-decode p.data >lines
	echo 'void more(void) { asm(".fill 9000"); }' >more.c
	for flags in more.c -no-pie -Wl,-z,noseparate-code; do
		sample_program root/app $flags
		for input in lines '--trace p.data bare'; do
			records sample <lines >bare
			# shellcheck disable=SC2086 # several words
			run -0 --separate-stderr ptk-symbolize --sysroot root $input
			equal "$(records sample <<<"$output")" "$(cat bare)"
			equal "$(wc -l <<<"$stderr")" 1
			contains "$stderr" 'root/app: not used, since its code does not fit'
		done
	done
}

URL=http://127.0.0.1:8002

# Starts debuginfod on the files in ./served. It listens on every interface, so
# it gets a network of its own that has only loopback.
serve() {
	need debuginfod debuginfod-find ip unshare nsenter
	built_with DEBUGINFOD
	unshare -rn true || skip "no user and network namespaces"
	unshare -rn sh -c 'ip link set lo up && : >up &&
		exec debuginfod -d :memory: -c 1 -t 0 -F served' >server.log 2>&1 3>&- &
	server=$!
	eventually test -e up
}

# asking URL COMMAND...: runs it on the server's network.
asking() {
	DEBUGINFOD_URLS=$1 nsenter -t "$server" -U -n --preserve-credentials "${@:2}"
}

is_served() {
	DEBUGINFOD_CACHE_PATH=$(mktemp -dp .) \
		asking $URL debuginfod-find debuginfo "$(build_id "$1")" >/dev/null 2>&1
}

# Two modules that are not on this machine, with a sample in spin() in each.
two_modules() {
	local name
	mkdir served
	sample_program served/one
	sample_program served/two -no-pie
	for name in one two; do
		row '#module' $name "$(build_id served/$name)" /gone/$name
		row sample - - 1 1 x - "$name+0x$(offset_of served/$name spin)" - -
	done >lines
}

@test "debuginfod gives files, debug files and dwz files, only if it is named" {
	need dwz
	two_modules
	dwz -m served/common -M /gone/common served/one served/two
	strip -o stripped served/one
	serve
	for file in served/*; do
		eventually is_served "$file"
	done

	equal "$(asking '' ptk-symbolize lines 2>/dev/null | records sample)" "$(records sample <lines)"
	[ ! -e "$XDG_CACHE_HOME/debuginfod_client" ]

	offset_of served/one spin | samples stripped >>lines
	run -0 --separate-stderr asking $URL ptk-symbolize --lines lines
	equal "$stderr" ''
	equal "$(records sample 8 <<<"$output" | xargs)" 'one!spin+0x0 two!spin+0x0 m!spin+0x0'
	equal "$(grep -c 'line=.*/symbols.c:' <<<"$output")" 3

	sample_program unknown -O1 -s
	echo 1000 | samples unknown >lines
	run -0 --separate-stderr asking $URL ptk-symbolize lines
	equal "$stderr" ''
}

@test "a debuginfod that is slow or down costs one warning" {
	two_modules
	serve
	eventually is_served served/one
	kill -STOP "$server"
	DEBUGINFOD_TIMEOUT=1 run -0 --separate-stderr asking $URL ptk-symbolize lines
	equal "$(grep -c DEBUGINFOD_URLS <<<"$stderr")" 1
	contains "$stderr" 'too slow'

	run -0 --separate-stderr asking http://127.0.0.1:8003 ptk-symbolize lines
	equal "$(grep -c DEBUGINFOD_URLS <<<"$stderr")" 1
	contains "$stderr" 'Connection refused'
	equal "$(records sample <<<"$output")" "$(records sample <lines)"
}
