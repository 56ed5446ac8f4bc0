/* SPDX-License-Identifier: GPL-2.0-only */
/* Preprocessed for optional.mk, this names the libraries whose headers are not there. */
/* clang-format off */

#if !__has_include(<archive.h>)
without_archive
#endif

#if !__has_include(<curl/curl.h>)
without_curl
#endif

#if !__has_include(<microhttpd.h>)
without_microhttpd
#endif

#if __has_include(<otf2/otf2.h>)
#include <otf2/OTF2_GeneralDefinitions.h>
#endif
#if !defined(OTF2_VERSION_MAJOR) || OTF2_VERSION_MAJOR < 3
without_otf2
#endif

#if !__has_include(<perfmon/pfmlib_perf_event.h>)
without_pfm
#endif

#if !__has_include(<postgresql/libpq-fe.h>) && !__has_include(<libpq-fe.h>)
without_postgresql
#endif

#if !__has_include(<sqlite3.h>)
without_sqlite
#endif
