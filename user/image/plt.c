// SPDX-License-Identifier: GPL-2.0-only
/*
 * Linkers lay stubs out differently, and not always in the order of their relocations. So each stub
 * is decoded to the GOT slot that it jumps through, and named by the relocation of that slot.
 */
#include "image/plt.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"

#define X86_SHORT_STUB 8
#define X86_STUB 16

#define ARM64_BTI_C 0xd503245f
#define ARM64_NOP 0xd503201f
#define ARM64_BR_X17 0xd61f0220
#define ARM64_PUSH_X16_X30 0xa9bf7bf0
#define ARM64_ADRP_X16 0x90000010
#define ARM64_ADRP_MASK 0x9f00001f
#define ARM64_LDR_X17_X16 0xf9400211
#define ARM64_LDR_MASK 0xffc003ff
#define ARM64_MAX_STUB 24

/* The ways in which a stub refers to its relocation. */
enum stub_key {
	BY_SLOT,
	BY_INDEX
};

struct decoder {
	const struct elf_file *image;
	struct plt_stubs *stubs;
	struct map unnamed; /* from a key and its kind to a stub's index plus one */
	uint64_t got;	    /* what i386 code keeps in %ebx */
};

bool plt_is_section(const char *name)
{
	return name &&
	       (!strcmp(name, ".plt") || text_starts_with(name, ".plt.") || !strcmp(name, ".iplt"));
}

static struct error *add_stub(struct decoder *decoder, uint64_t start, uint64_t size, uint64_t key,
			      enum stub_key kind)
{
	TRY_ALLOC(vector_push(&decoder->stubs->list,
			      (struct plt_stub){ .start = start, .end = start + size }));
	TRY_ALLOC(map_put(&decoder->unnamed, key, kind, decoder->stubs->list.count));
	return NULL;
}

static bool accept_bytes(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(code) >= size && !memcmp(code->at, bytes, size) &&
	       cursor_bytes(code, size);
}

/* Decodes what starts at `address`, and gives the distance to the next candidate. */
static struct error *decode_x86_stub(struct decoder *decoder, struct cursor code, uint64_t address,
				     size_t *size)
{
	bool wide = decoder->image->machine == EM_X86_64;
	const uint8_t *start = code.at;
	bool tracked = accept_bytes(&code, wide ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb");
	uint64_t slot;

	*size = X86_STUB;
	/* With IBT, lazy binding has stubs of its own, which push their relocation's place. */
	if (tracked && accept_bytes(&code, "\x68"))
		return add_stub(decoder, address, *size,
				cursor_u32(&code) / (wide ? 1 : sizeof(Elf32_Rel)), BY_INDEX);
	/* mold passes that in %r11d or %ecx. */
	if (accept_bytes(&code, wide ? "\x41\xbb" : "\xb9"))
		cursor_u32(&code);
	accept_bytes(&code, "\xf2"); /* bnd */
	if (accept_bytes(&code, "\xff\x25")) {
		slot = cursor_u32(&code);
		if (wide)
			slot = address + (code.at - start) + (int32_t)slot;
	} else if (!wide && accept_bytes(&code, "\xff\xa3")) {
		slot = (uint32_t)(decoder->got + cursor_u32(&code));
	} else {
		*size = X86_SHORT_STUB;
		return NULL;
	}
	/* A jump that no push follows needs only padding. */
	if (code.at - start < X86_SHORT_STUB && !accept_bytes(&code, "\x68"))
		*size = X86_SHORT_STUB;
	return add_stub(decoder, address, *size, slot, BY_SLOT);
}

static struct error *decode_arm64_stub(struct decoder *decoder, struct cursor code,
				       uint64_t address, size_t *size)
{
	const uint8_t *start = code.at;
	uint32_t adrp = cursor_u32(&code);

	*size = sizeof(uint32_t);
	if (adrp == ARM64_PUSH_X16_X30)
		*size *= 2; /* the table's header, which goes on like a stub */
	if (adrp == ARM64_BTI_C)
		adrp = cursor_u32(&code);

	uint64_t page = (address + (code.at - start) - sizeof(adrp)) & ~UINT64_C(0xfff);
	uint32_t load = cursor_u32(&code);

	if ((adrp & ARM64_ADRP_MASK) != ARM64_ADRP_X16 ||
	    (load & ARM64_LDR_MASK) != ARM64_LDR_X17_X16)
		return NULL;

	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = 1 << 20;
	uint64_t slot =
		page + (((pages ^ sign) - sign) << 12) + (load >> 10 & 0xfff) * sizeof(slot);

	while (cursor_left(&code) && code.at - start < ARM64_MAX_STUB &&
	       cursor_u32(&code) != ARM64_BR_X17)
		;
	do
		*size = code.at - start;
	while (*size < ARM64_MAX_STUB && cursor_u32(&code) == ARM64_NOP);
	return add_stub(decoder, address, *size, slot, BY_SLOT);
}

static struct error *decode_section(struct decoder *decoder, const GElf_Shdr *header)
{
	const uint8_t *bytes = elf_file_section_bytes(decoder->image, header);

	for (size_t at = 0, size; bytes && at < header->sh_size; at += size) {
		struct cursor code = cursor_over(bytes + at, header->sh_size - at);

		if (decoder->image->machine == EM_AARCH64)
			TRY(decode_arm64_stub(decoder, code, header->sh_addr + at, &size));
		else
			TRY(decode_x86_stub(decoder, code, header->sh_addr + at, &size));
	}
	return NULL;
}

static bool read_relocation(const struct elf_file *image, Elf_Data *data, int index,
			    GElf_Rela *relocation)
{
	GElf_Rel plain;
	uint64_t offset;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, relocation);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*relocation = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	/* This form keeps its addend in the slot. */
	if (elf_file_offset(image, plain.r_offset, &offset)) {
		struct cursor slot = cursor_over(image->bytes + offset, image->size - offset);

		relocation->r_addend = cursor_u32(&slot);
	}
	return true;
}

static bool is_ifunc_relocation(const struct elf_file *image, const GElf_Rela *relocation)
{
	uint32_t type = GELF_R_TYPE(relocation->r_info);

	if (image->machine == EM_AARCH64)
		return type == R_AARCH64_IRELATIVE;
	return type == (image->machine == EM_386 ? R_386_IRELATIVE : R_X86_64_IRELATIVE);
}

static const char *symbol_name(Elf *elf, size_t table, size_t index)
{
	Elf_Scn *section = elf_getscn(elf, table);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!index || !gelf_getshdr(section, &header) ||
	    !gelf_getsym(elf_getdata(section, NULL), (int)index, &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static void name_stub(struct decoder *decoder, uint64_t key, enum stub_key kind,
		      const GElf_Shdr *header, const GElf_Rela *relocation)
{
	uint64_t number = map_get(&decoder->unnamed, key, kind);

	if (!number)
		return;

	struct plt_stub *stub = &decoder->stubs->list.items[number - 1];

	map_remove(&decoder->unnamed, key, kind);
	if (is_ifunc_relocation(decoder->image, relocation))
		stub->resolver = relocation->r_addend;
	else
		stub->target = symbol_name(decoder->image->elf, header->sh_link,
					   GELF_R_SYM(relocation->r_info));
}

static void apply_relocations(struct decoder *decoder, const char *name, bool indexed)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_file_section(decoder->image, name, &header), NULL);

	if (!data || (data->d_type != ELF_T_RELA && data->d_type != ELF_T_REL))
		return;

	size_t count = data->d_size / gelf_fsize(decoder->image->elf, data->d_type, 1, EV_CURRENT);
	GElf_Rela relocation;

	/* Backwards, because the relative relocations come first, and there may be a million. */
	while (count-- && decoder->unnamed.count &&
	       read_relocation(decoder->image, data, (int)count, &relocation)) {
		name_stub(decoder, relocation.r_offset, BY_SLOT, &header, &relocation);
		if (indexed)
			name_stub(decoder, count, BY_INDEX, &header, &relocation);
	}
}

/* mold's i386 table begins with endbr32, push %ecx and lea. */
static bool is_molds_table(const struct elf_file *image)
{
	GElf_Shdr header;

	if (!elf_file_section(image, ".plt", &header) || !elf_file_section_bytes(image, &header))
		return false;

	struct cursor code = cursor_over(image->bytes + header.sh_offset, header.sh_size);

	return accept_bytes(&code, "\xf3\x0f\x1e\xfb\x51\x8d");
}

/* Position-independent i386 stubs count from .got.plt, but mold's from .got. */
static uint64_t find_got(const struct elf_file *image)
{
	GElf_Shdr header;

	if ((!is_molds_table(image) && elf_file_section(image, ".got.plt", &header)) ||
	    elf_file_section(image, ".got", &header))
		return header.sh_addr;
	return 0;
}

static struct error *decode(struct decoder *decoder)
{
	const struct elf_file *image = decoder->image;
	uint64_t budget = image->size; /* sections that overlap must not multiply the work */
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at));) {
		if (!gelf_getshdr(at, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    header.sh_size > budget ||
		    !plt_is_section(elf_file_section_name(image, &header)))
			continue;
		budget -= header.sh_size;
		TRY(decode_section(decoder, &header));
	}
	apply_relocations(decoder, image->machine == EM_386 ? ".rel.plt" : ".rela.plt", true);
	apply_relocations(decoder, image->machine == EM_386 ? ".rel.dyn" : ".rela.dyn", false);
	return NULL;
}

struct error *plt_find_stubs(const struct elf_file *image, struct plt_stubs *stubs)
{
	struct decoder decoder = { .image = image, .stubs = stubs };

	if (image->machine == EM_386)
		decoder.got = find_got(image);
	else if (image->machine != EM_X86_64 && image->machine != EM_AARCH64)
		return NULL;

	struct error *error = decode(&decoder);

	map_free(&decoder.unnamed);
	return error;
}
