// SPDX-License-Identifier: GPL-2.0-only
/*
 * One pass in the order of addresses keeps the constants that were last put in each register, as a
 * table's address is often loaded before the loop that uses it.
 */
#include "image/jump_tables.h"

#include <elf.h>

#define REGISTERS 32
#define MAX_CHECK_DISTANCE 3 /* instructions from a comparison to its branch */
#define REX_W 8

struct sweep {
	const struct code_reader *reader;
	const struct function_code *code;
	uint64_t constants[REGISTERS];
	uint64_t got; /* i386: the global offset table */

	/* These hold until the flow of control changes. */
	uint32_t count, compared_at;
	uint64_t compared_with;
	struct jump_table table;

	struct map counts; /* by the address that a check jumps to if the index is in range */
};

bool jump_table_target(const struct code_reader *reader, const struct jump_table *table,
		       uint32_t index, uint64_t *target)
{
	const uint8_t *bytes =
		image_code(reader->image, table->address + (uint64_t)index * table->entry_size,
			   table->entry_size);
	uint64_t entry = 0, sign = table->is_signed ? 1ULL << (8 * table->entry_size - 1) : 0;

	if (!bytes)
		return false;
	for (size_t i = table->entry_size; i--;)
		entry = entry << 8 | bytes[i];
	*target = table->base + (((entry ^ sign) - sign) << table->shift);
	return true;
}

static void note_comparison(struct sweep *sweep, uint32_t index, uint64_t with)
{
	sweep->compared_at = index + 1;
	sweep->compared_with = with;
}

/* A branch after a comparison of an index with the table's last one, or with its `size`. */
static struct error *note_check(struct sweep *sweep, uint32_t index, bool jumps_if_inside,
				bool size)
{
	const struct operation *branch = &sweep->code->operations.items[index];
	uint64_t count = sweep->compared_with + !size;

	if (!sweep->compared_at || index - sweep->compared_at > MAX_CHECK_DISTANCE || !count ||
	    count > UINT16_MAX)
		return NULL;
	TRY_ALLOC(map_put(&sweep->counts,
			  jumps_if_inside ? operation_target(branch) : operation_end(branch), 0,
			  count));
	return NULL;
}

struct x86_parts {
	uint8_t rex, opcode, modrm;
	struct cursor rest;
};

static struct x86_parts x86_parts_of(const struct operation *operation, bool wide)
{
	struct x86_parts parts = { .rest = cursor_over(operation->bytes, operation->size) };

	parts.opcode = cursor_u8(&parts.rest);
	if (parts.opcode == 0x3e) /* notrack */
		parts.opcode = cursor_u8(&parts.rest);
	if (wide && parts.opcode >> 4 == 4) {
		parts.rex = parts.opcode;
		parts.opcode = cursor_u8(&parts.rest);
	}
	parts.modrm = cursor_u8(&parts.rest);
	return parts;
}

static uint64_t last_32_bits(const struct operation *operation)
{
	size_t size = MIN(operation->size, sizeof(uint32_t));
	struct cursor last = cursor_over(operation->bytes + operation->size - size, size);

	return (uint64_t)(int64_t)(int32_t)cursor_u32(&last);
}

static struct jump_table relative_table(uint64_t address, uint64_t base)
{
	return (struct jump_table){
		.address = address, .base = base, .entry_size = 4, .is_signed = true
	};
}

/* An operand such as TABLE(,%rax,8), or on i386 also TABLE@GOTOFF(%ebx,%eax,4). */
static void note_x86_operand(struct sweep *sweep, const struct operation *operation,
			     struct x86_parts *parts, bool wide)
{
	uint8_t mode = parts->modrm >> 6, sib = cursor_u8(&parts->rest);
	uint64_t address = last_32_bits(operation);

	if (mode == 3 || (parts->modrm & 7) != 4)
		return;
	if (mode == 0 && (sib & 7) == 5 && sib >> 6 == (wide ? 3 : 2))
		sweep->table = (struct jump_table){ .address = wide ? address : (uint32_t)address,
						    .entry_size = wide ? 8 : 4 };
	else if (mode == 2 && sweep->got)
		sweep->table = relative_table(sweep->got + address, sweep->got);
}

/* i386 code learns its own address by a call, and adds the distance to the table. */
static void note_got(struct sweep *sweep, uint32_t index)
{
	const struct operation *add = &sweep->code->operations.items[index];

	if (index >= 1 && *add[-1].bytes == 0xe8)
		sweep->got = sweep->got ?: add->address + last_32_bits(add);
	else if (index >= 2 && *add[-2].bytes == 0xe8 && *add[-1].bytes >> 3 == 0x58 >> 3)
		sweep->got = sweep->got ?: add[-1].address + last_32_bits(add);
}

static struct error *sweep_x86(struct sweep *sweep, uint32_t index, bool wide)
{
	const struct operation *operation = &sweep->code->operations.items[index];
	struct x86_parts parts = x86_parts_of(operation, wide);
	unsigned int extension = parts.modrm >> 3 & 7, reg = extension | (parts.rex & 4) << 1;
	unsigned int rm = (parts.modrm & 7) | (parts.rex & 1) << 3;
	uint8_t condition = parts.opcode == 0x0f ? parts.modrm - 0x10 : parts.opcode;

	if (operation->flow == CFI_FLOW_BRANCH && (condition & 0xfa) == 0x72) /* jb jae jbe ja */
		return note_check(sweep, index, !(condition & 1), !(condition & 4));
	switch (parts.opcode) {
	case 0x3c: /* cmp */
	case 0x80:
	case 0x83:
		if (parts.opcode == 0x3c || extension == 7)
			note_comparison(sweep, index, operation->bytes[operation->size - 1]);
		break;
	case 0x05: /* add, or cmp */
	case 0x3d:
	case 0x81:
		if (parts.opcode == 0x81 ? extension == 7 : parts.opcode == 0x3d)
			note_comparison(sweep, index, last_32_bits(operation));
		else if (!wide)
			note_got(sweep, index);
		break;
	case 0x8d: /* lea TABLE(%rip) */
		if (wide && (parts.modrm & 0xc7) == 0x05)
			sweep->constants[reg] = operation_end(operation) + last_32_bits(operation);
		break;
	case 0x01: /* add, of the table's address and its entry */
		if ((parts.rex & REX_W) && parts.modrm >= 0xc0) {
			uint64_t table = sweep->constants[sweep->constants[reg] ? reg : rm];

			sweep->table = relative_table(table, table);
		}
		break;
	case 0x03:
	case 0x8b: /* mov */
	case 0xff: /* jmp */
		note_x86_operand(sweep, operation, &parts, wide);
		break;
	default:
		break;
	}
	return NULL;
}

static uint64_t arm64_distance(uint32_t word)
{
	uint64_t bits = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), sign = 1 << 20;

	return (bits ^ sign) - sign;
}

static struct error *sweep_arm64(struct sweep *sweep, uint32_t index)
{
	const struct operation *operation = &sweep->code->operations.items[index];
	uint32_t word = operation_word(operation), condition = word & 15;
	uint64_t *to = &sweep->constants[word & 31], from = sweep->constants[word >> 5 & 31];
	struct jump_table *table = &sweep->table;

	if ((word & 0xff00001e) == 0x54000002) /* b.hs, b.lo */
		return note_check(sweep, index, condition & 1, true);
	if ((word & 0xff00001e) == 0x54000008) /* b.hi, b.ls */
		return note_check(sweep, index, condition & 1, false);
	if ((word & 0x7fc00000) == 0x71000000) { /* cmp */
		note_comparison(sweep, index, word >> 10 & 0xfff);
	} else if ((word & 0x9f000000) == 0x90000000) { /* adrp */
		*to = (operation->address & ~0xfffULL) + (arm64_distance(word) << 12);
	} else if ((word & 0x9f000000) == 0x10000000) { /* adr */
		*to = operation->address + arm64_distance(word);
	} else if ((word & 0xffc00000) == 0x91000000) { /* add a constant */
		*to = from + (word >> 10 & 0xfff);
	} else if ((word & 0x3f200c00) == 0x38200800 && (word >> 22 & 3)) { /* load by an index */
		*table = (struct jump_table){ .address = from,
					      .entry_size = 1 << (word >> 30),
					      .is_signed = word >> 23 & 1 };
	} else if ((word & 0xffe00000) == 0x8b200000) { /* add an extended register */
		table->base = from;
		table->is_signed |= word >> 15 & 1;
		table->shift = word >> 10 & 7;
	} else if ((word & 0xffe00000) == 0x8b000000) { /* add a shifted one */
		table->base = from;
		table->shift = word >> 10 & 63;
	}
	return NULL;
}

static bool is_plausible(const struct sweep *sweep, const struct jump_table *table)
{
	uint64_t target;

	/* Any small entry leads to some instruction, so it would not tell where the table ends. */
	return table->address && (table->count || table->entry_size >= 4) &&
	       jump_table_target(sweep->reader, table, 0, &target) &&
	       (table->count || function_code_at(sweep->code, target) != NO_OPERATION);
}

static struct error *sweep_all(struct sweep *sweep, struct jump_tables *found)
{
	unsigned int machine = disassembler_machine(sweep->reader->disassembler);

	for (uint32_t index = 0; index < sweep->code->operations.count; index++) {
		const struct operation *operation = &sweep->code->operations.items[index];

		sweep->count = map_get(&sweep->counts, operation->address, 0) ?: sweep->count;
		TRY(machine == EM_AARCH64 ? sweep_arm64(sweep, index)
					  : sweep_x86(sweep, index, machine == EM_X86_64));
		if (operation->flow == CFI_FLOW_NEXT)
			continue;
		sweep->table.jump = index;
		sweep->table.count = sweep->count;
		if ((operation->flow == CFI_FLOW_DISPATCH ||
		     operation->flow == CFI_FLOW_TAIL_CALL) &&
		    is_plausible(sweep, &sweep->table))
			TRY_ALLOC(vector_push(&found->tables, sweep->table));
		sweep->table = (struct jump_table){ 0 };
		sweep->count = sweep->compared_at = 0;
	}
	return NULL;
}

static bool has_indirect_jump(const struct function_code *code)
{
	vector_for_each(operation, &code->operations)
		if (operation->flow == CFI_FLOW_DISPATCH || operation->flow == CFI_FLOW_TAIL_CALL)
			return true;
	return false;
}

static int by_address(const void *left, const void *right)
{
	const struct jump_table *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(b->count, a->count) ?: COMPARE(a->jump, b->jump);
}

struct error *jump_tables_find(const struct code_reader *reader, const struct function_code *code,
			       struct jump_tables *found)
{
	struct sweep sweep = { .reader = reader, .code = code };

	if (!reader->image || reader->is_module || !has_indirect_jump(code))
		return NULL;

	struct error *error = sweep_all(&sweep, found);

	map_free(&sweep.counts);
	vector_sort(&found->tables, by_address);
	return error;
}
