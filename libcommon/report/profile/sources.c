/* sources.c - the text of source files, if it is still the text that was
 * compiled. */
#include "report/profile/sources.h"

#include "base/escape.h"
#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SOURCE_MAX ((size_t)256 << 20)

/* The longest tail of the path that names a file under dir; or NULL. A relative
 * path must fit whole, or a system library's ./malloc/malloc.c might be taken
 * for the user's malloc.c. */
static char *find_under(const char *dir, const char *path)
{
	for (const char *tail = path; tail; tail = strchr(tail + 1, '/')) {
		char *found = ptk_format("%s/%s", dir, tail + (*tail == '/'));
		struct stat st;

		if (stat(found, &st) == 0 && S_ISREG(st.st_mode))
			return found;
		free(found);
		if (*path != '/')
			break;
	}
	return NULL;
}

static bool is_newer(const char *source, const char *program)
{
	struct stat a, b;

	if (stat(source, &a) < 0 || stat(program, &b) < 0)
		return false;
	return a.st_mtim.tv_sec != b.st_mtim.tv_sec ?
		       a.st_mtim.tv_sec > b.st_mtim.tv_sec :
		       a.st_mtim.tv_nsec > b.st_mtim.tv_nsec;
}

/* Compilers take LF, CR LF and a lone CR for the end of a line. */
static void split_lines(struct ptk_source_text *text)
{
	const char *bytes = ptk_buf_cstr(&text->bytes);
	size_t at = ptk_starts(bytes, "\xef\xbb\xbf") ? 3 : 0;

	while (at < text->bytes.len) {
		*PTK_PUSH(text->starts) = at;
		while (at < text->bytes.len && bytes[at] != '\n' &&
		       bytes[at] != '\r')
			at++;
		at += ptk_starts(bytes + at, "\r\n") ? 2 : 1;
	}
}

/* Who names a directory vouches for the files in it, whatever their dates. */
static void load(struct ptk_source_text *text, const char *dir,
		 const struct ptk_profile_module *module,
		 struct ptk_str escaped)
{
	struct ptk_buf path = { 0 };
	bool vouched;

	ptk_unescape(&path, escaped);
	text->path = dir ? find_under(dir, ptk_buf_cstr(&path)) : NULL;
	vouched = text->path;
	if (!vouched)
		text->path = ptk_strdup(ptk_buf_cstr(&path));
	ptk_buf_free(&path);
	if (ptk_file_slurp(text->path, SOURCE_MAX, &text->bytes) < 0) {
		text->state = PTK_SOURCE_MISSING;
		text->error = errno;
	} else if (!vouched &&
		   is_newer(text->path, ptk_module_path(module->mod))) {
		text->state = PTK_SOURCE_NEWER;
	} else {
		split_lines(text);
	}
}

const struct ptk_source_text *ptk_sources_get(
	struct ptk_sources *sources, const struct ptk_profile_module *module,
	struct ptk_source_line line)
{
	bool added;
	struct ptk_source_text *text =
		ptk_table_put(&sources->texts, &line.file->id,
			      sizeof(line.file->id), sizeof(*text), &added);

	if (added)
		load(text, sources->dir, module, line.file->path);
	if (text->state == PTK_SOURCE_GOOD && line.number > text->starts.count)
		text->state = PTK_SOURCE_SHORT;
	return text;
}

struct ptk_str ptk_source_text_line(const struct ptk_source_text *text,
				    uint32_t number)
{
	const char *at = text->bytes.data + text->starts.at[number - 1];

	return (struct ptk_str){ at, strcspn(at, "\r\n") };
}

static void warn_of(const struct ptk_source_text *first, size_t others,
		    const char *effect, ptk_warn_fn *warn)
{
	char *more = others ? ptk_format(" (and %zu more like it)", others) :
			      ptk_strdup("");

	if (first->state == PTK_SOURCE_MISSING)
		warn("%s%s: %s, so %s; say where the sources are with "
		     "--source-dir DIR",
		     first->path, more, strerror(first->error), effect);
	else if (first->state == PTK_SOURCE_NEWER)
		warn("%s%s is newer than the program and may have changed, so "
		     "%s; --source-dir DIR takes the files there as they are",
		     first->path, more, effect);
	else
		warn("%s%s has changed: the program has code for a line past "
		     "its end, so %s; give the sources of that build with "
		     "--source-dir DIR",
		     first->path, more, effect);
	free(more);
}

void ptk_sources_warn(const struct ptk_sources *sources, const char *effect,
		      ptk_warn_fn *warn)
{
	for (enum ptk_source_state state = PTK_SOURCE_MISSING;
	     state < PTK_SOURCE_STATES; state++) {
		const struct ptk_source_text *first = NULL;
		size_t count = 0;

		for (size_t i = 0; i < sources->texts.values.count; i++) {
			const struct ptk_source_text *text =
				sources->texts.values.at[i];

			if (text->state != state)
				continue;
			/* A system library's paths are mostly relative, and of
			 * less interest. */
			if (!first ||
			    (*first->path != '/' && *text->path == '/'))
				first = text;
			count++;
		}
		if (first)
			warn_of(first, count - 1, effect, warn);
	}
}

void ptk_sources_clear(struct ptk_sources *sources)
{
	for (size_t i = 0; i < sources->texts.values.count; i++) {
		struct ptk_source_text *text = sources->texts.values.at[i];

		free(text->path);
		free(text->starts.at);
		ptk_buf_free(&text->bytes);
	}
	ptk_table_clear(&sources->texts);
}
