/* qemu.h - what the plugin uses of QEMU 7.2, for which Debian has no header. */
#ifndef PTK_TESTS_GUEST_QEMU_H
#define PTK_TESTS_GUEST_QEMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The plugin interface. */

#define QEMU_LOADS_AND_STORES 3

struct qemu_block;
struct qemu_insn;
typedef void qemu_translate_fn(uint64_t id, struct qemu_block *block);
typedef void qemu_exec_fn(unsigned cpu, void *data);
typedef void qemu_memory_fn(unsigned cpu, uint32_t info, uint64_t address,
			    void *data);

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, qemu_translate_fn *fn);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_block *block,
					  qemu_exec_fn *fn, int flags,
					  void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_insn *insn,
					    qemu_exec_fn *fn, int flags,
					    void *data);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_insn *insn,
				      qemu_memory_fn *fn, int flags, int kinds,
				      void *data);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_block *block);
size_t qemu_plugin_tb_n_insns(const struct qemu_block *block);
struct qemu_insn *qemu_plugin_tb_get_insn(const struct qemu_block *block,
					  size_t index);
const void *qemu_plugin_insn_data(const struct qemu_insn *insn);
size_t qemu_plugin_insn_size(const struct qemu_insn *insn);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_insn *insn);
bool qemu_plugin_mem_is_store(uint32_t info);

/* That interface only observes. These are QEMU's own functions, which it
 * exports for its loadable modules. */

#define QEMU_NMI 0x200

struct qemu_cpu;

/* GLib's GByteArray. */
struct qemu_bytes {
	uint8_t *data;
	unsigned len;
};

struct qemu_bytes *g_byte_array_new(void);
struct qemu_bytes *g_byte_array_set_size(struct qemu_bytes *bytes,
					 unsigned len);

struct qemu_cpu *qemu_get_cpu(int index);
int x86_cpu_gdb_read_register(struct qemu_cpu *cpu, struct qemu_bytes *out,
			      int number);
int x86_cpu_gdb_write_register(struct qemu_cpu *cpu, void *value, int number);
int cpu_memory_rw_debug(struct qemu_cpu *cpu, uint64_t address, void *data,
			size_t size, bool write);
void *cpu_physical_memory_map(uint64_t address, uint64_t *size, bool write);
int64_t cpus_get_elapsed_ticks(void);
void qemu_mutex_lock_iothread_impl(const char *file, int line);
void qemu_mutex_unlock_iothread(void);
bool qemu_mutex_iothread_locked(void);
void cpu_interrupt(struct qemu_cpu *cpu, int mask);
bool cpu_restore_state(struct qemu_cpu *cpu, uintptr_t host_address);
_Noreturn void cpu_loop_exit_noexc(struct qemu_cpu *cpu);

#endif
