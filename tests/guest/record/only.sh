# shellcheck shell=sh
# shellcheck source=common.sh
. /common.sh

mkfifo /tmp/go
sql='with recursive n(i) as (select 1 union all select i + 1 from n where i < 50) select sum(i) from n'

capture command --only callbacks -- callbacks 200
capture pipeline --only callbacks -- taskset -c 1 sh -c 'callbacks 200 | callbacks 100'
capture grandchildren --only callbacks -- \
	taskset -c 1 sh -c 'sh -c "callbacks 200 | callbacks 100; :" | (callbacks 50; :)'
capture turns --only relay -- taskset -c 1 sh -c 'relay send 1000 | relay receive 1000'
capture per-thread --only callbacks --per-thread -- sh -c 'callbacks 200; :'
capture function --only callbacks:compare -- callbacks 200
capture_as_user user-only --only callbacks -- sh -c 'callbacks 200 | callbacks 100'
capture library --only libwork -- loader /programs/lib/libwork.so 1000
capture lld --only libwork-lld -- loader /programs/lib/libwork-lld.so 1000
capture sqlite --only libsqlite3 -- sh -c "sqlite3 :memory: '$sql' | cat"
capture never --only libnever -- calls 10

mkdir /tmp/upper /tmp/work /tmp/merged
mount -t overlay overlay /tmp/merged -o lowerdir=/programs,upperdir=/tmp/upper,workdir=/tmp/work
capture overlay --only callbacks -- /tmp/merged/callbacks 200
capture overlay-library --only libwork -- loader /tmp/merged/lib/libwork.so 1000

# Three copies of a library, for two filters.
for copy in 1 2 3; do
	mkdir /tmp/$copy
	cp /programs/lib/libwork.so /tmp/$copy/libwork.so.$copy
done
capture too-many --only libwork -- \
	env LD_PRELOAD="$(echo /tmp/[123]/libwork.so.*)" calls 10

# Signals and job control work as ever while the command is held.
# shellcheck disable=SC2016 # the command's shell expands it
capture signals --only calls -- sh -c 'trap "echo caught" USR1; kill -USR1 $$
	sh -c "kill -STOP \$\$; calls 1000" &
	until grep -q "^State:.*stop" /proc/$!/status; do :; done
	while kill -CONT $! 2>/dev/null; do sleep 0.1; done
	kill -TERM $$'

# The command outlives a recorder that is killed while it holds every system call.
# shellcheck disable=SC2016 # the command's shell expands it
capture killed --only libnever -- sh -c 'kill -KILL $PPID; calls 1 && touch survived'
eventually test -e survived

# attach NAME MODULE FILE COMMAND...: starts the command, and records it once it
# has mapped FILE.
attach() {
	name=$1 module=$2 file=$3
	shift 3
	"$@" 2>"$name.out" &
	target=$!
	eventually has_mapped $target "$file"
	capture "$name" --only "$module" -p $target &
	await_recorder
}

attach attach callbacks /programs/callbacks callbacks 200 /tmp/go
echo >/tmp/go
wait

attach attach-library libwork-lld /programs/loader \
	loader /programs/lib/libwork-lld.so 1000 /tmp/go
echo >/tmp/go
eventually has_mapped $target libwork-lld
await_recorder
echo >/tmp/go
wait

attach attach-child calls busybox sh -c 'read -r line </tmp/go; calls 10; :'
echo >/tmp/go
wait
