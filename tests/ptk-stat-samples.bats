#!/usr/bin/env bats
# ptk-stat --callchain and --mem.

load common
load lines

profile() {
	sample cycles 'copy parse main' count=400
	sample cycles 'copy print main' count=200
	sample cycles 'copy rare main' count=4
	sample cycles 'walk walk walk main' count=296
	sample cycles 'parse main' count=100
}

# access EVENT FUNCTION ADDRESS [TAG...]
access() {
	row sample 1.0 - "${PID:-7}" "${TID:-7}" "$1" 0x10 "app!$2+0x0" "$3" "[heap]+$3" "${@:4}"
}

@test "--callchain draws each hot function's callers as perf does" {
	equal "$(profile | ptk-stat --callchain --top 2)" "$(
		cat <<-'END'
			Hottest functions and their callers: 1,000 samples of cycles
			     self  inclusive    samples  function
			   60.40%     60.40%        604  app!copy
			        |
			        ---app!copy
			           |
			           |--40.00%--app!parse
			           |          app!main
			           |
			            --20.00%--app!print
			                      app!main

			   29.60%     29.60%        296  app!walk
			        |
			        ---app!walk
			           app!walk
			           app!walk
			           app!main

			  (1 more; --top 0 shows all)

			Hottest functions with their callees: 1,000 samples of cycles
			     self  inclusive    samples  function
			    0.00%    100.00%      1,000  app!main
			   60.40%     60.40%        604  app!copy
			  (4 more; --top 0 shows all)
		END
	)"
	contains "$(profile | ptk-stat --callchain --min-percent 0)" '--0.40%--app!rare'
}

@test "--inclusive draws the callees" {
	equal "$(profile | ptk-stat --inclusive --top 1 --min-percent 25 | sed -n 3,14p)" "$(
		cat <<-'END'
			    0.00%    100.00%      1,000  app!main
			        |
			        ---app!main
			           |
			           |--50.00%--app!parse
			           |          |
			           |           --40.00%--app!copy
			           |
			            --29.60%--app!walk
			                      app!walk
			                      app!walk
		END
	)"
}

@test "a recursive function counts once in its inclusive share" {
	profile | ptk-stat --callchain --tsv >out
	equal "$(table inclusive 3,6 <out | head -n 4)" \
		"$(text '100.00 app!main' '60.40 app!copy' '50.00 app!parse' '29.60 app!walk')"
	equal "$(table chains 5- <out | head -n 1)" '400 app!copy;app!parse;app!main'
}

@test "samples without a chain count, and are owned up to" {
	{ profile && record sample cycles app!idle+0x0 - count=1000; } >lines
	run -0 ptk-stat --callchain lines
	contains "$output" '50.00%     50.00%      1,000  app!idle'
	contains "$output" '1,000 of these samples had no chain'
}

@test "chains that were cut short are owned up to" {
	{ profile && sample cycles copy cut=stack count=250; } >lines
	contains "$(ptk-stat --callchain lines)" 'The chains of 250 of the cycles samples (20.00%) lack'
	equal "$(ptk-stat --tsv lines | table '#cut')" 'cycles 20.00 250 250'
}

@test "a chain of 100,000 frames is no trouble" {
	sample cycles f | awk '{ printf "%s", $0; for (i = 0; i < 100000; i++) printf ";app!f%d+0x4", i; print "" }' >deep
	equal "$(ptk-stat --callchain deep | grep -c '^ *app!f')" 100000
}

@test "--mem gives exact percentiles by source, function and cache line" {
	{
		access mem-loads scan 0x1000 lat=5 src=l1 count=50
		access mem-loads scan 0x1038 lat=20 src=l2 count=40
		access mem-loads chase 0x1040 lat=200 src=dram count=9
		access mem-loads chase 0x1048 lat=3000 src=dram
	} >lines
	ptk-stat --mem --tsv lines >out
	equal "$(table mem 5-12 <out)" '100 100.00 59 5 20 200 3000 50,0,40,0,0,9,0,0,0,1'
	equal "$(table mem-sources 5-11,13 <out)" "$(text '10 82.05 480 200 200 3000 3000 dram' \
		'40 13.68 20 20 20 20 20 l2' '50 4.27 5 5 5 5 5 l1')"
	equal "$(table mem-functions 5,8,9,13 <out)" "$(text '10 200 200 app!chase' '90 5 20 app!scan')"
	equal "$(table mem-lines 5,13- <out)" "$(text '10 0x1040 7 [heap]' '90 0x1000 7 [heap]')"
	run -0 ptk-stat --mem lines
	contains "$output" 'mean 59, p50 5, p90 20, p99 200, max 3,000'
	contains "$output" '16     31  40.00%       40  ################################'
	contains "$output" '[     #   .]  dram'
	contains "$output" 'None: no line was sampled in more than one thread'
}

@test "--mem weighs by period, and shows no latency where none was measured" {
	{
		access mem-loads a 0x1000 lat=10 period=1
		access mem-loads a 0x1000 lat=90 period=9
		access mem-stores b 0x1000
	} >lines
	equal "$(ptk-stat --mem --tsv lines | table mem 2,7,8)" "$(text 'mem-loads 82 90' 'mem-stores - -')"
	contains "$(ptk-stat --mem lines)" 'These samples have no latency'
}

@test "--mem tells true sharing from false sharing and from reading" {
	{
		TID=1 access mem-stores bump 0x1000 op=store count=6
		TID=2 access mem-loads peek 0x1008 op=load snoop=hitm lat=90 count=4
		TID=1 access mem-stores lock 0x2000
		TID=2 access mem-loads spin 0x2000 lat=70 count=2
		TID=1 access mem-loads look 0x3000 lat=9
		TID=2 access mem-loads look 0x3000 lat=9
		TID=1 access mem-stores own 0x4000
		PID=8 TID=8 access mem-stores own 0x4000
		TID=1 access mem-stores wake 0xffff888000001000
		PID=8 TID=8 access mem-stores wake 0xffff888000001000
	} >lines
	equal "$(ptk-stat --mem --tsv lines | table shared 2-8,10)" "$(text \
		'4 4 6 2 false 0x1000 7 app!bump' '0 0 2 2 true 0xffff888000001000 - app!wake' \
		'0 2 1 2 true 0x2000 7 app!spin' '0 2 0 2 read 0x3000 7 app!look')"
}

@test "--callchain agrees with perf report on a recording" {
	need_perf_record
	# Without a PLT, whose stubs perf 6.1 takes for a part of _init.
	compile chains spin.c -O0 -fno-plt
	perf record -q -N -e cpu-clock:u -g --user-callchains -o perf.data ./chains 400
	ptk-decode perf.data | ptk-symbolize >lines
	ours() { ptk-stat --callchain --tsv lines | table "$1" 3,6 | sed -n 's/ chains!/ /p' | sort; }
	theirs() {
		perf report -i perf.data --stdio -s dso,sym -g none "$1" 2>/dev/null | tr -d % |
			awk 'NF > 3 && $(NF - 2) == "chains" && $NF !~ /^0x/ { print $1, $NF }' | sort
	}
	equal "$(ours functions)" "$(theirs --no-children)"
	equal "$(ours inclusive)" "$(theirs --children)"
	# The tree under the hottest function, down to main.
	forks() { sed 's/chains!//' | awk '/ hot$/ && !seen++ { on = 1 } !NF { on = 0 } on' | grep -oE -- '[0-9.]+%--.*' | sort; }
	ptk-stat --callchain lines >ours.txt
	perf report -i perf.data --stdio --no-children -s sym -g callee >theirs.txt 2>/dev/null
	contains "$(forks <ours.txt)" '%--main'
	equal "$(forks <ours.txt)" "$(forks <theirs.txt)"
}

@test "--mem reads real load latencies as perf does" {
	need perf
	need_shared recordings/weight_struct.data
	file=$SHARED/recordings/weight_struct.data
	equal "$(ptk-decode "$file" | ptk-stat --mem --tsv | table mem 11 | sort -n | tail -n 1)" \
		"$(perf script -f -i "$file" -F weight | awk '$1 > most { most = $1 } END { print most }')"
}

@test "--mem --top gives the first rows of the whole tables, ties included" {
	for i in {1..60}; do
		for TID in 7 8; do
			access loads f "$(printf 0x%x $((i * i * 64)))" "lat=$((i % 4 * 10))"
		done
	done >in
	ptk-stat --mem --tsv in >all
	ptk-stat --mem --tsv --top 3 in >top
	for table in mem-lines shared; do
		equal "$(grep -c "^$table" all)" 60
		equal "$(grep "^$table" top)" "$(grep -m 3 "^$table" all)"
	done
}
