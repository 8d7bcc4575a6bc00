# shellcheck shell=sh
# shellcheck source=common.sh
. /common.sh

capture unmounted -- dies fault
mount -t tracefs nodev /sys/kernel/tracing
capture fault -- dies fault
capture fault-snapshot --snapshot -- dies fault
capture children -- sh -c 'dies abort; dies term; dies; exit 3'
capture term -- dies term
# This user can name the tracepoints, but not open them.
mount -o remount,mode=755,gid=1000 /sys/kernel/tracing
capture_as_user forbidden -- dies fault
