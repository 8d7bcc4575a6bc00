/* eh-frame.c - the functions that an .eh_frame section describes.
 *
 * libdw reads this section too, but ptk-capture has to do without it.
 */
#include "module/eh-frame.h"

enum encoding {
	PE_POINTER = 0x00,
	PE_ULEB = 0x01,
	PE_2 = 0x02,
	PE_4 = 0x03,
	PE_8 = 0x04,
	PE_WIDTH = 0x07,
	PE_SIGNED = 0x08,
	PE_FORMAT = 0x0f,
	PE_RELATIVE = 0x10,
	PE_BASE = 0x70,
	PE_OMIT = 0xff,
};

/* The longest augmentation that compilers write is "zPLRSBG". */
#define AUGMENTATION_MAX 16

struct cie {
	uint8_t address_encoding, lsda_encoding;
	bool augmented, signal_frame;
};

static uint64_t take_leb(struct ptk_cursor *c, unsigned *bits)
{
	uint64_t value = 0, byte = 0x80;

	for (*bits = 0; byte & 0x80 && *bits < 64; *bits += 7) {
		byte = ptk_cursor_le(c, 1);
		value |= (byte & 0x7f) << *bits;
	}
	c->overrun |= byte >= 0x80;
	return value;
}

uint64_t ptk_eh_uleb(struct ptk_cursor *c)
{
	unsigned bits;

	return take_leb(c, &bits);
}

uint64_t ptk_eh_pointer(const struct ptk_eh_section *eh, struct ptk_cursor *c,
			uint8_t encoding)
{
	uint64_t here = eh->address + (uint64_t)(c->at - eh->data), value;
	unsigned width = encoding & PE_WIDTH, bits;

	if (width > PE_8 || (encoding & PE_BASE) > PE_RELATIVE) {
		c->overrun = true;
		return 0;
	}
	if (width == PE_ULEB) {
		value = take_leb(c, &bits);
	} else if (width == PE_4) {
		bits = 32;
		value = ptk_cursor_le(c, 4);
	} else {
		bits = width == PE_POINTER ? 8 * eh->pointer_size : 4U << width;
		value = ptk_cursor_le(c, bits / 8);
	}
	if (encoding & PE_SIGNED && bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	/* Zero means "none", whatever it is relative to. */
	if (value && encoding & PE_RELATIVE)
		value += here;
	return eh->pointer_size == 4 ? (uint32_t)value : value;
}

/* Sets *body to the entry at *at, after its length, and steps over it. */
static bool take_entry(const struct ptk_eh_section *eh, size_t *at,
		       struct ptk_cursor *body)
{
	struct ptk_cursor c = { eh->data + *at, eh->size - *at, false };
	uint64_t length = ptk_cursor_le(&c, 4);

	if (length == UINT32_MAX)
		length = ptk_cursor_le(&c, 8);
	*body = (struct ptk_cursor){ ptk_cursor_take(&c, length),
				     (size_t)length, false };
	*at = eh->size - c.left;
	return !c.overrun;
}

static bool read_augmentation(const struct ptk_eh_section *eh,
			      struct ptk_cursor *c, const char *letters,
			      struct cie *cie)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->address_encoding = (uint8_t)ptk_cursor_le(c, 1);
		else if (*letters == 'L')
			cie->lsda_encoding = (uint8_t)ptk_cursor_le(c, 1);
		else if (*letters == 'P')
			ptk_eh_pointer(eh, c, ptk_cursor_le(c, 1) & PE_FORMAT);
		else if (*letters == 'S')
			cie->signal_frame = true;
		else if (*letters != 'B' && *letters != 'G')
			return false;
	}
	return !c->overrun;
}

static bool read_cie(const struct ptk_eh_section *eh, size_t at,
		     struct cie *cie)
{
	struct ptk_cursor c;
	const char *letters;
	uint64_t version;

	*cie = (struct cie){ PE_POINTER, PE_OMIT, false, false };
	if (!take_entry(eh, &at, &c) || ptk_cursor_le(&c, 4) != 0)
		return false;
	version = ptk_cursor_le(&c, 1);
	if (!memchr(c.at, '\0', PTK_MIN(c.left, AUGMENTATION_MAX)))
		return false;
	letters = ptk_cursor_text(&c);
	if (*letters != 'z')
		return !*letters;
	cie->augmented = true;
	if (version >= 4)
		ptk_cursor_take(&c, 2); /* address and segment sizes */
	ptk_eh_uleb(&c); /* code alignment */
	ptk_eh_uleb(&c); /* data alignment */
	if (version == 1) /* return address register */
		ptk_cursor_take(&c, 1);
	else
		ptk_eh_uleb(&c);
	ptk_eh_uleb(&c); /* length of what follows */
	return read_augmentation(eh, &c, letters + 1, cie);
}

static bool read_fde(const struct ptk_eh_section *eh, struct ptk_cursor *c,
		     struct ptk_fde *fde)
{
	size_t here = (size_t)(c->at - eh->data);
	uint64_t back = ptk_cursor_le(c, 4);
	struct cie cie;

	if (!back || back > here)
		return false;
	fde->cie_at = here - (size_t)back;
	if (!read_cie(eh, fde->cie_at, &cie))
		return false;
	fde->signal_frame = cie.signal_frame;
	fde->start = ptk_eh_pointer(eh, c, cie.address_encoding);
	fde->end = fde->start +
		   ptk_eh_pointer(eh, c, cie.address_encoding & PE_FORMAT);
	fde->lsda = 0;
	if (cie.augmented && ptk_eh_uleb(c) && cie.lsda_encoding != PE_OMIT)
		fde->lsda = ptk_eh_pointer(eh, c, cie.lsda_encoding);
	return !c->overrun && fde->start && fde->start < fde->end;
}

bool ptk_eh_next(const struct ptk_eh_section *eh, size_t *at,
		 struct ptk_fde *fde)
{
	struct ptk_cursor body;

	while (*at < eh->size) {
		fde->at = *at;
		if (!take_entry(eh, at, &body))
			return false;
		fde->size = *at - fde->at;
		if (read_fde(eh, &body, fde))
			return true;
	}
	return false;
}
