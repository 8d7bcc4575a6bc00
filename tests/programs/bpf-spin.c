/* bpf-spin.c - load an eBPF program called "spin", say so, and have the kernel
 * run it in this process. It is attached to nothing.
 *
 * Usage: bpf-spin ROUNDS. With 0 it goes on until its input has ended. */
#include <linux/bpf.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LENGTH 2000

int main(int argc, char **argv)
{
	static struct bpf_insn code[LENGTH];
	static char packet[64];
	static union bpf_attr load, run;
	struct pollfd input = { .events = POLLIN };
	long rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 1;
	long fd;

	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ BPF_ALU64 | BPF_MUL | BPF_K,
					     .imm = 3 };
	code[0].code = BPF_ALU64 | BPF_MOV | BPF_K;
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insns = (uintptr_t)code;
	load.insn_cnt = LENGTH;
	load.license = (uintptr_t) "";
	memcpy(load.prog_name, "spin", 4);
	fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	if (fd < 0 || puts("loaded") < 0 || fflush(stdout))
		return 1;
	run.test.prog_fd = fd;
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 1000;
	for (long i = 0; rounds ? i < rounds : poll(&input, 1, 0) == 0; i++)
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) < 0)
			return 1;
	return 0;
}
