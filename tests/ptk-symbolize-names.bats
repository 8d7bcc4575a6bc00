#!/usr/bin/env bats
# The names that ptk-symbolize gives, judged by nm, objdump and readelf.

load common
load symbolize

setup_file() {
	common_setup
	need gcc g++ gawk objdump
	sample_program app
	export APP=$PWD/app
}

# Compares the first and the last byte of each function with nm's list.
agrees_with_nm() {
	nm -S --defined-only "${@:2}" "$1" |
		gawk 'NF == 4 && $3 ~ /^[tTWi]$/ && $4 !~ /^(outer|nested)$/ { sub(/@.*/, "", $4); print }' >listed
	[ "$(wc -l <listed)" -ge 10 ]
	gawk '{ printf "%s\n%x\n", $1, strtonum("0x" $1) + strtonum("0x" $2) - 1 }' listed |
		offsets "$1" | names "$1" --no-demangle | paste - - | paste listed - >both
	gawk 'NR == FNR { known[$1, $4]; next }
	{
		split($5, first, /[#+]/)
		last = sprintf("%s+0x%x", substr($5, 1, length($5) - 4), strtonum("0x" $2) - 1)
		if (!(($1, first[1]) in known) || $5 !~ /\+0x0$/ || $6 != last) { print; bad = 1 }
	}
	END { exit bad }' listed both
}

# agrees_on_stubs FILE OBJDUMP: each of its NAME@plt labels is our name too.
agrees_on_stubs() {
	"$2" -d "$1" | sed -n 's/^\([0-9a-f]*\) <\([^*]*@plt\)>:$/\1 \2+0x0/p' >stubs
	[ "$(wc -l <stubs)" -ge 2 ]
	equal "$(offsets "$1" <stubs | names "$1")" "$(cut -d' ' -f2 stubs)"
}

# callees FILE FUNCTION [COPY]: our names for the targets of its direct calls.
callees() {
	objdump -d --disassemble="$2" "$1" | sed -n 's/.*\tcall  *\([0-9a-f]*\) .*/\1/p' |
		offsets "$1" | names "${3:-$1}"
}

@test "functions start and end where nm says, however they are linked" {
	for flags in -pie -no-pie -static -m32 -fuse-ld=gold '-O0 -Wl,-z,noseparate-code'; do
		# shellcheck disable=SC2086 # some are two flags
		sample_program app $flags
		agrees_with_nm app
	done
}

@test "so do those of the C library, by its dynamic symbols" {
	libc=$(realpath "$(gcc -print-file-name=libc.so.6)")
	agrees_with_nm "$libc" -D
	for name in malloc free puts read write fopen strlen strchr qsort; do
		nm -D --defined-only "$libc" | grep " $name@@" | offsets "$libc" | names "$libc" >got
		equal "$(cat got)" "$name+0x0"
	done
}

@test "of several aliases, the public one is shown" {
	equal "$(name_of "$APP" __fetch_impl 1)" fetch+0x1
	equal "$(name_of "$APP" pick)" indirect+0x0
}

@test "functions that share a name are told apart by their offsets" {
	offset_of "$APP" twin >twins
	equal "$(wc -l <twins)" 2
	equal "$(names "$APP" <twins)" "$(sed 's/.*/twin#&+0x0/' twins)"
}

@test "assembly: no size, labels, a nested function, and the gap after" {
	equal "$(for i in 0 3 4 5 6 7 8 9; do offset_of "$APP" unsized $i; done | names "$APP" | xargs)" \
		'unsized+0x0 unsized+0x3 outer+0x0 outer+0x1 nested+0x0 nested+0x1 outer+0x4 outer+0x5'
	equal "$(name_of "$APP" outer 6)" "m+0x$(offset_of "$APP" outer 6)"
}

@test "variables are named, in .data and .bss" {
	equal "$(name_of "$APP" counters 31)" counters+0x1f
	equal "$(name_of "$APP" zeroed)" zeroed+0x0
	equal "$(echo 0 ffffffffffffffff | xargs -n1 | names "$APP" | xargs)" 'm+0x0 m+0xffffffffffffffff'
}

@test "a stripped file has sub_HEX for each unwind entry, and no other names" {
	sample_program full -no-pie
	strip -o app full
	readelf --debug-dump=frames app | sed -n 's/.* FDE .*pc=\(.*\)\.\.\(.*\)/\1 \2/p' >entries
	instructions app >addresses
	gawk 'NR == FNR { from[NR] = strtonum("0x" $1); to[NR] = strtonum("0x" $2); next }
	{
		a = strtonum("0x" $1)
		name = sprintf("m+0x%x", a - 0x400000)
		for (i in from)
			if (a >= from[i] && a < to[i])
				name = sprintf("sub_%x+0x%x", from[i] - 0x400000, a - from[i])
		print name
	}' entries addresses >expected
	grep -q '^m+' expected
	grep -q '^sub_' expected
	offsets app <addresses | names app | diff expected -
}

@test "an exported function does not lend its name to the local one after it" {
	sample_program full -shared -fPIC -fno-asynchronous-unwind-tables
	strip -o lib.so full
	equal "$(offset_of full spin 1 | names lib.so)" spin+0x1
	equal "$(offset_of full twin | names lib.so)" "$(offset_of full twin | sed 's/^/m+0x/')"
	equal "$(offset_of full unsized 2 | names lib.so)" "m+0x$(offset_of full unsized 2)"
}

@test "PLT stubs have objdump's names: lazy, .plt.got, .plt.sec, 32-bit" {
	for flags in -pie -no-pie '-fcf-protection -Wl,-z,ibtplt' -Wl,-z,now -fuse-ld=gold \
		-m32 '-m32 -no-pie -fno-pie' '-m32 -Wl,-z,ibtplt' '-shared -fPIC'; do
		# shellcheck disable=SC2086 # some are several flags
		sample_program app $flags
		agrees_on_stubs app objdump
		contains "$flags: $(callees app main)" indirect@plt+0x0
	done
}

@test "lld's retpoline stubs have the names of the same calls in a plain link" {
	need ld.lld
	for flags in -pie -Wl,-z,now -m32 '-m32 -no-pie -fno-pie'; do
		# shellcheck disable=SC2086 # some are several flags
		sample_program plain -fuse-ld=lld $flags
		# shellcheck disable=SC2086
		sample_program app -fuse-ld=lld -Wl,-z,retpolineplt $flags
		callees plain main >expected
		grep -x 'puts@plt+0x0' expected
		callees app main | diff expected -
	done
}

@test "MiniDebugInfo names what .dynsym leaves out" {
	need xz
	built_with LZMA
	sample_program app -rdynamic
	mini_debug app mini
	nm app | awk '$2 ~ /^[Tt]$/ { print $1 }' | offsets app >all
	names mini <all >found
	names app <all | diff found -
	grep -q '^twin#' found
}

@test "a static program's stubs are named after their IFUNCs" {
	for flags in -static '-static -m32' -static-pie; do
		# shellcheck disable=SC2086 # some are several flags
		sample_program app $flags
		callees app main >called
		[[ $flags == *-m32 ]] || grep -x 'strlen@plt+0x0' called
		grep -x 'indirect@plt+0x0' called
	done
	strip -o stripped app
	callees app main stripped | grep -x "sub_$(offset_of app pick)@plt+0x0"
}

@test "lld's stubs are named, for Arm too" {
	need clang ld.lld llvm-objdump
	sample_program app -fuse-ld=lld
	agrees_on_stubs app objdump
	agrees_with_nm app
	echo 'int one(int), two(int); int both(int x) { return one(x) + two(x); }' >lib.c
	clang --target=aarch64-linux-gnu -O2 -fPIC -shared -nostdlib -fuse-ld=lld -Wl,--build-id -o a64.so lib.c
	agrees_on_stubs a64.so llvm-objdump
	clang --target=armv7-linux-gnueabihf -mthumb -O2 -fPIC -shared -nostdlib -fuse-ld=lld -Wl,--build-id -o arm.so lib.c
	llvm-objdump -d --triple=thumbv7 arm.so | sed -n 's/.*\tblx\t0x\([0-9a-f]*\).*/\1/p' >called
	equal "$(offsets arm.so <called | names arm.so | xargs)" 'one@plt+0x0 two@plt+0x0'
	readelf -sW arm.so | awk '$8 == "both" { print $2; exit }' >thumb
	equal "$(offsets arm.so <thumb | names arm.so)" both+0x1
}

@test "C++ names are those of nm -C, with #HEX where two demangle alike" {
	compile app symbols.cc
	nm -nC --defined-only app | grep ' [TW] .*shop::' | uniq >listed
	offsets app <listed | names app >ours
	equal "$(sed -E 's/(#[0-9a-f]+)?\+0x0$//' ours)" "$(cut -d' ' -f3- listed)"
	equal "$(grep -c '#' ours) $(grep -c '~Cart()#' ours)" '2 2'
	contains "$(callees app main)" 'operator new(unsigned long)@plt+0x0'
	equal "$(offset_of app _ZN4shop4CartD0Ev | names app --no-demangle)" _ZN4shop4CartD0Ev+0x0
}

@test "Rust names of both schemes are demangled" {
	equal "$(name_of "$APP" _ZN4shop4cart5total17h0123456789abcdefE)" shop::cart::total+0x0
	equal "$(name_of "$APP" _RINvCs1234_4shop4sortAhj4_EB2_)" 'shop::sort::<[u8\x3b 4]>+0x0'
	for name in _ZN4shop3sum17h{1f2e3d4c5b6a7988E,fedcba9876543210E.llvm.1234} _RNvCs1234_4shop3sum; do
		equal "$(name_of "$APP" "$name")" "shop::sum#$(offset_of "$APP" "$name")+0x0"
	done
}

@test "a name that is not mangled, or that would take gigabytes, stays as it is" {
	equal "$(name_of "$APP" _Zebra)" _Zebra+0x0
	sample_program app -DHUGE_NAME
	huge=$(nm app | awk '/_Z4huge/ { print $3 }')
	equal "$(name_of app "$huge")" "$huge+0x0"
}

@test "a signal handler returns to the trampoline, not to the byte before it" {
	sample_program app -static
	at=$(offset_of app __restore_rt)
	{
		module_line app
		row sample - - 1 1 x - - - - "chain=?+0x1;m+0x$at"
	} | ptk-symbolize | grep -F 'chain=?+0x1;m!__restore_rt+0x0'
}

@test "damaged tables cost names, and nothing worse" {
	instructions "$APP" | awk 'NR % 9 == 0' | offsets "$APP" >some
	size=$(stat -c %s "$APP")
	cp "$APP" app
	samples app <some >in
	RANDOM=5
	for _ in {1..25}; do
		cp "$APP" app
		for _ in {1..8}; do
			printf '%b' "\\x$(printf %x $((RANDOM % 256)))\\xff" |
				dd of=app bs=1 seek=$((1024 + RANDOM % (size - 1024))) conv=notrunc status=none
		done
		ptk-symbolize --lines in >out 2>err
		equal "$(ptk-symbolize out 2>/dev/null | grep -c ^sample)" "$(wc -l <some)"
	done
}
