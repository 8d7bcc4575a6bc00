#!/usr/bin/env bats
# shellcheck disable=SC2154 # run sets stderr
load common

# sample FRAME...: a sample with that chain. A bare name is the kernel's.
sample() {
	local frame places=() IFS=';'
	for frame; do
		[[ $frame == *[\!+]* ]] || frame="[kernel]!$frame"
		[[ $frame == *+0x* ]] || frame+=+0x1
		places+=("$frame")
	done
	row sample 1.000000000 0 7 7 cycles 0xffffffff81000001 "${places[0]}" - - \
		exact=1 "chain=${places[*]}" future=x
}

# The command, without the lines that frame its output.
filter() {
	ptk-filter-callchain "$@" | sed '/^#ptk/d; /^#end/d'
}

# The chains on stdin, in the notation of sample().
chains() {
	grep -o 'chain=[^[:cntrl:]]*' | sed 's/^chain=//; s/\[kernel\]!//g; s/+0x1\b//g; s/;/ /g'
}

# becomes 'FRAME...' 'FRAME...' [OPTION...]
becomes() {
	local frames
	read -ra frames <<<"$1"
	equal "$(sample "${frames[@]}" | filter "${@:3}" 2>/dev/null | chains)" "$2"
}

@test "NMI frames go, and the sample moves to the interrupted frame" {
	sample native_write_msr any_handler nmi_handle.part.0 default_do_nmi exc_nmi \
		end_repeat_nmi memcpy vfs_read >in
	run -0 --separate-stderr filter in
	equal "$output" "$(row sample 1.000000000 0 7 7 cycles - '[kernel]!memcpy+0x1' - - \
		'chain=[kernel]!memcpy+0x1;[kernel]!vfs_read+0x1' future=x)"
	contains "$stderr" "frames dropped: 6 (6 in NMIs), from 1 of 1 samples"
	contains "$stderr" "samples dropped: 0"
	filter --keep-nmi in | cmp - in
}

@test "an old kernel's true leaf stays, once, with its ip" {
	local nmi='perf_callchain perf_counter_overflow intel_pmu_handle_irq perf_counter_nmi_handler'
	nmi+=' notifier_call_chain atomic_notifier_call_chain notify_die do_nmi nmi'
	becomes "search_by_key $nmi reiserfs_iget" 'search_by_key reiserfs_iget'
	becomes "search_by_key $nmi search_by_key reiserfs_iget" 'search_by_key reiserfs_iget'
	becomes "walk $nmi walk walk main" 'walk walk main'
	becomes "a[inlined] b $nmi a[inlined] b c" 'a[inlined] b c'
	equal "$(sample f perf_callchain nmi g | filter)" "$(sample f g)"
}

@test "every entry frame counts, with any suffix, and the outermost wins" {
	local entry
	for entry in nmi end_repeat_nmi nmi_stack_correct asm_exc_nmi fred_exc_nmi \
		nmi.cold asm_exc_nmi.isra.0 'nmi#1a40'; do
		becomes "handler $entry f app!main" 'f app!main'
	done
	becomes 'a nmi b end_repeat_nmi asm_exc_nmi f' f
	becomes 'a [kernel:kvm]!handler nmi app!f' 'app!f'
}

@test "FRED's entry code goes, but not the stub that the NMI interrupted" {
	becomes 'h fred_exc_nmi fred_entry_from_kernel asm_fred_entrypoint_kernel f' f
	becomes 'h fred_exc_nmi asm_fred_entrypoint_user app!f' 'app!f'
	becomes 'h fred_exc_nmi asm_fred_entrypoint_kernel fred_entry_from_user asm_fred_entrypoint_user' \
		'fred_entry_from_user asm_fred_entrypoint_user'
}

@test "look-alikes stay, and nothing is said" {
	{
		sample f notifier_call_chain atomic_notifier_call_chain g
		sample 'app!f' 'app!nmi' 'app!main'
		sample f nmi_cpu_backtrace '[kernel:test]!nmi' g
		sample f perf_callchain g
		sample f fred_entry_from_user asm_fred_entrypoint_user
	} >in
	run -0 --separate-stderr filter in
	equal "$output" "$(<in)"
	equal "$stderr" ""
}

@test "a chain that ends at the entry frame leaves a sample with no place" {
	equal "$(sample handler nmi | filter)" \
		"$(row sample 1.000000000 0 7 7 cycles - - - - future=x)"
}

@test "each option edits the chain" {
	local chain='k1 k2 libc!read app!r app!r app!r app!main libc!start'
	becomes "$chain" 'k1 k2 app!r app!r app!r app!main' --drop '^libc!'
	becomes "$chain" 'k2 libc!read app!main libc!start' --drop '!r$' --drop k1
	becomes "$chain" 'k1 k2 libc!read app!r app!r app!r' --root '!r$'
	becomes "$chain" "$chain" --root absent
	becomes "$chain" 'k1 k2' --kernel
	becomes "$chain" 'libc!read app!r' --depth 2 --user
	becomes "$chain" 'k1 k2 libc!read app!r app!main libc!start' --fold-recursion
	becomes 'app+0x10 app+0x20 app+0x20' 'app+0x10 app+0x20' --fold-recursion
	becomes '?+0xffffffffc0001000 [kernel:ext4]!f ?+0x1000' '?+0x1000' --user
	becomes 'app!a\x3bb app!c' 'app!c' --drop 'a;b'
}

@test "dropped samples and dropped frames are counted apart, by count=" {
	{
		sample 'app!a' 'app!b' 'app!main' | sed 's/$/\tcount=10/'
		sample 'app!a' 'app!main'
		sample 'app!b'
	} >in
	run -0 --separate-stderr filter --through '!b$' --drop '!b$' in
	equal "$(chains <<<"$output")" 'app!a app!main'
	contains "$stderr" "frames dropped: 10 (0 in NMIs), from 10 of 12 samples"
	contains "$stderr" "samples dropped: 2 (1 by --through, 1 with no frame left)"
	equal "$(filter --drop app --keep-empty in | cut -f 8 | xargs)" '- - -'
	equal "$(filter --through '!a$' --through '!b$' in | wc -l)" 1
}

@test "a sample moves only when its own place goes" {
	row sample - - 7 7 cycles 0x10 'app!f+0x1' - - line=a.c:1 \
		'chain=app!i[inlined]+0x0;app!f+0x1;app!j[inlined]+0x0;app!g+0x2' >in
	equal "$(filter --drop '!i' in | cut -f 7,8,11)" "$(row 0x10 'app!f+0x1' line=a.c:1)"
	equal "$(filter --depth 1 in | cut -f 7,8)" "$(row 0x10 'app!f+0x1')"
	equal "$(filter --drop '![if]' in | cut -f 7,8,11-)" \
		"$(row - 'app!g+0x2' 'chain=app!j[inlined]+0x0;app!g+0x2')"
}

@test "resume= follows its frames" {
	sample h nmi k 'app!f' | sed 's/$/\tresume=2,3/' >in
	equal "$(filter in | cut -f 13-)" resume=1
	equal "$(filter --kernel in | cut -f 13-)" ""
}

@test "missing names, missing chains and idle patterns get a message" {
	run -0 --separate-stderr filter <(sample '[kernel]+0x10' app+0x20)
	contains "$stderr" "put ptk-symbolize before"
	run -0 --separate-stderr filter <(sample '[kernel]+0x10' 'app!f')
	contains "$stderr" "kernel frames of 1 of 1 chains have no names"
	run -0 --separate-stderr filter --drop '^f$' <(sample f | cut -f 1-10)
	contains "$stderr" "no call chains"
	contains "$stderr" "'^f$' matched no frame"
}

@test "other lines pass, and text is taken as editors leave it" {
	{
		row '#ptk' 1
		row '#novel' x
		row novel - - - - x - - - - 'chain=[kernel]!nmi+0x1'
		sample h nmi f
		row '#end' 0
	} >in
	ptk-filter-callchain in >want
	equal "$(sed 4d want)" "$(sed 4d in)"
	{ printf '\xef\xbb\xbf'; sed 's/$/\r\n/' in | head -c -3; } | ptk-filter-callchain | cmp - want
	equal "$(cat in in | filter)" "$(filter in; filter in)"
	run -3 ptk-filter-callchain <(head -n 4 in)
}

@test "bad input and bad usage are errors" {
	run -1 ptk-filter-callchain <(sample f; sample f | sed 's/chain=/chain=oops;/')
	contains "$output" "line 2"
	contains "$output" oops
	run -1 ptk-filter-callchain absent
	run -2 ptk-filter-callchain --drop '(' /dev/null
	run -2 ptk-filter-callchain --user --kernel /dev/null
	run -2 ptk-filter-callchain --depth 0 /dev/null
	sample f >in
	run -1 bash -c 'ptk-filter-callchain in >/dev/full'
}

@test "a closed pipe ends quietly" {
	run -0 --separate-stderr bash -c "yes '$(sample h nmi f)' 2>/dev/null | ptk-filter-callchain | head -n 1"
	equal "$stderr" ""
}
