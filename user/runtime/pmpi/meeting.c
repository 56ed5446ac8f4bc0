// SPDX-License-Identifier: GPL-2.0-only
/* It relies on mkdir() and symlink(), which are atomic on network file systems too. */
#include "runtime/pmpi/meeting.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define CLOCK_DIGITS 16
#define PATIENCE_NS (10 * NS_PER_S)
#define LONGEST_PAUSE_US 100000

static char place[PATH_MAX - 64], cards[PATH_MAX - 48], card[PATH_MAX];
static char judge[PATH_MAX], verdict_link[PATH_MAX];

void meeting_arrive(const char *directory, uint64_t clock)
{
	if (snprintf(place, sizeof(place), "%s", directory) >= (int)sizeof(place))
		return;
	snprintf(cards, sizeof(cards), "%s/cards", place);
	snprintf(judge, sizeof(judge), "%s/judge", place);
	snprintf(verdict_link, sizeof(verdict_link), "%s/verdict", place);
	snprintf(card, sizeof(card), "%s/%0*" PRIx64 ".XXXXXX", cards, CLOCK_DIGITS, clock);
	mkdir(place, 0700);
	mkdir(cards, 0700);

	const int fd = mkstemp(card);

	if (fd < 0)
		*card = '\0';
	else
		close(fd);
}

static enum verdict count_cards(int ranks)
{
	DIR *directory = opendir(cards);
	const char *own = strrchr(card, '/') + 1;
	bool differ = false;
	int count = 0;

	for (struct dirent *entry; directory && (entry = readdir(directory));) {
		if (*entry->d_name == '.')
			continue;
		count++;
		differ |= strncmp(entry->d_name, own, CLOCK_DIGITS) != 0;
	}
	if (directory)
		closedir(directory);
	if (count != ranks)
		return VERDICT_SOME_ABSENT;
	return differ ? VERDICT_MANY_CLOCKS : VERDICT_ONE_CLOCK;
}

/* Returns the one that stands. */
static enum verdict propose(enum verdict verdict)
{
	char text[] = { (char)verdict, '\0' };

	if (!symlink(text, verdict_link) ||
	    (errno == EEXIST && readlink(verdict_link, text, 1) == 1))
		return text[0];
	return VERDICT_SOME_ABSENT;
}

static enum verdict await_verdict(void)
{
	const uint64_t deadline_ns = monotonic_ns() + PATIENCE_NS;
	char verdict;

	for (useconds_t pause_us = 100; monotonic_ns() < deadline_ns;) {
		if (readlink(verdict_link, &verdict, 1) == 1)
			return verdict;
		usleep(pause_us);
		if (pause_us < LONGEST_PAUSE_US)
			pause_us *= 2;
	}
	return propose(VERDICT_SOME_ABSENT);
}

enum verdict meeting_leave(int ranks)
{
	enum verdict verdict = VERDICT_SOME_ABSENT;

	if (!*card)
		return verdict;
	if (!mkdir(judge, 0700))
		verdict = propose(count_cards(ranks));
	else
		verdict = errno == EEXIST ? await_verdict() : propose(verdict);
	unlink(card);
	if (!rmdir(cards)) {
		unlink(verdict_link);
		rmdir(judge);
		rmdir(place);
	}
	return verdict;
}
