// SPDX-License-Identifier: GPL-2.0-only
/* A chained hash table over the symbols. */
#include "image/symbol_names.h"

#include <xxhash.h>

/* Recordings have names without their version. */
static size_t stem_length(const char *name)
{
	return strcspn(name, "@");
}

static uint64_t hash_of(const char *name)
{
	return XXH3_64bits(name, stem_length(name));
}

struct error *symbol_names_read(const struct elf_file *file, struct symbol_names *names)
{
	GElf_Shdr table, home;
	Elf_Data *data = elf_getdata(elf_file_section_of_type(file, SHT_SYMTAB, &table), NULL);
	GElf_Sym symbol;

	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, table.sh_link, symbol.st_name);

		if (!name || !*name ||
		    !gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &home) ||
		    !(home.sh_flags & SHF_EXECINSTR))
			continue;

		uint64_t hash = hash_of(name);
		struct named_symbol named = {
			.name = name,
			.address = symbol.st_value + (file->type == ET_REL ? home.sh_addr : 0),
			.size = symbol.st_size,
			.previous = map_get(&names->last_by_hash, hash, 0),
		};

		TRY_ALLOC(vector_push(&names->list, named) &&
			  map_put(&names->last_by_hash, hash, 0, names->list.count));
	}
	return NULL;
}

const struct named_symbol *symbol_names_next(const struct symbol_names *names, const char *name,
					     const struct named_symbol *symbol)
{
	size_t number = symbol ? symbol->previous : map_get(&names->last_by_hash, hash_of(name), 0);

	for (; number; number = symbol->previous) {
		symbol = &names->list.items[number - 1];
		if (stem_length(symbol->name) == strlen(name) &&
		    !strncmp(symbol->name, name, strlen(name)))
			return symbol;
	}
	return NULL;
}

void symbol_names_free(struct symbol_names *names)
{
	vector_free(&names->list);
	map_free(&names->last_by_hash);
}
