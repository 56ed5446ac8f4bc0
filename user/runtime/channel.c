// SPDX-License-Identifier: GPL-2.0-only
/* Writes a thread's ring. The protocol is beside struct signal_channel. */
#include "runtime/channel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "runtime/link.h"
#include "runtime/system.h"

/* Samples leave this much for the records that give them their meaning. */
#define RESERVED_BYTES 1024

/* Growing a file past the job's limit would send it SIGXFSZ. */
static bool may_have_file(size_t size)
{
	struct rlimit limit = { 0 };

	return sys(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) || limit.rlim_cur >= size;
}

bool channel_open(struct channel *channel)
{
	size_t size = sizeof(struct signal_channel) + recorder.settings.ring_bytes;

	if (channel->shared)
		return true;

	SCOPED_FD fd = sys(memfd_create, "hprof", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || !may_have_file(size) || sys(ftruncate, fd, size) ||
	    sys(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK))
		return false;

	struct signal_channel *shared = sys_map(size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);

	if (!shared)
		return false;
	sys(madvise, shared, size, MADV_DONTFORK);
	shared->magic = SIGNAL_MAGIC;
	if (!link_send(SIGNAL_MESSAGE_CHANNEL, 0, NULL, 0, &(int){ (int)fd }, 1)) {
		sys(munmap, shared, size);
		return false;
	}
	channel->shared = shared;
	channel->head = 0;
	channel->last_count = 0;
	return true;
}

size_t channel_room(const struct channel *channel)
{
	/* RECYCLE: pairs with the recorder's release of tail. */
	uint64_t used = channel->head - load_acquire(&channel->shared->tail);

	return used < recorder.settings.ring_bytes ? recorder.settings.ring_bytes - used : 0;
}

bool channel_write(struct channel *channel, const struct hprof_record *record)
{
	size_t at = channel->head & (recorder.settings.ring_bytes - 1);
	size_t first = MIN(record->size, recorder.settings.ring_bytes - at);

	if (record->size > channel_room(channel))
		return false;
	memcpy(channel->shared->ring + at, record, first);
	memcpy(channel->shared->ring, (const uint8_t *)record + first, record->size - first);
	channel->head += record->size;
	/* PUBLISH: pairs with the recorder's acquire of head. */
	store_release(&channel->shared->head, channel->head);
	return true;
}

bool channel_put(struct channel *channel, struct hprof_record *record)
{
	record->time_ns = sys_now_ns();
	return channel_write(channel, record);
}

static uint32_t shared_frames(const struct channel *channel, const struct hprof_sample *sample)
{
	uint32_t count = sample->user_frames, kept = 0;

	while (kept + 1 < count && kept < channel->last_count &&
	       sample->frames[count - 1 - kept] == channel->last_frames[kept])
		kept++;
	return kept;
}

bool channel_put_sample(struct channel *channel, struct hprof_sample *sample)
{
	bool whole = !(sample->record.flags & HPROF_SAMPLE_COPY);
	uint32_t count = sample->user_frames, kept = whole ? shared_frames(channel, sample) : 0;

	sample->kept_frames = kept;
	sample->user_frames -= kept;
	sample->record.size -= kept * sizeof(*sample->frames);
	if (sample->record.size + RESERVED_BYTES > channel_room(channel) ||
	    !channel_put(channel, &sample->record)) {
		channel_lose(channel, HPROF_LOSS_RING_FULL, 1 + (uint64_t)sample->coalesced,
			     sample->weight);
		return false;
	}
	if (whole) {
		for (uint32_t i = kept; i < count; i++)
			channel->last_frames[i] = sample->frames[count - 1 - i];
		channel->last_count = count;
	}
	return true;
}

void channel_lose(struct channel *channel, enum hprof_loss cause, uint64_t overflows,
		  uint64_t weight)
{
	channel->shared->counts.lost[cause] += overflows;
	channel->shared->counts.lost_weight += weight;
}
