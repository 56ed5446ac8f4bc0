// SPDX-License-Identifier: GPL-2.0-only
/* Gives libdw an ELF file made only of headers, whose data descriptors point at the sections. */
#include "image/dwarf_file.h"

#include <dwarf.h>

/* What entries and their strings need. libdw also wants a line table, if there are no entries. */
#define SHOWN_SECTIONS (DEBUG_LINE + 1)
#define NAMES_SECTION (SHOWN_SECTIONS + 1)
#define NAME_SIZE 32

struct view_headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[NAMES_SECTION + 1];
	char names[SHOWN_SECTIONS + 1][NAME_SIZE];
};

static void fill_headers(struct view_headers *headers)
{
	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct view_headers, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(headers->sections),
		.e_shstrndx = NAMES_SECTION,
	};
	for (size_t number = 1; number <= SHOWN_SECTIONS; number++) {
		snprintf(headers->names[number], NAME_SIZE, "%s", debug_section_name(number - 1));
		headers->sections[number] = (Elf64_Shdr){ .sh_name = number * NAME_SIZE,
							  .sh_type = SHT_PROGBITS,
							  .sh_size = 1 };
	}
	headers->sections[NAMES_SECTION] =
		(Elf64_Shdr){ .sh_type = SHT_STRTAB,
			      .sh_offset = offsetof(struct view_headers, names),
			      .sh_size = sizeof(headers->names) };
}

static void point_at(Elf_Data *data, struct cursor contents)
{
	if (!data)
		return;
	data->d_buf = (void *)contents.at;
	data->d_size = cursor_left(&contents);
}

struct error *dwarf_file_begin(struct dwarf_file *file)
{
	file->view_headers = calloc(1, sizeof(struct view_headers));
	TRY_ALLOC(file->view_headers);
	fill_headers(file->view_headers);
	file->view = elf_memory(file->view_headers, sizeof(struct view_headers));
	TRY_ALLOC(file->view);
	for (size_t kind = 0; kind < DEBUG_LINE; kind++) {
		Elf_Scn *section = elf_getscn(file->view, kind + 1);
		Elf_Data *converted = elf_getdata(section, NULL);

		/* Which of the two libdw reads depends on its version. */
		point_at(converted, debug_section(&file->sections, kind));
		point_at(elf_rawdata(section, NULL), debug_section(&file->sections, kind));
	}
	file->dwarf = dwarf_begin_elf(file->view, DWARF_C_READ, NULL);
	if (!file->dwarf)
		problem_note_damage(file->sections.problem, file->sections.file->name,
				    dwarf_errmsg(-1));
	return NULL;
}

void dwarf_file_end(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->view);
	free(file->view_headers);
	debug_sections_free(&file->sections);
	*file = (struct dwarf_file){ 0 };
}

static Dwarf_Attribute *slot_for(struct attributes *attributes, unsigned int code)
{
	switch (code) {
	case DW_AT_name:
		return &attributes->name;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		return &attributes->linkage_name;
	case DW_AT_abstract_origin:
	case DW_AT_specification:
	case DW_AT_signature:
		return &attributes->origin;
	case DW_AT_low_pc:
		return &attributes->low_pc;
	case DW_AT_high_pc:
		return &attributes->high_pc;
	case DW_AT_ranges:
		return &attributes->ranges;
	case DW_AT_call_file:
		return &attributes->call_file;
	case DW_AT_call_line:
		return &attributes->call_line;
	case DW_AT_decl_file:
		return &attributes->decl_file;
	case DW_AT_decl_line:
		return &attributes->decl_line;
	case DW_AT_language:
		return &attributes->language;
	case DW_AT_stmt_list:
		return &attributes->stmt_list;
	case DW_AT_comp_dir:
		return &attributes->comp_dir;
	case DW_AT_dwo_name:
	case DW_AT_GNU_dwo_name:
		return &attributes->dwo_name;
	case DW_AT_addr_base:
	case DW_AT_GNU_addr_base:
		return &attributes->addr_base;
	case DW_AT_GNU_ranges_base:
		return &attributes->ranges_base;
	case DW_AT_rnglists_base:
		return &attributes->rnglists_base;
	default:
		return NULL;
	}
}

static int keep_attribute(Dwarf_Attribute *attribute, void *attributes)
{
	Dwarf_Attribute *slot = slot_for(attributes, attribute->code);

	if (slot)
		*slot = *attribute;
	return DWARF_CB_OK;
}

bool attributes_read(Dwarf_Die *entry, struct attributes *attributes)
{
	*attributes = (struct attributes){ 0 };
	/* Unlike dwarf_attr(), this steps over every value, and so checks its length. */
	if (dwarf_getattrs(entry, keep_attribute, attributes, 0) == 1)
		return true;
	*attributes = (struct attributes){ 0 };
	return false;
}

const char *attribute_string(Dwarf_Attribute *attribute)
{
	return attribute->form ? dwarf_formstring(attribute) : NULL;
}

uint64_t attribute_number(Dwarf_Attribute *attribute)
{
	Dwarf_Word number;

	return attribute->form && !dwarf_formudata(attribute, &number) ? number : 0;
}

/* dwarf_formudata() would look for the section, which libdw is not shown. */
uint64_t attribute_section_offset(const Dwarf_Attribute *attribute)
{
	uint64_t offset = 0;
	uint8_t size = 0;

	if (attribute->form == DW_FORM_sec_offset)
		dwarf_cu_info(attribute->cu, NULL, NULL, NULL, NULL, NULL, NULL, &size);
	else if (attribute->form == DW_FORM_data4 || attribute->form == DW_FORM_data8)
		size = attribute->form == DW_FORM_data4 ? 4 : 8;
	if (size)
		memcpy(&offset, attribute->valp, MIN(size, sizeof(offset)));
	return offset;
}

bool attribute_reference(Dwarf_Attribute *attribute, Dwarf_Die *entry)
{
	uint64_t offset = 0;

	if (attribute->form != DW_FORM_ref_sup4 && attribute->form != DW_FORM_ref_sup8)
		return attribute->form && dwarf_formref_die(attribute, entry);
	/* libdw 0.188 would follow these into the file that holds them. */
	memcpy(&offset, attribute->valp, attribute->form == DW_FORM_ref_sup4 ? 4 : 8);
	return dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(attribute->cu)), offset, entry);
}
