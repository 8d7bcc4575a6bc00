/* error.c - how the library reports failures. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int ptk_error_set(struct ptk_error *err, const char *fmt, ...)
{
	char text[sizeof(err->text)]; /* an argument may be err->text */
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	memcpy(err->text, text, strlen(text) + 1);
	err->code = 0;
	return -1;
}

int ptk_error_sys(struct ptk_error *err, const char *fmt, ...)
{
	char text[sizeof(err->text)];
	int code = errno;
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	ptk_error_set(err, "%s: %s", text, strerror(code));
	err->code = code;
	return -1;
}
