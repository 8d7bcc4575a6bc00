# shellcheck shell=sh
# shellcheck source=common.sh
. /common.sh

keep probe ptk-probe --tsv
keep selftest ptk-probe --selftest --require pt
capture plain -- calls 20000
capture fine --timing fine -- calls 20000
perf_record perf --buildid-mmap -e intel_pt/cyc/u -- calls 20000
capture overflow -- overflow 3000
capture unknown-code -- generated 20000
keep snapshot taskset -c 1 ptk-capture --backend hardware -o snapshot.ptk \
	--snapshot --buffer 32K -- calls 500000
capture_as_user user -- calls 20000

# On one CPU, so that the threads share a buffer.
capture threads -- taskset -c 1 pingpong 1000
capture coarse --timing coarse -- taskset -c 1 pingpong 1000
capture coarse-pipeline --timing coarse -- \
	taskset -c 1 sh -c 'relay send 500 | relay receive 500'
capture coarse-per-thread --timing coarse --per-thread -- env taskset -c 1 calls 1000
# shellcheck disable=SC2016 # the command's shell expands it
capture whole-cpus -a --timing coarse --buffer 64M -- \
	sh -c 'echo pid $$; exec taskset -c 1 pingpong 200'
capture kernel --kernel --buffer 16M -- taskset -c 1 pingpong 200

# --only keeps the C library out, so that the trace grows in small steps.
capture small-buffer --buffer 32K --only flood -- taskset -c 1 flood 1000

# As on a real-time system, ordinary tasks get no share of the spinning CPU. The
# spin ends only once the recorder has answered, well after it first had to
# fetch that CPU's trace.
throttle=/proc/sys/kernel/sched_rt_runtime_us
usual=$(cat $throttle)
echo -1 >$throttle
taskset -p -c 0 $$ >/dev/null
keep realtime taskset -c 0,1 ptk-capture --backend hardware -o realtime.ptk -- \
	taskset -c 1 spin spinning &
eventually test -e spinning
sleep 2
await_recorder
rm spinning
wait
echo "$usual" >$throttle
