// SPDX-License-Identifier: GPL-2.0-only
/* The child has the body as its standard input, and writes its result to standard output. */
#include "upload/post.h"

#include <errno.h>

#include "base/child.h"
#include "base/file.h"
#include "base/text.h"
#include "recorder/resolver_sandbox.h"
#include "upload/address.h"
#include "upload/http.h"
#include "upload/token.h"

#define SENDER_MEMORY (512 * MIB)
#define ROUTE "/api/v1/runs"
#define MAX_ID_LENGTH 64
#define MIN_TOKEN_TO_HIDE 4

#define conclude(result, kind, ...) \
	((result)->outcome = (kind), snprintf((result)->text, sizeof((result)->text), __VA_ARGS__))

/* The value of "error" in a JSON object. It is for people, so an odd escape can stay as it is. */
static const char *put_complaint(struct buffer *to, const char *body)
{
	static const char key[] = "\"error\"";
	const char *at = strstr(body, key);

	if (at)
		at += strlen(key) + strspn(at + strlen(key), ": \t\r\n");
	if (!at || *at++ != '"')
		return NULL;
	for (; *at && *at != '"'; at++) {
		at += *at == '\\' && at[1] && strchr("\"\\/", at[1]);
		buffer_put_u8(to, *at);
	}
	return buffer_text(to);
}

static bool is_run_id(const char *text)
{
	const size_t length = strspn(text, "0123456789abcdefghijklmnopqrstuvwxyz-");

	return length && length <= MAX_ID_LENGTH && !text[length];
}

static enum post_outcome outcome_of(long status)
{
	if (status == 400 || status == 413 || status == 415 || status == 422)
		return POST_REFUSED;
	if (status == 501)
		return POST_UNSUPPORTED;
	if (status == 408 || status == 425 || status == 429 || status >= 500)
		return POST_FAILED;
	return POST_MISDIRECTED;
}

static const char *meaning_of(long status, bool has_token)
{
	if (status == 401 || status == 403)
		return has_token ? "the server does not accept the token"
				 : "the server wants a token, in HPROF_TOKEN or by --token-file";
	if (status == 413)
		return "it is larger than the server or its proxy allows";
	if (status >= 300 && status < 400)
		return "the URL redirects, which is never followed, so give the final one";
	if (outcome_of(status) == POST_MISDIRECTED || outcome_of(status) == POST_UNSUPPORTED)
		return "what answers is not hprof serve, so check the URL";
	return outcome_of(status) == POST_FAILED ? "the server is busy or failing"
						 : "the server gives no reason";
}

static void judge(struct http_answer *answer, bool has_token, struct post_result *result)
{
	SCOPED(buffer_free) struct buffer complaint = { 0 };
	const long status = answer->status;
	const char *id = buffer_text(&answer->run);

	if ((status == 200 || status == 201) && is_run_id(id)) {
		conclude(result, status == 201 ? POST_STORED : POST_KNOWN, "%s", id);
		return;
	}

	const char *own_words = status == 401 && !has_token
					? NULL
					: put_complaint(&complaint, buffer_text(&answer->body));

	conclude(result, outcome_of(status), "%s (HTTP %ld)",
		 own_words ?: meaning_of(status, has_token), status);
	result->retry_after_s = answer->retry_after_s;
}

/* A server or a proxy may quote the request, and this text is printed and kept. */
static void hide_token(char *text, const char *token)
{
	const size_t length = strlen(token);

	while (length >= MIN_TOKEN_TO_HIDE && (text = strstr(text, token)))
		text = (char *)memset(text, '*', length) + length;
}

static int send_as_child(void *context)
{
	SCOPED(http_answer_free) struct http_answer answer = { 0 };
	const struct http_request *request = context;
	struct post_result result = { 0 };

	/* First, as the library may be where only root can read. */
	SCOPED(drop_error) struct error *error = http_load();

	if (!error) {
		sandbox_give_up_privileges(SENDER_MEMORY);
		error = http_post(request, &answer);
	}
	buffer_text(&answer.body);
	if (answer.body.bytes)
		hide_token((char *)answer.body.bytes, request->token);
	if (error)
		conclude(&result, error->code == EAGAIN ? POST_FAILED : POST_MISDIRECTED, "%s",
			 error->message);
	else
		judge(&answer, *request->token, &result);
	error_free(file_write_fd(STDOUT_FILENO, "a pipe", &result, sizeof(result)));
	return EXIT_SUCCESS;
}

static struct error *try_to_post(const struct upload_options *options, struct parcel *parcel,
				 uint64_t deadline_ns, struct post_result *result)
{
	SCOPED(buffer_free) struct buffer url = { 0 }, query = { 0 }, token = { 0 };
	SCOPED(child_free) struct child child = { 0 };

	buffer_printf(&query, "%s", buffer_text(&parcel->query));
	text_put_parameter(&query, "name", basename(buffer_text(&parcel->origin)));
	buffer_printf(&url, "%s" ROUTE "?%s", options->url, buffer_text(&query));
	TRY_ALLOC(!query.failed && !url.failed);
	TRY(upload_token_read(options->token_file, &token));
	TRY(child_start(
		&child, (struct child_streams){ parcel->body_fd, CHILD_PIPE, CHILD_NOTHING },
		send_as_child,
		&(struct http_request){ buffer_text(&url), buffer_text(&token), STDIN_FILENO }));
	if (!child_listen(&child, deadline_ns, -1))
		return error_coded(EAGAIN, "the server has not answered in time");
	if (child.said.size != sizeof(*result))
		return error_coded(EAGAIN, "the process that sends it has died");
	memcpy(result, child.said.bytes, sizeof(*result));
	result->text[sizeof(result->text) - 1] = '\0';
	result->outcome = MIN((unsigned int)result->outcome, POST_FAILED);
	return NULL;
}

void post_parcel(const struct upload_options *options, struct parcel *parcel, uint64_t deadline_ns,
		 struct post_result *result)
{
	*result = (struct post_result){ 0 };

	SCOPED(drop_error) struct error *error = try_to_post(options, parcel, deadline_ns, result);

	if (error)
		conclude(result, error->code == EAGAIN ? POST_FAILED : POST_MISDIRECTED, "%s",
			 error->message);
}
