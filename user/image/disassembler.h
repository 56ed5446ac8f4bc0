/* SPDX-License-Identifier: GPL-2.0-only */
/* Machine code as text, for x86-64, i386 and arm64 on any host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct disassembler;

enum assembly_syntax {
	SYNTAX_ATT,
	SYNTAX_INTEL
}; /* of x86 */

struct instruction {
	size_t size;
	const char *mnemonic, *operands; /* valid until the next instruction is decoded */
	bool is_call;
	bool has_target; /* it is a direct jump or call */
	uint64_t target;
};

/* `machine` is as <elf.h> has it. */
MUST_CHECK struct error *disassembler_open(unsigned int machine, enum assembly_syntax syntax,
					   struct disassembler **disassembler);
void disassembler_close(struct disassembler *disassembler);
DEFINE_DROP(disassembler, struct disassembler, disassembler_close)

unsigned int disassembler_machine(const struct disassembler *disassembler);

/* The first instruction of `size` > 0 bytes. What it does not know becomes .byte or .inst. */
struct instruction disassembler_decode(struct disassembler *disassembler, const uint8_t *code,
				       size_t size, uint64_t address);

/* For a name that `uname -m` gives, or EM_NONE. */
unsigned int machine_of_architecture(const char *architecture);
