# Builds the QEMU plugin and the guest's programs in the current directory.
# "boot" runs it, with here set to the directory of this file.
flags = -O2 -g -Wall -Wextra -Werror -D_GNU_SOURCE -pthread
sources = $(filter-out %/work.c,$(wildcard $(here)/programs/*.c))
headers = $(wildcard $(here)/programs/*.h) $(here)/cpu/requests.h
libraries = programs/lib/libwork.so programs/lib/libwork-lld.so

all: cpu.so $(sources:$(here)/%.c=%) $(libraries)

cpu.so: $(wildcard $(here)/cpu/*.[ch])
	gcc $(flags) -flto -shared -fPIC -Wl,-Bsymbolic -fno-semantic-interposition \
		-o $@ $(filter %.c,$^)

programs/%: $(here)/programs/%.c $(headers) | programs/lib
	gcc $(flags) -o $@ $< $(link)

# At MEMORY_EVENTS_START.
programs/memory: link = -no-pie -Wl,-Ttext-segment=0x70000000
programs/lib/libwork-lld.so: link = -fuse-ld=lld

$(libraries): $(here)/programs/work.c $(headers) | programs/lib
	gcc $(flags) -shared -fPIC -o $@ $< $(link)

programs/lib:
	mkdir -p $@
