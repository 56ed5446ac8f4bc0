// SPDX-License-Identifier: GPL-2.0-only
/* What the keys of `hprof top` do. */
#include "report/screen.h"
#include "report/top_view.h"

#define KEY_ERASE_LINE ('U' & 0x1f)

const char top_keys_help[] =
	"  q          quit\n"
	"  space, p   pause the view, or go on\n"
	"  s          group by function, image, process or thread (or 1 to 4)\n"
	"  t          sort by self or by total (with -g)\n"
	"  /, f       filter by a name or an ID; Esc ends the filter\n"
	"  e          show the next event\n"
	"  K, U       hide or show the kernel's code, or the user's\n"
	"  z          forget the samples so far\n"
	"  arrows     scroll; also j, k, PgUp, PgDn and Home\n"
	"  h, ?       this help\n";

static void edit_filter(struct top_state *state, int key)
{
	char *filter = state->filter;
	size_t length = strlen(filter);

	if (key == KEY_ESCAPE || key == KEY_ERASE_LINE) {
		length = 0;
	} else if (key == KEY_BACKSPACE) {
		while (length && (filter[--length] & 0xc0) == 0x80)
			;
	} else if (key >= ' ' && key < KEY_UP && length + 1 < sizeof(state->filter)) {
		filter[length++] = (char)key;
	}
	filter[length] = '\0';
	state->typing = key != KEY_ESCAPE && key != '\n' && key != '\r';
	state->first_row = 0;
}

static bool scroll(struct top_state *state, int key)
{
	size_t step = key == KEY_PAGE_UP || key == KEY_PAGE_DOWN ? state->page_rows : 1;

	if (key == KEY_UP || key == 'k' || key == KEY_PAGE_UP)
		state->first_row -= MIN(step, state->first_row);
	else if (key == KEY_DOWN || key == 'j' || key == KEY_PAGE_DOWN)
		state->first_row += step;
	else
		return false;
	return true;
}

/* Whether the key leads to other rows, or to the first of them. */
static bool choose_rows(struct top_state *state, int key)
{
	struct live_query *query = &state->query;

	if (key == 's')
		query->grouping = (query->grouping + 1) % LIVE_GROUPINGS;
	else if (key >= '1' && key < '1' + LIVE_GROUPINGS)
		query->grouping = key - '1';
	else if (key == 't')
		query->by_total = state->stacks && !query->by_total;
	else if (key == 'e')
		query->event = (query->event + 1) % MAX(state->event_count, 1);
	else if (key == 'K')
		query->hide_kernel = !query->hide_kernel;
	else if (key == 'U')
		query->hide_user = !query->hide_user;
	else if (key == 'z')
		live_history_clear(&state->history);
	else if (key == KEY_ESCAPE)
		state->filter[0] = '\0';
	else
		return key == KEY_HOME;
	return true;
}

void top_press(struct top_state *state, int key)
{
	if (state->typing)
		edit_filter(state, key);
	else if (key == 'q' || key == 'Q')
		state->quitting = true;
	else if (state->helping)
		state->helping = false;
	else if (key == ' ' || key == 'p')
		state->paused = !state->paused;
	else if (key == '/' || key == 'f')
		state->typing = true;
	else if (key == 'h' || key == '?')
		state->helping = true;
	else if (!scroll(state, key) && choose_rows(state, key))
		state->first_row = 0;
}
