// SPDX-License-Identifier: GPL-2.0-only
/*
 * The views, on recordings that are well-formed and absurd. The input steers the writer, as raw
 * bytes would not get past the checksums. It is also read as a source file.
 */
#include <sys/mman.h>

#include "base/file.h"
#include "formats/exporter.h"
#include "profile/load.h"
#include "profile/lookup.h"
#include "recording/writer.h"
#include "report/annotate.h"
#include "report/info.h"
#include "report/report.h"

#define IMAGES 3
#define EVENTS 4
#define NAME_SIZE 12

struct script {
	const uint8_t *bytes;
	size_t size, at;
	struct writer *writer;
	uint32_t thread, stack;
};

static uint8_t next(struct script *script)
{
	return script->at < script->size ? script->bytes[script->at++] : 0;
}

/* Small, or near one of the ends of the range. */
static uint64_t next_number(struct script *script)
{
	static const uint64_t bases[] = { 0, 0, INT64_MAX - 32, UINT64_MAX - 63 };
	uint8_t byte = next(script);

	return bases[byte >> 6] + (byte & 63);
}

static const char *next_name(struct script *script, char name[NAME_SIZE])
{
	memset(name, 0, NAME_SIZE);
	for (int i = 0; i < NAME_SIZE - 1 && (name[i] = (char)next(script)); i++)
		;
	return name;
}

static void put_sample(struct script *script)
{
	struct recording_sample sample = { .thread = script->thread, .stack = script->stack };

	sample.time_ns = next_number(script);
	sample.weight = next_number(script);
	sample.runnable_ns = next_number(script);
	sample.event = next(script) % EVENTS;
	sample.coalesced = sample.weight % 3;
	sample.stop = next(script) % HPROF_STOPS;
	writer_put_sample(script->writer, &sample);
}

static void put_ledger(struct script *script)
{
	struct recording_ledger ledger = { .cpu = next(script) % 3 - 1 };

	ledger.totals.overflows = next_number(script);
	ledger.totals.stored = next_number(script);
	ledger.totals.lost[next(script) % HPROF_LOSS_SLOTS] = HPROF_UNKNOWN + next(script);
	ledger.event = next(script) % EVENTS;
	ledger.totals.count = next_number(script);
	ledger.totals.enabled_ns = next_number(script);
	ledger.totals.running_ns = next_number(script);
	writer_put_ledger(script->writer, &ledger);
}

static void put_thread_ledger(struct script *script, uint32_t pid, uint32_t tid)
{
	struct recording_thread_ledger ledger = { .thread = { .pid = pid, .tid = tid } };
	uint8_t cause = next(script) % HPROF_LOSS_SLOTS;

	ledger.thread.start_ns = next(script) % 2;
	ledger.event = next(script) % EVENTS;
	ledger.count = next_number(script);
	ledger.lost[cause] = next_number(script);
	ledger.lost_weight = next_number(script);
	writer_put_thread_ledger(script->writer, &ledger);
}

static void take_step(struct script *script)
{
	uint8_t step = next(script);
	uint32_t image = 1 + step / 8 % IMAGES, frame, unused;
	uint64_t offset = next_number(script), size = next_number(script);
	size_t code_size = MIN(script->size - script->at, size % 64);
	char name[NAME_SIZE];
	bool is_new;

	switch (step % 8) {
	case 0:
		frame = writer_intern_frame(script->writer,
					    &(struct recording_frame){ image, offset, size % 2 },
					    &is_new);
		script->stack =
			writer_intern_stack(script->writer, script->stack, &frame, 1, &unused);
		break;
	case 1:
		script->stack = 0;
		writer_put_pause(script->writer, &(struct recording_pause){ offset, size % 2 });
		break;
	case 2:
		writer_put_symbol(script->writer, image,
				  &(struct symbol){ offset, size, next_name(script, name) });
		break;
	case 3:
		next_name(script, name);
		script->thread = writer_put_thread(
			script->writer,
			&(struct recording_thread){ offset, size, name, name, .idle = !offset });
		break;
	case 4:
		writer_put_image(
			script->writer,
			&(struct recording_image){ image, size % 2 ? IMAGE_JIT : IMAGE_UNKNOWN,
						   next_name(script, name), .problem = "" });
		break;
	case 5:
		writer_put_blob(script->writer,
				&(struct recording_blob){ image, RECORDING_BLOB_CODE, offset,
							  code_size, script->bytes + script->at,
							  code_size });
		break;
	case 6:
		if (step & 8)
			put_thread_ledger(script, offset, size);
		else
			put_ledger(script);
		break;
	default:
		put_sample(script);
	}
}

static struct error *write_recording(struct script *script, int fd)
{
	const char *const metrics[] = { "", "sum", "loads", "cpu-clock" };
	const struct recording_event events[EVENTS] = {
		{ "cpu-clock", "ns", .frequency_hz = 1 },
		{ "off-cpu", "ns", .off_cpu = true },
		{ "loads", "events", .data_addresses = true,
		  .part_of = metrics[script->size / 2 % 4], .factor = INT32_MAX },
		{ "stores", "events", .part_of = metrics[script->size / 8 % 4],
		  .factor = script->size % 3 ? 2 : INT32_MIN },
	};
	const struct recording_run run = { .architecture = next(script) % 2 ? "x86_64" : "aarch64",
					   .stacks = true,
					   .events = events,
					   .event_count = EVENTS };
	SCOPED(buffer_free) struct buffer bytes = { 0 };
	SCOPED(drop_writer) struct writer *writer = NULL;

	TRY(writer_open(&run, &writer));
	script->writer = writer;
	script->thread = writer_put_thread(
		writer, &(struct recording_thread){ 1, 1, "", "", .idle = false });
	while (script->at < script->size)
		take_step(script);
	TRY(writer_flush(writer, script->size % 2 ? WRITER_END_CHUNK : WRITER_END_RECORDING, 1,
			 &bytes));
	return file_write_fd(fd, "memory", bytes.bytes, bytes.size);
}

static struct error *annotate_all(struct output *output, struct annotate_view *view)
{
	SCOPED(function_matches_free) struct function_matches matches = { 0 };
	struct annotator *annotator = &view->annotator;

	TRY(hot_code_find(annotator->profile, &view->selection, &annotator->code));
	TRY(profile_match_functions(annotator->profile, &annotator->code.functions, NULL, "a<b>",
				    &matches));
	vector_for_each(row, &annotator->code.functions.rows) {
		SCOPED(annotation_free) struct annotation annotation = { 0 };

		if (!row->function)
			continue;
		TRY(annotation_build(annotator, row, &annotation));
		view->annotations.items = &annotation;
		view->annotations.count = 1;
		view->is_listing = !view->is_listing;
		TRY(annotate_print(output, view));
		TRY(annotate_print_json(output, view));
	}
	return NULL;
}

static struct error *export_for_viewers(FILE *to, const struct profile *profile)
{
	struct export_options one = { .selection.event = 1 }, all = { .selection.with_idle = true };

	TRY(svg_exporter.write(profile, &one, to));
	TRY(firefox_exporter.write(profile, &one, to));
	TRY(speedscope_exporter.write(profile, &all, to));
	error_free(cube_exporter.write(profile, &all, to)); /* it refuses an empty one */
	return NULL;
}

static struct error *print_views(struct output *output, struct profile *profile)
{
	static const struct image_search nowhere;
	struct annotate_view view = { .annotator = { .profile = profile, .search = &nowhere },
				      .selection.event = 1 };
	static const enum flat_key keys[] = { FLAT_LINE,	FLAT_FILE, FLAT_LOOP,
					      FLAT_INSTRUCTION, FLAT_CPU,  FLAT_RUN };
	struct selection all = { .with_idle = true };
	SCOPED(metric_set_free) struct metric_set group = { 0 };

	TRY(info_print(output, profile, &all));
	TRY(info_print_json(output, profile, &all));
	TRY(export_for_viewers(output->stream, profile));
	TRY(folded_exporter.write(profile, &(struct export_options){ .selection = view.selection },
				  output->stream));
	TRY(metric_set_build(profile, &all, &(struct metric_request){ 0 }, &group));
	for (enum report_view kind = REPORT_DEFAULT; kind <= REPORT_DATA; kind++) {
		struct report_options options = { kind,
						  { FLAT_THREAD,
						    keys[profile->nodes.count % ARRAY_SIZE(keys)] },
						  1 + profile->costs.count % 2,
						  .order = profile->frames.count % 2,
						  .percent_limit = 5 };

		if (kind && kind < REPORT_THREADS && profile->threads.count % 2)
			options.group = &group;
		if (kind == REPORT_BUTTERFLY && profile->functions.count)
			options.callers_of = options.callees_of = profile->functions.items[1].name;
		TRY(report_print(output, profile, &all, &options));
		TRY(report_print_json(output, profile, &all, &options));
		TRY(report_print_csv(output, profile, &all, &options));
	}

	struct error *error = annotate_all(output, &view);

	hot_code_free(&view.annotator.code);
	return error;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	SCOPED(drop_fd) int recording = memfd_create("recording", 0);
	SCOPED(drop_fd) int source = memfd_create("source", 0);
	SCOPED(source_files_free) struct source_files sources = { 0 };
	SCOPED(profile_free) struct profile profile = { 0 };
	struct script script = { .bytes = bytes, .size = size };
	char recording_path[32], source_path[32];
	struct output output;

	snprintf(recording_path, sizeof(recording_path), "/proc/self/fd/%d", recording);
	snprintf(source_path, sizeof(source_path), "/proc/self/fd/%d", source);
	if (write_recording(&script, recording) || file_write_fd(source, "memory", bytes, size))
		abort();
	source_files_line(&sources, &(struct annotation){ 0 },
			  (struct source_place){ source_path, 2 });

	/* Weights beyond the limit are refused. Whatever is loaded can be shown. */
	SCOPED(drop_error)
	struct error *refusal = profile_load(
		&profile, recording_path,
		&(struct load_options){ .keep_embedded = true, .datum_size = DATUM_CACHE_LINE });

	if (!refusal && (output_open(&output, &(struct output_options){ .path = "/dev/null" }) ||
			 output_close(&output, print_views(&output, &profile))))
		abort();
	return 0;
}
