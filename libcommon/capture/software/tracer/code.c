// SPDX-License-Identifier: GPL-2.0-or-later
/* code.c - make sure that the collector has every instruction that runs.
 *
 * Code that is mapped from an ELF file is sent as that file, when it is mapped.
 * Any other is sent instruction by instruction, when it is translated.
 */
#include "tracer.h"

#include "pub_tool_hashtable.h"
#include "pub_tool_rangemap.h"

enum origin {
	GENERATED, /* and all that is not code */
	SHARED, /* another mapping can change it, so it counts as generated */
	MODULE,
	PATCHABLE, /* a module that has been writable */
};

/* The ELF file that was last mapped at an address. The decoder goes on seeing
 * it there until it is sent other code, whatever the program maps over it. */
struct last_file {
	NSegment segment;
	UInt number; /* the collector's */
	HChar path[];
};

/* This many bytes around an instruction must equal that file's, so that no
 * generated code passes for a copy of it by chance. */
#define PROOF_SIZE 64

static RangeMap *origins, *selected, *triggers, *last_files;
/* Each function that the collector has told of, with its start as the value. */
static RangeMap *functions;

enum byte_state {
	NOT_SENT,
	SENT,
	SENT_FIRST, /* a mapping starts here */
};

/* The generated code that the collector believes a page to hold. */
struct sent_page {
	VgHashNode node;
	UChar bytes[VKI_PAGE_SIZE];
	UChar state[VKI_PAGE_SIZE];
};

static VgHashTable *sent_pages;
static Addr stale_start, stale_end;

static RangeMap *new_map(void)
{
	return VG_(newRangeMap)(VG_(malloc), "ptk.ranges", VG_(free), 0);
}

void code_init(void)
{
	origins = new_map();
	selected = new_map();
	triggers = new_map();
	last_files = new_map();
	functions = new_map();
	sent_pages = VG_(HT_construct)("ptk.pages");
}

static void bind(RangeMap *map, Addr start, SizeT size, UWord value)
{
	if (size)
		VG_(bindRangeMap)(map, start, start + size - 1, value);
}

/* last is set to the last address that has the same value. */
static UWord look_up(const RangeMap *map, Addr address, Addr *last)
{
	UWord first, value;

	VG_(lookupRangeMap)(&first, last, &value, map, address);
	return value;
}

static UWord value_at(const RangeMap *map, Addr address)
{
	Addr last;

	return look_up(map, address, &last);
}

Bool code_may_change(Addr start, SizeT size)
{
	Addr last;

	return look_up(origins, start, &last) != MODULE ||
	       start + size > last + 1;
}

static Bool is_file_of(const NSegment *segment, Int fd)
{
	struct vg_stat st;

	return fd >= 0 && VG_(fstat)(fd, &st) == 0 && VKI_S_ISREG(st.mode) &&
	       st.dev == segment->dev && st.ino == segment->ino;
}

/* The path may lead to another file by now. Returns a descriptor, or -1. */
static Int open_path_of(const NSegment *segment, const HChar *path)
{
	Int fd = path ? VG_(fd_open)(path, VKI_O_RDONLY | VKI_O_NONBLOCK, 0) :
			-1;

	if (is_file_of(segment, fd))
		return fd;
	if (fd >= 0)
		VG_(close)(fd);
	return -1;
}

static Int open_file_of(const NSegment *segment)
{
	return open_path_of(segment, VG_(am_get_filename)(segment));
}

static ULong file_offset(const NSegment *segment, Addr address)
{
	return (ULong)segment->offset + (address - segment->start);
}

/* The file's bytes for the page at an address and for the next, or NULL. */
static const UChar *file_pages(const struct last_file *file, Addr page)
{
	static const struct last_file *cached_file;
	static UChar bytes[2 * VKI_PAGE_SIZE];
	static Addr cached_page;
	static Bool readable;
	Int fd;

	if (file == cached_file && page == cached_page)
		return readable ? bytes : NULL;
	cached_file = file;
	cached_page = page;
	fd = open_path_of(&file->segment, file->path);
	VG_(memset)(bytes, 0, sizeof(bytes));
	readable = fd >= 0 &&
		   (Word)raw_syscall(__NR_pread64, (UWord)fd, (UWord)bytes,
				     sizeof(bytes),
				     file_offset(&file->segment, page)) > 0;
	if (fd >= 0)
		VG_(close)(fd);
	return readable ? bytes : NULL;
}

/* Whether the program has put a copy of a file's code where the file was
 * mapped, as is done to get that code onto huge pages. */
static Bool is_copy_of_file(Addr address, UInt length)
{
	Addr page = VG_PGROUNDDN(address), last;
	Addr start = VG_MAX(address + length, page + PROOF_SIZE) - PROOF_SIZE;
	const struct last_file *file =
		(const void *)look_up(last_files, address, &last);
	const UChar *bytes;

	if (!file || start + PROOF_SIZE - 1 > last ||
	    !VG_(am_is_valid_for_client)(start, PROOF_SIZE, VKI_PROT_EXEC))
		return False;
	bytes = file_pages(file, page);
	return bytes && VG_(memcmp)(bytes + (start - page), guest_memory(start),
				    PROOF_SIZE) == 0;
}

static Bool is_mapped_from_file(Addr address)
{
	enum origin origin = value_at(origins, address);

	return origin == MODULE || origin == PATCHABLE;
}

static Bool is_in_ranges(const RangeMap *ranges, Addr address)
{
	return value_at(ranges, address) &&
	       (is_mapped_from_file(address) || is_copy_of_file(address, 1));
}

Bool code_is_selected(Addr address)
{
	return !config.filtered || is_in_ranges(selected, address);
}

Bool code_is_trigger(Addr address)
{
	return is_in_ranges(triggers, address);
}

static void ask_for_function(Addr address)
{
	struct ptk_request request = { .type = PTK_REQUEST_FUNCTION };
	const struct ptk_reply *reply;
	const struct last_file *file;
	UWord first, last, value;
	Addr start;

	VG_(lookupRangeMap)(&first, &last, &value, last_files, address);
	file = (const void *)value;
	request.file = file->number;
	request.offset = file_offset(&file->segment, address);
	reply = link_ask(&request, -1);
	start = address - (request.offset - reply->ranges->start);
	if (reply->count && start >= first &&
	    start + reply->ranges->size - 1 <= last)
		bind(functions, start, reply->ranges->size, start);
}

struct range code_function_body(Addr address)
{
	Addr start, last;

	if (code_may_change(address, 1))
		return (struct range){ 0 };
	if (!value_at(functions, address))
		ask_for_function(address);
	start = look_up(functions, address, &last);
	if (!start || code_may_change(start, last + 1 - start))
		return (struct range){ 0 };
	return (struct range){ start + 1, last - start };
}

static void set_last_file(const NSegment *segment, Addr start, SizeT size,
			  const HChar *path, UInt number)
{
	struct last_file *file =
		VG_(malloc)("ptk.file", sizeof(*file) + VG_(strlen)(path) + 1);

	file->segment = *segment;
	file->number = number;
	VG_(strcpy)(file->path, path);
	bind(last_files, start, size, (UWord)file);
	bind(selected, start, size, 0);
	bind(triggers, start, size, 0);
	bind(functions, start, size, 0);
}

static void forget_sent(Addr start, SizeT size)
{
	if (!VG_(HT_count_nodes)(sent_pages))
		return;
	for (Addr at = start; at < start + size; at += VKI_PAGE_SIZE)
		VG_(free)(VG_(HT_remove)(sent_pages, at / VKI_PAGE_SIZE));
}

static void send_module(const NSegment *segment, Addr start, SizeT size, Int fd,
			enum origin origin)
{
	const HChar *path = VG_(am_get_filename)(segment);
	struct ptk_request request = { .type = PTK_REQUEST_MAP,
				       .start = start,
				       .size = size,
				       .offset = file_offset(segment, start) };
	const struct ptk_reply *reply;

	VG_(strncpy)(request.text, path ? path : "", sizeof(request.text) - 1);
	reply = link_ask(&request, fd);
	if (!reply->is_module)
		return;
	forget_sent(start, size);
	bind(origins, start, size, origin);
	set_last_file(segment, start, size, request.text, reply->file);
	for (UInt i = 0; i < reply->count; i++)
		bind(reply->ranges[i].is_trigger ? triggers : selected,
		     reply->ranges[i].start, reply->ranges[i].size, 1);
}

/* The range has become executable. hint may be the file's descriptor. */
static void add_module(Addr start, SizeT size, Int hint, enum origin origin)
{
	const NSegment *segment = VG_(am_find_nsegment)(start);
	Addr own_code = (Addr)VG_(trampoline_stuff_start);
	Int fd;

	if (!segment || segment->kind != SkFileC || own_code - start < size)
		return;
	fd = is_file_of(segment, hint) ? hint : open_file_of(segment);
	if (fd < 0)
		return;
	send_module(segment, start, size, fd, origin);
	if (fd != hint)
		VG_(close)(fd);
}

static void replace(Addr start, SizeT size, Int fd, enum origin was)
{
	const NSegment *segment = VG_(am_find_nsegment)(start);

	bind(origins, start, size, was == SHARED ? SHARED : GENERATED);
	if (segment && segment->hasX && was != SHARED)
		add_module(start, size, fd, segment->hasW ? PATCHABLE : was);
}

void code_mapped(Addr start, SizeT size, Int fd, Bool shared)
{
	replace(start, VG_PGROUNDUP(size), fd, shared ? SHARED : MODULE);
}

void code_moved(Addr from, Addr to, SizeT size)
{
	replace(to, VG_PGROUNDUP(size), -1,
		value_at(origins, from) == SHARED ? SHARED : PATCHABLE);
}

void code_protected(Addr start, SizeT size, Bool writable, Bool executable)
{
	Addr end = start + VG_PGROUNDUP(size), last;

	for (; start < end; start = last + 1) {
		const NSegment *segment = VG_(am_find_nsegment)(start);
		enum origin origin = look_up(origins, start, &last);

		if (segment && segment->end < last)
			last = segment->end;
		if (last >= end)
			last = end - 1;
		size = last + 1 - start;
		if (origin == GENERATED && executable) {
			add_module(start, size, -1, PATCHABLE);
		} else if (origin == MODULE && writable) {
			bind(origins, start, size, PATCHABLE);
			/* These do not check their bytes. */
			VG_(discard_translations)(start, size, "ptk");
		}
	}
}

static struct sent_page *page_of(Addr address, Bool create)
{
	UWord key = address / VKI_PAGE_SIZE;
	struct sent_page *page = VG_(HT_lookup)(sent_pages, key);

	if (page || !create)
		return page;
	page = VG_(calloc)("ptk.page", 1, sizeof(*page));
	page->node.key = key;
	VG_(HT_add_node)(sent_pages, page);
	return page;
}

static Bool equals_file(Addr address, UInt length)
{
	const NSegment *segment = VG_(am_find_nsegment)(address);
	Int fd = segment ? open_file_of(segment) : -1;
	UChar bytes[32];
	Bool equal;

	if (fd < 0)
		return False;
	equal = length <= sizeof(bytes) &&
		raw_syscall(__NR_pread64, (UWord)fd, (UWord)bytes, length,
			    file_offset(segment, address)) == length &&
		VG_(memcmp)(bytes, guest_memory(address), length) == 0;
	VG_(close)(fd);
	return equal;
}

/* Whether the decoder would find this instruction, whole in one mapping. */
static Bool is_known(Addr address, UInt length)
{
	const UChar *bytes = guest_memory(address);
	UInt sent = 0;

	for (UInt i = 0; i < length; i++) {
		const struct sent_page *page = page_of(address + i, False);
		UWord at = (address + i) % VKI_PAGE_SIZE;

		if (!page || page->state[at] == NOT_SENT)
			continue;
		if (page->bytes[at] != bytes[i] ||
		    (i && page->state[at] == SENT_FIRST))
			return False;
		sent++;
	}
	if (sent)
		return sent == length;
	return is_mapped_from_file(address) ? equals_file(address, length) :
					      is_copy_of_file(address, length);
}

static void remember(Addr start, Addr end)
{
	Bool replaces = value_at(last_files, start) != 0;
	struct sent_page *page;

	for (Addr address = start; address < end; address++) {
		UWord at = address % VKI_PAGE_SIZE;

		page = page_of(address, True);
		replaces |= page->state[at] != NOT_SENT;
		page->bytes[at] = *(const UChar *)guest_memory(address);
		page->state[at] = address == start ? SENT_FIRST : SENT;
	}
	page = page_of(end, False);
	if (page && page->state[end % VKI_PAGE_SIZE] == SENT)
		page->state[end % VKI_PAGE_SIZE] = SENT_FIRST;
	/* If the old bytes came back, their translation would pass its check
	 * and run with the decoder none the wiser. */
	if (replaces) {
		stale_start = start;
		stale_end = end;
	}
}

void code_announce(const IRSB *block, Addr ip)
{
	Addr start = 0, end = 0;

	for (Int i = 0; i < block->stmts_used; i++) {
		const IRStmt *s = block->stmts[i];
		Addr address = s->Ist.IMark.addr;

		if (s->tag != Ist_IMark || !s->Ist.IMark.len ||
		    !code_is_selected(address) ||
		    is_known(address, s->Ist.IMark.len))
			continue;
		start = end ? start : address;
		end = address + s->Ist.IMark.len;
	}
	if (!end)
		return;
	remember(start, end);
	encoder_commit();
	link_event(PTK_MESSAGE_CODE, VG_(gettid)(), start, guest_memory(start),
		   end - start);
	/* The decoder picks its mappings by the time of a PSB or TIP.PGE. */
	if (flow.on)
		encode_psb(ip);
}

void code_discard_stale(void)
{
	if (stale_end)
		VG_(discard_translations)(stale_start, stale_end - stale_start,
					  "ptk");
	stale_end = 0;
}
