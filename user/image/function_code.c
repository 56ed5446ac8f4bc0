// SPDX-License-Identifier: GPL-2.0-only
/* Decodes a function from start to end, and looks at the functions that it leads to. */
#include "image/function_code.h"

#include "base/text.h"

#define MAX_NEIGHBOURS 8	    /* that are tried as a function's other part */
#define MAX_NORETURN_SIZE (4 * KIB) /* a longer function is taken to return */
#define UNRELOCATED_JUMP_SIZE 5

enum callee {
	CALLEE_UNKNOWN,
	CALLEE_RETURNS,
	CALLEE_NEVER_RETURNS
};

struct neighbour {
	struct code_range range;
	const char *name; /* or NULL */
};

uint32_t function_code_around(const struct function_code *code, uint64_t address)
{
	const struct operation *operations = code->operations.items;
	size_t low = 0, high = code->operations.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (operations[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < operation_end(&operations[low - 1]) ? low - 1 : NO_OPERATION;
}

uint32_t function_code_at(const struct function_code *code, uint64_t address)
{
	uint32_t index = function_code_around(code, address);

	return index != NO_OPERATION && code->operations.items[index].address == address
		       ? index
		       : NO_OPERATION;
}

static bool holds(const struct code_range *range, uint64_t address)
{
	return address - range->address < range->size;
}

static struct operation decode_at(const struct code_reader *reader, const struct code_range *range,
				  uint64_t at)
{
	struct operation operation = operation_decode(reader->disassembler, range->bytes + at,
						      range->size - at, range->address + at);
	bool is_unrelocated = !operation.distance || (operation.size == UNRELOCATED_JUMP_SIZE &&
						      operation.distance == operation.size);

	/* In a module's file, a jump to another section has no distance yet. */
	if (reader->is_module && operation.flow == CFI_FLOW_JUMP && is_unrelocated)
		operation.flow = CFI_FLOW_RETURN;
	return operation;
}

static struct error *decode(const struct code_reader *reader, const struct code_range *range,
			    struct function_code *code)
{
	for (uint64_t at = 0; at < range->size;) {
		struct operation operation = decode_at(reader, range, at);

		TRY_ALLOC(vector_push(&code->operations, operation));
		at += operation.size;
	}
	return NULL;
}

/* The function at an address, but not yet its bytes. */
static bool find_neighbour(const struct code_reader *reader, uint64_t address,
			   struct neighbour *found)
{
	struct symbol symbol;
	uint64_t start, end;

	if (!reader->image || reader->is_module)
		return false;
	if (image_symbol(reader->image, address, &symbol))
		*found = (struct neighbour){ { symbol.offset, symbol.size, NULL }, symbol.name };
	else if (image_function_bounds(reader->image, address, &start, &end))
		*found = (struct neighbour){ { start, end - start, NULL }, NULL };
	else
		return false;
	return found->range.address + found->range.size > address;
}

static bool fetch(const struct code_reader *reader, struct code_range *range, uint64_t limit)
{
	if (range->size <= limit)
		range->bytes = image_code(reader->image, range->address, range->size);
	return range->bytes;
}

static bool is_cold(const struct neighbour *function)
{
	return function->name && strstr(function->name, ".cold");
}

static bool jumps_into(const struct code_reader *reader, const struct code_range *from,
		       const struct code_range *to)
{
	for (uint64_t at = 0; at < from->size;) {
		struct operation operation = decode_at(reader, from, at);

		if (operation_jumps(&operation) && holds(to, operation_target(&operation)))
			return true;
		at += operation.size;
	}
	return false;
}

/*
 * Only a part that jumps back can lie in a loop. Without names, two functions that end by calling
 * each other differ from two parts in that they jump only to each other's start.
 */
static bool is_other_part(const struct code_reader *reader, const struct neighbour *self,
			  struct neighbour *other, uint64_t target)
{
	struct code_range back = self->range;

	if (!is_cold(self) && !is_cold(other) && other->name && target == other->range.address)
		return false;
	if (target == other->range.address) {
		back.address++;
		back.size--;
	}
	return (other->range.address >= self->range.address + self->range.size ||
		other->range.address + other->range.size <= self->range.address) &&
	       fetch(reader, &other->range, MAX_FUNCTION_SIZE) &&
	       jumps_into(reader, &other->range, &back);
}

static bool find_other_part(const struct code_reader *reader, const struct function_code *code,
			    const struct neighbour *self, struct neighbour *other)
{
	struct code_range tried[MAX_NEIGHBOURS];
	size_t count = 0;

	vector_for_each(operation, &code->operations) {
		uint64_t target = operation_target(operation);
		bool is_new = operation_jumps(operation) && !holds(&self->range, target);

		for (size_t i = 0; is_new && i < count; i++)
			is_new = !holds(&tried[i], target);
		if (!is_new || !find_neighbour(reader, target, other))
			continue;
		if (is_other_part(reader, self, other, target))
			return true;
		if (other->range.bytes)
			tried[count++] = other->range;
		if (count == ARRAY_SIZE(tried))
			break;
	}
	return false;
}

struct error *function_code_read(const struct code_reader *reader, const struct code_range *range,
				 struct function_code *code)
{
	struct neighbour self = { 0 }, other;

	find_neighbour(reader, range->address, &self);
	self.range = *range;
	code->entry = range->address;
	TRY(decode(reader, range, code));
	if (!find_other_part(reader, code, &self, &other))
		return NULL;

	bool other_is_first = other.range.address < range->address;

	/* Linkers put the cold parts before all others. */
	if (is_cold(&self) || (!self.name && !is_cold(&other) && !other_is_first))
		code->entry = other.range.address;
	if (!other_is_first)
		return decode(reader, &other.range, code);
	code->operations.count = 0;
	TRY(decode(reader, &other.range, code));
	return decode(reader, range, code);
}

/* These live in shared libraries, whose code a caller's image does not have. */
static bool is_noreturn_name(const char *name)
{
	static const char *const names[] = {
		"abort",
		"exit",
		"_exit",
		"_Exit",
		"quick_exit",
		"pthread_exit",
		"thrd_exit",
		"err",
		"errx",
		"verr",
		"verrx",
		"longjmp",
		"_longjmp",
		"siglongjmp",
		"__longjmp_chk",
		"__assert_fail",
		"__assert_perror_fail",
		"__stack_chk_fail",
		"__stack_chk_fail_local",
		"__chk_fail",
		"__fortify_fail",
		"_Unwind_Resume",
		"__cxa_throw",
		"__cxa_rethrow",
		"__cxa_bad_cast",
		"__cxa_bad_typeid",
		"__cxa_call_unexpected",
		"__cxa_throw_bad_array_new_length",
		"_ZSt9terminatev",
		"_gfortran_runtime_error",
		"_gfortran_runtime_error_at",
		"_gfortran_os_error",
		"_gfortran_os_error_at",
		"_gfortran_stop_numeric",
		"_gfortran_stop_string",
		"_gfortran_error_stop_numeric",
		"_gfortran_error_stop_string",
		"_gfortran_abort",
	};
	size_t length = strcspn(name, "@");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strncmp(name, names[i], length) && !names[i][length])
			return true;
	return text_starts_with(name, "_ZSt") &&
	       (strstr(name, "__throw_") || strstr(name, "rethrow_exception") ||
		strstr(name, "__glibcxx_assert_fail"));
}

static bool has_way_out(const struct code_reader *reader, const struct code_range *range)
{
	struct operation operation = { 0 };
	bool runs_on = true;

	for (uint64_t at = 0; at < range->size; at += operation.size) {
		operation = decode_at(reader, range, at);
		if (operation_jumps(&operation)
			    ? !holds(range, operation_target(&operation))
			    : !operation_goes_on(&operation) && operation.flow != CFI_FLOW_TRAP)
			return true;
		if (!(operation.traits & OPERATION_PADS))
			runs_on = operation_goes_on(&operation) && operation.flow != CFI_FLOW_CALL;
	}
	return runs_on;
}

static enum callee examine(const struct code_reader *reader, uint64_t address, bool look_inside)
{
	struct neighbour callee;

	if (!find_neighbour(reader, address, &callee) || callee.range.address != address)
		return CALLEE_RETURNS;
	if (callee.name && is_noreturn_name(callee.name))
		return CALLEE_NEVER_RETURNS;
	return !look_inside || !fetch(reader, &callee.range, MAX_NORETURN_SIZE) ||
			       has_way_out(reader, &callee.range)
		       ? CALLEE_RETURNS
		       : CALLEE_NEVER_RETURNS;
}

struct error *code_reader_follow_call(struct code_reader *reader, struct operation *call,
				      bool look_inside)
{
	uint64_t callee = operation_target(call);
	enum callee known = map_get(&reader->returns, callee, look_inside);

	if (!known) {
		known = examine(reader, callee, look_inside);
		TRY_ALLOC(map_put(&reader->returns, callee, look_inside, known));
	}
	if (known == CALLEE_NEVER_RETURNS)
		call->flow = CFI_FLOW_TRAP;
	return NULL;
}
