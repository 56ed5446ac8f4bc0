// SPDX-License-Identifier: GPL-2.0-only
/*
 * speedscope's own format, with a profile for each event. A frame is opened and closed once for
 * each node of the tree, since its other form spells every stack out, and so grows with their
 * depth.
 */
#include <inttypes.h>

#include "formats/escape.h"
#include "formats/levels.h"
#include "profile/tree.h"

struct frame {
	const char *name;
	uint32_t image;
	bool guessed;
};

struct writer {
	const struct profile *profile;
	const struct export_options *options;
	FILE *to;
	INTERNED(struct frame) frames;
	bool has_processes;
	bool has_events; /* in the profile in hand */
};

static void writer_free(struct writer *writer)
{
	interned_free(&writer->frames);
}

static const char *unit_of(const struct writer *writer, const struct profile_event *event)
{
	if (writer->options->count_samples)
		return "none";
	if (event->is_time)
		return "nanoseconds";
	return strcmp(event->unit, "bytes") ? "none" : "bytes";
}

static struct error *put_event(struct writer *writer, char type, const struct tree_node *node,
			       uint64_t at)
{
	if (node->kind == TREE_PROCESS && !node->self.samples && !writer->has_processes)
		return NULL;

	struct frame frame = { node->name, node->image, node->guessed };
	uint32_t number = intern(&writer->frames, &frame, guessed);

	TRY_ALLOC(number);
	fprintf(writer->to, "%s\n{\"type\":\"%c\",\"frame\":%u,\"at\":%" PRIu64 "}",
		writer->has_events ? "," : "", type, number - 1, at);
	writer->has_events = true;
	return NULL;
}

/* A node's own cost comes after its callees'. */
static struct error *put_events(struct writer *writer, const struct tree_view *view)
{
	const struct tree_node *nodes = view->nodes.items;
	uint64_t now = 0;

	writer->has_events = false;
	for (uint32_t at = nodes[0].first_child, next; at && !ferror(writer->to); at = next) {
		TRY(put_event(writer, 'O', &nodes[at], now));
		next = tree_view_next(view, at, true);
		for (; at != nodes[next].parent; at = nodes[at].parent) {
			now += export_value(writer->options, &nodes[at].self);
			TRY(put_event(writer, 'C', &nodes[at], now));
		}
	}
	return NULL;
}

static struct error *put_profile(struct writer *writer, const struct selection *selection)
{
	const struct profile_event *event = &writer->profile->events.items[selection->event];
	SCOPED(tree_view_free) struct tree_view view = { 0 };

	TRY(tree_view_build(writer->profile, selection, TREE_KEEP_IMAGES, &view));
	fputs("{\"type\":\"evented\",\"name\":", writer->to);
	TRY(escape_json(writer->to, event->name));
	fprintf(writer->to,
		",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\"events\":[",
		unit_of(writer, event), export_value(writer->options, &view.nodes.items[0].total));
	TRY(put_events(writer, &view));
	fputs("]}", writer->to);
	return NULL;
}

static struct error *put_frames(struct writer *writer)
{
	SCOPED(buffer_free) struct buffer name = { 0 };

	interned_for_each(frame, &writer->frames) {
		name.size = 0;
		export_put_name(&name, frame->name, frame->guessed);
		fprintf(writer->to, "%s\n{\"name\":", frame > writer->frames.items + 1 ? "," : "");
		TRY(escape_json(writer->to, buffer_text(&name)));
		if (frame->image) {
			fputs(",\"file\":", writer->to);
			TRY(escape_json(writer->to,
					writer->profile->images.items[frame->image].name));
		}
		fputc('}', writer->to);
	}
	TRY_ALLOC(!name.failed);
	return NULL;
}

static struct error *write_speedscope(const struct profile *profile,
				      const struct export_options *options, FILE *to)
{
	SCOPED(writer_free)
	struct writer writer = { .profile = profile,
				 .options = options,
				 .to = to,
				 .has_processes = profile_has_processes(profile) };
	uint32_t first = options->selection.event ?: 1, shown = first;
	struct selection one;

	if (!options->selection.event)
		TRY(profile_find_event(profile, NULL, &shown));
	fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
	      "\"exporter\":\"hprof@" HPROF_VERSION "\",\"name\":",
	      to);
	TRY(escape_json(to, profile->path));
	fprintf(to, ",\"activeProfileIndex\":%u,\"profiles\":[", shown - first);
	selection_for_each_event(&one, &options->selection, profile) {
		fputs(one.event == first ? "\n" : ",\n", to);
		TRY(put_profile(&writer, &one));
	}
	fputs("],\n\"shared\":{\"frames\":[", to);
	TRY(put_frames(&writer));
	fputs("]}}\n", to);
	return NULL;
}

const struct exporter speedscope_exporter = {
	.name = "speedscope",
	.all_events = true,
	.write = write_speedscope,
};
