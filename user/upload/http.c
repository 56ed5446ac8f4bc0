// SPDX-License-Identifier: GPL-2.0-only
/* By libcurl. */
#include "upload/http.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/library.h"

void http_answer_free(struct http_answer *answer)
{
	buffer_free(&answer->run);
	buffer_free(&answer->body);
}

#if __has_include(<curl/curl.h>)

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#define CONNECT_SECONDS 10L
#define STALL_SECONDS 300L /* a server is silent while it reads a large run */
#define MAX_KEPT_BYTES (64 * KIB)
#define MAX_RETRY_AFTER_S 3600

/* clang-format off */
#define FUNCTIONS(each) \
	each(easy_init) each(easy_cleanup) each(easy_setopt) each(easy_perform) each(easy_getinfo) \
	each(easy_strerror) each(slist_append) each(slist_free_all)
/* clang-format on */

#define DECLARE(name) LIBRARY_MEMBER(curl_, name)
#define BIND(name) LIBRARY_FUNCTION(curl, curl_, name)

static struct {
	FUNCTIONS(DECLARE)
} curl;

DEFINE_DROP(transfer, CURL, curl.easy_cleanup)
DEFINE_DROP(headers, struct curl_slist, curl.slist_free_all)

struct error *http_load(void)
{
	static const char *const files[] = { "libcurl.so.4", "libcurl-gnutls.so.4", NULL };
	static const struct library_function functions[] = { FUNCTIONS(BIND){ 0 } };
	static struct library library = { .feature = "uploading",
					  .package = "libcurl4",
					  .files = files,
					  .functions = functions };

	return library_load(&library);
}

struct reading {
	int fd;
	off_t at;
};

static size_t give_body(char *to, size_t size, size_t count, void *context)
{
	struct reading *reading = context;
	const ssize_t got = pread(reading->fd, to, size * count, reading->at);

	reading->at += MAX(got, 0);
	return got < 0 ? CURL_READFUNC_ABORT : (size_t)got;
}

/* It ends an answer that would not. */
static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
	struct http_answer *answer = context;

	buffer_put(&answer->body, bytes, size * count);
	return answer->body.size > MAX_KEPT_BYTES ? 0 : size * count;
}

static const char *value_in(char *line, const char *name)
{
	if (strncasecmp(line, name, strlen(name)) != 0)
		return NULL;
	line += strlen(name) + strspn(line + strlen(name), " \t");
	line[strcspn(line, " \t\r\n")] = '\0';
	return line;
}

static size_t take_header(char *bytes, size_t size, size_t count, void *context)
{
	struct http_answer *answer = context;
	char line[256];

	snprintf(line, sizeof(line), "%.*s", (int)MIN(size * count, sizeof(line)), bytes);

	const char *run = value_in(line, "Hprof-Run:"), *seconds = value_in(line, "Retry-After:");

	if (run && !answer->run.size)
		buffer_printf(&answer->run, "%s", run);
	if (seconds)
		answer->retry_after_s = MIN(strtoull(seconds, NULL, 10), MAX_RETRY_AFTER_S);
	return size * count;
}

static bool add_header(struct curl_slist **headers, const char *line)
{
	struct curl_slist *longer = curl.slist_append(*headers, line);

	*headers = longer ?: *headers;
	return longer;
}

/* The curl program reads these, and the library does not. */
static void choose_authorities(CURL *transfer)
{
	const char *file = getenv("CURL_CA_BUNDLE") ?: getenv("SSL_CERT_FILE");
	const char *folder = getenv("SSL_CERT_DIR") ?: getenv("X509_CERT_DIR");

	if (file && *file)
		curl.easy_setopt(transfer, CURLOPT_CAINFO, file);
	if (folder && *folder)
		curl.easy_setopt(transfer, CURLOPT_CAPATH, folder);
}

static struct error *explain(CURLcode code, const char *detail)
{
	detail = *detail ? detail : curl.easy_strerror(code);
	if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
		return error_new(
			"%s (SSL_CERT_FILE can name the server's authority, in a file that all may read)",
			detail);
	if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL)
		return error_new("%s", detail);
	return error_coded(EAGAIN, "%s", detail);
}

struct error *http_post(const struct http_request *request, struct http_answer *answer)
{
	SCOPED(drop_headers) struct curl_slist *headers = NULL;
	SCOPED(buffer_free) struct buffer authorization = { 0 };
	struct reading reading = { .fd = request->body_fd };
	char detail[CURL_ERROR_SIZE] = "";
	SCOPED(drop_transfer) CURL *transfer = curl.easy_init();
	struct stat status;

	if (fstat(request->body_fd, &status))
		return error_os(errno, "cannot read it");
	buffer_printf(&authorization, "Authorization: Bearer %s", request->token);
	TRY_ALLOC(transfer && add_header(&headers, "Content-Type: application/octet-stream") &&
		  add_header(&headers, "Expect: 100-continue") &&
		  (!*request->token || add_header(&headers, buffer_text(&authorization))));
	curl.easy_setopt(transfer, CURLOPT_URL, request->url);
	curl.easy_setopt(transfer, CURLOPT_USERAGENT, "hprof/" HPROF_VERSION);
	curl.easy_setopt(transfer, CURLOPT_HTTPHEADER, headers);
	curl.easy_setopt(transfer, CURLOPT_POST, 1L);
	curl.easy_setopt(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)status.st_size);
	curl.easy_setopt(transfer, CURLOPT_READFUNCTION, give_body);
	curl.easy_setopt(transfer, CURLOPT_READDATA, &reading);
	curl.easy_setopt(transfer, CURLOPT_WRITEFUNCTION, take_body);
	curl.easy_setopt(transfer, CURLOPT_WRITEDATA, answer);
	curl.easy_setopt(transfer, CURLOPT_HEADERFUNCTION, take_header);
	curl.easy_setopt(transfer, CURLOPT_HEADERDATA, answer);
	curl.easy_setopt(transfer, CURLOPT_ERRORBUFFER, detail);
	curl.easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl.easy_setopt(transfer, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl.easy_setopt(transfer, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	curl.easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
	choose_authorities(transfer);

	const CURLcode code = curl.easy_perform(transfer);

	/* A server that refuses may hang up on the rest. */
	curl.easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &answer->status);
	return answer->status >= 200 ? NULL : explain(code ?: CURLE_GOT_NOTHING, detail);
}

#else

struct error *http_load(void)
{
	return library_left_out("uploading", "libcurl4-openssl-dev");
}

struct error *http_post(const struct http_request *request UNUSED,
			struct http_answer *answer UNUSED)
{
	return http_load();
}

#endif
