// SPDX-License-Identifier: GPL-2.0-only
/* Takes code from the recording or from the image. */
#include "profile/sampled_code.h"

#include "profile/sources.h"

/* As it ran: the kernel patches its own code, and relocates that of modules. */
static bool find_embedded(const struct profile *profile, uint32_t function, uint64_t offset,
			  struct sampled_code *code)
{
	uint32_t image = profile->functions.items[function].image;

	vector_for_each(piece, &profile->images.items[image].code) {
		if (offset - piece->offset >= piece->size || piece->size > MAX_FUNCTION_SIZE)
			continue;
		code->offset = piece->offset;
		code->range = (struct code_range){ 0, piece->size, piece->bytes };
		code->is_located =
			profile_address(profile, function, piece->offset, &code->range.address);
		if (!code->is_located)
			code->range.address = piece->offset;
		return true;
	}
	return false;
}

static bool find_in_image(const struct profile *profile, uint32_t number, uint64_t offset,
			  struct sampled_code *code)
{
	const struct profile_function *function = &profile->functions.items[number];
	struct image *image = profile->images.items[function->image].found;
	uint64_t address, before = offset - function->offset, size = function->size, start, end;

	if (!profile_address(profile, number, offset, &address))
		return false;
	if (!function->symbol) {
		if (!image_function_bounds(image, address, &start, &end))
			return false;
		before = address - start;
		size = end - start;
	}
	if (before >= size || before > offset || size > MAX_FUNCTION_SIZE)
		return false;
	*code = (struct sampled_code){
		.offset = offset - before,
		.range = { address - before, size, image_code(image, address - before, size) },
		.is_located = true,
	};
	return code->range.bytes;
}

bool profile_function_code(const struct profile *profile, uint32_t function, uint64_t offset,
			   struct sampled_code *code)
{
	return (find_embedded(profile, function, offset, code) ||
		find_in_image(profile, function, offset, code)) &&
	       code->range.address + code->range.size > code->range.address;
}

unsigned int profile_image_machine(const struct profile *profile, uint32_t number)
{
	const struct profile_image *image = &profile->images.items[number];

	return image->found ? image_machine(image->found)
			    : machine_of_architecture(
				      profile->runs.items[image->run].about.architecture);
}

static void leave_image(struct loop_finder *finder)
{
	drop_disassembler(&finder->reader.disassembler);
	map_free(&finder->reader.returns);
	finder->reader = (struct code_reader){ 0 };
}

static struct error *enter_image(struct loop_finder *finder, uint32_t number)
{
	const struct profile_image *image = &finder->profile->images.items[number];

	finder->reader.is_module = image->kind == IMAGE_MODULE;

	SCOPED(drop_error)
	struct error *error = disassembler_open(profile_image_machine(finder->profile, number),
						SYNTAX_ATT, &finder->reader.disassembler);

	return error ? profile_warn(finder->profile, "loops are missing: %s", error->message)
		     : NULL;
}

static struct error *warn_of_missing_code(struct profile *profile, uint32_t number)
{
	const struct profile_function *function = &profile->functions.items[number];
	const struct profile_image *image = &profile->images.items[function->image];

	if (!image->found)
		return NULL;
	if (function->size > MAX_FUNCTION_SIZE)
		return profile_warn(profile,
				    "the loops of %s are missing: it is above the limit of %zu MiB",
				    function->name, MAX_FUNCTION_SIZE / MIB);
	if (image_code_problem(image->found))
		return profile_warn(profile, "loops are missing: %s",
				    image_code_problem(image->found));
	return NULL;
}

static struct error *search(struct loop_finder *finder, uint32_t function, uint64_t offset)
{
	struct profile *profile = finder->profile;
	uint32_t image = profile->functions.items[function].image;

	function_loops_free(&finder->loops);
	finder->searches++;
	if (image != finder->image)
		leave_image(finder);
	finder->image = image;
	if (!profile_function_code(profile, function, offset, &finder->code)) {
		finder->code = (struct sampled_code){ 0 };
		return warn_of_missing_code(profile, function);
	}
	if (!finder->reader.disassembler)
		TRY(enter_image(finder, image));
	if (!finder->reader.disassembler)
		return NULL;
	finder->reader.image = finder->code.is_located ? profile->images.items[image].found : NULL;
	return function_loops_find(&finder->reader, &finder->code.range, &finder->loops);
}

struct error *loop_finder_seek(struct loop_finder *finder, uint32_t function, uint64_t offset,
			       uint64_t *address)
{
	if (finder->image != finder->profile->functions.items[function].image ||
	    offset - finder->code.offset >= finder->code.range.size)
		TRY(search(finder, function, offset));
	*address = finder->code.range.address + (offset - finder->code.offset);
	return NULL;
}

struct error *loop_finder_nest(struct loop_finder *finder, uint32_t function, uint64_t offset)
{
	static const struct source_frame unknown;
	const struct source_frame *frames = NULL;
	uint64_t address, linked;
	size_t count = 0;

	TRY(loop_finder_seek(finder, function, offset, &address));
	if (profile_address(finder->profile, function, offset, &linked))
		TRY(image_frames(finder->profile->images.items[finder->image].found, linked,
				 &frames, &count));
	return function_loops_nest(&finder->loops, address, count ? frames : &unknown,
				   MAX(count, 1));
}

void loop_finder_free(struct loop_finder *finder)
{
	leave_image(finder);
	function_loops_free(&finder->loops);
}
