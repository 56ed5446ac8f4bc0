// SPDX-License-Identifier: GPL-2.0-only
#include "web/assets.h"

#include <errno.h>
#include <string.h>

/* The build names the directory of the bundle, whose files are empty if it could not be made. */
#ifdef VIEWER_DIR
#define CONTENTS(file) ".incbin \"" VIEWER_DIR "/" file "\"\n"
#else
#define CONTENTS(file) ""
#endif

/* The bytes, a NUL, and their count. NOLINTBEGIN(bugprone-macro-parentheses) */
#define EMBED(name, file)                                                                       \
	extern const char name[] __attribute__((visibility("hidden")));                         \
	extern const unsigned int name##_size __attribute__((visibility("hidden")));            \
	__asm__(".pushsection .rodata." #name ", \"a\"\n"                                       \
		".global " #name ", " #name "_size\n" #name                                     \
		":\n" CONTENTS(file) "1: .byte 0\n.balign 4\n" #name "_size: .long 1b - " #name \
				     "\n.popsection")
/* NOLINTEND(bugprone-macro-parentheses) */

EMBED(viewer_page, "index.html");
EMBED(viewer_script, "app.js");
EMBED(viewer_style, "app.css");

static struct web_asset assets[] = {
	{ "index.html", "text/html; charset=utf-8", viewer_page, 0 },
	{ "app.js", "text/javascript; charset=utf-8", viewer_script, 0 },
	{ "app.css", "text/css; charset=utf-8", viewer_style, 0 },
};

static __attribute__((constructor)) void measure_assets(void)
{
	assets[0].size = viewer_page_size;
	assets[1].size = viewer_script_size;
	assets[2].size = viewer_style_size;
}

const struct web_asset *web_asset_find(const char *name)
{
	for (size_t i = 0; viewer_script_size && i < ARRAY_SIZE(assets); i++) {
		if (!strcmp(assets[i].name, name))
			return &assets[i];
	}
	return NULL;
}

struct error *web_assets_check(void)
{
	if (viewer_script_size)
		return NULL;
	return error_coded(ENOTSUP, "this hprof was built without its viewer; "
				    "install Node.js and npm, and run make again");
}
