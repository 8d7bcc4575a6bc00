/* sysfs.h - read the small files of /sys and /proc. Paths are formats. */
#ifndef PTK_CAPTURE_HARDWARE_SYSFS_H
#define PTK_CAPTURE_HARDWARE_SYSFS_H

#include "base/alloc.h"
#include "base/buf.h"

#define PTK_PMUS "/sys/bus/event_source/devices"
#define PTK_PT_PMU "intel_pt"
#define PTK_IBS_PMU "ibs_op"
#define PTK_SYSCTL "/proc/sys/kernel"

/* CPU, process or thread numbers; all zero is empty. */
typedef PTK_VEC(int) ptk_numbers;
typedef PTK_VEC(char *) ptk_words;

bool ptk_numbers_have(const ptk_numbers *list, int number);
bool ptk_words_have(const ptk_words *words, const char *word);
void ptk_words_free(ptk_words *words);

/* The contents without a final newline, for the caller to free; or NULL. */
char *ptk_sysfs_text(const char *fmt, ...) PTK_PRINTF(1, 2);
/* The number that the file starts with, in that base, or else absent. */
int64_t ptk_sysfs_number(int base, int64_t absent, const char *fmt, ...)
	PTK_PRINTF(3, 4);
bool ptk_sysfs_exists(const char *fmt, ...) PTK_PRINTF(1, 2);
/* A descriptor for reading, or -1 and errno. */
int ptk_sysfs_open(const char *fmt, ...) PTK_PRINTF(1, 2);

/* Each appends to a list, in order, and adds nothing if the path is absent. */

/* A directory's entries. */
void ptk_sysfs_list(ptk_words *names, const char *fmt, ...) PTK_PRINTF(2, 3);
/* Those that are numbers. */
void ptk_sysfs_list_numbers(ptk_numbers *list, const char *fmt, ...)
	PTK_PRINTF(2, 3);
/* The CPUs in a file such as "0-3,8". */
void ptk_sysfs_cpus(ptk_numbers *cpus, const char *fmt, ...) PTK_PRINTF(2, 3);
/* Never none: without /sys, those that the C library counts. */
void ptk_sysfs_online_cpus(ptk_numbers *cpus);
/* The PMUs that count in the cores: "cpu", or one for each kind of core. */
void ptk_sysfs_core_pmus(ptk_words *names);

/* The last number on the line "KEY:" of a process's status, or absent. A pid
 * of 0 is this process. */
int64_t ptk_sysfs_status(int pid, const char *key, int base, int64_t absent);

#endif
