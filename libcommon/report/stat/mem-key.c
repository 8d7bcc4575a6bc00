/* mem-key.c - what the tables of memory samples group them by. */
#include "report/stat/mem-key.h"

#include "base/digits.h"

struct ptk_mem_key ptk_mem_key_of(struct ptk_table *names, struct ptk_str name)
{
	return (struct ptk_mem_key){
		PTK_NO_LINE, ptk_table_put(names, name.at, name.len, 1, NULL)
	};
}

struct ptk_str ptk_mem_key_text(struct ptk_mem_key key, struct ptk_buf *buf)
{
	if (key.line == PTK_NO_LINE)
		return ptk_row_key(key.name);
	buf->len = 0;
	ptk_buf_hex(buf, key.line);
	ptk_buf_char(buf, '\t');
	ptk_buf_str(buf, ptk_row_key(key.name));
	return (struct ptk_str){ buf->data, buf->len };
}

int ptk_mem_key_compare_text(struct ptk_mem_key a, struct ptk_mem_key b)
{
	char a_digits[PTK_DIGITS_ROOM], b_digits[PTK_DIGITS_ROOM];

	if (a.line == b.line)
		return ptk_str_compare(ptk_row_key(a.name),
				       ptk_row_key(b.name));
	*ptk_write_hex(a_digits, a.line) = '\0';
	*ptk_write_hex(b_digits, b.line) = '\0';
	return strcmp(a_digits, b_digits);
}
