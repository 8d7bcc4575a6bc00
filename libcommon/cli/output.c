/* output.c - a command's output file, which takes the place of an earlier one
 * only once it is whole. */
#include "cli/output.h"

#include "base/alloc.h"
#include "base/file.h"
#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT_SUFFIX ".part"

/* Global, for the signal handler. */
static struct {
	const char *name; /* as the user spelt it */
	char *path; /* with links followed; NULL if it is written directly */
	char *volatile draft; /* the new file, until it is at path */
	char *old; /* the earlier file, once it has been moved aside */
	int fd; /* of the new file */
	bool force, replaces;
	enum ptk_output_mode mode;
} output;

static void remove_draft(void)
{
	if (output.draft)
		unlink(output.draft);
	output.draft = NULL;
}

static void on_signal(int number)
{
	if (output.draft && output.mode == PTK_OUTPUT_FROM_PIPE &&
	    access(output.path, F_OK) < 0)
		rename(output.draft, output.path);
	remove_draft();
	raise(number);
}

/* Leaves alone the signals that are ignored, as under nohup. */
static void remove_draft_at_any_end(void)
{
	static const int fatal[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
				     SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };
	struct sigaction action = { .sa_handler = on_signal,
				    .sa_flags = (int)SA_RESETHAND };

	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < PTK_COUNT(fatal); i++) {
		struct sigaction old;

		if (sigaction(fatal[i], NULL, &old) == 0 &&
		    old.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
	}
	atexit(remove_draft);
}

static int move_aside(struct ptk_error *err)
{
	char *old = ptk_format("%s.old", output.path);
	struct stat st;

	for (unsigned n = 2; lstat(old, &st) == 0; n++) {
		free(old);
		old = ptk_format("%s.old.%u", output.path, n);
	}
	if (rename(output.path, old) < 0) {
		ptk_error_sys(err, "%s: cannot keep the earlier file as %s",
			      output.name, old);
		free(old);
		return -1;
	}
	output.old = old;
	if (!output.force)
		ptk_cli_warn("kept the earlier %s as %s (--force overwrites)",
			     output.name, old);
	return 0;
}

/* Gives the draft its name. No signal comes between the two renames. */
static int put_in_place(bool keep_old, struct ptk_error *err)
{
	char *draft = output.draft;
	sigset_t all, before;
	struct stat st;
	int rc = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	if (keep_old && lstat(output.path, &st) == 0 && S_ISREG(st.st_mode))
		rc = move_aside(err);
	if (!rc && rename(draft, output.path) < 0)
		rc = ptk_error_sys(err, "%s: cannot create", output.name);
	if (!rc) {
		output.draft = NULL;
		free(draft);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return rc;
}

static int open_stdout(struct ptk_error *err)
{
	int fd;

	if (isatty(STDOUT_FILENO))
		return ptk_error_set(err, "standard output is a terminal; name "
					  "a file with -o, or add a pipe");
	fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	return fd < 0 ? ptk_error_sys(err, "standard output") : fd;
}

static int open_directly(const char *path, struct ptk_error *err)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	struct stat st;

	if (fd < 0)
		return ptk_error_sys(err, "%s: cannot create", path);
	if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode))
		fchmod(fd, 0600);
	return fd;
}

/* The draft is beside the file, since a rename cannot leave a file system. */
static int open_draft(struct ptk_error *err)
{
	int directory = (int)(ptk_file_base_name(output.path) - output.path);
	char *draft = ptk_format("%.*sptkit-XXXXXX" DRAFT_SUFFIX, directory,
				 output.path);
	int fd;

	if (output.mode != PTK_OUTPUT_LIVE)
		remove_draft_at_any_end();
	output.fd = mkostemps(draft, strlen(DRAFT_SUFFIX), O_CLOEXEC);
	if (output.fd < 0) {
		ptk_error_sys(err, "%s: cannot create", output.name);
		free(draft);
		return -1;
	}
	output.draft = draft;
	if (output.mode == PTK_OUTPUT_LIVE && put_in_place(true, err) < 0)
		return -1;
	fd = fcntl(output.fd, F_DUPFD_CLOEXEC, 3);
	return fd < 0 ? ptk_error_sys(err, "%s: cannot create", output.name) :
			fd;
}

int ptk_cli_output_open(const char *path, bool force, enum ptk_output_mode mode,
			struct ptk_error *err)
{
	struct stat link, st;
	bool exists;

	if (ptk_file_is_standard(path))
		return open_stdout(err);
	exists = lstat(path, &link) == 0;
	if (exists ?
		    stat(path, &st) < 0 || !S_ISREG(st.st_mode) || !st.st_size :
		    errno != ENOENT || !*ptk_file_base_name(path))
		return open_directly(path, err);
	if (exists && S_ISLNK(link.st_mode) && !force)
		return ptk_error_set(err,
				     "%s: links to a file that holds data; "
				     "--force overwrites it",
				     path);
	output.name = path;
	output.force = force;
	output.replaces = exists && force;
	output.mode = mode;
	output.path = exists && S_ISLNK(link.st_mode) ? realpath(path, NULL) :
							ptk_strdup(path);
	return output.path ? open_draft(err) :
			     ptk_error_sys(err, "%s: cannot create", path);
}

int ptk_cli_output_end(int result, struct ptk_error *err)
{
	char *draft;

	if (!output.path)
		return result;
	/* Until it is on the disk, a power cut could take both files. */
	if (result >= 0 && output.replaces && fsync(output.fd) < 0 &&
	    errno != EINVAL)
		result = ptk_error_sys(err, "%s: cannot write", output.name);
	if (result >= 0 && output.draft && put_in_place(!output.force, err) < 0)
		result = -1;
	if (output.old && output.force && result >= 0)
		unlink(output.old);
	else if (output.old && output.force)
		ptk_cli_warn("kept the earlier %s as %s, since the new one is "
			     "not whole",
			     output.name, output.old);
	draft = output.draft;
	remove_draft();
	if (output.fd >= 0)
		close(output.fd);
	free(draft);
	free(output.old);
	free(output.path);
	output.old = output.path = NULL;
	return result;
}

enum ptk_output_mode ptk_cli_output_mode(const char *input)
{
	struct stat st;
	int rc = ptk_file_is_standard(input) ? fstat(STDIN_FILENO, &st) :
					       stat(input, &st);

	return rc == 0 && S_ISFIFO(st.st_mode) ? PTK_OUTPUT_FROM_PIPE :
						 PTK_OUTPUT_WHEN_WHOLE;
}
