# shellcheck shell=sh
# shellcheck source=common.sh
. /common.sh

# Each run's samples fit the ring, however late the recorder is.
capture loads --sample mem-loads:u -c 97 --registers -- memory 0x10000000 12000
capture loads-lbr --sample mem-loads:u -c 97 --lbr -- memory 0x20000000 8000
capture stores --sample mem-stores:u -c 97 -- memory 0x30000000 20000
capture calls --sample mem-loads:u -c 997 --chain lbr -- memory 0x40000000 20000
capture cycles-lbr --sample cycles:u -c 100003 --lbr -- memory 0x50000000 200000
capture several --sample cycles:u --sample branches:u --sample mem-stores:u -c 10007 -- \
	taskset -c 1 memory 0x60000000 200000
capture taking-turns --sample cycles:uppp --sample cpu/event=0xc0,umask=1/uppp \
	--sample branches:uppp -c 1000003 -- calls 10
capture counted --count=branches:u -- calls 100000

limit=/proc/sys/kernel/perf_event_max_sample_rate
share=/proc/sys/kernel/perf_cpu_time_max_percent
echo 99 >$share
echo 250 >$limit
capture throttled --sample cycles:u --chain fp -c 10007 -- calls 1000000
echo 100000 >$limit
echo 0 >$share
