/* Statically defined markers in user code. libbpf attaches to them; this only checks the name. */
#pragma once

#include "base/elf.h"

HR_MUST_USE struct hr_error *hr_usdt_check(const struct hr_elf *elf, const char *provider,
					   const char *name);
