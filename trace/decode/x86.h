/* x86 instructions, through Zydis: where they end, how they branch, and how they read. */
#pragma once

#include "base/buf.h"
#include "trace/decode/block.h"

/*
 * Fills in a zeroed `block`, whose isa is set, up to the first branch or the first bytes that are
 * no whole instruction. `starts` has room for HR_BLOCK_MAX offsets.
 */
void hr_x86_scan(const uint8_t *bytes, size_t size, struct hr_block *block, uint16_t *starts);

/* Adds one instruction in AT&T syntax, or returns false. */
bool hr_x86_disassemble(enum hr_isa isa, uint64_t ip, const uint8_t *bytes, size_t size,
			struct hr_buf *out);
