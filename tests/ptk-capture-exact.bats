#!/usr/bin/env bats
# The decoded instructions are those that the CPU reports when single-stepped.

load capture

setup_file() {
	common_setup
	compile single-step single-step.c
	compile flow capture-flow.c -Wl,-z,now
}

# offsets PROGRAM [FLAG...]: of that file's instructions in t.ptk.
offsets() {
	ptk-decode --insns "${@:2}" t.ptk | awk -F'\t' -v module="${1##*/}+" '
		$1 == "gap" { print }
		$1 == "insn" && index($8, module) == 1 { print substr($8, length(module) + 1) }'
}

# same_as_stepped STATUS PROGRAM [ARGUMENT...]
same_as_stepped() {
	local expected=$1 program
	program=$(command -v "$2")
	shift 2
	ulimit -c 0
	run "-$expected" single-step stepped "$program" "$@"
	[ "$(wc -l <stepped)" -gt 150 ]
	for options in '' '--timing fine' "--only ${program##*/}"; do
		# shellcheck disable=SC2086 # several words, or none
		run "-$expected" capture $options "$program" "$@"
		offsets "$program" | cmp - stepped
		offsets "$program" --reference | cmp - stepped
	done
}

@test "jump tables and indirect calls, across PSBs" {
	same_as_stepped 0 flow tables
}

@test "recursion deeper than the return stack" {
	same_as_stepped 0 flow recursion
}

@test "tail calls" {
	same_as_stepped 0 flow tail-calls
}

@test "longjmp and swapcontext" {
	same_as_stepped 0 flow longjmp contexts
}

@test "nested signals, and faults that are repaired or escaped from" {
	same_as_stepped 0 flow signals
}

@test "a fatal fault" {
	same_as_stepped 139 flow crash
}

@test "rep and lock instructions" {
	same_as_stepped 0 flow prefixes
}

@test "folded, inverted, prefixed and mid-block branches" {
	same_as_stepped 0 flow oddities
}

@test "retpolines and return thunks" {
	compile thunks capture-flow.c -Wl,-z,now -fcf-protection=none \
		-mindirect-branch=thunk -mfunction-return=thunk
	same_as_stepped 0 ./thunks recursion tail-calls longjmp signals
}

@test "unoptimised code at a fixed address" {
	compile fixed capture-flow.c -O0 -fno-pie -no-pie -Wl,-z,now
	same_as_stepped 0 ./fixed tail-calls longjmp signals prefixes oddities
}

@test "C++ exceptions, with the unwinder's own instructions" {
	need g++
	compile throw capture-throw.cc -static-libgcc -static-libstdc++ -Wl,-z,now
	same_as_stepped 0 ./throw
}

# random_program SEED: assembly for a program with no library. Its branches go
# forward or to later functions, and all depend on a generator in %rbx.
random_program() {
	awk -v seed="$1" 'function pick(n) { return int(rand() * n) }
	function piece(f,  kind, callee) {
		kind = pick(12); callee = "f" (f + 1 + pick(12 - f))
		print "imul $1103515245, %rbx; add $12345, %rbx; ror $7, %rbx"
		if (kind < 4) print "cmp $" pick(256) ", %bl; j" cc[1 + pick(16)] " 1f"
		if (kind == 4) print "mov $" pick(2) ", %eax; test %eax, %eax; j" cc[1 + pick(16)] " 1f"
		if (kind == 5) print "mov %ebx, %ecx; and $1, %ecx; jrcxz 1f"
		if (kind == 6) print "mov %ebx, %ecx; and $7, %ecx; inc %ecx; 2: loop 2b"
		if (kind == 7) print "mov %ebx, %ecx; and $3, %ecx; lea -64(%rsp), %rdi; rep stosb"
		if (kind == 8) print "lock xadd %ecx, -8(%rsp); mov $39, %eax; syscall"
		if (kind == 9) print "test $7, %bl; jz " callee
		if (kind == 10) print "lea 1f(%rip), %rax; test $1, %bl; jz 2f; push %rax; ret; 2:"
		print pick(5) ? "nop" : pick(2) ? "call " callee : "lea " callee "(%rip), %rax; call *%rax"
		print "1:"
	}
	BEGIN {
		srand(seed); split("o no b ae e ne be a s ns p np l ge le g", cc)
		print ".globl _start; _start: mov $" seed ", %ebx; mov $20, %ebp"
		print "3: call f0; call f3; dec %ebp; jnz 3b; mov $231, %eax; xor %edi, %edi; syscall"
		for (f = 0; f < 12; f++) {
			print "f" f ":"
			for (i = 0; i < 8; i++) piece(f)
			print "ret"
		}
		print "f12: ret"
	}'
}

@test "generated programs, from the first instruction to the last" {
	for seed in ${PTK_SEEDS:-1 2 3 4}; do
		echo "seed $seed"
		random_program "$seed" | gcc -x assembler -static -nostdlib -o random -
		same_as_stepped 0 ./random
	done
}
