#include "capture/hardware/system.h"

#include "base/file.h"
#include "capture/facts.h"
#include "capture/hardware/bpf.h"
#include "capture/hardware/kernel.h"
#include "capture/hardware/sysfs.h"
#include "module/identity.h"
#include "perf/kallsyms.h"

#include <inttypes.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define MOST_BYTES ((size_t)256 << 20)

struct kernel {
	struct ptk_capture *cap;
	uint64_t time;
	struct ptk_kallsyms *symbols;
	int core_fd; /* /proc/kcore, or -1 */
	Elf *core;
};

/* The kernel proper, or one module. */
struct part {
	const char *module; /* "" for the kernel */
	const char *path;
	uint64_t start, size;
};

int ptk_system_write_event(struct ptk_writer *w, const struct ptk_stamp *stamp,
			   const void *body, size_t size, struct ptk_error *err)
{
	struct ptk_record rec = { .time = stamp->time,
				  .cpu = stamp->cpu,
				  .pid = stamp->pid,
				  .tid = stamp->tid };
	struct ptk_buf bytes = { 0 };
	int rc;

	ptk_thread_event_put(&bytes, &rec, (struct ptk_str){ body, size });
	rc = ptk_writer_record(w, bytes.data, rec.time, err);
	ptk_buf_free(&bytes);
	return rc;
}

int ptk_system_write_unknown_stack(struct ptk_writer *w,
				   const struct ptk_stamp *stamp,
				   struct ptk_error *err)
{
	struct ptk_thread_event_body body = { .kind = PTK_THREAD_STACK,
					      .number = -1 };

	return ptk_system_write_event(w, stamp, &body, sizeof(body), err);
}

int ptk_system_write_record(struct ptk_writer *w, const struct ptk_record *rec,
			    struct ptk_error *err)
{
	struct ptk_buf bytes = { 0 };
	int rc;

	ptk_record_put(&bytes, rec);
	rc = ptk_writer_record(w, bytes.data, rec->time, err);
	ptk_buf_free(&bytes);
	return rc;
}

int ptk_system_note(struct ptk_capture *cap, const char *text,
		    struct ptk_error *err)
{
	cap->warn("%s", text);
	return ptk_fact_write(cap->writer, "note", text, err);
}

/* Frees name. */
static struct ptk_buf slurp(char *name)
{
	char *path = ptk_kernel_path(name);
	struct ptk_buf bytes = { 0 };

	if (ptk_file_slurp(path, MOST_BYTES, &bytes) < 0)
		bytes.len = 0;
	free(path);
	return bytes;
}

static struct ptk_build_id build_id(const struct part *p)
{
	struct ptk_buf notes = slurp(
		*p->module ?
			ptk_format("/sys/module/%s/notes/.note.gnu.build-id",
				   p->module) :
			ptk_strdup("/sys/kernel/notes"));
	struct ptk_build_id id = { 0 };

	if (notes.len)
		ptk_build_id_of_notes(notes.data, notes.len, &id);
	ptk_buf_free(&notes);
	return id;
}

/* The kernel patches itself as it starts, so only its memory will do. */
static void read_code(const struct kernel *k, const struct part *p,
		      struct ptk_buf *code)
{
	GElf_Phdr segment;

	for (int i = 0; k->core && gelf_getphdr(k->core, i, &segment); i++) {
		uint64_t into = p->start - segment.p_vaddr;
		size_t size = PTK_MIN(p->size, MOST_BYTES);
		ssize_t got;

		if (segment.p_type != PT_LOAD || into >= segment.p_filesz)
			continue;
		size = PTK_MIN(size, segment.p_filesz - into);
		got = ptk_file_pread(k->core_fd, ptk_buf_reserve(code, size),
				     size, segment.p_offset + into);
		code->len = (size_t)PTK_MAX(got, 0);
		return;
	}
}

/* Frees bytes. */
static int embed(const struct kernel *k, struct ptk_module_desc desc,
		 enum ptk_module_kind kind, struct ptk_buf *bytes,
		 struct ptk_error *err)
{
	int rc = 0;

	desc.kind = kind;
	desc.size = bytes->len;
	if (bytes->len)
		rc = ptk_embed_bytes(k->cap->embedder, &desc, -1, bytes->data,
				     err);
	ptk_buf_free(bytes);
	return rc;
}

static int embed_part(const struct kernel *k, const struct part *p,
		      struct ptk_error *err)
{
	struct ptk_module_desc desc = { .path = p->path,
					.build_id = build_id(p) };
	struct ptk_record rec = {
		.type = PERF_RECORD_MMAP2,
		.misc = PERF_RECORD_MISC_KERNEL,
		.time = k->time,
		.cpu = -1,
		.pid = -1,
		.mmap = { .pid = -1,
			  .start = p->start,
			  .size = p->size,
			  .offset = *p->module ? 0 : p->start,
			  .build_id = desc.build_id,
			  .executable = true,
			  .kernel = true,
			  .path = p->path },
	};
	struct ptk_buf bytes = { 0 };

	ptk_kallsyms_list(k->symbols, p->module, p->start, p->size, &bytes);
	if (embed(k, desc, PTK_MODULE_SYMBOLS, &bytes, err))
		return -1;
	bytes = (struct ptk_buf){ 0 };
	read_code(k, p, &bytes);
	if (embed(k, desc, PTK_MODULE_KERNEL, &bytes, err))
		return -1;
	return ptk_system_write_record(k->cap->writer, &rec, err);
}

static int by_start(const void *a, const void *b)
{
	return PTK_ORDER(((const struct part *)a)->start,
			 ((const struct part *)b)->start);
}

/* A line of /proc/modules is "NAME SIZE USES USERS STATE ADDRESS". */
static bool parse_module(char *line, struct part *p)
{
	const char *field[6];

	for (size_t i = 0; i < PTK_COUNT(field); i++)
		if (!(field[i] = strsep(&line, " ")))
			return false;
	p->module = field[0];
	p->size = strtoull(field[1], NULL, 10);
	p->start = strtoull(field[5], NULL, 16);
	return p->start;
}

static int embed_modules(const struct kernel *k, struct ptk_error *err)
{
	char *text = ptk_sysfs_text("/proc/modules"), *rest = text;
	PTK_VEC(struct part) parts = { 0 };
	struct part p = { 0 };
	int rc = 0;

	while (rest)
		if (parse_module(strsep(&rest, "\n"), &p))
			*PTK_PUSH(parts) = p;
	PTK_SORT(parts, by_start);
	for (size_t i = 0; i < parts.count && !rc; i++) {
		char *path = ptk_format("[%s]", parts.at[i].module);

		p = parts.at[i];
		p.path = path;
		/* Since Linux 6.4 the size counts data that lie elsewhere. */
		if (i + 1 < parts.count)
			p.size = PTK_MIN(p.size,
					 parts.at[i + 1].start - p.start);
		rc = embed_part(k, &p, err);
		free(path);
	}
	free(parts.at);
	free(text);
	return rc;
}

static int open_core(struct kernel *k, struct ptk_error *err)
{
	k->core_fd = ptk_sysfs_open("/proc/kcore");
	if (k->core_fd >= 0)
		k->core = ptk_elf_of_fd(k->core_fd);
	if (k->core)
		return 0;
	return ptk_system_note(
		k->cap,
		"the kernel's flow cannot be decoded without its "
		"code: /proc/kcore needs CAP_SYS_RAWIO, "
		"CONFIG_PROC_KCORE and no lockdown",
		err);
}

/* From this function on, the next thread runs. */
static int write_switch_ip(const struct kernel *k, struct ptk_error *err)
{
	uint64_t ip = ptk_kallsyms_address(k->symbols, "__switch_to");
	char *value = ptk_format("0x%" PRIx64, ip);
	int rc = ip ? ptk_fact_write(k->cap->writer, "pt-switch-ip", value,
				     err) :
		      0;

	free(value);
	return rc;
}

struct record_output {
	struct ptk_writer *writer;
	struct ptk_error *err;
};

static int write_described(void *arg, const struct ptk_record *rec)
{
	const struct record_output *out = arg;

	return ptk_system_write_record(out->writer, rec, out->err);
}

int ptk_system_embed_kernel(struct ptk_capture *cap, uint64_t time,
			    bool with_code, struct ptk_error *err)
{
	struct ptk_buf text = slurp(ptk_strdup("/proc/kallsyms"));
	struct kernel k = { cap, time, ptk_kallsyms_parse(&text), -1, NULL };
	struct part p = { .module = "", .path = "[kernel.kallsyms]_text" };
	uint64_t end = 0;
	int rc;

	if (k.symbols) {
		p.start = ptk_kallsyms_address(k.symbols, "_text");
		end = ptk_kallsyms_address(k.symbols, "_etext");
	}
	p.size = end - p.start;
	if (!p.start || end <= p.start)
		rc = ptk_system_note(
			cap,
			"the kernel's addresses have no names: "
			"/proc/kallsyms hides them without CAP_SYSLOG, "
			"or sysctl kernel.kptr_restrict=0",
			err);
	else if ((with_code &&
		  (open_core(&k, err) || write_switch_ip(&k, err))) ||
		 embed_part(&k, &p, err))
		rc = -1;
	else
		rc = embed_modules(&k, err) ?:
			     ptk_bpf_describe(k.symbols, time, write_described,
					      &(struct record_output){
						      cap->writer, err });
	elf_end(k.core);
	if (k.core_fd >= 0)
		close(k.core_fd);
	ptk_kallsyms_free(k.symbols);
	return rc;
}

int ptk_system_embed_vdso(struct ptk_capture *cap, struct ptk_build_id *id,
			  struct ptk_error *err)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct ptk_module_desc desc = { .kind = PTK_MODULE_FILE,
					.path = "[vdso]" };
	int rc = 0;

	if (image) {
		/* The section headers come last, and whole pages are mapped. */
		desc.size =
			image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr);
		desc.size += -desc.size % PTK_PAGE;
		rc = ptk_embed_bytes(cap->embedder, &desc, -1, image, err);
	}
	*id = desc.build_id;
	return rc;
}
