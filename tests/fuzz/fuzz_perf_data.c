// SPDX-License-Identifier: GPL-2.0-only
#include "formats/importers.h"
#include "fuzz_import.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	return fuzz_import(&perf_data_importer, bytes, size);
}
