# shellcheck shell=sh
# shellcheck source=common.sh
. /common.sh

capture unmounted -- dies fault
mount -t tracefs nodev /sys/kernel/tracing
capture fault -- dies fault
capture fault-snapshot --snapshot -- dies fault
capture children -- sh -c 'dies abort; dies term; dies; exit 3'
capture term -- dies term
# shellcheck disable=SC2016 # the command's shell expands it
capture many -- taskset -c 1 sh -c 'kill -STOP $PPID; dies many; kill -CONT $PPID
	ptk-mark drained; dies'

capture deadlock-abort --snapshot --buffer 32K -- deadlock /
capture deadlock --snapshot --buffer 32K -- deadlock /tmp/enough &
eventually grep -q stuck deadlock.log
ptk-mark --snapshot now
touch /tmp/enough
wait

rm /tmp/enough
deadlock /tmp/enough >stuck 2>&1 &
target=$!
eventually grep -q stuck stuck
capture deadlock-attach --snapshot --buffer 32K -p $target &
await_recorder
ptk-mark --snapshot now
touch /tmp/enough
wait

# This user can name the tracepoints, but not open them.
mount -o remount,mode=755,gid=1000 /sys/kernel/tracing
capture_as_user forbidden -- dies fault
capture_as_user deadlock-user --snapshot --buffer 32K -- deadlock /
