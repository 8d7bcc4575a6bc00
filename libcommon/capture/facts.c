/* facts.c - where, when and by whom a recording was made. */
#include "config.h"

#include "capture/facts.h"

#include "base/escape.h"
#include "base/file.h"
#include "chunk/payload.h"

#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define CPUINFO_LIMIT ((size_t)16 << 20)

static void put_command(struct ptk_buf *info, char **command)
{
	struct ptk_buf line = { 0 };

	for (; *command; command++) {
		if (line.len)
			ptk_buf_char(&line, ' ');
		ptk_put_shell_word(&line, *command);
	}
	ptk_info_put(info, "command", "%s", ptk_buf_cstr(&line));
	ptk_buf_free(&line);
}

/* The value of the first "KEY<tabs>: VALUE" line; at is NULL without one. */
static struct ptk_str cpu_field(const char *cpuinfo, const char *key)
{
	char *start = ptk_format("\n%s\t", key);
	const char *at = strstr(cpuinfo, start);

	free(start);
	if (!at || !(at = strstr(at, ": ")))
		return (struct ptk_str){ 0 };
	return (struct ptk_str){ at + 2, strcspn(at + 2, "\n") };
}

static void put_cpu(struct ptk_buf *info, const char *cpuinfo)
{
	struct ptk_str name = cpu_field(cpuinfo, "model name");
	struct ptk_str vendor = cpu_field(cpuinfo, "vendor_id");
	uint64_t family, model, stepping;

	if (name.at)
		ptk_info_put(info, "cpu-name", "%.*s", (int)name.len, name.at);
	if (vendor.at)
		ptk_info_put(info, "cpu-vendor", "%.*s", (int)vendor.len,
			     vendor.at);
	if (ptk_parse_number(cpu_field(cpuinfo, "cpu family"), &family) &&
	    ptk_parse_number(cpu_field(cpuinfo, "model"), &model) &&
	    ptk_parse_number(cpu_field(cpuinfo, "stepping"), &stepping))
		ptk_info_put(info, "cpu", "%u/%u/%u", (unsigned)family,
			     (unsigned)model, (unsigned)stepping);
}

static void put_machine(struct ptk_buf *info)
{
	struct ptk_buf cpuinfo = { 0 };
	struct utsname names;

	if (uname(&names) == 0) {
		ptk_info_put(info, "host", "%s", names.nodename);
		ptk_info_put(info, "kernel", "%s", names.release);
		ptk_info_put(info, "arch", "%s", names.machine);
	}
	ptk_info_put(info, "cpus", "%ld", sysconf(_SC_NPROCESSORS_ONLN));
	if (ptk_file_slurp("/proc/cpuinfo", CPUINFO_LIMIT, &cpuinfo) == 0)
		put_cpu(info, ptk_buf_cstr(&cpuinfo));
	ptk_buf_free(&cpuinfo);
}

static void put_provenance(struct ptk_buf *info)
{
	/* A static program cannot ask the name service. */
	const char *user = getenv("LOGNAME");
	char *directory = getcwd(NULL, 0), date[32];
	time_t now = time(NULL);
	struct tm utc;

	ptk_info_put(info, "writer", "ptk-capture %s", PACKAGE_VERSION);
	if (gmtime_r(&now, &utc) &&
	    strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%SZ", &utc))
		ptk_info_put(info, "date", "%s", date);
	if (user && *user)
		ptk_info_put(info, "user", "%s (uid %u)", user, getuid());
	else
		ptk_info_put(info, "user", "uid %u", getuid());
	if (directory)
		ptk_info_put(info, "directory", "%s", directory);
	free(directory);
}

static int write_info(struct ptk_writer *w, struct ptk_buf *info,
		      struct ptk_error *err)
{
	struct ptk_chunk chunk =
		ptk_chunk_of(PTK_CHUNK_INFO, info->data, info->len);
	int rc = ptk_writer_put(w, &chunk, err);

	ptk_buf_free(info);
	return rc;
}

int ptk_facts_write(struct ptk_writer *w, const char *backend, char **command,
		    struct ptk_error *err)
{
	struct ptk_buf info = { 0 };

	put_provenance(&info);
	if (command)
		put_command(&info, command);
	put_machine(&info);
	ptk_info_put(&info, "backend", "%s", backend);
	return write_info(w, &info, err);
}

int ptk_fact_write(struct ptk_writer *w, const char *key, const char *value,
		   struct ptk_error *err)
{
	struct ptk_buf info = { 0 };

	ptk_info_put(&info, key, "%s", value);
	return write_info(w, &info, err);
}
