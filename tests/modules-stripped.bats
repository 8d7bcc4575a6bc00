#!/usr/bin/env bats
# Names and lines from outside .symtab and .debug_*: Go's own table,
# MiniDebugInfo and the files that DWARF refers to. A recording holds them all.

load capture
load symbolize

export GOCACHE=$BATS_FILE_TMPDIR/go GOPATH=$BATS_FILE_TMPDIR/gopath GOFLAGS=

# go_program OUTPUT LINKER-FLAGS [BUILD-FLAG...]
go_program() {
	need go
	go build -ldflags="-B 0x$(md5sum <<<"$*" | cut -c1-32) $2" "${@:3}" -o "$1" \
		"$TESTS/programs/symbols.go"
}

@test "a stripped Go program has the names and lines that its DWARF gave" {
	need llvm-addr2line
	for how in internal external; do
		go_program full "-linkmode=$how -compressdwarf=false"
		strip -o app full
		# As when the system's linker makes a position-independent program.
		[ $how = internal ] || objcopy --rename-section .gopclntab=.data.rel.ro app
		nm -n full | awk '$2 ~ /[Tt]/ && $3 ~ /^(main\.|runtime\.gc[A-Z])/ { print $1 }' >starts
		[ "$(wc -l <starts)" -gt 10 ]
		offsets full <starts | names app |
			diff <(offsets full <starts | names full | sed 's/\[go.shape.*\]/[...]/') -
		objdump -d --no-show-raw-insn full | awk '/^[0-9a-f]* </ { ours = /<main\./ }
			ours && /^ / && !/int3/ { sub(/:/, "", $1); print $1 }' >addresses
		sed 's/^/0x/' addresses | llvm-addr2line -e full | sed 's/^/line=/' >expected
		offsets full <addresses | samples app | ptk-symbolize --lines | records sample 12 |
			diff expected -
	done
}

@test "Go's names outlive the program, and a minimal cut keeps only those that ran" {
	go_program app '-s -w'
	GOMAXPROCS=1 GODEBUG=asyncpreemptoff=1 capture -- ./app
	rm app
	ptk-decode t.ptk | ptk-symbolize >lines
	equal "$(calls 'main.(*ledger).add') $(calls main.main.func1)" '123 123'
	contains "$(ptk-decode t.ptk | ptk-symbolize --lines | grep -F 'app!main.repeat+')" symbols.go:16

	ptk-cut --minimal --redact -o small.ptk t.ptk
	ptk-decode small.ptk | ptk-symbolize | records branch 6,8,10 |
		diff <(records branch 6,8,10 <lines) -
	zstd -dc t.ptk >whole
	zstd -dc small.ptk >small
	grep -qaF runtime.printpanics whole
	run -1 grep -aoF -e runtime.printpanics -e symbols.go small
}

@test "so do MiniDebugInfo's" {
	need xz
	built_with LZMA
	sample_program full
	mini_debug full app
	capture --only app:spin -- ./app 9
	rm app
	decode
	equal "$(grep -c $'\tapp!spin+0x0$' lines)" 1

	ptk-cut --minimal -o small.ptk t.ptk
	ptk-decode small.ptk | ptk-symbolize | records branch | diff <(records branch <lines) -
	for file in t small; do
		{
			module_line full
			offset_of full twin_entry | samples full | records sample
		} | sed "s|$PWD/full|/gone|" >in
		{ row '#trace' $file.ptk && cat in; } | ptk-symbolize | records sample 8 >$file.txt
	done
	equal "$(cat t.txt small.txt | xargs)" "m!twin_entry+0x0 m+0x$(offset_of full twin_entry)"
}

# Records ./app, deletes it and these files, and looks for an inlined frame.
inlined_after_deleting() {
	capture -- ./app 200
	rm app "$@"
	ptk-decode --profile 11 t.ptk | ptk-symbolize --lines >lines
	grep -qF 'app!innermost[inlined]' lines
	# shellcheck disable=SC2002 # a pipe, so that the modules go by the cache
	cat t.ptk | ptk-decode --profile 11 | ptk-symbolize --lines | records sample |
		cmp - <(records sample <lines)
	ptk-cut --redact --force -o redacted.ptk t.ptk
	zstd -dc redacted.ptk >redacted
	run -1 grep -a innermost redacted
}

@test "a recording holds the .dwo, .dwp and dwz files of its programs" {
	need dwp dwz
	sample_program app -gsplit-dwarf
	inlined_after_deleting ./*.dwo
	sample_program app -gsplit-dwarf -gdwarf-4
	dwp -e app
	rm ./*.dwo
	inlined_after_deleting app.dwp
	sample_program app
	sample_program other -no-pie
	dwz -m common -M common app other
	inlined_after_deleting common
}
