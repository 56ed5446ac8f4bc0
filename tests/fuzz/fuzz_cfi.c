// SPDX-License-Identifier: GPL-2.0-only
/* Any file gives an error or a valid unwind table. The seeds are small programs with odd frames. */
#include <hprof/unwind_table.h>
#include <string.h>

#include "image/cfi.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(drop_memory) char *file = malloc(size + 1); /* libelf writes to it */
	SCOPED(buffer_free) struct buffer table = { 0 };

	memcpy(file, data, size);
	elf_version(EV_CURRENT);

	Elf *elf = elf_memory(file, size);

	if (!elf)
		return 0;

	SCOPED(drop_error) struct error *error = cfi_compile(elf, NULL, "the input", &table);

	if (!error && !hprof_unwind_table_valid(table.bytes, table.size))
		abort();
	elf_end(elf);
	return 0;
}
