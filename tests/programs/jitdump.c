/* jitdump.c - a JIT that describes its code in jit-PID.dump. It runs "first" at
 * one address, then "second" at the same address, and then moves that.
 *
 * Usage: jitdump LOOPS. Each function is called once, and loops so often. */
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

typedef void code_fn(long);

static FILE *dump;
static volatile int done;

static void put(uint64_t value, size_t size)
{
	fwrite(&value, size, 1, dump);
}

static void begin_record(uint32_t type, size_t size)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	put(type, 4);
	put(16 + size, 4);
	put(now.tv_sec * 1000000000ULL + now.tv_nsec, 8);
}

static void put_ids(const uint8_t *at)
{
	put(getpid(), 4);
	put(gettid(), 4);
	put((uintptr_t)at, 8);
}

/* 1: dec %rdi; jnz 1b; on the line given, and a ret on the next. */
static void generate(uint8_t *at, const char *name, int line, int index)
{
	const uint8_t code[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3, index };
	const char file[] = "/src/my script.js";

	memcpy(at, code, sizeof(code));
	begin_record(2, 16 + 2 * 16 + sizeof(file) + 2);
	put((uintptr_t)at, 8);
	put(2, 8);
	put((uintptr_t)at, 8);
	put(line, 8);
	fwrite(file, sizeof(file), 1, dump);
	put((uintptr_t)at + 5, 8);
	put(line + 1, 8);
	put(0xff, 2); /* the same file */

	begin_record(0, 40 + strlen(name) + 1 + sizeof(code));
	put_ids(at);
	put((uintptr_t)at, 8);
	put(sizeof(code), 8);
	put(index, 8);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, sizeof(code), 1, dump);
}

static void move(uint8_t *to, const uint8_t *from, int index)
{
	memcpy(to, from, 7);
	begin_record(1, 48);
	put_ids(to);
	put((uintptr_t)from, 8);
	put((uintptr_t)to, 8);
	put(7, 8);
	put(index, 8);
}

/* The pause lets a trace with coarse times show which came first. */
static APART void run(const uint8_t *code, long loops)
{
	fflush(dump);
	usleep(20000);
	((code_fn *)code)(loops);
	done++;
	usleep(20000);
}

int main(int argc, char **argv)
{
	uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long loops = argc == 2 ? strtol(argv[1], NULL, 10) : 1;
	char path[32];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	dump = fopen(path, "w+");
	if (code == MAP_FAILED || !dump ||
	    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump),
		 0) == MAP_FAILED)
		return 1;
	put(0x4a695444, 4);
	put(1, 4);
	put(40, 4);
	put(EM_X86_64, 8);
	put(getpid(), 4);
	put(0, 8);
	put(0, 8);

	generate(code, "first", 10, 1);
	run(code, loops);
	generate(code, "second one", 20, 2);
	run(code, loops);
	move(code + 64, code, 2);
	run(code + 64, loops);
	return fclose(dump) != 0;
}
