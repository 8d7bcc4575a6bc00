// Is entered from outside in the ways that C++ adds, and prints how often each
// cb_ function ran, and under what.
#include "callbacks.h"

#include <pthread.h>
#include <stdexcept>

extern "C" {

// A landing pad that is the first instruction of a .cold part.
void pad_in_cold_part(void);
__asm__(".pushsection .data.rel.ro, \"aw\"\n"
	".balign 8\n"
	".Lpersonality: .quad __gxx_personality_v0\n"
	".popsection\n"
	".text\n"
	".type pad_in_cold_part, @function\n"
	"pad_in_cold_part: .cfi_startproc\n"
	"	.cfi_personality 0x9b, .Lpersonality\n"
	"	.cfi_lsda 0x1b, .Lcold_table\n"
	"	push %rax\n"
	"	.cfi_adjust_cfa_offset 8\n"
	".Lcold_call: call host_throw@PLT\n"
	".Lcold_call_end: ud2\n"
	"	.cfi_endproc\n"
	".size pad_in_cold_part, . - pad_in_cold_part\n"
	".type pad_in_cold_part.cold, @function\n"
	"pad_in_cold_part.cold: .cfi_startproc\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	mov %rax, %rdi\n"
	"	call _Unwind_Resume@PLT\n"
	"	.cfi_endproc\n"
	".size pad_in_cold_part.cold, . - pad_in_cold_part.cold\n"
	".pushsection .gcc_except_table, \"a\", @progbits\n"
	".Lcold_table: .byte 0xff, 0xff, 1, 4\n"
	"	.uleb128 .Lcold_call - pad_in_cold_part\n"
	"	.uleb128 .Lcold_call_end - .Lcold_call\n"
	"	.uleb128 pad_in_cold_part.cold - pad_in_cold_part, 0\n"
	".popsection\n");

CALLBACK void cb_in_cleanup(void)
{
	RAN("host_nested");
}

struct cleanup {
	~cleanup()
	{
		host_nested(cb_in_cleanup);
	}
};

CALLBACK void cb_throws(void)
{
	RAN("host_nested");
	throw std::runtime_error("thrown");
}

CALLBACK void cb_thrown_through(void)
{
	cleanup on_the_way;

	RAN("host_call");
	host_nested(cb_throws);
}

// The call after it shows whether the stack was unwound far enough.
CALLBACK void cb_catches(void)
{
	RAN("host_call");
	try {
		host_call(cb_thrown_through, 1);
	} catch (const std::exception &) {
	}
}

CALLBACK void cb_throws_to_host(void)
{
	RAN("host_try");
	throw 1;
}

CALLBACK void *cb_thread(void *unused)
{
	cleanup at_the_end;

	RAN("-");
	pthread_exit(unused);
}

CALLBACK __attribute__((destructor)) void cb_destructor(void)
{
	RAN("__libc_start_main");
	print_runs();
}
}

static __attribute__((noinline)) void rethrow(int depth)
{
	try {
		if (!depth)
			pad_in_cold_part();
		rethrow(depth - 1);
	} catch (int) {
		if (depth < 3)
			throw;
	}
}

static cleanup after_main;

int main()
{
	pthread_t thread;

	host_call(cb_catches, 3);
	host_try(cb_throws_to_host, 3);
	rethrow(3);
	pthread_create(&thread, nullptr, cb_thread, nullptr);
	return pthread_join(thread, nullptr);
}
