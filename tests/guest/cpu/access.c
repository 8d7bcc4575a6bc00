/* access.c - the guest's registers, memory, clock and NMI line. */
#include "cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Above this address, RAM is one piece. */
#define HIGH_RAM 0x100000
#define DEBUGCTL_FREEZE_LBRS_ON_PMI BIT(11)

static struct qemu_cpu *qemu_cpu(const struct cpu *c)
{
	return qemu_get_cpu((int)c->index);
}

const void *get_wide_register(struct cpu *c, enum reg reg)
{
	if (!c->bytes)
		c->bytes = g_byte_array_new();
	g_byte_array_set_size(c->bytes, 0);
	x86_cpu_gdb_read_register(qemu_cpu(c), c->bytes, reg);
	return c->bytes->data;
}

uint64_t get_register(struct cpu *c, enum reg reg)
{
	uint64_t value = 0;

	memcpy(&value, get_wide_register(c, reg), reg == RFLAGS ? 4 : 8);
	return value;
}

void set_register(struct cpu *c, enum reg reg, uint64_t value)
{
	x86_cpu_gdb_write_register(qemu_cpu(c), &value, reg);
}

static _Noreturn void bad_address(uint64_t address)
{
	fprintf(stderr, "plugin: the guest has no memory at %#lx\n", address);
	abort();
}

uint64_t load_linear(struct cpu *c, uint64_t address)
{
	uint64_t value;

	if (cpu_memory_rw_debug(qemu_cpu(c), address, &value, 8, false))
		bad_address(address);
	return value;
}

void store_linear(struct cpu *c, uint64_t address, void *data, size_t size)
{
	if (cpu_memory_rw_debug(qemu_cpu(c), address, data, size, true))
		bad_address(address);
}

uint8_t *physical(uint64_t address)
{
	static _Thread_local uint8_t *ram;
	static _Thread_local uint64_t size = UINT32_MAX;

	if (!ram)
		ram = cpu_physical_memory_map(HIGH_RAM, &size, true);
	if (address - HIGH_RAM >= size)
		bad_address(address);
	return ram + (address - HIGH_RAM);
}

uint64_t guest_tsc(void)
{
	return (uint64_t)cpus_get_elapsed_ticks();
}

void raise_pmi(struct cpu *c, uint64_t status)
{
	if (c->msr[MSR_DEBUGCTL] & DEBUGCTL_FREEZE_LBRS_ON_PMI)
		status |= GLOBAL_LBR_FROZEN;
	c->msr[MSR_GLOBAL_STATUS] |= status;
	/* Linux always has the local APIC deliver it as an NMI. */
	qemu_mutex_lock_iothread_impl(__FILE__, __LINE__);
	cpu_interrupt(qemu_cpu(c), QEMU_NMI);
	qemu_mutex_unlock_iothread();
}

uint64_t made_up(struct cpu *c)
{
	c->random = c->random * 6364136223846793005 + 1442695040888963407;
	return c->random >> 24;
}
