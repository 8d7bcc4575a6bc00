/* debuginfod.c - download files by build-id from the servers that
 * DEBUGINFOD_URLS names. */
#include "config.h"

#include "module/debuginfod.h"

#include "base/alloc.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef HAVE_DEBUGINFOD
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#endif

struct ptk_debuginfod {
	pthread_mutex_t lock;
	ptk_warn_fn *warn;
	bool given_up;
	void *library;
	struct debuginfod_client *client;
};

struct ptk_debuginfod *ptk_debuginfod_new(ptk_warn_fn *warn)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	struct ptk_debuginfod *servers;

	if (!urls || !urls[strspn(urls, " ")])
		return NULL;
	/* The library's own defaults are three tries of 90 seconds each. */
	setenv("DEBUGINFOD_TIMEOUT", "15", 0);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
	servers = PTK_NEW(struct ptk_debuginfod);
	pthread_mutex_init(&servers->lock, NULL);
	servers->warn = warn;
	return servers;
}

static char *give_up(struct ptk_debuginfod *servers, const char *cause,
		     const char *remedy)
{
	servers->given_up = true;
	if (servers->warn)
		servers->warn("DEBUGINFOD_URLS: %s, so nothing more is "
			      "downloaded; %s",
			      cause, remedy);
	return NULL;
}

#ifdef HAVE_DEBUGINFOD

/* The library is loaded on first use. It brings in curl and some thirty more,
 * which would multiply the time that every command takes to start. */
#define LIBRARY "libdebuginfod.so.1"
#define LOADED(function)                                                       \
	((__typeof__(function) *)dlsym(servers->library, #function))

static char *fetch(struct ptk_debuginfod *servers,
		   const struct ptk_build_id *id, bool debug_file)
{
	char *path = NULL;
	int fd;

	if (!servers->library &&
	    (servers->library = dlopen(LIBRARY, RTLD_LAZY)))
		servers->client = LOADED(debuginfod_begin)();
	if (!servers->client)
		return give_up(servers, LIBRARY " cannot be loaded",
			       "install it, or unset the variable");
	fd = (debug_file ? LOADED(debuginfod_find_debuginfo) :
			   LOADED(debuginfod_find_executable))(
		servers->client, id->bytes, id->size, &path);
	if (fd >= 0) {
		close(fd);
		return path;
	}
	if (fd == -ENOENT)
		return NULL;
	if (fd == -ETIME)
		return give_up(servers, "the server is too slow",
			       "set DEBUGINFOD_TIMEOUT to more seconds to wait "
			       "for it");
	return give_up(servers, strerror(-fd),
		       "check the server, or unset the variable");
}

static void end_client(struct ptk_debuginfod *servers)
{
	if (servers->client)
		LOADED(debuginfod_end)(servers->client);
}

#else

static char *fetch(struct ptk_debuginfod *servers,
		   const struct ptk_build_id *id, bool debug_file)
{
	(void)id;
	(void)debug_file;
	return give_up(servers, "this ptkit was built without libdebuginfod",
		       "build it with that, or unset the variable");
}

static void end_client(struct ptk_debuginfod *servers)
{
	(void)servers;
}

#endif

void ptk_debuginfod_free(struct ptk_debuginfod *servers)
{
	if (!servers)
		return;
	end_client(servers);
	pthread_mutex_destroy(&servers->lock);
	free(servers);
}

char *ptk_debuginfod_fetch(struct ptk_debuginfod *servers,
			   const struct ptk_build_id *id, bool debug_file)
{
	char *path = NULL;

	if (!servers || !id->size)
		return NULL;
	pthread_mutex_lock(&servers->lock);
	if (!servers->given_up)
		path = fetch(servers, id, debug_file);
	pthread_mutex_unlock(&servers->lock);
	return path;
}
