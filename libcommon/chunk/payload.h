/* payload.h - the payloads of INFO, MODULE, COUNTERS, MARK and LOSS chunks.
 *
 * Each _put appends to a payload. Each _get returns false if the payload is
 * malformed, and borrows its strings from it.
 */
#ifndef PTK_CHUNK_PAYLOAD_H
#define PTK_CHUNK_PAYLOAD_H

#include "base/table.h"
#include "chunk/chunk.h"

/* An INFO payload is pairs of NUL-terminated strings, key then value. A key
 * may repeat. Numbers are decimal, or hex after 0x. Any may be absent.
 *
 *   writer, date, host, user, kernel, arch, cpus, directory, command
 *   backend            software, hardware, perf.data, raw-pt or raw-pebs
 *   cpu-name, cpu-vendor, cpu (FAMILY/MODEL/STEPPING, decimal)
 *   note               a sentence for the reader: a stand-in, a limit
 *   tsc-shift, tsc-mult, tsc-zero
 *                      time = zero + (tsc * mult >> shift), as in
 *                      perf_event_mmap_page. Absent: times are TSC ticks
 *   tsc-reference      a TSC near the recording, for a TSC packet's top byte
 *   pt-config          the intel_pt event's attr.config
 *   pt-ctc-ratio       EBX:EAX of CPUID leaf 0x15
 *   pt-nominal-ratio   max_nonturbo_ratio
 *   pt-snapshot        1 if only the newest trace was kept
 *   only, stop         "0xSTART 0xEND PATH": an address filter on file offsets
 *                      from START up to END; with no PATH, on addresses
 */
void ptk_info_put(struct ptk_buf *payload, const char *key, const char *fmt,
		  ...) PTK_PRINTF(3, 4);

/* The facts of a recording, gathered from its chunks; all zero is empty. */
struct ptk_info {
	PTK_VEC(struct ptk_fact {
		char *key;
		char *value;
	})
	facts;
	struct ptk_table pairs; /* holds their text */
};

#define PTK_FACTS_MAX 65536

/* Appends the pairs that are not there yet. Returns false too past
 * PTK_FACTS_MAX pairs or PTK_CHUNK_MAX bytes in all. */
bool ptk_info_add(struct ptk_info *info, const struct ptk_chunk *chunk);
/* The key's last value, or NULL. */
const char *ptk_info_text(const struct ptk_info *info, const char *key);
bool ptk_info_number(const struct ptk_info *info, const char *key,
		     uint64_t *value);
void ptk_info_clear(struct ptk_info *info);

#define PTK_BUILD_ID_MAX 20
#define PTK_MODULE_PATH_MAX 65535
#define PTK_MODULE_SIZE_MAX ((uint64_t)64 << 30)

struct ptk_build_id {
	uint8_t size; /* 0: none */
	uint8_t bytes[PTK_BUILD_ID_MAX];
};

enum ptk_module_kind {
	/* A mapped file, or the vDSO. Its data are ranges of the file. */
	PTK_MODULE_FILE = 1,
	/* Ranges of the separate debug file of the FILE with this build-id. */
	PTK_MODULE_DEBUG = 2,
	/* Bytes of generated code. The mapping's page offset counts into them.
	 */
	PTK_MODULE_JIT = 3,
	/* The kernel's or a kernel module's code, from its start. */
	PTK_MODULE_KERNEL = 4,
	/* Names for the module with the same path, as lines of "START SIZE
	 * NAME" in hex, like perf-PID.map. START counts as a place's offset
	 * does. For "[jit]" the chunk's pid is the process. */
	PTK_MODULE_SYMBOLS = 5,
};

/* A mapping belongs to the module with its build-id; without one, to the
 * latest module with its path, and its inode if both have one. A module with
 * no MODULE_DATA chunks is only an identity. */
struct ptk_module_desc {
	enum ptk_module_kind kind;
	const char *path;
	struct ptk_build_id build_id;
	uint64_t hash; /* of the whole content; 0: unknown */
	uint64_t size; /* of the whole content */
	uint64_t inode; /* 0: unknown */
	uint64_t stored; /* bytes in the MODULE_DATA chunks that follow */
};

void ptk_module_desc_put(struct ptk_buf *payload,
			 const struct ptk_module_desc *desc);
bool ptk_module_desc_get(const struct ptk_chunk *chunk,
			 struct ptk_module_desc *desc);

/* A COUNTERS payload is any number of these. Values are the increase since
 * the last reading; the readings of one interval share a time. */
struct ptk_reading {
	uint64_t time;
	int32_t cpu, pid, tid;
	const char *event;
	const char *why; /* "" or why it cannot be counted */
	uint64_t value, enabled, running;
};

void ptk_reading_put(struct ptk_buf *payload, const struct ptk_reading *r);
bool ptk_reading_get(struct ptk_cursor *payload, struct ptk_reading *r);

/* A MARK or LOSS chunk becomes one line, with the chunk's time_first, cpu,
 * pid and tid. what is that column of a "mark" or a "gap" line. */
struct ptk_notice {
	const char *what;
	const char *text;
};

void ptk_notice_put(struct ptk_buf *payload, const struct ptk_notice *n);
bool ptk_notice_get(const struct ptk_chunk *chunk, struct ptk_notice *n);

#endif
