#!/usr/bin/env bats
# The call tracker, judged by gdb, callgrind and the programs' own counts.
load calls

setup() {
	common_setup
	need_tracer
	need gdb valgrind
}

# Without debug data, gdb shows only the frames that are on the stack.
build() {
	compile app "$@" -g0
}

judge_c() {
	build calls.c "$@"
	capture ./app >counts
	same_counts_as_program counts
	# After each longjmp, only the returns that follow tell the level.
	same_stacks_as_gdb 3
}

judge_cxx() {
	build calls.cc "$@"
	capture ./app >counts
	same_counts_as_program counts
	same_stacks_as_gdb 0
	same_self_as_callgrind '^own_'
	equal "$(spans '!own_throw$' | cut -f6 | xargs)" 'return unwound unwound unwound'
}

judge_go() {
	need go
	GOCACHE=$BATS_FILE_TMPDIR/go GOPATH=$PWD/path go build "$@" -o app "$TESTS/programs/calls.go"
	capture ./app 2>counts
	same_counts_as_program counts
	same_self_as_callgrind '^own_leaf$'
	# The order of the goroutines may differ from run to run.
	equal "$(traced_stacks | sed 's/^cut //' | sort)" "$(gdb_stacks | sort)"
}

@test "C at -O0" {
	judge_c -O0
	same_self_as_callgrind '^own_(fib|leaf|tail|compare|sort|arrays|handler|split|rare|thrower)$'
}

@test "C at -O2, with tail calls, a cold part and lazy binding" {
	judge_c -O2 -Wl,-z,lazy
	nm app | grep -q own_split.cold
	same_self_as_callgrind '^own_(fib|leaf|tail|compare|sort|arrays|handler|split|rare|thrower)$'
	equal "$(spans '!own_(tail|split)' | cut -f6,10)" "$(row tail app!own_tail+0x0 && row return app!own_split+0x0)"
	equal "$(spans '!main$' | grep -v -e stack= -e cut= | tag depth)" 3
	equal "$(spans '!qsort(@plt)?$' | cut -f10)" 'libc.so.6!qsort+0x0'
	equal "$(spans '@plt|sub_10[0-9a-f]0$|_dl_runtime_resolve')" ''
}

@test "retpolines are no calls" {
	build calls.c -mindirect-branch=thunk -mfunction-return=thunk -fcf-protection=none
	capture ./app >counts
	same_counts_as_program counts
	same_stacks_as_gdb 3
	equal "$(spans thunk)" ''
	equal "$(spans '!own_(tail|fib)$' | cut -f6 | sort | uniq -c | xargs)" '465 return 1 tail'
}

@test "a cold part with no name is no call either" {
	build calls.c
	nm app | awk '$3 ~ /^own_(split|rare)/ { sub(/^0*/, "", $1); print "app+0x" $1, $3 }' | sort >places
	equal "$(wc -l <places)" 3
	strip app
	capture ./app >counts
	equal "$(ptk-decode --spans t.ptk | records span 6,10 | sort -k2 | join -2 2 -o 1.2,2.1 places - | sort | xargs)" \
		'own_rare return own_split return'
}

@test "C++ with exceptions at -O0" { judge_cxx -O0; }
@test "C++ with exceptions at -O2" { judge_cxx -O2; }
@test "Go without optimisation" { judge_go -gcflags='-N -l'; }
@test "Go with optimisation" { judge_go; }

@test "exceptions unwind in lines whose trace is gone" {
	build calls.cc -static
	capture ./app >counts
	ptk-decode --calls t.ptk | ptk-symbolize >lines
	ptk-render --to folded lines >wanted
	rm app t.ptk
	grep -v '^#' lines | ptk-render --to folded | cmp - wanted
}

@test "coroutines have their own stacks, however they switch" {
	local way
	build coroutines.c
	for way in ucontext return jump; do
		capture ./app "$way"
		# Only the 11 probes straight after a switch are cut.
		same_stacks_as_gdb 11 "$way"
		equal "$(spans '!own_yield$' | cut -f6 | sort | uniq -c | xargs)" '4 open 11 return'
		equal "$(spans '!own_(first|second|twin)$' | tag stack | sort -u | wc -l)" 4
		# What other coroutines run meanwhile is not counted, and the
		# calls of the twins may be either's.
		equal "$(spans '!own_step$' | grep -F return | tag insns | sed 's/[0-9][0-9]*/N/' | sort | uniq -c | xargs)" '4 - 2 N'
		spans '!own_step$' | tag insns | awk '$1 > 2000 { exit 1 }'
	done
}

@test "boost.context's fibers" {
	build fibers.cc -lboost_context
	capture ./app
	same_stacks_as_gdb 0
}

@test "where the trace starts late, a switch proves no caller" {
	build coroutines.c
	capture ./app ucontext
	ptk-decode --calls t.ptk | ptk-symbolize | sed '1,/\tcall\t.*!probe+0x0/{/^#/!d}' |
		ptk-render --to folded | sed -n 's/probe [0-9]*$/probe/p' |
		awk -F';' '{ for (i = NF; i; i--) printf "%s;", $i; print "" }' | own_frames | sort -u | xargs >got
	equal "$(cat got)" 'probe; probe;main; probe;own_first; probe;own_second; probe;own_twin; probe;own_yield;'
}

@test "the timeline gives each coroutine a track" {
	need jq
	build coroutines.c
	capture --timing fine ./app ucontext
	for view in --calls --spans; do
		ptk-decode "$view" t.ptk | ptk-symbolize | ptk-render --to timeline >out.json
		equal "$(jq '[.traceEvents[] | select(.name | test("^(main|own_(first|second))$")) | .tid] | unique | length' out.json)" 3
	done
}

@test "a thread whose start a ring has lost has no whole chain, and one in the ring has" {
	cat >app.c <<-'END'
		#include <pthread.h>
		volatile int sink;
		void leaf(void) { sink++; }
		void *work(void *count)
		{
			for (long i = 0; i < (long)count; i++)
				leaf();
			return (void *)(long)*(volatile int *)0;
		}
		int main(int argc, char **argv)
		{
			pthread_t thread;
			pthread_create(&thread, 0, work, (void *)(argc > 1 ? 2000000L : 20L));
			pthread_join(thread, 0);
		}
	END
	gcc -o app app.c
	ulimit -c 0
	exits 139 capture --snapshot --buffer 64K ./app long
	equal "$(spans '!leaf$' | tail -n 1 | tag cut)" trace
	exits 139 capture --snapshot ./app
	equal "$(spans '!leaf$' | grep -vc cut=)" 20
}
