/* error.h - how the library reports failures and warnings. */
#ifndef PTK_BASE_ERROR_H
#define PTK_BASE_ERROR_H

#define PTK_PRINTF(f, a) __attribute__((format(printf, f, a)))
#define PTK_INLINE static inline __attribute__((always_inline))
#define PTK_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PTK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PTK_MAX(a, b) ((a) > (b) ? (a) : (b))

/* The exit statuses of every command. */
enum ptk_status {
	PTK_OK = 0,
	PTK_FAILED = 1,
	PTK_USAGE = 2,
	PTK_DAMAGED = 3, /* all that could be saved was written */
};

/* The text names the file, the place, the fault and any remedy. */
struct ptk_error {
	char text[2048];
	int code; /* the errno behind it, or 0 */
};

/* Both fill err and return -1. The second appends ": " and errno's text. */
int ptk_error_set(struct ptk_error *err, const char *fmt, ...) PTK_PRINTF(2, 3);
int ptk_error_sys(struct ptk_error *err, const char *fmt, ...) PTK_PRINTF(2, 3);

/* The library never prints. Commands hand it ptk_cli_warn as one of these. */
typedef void ptk_warn_fn(const char *fmt, ...) PTK_PRINTF(1, 2);

#endif
