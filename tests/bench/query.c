// SPDX-License-Identifier: GPL-2.0-only
/* Runs the SQL in its argument with SQLite: a real program, whose stacks vary. */
#include <sqlite3.h>

#include "timing.h"

#define ROUNDS 300

int main(int argc, char **argv)
{
	int64_t start_ns = start_after_pause();
	sqlite3 *database;

	if (argc != 2)
		return 1;
	for (long left = rounds(ROUNDS); left; left--) {
		if (sqlite3_open(":memory:", &database) ||
		    sqlite3_exec(database, argv[1], NULL, NULL, NULL)) {
			fprintf(stderr, "%s\n", sqlite3_errmsg(database));
			return 1;
		}
		sqlite3_close(database);
	}
	print_elapsed(start_ns);
	return 0;
}
