/* call-records.c - spans and call chains, from the tracker's calls. */
#include "decode/call-records.h"

#include "module/tables.h"

#include <inttypes.h>
#include <stdlib.h>

#define CHAIN_MAX 4096

/* The words of a call that are ours. */
enum {
	BEGUN_BY, /* the first time that is known to be after its start */
	NTH, /* among the calls that --function means */
	WITHIN, /* a bit set of the following, below the call's number */
	OFF, /* nanoseconds off the CPU */
};

enum {
	IS_INSIDE = 1, /* of a call that --within means, or is one */
	WAS_COUNTED = 2, /* for --nth */
};

#define NUMBER_SHIFT 2

/* The owner of a code point. Few differ, so each is kept once. */
struct owner {
	struct ptk_module *module;
	uint64_t bias; /* an address less its offset */
	uint64_t matches;
	uint64_t *calls; /* counts those of its function; or NULL */
};

enum {
	MATCHES_FUNCTION = 1,
	MATCHES_WITHIN = 2,
	MATCHES_KNOWN = 4,
};

struct ptk_call_records {
	struct ptk_session *s;
	struct ptk_table owners;
	struct ptk_table call_counts; /* by module and function */
	struct ptk_map
		matches; /* by symbol, or by module where there is none */
	struct ptk_buf name;
	uint64_t function_calls, within_calls; /* that have begun */
	uint64_t seen; /* the matches of all calls */
	PTK_VEC(struct ptk_place) chain;
	PTK_VEC(uint64_t) resumes;
};

static bool is_match(const regex_t *re, const char *name)
{
	return re && regexec(re, name, 0, NULL, 0) == 0;
}

static uint64_t matches_of(struct ptk_call_records *c, int32_t pid,
			   const struct ptk_place *place)
{
	const struct ptk_decode_options *opt = c->s->opt;
	const struct ptk_symbol *symbol;
	uintptr_t key, matches;

	if (!place->module || (!opt->function && !opt->within))
		return 0;
	symbol = ptk_symtab_at(ptk_module_symtab(place->module, pid),
			       place->offset);
	key = symbol ? (uintptr_t)symbol : (uintptr_t)place->module;
	matches = (uintptr_t)ptk_map_get(&c->matches, key);
	if (matches)
		return matches;
	c->name.len = 0;
	ptk_buf_str(&c->name, ptk_module_name(place->module));
	if (symbol) {
		ptk_buf_char(&c->name, '!');
		ptk_buf_str(&c->name,
			    ptk_names_get(
				    ptk_module_names(place->module, pid, true),
				    symbol));
	}
	matches = MATCHES_KNOWN;
	if (is_match(opt->function, ptk_buf_cstr(&c->name)))
		matches |= MATCHES_FUNCTION;
	if (is_match(opt->within, ptk_buf_cstr(&c->name)))
		matches |= MATCHES_WITHIN;
	ptk_map_put(&c->matches, key, (void *)matches);
	return matches;
}

/* Generated code has no lasting offset by which to count it. */
static uint64_t *call_count_of(struct ptk_call_records *c,
			       const struct ptk_place *function)
{
	uint64_t key[] = { (uintptr_t)function->module, function->offset };

	if (c->s->opt->mode != PTK_DECODE_SPANS || !function->module ||
	    ptk_module_class(function->module) == PTK_CLASS_JIT)
		return NULL;
	return ptk_table_put(&c->call_counts, key, sizeof(key),
			     sizeof(uint64_t), NULL);
}

/* A place in a cold part is matched by the name of its function. */
static struct owner *owner_of(struct ptk_call_records *c, int32_t pid,
			      struct ptk_place place, uint64_t function)
{
	struct owner key = { place.module, place.ip - place.offset, 0, NULL };
	struct owner *owner;

	if (function) {
		place.offset = function - key.bias;
		key.calls = call_count_of(c, &place);
	}
	key.matches = matches_of(c, pid, &place);
	owner = ptk_table_put(&c->owners, &key, sizeof(key), sizeof(key), NULL);
	*owner = key;
	return owner;
}

void ptk_call_records_prepare(struct ptk_call_records *c, int32_t pid,
			      const struct ptk_place *from,
			      const struct ptk_place *to,
			      struct ptk_transfer *t)
{
	const struct ptk_decode_options *opt = c->s->opt;
	struct owner *target = owner_of(c, pid, *to, t->to_function);

	t->from.owner = owner_of(c, pid, *from, t->from_function);
	t->to.owner = target;
	t->watched = opt->within ||
		     (opt->mode == PTK_DECODE_SPANS &&
		      (!opt->function || target->matches & MATCHES_FUNCTION));
}

struct ptk_place ptk_call_records_place(struct ptk_code_point point)
{
	const struct owner *owner = point.owner;

	if (!point.ip)
		return (struct ptk_place){ 0 };
	return (struct ptk_place){ point.ip, point.ip - owner->bias,
				   owner->module, true };
}

/* With --nth, a call that may be another in truth is not taken for it. */
static bool is_inside(const struct ptk_decode_options *opt,
		      const struct ptk_call *call)
{
	return call->user[WITHIN] & IS_INSIDE && !(opt->nth && call->unseen);
}

static bool is_inside_below(const struct ptk_decode_options *opt,
			    const struct ptk_stack *stack, size_t count)
{
	while (count && stack->calls.at[count - 1].state == PTK_CALL_HIDDEN)
		count--;
	return count && is_inside(opt, &stack->calls.at[count - 1]);
}

bool ptk_stack_is_within(const struct ptk_decode_options *opt,
			 const struct ptk_stack *stack)
{
	return !opt->within || is_inside_below(opt, stack, stack->calls.count);
}

bool ptk_session_wants_sample(const struct ptk_session *s,
			      const struct ptk_stamp *stamp)
{
	const struct ptk_thread *th = ptk_tracker_find(&s->tracker, stamp->tid);

	return ptk_selection_has(&s->selection, stamp) &&
	       (th ? ptk_stack_is_within(s->opt, &th->stack) : !s->opt->within);
}

static void choose_within(struct ptk_call_records *c, struct ptk_stack *stack,
			  uint64_t matches)
{
	const struct ptk_decode_options *opt = c->s->opt;
	struct ptk_call *call = ptk_stack_top(stack);
	uint64_t *bits = &call->user[WITHIN];

	if (is_inside_below(opt, stack, stack->calls.count - 1))
		*bits |= IS_INSIDE;
	if (!(matches & MATCHES_WITHIN) || *bits & WAS_COUNTED)
		return;
	*bits |= WAS_COUNTED;
	c->within_calls += !call->unseen;
	if (!opt->nth || (!call->unseen && c->within_calls == opt->nth))
		*bits |= IS_INSIDE;
}

/* A call keeps the number that it got in its stub. */
static void begun(void *user, struct ptk_stack *stack)
{
	struct ptk_call_records *c = user;
	const struct ptk_decode_options *opt = c->s->opt;
	struct ptk_call *call = ptk_stack_top(stack);
	const struct owner *owner = call->entry.owner;

	c->seen |= owner->matches;
	if (c->s->stamps_calls)
		call->user[BEGUN_BY] = call->start;
	call->user[WITHIN] &= IS_INSIDE | WAS_COUNTED;
	if (owner->calls && !call->unseen)
		call->user[WITHIN] |= ++*owner->calls << NUMBER_SHIFT;
	if (opt->within)
		choose_within(c, stack, owner->matches);
	if (owner->matches & MATCHES_FUNCTION && !call->unseen &&
	    !call->user[NTH])
		call->user[NTH] = ++c->function_calls;
	call->watched = opt->mode == PTK_DECODE_SPANS &&
			(!opt->function || owner->matches & MATCHES_FUNCTION) &&
			(!opt->within || call->user[WITHIN] & IS_INSIDE);
}

void ptk_call_records_stamp(struct ptk_stack *stack)
{
	for (size_t i = stack->calls.count;
	     i-- && !stack->calls.at[i].user[BEGUN_BY];)
		stack->calls.at[i].user[BEGUN_BY] = stack->stamp.time;
}

/* The open calls last at least until the wait ends, even if their thread is
 * killed then. A call's part of it is what its duration will include. */
void ptk_call_records_wait(struct ptk_stack *stack, uint64_t from, uint64_t to)
{
	for (size_t i = 0; i < stack->calls.count; i++) {
		uint64_t *user = stack->calls.at[i].user;

		if (user[BEGUN_BY] && user[BEGUN_BY] < to)
			user[OFF] += to - PTK_MAX(from, user[BEGUN_BY]);
	}
	stack->stamp.time = PTK_MAX(stack->stamp.time, to);
}

static const char *cut_of(const struct ptk_stack *stack)
{
	return stack->too_deep ? "depth" : stack->partial ? "trace" : NULL;
}

static void tag_if_known(struct ptk_trace_record *rec, const char *key,
			 bool known, uint64_t value)
{
	if (known)
		ptk_tag_dec(rec, key, value);
	else
		ptk_tag_text(rec, key, NULL);
}

/* The time of a branch is that of the last stamp before it. So all that the
 * stamps prove of a call is the time from the first one after its start. */
static void tag_times(const struct ptk_session *s, struct ptk_trace_record *rec,
		      const struct ptk_call *call)
{
	uint64_t begun_by = call->user[BEGUN_BY];
	bool proven = !call->unseen && begun_by && begun_by < rec->stamp.time;

	ptk_tag_add(rec, "start", PTK_TAG_TIME,
		    call->unseen ? PTK_NO_TIME :
		    proven	 ? begun_by :
				   call->start);
	tag_if_known(rec, "dur", proven, rec->stamp.time - begun_by);
	if (s->has_switches)
		tag_if_known(rec, "off", proven, call->user[OFF]);
}

static void ended(void *user, const struct ptk_stack *stack,
		  const struct ptk_call *call, enum ptk_call_end how)
{
	struct ptk_session *s = ((struct ptk_call_records *)user)->s;
	uint64_t insns = stack->insns - call->insns;
	struct ptk_code_point entry = call->entry;
	const char *cut = cut_of(stack);
	struct ptk_trace_record rec;

	if (!ptk_selection_has(&s->selection, &stack->stamp) ||
	    (s->opt->within && !is_inside(s->opt, call)))
		return;
	if (call->function || !call->site.ip)
		entry.ip = call->function ?: call->unseen ? 0 : entry.ip;
	ptk_record_start(&rec, PTK_RECORD_SPAN, &stack->stamp,
			 ptk_call_end_name(how));
	rec.ip = ptk_call_records_place(call->site);
	rec.target = ptk_call_records_place(entry);
	tag_times(s, &rec, call);
	tag_if_known(&rec, "insns", !call->unseen, insns);
	tag_if_known(&rec, "self",
		     !call->unseen && call == ptk_stack_top(stack),
		     insns - call->callee_insns);
	ptk_tag_dec(&rec, "depth", call->depth);
	if (s->opt->function)
		tag_if_known(&rec, "nth", !call->unseen, call->user[NTH]);
	if (stack->number)
		tag_if_known(&rec, "stack", !stack->unidentified,
			     stack->number);
	if (cut || call->unseen)
		ptk_tag_text(&rec, "cut", cut ? cut : "trace");
	if (!call->unseen)
		ptk_tag_nonzero(&rec, "call",
				call->user[WITHIN] >> NUMBER_SHIFT);
	ptk_session_emit(s, &rec);
}

void ptk_call_records_chain(struct ptk_call_records *c,
			    const struct ptk_stack *stack,
			    struct ptk_trace_record *rec)
{
	const char *cut = cut_of(stack);

	c->chain.count = c->resumes.count = 0;
	*PTK_PUSH(c->chain) = rec->ip;
	for (size_t i = stack->calls.count; i--;) {
		const struct ptk_call *call = &stack->calls.at[i];

		if (!call->resume.ip)
			continue;
		if (c->chain.count == CHAIN_MAX) {
			cut = "depth";
			break;
		}
		if (call->interrupts)
			*PTK_PUSH(c->resumes) = c->chain.count;
		*PTK_PUSH(c->chain) = ptk_call_records_place(call->resume);
	}
	ptk_tag_list(rec, "chain", PTK_TAG_PLACES, c->chain.at, c->chain.count);
	ptk_tag_list(rec, "resume", PTK_TAG_NUMBERS, c->resumes.at,
		     c->resumes.count);
	if (cut)
		ptk_tag_text(rec, "cut", cut);
}

struct ptk_call_records *ptk_call_records_new(struct ptk_session *s)
{
	struct ptk_call_records *c = PTK_NEW(struct ptk_call_records);

	c->s = s;
	s->tracker.hooks = (struct ptk_call_hooks){ begun, ended, c };
	return c;
}

void ptk_call_records_report(const struct ptk_call_records *c)
{
	const struct ptk_decode_options *opt = c->s->opt;
	const char *name = ptk_source_name(c->s->src), *option = NULL;

	if (opt->within && !(c->seen & MATCHES_WITHIN))
		option = "within";
	else if (opt->function && !(c->seen & MATCHES_FUNCTION))
		option = "function";
	if (option)
		opt->warn("%s: --%s matches no function that was called; it is "
			  "matched against MODULE!SYMBOL, and an inlined "
			  "function makes no call. 'ptk-decode --edges | "
			  "ptk-symbolize | ptk-stat' lists those that ran",
			  name, option);
	else if (opt->nth > c->within_calls)
		opt->warn("%s: there is no call number %" PRIu64
			  ": --within matches %" PRIu64,
			  name, opt->nth, c->within_calls);
}

void ptk_call_records_free(struct ptk_call_records *c)
{
	ptk_table_clear(&c->owners);
	ptk_table_clear(&c->call_counts);
	ptk_map_clear(&c->matches, NULL);
	ptk_buf_free(&c->name);
	free(c->chain.at);
	free(c->resumes.at);
	free(c);
}
