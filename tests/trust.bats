#!/usr/bin/env bats
# One file is enough, and nothing recorded is lost: on both back ends.
# shellcheck disable=SC2030,SC2031 # the checks run inside the test that calls them
load common

PATH=$BUILD/tests/unit:$PATH
FLOW=(--backend software)
SAMPLES=(--sample cpu-clock:u --chain dwarf --stack-size 512)
# Its branches and stacks do not compress to nothing.
BUSY=(awk 'BEGIN { for (i = 0; i < 200000; i++) s[int(rand() * 999)] += rand() < .5 }')
# However fast the machine, this lasts for several chunks.
# shellcheck disable=SC2016 # the inner shell expands it
STEADY=(sh -c 'for i in 1 2 3 4; do "$@"; sleep 0.5; done' - "${BUSY[@]}")

setup() {
	common_setup
	compile tiny tiny.c -nostdlib -static
}

# Whatever waits on the gate ends when it closes.
teardown() {
	[ -z "${gate:-}" ] || exec {gate}>&-
	[ -z "${spinner:-}" ] || kill "$spinner" 2>/dev/null || true
}

need_namespaces() {
	unshare -Urm true 2>/dev/null || skip "user namespaces are not allowed here"
}

names() {
	ptk-decode "$@" | ptk-symbolize | grep -v '^#'
}

shows() {
	{ ptk-decode "$1" | ptk-symbolize || true; } 2>/dev/null | grep -c "$2" >/dev/null
}

open_gate() {
	mkfifo gate
	exec {gate}<>gate
}

has_sample_after_restatement() {
	chunks list "$1" | awk '$3 == 8 && $4 >= 64 { restated = 1 } $3 == 9 { n += restated } END { exit n < 2 }'
}

# check_rebuilt CAPTURE-OPTION...
check_rebuilt() {
	ptk-capture -o t.ptk "$@" -- ./tiny "${spin[@]}"
	names t.ptk >before
	grep -q 'tiny!leaf' before
	compile tiny tiny.c -nostdlib -static -O0 -Dleaf=impostor
	names t.ptk 2>errors | diff before -
	rm tiny
	names t.ptk 2>>errors | diff before -
	names <t.ptk 2>>errors | diff before -
	names < <(cat t.ptk) 2>>errors | diff before -
	run -1 grep -v 'generated code keeps its addresses' errors
}

@test "flow keeps its names once the binary is rebuilt or gone, and from a pipe" {
	local spin=()
	check_rebuilt "${FLOW[@]}"
}

@test "samples keep their names once the binary is rebuilt or gone, and from a pipe" {
	local spin=(spin)
	need_way timer
	check_rebuilt "${SAMPLES[@]}"
}

@test "with --embed none, only the same build gives names" {
	ptk-capture -o t.ptk "${FLOW[@]}" --embed none -- ./tiny
	names t.ptk >before
	mkdir -p "root$PWD"
	mv tiny "root$PWD"
	compile tiny tiny.c -nostdlib -static -O0 -Dleaf=impostor
	lacks "$(names t.ptk)" '!'
	ptk-decode --sysroot root t.ptk | ptk-symbolize --sysroot root | grep -v '^#' | diff before -
}

@test "a file decodes to the same lines in a bare chroot" {
	local name loader
	need_namespaces
	! sanitized || skip "the sanitizers need /proc"
	need_way timer
	mkdir -p root/tools
	ptk-capture -o root/flow.ptk "${FLOW[@]}" -- true
	ptk-capture -o root/samples.ptk "${SAMPLES[@]}" -- "${BUSY[@]}"
	cp "$BUILD"/cmd/ptk-{decode,symbolize} root/tools
	ldd root/tools/* | grep -o '[[:space:]]/[^ ]*' | sort -u | xargs cp -t root/tools
	loader=$(cd root && echo tools/ld-*)
	bare() {
		unshare -Ur --root=root "/$loader" --library-path /tools "/tools/$1" "${@:2}"
	}
	for name in flow samples; do
		bare ptk-decode /$name.ptk | bare ptk-symbolize | grep -v '^#' >got
		names root/$name.ptk | cmp - got
		grep -q '!' got
	done
}

# check_live CAPTURE-OPTION...
check_live() {
	open_gate
	{
		ptk-capture -o - "$@" -- sh -c "./tiny ${spin[*]}; read -r _ || :" <gate |
			tee t.ptk | ptk-decode | ptk-symbolize >live
	} {gate}>&- 3>&- &
	eventually grep -q 'tiny!leaf' live
	run -1 grep '^#end' live
	echo >&"$gate"
	wait $!
	names t.ptk | diff - <(grep -v '^#' live)
}

@test "flow shows its names through a pipe while the program runs" {
	local spin=()
	check_live "${FLOW[@]}"
}

@test "samples show their names through a pipe while the program runs" {
	local spin=(spin)
	need_way timer
	check_live "${SAMPLES[@]}"
}

# check_salvage FILE PATTERN: it reads, with status 3, and with names.
check_salvage() {
	local statuses
	ptk-decode "$1" >lines && statuses=0 || statuses=$?
	ptk-symbolize lines >named || statuses+=" $?"
	equal "$statuses" "3 3"
	grep -q "$2" named
	equal "$(records gap 6 <named | tail -n 1)" truncated
}

# check_killed CAPTURE-OPTION...
check_killed() {
	open_gate
	ptk-capture -o t.ptk "$@" -- sh -c "./tiny ${spin[*]}; read -r _" <gate {gate}>&- 3>&- &
	eventually shows t.ptk 'tiny!leaf'
	kill -9 $!
	wait $! || true
	check_salvage t.ptk 'tiny!leaf'
}

@test "flow reads back after kill -9" {
	local spin=()
	check_killed "${FLOW[@]}"
}

@test "samples read back after kill -9" {
	local spin=(spin)
	need_way timer
	check_killed "${SAMPLES[@]}"
}

# check_out_of_room disk|ulimit CAPTURE-ARGUMENT...: the room is half of what is needed.
check_out_of_room() {
	local how=$1 kb
	shift
	set -- --embed none "$@"
	ptk-capture -o whole.ptk "$@"
	kb=$(($(stat -c %s whole.ptk) >> 13 << 2)) # whole pages
	mkdir disk
	# shellcheck disable=SC2016 # the inner shells expand them
	if [ "$how" = disk ]; then
		# The capture stays outside the namespace, where it may sample.
		open_gate
		unshare -Urm sh -c 'mount -t tmpfs -o "size=$0k" none disk && : >mounted && read -r _' \
			$kb <gate {gate}>&- 3>&- &
		eventually test -e mounted
		run -125 ptk-capture -o "/proc/$!/cwd/disk/t.ptk" "$@"
		cp "/proc/$!/cwd/disk/t.ptk" .
		contains "$output" "No space left on device"
	else
		run -125 bash -c 'ulimit -f "$0"; exec ptk-capture -o t.ptk "$@"' $kb "$@"
		contains "$output" "File too large"
	fi
	equal "$(stat -c %s t.ptk)" $((kb * 1024))
	exits 3 ptk-cut --time "$(last_start t.ptk)," -o end.ptk t.ptk
	check_salvage end.ptk '!'
}

# The last recorded moment, less a little, to keep the decoded text short.
last_start() {
	exits 3 ptk-info --tsv "$1" | awk '$2 == "last-time" { printf "%.9f", $3 - 0.002 }'
}

@test "flow reads back after a full disk" {
	need_namespaces
	check_out_of_room disk "${FLOW[@]}" -- "${BUSY[@]}"
}

@test "samples read back after a full disk" {
	need_namespaces
	need_way timer
	check_out_of_room disk "${SAMPLES[@]}" -F 20000 -- "${STEADY[@]}"
}

@test "flow reads back after a file size limit" {
	check_out_of_room ulimit "${FLOW[@]}" -- "${BUSY[@]}"
}

@test "samples read back after a file size limit" {
	need_way timer
	check_out_of_room ulimit "${SAMPLES[@]}" -F 20000 -- "${STEADY[@]}"
}

@test "after lost sideband, places are unknown until the mappings are restated" {
	local offset
	need_way timer
	ptk-capture -o t.ptk --embed none "${SAMPLES[@]}" -F 20000 -- ./tiny for ever 3>&- &
	spinner=$!
	eventually has_sample_after_restatement t.ptk
	kill $spinner
	wait $spinner || true
	spinner=
	offset=$(chunks list t.ptk | awk '$3 == 8 && !seen++ { print $1 }')
	chunks flip t.ptk $((offset + 120)) 1
	exits 3 names t.ptk | awk -F'\t' '
		$6 == "corrupt" { print $1 }
		$1 == "sample" { print substr($8, 1, 2) }' | uniq | xargs >order
	equal "$(cat order)" "gap ?+ ti"
}

@test "a capture has mode 0600, and keeps an earlier file unless forced" {
	umask 0
	echo precious >t.ptk
	ptk-capture -o t.ptk "${FLOW[@]}" -- ./tiny
	equal "$(stat -c %a t.ptk) $(cat t.ptk.old)" "600 precious"
	ptk-capture -o t.ptk "${FLOW[@]}" -- ./tiny
	equal "$(echo t.ptk*) $(cat t.ptk.old)" "t.ptk t.ptk.old t.ptk.old.2 precious"
	ptk-capture -o t.ptk --force "${FLOW[@]}" -- ./tiny
	equal "$(echo t.ptk*)" "t.ptk t.ptk.old t.ptk.old.2"
}
