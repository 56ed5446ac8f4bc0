// SPDX-License-Identifier: GPL-2.0-only
/* A run leaves the spool only when a server has named its ID. */
#include "upload/uploader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>

#include "base/message.h"
#include "base/text.h"
#include "upload/packer.h"

#define FIRST_PAUSE_NS (500 * NS_PER_MS)
#define LONGEST_PAUSE_NS (30 * NS_PER_S)
#define MAX_DOUBLINGS 20

void uploader_init(struct uploader *uploader, const struct upload_options *options)
{
	*uploader = (struct uploader){ .options = options,
				       .spool.fd = -1,
				       .deadline_ns = UINT64_MAX,
				       .retries_left = options->retries };
}

void uploader_free(struct uploader *uploader)
{
	map_free(&uploader->passed_over);
	spool_close(&uploader->spool);
}

static struct error *open_spool(struct uploader *uploader, bool creates)
{
	const struct upload_options *options = uploader->options;

	/* Each time, as someone may have deleted it under a recorder that runs for months. */
	spool_close(&uploader->spool);
	return spool_open(&uploader->spool, options->spool, options->spool_bytes, creates);
}

static void try_to_spool(struct uploader *uploader, struct parcel *parcel, void (*spooled)(void))
{
	const bool was_spooled = *parcel->entry.name;
	SCOPED(drop_error)
	struct error *error = open_spool(uploader, true) ?: spool_put(&uploader->spool, parcel);

	parcel->problem.size = 0;
	if (error)
		buffer_printf(&parcel->problem, "%s", error->message);
	else if (spooled && !was_spooled)
		spooled();
}

/* Half of the time is kept for sending. */
static uint64_t packing_deadline(const struct uploader *uploader)
{
	const uint64_t now_ns = monotonic_ns();

	if (uploader->deadline_ns == UINT64_MAX || uploader->deadline_ns < now_ns)
		return uploader->deadline_ns;
	return now_ns + (uploader->deadline_ns - now_ns) / 2;
}

static struct error *add_lines(struct uploader *uploader, struct parcel *parcel)
{
	int fd = -1;

	TRY(packer_archive(uploader->options, parcel->body_fd, packing_deadline(uploader), &fd));
	drop_fd(&parcel->body_fd);
	parcel->body_fd = fd;
	return NULL;
}

struct error *uploader_wrap(struct uploader *uploader, const char *path, int fd, const char *query,
			    void (*spooled)(void), struct parcel *parcel)
{
	const struct upload_options *options = uploader->options;
	SCOPED(drop_memory) char *whole_path = realpath(path, NULL);

	parcel->body_fd = fd;
	buffer_printf(&parcel->url, "%s", options->url);
	buffer_printf(&parcel->query, "%s", query);
	buffer_printf(&parcel->origin, "%s", whole_path ?: path);
	TRY_ALLOC(!parcel->url.failed && !parcel->query.failed);
	if (fd < 0)
		TRY(packer_merge(path, uploader->deadline_ns, &parcel->body_fd));

	/* As it is first, since the job may be killed while it is packed. */
	if (options->is_unattended || options->contents == UPLOAD_NAMES)
		try_to_spool(uploader, parcel, spooled);
	if (options->contents == UPLOAD_NAMES)
		return NULL;

	SCOPED(drop_error) struct error *error = add_lines(uploader, parcel);

	if (error && !options->is_unattended)
		return take(error);
	if (error)
		message("warning: %s goes without its lines and sources: %s", path, error->message);
	else
		try_to_spool(uploader, parcel, spooled);
	return NULL;
}

/* By chance, so that a thousand jobs do not return at once to a server that has just come up. */
uint64_t uploader_pause_ns(const struct uploader *uploader, uint64_t longest_ns)
{
	const uint64_t most_ns = MIN(
		FIRST_PAUSE_NS << MIN(MAX(uploader->failures, 1) - 1, MAX_DOUBLINGS), longest_ns);
	uint64_t chance = monotonic_ns();
	UNUSED ssize_t got = getrandom(&chance, sizeof(chance), GRND_NONBLOCK);

	return MAX(most_ns / 2, uploader->last.retry_after_s * NS_PER_S) + chance % (most_ns / 2);
}

static bool waits_to_retry(struct uploader *uploader)
{
	const uint64_t pause_ns = uploader_pause_ns(uploader, LONGEST_PAUSE_NS);
	struct timespec pause = { (time_t)(pause_ns / NS_PER_S), (long)(pause_ns % NS_PER_S) };

	if (uploader->last.outcome != POST_FAILED || !uploader->retries_left ||
	    monotonic_ns() + pause_ns >= uploader->deadline_ns)
		return false;
	if (!uploader->options->is_unattended && !uploader->options->quiet)
		message("%s; trying again in %.1f s", uploader->last.text,
			(double)pause_ns / NS_PER_S);
	uploader->retries_left--;
	TEMP_FAILURE_RETRY(nanosleep(&pause, &pause));
	return true;
}

static void say_arrival(const struct uploader *uploader, const char *origin)
{
	if (uploader->options->quiet)
		return;
	if (uploader->last.outcome == POST_STORED)
		message("uploaded %s to %s as run %s", origin, uploader->options->url,
			uploader->last.text);
	else
		message("%s has %s already, as run %s", uploader->options->url, origin,
			uploader->last.text);
}

static void say_failure(struct uploader *uploader, struct parcel *parcel)
{
	SCOPED(buffer_free) struct buffer fate = { 0 };
	const struct upload_options *options = uploader->options;

	if (parcel->entry.is_refused) {
		buffer_printf(&fate, "; it is kept as ");
		spool_put_path(&uploader->spool, &parcel->entry, &fate);
	} else if (*parcel->entry.name) {
		buffer_printf(&fate, "; it waits for the next upload, or for hprof upload --to ");
		text_put_shell_word(&fate, options->url);
		if (options->spool) {
			buffer_printf(&fate, " --spool ");
			text_put_shell_word(&fate, options->spool);
		}
	} else if (parcel->problem.size) {
		buffer_printf(&fate, "; keep it for hprof upload, as %s",
			      buffer_text(&parcel->problem));
	}
	message("%s %s: %s%s",
		uploader->last.outcome == POST_REFUSED ? "the server refuses" : "cannot upload",
		buffer_text(&parcel->origin), uploader->last.text, buffer_text(&fate));
}

/* `is_only_copy` is false if the user has just named the file, and so needs no refused one. */
static void try_once(struct uploader *uploader, struct parcel *parcel, bool is_only_copy)
{
	struct post_result *result = &uploader->last;

	post_parcel(uploader->options, parcel, uploader->deadline_ns, result);
	uploader->is_stopped =
		result->outcome == POST_MISDIRECTED || result->outcome == POST_FAILED;
	uploader->failures = uploader->is_stopped ? uploader->failures + 1 : 0;
	if (post_has_arrived(result) || (result->outcome == POST_REFUSED && !is_only_copy))
		spool_remove(&uploader->spool, parcel);
	else
		spool_note_failure(&uploader->spool, parcel, result->text,
				   result->outcome == POST_REFUSED);
	if (result->outcome == POST_UNSUPPORTED)
		(void)!map_put(&uploader->passed_over, spool_number(&parcel->entry), 0, true);
	if (!post_has_arrived(result))
		return;
	uploader->arrived++;
	uploader->retries_left = uploader->options->retries;
	say_arrival(uploader, buffer_text(&parcel->origin));
}

void uploader_send(struct uploader *uploader, struct parcel *parcel)
{
	if (!uploader->is_stopped)
		do
			try_once(uploader, parcel, uploader->options->is_unattended);
		while (waits_to_retry(uploader));
	if (post_has_arrived(&uploader->last))
		return;
	uploader->has_fallen_short = true;
	say_failure(uploader, parcel);
}

static void complain(struct uploader *uploader, const struct error *error)
{
	if (error->code == ENOENT)
		return;
	uploader->has_fallen_short = true;
	message("%s", error->message);
}

/* True if it is to be tried again, which is after the others. */
static bool send_spooled(struct uploader *uploader, struct parcel *parcel)
{
	const bool was_failing = uploader->failures;
	const enum post_outcome before = uploader->last.outcome;

	try_once(uploader, parcel, true);
	if (post_has_arrived(&uploader->last))
		return false;
	if (waits_to_retry(uploader))
		return true;
	uploader->has_fallen_short = true;
	if (!uploader->says_only_news || !was_failing || uploader->last.outcome != before)
		say_failure(uploader, parcel);
	return false;
}

static bool goes_on(const struct uploader *uploader)
{
	return !uploader->is_stopped && monotonic_ns() < uploader->deadline_ns;
}

size_t uploader_drain(struct uploader *uploader, bool takes_all)
{
	SCOPED(spool_listing_free) struct spool_listing listing = { 0 };
	SCOPED(drop_error)
	struct error *failure =
		open_spool(uploader, false) ?: spool_list(&uploader->spool, &listing);
	size_t held = 0;

	/* A recorder has said so with its own run, if it mattered. */
	if (failure && !uploader->options->is_unattended)
		complain(uploader, failure);
	for (size_t i = 0; i < listing.entries.count && goes_on(uploader); i++) {
		SCOPED(parcel_free) struct parcel parcel = NO_PARCEL;
		const struct spool_entry entry = listing.entries.items[i];

		if ((entry.is_refused && !takes_all) ||
		    map_get(&uploader->passed_over, spool_number(&entry), 0))
			continue;

		SCOPED(drop_error)
		struct error *error = spool_describe(&uploader->spool, &entry, &parcel);

		/* The token is for one server only. */
		if (!error && !takes_all &&
		    strcmp(buffer_text(&parcel.url), uploader->options->url) != 0)
			continue;
		error = error ?: spool_hold(&uploader->spool, &parcel);
		if (error && error->code == EAGAIN)
			held++;
		else if (error)
			complain(uploader, error);
		else if (send_spooled(uploader, &parcel))
			uploader->is_stopped = !vector_push(&listing.entries, entry);
	}
	return held;
}
