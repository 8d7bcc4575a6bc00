#include "capture/hardware/process.h"

#include "base/file.h"
#include "capture/hardware/kernel.h"
#include "module/identity.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, counted from the one after the name. */
#define STAT_THREADS 17
#define STAT_START 19

static int describe_threads(struct ptk_record rec, ptk_record_fn *fn, void *arg)
{
	ptk_numbers threads = { 0 };
	int rc = 0;

	rec.type = PERF_RECORD_COMM;
	rec.comm.pid = rec.pid;
	ptk_sysfs_list_numbers(&threads, "/proc/%d/task", rec.pid);
	for (size_t i = 0; i < threads.count && !rc; i++) {
		char *name = ptk_sysfs_text("/proc/%d/task/%d/comm", rec.pid,
					    threads.at[i]);

		rec.tid = rec.comm.tid = threads.at[i];
		rec.comm.name = name;
		if (name)
			rc = fn(arg, &rec);
		free(name);
	}
	free(threads.at);
	return rc;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
static bool parse_mapping(char *line, struct ptk_mmap *map)
{
	const char *range = strsep(&line, " "),
		   *permissions = strsep(&line, " ");
	const char *offset = strsep(&line, " ");
	char *rest;

	strsep(&line, " ");
	if (!line)
		return false;
	map->start = strtoull(range, &rest, 16);
	map->size = strtoull(rest + 1, NULL, 16) - map->start;
	map->executable = strchr(permissions, 'x');
	map->offset = strtoull(offset, NULL, 16);
	map->inode = strtoull(line, &rest, 10);
	rest += strspn(rest, " ");
	map->path = *rest ? rest : "//anon";
	if (!map->inode && *rest != '[')
		map->offset = map->start;
	return strcmp(rest, "[vsyscall]") != 0;
}

int ptk_process_describe(int pid, uint64_t time, bool with_data,
			 ptk_record_fn *fn, void *arg)
{
	struct ptk_record rec = { .misc = PERF_RECORD_MISC_USER,
				  .time = time,
				  .cpu = -1,
				  .pid = pid,
				  .tid = pid };
	char *maps = ptk_sysfs_text("/proc/%d/maps", pid), *rest = maps;
	int rc = describe_threads(rec, fn, arg);

	rec.type = PERF_RECORD_MMAP2;
	rec.mmap.pid = rec.mmap.tid = pid;
	while (rest && !rc)
		if (parse_mapping(strsep(&rest, "\n"), &rec.mmap) &&
		    (rec.mmap.executable || with_data))
			rc = fn(arg, &rec);
	free(maps);
	return rc;
}

/* Returns false if the process has gone. */
static bool read_stat(int pid, char *state, int field, uint64_t *value)
{
	char *text = ptk_sysfs_text("/proc/%d/stat", pid);
	char *rest = text ? strrchr(text, ')') : NULL;
	bool there = rest && rest[1];

	if (there) {
		rest += 2;
		*state = *rest;
		while (field--)
			strsep(&rest, " ");
		*value = rest ? strtoull(rest, NULL, 10) : 0;
	}
	free(text);
	return there;
}

bool ptk_process_ended(int pid)
{
	uint64_t threads;
	char state;

	/* The first thread is a zombie too while the others run on. */
	return !read_stat(pid, &state, STAT_THREADS, &threads) ||
	       (state == 'Z' && threads <= 1);
}

bool ptk_mapping_is_file_code(const struct ptk_mmap *map)
{
	return map->executable && map->path[0] == '/' && map->path[1] != '/' &&
	       strncmp(map->path, "/dev/zero", 9) != 0 &&
	       strncmp(map->path, "/anon_hugepage", 14) != 0;
}

bool ptk_mapping_is_program(const struct ptk_mmap *map)
{
	char *link = ptk_kernel_path(ptk_format("/proc/%d/exe", map->pid));
	char target[PATH_MAX];
	ssize_t len = readlink(link, target, sizeof(target));

	free(link);
	return len > 0 &&
	       ptk_str_is((struct ptk_str){ target, (size_t)len }, map->path);
}

static bool is_mapped_file(int fd, const struct ptk_mmap *map)
{
	struct ptk_build_id id;
	struct stat st;
	bool same;
	Elf *elf;

	if (!map->build_id.size)
		return fstat(fd, &st) == 0 && st.st_ino == map->inode;
	elf = ptk_elf_of_fd(fd);
	same = ptk_build_id_of_elf(elf, &id) &&
	       ptk_build_id_equal(&id, &map->build_id);
	elf_end(elf);
	return same;
}

/* Opens a mapped file through the kernel's link to it in /proc. No inode is
 * compared, since on an overlay it may be that of another layer. Frees link. */
static int open_link(char *link, const struct ptk_mmap *map)
{
	char *path = ptk_kernel_path(link), target[PATH_MAX];
	ssize_t len = readlink(path, target, sizeof(target));
	int fd = len > 0 ? ptk_file_open_regular(path) : -1;

	free(path);
	if (fd < 0 || is_mapped_file(fd, map) ||
	    (!map->build_id.size &&
	     ptk_str_is((struct ptk_str){ target, (size_t)len }, map->path)))
		return fd;
	close(fd);
	return -1;
}

static int keep_if_mapped(int fd, const struct ptk_mmap *map)
{
	if (fd < 0 || is_mapped_file(fd, map))
		return fd;
	close(fd);
	return -1;
}

int ptk_mapping_open(const struct ptk_mmap *map)
{
	int fd = keep_if_mapped(
		ptk_sysfs_open("/proc/%d/root%s", map->pid, map->path), map);

	if (fd < 0)
		fd = keep_if_mapped(ptk_file_open_regular(map->path), map);
	if (fd < 0)
		fd = open_link(ptk_format("/proc/%d/map_files/%" PRIx64
					  "-%" PRIx64,
					  map->pid, map->start,
					  map->start + map->size),
			       map);
	if (fd < 0)
		fd = open_link(ptk_format("/proc/%d/exe", map->pid), map);
	return fd;
}

int64_t ptk_process_start_time(int pid)
{
	struct timespec wall, boot;
	uint64_t ticks;
	char state;

	if (!read_stat(pid, &state, STAT_START, &ticks))
		return 0;
	clock_gettime(CLOCK_REALTIME, &wall);
	clock_gettime(CLOCK_BOOTTIME, &boot);
	return wall.tv_sec - boot.tv_sec - 2 +
	       (int64_t)ticks / sysconf(_SC_CLK_TCK);
}
