/* The functions of a file, each with the call frame information that describes it. */
#pragma once

#include "base/table.h"
#include "probe/stacks/rows.h"

/* What several functions' entries share. */
struct hr_cfi_common {
	Dwarf_CIE entry;
	uint8_t encoding;
	bool is_signal;
};

struct hr_cfi_function {
	uint64_t start, end;
	const struct hr_cfi_common
		*common; /* NULL where the file says nothing; then `assumed` holds */
	struct hr_cursor instructions;
	struct hookrec_rule assumed;
};

struct hr_cfi_entries {
	const struct hr_elf *elf;
	HR_VEC(struct hr_cfi_function) functions; /* by their starts */
	struct hr_table commons;		  /* by where they start in memory */
	void *unpacked;
	bool is_go;
	uint64_t fp, kept; /* by DWARF's numbers */
};

/* Zero it first. Without a file of this machine's kind, there are no functions. */
HR_MUST_USE struct hr_error *hr_cfi_entries_read(struct hr_cfi_entries *entries,
						 const struct hr_elf *elf);
void hr_cfi_entries_deinit(struct hr_cfi_entries *entries);

/* The rule of a function that has saved nothing yet. */
static inline struct hookrec_rule hr_rule_on_entry(int frame)
{
	return (struct hookrec_rule){
		.offset = HOOKREC_PUSHED + frame,
		.kind = HOOKREC_PUSHED ? HOOKREC_RULE_OFFSET : HOOKREC_RULE_LINK,
		.base = HOOKREC_SP,
		.extra = HOOKREC_PUSHED ? 0 : HOOKREC_KEPT,
	};
}
