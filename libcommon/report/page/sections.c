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
	FILE *saved; /* or NULL */
	char *saved_path;
};

static void add_message(struct ptk_sections *s, const char *text, size_t len)
{
	ptk_table_put(&s->messages, text, len, 1, NULL);
}

static void fail(struct ptk_sections *s)
{
	char *text = ptk_format("cannot start a pipeline: %s", strerror(errno));

	add_message(s, text, strlen(text));
	free(text);
	s->status = PTK_FAILED;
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

static FILE *new_file(struct ptk_sections *s)
{
	FILE *file = fdopen(memfd_create("ptk-report", 0), "r");

	if (!file)
		fail(s);
	return file;
}

/* The page shows shell commands, and runs just those. */
static FILE *start(struct ptk_sections *s, struct ptk_section_of_page *section,
		   const char *commands)
{
	char *script;
	FILE *output;

	if (!section->errors && !(section->errors = new_file(s)))
		return NULL;
	script = ptk_format("exec 2>>/proc/self/fd/%d; %s",
			    fileno(section->errors), commands);
	output = popen(script, "re"); /* NOLINT(cert-env33-c) */
	if (!output)
		fail(s);
	free(script);
	return output;
}

void ptk_sections_run(struct ptk_sections *s, const char *pipeline)
{
	struct ptk_section_of_page *section = &s->all.at[s->all.count - 1];

	ptk_sections_suggest(s, pipeline);
	section->output = start(s, section, pipeline);
}

const char *ptk_sections_run_saved(struct ptk_sections *s, const char *first,
				   const char *last)
{
	struct ptk_section_of_page *section = &s->all.at[s->all.count - 1];
	char *commands;
	FILE *output;

	section->pipeline = ptk_format("%s | %s", first, last);
	section->saved = new_file(s);
	if (!section->saved)
		return NULL;
	section->saved_path =
		ptk_format("/proc/self/fd/%d", fileno(section->saved));
	commands = ptk_format("%s >%s", first, section->saved_path);
	output = start(s, section, commands);
	free(commands);
	if (!output)
		return NULL;
	pclose(output); /* the lines carry its status to the last command */
	commands = ptk_format("%s <%s", last, section->saved_path);
	section->output = start(s, section, commands);
	free(commands);
	return section->saved_path;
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
		if (section->saved)
			fclose(section->saved);
		free(section->saved_path);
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
