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

# faulting_program SEED: assembly that computes, reads its flags near and far,
# and touches pages that are not there yet. The handler prints the registers and
# the address of the instruction, and repairs the fault.
faulting_program() {
	awk -v seed="$1" 'function pick(n) { return int(rand() * n) }
	function one_of(list,  words) { return words[1 + pick(split(list, words, "|"))] }
	function insn(list,  text) {
		text = one_of(list)
		while (sub(/R/, "%r" 8 + pick(4), text)) continue
		sub(/M/, pick(2) ? "area + " 4096 * ++pages : "-8(%rsp)", text)
		sub(/N/, pick(3) ? pick(99) : pick(30000), text)
		sub(/C/, one_of("z|nz|c|nc|s|be"), text)
		print text
	}
	BEGIN {
		srand(seed)
		print ".globl _start; _start: mov $13, %eax; mov $11, %edi; mov $action, %esi"
		print "xor %edx, %edx; mov $8, %r10d; syscall; mov $10, %eax; mov $area, %edi"
		print "mov $4096 * 1000, %esi; syscall; mov %rdi, %r11; mov %rsi, -8(%rsp); cmp %rsi, %rdi"
		for (i = 0; i < 400; i++) {
			insn("add R, R|sub $N, R|xor R, R|cmp R, M|test R, M|neg R|shl $3, R|shr R|" \
				"inc R|cmp R, R; jmp 1f; 1: shl $0, R|adc R, R|sbb $N, R|cmpw $N, M|add M, R")
			for (n = pick(4); n > 0; n--)
				insn("mov M, R|mov R, M|mov M, R; mov $N, R|movw $N, M|movl $N, M|" \
					"lea N(R, R), R|movzbq M, R|movups M, %xmm0|mov $N, %r8w|nopl N(R)|" \
					"movabs $N, R|mov $N, %r9d|jmp 1f; 1:|{disp32} jmp 1f; 1:|not R")
			insn("nop|nop|setC %r10b|cmovC R, R|jC 1f; not R; 1:|jC 1f; add R, R; 1:")
		}
		print "mov 0, %rax; handler: mov 16(%rsi), %rbx; mov %rdx, %rbp; mov $1, %edi"
		print "mov $1, %eax; lea 40(%rbp), %rsi; mov $32, %edx; syscall"
		print "mov $1, %eax; lea 168(%rbp), %rsi; mov $8, %edx; syscall"
		print "mov $10, %eax; mov %rbx, %rdi; mov $4096, %esi; mov $3, %edx; test %rbx, %rbx"
		print "jnz 1f; mov $231, %eax; 1: syscall; ret; restorer: mov $15, %eax; syscall"
		print ".data; action: .quad handler, 0x4000004, restorer, 0"
		print ".bss; .balign 4096; area: .skip 4096 * 1000"
	}'
}

@test "a fault shows the registers that the CPU has, and the program resumes" {
	for seed in ${PTK_SEEDS:-1 2 3 4}; do
		echo "seed $seed"
		faulting_program "$seed" | gcc -x assembler -static -nostdlib -o faulting -
		./faulting >expected
		(($(wc -c <expected) > 40 * 100))
		capture ./faulting | cmp - expected
		single-step stepped ./faulting >expected
		offsets faulting | cmp - stepped
	done
}
