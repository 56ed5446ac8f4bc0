// SPDX-License-Identifier: GPL-2.0-only
/* What both recorders do around a session: they find the run's key first, and upload after. */
#include "base/message.h"
#include "cmd/record_key.h"
#include "cmd/record_options.h"
#include "upload/courier.h"

static void hand_over(void *courier, const char *path, int status)
{
	courier_hand(courier, path, status);
}

static void await_courier(void *courier)
{
	courier_finish(courier);
}

int record_session_run(struct record_options *options)
{
	struct session_options *session = &options->session;
	struct courier courier = { .options = &options->upload };

	if (message_outcome(record_key_complete(options)))
		return EXIT_USAGE;
	if (!options->upload.url || session->live_ns)
		return session_run(session);
	session->delivery =
		(struct delivery){ options->upload.url, hand_over, await_courier, &courier };
	if (session_has_many_files(session) && !session->dry_run)
		courier_start(&courier);

	const int status = session_run(session);

	courier_finish(&courier);
	session->delivery = (struct delivery){ 0 };
	return status;
}
