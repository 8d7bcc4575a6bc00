/* sections.c - parts of a page, each made by a pipeline that the page shows. */
#include "report/page/sections.h"

#include "base/escape.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct ptk_section_of_page {
	const char *title;
	char *text, *pipeline;
	FILE *output, *errors; /* NULL if nothing runs */
};

static void add_message(struct ptk_sections *s, const char *text, size_t len)
{
	ptk_table_put(&s->messages, text, len, 1, NULL);
}

void ptk_sections_add(struct ptk_sections *s, const char *title,
		      const char *text)
{
	*PTK_PUSH(s->all) = (struct ptk_section_of_page){
		.title = title, .text = text ? ptk_strdup(text) : NULL
	};
}

void ptk_sections_suggest(struct ptk_sections *s, const char *pipeline)
{
	s->all.at[s->all.count - 1].pipeline = ptk_strdup(pipeline);
}

void ptk_sections_run(struct ptk_sections *s, const char *pipeline)
{
	struct ptk_section_of_page *section = &s->all.at[s->all.count - 1];
	char *script = NULL;

	ptk_sections_suggest(s, pipeline);
	section->errors = fdopen(memfd_create("messages", 0), "r");
	if (section->errors) {
		script = ptk_format("exec 2>>/dev/fd/%d; %s",
				    fileno(section->errors), pipeline);
		/* The page shows shell commands, and runs just those. */
		section->output =
			popen(script, "re"); /* NOLINT(cert-env33-c) */
	}
	free(script);
	if (section->output)
		return;
	script = ptk_format("cannot start a pipeline: %s", strerror(errno));
	add_message(s, script, strlen(script));
	free(script);
	s->status = PTK_FAILED;
}

static void finish(struct ptk_sections *s, struct ptk_section_of_page *section,
		   struct ptk_out *out)
{
	char *line = NULL;
	size_t room = 0;
	ssize_t len;
	int status;

	while ((len = getline(&line, &room, section->output)) > 0) {
		ptk_buf_add(&out->buf, line, (size_t)len);
		ptk_out_tick(out);
	}
	status = pclose(section->output);
	status = WIFEXITED(status) ? WEXITSTATUS(status) : PTK_FAILED;
	if (status && s->status != PTK_FAILED)
		s->status = status == PTK_DAMAGED ? PTK_DAMAGED : PTK_FAILED;
	while ((len = getline(&line, &room, section->errors)) > 0)
		add_message(s, line, (size_t)len - (line[len - 1] == '\n'));
	free(line);
}

void ptk_sections_write(struct ptk_sections *s, struct ptk_out *out)
{
	for (size_t i = 0; i < s->all.count; i++) {
		struct ptk_section_of_page *section = &s->all.at[i];

		ptk_buf_printf(&out->buf, "%s== %s ==\n",
			       out->written || out->buf.len ? "\n" : "",
			       section->title);
		if (section->text)
			ptk_escape_controls(&out->buf,
					    ptk_str_of(section->text));
		if (section->pipeline) {
			ptk_buf_text(&out->buf, "$ ");
			ptk_escape_message(&out->buf,
					   ptk_str_of(section->pipeline));
			ptk_buf_char(&out->buf, '\n');
		}
		ptk_out_flush(out);
		if (section->output)
			finish(s, section, out);
		if (section->errors)
			fclose(section->errors);
		free(section->text);
		free(section->pipeline);
	}
	s->all.count = 0;
}

void ptk_sections_clear(struct ptk_sections *s)
{
	free(s->all.at);
	ptk_table_clear(&s->messages);
}
