// SPDX-License-Identifier: GPL-2.0-only
/* Unpacks .gnu_debugdata, an ELF file in xz format. */
#include "image/mini_debug.h"

#include "image/unpack.h"

#define MAX_UNPACKED_SIZE (256 * MIB)

void mini_debug_read(const struct elf_file *image, struct mini_debug *mini)
{
	GElf_Shdr header;

	if (!elf_file_section(image, ".gnu_debugdata", &header) ||
	    !elf_file_section_bytes(image, &header) ||
	    !unpack(PACKING_XZ, image->bytes + header.sh_offset, header.sh_size, MAX_UNPACKED_SIZE,
		    &mini->contents))
		return;
	mini->elf = elf_memory((char *)mini->contents.bytes, mini->contents.size);
	if (mini->elf)
		error_free(elf_file_borrow(mini->elf, image->name, &mini->file));
}

void mini_debug_free(struct mini_debug *mini)
{
	elf_file_close(mini->file);
	elf_end(mini->elf);
	buffer_free(&mini->contents);
}
