/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a profile of any known format as if it were a recording. */
#pragma once

#include "formats/importer.h"
#include "profile/inputs.h"

/* For load_options. `search` may be NULL, and must outlast the result. */
struct input_formats import_formats(const struct image_search *search);
