/* bpf.c - the eBPF programs that are loaded already.
 *
 * kallsyms has their functions' names, but not their sizes; and between them
 * lies code that it does not list, such as seccomp filters.
 */
#include "capture/hardware/bpf.h"

#include "base/alloc.h"

#include <linux/bpf.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's limit for one program. */
#define FUNCTIONS_MAX 256

struct functions {
	uint64_t starts[FUNCTIONS_MAX];
	uint32_t sizes[FUNCTIONS_MAX];
};

static int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* The kernel refuses an attr that is not zero past the fields in use. */
static union bpf_attr *cleared(union bpf_attr *attr)
{
	return memset(attr, 0, sizeof(*attr));
}

/* Returns how many functions the program has; 0 if it is gone. */
static size_t list_functions(uint32_t id, struct functions *f)
{
	struct bpf_prog_info info;
	union bpf_attr attr;
	int fd, rc;

	cleared(&attr)->prog_id = id;
	fd = call_bpf(BPF_PROG_GET_FD_BY_ID, &attr);
	if (fd < 0)
		return 0;
	memset(f, 0, sizeof(*f));
	memset(&info, 0, sizeof(info));
	info.nr_jited_ksyms = info.nr_jited_func_lens = FUNCTIONS_MAX;
	info.jited_ksyms = (uintptr_t)f->starts;
	info.jited_func_lens = (uintptr_t)f->sizes;
	cleared(&attr)->info.bpf_fd = (uint32_t)fd;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	rc = call_bpf(BPF_OBJ_GET_INFO_BY_FD, &attr);
	close(fd);
	return rc < 0 ? 0 : PTK_MIN(info.nr_jited_ksyms, FUNCTIONS_MAX);
}

static int describe_function(struct ptk_str name, uint64_t start, uint64_t size,
			     uint64_t time, ptk_record_fn *fn, void *arg)
{
	char *path = ptk_memdup(name.at, name.len);
	struct ptk_record rec = {
		.type = PERF_RECORD_MMAP2,
		.time = time,
		.cpu = -1,
		.pid = -1,
		.mmap = { .pid = -1,
			  .start = start,
			  .size = size,
			  .executable = true,
			  .kernel = true,
			  .path = path },
	};
	int rc = fn(arg, &rec);

	free(path);
	return rc;
}

int ptk_bpf_describe(const struct ptk_kallsyms *symbols, uint64_t time,
		     ptk_record_fn *fn, void *arg)
{
	struct functions f;
	union bpf_attr next;

	for (cleared(&next); call_bpf(BPF_PROG_GET_NEXT_ID, &next) == 0;
	     next.start_id = next.next_id) {
		size_t count = list_functions(next.next_id, &f);

		for (size_t i = 0; i < count; i++) {
			struct ptk_str name =
				ptk_kallsyms_name(symbols, "bpf", f.starts[i]);

			if (name.len &&
			    describe_function(name, f.starts[i], f.sizes[i],
					      time, fn, arg) < 0)
				return -1;
		}
	}
	return 0;
}
