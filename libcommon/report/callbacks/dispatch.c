/* dispatch.c - the functions inside the scope that only pass a call on. */
#include "report/callbacks/dispatch.h"

#include <stdlib.h>

/* The kinds of function, each with a pattern for MODULE!SYMBOL. */
enum rule {
	RULE_USER,
	RULE_LOOP, /* a dispatcher wherever it is called */
	RULE_LOOP_LIBRARY, /* the rest of the library that has such a loop */
	RULE_ADAPTER, /* a dispatcher if the outside or another one calls it */
	RULE_HELPER, /* a library's inline code, which is no callback */
	RULE_NONE,
};

static const char *const patterns[RULE_NONE] = {
	[RULE_LOOP] = "!(uv_run|g_main_loop_run|g_main_context_(iteration|"
		      "dispatch)|g_signal_emit[a-z_]*)$",
	[RULE_LOOP_LIBRARY] = "!(uv_|g_poll$|_?g_(main|source|idle|timeout|"
			      "closure|signal|c?closure_marshal|value|object|"
			      "type|direct|str)_)",
	[RULE_ADAPTER] =
		"qt_(static_)?metacall|_marshal_[A-Z0-9]+__[A-Z]|"
		"!([a-z]+ )?(QtPrivate|std|__gnu_cxx|sigc|boost)::|"
		"!_ZZ?N?K?(S[tabs]|9QtPrivate|9__gnu_cxx|4sigc|5boost)",
	[RULE_HELPER] = "!([a-z]+ )?(Q[A-Z][A-Za-z0-9]*(<.*>)?::|q[A-Z]|qt_|"
			"operator "
			"(new|delete)|__)|::~|!_ZN?K?[0-9]+Q[A-Z]",
};

struct ptk_dispatchers {
	struct ptk_sites *sites;
	const struct ptk_search *search;
	bool demangle;
	const regex_t *more;
	regex_t compiled[RULE_NONE];
	struct ptk_buf name;
};

struct ptk_dispatchers *ptk_dispatchers_new(struct ptk_sites *sites,
					    const struct ptk_search *search,
					    const regex_t *more, bool demangle)
{
	struct ptk_dispatchers *d = PTK_NEW(struct ptk_dispatchers);

	*d = (struct ptk_dispatchers){ sites, search, demangle, .more = more };
	for (size_t i = RULE_LOOP; i < RULE_NONE; i++)
		if (regcomp(&d->compiled[i], patterns[i],
			    REG_EXTENDED | REG_NOSUB))
			ptk_out_of_memory();
	return d;
}

void ptk_dispatchers_free(struct ptk_dispatchers *d)
{
	if (!d)
		return;
	for (size_t i = RULE_LOOP; i < RULE_NONE; i++)
		regfree(&d->compiled[i]);
	ptk_buf_free(&d->name);
	free(d);
}

static bool matches(const regex_t *re, const char *text)
{
	return re && regexec(re, text, 0, NULL, 0) == 0;
}

/* Of the function that d->name holds. A template's return type may hide its
 * namespace there, so the raw name, which may be NULL, is tried too. */
static enum rule rule_of_name(struct ptk_dispatchers *d, const char *raw)
{
	const char *name = ptk_buf_cstr(&d->name);
	char *mangled = ptk_format("!%s", raw ? raw : "");
	enum rule rule = matches(d->more, name) ? RULE_USER : RULE_LOOP;

	while (rule != RULE_USER && rule < RULE_NONE &&
	       !matches(&d->compiled[rule], name) &&
	       !matches(&d->compiled[rule], mangled))
		rule++;
	free(mangled);
	return rule;
}

static struct ptk_place_text place_of(struct ptk_dispatchers *d,
				      struct ptk_site *site)
{
	struct ptk_place_text place = { 0 };

	ptk_place_parse(ptk_str_of(ptk_site_name(d->sites, site)), &place);
	return place;
}

static enum rule rule_of(struct ptk_dispatchers *d, struct ptk_site *site)
{
	if (site->has_dispatch)
		return site->dispatch;
	d->name.len = 0;
	ptk_buf_str(&d->name, place_of(d, site).function);
	if (ptk_site_stub(d->sites, site) ||
	    (site->code && ptk_code_in_plt(site->code, site->offset)))
		site->dispatch = RULE_HELPER;
	else
		site->dispatch = (uint8_t)rule_of_name(
			d, ptk_site_raw_name(d->sites, site));
	site->has_dispatch = true;
	return site->dispatch;
}

enum ptk_dispatch ptk_dispatch_of(struct ptk_dispatchers *d,
				  struct ptk_site *site)
{
	switch (rule_of(d, site)) {
	case RULE_USER:
	case RULE_ADAPTER:
		return PTK_DISPATCH_ADAPTER;
	case RULE_LOOP:
	case RULE_LOOP_LIBRARY:
		return PTK_DISPATCH_LOOP;
	default:
		return PTK_DISPATCH_NONE;
	}
}

enum ptk_dispatch ptk_dispatch_to(struct ptk_dispatchers *d,
				  enum ptk_dispatch caller,
				  struct ptk_site *from, struct ptk_site *to)
{
	enum rule rule = rule_of(d, to);

	if (rule == RULE_USER || rule == RULE_LOOP)
		return ptk_dispatch_of(d, to);
	if (!caller || rule == RULE_HELPER)
		return caller;
	if (caller == PTK_DISPATCH_LOOP && !ptk_site_insn(from)->indirect)
		return caller;
	return ptk_dispatch_of(d, to);
}

/* The first template argument in a name that is a lambda's type, or nothing. */
static struct ptk_str lambda_in(struct ptk_str name)
{
	const char *start = memmem(name.at, name.len, "{lambda(", 8), *end;
	int depth = 0;

	if (!start)
		return (struct ptk_str){ 0 };
	for (end = start; end < name.at + name.len; end++) {
		if (!depth && (*end == ',' || *end == '>' || *end == '&'))
			break;
		depth += (*end == '(' || *end == '<') -
			 (*end == ')' || *end == '>');
	}
	while (end[-1] != '}' && end > start)
		end--;
	for (depth = 0; start > name.at; start--) {
		if (!depth && (start[-1] == '<' || start[-1] == ','))
			break;
		depth += (start[-1] == ')' || start[-1] == '>') -
			 (start[-1] == '(' || start[-1] == '<');
	}
	start += *start == ' ';
	return (struct ptk_str){ start, (size_t)(end - start) };
}

/* Leaves the function's MODULE!SYMBOL in d->name if it is a callback.
 *
 * Debug information has no full name for a lambda, nor for the templates that
 * were made for it. The adapter's own name has the lambda's. */
static bool name_inlined(struct ptk_dispatchers *d,
			 struct ptk_place_text adapter, const char *raw)
{
	struct ptk_str lambda = lambda_in(adapter.symbol);
	bool in_c = !memchr(adapter.symbol.at, ':', adapter.symbol.len) &&
		    !ptk_str_starts(adapter.symbol, "_Z");

	d->name.len = 0;
	ptk_buf_str(&d->name, adapter.module);
	ptk_buf_char(&d->name, '!');
	if (lambda.len && ptk_starts(raw, "operator()")) {
		ptk_buf_str(&d->name, lambda);
		ptk_buf_text(&d->name, "::operator()");
		return true;
	}
	ptk_put_raw_name(&d->name, raw, d->demangle);
	return (in_c || ptk_starts(raw, "_Z")) &&
	       rule_of_name(d, raw) == RULE_NONE;
}

const char *ptk_inlined_callback(struct ptk_dispatchers *d,
				 struct ptk_site *site)
{
	const char *names[PTK_INLINED_MAX];
	size_t count;

	if (site->has_inlined || !site->code)
		return site->inlined;
	site->has_inlined = true;
	/* What is inlined into a helper is the library's too. */
	if (!ptk_dispatch_of(d, site))
		return NULL;
	count = ptk_code_inlined(site->code, d->search, site->offset, names);
	while (count && !name_inlined(d, place_of(d, site), names[count - 1]))
		count--;
	if (!count)
		return NULL;
	ptk_buf_text(&d->name, "[inlined]+0x0");
	return site->inlined = ptk_sites_share(
		       d->sites, (struct ptk_str){ d->name.data, d->name.len });
}
