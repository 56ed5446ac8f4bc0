// SPDX-License-Identifier: GPL-2.0-only
/*
 * Ends a file at one moment: it gets every record up to then, and the names of all that they hit.
 * The next file starts from the same tasks and images, and describes them anew.
 */
#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "recorder/recorder_state.h"

/* The description of a run may alone be larger than the limit. */
#define MIN_SIZED_FILE_NS (500 * NS_PER_MS)

static void forget_numbers(struct recorder *recorder)
{
	recorder->images.segment++;
	stacks_forget(&recorder->replay.stacks);
}

struct error *recorder_flush(struct recorder *recorder, enum writer_flush how)
{
	bool new_segment;

	TRY(part_flush(&recorder->part, how, &new_segment));
	if (new_segment)
		forget_numbers(recorder);
	recorder->flushed_ns = monotonic_ns();
	return NULL;
}

struct error *recorder_write_heaps(struct recorder *recorder)
{
	while (recorder->replay.heaps.due.count) {
		TRY(heaps_write(&recorder->replay.heaps));
		if (writer_chunk_is_full(recorder->part.writer))
			TRY(recorder_flush(recorder, WRITER_END_CHUNK));
	}
	return NULL;
}

void recorder_begin_file(struct recorder *recorder)
{
	const struct replay *replay = &recorder->replay;

	recorder->images.writer = recorder->embedder.writer = recorder->part.writer;
	recorder->closing = CLOSING_NOT_BEGUN;
	recorder->gap_noted = recorder->names_cut_short = false;
	recorder->embedded_bytes = 0;
	recorder->before.samples = replay->samples;
	recorder->before.gaps = replay->gaps;
	recorder->before.unpaired = replay->waits.unpaired;
	kernel_begin_file(&replay->kernel);
}

void recorder_note_gaps(struct recorder *recorder)
{
	if (recorder->replay.gaps == recorder->before.gaps || recorder->gap_noted)
		return;
	writer_put_note(
		recorder->part.writer,
		"records of processes and mappings were lost, so some samples have no names; record with larger rings (-m)");
	recorder->gap_noted = true;
}

static void write_last_notes(struct recorder *recorder)
{
	SCOPED(buffer_free) struct buffer note = { 0 };
	const struct source *source = recorder->setup.source;
	struct writer *writer = recorder->part.writer;
	const uint64_t unpaired = recorder->replay.waits.unpaired - recorder->before.unpaired;

	recorder_note_gaps(recorder);
	if (source->note && !source->note_is_routine)
		writer_put_note(writer, source->note);
	if (recorder->hurry)
		writer_put_note(
			writer,
			"the recorder was interrupted while it read images, so names and embedded files may be missing");
	else if (recorder->names_cut_short)
		writer_put_note(
			writer,
			"the file had to end while images were being read, so names and embedded files may be missing; lower the rate with -F");
	if (recorder->embedder.waiting_bytes && !recorder->hurry)
		writer_put_note(writer, "the disk was full, so some files are not embedded");
	if (recorder->replay.off_cpu_events && recorder->setup.request->pid)
		writer_put_note(
			writer,
			"waits that began before the recording are not in it; to see them all, start the program under hprof record");
	if (recorder->replay.off_cpu_events && recorder->part.pause.time_ns)
		writer_put_note(
			writer,
			"waits that were under way when a pause ended are not in the recording; resume before the threads block");
	if (!unpaired)
		return;
	buffer_printf(&note,
		      "the ends of %" PRIu64
		      " waits were lost, so their time is missing; record with larger rings (-m)",
		      unpaired);
	writer_put_note(writer, buffer_text(&note));
}

void recorder_note(struct recorder *recorder, const char *text)
{
	writer_put_note(recorder->part.writer, text);
}

/* What is embedded is the same in file after file, so it does not count towards their size. */
struct error *recorder_embed_piece(struct recorder *recorder)
{
	struct part *part = &recorder->part;
	const uint64_t size_before = part_size(part);
	const bool at_once = recorder->closing || recorder->setup.series->rotation.enabled;

	if (output_backlog(&part->output) > recorder->setup.max_backlog / 4 ||
	    !embedder_write_piece(&recorder->embedder, at_once))
		return NULL;
	TRY(recorder_flush(recorder, WRITER_END_CHUNK));
	recorder->embedded_bytes += part_size(part) - size_before;
	recorder->busy = true;
	return NULL;
}

/* A pause is not to fill the budget with empty files. */
static bool is_cut_due(struct recorder *recorder, uint64_t now_ns)
{
	const struct rotation *rotation = &recorder->setup.series->rotation;
	const struct part *part = &recorder->part;
	const bool has_samples = recorder->replay.samples > recorder->before.samples;
	const bool timed = now_ns >= recorder->cut_ns;

	/* A new file helps against a limit on a file's size, but not against a full disk. */
	if (part->output.full)
		return rotation->enabled && part->output.full == EFBIG;
	if (timed)
		recorder->cut_ns += ((now_ns - recorder->cut_ns) / rotation->interval_ns + 1) *
				    rotation->interval_ns;
	if (timed && (has_samples || !recorder->paused))
		return true;
	return rotation->size && now_ns >= part->start_ns + MIN_SIZED_FILE_NS &&
	       part_size(part) - recorder->embedded_bytes >= rotation->size;
}

static struct error *begin_closing(struct recorder *recorder)
{
	recorder->is_last_file = recorder->stopped_ns && !recorder->cut_wanted;
	recorder->cut_wanted = false;
	TRY(ledgers_read(&recorder->part.ledgers));
	recorder->part.end_ns = recorder->stopped_ns ?: monotonic_ns();
	recorder->closing = CLOSING_REPLAY;
	recorder->busy = true;
	return NULL;
}

/* Without a control socket, only the program could have ended it. */
static void note_endless_pause(struct recorder *recorder)
{
	const struct recorder_setup *setup = &recorder->setup;

	if (setup->trace && setup->request->paused && !setup->labels->part && recorder->paused &&
	    recorder->part.pause.time_ns == recorder->part.start_ns)
		region_book_note(
			&recorder->replay.regions.book,
			"nothing ended --paused, so nothing was recorded; call hprof_resume() in the program, or give --control PATH");
}

static struct error *end_replay(struct recorder *recorder)
{
	struct part *part = &recorder->part;

	TRY(heaps_settle(&recorder->replay.heaps, part->end_ns, recorder->is_last_file));
	TRY(recorder_write_heaps(recorder));
	recorder->closing = CLOSING_NAMES;
	if (recorder->is_last_file) {
		resolver_wind_down(recorder->setup.resolver);
		note_endless_pause(recorder);
		TRY(regions_end(&recorder->replay.regions, part->end_ns));
		TRY(replay_end(&recorder->replay, part->end_ns));
	} else {
		TRY(waits_split_all(&recorder->replay.waits, part->end_ns, &part->ledgers));
		TRY(regions_write_sums(&recorder->replay.regions, part->end_ns, true));
		part->ledgers.settled = true;
	}
	return recorder_flush(recorder, WRITER_END_CHUNK);
}

/* Copies into the cache can go on while the next file is written. */
static bool awaits_images(struct recorder *recorder)
{
	const struct images *images = &recorder->images;
	const bool keeping_matters = recorder->is_last_file || recorder->embedder.enabled;

	if (images->jobs == images->foreseen_jobs + (keeping_matters ? 0 : images->keeping_jobs) &&
	    !recorder->embedder.jobs)
		return false;
	recorder->names_cut_short |= !recorder_is_patient(recorder);
	return !recorder->names_cut_short;
}

/* A reading of a perf map that was under way may be older than the last samples. */
static struct error *read_last_names(struct recorder *recorder)
{
	recorder->closing = CLOSING_EMBED;
	TRY(images_name_generated(&recorder->images, UINT64_MAX));
	return embedder_read_code(&recorder->embedder, recorder->setup.resolver);
}

static bool has_more_to_embed(const struct recorder *recorder)
{
	const struct output *output = &recorder->part.output;

	return recorder->embedder.waiting_bytes && !recorder->hurry && !output_is_stuck(output);
}

static struct error *open_next_file(struct recorder *recorder)
{
	TRY(part_open_next(&recorder->part));
	forget_numbers(recorder);
	embedder_begin_file(&recorder->embedder);
	images_begin_file(&recorder->images);
	recorder_begin_file(recorder);
	TRY(regions_suspend(&recorder->replay.regions, recorder->part.pause.paused,
			    recorder->part.start_ns));
	recorder->busy = true;
	return recorder_flush(recorder, WRITER_END_CHUNK);
}

static struct error *close_file(struct recorder *recorder)
{
	const struct recorder_setup *setup = &recorder->setup;
	struct part *part = &recorder->part;
	bool closed;

	TRY(part_close(part, recorder->is_last_file, &closed));
	if (!closed && recorder->hurry > 1)
		return error_new("interrupted while writing %s; what it holds is readable",
				 setup->series->path);
	if (!closed)
		return NULL;
	if (setup->file_done)
		setup->file_done(setup->context, part->number,
				 part->is_void ? NULL : setup->series->path);
	if (!recorder->is_last_file)
		return open_next_file(recorder);
	recorder->closing = CLOSING_DONE;
	return NULL;
}

static bool has_replayed_to_end(const struct recorder *recorder)
{
	if (recorder->is_last_file)
		return !recorder->order.queued_bytes && !recorder->pauses.count;
	return recorder->replayed_ns >= recorder->part.end_ns;
}

struct error *recorder_tend_file(struct recorder *recorder)
{
	if (!recorder->closing &&
	    (recorder->cut_wanted || recorder->stopped_ns || is_cut_due(recorder, monotonic_ns())))
		return begin_closing(recorder);
	if (recorder->closing == CLOSING_REPLAY && has_replayed_to_end(recorder))
		TRY(end_replay(recorder));
	if (recorder->closing == CLOSING_NAMES && !awaits_images(recorder))
		TRY(read_last_names(recorder));
	if (recorder->closing == CLOSING_EMBED && !awaits_images(recorder) &&
	    !has_more_to_embed(recorder)) {
		write_last_notes(recorder);
		recorder->closing = CLOSING_WRITE;
		TRY(recorder_flush(recorder, WRITER_END_RECORDING));
	}
	return recorder->closing == CLOSING_WRITE ? close_file(recorder) : NULL;
}

struct error *recorder_cut(struct recorder *recorder, uint32_t *number)
{
	const struct series *series = recorder->setup.series;

	if (recorder->stopped_ns)
		return error_new(
			"the recording is ending; ask for stop, which names its last file");
	if (!series->is_file)
		return error_new("%s is no file, so it has no snapshots; name one with -o",
				 series->path);
	if (recorder->part.output.full)
		return output_error(&recorder->part.output, recorder->part.output.full);
	recorder->cut_wanted = true;
	*number = recorder->part.number + !!recorder->closing;
	return NULL;
}
