/* Fills a symbol table from an ELF file. */
#pragma once

#include "base/elf.h"
#include "trace/symbols/symtab.h"

/*
 * Adds the full table, from the file or its debug file below `root`, the dynamic one, and NAME@plt
 * for the stubs, all by link-time address. For a kernel module, it adds .text alone. The table is
 * yet to be finished.
 */
HR_MUST_USE struct hr_error *hr_symtab_load_elf(struct hr_symtab *table, struct hr_elf *elf,
						const char *root);
