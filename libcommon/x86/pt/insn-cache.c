/* insn-cache.c - a trie of the instructions that were decoded so far. */
#include "x86/pt/insn-cache.h"

#include "base/alloc.h"

#include <stdlib.h>

#define NODES_MAX 4096

/* What the next byte leads to; all zero if that is not known. */
union branch {
	struct {
		uint16_t len : 4, exit : 3, kind : 4, traits : 5;
	};
	struct {
		uint16_t none : 4; /* len is 0 */
		uint16_t node : 12;
	};
};

struct node {
	union branch by_byte[256];
};

struct ptk_insn_cache {
	struct ptk_insn_decoder *decoder;
	PTK_VEC(struct node) nodes; /* first the roots, by mode */
};

static uint16_t add_node(struct ptk_insn_cache *s)
{
	memset(PTK_PUSH(s->nodes), 0, sizeof(struct node));
	return (uint16_t)(s->nodes.count - 1);
}

struct ptk_insn_cache *ptk_insn_cache_new(void)
{
	struct ptk_insn_cache *s = PTK_NEW(struct ptk_insn_cache);

	s->decoder = ptk_insn_decoder_new();
	for (int mode = 0; mode < PTK_MODES; mode++)
		add_node(s);
	return s;
}

void ptk_insn_cache_free(struct ptk_insn_cache *s)
{
	if (!s)
		return;
	ptk_insn_decoder_free(s->decoder);
	free(s->nodes.at);
	free(s);
}

static void remember(struct ptk_insn_cache *s, size_t node,
		     const uint8_t *bytes, const struct ptk_insn *insn)
{
	if (!insn->key_len || s->nodes.count + insn->key_len > NODES_MAX)
		return;
	for (unsigned i = 0; i + 1 < insn->key_len; i++) {
		uint16_t next =
			s->nodes.at[node].by_byte[bytes[i]].node ?: add_node(s);

		s->nodes.at[node].by_byte[bytes[i]].node =
			next & (NODES_MAX - 1U);
		node = next;
	}
	s->nodes.at[node].by_byte[bytes[insn->key_len - 1]] =
		(union branch){ .len = insn->len & 15,
				.exit = insn->exit & 7,
				.kind = insn->kind & 15,
				.traits = insn->traits & 31 };
}

int ptk_insn_cache_decode(struct ptk_insn_cache *s, enum ptk_mode mode,
			  const uint8_t *bytes, size_t size, uint64_t ip,
			  struct ptk_insn *insn)
{
	union branch b = { 0 };
	unsigned taken = 0;
	int rc;

	for (size_t node = mode; taken < size; node = b.node) {
		b = s->nodes.at[node].by_byte[bytes[taken++]];
		if (b.len || !b.node)
			break;
	}
	if (b.len && b.len <= size) {
		*insn = (struct ptk_insn){ .len = b.len,
					   .key_len = taken,
					   .exit = b.exit,
					   .kind = b.kind,
					   .traits = b.traits };
		ptk_insn_aim(insn, mode, bytes, ip);
		return 1;
	}
	rc = ptk_insn_decode(s->decoder, mode, bytes, size, ip, insn);
	if (rc > 0)
		remember(s, mode, bytes, insn);
	return rc;
}
