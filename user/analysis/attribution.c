// SPDX-License-Identifier: GPL-2.0-only
/* Judges each frame once, and then each node from its parent. */
#include "analysis/attribution.h"

#include <elf.h>

#include "base/text.h"
#include "image/disassembler.h"
#include "profile/sources.h"
#include "profile/spinning.h"

#define X86_CALL_SIZE 5
#define ARM64_CALL_SIZE 4

struct judge {
	const struct profile *profile;
	struct attribution *attribution;
	struct map activities; /* by function and owner, plus one */
	struct map callees;    /* by frame */
	struct disassembler *disassembler;
	unsigned int machine; /* the disassembler's */
};

static void judge_free(struct judge *judge)
{
	map_free(&judge->activities);
	map_free(&judge->callees);
	drop_disassembler(&judge->disassembler);
}

static enum code_owner owner_of_image(const struct profile *profile,
				      const struct profile_frame *frame)
{
	const struct profile_image *image = &profile->images.items[frame->image];
	const char *name = frame_function(profile, frame - profile->frames.items)->name;

	/* Folded stacks mark the kernel's frames so, if at all. */
	if (profile_frame_in_kernel(profile, frame) || text_ends_with(name, "_[k]") ||
	    text_starts_with(image->name, "[kernel"))
		return OWNER_KERNEL;
	if (image->kind == IMAGE_VDSO || is_runtime_library(image->name))
		return OWNER_RUNTIME;
	/* Whoever has an installed program's lines probably works on it. */
	if (is_installed_program(image->path) && !profile_scopes_of(profile, frame)->file)
		return OWNER_LIBRARY;
	return image->kind == IMAGE_UNKNOWN || is_system_image(image->path) ? OWNER_LIBRARY
									    : OWNER_USER;
}

/* A program holds others' code too: templates, inlined functions and static libraries. */
static void find_owner(const struct profile *profile, const struct profile_frame *frame,
		       struct frame_traits *traits)
{
	const struct profile_scope *scopes = profile_scopes_of(profile, frame);
	const char *name = scope_function(profile, scopes)->name;

	traits->scope = frame->scope_count - 1;
	traits->owner = owner_of_image(profile, frame);
	if (traits->owner != OWNER_USER)
		return;
	for (uint32_t i = frame->scope_count; i--;) {
		const struct profile_function *function = scope_function(profile, &scopes[i]);

		/* A lock of the user's own is better shown where it is taken. */
		if (scopes[i].file && !is_system_source(scopes[i].file) &&
		    !(function->inlined && activity_of_own_function(function->name))) {
			traits->scope = i;
			return;
		}
	}
	if (!scope_function(profile, scopes)->symbol)
		return;
	if (is_reserved_name(name) || activity_of_library_function(name))
		traits->owner = OWNER_RUNTIME;
	else if (scopes->file)
		traits->owner = OWNER_LIBRARY;
}

static struct error *activity_of(struct judge *judge, uint32_t function, enum code_owner owner,
				 uint8_t *activity)
{
	const char *name = judge->profile->functions.items[function].name;
	uint64_t known = map_get(&judge->activities, function, owner);

	if (known)
		*activity = known - 1;
	else if (owner == OWNER_KERNEL)
		*activity = activity_of_kernel_function(name);
	else if (owner == OWNER_USER)
		*activity = activity_of_own_function(name);
	else
		*activity = activity_of_library_function(name) ?: activity_of_own_function(name);
	TRY_ALLOC(known || map_put(&judge->activities, function, owner, *activity + 1));
	return NULL;
}

static struct error *judge_frame(struct judge *judge, const struct profile_frame *frame,
				 struct frame_traits *traits)
{
	const struct profile *profile = judge->profile;
	const struct profile_image *image = &profile->images.items[frame->image];
	const struct profile_scope *scopes = profile_scopes_of(profile, frame);
	const struct profile_function *holder = scope_function(profile, scopes);

	find_owner(profile, frame, traits);
	/* Or they do not mark them. */
	if (image->kind == IMAGE_NAMED && !scopes->file &&
	    activity_of_kernel_function(holder->name))
		traits->owner = OWNER_KERNEL;
	for (uint32_t i = 0; i < frame->scope_count && !traits->activity; i++) {
		bool is_others = traits->owner == OWNER_USER && i > traits->scope &&
				 scopes[i].file && is_system_source(scopes[i].file);

		TRY(activity_of(judge, scopes[i].function,
				is_others ? OWNER_LIBRARY : traits->owner, &traits->activity));
		traits->doer = profile->functions.items[scopes[i].function].name;
		traits->is_only_activity = traits->activity && !i;
	}
	if (traits->activity)
		return NULL;
	traits->doer = holder->symbol ? holder->name : NULL;
	if (traits->owner == OWNER_KERNEL)
		traits->activity = ACTIVITY_KERNEL;
	/* The loader also serves thread-local variables, which is no loading. */
	else if (!strstr(holder->name, "tls_get_addr") && !strstr(holder->name, "tlsdesc"))
		traits->activity = activity_of_library(image->name);
	return NULL;
}

/* The symbol that a caller's frame calls directly, or "". */
static const char *callee_of(struct judge *judge, const struct profile_frame *frame)
{
	const struct profile *profile = judge->profile;
	struct image *image = profile->images.items[frame->image].found;
	uint64_t address;
	struct symbol symbol;

	if (!profile_address(profile, profile_scopes_of(profile, frame)->function, frame->offset,
			     &address))
		return "";
	if (!judge->disassembler) {
		judge->machine = image_machine(image);
		error_free(disassembler_open(judge->machine, SYNTAX_ATT, &judge->disassembler));
	}

	size_t size = judge->machine == EM_AARCH64 ? ARM64_CALL_SIZE : X86_CALL_SIZE;
	uint64_t start = judge->machine == EM_AARCH64 ? address / size * size : address + 1 - size;
	const uint8_t *code = image_code(image, start, size);

	if (!code || !judge->disassembler || image_machine(image) != judge->machine)
		return "";

	struct instruction call = disassembler_decode(judge->disassembler, code, size, start);

	if (!call.is_call || !call.has_target)
		return "";

	uint64_t recorded = map_get(&profile->function_starts, frame->image,
				    frame->offset + (call.target - address));

	if (recorded)
		return profile->functions.items[recorded].symbol;
	return image_symbol(image, call.target, &symbol) && symbol.offset == call.target
		       ? symbol.name
		       : "";
}

/* A stripped C library has no name for memcpy's real code, but the call to it has. */
static struct error *name_by_call(struct judge *judge, uint32_t caller, struct frame_traits *traits)
{
	const char *callee = map_get_pointer(&judge->callees, caller, 0);

	if (!callee) {
		callee = callee_of(judge, &judge->profile->frames.items[caller]);
		TRY_ALLOC(map_put_pointer(&judge->callees, caller, 0, callee));
	}
	if (*callee) {
		traits->activity = activity_of_library_function(callee) ?: traits->activity;
		traits->doer = callee;
	}
	return NULL;
}

/* These run others' code: tasks, constructors, or a whole parallel region. */
static bool calls_back(enum activity activity)
{
	return activity == ACTIVITY_OPENMP || activity == ACTIVITY_LOADER ||
	       activity == ACTIVITY_LOCKS;
}

/* The outermost activity holds: what malloc does for itself is the allocator's time. */
static bool takes_over(enum activity inner, enum activity outer)
{
	switch (outer) {
	case ACTIVITY_WORK:
		return inner;
	case ACTIVITY_KERNEL:
	case ACTIVITY_FORMATTING:
		return inner == ACTIVITY_SYSTEM_CALLS || inner == ACTIVITY_PAGE_FAULTS;
	case ACTIVITY_COPIES:
	case ACTIVITY_SYSTEM_CALLS:
		return inner == ACTIVITY_PAGE_FAULTS;
	default:
		return false;
	}
}

static bool is_better_place(const struct attribution *attribution, const struct frame_traits *frame,
			    uint32_t place)
{
	if (frame->owner == OWNER_USER)
		return !frame->is_only_activity || !place;
	return !frame->activity && (!place || frame->owner <= attribution->frames[place].owner);
}

static struct error *judge_node(struct judge *judge, const struct profile_node *node,
				struct node_traits *traits)
{
	const struct attribution *attribution = judge->attribution;
	struct frame_traits frame = attribution->frames[node->frame];
	uint32_t caller = judge->profile->nodes.items[node->parent].frame;

	*traits = attribution->nodes[node->parent];
	if (frame.owner == OWNER_RUNTIME && !frame.doer && !traits->activity && caller &&
	    attribution->frames[caller].owner <= OWNER_LIBRARY)
		TRY(name_by_call(judge, caller, &frame));
	if (frame.owner <= OWNER_LIBRARY && calls_back(traits->activity))
		*traits = (struct node_traits){ .place = traits->place };

	if (!traits->activity && is_better_place(attribution, &frame, traits->place))
		traits->place = node->frame;
	if (takes_over(frame.activity, traits->activity)) {
		traits->activity = frame.activity;
		/* The kernel is best named by the function that entered it. */
		if (frame.owner != OWNER_KERNEL || !node->parent)
			traits->doer = frame.doer;
	} else if (!traits->activity && (frame.doer || frame.owner != OWNER_RUNTIME)) {
		traits->doer = frame.doer;
	}
	return NULL;
}

/* An OpenMP runtime also hands out iterations and tasks, which is no waiting. */
static struct error *narrow_openmp(struct profile *profile, struct attribution *attribution)
{
	SCOPED(drop_memory) bool *spinning = NULL;

	if (!profile_has_openmp(profile))
		return NULL;
	TRY(profile_find_spinning(profile, NULL, &spinning));
	for (size_t node = 0; node < profile->nodes.count; node++)
		if (attribution->nodes[node].activity == ACTIVITY_OPENMP &&
		    !(spinning && spinning[node]))
			attribution->nodes[node].activity = ACTIVITY_WORK;
	return NULL;
}

struct error *attribution_build(struct profile *profile, struct attribution *attribution)
{
	SCOPED(judge_free) struct judge judge = { profile, .attribution = attribution };

	attribution->frames = calloc(profile->frames.count + 1, sizeof(*attribution->frames));
	attribution->nodes = calloc(profile->nodes.count + 1, sizeof(*attribution->nodes));
	TRY_ALLOC(attribution->frames && attribution->nodes);
	interned_for_each(frame, &profile->frames)
		TRY(judge_frame(&judge, frame,
				&attribution->frames[frame - profile->frames.items]));
	interned_for_each(node, &profile->nodes)
		TRY(judge_node(&judge, node, &attribution->nodes[node - profile->nodes.items]));
	return narrow_openmp(profile, attribution);
}

void attribution_free(struct attribution *attribution)
{
	free(attribution->frames);
	free(attribution->nodes);
}
