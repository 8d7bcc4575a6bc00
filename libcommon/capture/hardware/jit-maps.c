/* jit-maps.c - embed the /tmp/perf-PID.map files of recorded processes. */
#include "capture/hardware/jit-maps.h"

#include "base/file.h"
#include "capture/hardware/process.h"
#include "capture/hardware/sysfs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE_SIZE ((size_t)8 << 20)

/* Looks in the process's own /tmp, under the pid that it sees. */
static int open_map(const struct ptk_jit_map *map)
{
	int64_t own_pid = ptk_sysfs_status(map->pid, "NSpid", 10, map->pid);
	int64_t user = ptk_sysfs_status(map->pid, "Uid", 10, geteuid());
	int fd = ptk_sysfs_open("/proc/%d/root/tmp/perf-%" PRId64 ".map",
				map->pid, own_pid);
	struct stat st;

	if (fd < 0 && ptk_process_ended(map->pid))
		fd = ptk_sysfs_open("/tmp/perf-%d.map", map->pid);
	if (fd < 0)
		return -1;
	/* Anyone can write to /tmp, and an earlier process had this pid too. */
	if (fstat(fd, &st) == 0 && (st.st_uid == user || !st.st_uid) &&
	    st.st_mtime >= map->started)
		return fd;
	close(fd);
	return -1;
}

void ptk_jit_maps_watch(struct ptk_jit_maps *maps, int pid)
{
	struct ptk_jit_map map = { .pid = pid };

	for (size_t i = 0; i < maps->list.count; i++)
		if (maps->list.at[i].pid == pid)
			return;
	map.started = ptk_process_start_time(pid);
	map.fd = open_map(&map);
	*PTK_PUSH(maps->list) = map;
}

/* Takes whole lines only: the process may be in the middle of one. */
static int embed_map(struct ptk_jit_map *map, struct ptk_embedder *embedder,
		     struct ptk_error *err)
{
	struct ptk_module_desc desc = { .kind = PTK_MODULE_SYMBOLS,
					.path = "[jit]" };
	char *text = ptk_realloc(NULL, PIECE_SIZE, 1);
	int rc = 0;

	while (!rc) {
		ssize_t got =
			ptk_file_pread(map->fd, text, PIECE_SIZE, map->taken);
		const char *end =
			got > 0 ? memrchr(text, '\n', (size_t)got) : NULL;

		if (!end)
			break;
		desc.size = (size_t)(end + 1 - text);
		desc.build_id.size = 0;
		map->taken += desc.size;
		rc = ptk_embed_bytes(embedder, &desc, map->pid, text, err);
	}
	free(text);
	return rc;
}

int ptk_jit_maps_embed(struct ptk_jit_maps *maps, struct ptk_embedder *embedder,
		       struct ptk_error *err)
{
	size_t kept = 0;
	int rc = 0;

	for (size_t i = 0; i < maps->list.count; i++) {
		struct ptk_jit_map map = maps->list.at[i];
		bool ended = ptk_process_ended(map.pid);

		if (map.fd < 0)
			map.fd = open_map(&map);
		if (map.fd >= 0 && !rc)
			rc = embed_map(&map, embedder, err);
		if (!ended)
			maps->list.at[kept++] = map;
		else if (map.fd >= 0)
			close(map.fd);
	}
	maps->list.count = kept;
	return rc;
}

void ptk_jit_maps_clear(struct ptk_jit_maps *maps)
{
	for (size_t i = 0; i < maps->list.count; i++)
		if (maps->list.at[i].fd >= 0)
			close(maps->list.at[i].fd);
	free(maps->list.at);
	*maps = (struct ptk_jit_maps){ 0 };
}
