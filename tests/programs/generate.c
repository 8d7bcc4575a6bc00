/* generate - run two versions of generated code at one address. */
#include <string.h>
#include <sys/mman.h>

int main(void)
{
	/* A jump and a return; then the same after a nop. */
	static const unsigned char versions[2][4] = {
		{ 0xeb, 0x00, 0xc3, 0xc3 },
		{ 0x90, 0xeb, 0x00, 0xc3 },
	};
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*code)(void);

	if (page == MAP_FAILED)
		return 1;
	memcpy(&code, &page, sizeof(code));
	for (int i = 0; i < 2; i++) {
		memcpy(page, versions[i], sizeof(versions[i]));
		code();
	}
	return 0;
}
