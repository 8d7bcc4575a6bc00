/* plugin.c - follow the guest's instructions, and pass on those that matter.
 * The arguments are model=NAME and pebs=FILE, in that order. */
#include "cpu.h"
#include "requests.h"

#include <stdio.h>
#include <string.h>

#define MOST_CPUS 8
/* Below it is code that boots the machine, and need not be 64-bit. */
#define FIRST_64_BIT_CODE 0x400000
/* Where Linux maps the IDT. */
#define IDT_ADDRESS 0xfffffe0000000000
#define VECTORS 256
#define VECTORS_WITH_ERROR_CODE 0x60227d00
#define HANDLER_SLOTS 0x4000
/* An interrupt pushes SS, RSP, RFLAGS, CS and then RIP. */
#define FRAME_RSP 24
#define FIXED_COUNTER_SELECTOR BIT(30)

/* An instruction. It fits in the pointer that QEMU hands to a callback. */
union place {
	struct {
		int64_t ip : 48;
		uint64_t size : 4;
		uint64_t kind : 12; /* or the length of the block that it starts
				     */
	};
	void *data;
};

struct handler {
	uint64_t ip;
	bool has_error_code;
};

int qemu_plugin_version = 1;

static struct cpu cpus[MOST_CPUS];
/* By the low bits of their addresses, which lie close together. */
static struct handler handlers[HANDLER_SLOTS];

static void read_idt(struct cpu *c)
{
	for (uint64_t i = 0; i < VECTORS; i++) {
		uint64_t low = load_linear(c, IDT_ADDRESS + 16 * i);
		uint64_t high = load_linear(c, IDT_ADDRESS + 16 * i + 8);
		uint64_t ip = high << 32 | low >> 48 << 16 | (low & 0xffff);
		struct handler *slot = &handlers[ip % HANDLER_SLOTS];

		/* Reserved exceptions keep a handler from the boot. */
		if (i < 32 && i > 19)
			continue;
		slot->has_error_code =
			i < 32 && VECTORS_WITH_ERROR_CODE >> i & 1;
		slot->ip = ip;
	}
}

static void complete(struct cpu *c, const struct branch *b)
{
	if (pt_is_on(c))
		pt_branch(c, b);
	if (lbr_is_on(c))
		lbr_branch(c, b);
}

static void complete_branch(struct cpu *c, uint64_t target)
{
	struct branch *b = &c->branch;

	/* A branch that is its own target faulted, and will run again. */
	if (b->kind == NO_BRANCH || b->kind == INTERRUPT || target == b->ip)
		return;
	b->target = target;
	complete(c, b);
	counters_count(c, EVENT_BRANCH, 1,
		       &(struct occurrence){ .ip = b->ip, .next = target });
}

/* QEMU does not tell of interrupts, so they are known by their handlers. One
 * may come before the first instruction of another's. */
static void arrive(struct cpu *c, uint64_t ip, uint64_t rsp)
{
	const struct handler *handler = &handlers[ip % HANDLER_SLOTS];
	struct branch interrupt = { .kind = INTERRUPT, .target = ip };
	uint64_t frame;

	if (handler->ip != ip || ip == c->iret_target) {
		complete_branch(c, ip);
		return;
	}
	frame = (rsp ? rsp : get_register(c, RSP)) +
		(handler->has_error_code ? 8 : 0);
	interrupt.ip = load_linear(c, frame);
	arrive(c, interrupt.ip, load_linear(c, frame + FRAME_RSP));
	if (c->branch.kind == INTERRUPT && interrupt.ip == c->branch.next)
		interrupt.ip = c->branch.ip;
	complete(c, &interrupt);
}

static void on_block(unsigned index, void *data)
{
	struct cpu *c = &cpus[index];
	union place block = { .data = data };
	uint64_t ip = (uint64_t)(int64_t)block.ip;

	if (c->watched) {
		arrive(c, ip, 0);
		if (pt_is_on(c))
			pt_block(c, ip);
		/* A block's instructions are all put down to its first. */
		counters_count(c, EVENT_INSTRUCTION, block.kind,
			       &(struct occurrence){ .ip = ip,
						     .next = ip + block.size });
	}
	c->branch.kind = NO_BRANCH;
	c->iret_target = c->new_cr3 = 0;
}

static void on_branch(unsigned index, void *data)
{
	union place insn = { .data = data };
	uint64_t ip = (uint64_t)(int64_t)insn.ip;

	cpus[index].branch =
		(struct branch){ insn.kind, ip, ip + insn.size, 0 };
}

static void on_iret(unsigned index, void *data)
{
	struct cpu *c = &cpus[index];

	(void)data;
	if (c->watched)
		c->iret_target = load_linear(c, get_register(c, RSP));
}

static void on_cr3(unsigned index, void *data)
{
	(void)data;
	cpus[index].new_cr3 = true;
}

static void on_overflow(unsigned index, void *begins)
{
	pt_overflow(&cpus[index], begins);
}

static void on_memory(unsigned index, uint32_t info, uint64_t address,
		      void *data)
{
	union place insn = { .data = data };
	uint64_t ip = (uint64_t)(int64_t)insn.ip;

	/* QEMU may also report what an interrupt after the instruction reads
	 * and writes, while it holds its big lock. */
	if (cpus[index].watched && is_user(address) &&
	    !qemu_mutex_iothread_locked())
		counters_memory(
			&cpus[index], qemu_plugin_mem_is_store(info),
			&(struct occurrence){ ip, ip + insn.size, address, 0 });
}

/* Goes on after an instruction that has been carried out here. caller is the
 * place in QEMU's translation of it. */
static _Noreturn void skip(struct cpu *c, union place insn, void *caller)
{
	struct qemu_cpu *cpu = qemu_get_cpu((int)c->index);

	cpu_restore_state(cpu, (uintptr_t)caller);
	set_register(c, RIP, (uint64_t)(int64_t)insn.ip + insn.size);
	cpu_loop_exit_noexc(cpu);
}

static void set_edx_eax(struct cpu *c, uint64_t value)
{
	set_register(c, RAX, (uint32_t)value);
	set_register(c, RDX, value >> 32);
}

static void on_cpuid(unsigned index, void *data)
{
	struct cpu *c = &cpus[index];
	union place insn = { .data = data };
	uint32_t out[4];

	if (!model_cpuid(c, (uint32_t)get_register(c, RAX),
			 (uint32_t)get_register(c, RCX), insn.ip >= 0, out))
		return;
	for (enum reg reg = RAX; reg <= RDX; reg++)
		set_register(c, reg, out[reg]);
	skip(c, insn, __builtin_return_address(0));
}

static void on_rdmsr(unsigned index, void *data)
{
	struct cpu *c = &cpus[index];
	uint64_t value;

	if (!model_read_msr(c, (uint32_t)get_register(c, RCX), &value))
		return;
	set_edx_eax(c, value);
	skip(c, (union place){ .data = data }, __builtin_return_address(0));
}

static void on_rdpmc(unsigned index, void *data)
{
	struct cpu *c = &cpus[index];
	uint64_t selector = get_register(c, RCX);
	unsigned first = selector & FIXED_COUNTER_SELECTOR ? FIRST_FIXED : 0;

	set_edx_eax(c, *counter_register(c, first + (selector & 7)));
	skip(c, (union place){ .data = data }, __builtin_return_address(0));
}

static void on_apic_read(unsigned index, void *data)
{
	struct cpu *c = &cpus[index];
	uint64_t value;

	if (!model_read_apic(get_register(c, RDI), &value))
		return;
	set_register(c, RAX, value);
	skip(c, (union place){ .data = data }, __builtin_return_address(0));
}

/* Linux reads the local APIC by "mov APIC_BASE(%rdi),%eax". */
static bool reads_apic(const uint8_t op[6])
{
	return op[0] == 0x8b && op[1] == 0x87 && op[2] == 0 && op[4] == 0x5f &&
	       op[5] == 0xff;
}

/* QEMU then runs it too, and ignores an MSR that it does not know. */
static void on_wrmsr(unsigned index, void *data)
{
	static bool has_idt;
	struct cpu *c = &cpus[index];
	union place insn = { .data = data };

	model_write_msr(c, (uint32_t)get_register(c, RCX),
			get_register(c, RDX) << 32 |
				(uint32_t)get_register(c, RAX),
			(uint64_t)(int64_t)insn.ip);
	if (c->watched && !has_idt) {
		read_idt(c);
		has_idt = true;
	}
}

static bool is_prefix(uint8_t byte)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					  0x66, 0x67, 0xf0, 0xf2, 0xf3 };

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

static enum branch_kind kind_of(const uint8_t op[3])
{
	static const enum branch_kind group5[8] = {
		[2] = INDIRECT_CALL, FAR_TRANSFER, INDIRECT_JUMP, FAR_TRANSFER
	};

	switch (op[0]) {
	case 0x70 ... 0x7f: /* Jcc */
	case 0xe0 ... 0xe3: /* LOOP, JRCXZ */
		return CONDITIONAL;
	case 0xe8:
		return DIRECT_CALL;
	case 0xe9:
	case 0xeb:
		return DIRECT_JUMP;
	case 0xc2:
	case 0xc3:
		return RETURN;
	case 0xca: /* far RET */
	case 0xcb:
	case 0xcf: /* IRET */
		return FAR_TRANSFER;
	case 0xcc:
	case 0xcd:
		return INTERRUPT;
	case 0x0f:
		if (op[1] == 0x05 || op[1] == 0x07) /* SYSCALL, SYSRET */
			return FAR_TRANSFER;
		return (op[1] & 0xf0) == 0x80 ? CONDITIONAL : NO_BRANCH;
	case 0xff:
		return group5[op[1] >> 3 & 7];
	default:
		return NO_BRANCH;
	}
}

static qemu_exec_fn *system_callback(const uint8_t op[6], uint64_t ip)
{
	if (op[0] == 0x0f && op[1] == 0xa2 && ip >= FIRST_64_BIT_CODE)
		return on_cpuid;
	if (is_user(ip))
		return NULL;
	if (model->amd && reads_apic(op))
		return on_apic_read;
	if (op[0] != 0x0f)
		return op[0] == 0xcf ? on_iret : NULL;
	switch (op[1]) {
	case 0x22:
		return (op[2] >> 3 & 7) == 3 ? on_cr3 : NULL;
	case 0x30:
		return on_wrmsr;
	case 0x32:
		return on_rdmsr;
	case 0x33:
		return on_rdpmc;
	default:
		return NULL;
	}
}

static void instrument(struct qemu_insn *insn)
{
	static const uint8_t begins[] = { OVERFLOW_BEGINS };
	static const uint8_t ends[] = { OVERFLOW_ENDS };
	uint64_t ip = qemu_plugin_insn_vaddr(insn);
	size_t size = qemu_plugin_insn_size(insn);
	union place place = { .ip = (int64_t)ip, .size = size };
	uint8_t code[32] = { 0 };
	const uint8_t *op = code;
	qemu_exec_fn *fn;

	memcpy(code, qemu_plugin_insn_data(insn), size);
	while (is_prefix(*op))
		op++;
	place.kind = kind_of(op);
	if (place.kind != NO_BRANCH)
		qemu_plugin_register_vcpu_insn_exec_cb(insn, on_branch, 0,
						       place.data);
	if ((fn = system_callback(op, ip)))
		qemu_plugin_register_vcpu_insn_exec_cb(insn, fn, 0, place.data);
	if (memcmp(code, begins, sizeof(begins)) == 0)
		qemu_plugin_register_vcpu_insn_exec_cb(insn, on_overflow, 0,
						       insn);
	if (memcmp(code, ends, sizeof(ends)) == 0)
		qemu_plugin_register_vcpu_insn_exec_cb(insn, on_overflow, 0,
						       NULL);
	if (ip - MEMORY_EVENTS_START < MEMORY_EVENTS_SIZE)
		qemu_plugin_register_vcpu_mem_cb(
			insn, on_memory, 0, QEMU_LOADS_AND_STORES, place.data);
}

static void on_translate(uint64_t id, struct qemu_block *block)
{
	size_t count = qemu_plugin_tb_n_insns(block);
	union place place = { .ip = (int64_t)qemu_plugin_tb_vaddr(block),
			      .kind = count,
			      .size = qemu_plugin_insn_size(
				      qemu_plugin_tb_get_insn(block, 0)) };

	(void)id;
	qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, 0, place.data);
	for (size_t i = 0; i < count; i++)
		instrument(qemu_plugin_tb_get_insn(block, i));
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	(void)info;
	if (argc != 2 || strncmp(argv[0], "model=", 6) != 0 ||
	    strncmp(argv[1], "pebs=", 5) != 0 || !model_choose(argv[0] + 6) ||
	    !pebs_open_copy(argv[1] + 5)) {
		fputs("plugin: give a known model=NAME and a writable "
		      "pebs=FILE\n",
		      stderr);
		return -1;
	}
	for (unsigned i = 0; i < MOST_CPUS; i++) {
		cpus[i].index = i;
		model_reset(&cpus[i]);
	}
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
	return 0;
}
