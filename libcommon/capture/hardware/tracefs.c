/* tracefs.c - the kernel's tracepoints, by the names that tracefs gives. */
#include "capture/hardware/tracefs.h"

#include "capture/hardware/catalog.h"
#include "file/perfdata/tracing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define TRACEFS "/sys/kernel/tracing"
#define LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_-"

/* Where it is mounted, or NULL with errno. */
static const char *find_root(void)
{
	static const char *const roots[] = { TRACEFS,
					     "/sys/kernel/debug/tracing" };
	int code = 0;

	for (size_t i = 0; i < PTK_COUNT(roots); i++) {
		int fd = ptk_sysfs_open("%s/available_events", roots[i]);

		if (fd >= 0) {
			close(fd);
			return roots[i];
		}
		code = code ?: errno;
	}
	errno = code;
	return NULL;
}

bool ptk_tracefs_is_name(const char *name)
{
	size_t system = strspn(name, LETTERS);
	const char *rest = name + system + 1;

	return system && name[system] == ':' && *rest &&
	       !rest[strspn(rest, LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ")];
}

/* One of the files of a tracepoint, for the caller to free; or NULL. */
static char *read_file(const char *root, const char *name, const char *file)
{
	const char *rest = strchr(name, ':') + 1;

	return ptk_sysfs_text("%s/events/%.*s/%.*s/%s", root,
			      (int)(rest - 1 - name), name,
			      (int)strcspn(rest, ":"), rest, file);
}

static int unknown(const char *root, const char *name, struct ptk_error *err)
{
	char *all = ptk_sysfs_text("%s/available_events", root), *rest = all;
	struct ptk_buf hint = { 0 };
	ptk_words known = { 0 };

	while (rest)
		*PTK_PUSH(known) = strsep(&rest, "\n");
	ptk_catalog_suggest(&hint, name, &known);
	if (!hint.len)
		ptk_buf_printf(&hint, "; %s/available_events lists them", root);
	ptk_error_set(err, "this kernel has no such tracepoint%s",
		      ptk_buf_cstr(&hint));
	ptk_buf_free(&hint);
	free(known.at);
	free(all);
	return -1;
}

int ptk_tracefs_find(const char *name, struct perf_event_attr *attr,
		     struct ptk_error *err)
{
	const char *root = find_root();
	char *text;
	uint64_t id;
	bool found;

	if (!root)
		return ptk_error_set(
			err, "tracepoints are named in " TRACEFS ", which %s",
			errno == ENOENT ?
				"is not mounted. Remedy, as root: mount -t "
				"tracefs nodev " TRACEFS :
				"this user may not read. Remedy: run as root");
	text = read_file(root, name, "id");
	found = text && ptk_parse_number(ptk_str_of(text), &id);
	free(text);
	if (!found)
		return unknown(root, name, err);
	attr->type = PERF_TYPE_TRACEPOINT;
	attr->config = id;
	return 0;
}

int ptk_tracefs_offset(const char *name, const char *field, size_t *offset,
		       struct ptk_error *err)
{
	const char *root = find_root();
	char *format = root ? read_file(root, name, "format") : NULL;
	char *label = ptk_format(" %s;\toffset:", field);
	const char *at = format ? strstr(format, label) : NULL;

	*offset = at ? strtoul(at + strlen(label), NULL, 10) : 0;
	free(label);
	free(format);
	return *offset ? 0 :
			 ptk_error_set(err, "%s has no field %s", name, field);
}

void ptk_tracefs_put_format(struct ptk_buf *facts, const char *name,
			    const struct perf_event_attr *attr)
{
	const char *root;
	char *format, *key;

	if (attr->type != PERF_TYPE_TRACEPOINT || !strchr(name, ':') ||
	    !(root = find_root()) ||
	    !(format = read_file(root, name, "format")))
		return;
	key = ptk_format(PTK_TRACEPOINT_FACT "%" PRIu64,
			 (uint64_t)attr->config);
	ptk_info_put(facts, key, "%.*s\n%s\n", (int)strcspn(name, ":"), name,
		     format);
	free(key);
	free(format);
}
