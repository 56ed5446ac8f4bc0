// SPDX-License-Identifier: GPL-2.0-only
/* Each function faults a known number of times, in phases. tests/nightly.py edits this text. */
#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>

#include <hprof/region.h>

#define PAGE 4096
#define STEP __attribute__((noipa)) static

STEP volatile char *fresh(size_t pages)
{
	char *memory = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	madvise(memory, pages * PAGE, MADV_NOHUGEPAGE);
	return memory;
}

STEP void calibrate(size_t channels)
{
	volatile char *gains = fresh(channels);

	for (size_t i = 0; i < channels; i++)
		gains[i * PAGE] = 1;
}

STEP void fit_tracks(void)
{
	const size_t candidates = 200;
	volatile char *fits = fresh(candidates);

	/* Few candidates are enough. */
	for (size_t i = 0; i < candidates; i++)
		fits[i * PAGE] = 1;
}

STEP void *find_jets(void *unused)
{
	volatile char *jets = fresh(250);

	for (size_t i = 0; i < 250; i++)
		jets[i * PAGE] = 1;
	return unused;
}

int main(void)
{
	pthread_t worker;

	HPROF_REGION_BEGIN("setup");
	calibrate(300);
	HPROF_REGION_END("setup");
	HPROF_REGION_BEGIN("<b>event</b>");
	fit_tracks();
	HPROF_REGION_END("<b>event</b>");
	return pthread_create(&worker, NULL, find_jets, NULL) || pthread_join(worker, NULL);
}
