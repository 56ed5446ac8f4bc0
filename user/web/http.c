// SPDX-License-Identifier: GPL-2.0-only
/* Between libmicrohttpd and exchanges. */
#include "web/http.h"

#include "base/library.h"

#define FEATURE "serving to a browser"

#if __has_include(<microhttpd.h>)

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "web/clients.h"

#define CONNECTION_BYTES (128 * KIB) /* for its headers, and pieces of its body */
#define THREAD_STACK_BYTES (8 * MIB) /* as the commands have, whose code the routes share */
#define SWEEP_MS 500
#define GRACE_STEP_MS 20
#define GRACE_NS (10 * NS_PER_S)
#define COMPRESS_ABOVE (8 * KIB)
#define GZIP_WINDOW (MAX_WBITS + 16)
#define RETRY_SECONDS "2"

/* clang-format off */
#define FUNCTIONS(each) \
	each(start_daemon) each(quiesce_daemon) each(stop_daemon) each(get_connection_info) \
	each(lookup_connection_value) each(create_response_from_buffer) \
	each(create_response_from_fd64) \
	each(add_response_header) each(queue_response) each(destroy_response)
/* clang-format on */

#define DECLARE(name) LIBRARY_MEMBER(MHD_, name)
#define BIND(name) LIBRARY_FUNCTION(mhd, MHD_, name)

static struct {
	FUNCTIONS(DECLARE)
} mhd;

struct http_server {
	struct MHD_Daemon *daemon;
	const struct guard *guard;
	const struct api *api;
	struct clients clients;
	int quiesced_fd;
};

struct transaction {
	struct exchange exchange;
	bool has_begun;
	char target[];
};

static const char *const fixed_headers[][2] = {
	{ "Content-Security-Policy",
	  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
	  "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" },
	{ "X-Content-Type-Options", "nosniff" },
	{ "Referrer-Policy", "no-referrer" },
	{ "Cross-Origin-Opener-Policy", "same-origin" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "Cache-Control", "no-store" },
};

static volatile sig_atomic_t is_told_to_stop;

struct error *http_check(void)
{
	static const char *const files[] = { "libmicrohttpd.so.12", NULL };
	static const struct library_function functions[] = { FUNCTIONS(BIND){ 0 } };
	static struct library library = { .feature = FEATURE,
					  .package = "libmicrohttpd12",
					  .files = files,
					  .functions = functions };

	return library_load(&library);
}

static struct client *client_of(struct MHD_Connection *connection)
{
	return mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return mhd.lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
			  enum MHD_ConnectionNotificationCode event)
{
	struct http_server *server = context;

	if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
		clients_remove(&server->clients, *client);
		return;
	}
	*client = clients_add(
		&server->clients,
		mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
}

/* Only here is the target seen before it is decoded. */
static void *on_target(UNUSED void *context, const char *target,
		       UNUSED struct MHD_Connection *connection)
{
	size_t size = strlen(target ?: "") + 1;
	struct transaction *transaction = calloc(1, sizeof(*transaction) + size);

	if (!transaction)
		return NULL;

	char *rest = memcpy(transaction->target, target ?: "", size);

	transaction->exchange.path = strsep(&rest, "?");
	transaction->exchange.query = rest ?: "";
	transaction->exchange.body_fd = transaction->exchange.file_fd = -1;
	return transaction;
}

static void on_end(void *context, struct MHD_Connection *connection, void **state,
		   UNUSED enum MHD_RequestTerminationCode reason)
{
	struct http_server *server = context;
	SCOPED(drop_memory) struct transaction *transaction = take(*state);

	clients_enter(&server->clients, client_of(connection), CLIENT_ASKING, 0);
	if (!transaction)
		return;
	drop_fd(&transaction->exchange.body_fd);
	drop_fd(&transaction->exchange.file_fd);
	buffer_free(&transaction->exchange.body);
}

/* Trees shrink tenfold, which counts in a tunnel from a login node. */
static bool compress_body(struct buffer *body)
{
	SCOPED(buffer_free) struct buffer packed = { 0 };
	z_stream stream = { .next_in = body->bytes,
			    .avail_in = body->size,
			    .next_out = buffer_room(&packed, body->size),
			    .avail_out = body->size };

	if (!stream.next_out || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW,
					     MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return false;

	bool shrank = deflate(&stream, Z_FINISH) == Z_STREAM_END;

	if (shrank)
		memcpy(body->bytes, packed.bytes, body->size = stream.total_out);
	deflateEnd(&stream);
	return shrank;
}

static bool accepts_gzip(struct MHD_Connection *connection)
{
	const char *at = strstr(header(connection, "Accept-Encoding") ?: "", "gzip");

	return at && (!at[strlen("gzip")] || at[strlen("gzip")] == ',');
}

static bool add_headers(struct MHD_Response *response, const struct exchange *exchange,
			bool is_compressed)
{
	char run[sizeof("-9223372036854775808")];
	bool added = true;

	snprintf(run, sizeof(run), "%lld", (long long)exchange->run);

	const char *const own[][2] = {
		{ "Content-Type", exchange->type ?: "application/json" },
		{ "Content-Encoding", is_compressed ? "gzip" : NULL },
		{ "Allow", exchange->allowed_methods },
		{ "Hprof-Run", exchange->run ? run : NULL },
		{ "Retry-After", exchange->status == STATUS_UNAVAILABLE ? RETRY_SECONDS : NULL },
		{ "WWW-Authenticate", exchange->status == STATUS_UNAUTHORIZED ? "Bearer" : NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fixed_headers); i++)
		added &=
			mhd.add_response_header(response, fixed_headers[i][0], fixed_headers[i][1]);
	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		added &= !own[i][1] || mhd.add_response_header(response, own[i][0], own[i][1]);
	return added;
}

/* The response takes the exchange's body or file. */
static struct MHD_Response *create_response(struct exchange *exchange, uint64_t *size)
{
	struct MHD_Response *response = NULL;
	struct stat status;

	if (exchange->file_fd < 0) {
		*size = exchange->body.size;
		response = mhd.create_response_from_buffer(*size, exchange->body.bytes,
							   MHD_RESPMEM_MUST_FREE);
		if (response)
			exchange->body = (struct buffer){ 0 };
	} else if (!fstat(exchange->file_fd, &status)) {
		*size = status.st_size;
		response = mhd.create_response_from_fd64(*size, exchange->file_fd);
		if (response)
			take_fd(&exchange->file_fd);
	}
	return response;
}

static enum MHD_Result send_response(struct http_server *server, struct MHD_Connection *connection,
				     struct exchange *exchange)
{
	struct buffer *body = &exchange->body;

	if (body->failed)
		exchange_conclude(exchange, error_no_memory());

	bool is_compressed =
		body->size > COMPRESS_ABOVE && accepts_gzip(connection) && compress_body(body);
	uint64_t size = 0;
	struct MHD_Response *response = create_response(exchange, &size);

	if (!response)
		return MHD_NO;
	/* One that has shown no right to be here can still be displaced. */
	clients_enter(&server->clients, client_of(connection),
		      exchange->access ? CLIENT_READING : CLIENT_ASKING, size);

	enum MHD_Result result =
		add_headers(response, exchange, is_compressed)
			? mhd.queue_response(connection, exchange->status, response)
			: MHD_NO;

	mhd.destroy_response(response);
	return result;
}

static void begin(struct http_server *server, struct MHD_Connection *connection, const char *method,
		  struct exchange *exchange)
{
	exchange->method = strcmp(method, "HEAD") ? method : "GET";
	exchange->headers = (struct guarded_headers){
		.host = header(connection, "Host"),
		.origin = header(connection, "Origin"),
		.authorization = header(connection, "Authorization"),
		.fetch_site = header(connection, "Sec-Fetch-Site"),
		.fetch_mode = header(connection, "Sec-Fetch-Mode"),
		.forwarded =
			header(connection, "Forwarded") ?: header(connection, "X-Forwarded-For"),
	};
	exchange->is_chunked = header(connection, "Transfer-Encoding");
	exchange->body_size = strtoull(header(connection, "Content-Length") ?: "0", NULL, 10);
	exchange_begin(exchange, server->guard, server->api);
}

/* No response can be sent in the middle of a body, so after a failure the rest is dropped. */
static void store_piece(struct exchange *exchange, const char *bytes, size_t size)
{
	if (exchange->status)
		return;

	SCOPED(drop_error)
	struct error *error = file_write_fd(exchange->body_fd, "the upload", bytes, size);

	if (!error)
		return;
	message("%s", error->message);
	drop_fd(&exchange->body_fd);
	exchange_refuse(exchange, STATUS_NO_SPACE, "%s", error->message);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  UNUSED const char *url, const char *method,
				  UNUSED const char *version, const char *piece, size_t *piece_size,
				  void **state)
{
	struct http_server *server = context;
	struct transaction *transaction = *state;
	struct client *client = client_of(connection);

	if (!transaction || !client)
		return MHD_NO;

	struct exchange *exchange = &transaction->exchange;

	if (!transaction->has_begun) {
		transaction->has_begun = true;
		begin(server, connection, method, exchange);
		/* To answer this early closes the connection, which spares us the body. */
		if (exchange->status && (exchange->body_size || exchange->is_chunked))
			return send_response(server, connection, exchange);
		clients_enter(&server->clients, client, CLIENT_SENDING, 0);
		return MHD_YES;
	}
	if (*piece_size) {
		store_piece(exchange, piece, *piece_size);
		clients_credit(&server->clients, client, *piece_size);
		*piece_size = 0;
		return MHD_YES;
	}
	clients_enter(&server->clients, client, CLIENT_WAITING, 0);
	if (!exchange->status)
		server->api->respond(server->api->context, exchange);
	return send_response(server, connection, exchange);
}

static void on_signal(UNUSED int number)
{
	is_told_to_stop = true;
}

/* A second signal ends the process at once. Under nohup, SIGHUP stays ignored. */
static void catch_signals(void)
{
	const struct sigaction action = { .sa_handler = on_signal,
					  .sa_flags = SA_RESETHAND | SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

struct error *http_start(int listener, const struct guard *guard, const struct api *api,
			 uint64_t patience_ns, struct http_server **started)
{
	SCOPED(drop_memory) struct http_server *server = malloc(sizeof(*server));

	TRY(http_check());
	TRY_ALLOC(server);
	*server = (struct http_server){
		.guard = guard,
		.api = api,
		.clients = { .lock = PTHREAD_MUTEX_INITIALIZER, .patience_ns = patience_ns },
		.quiesced_fd = -1,
	};
	file_allow_many();
	catch_signals();
	/* Its own limit leaves room for connections that were cut off, and have yet to end. */
	/* clang-format off */
	server->daemon = mhd.start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
		0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, listener,
		MHD_OPTION_CONNECTION_LIMIT, 2U * CLIENTS_MOST,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES,
		MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_BYTES,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
		MHD_OPTION_URI_LOG_CALLBACK, on_target, server,
		MHD_OPTION_NOTIFY_COMPLETED, on_end, server,
		MHD_OPTION_END);
	/* clang-format on */
	if (!server->daemon)
		return error_os(errno, "cannot start the server");
	*started = take(server);
	return NULL;
}

void http_run(struct http_server *server)
{
	while (!is_told_to_stop) {
		poll(NULL, 0, SWEEP_MS);
		clients_sweep(&server->clients);
		if (server->api->tidy)
			server->api->tidy(server->api->context);
	}

	uint64_t deadline_ns = monotonic_ns() + GRACE_NS;

	server->quiesced_fd = mhd.quiesce_daemon(server->daemon);
	shutdown(server->quiesced_fd, SHUT_RDWR);
	while (clients_sweep(&server->clients) && monotonic_ns() < deadline_ns)
		poll(NULL, 0, GRACE_STEP_MS);
}

void http_stop(struct http_server *server)
{
	if (server->api->abandon)
		server->api->abandon(server->api->context);
	mhd.stop_daemon(server->daemon);
	drop_fd(&server->quiesced_fd);
	free(server);
}

#else

struct error *http_check(void)
{
	return library_left_out(FEATURE, "libmicrohttpd-dev");
}

struct error *http_start(int listener, UNUSED const struct guard *guard,
			 UNUSED const struct api *api, UNUSED uint64_t patience_ns,
			 UNUSED struct http_server **server)
{
	close(listener);
	return http_check();
}

void http_run(UNUSED struct http_server *server)
{
}

void http_stop(UNUSED struct http_server *server)
{
}

#endif
