// SPDX-License-Identifier: GPL-2.0-only
/* Unpacks .gnu_debugdata, an ELF file in xz format. */
#include "image/mini_debug.h"

#include <lzma.h>

#define MAX_UNPACKED_SIZE (256 * MIB)
#define UNPACK_STEP (64 * KIB)

static bool unpack(const uint8_t *bytes, size_t size, struct buffer *to)
{
	SCOPED(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_UNPACKED_SIZE, 0);

	stream.next_in = bytes;
	stream.avail_in = size;
	while (status == LZMA_OK && to->size < MAX_UNPACKED_SIZE &&
	       (stream.next_out = buffer_room(to, UNPACK_STEP))) {
		stream.avail_out = UNPACK_STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		to->size = stream.total_out;
	}
	return status == LZMA_STREAM_END;
}

void mini_debug_read(const struct elf_file *image, struct mini_debug *mini)
{
	GElf_Shdr header;

	if (!elf_file_section(image, ".gnu_debugdata", &header) ||
	    !elf_file_section_bytes(image, &header) ||
	    !unpack(image->bytes + header.sh_offset, header.sh_size, &mini->contents))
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
