#include "capture/hardware/sysfs.h"

#include "base/file.h"
#include "base/parse.h"
#include "capture/hardware/kernel.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* /proc/kallsyms and a large process's maps are the largest. */
#define MOST_BYTES ((size_t)256 << 20)
#define MOST_CPUS 65536

static char *PTK_PRINTF(1, 0) format_path(const char *fmt, va_list args)
{
	char name[2 * PATH_MAX];

	vsnprintf(name, sizeof(name), fmt, args);
	return ptk_kernel_path(ptk_strdup(name));
}

/* Sets path from the calling function's last arguments. */
#define FORMAT_PATH(path, fmt)                                                 \
	do {                                                                   \
		va_list args;                                                  \
                                                                               \
		va_start(args, fmt);                                           \
		(path) = format_path(fmt, args);                               \
		va_end(args);                                                  \
	} while (0)

bool ptk_numbers_have(const ptk_numbers *list, int number)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->at[i] == number)
			return true;
	return false;
}

bool ptk_words_have(const ptk_words *words, const char *word)
{
	for (size_t i = 0; i < words->count; i++)
		if (strcmp(words->at[i], word) == 0)
			return true;
	return false;
}

void ptk_words_free(ptk_words *words)
{
	for (size_t i = 0; i < words->count; i++)
		free(words->at[i]);
	free(words->at);
	*words = (ptk_words){ 0 };
}

/* This and the other functions named take_ free path. */
static char *take_text(char *path)
{
	struct ptk_buf text = { 0 };
	int rc = ptk_file_slurp(path, MOST_BYTES, &text);

	free(path);
	if (rc < 0) {
		ptk_buf_free(&text);
		return NULL;
	}
	if (text.len && text.data[text.len - 1] == '\n')
		text.len--;
	ptk_buf_cstr(&text);
	return text.data;
}

char *ptk_sysfs_text(const char *fmt, ...)
{
	char *path;

	FORMAT_PATH(path, fmt);
	return take_text(path);
}

static int64_t number_at(const char *text, int base, int64_t absent)
{
	char *end;
	uint64_t value = strtoull(text, &end, base);

	return end == text ? absent : (int64_t)value;
}

int64_t ptk_sysfs_number(int base, int64_t absent, const char *fmt, ...)
{
	char *path, *text;
	int64_t value;

	FORMAT_PATH(path, fmt);
	text = take_text(path);
	value = text ? number_at(text, base, absent) : absent;
	free(text);
	return value;
}

bool ptk_sysfs_exists(const char *fmt, ...)
{
	char *path;
	bool found;

	FORMAT_PATH(path, fmt);
	found = access(path, F_OK) == 0;
	free(path);
	return found;
}

int ptk_sysfs_open(const char *fmt, ...)
{
	char *path;
	int fd;

	FORMAT_PATH(path, fmt);
	fd = ptk_file_open_regular(path);
	free(path);
	return fd;
}

static int by_version(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void take_entries(char *path, ptk_words *names)
{
	DIR *dir = opendir(path);
	size_t first = names->count;
	const struct dirent *entry;

	free(path);
	if (!dir)
		return;
	while ((entry = readdir(dir)))
		if (entry->d_name[0] != '.')
			*PTK_PUSH(*names) = ptk_strdup(entry->d_name);
	closedir(dir);
	if (names->count > first)
		qsort(names->at + first, names->count - first, sizeof(char *),
		      by_version);
}

void ptk_sysfs_list(ptk_words *names, const char *fmt, ...)
{
	char *path;

	FORMAT_PATH(path, fmt);
	take_entries(path, names);
}

void ptk_sysfs_list_numbers(ptk_numbers *list, const char *fmt, ...)
{
	ptk_words names = { 0 };
	uint64_t number;
	char *path;

	FORMAT_PATH(path, fmt);
	take_entries(path, &names);
	for (size_t i = 0; i < names.count; i++)
		if (ptk_parse_number(ptk_str_of(names.at[i]), &number))
			*PTK_PUSH(*list) = (int)number;
	ptk_words_free(&names);
}

void ptk_sysfs_cpus(ptk_numbers *cpus, const char *fmt, ...)
{
	char *path, *text;

	FORMAT_PATH(path, fmt);
	text = take_text(path);
	for (char *at = text; at && *at >= '0' && *at <= '9';) {
		long first = strtol(at, &at, 10);
		long last = *at == '-' ? strtol(at + 1, &at, 10) : first;

		for (long cpu = first; cpu <= last && cpu < MOST_CPUS; cpu++)
			*PTK_PUSH(*cpus) = (int)cpu;
		at += *at == ',';
	}
	free(text);
}

void ptk_sysfs_online_cpus(ptk_numbers *cpus)
{
	long count;

	ptk_sysfs_cpus(cpus, "/sys/devices/system/cpu/online");
	if (cpus->count)
		return;
	count = sysconf(_SC_NPROCESSORS_ONLN);
	for (int cpu = 0; cpu < PTK_MAX(count, 1); cpu++)
		*PTK_PUSH(*cpus) = cpu;
}

void ptk_sysfs_core_pmus(ptk_words *names)
{
	ptk_words all = { 0 };

	/* Other PMUs have "cpumask" where those of cores have "cpus". */
	ptk_sysfs_list(&all, PTK_PMUS);
	for (size_t i = 0; i < all.count; i++)
		if (strcmp(all.at[i], "cpu") == 0 ||
		    ptk_sysfs_exists(PTK_PMUS "/%s/cpus", all.at[i]))
			*PTK_PUSH(*names) = ptk_strdup(all.at[i]);
	ptk_words_free(&all);
}

int64_t ptk_sysfs_status(int pid, const char *key, int base, int64_t absent)
{
	char *text = pid ? ptk_sysfs_text("/proc/%d/status", pid) :
			   ptk_sysfs_text("/proc/self/status");
	char *label = ptk_format("\n%s:\t", key);
	char *line = text ? strstr(text, label) : NULL;
	int64_t value = absent;

	if (line) {
		*strchrnul(line + 1, '\n') = '\0';
		value = number_at(strrchr(line, '\t') + 1, base, absent);
	}
	free(label);
	free(text);
	return value;
}
