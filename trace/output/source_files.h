/* Lines of source files, each file read once. */
#pragma once

#include "base/table.h"
#include "trace/symbols/machine.h"

/* Zeroed is empty. */
struct hr_source_files {
	struct hr_table by_path;
};

/*
 * The text of a line, from the recording if it is there and else from the file; NULL if neither has
 * it. It lasts until the files are released.
 */
const char *hr_source_text(struct hr_source_files *files, const struct hr_source_line *line);
void hr_source_files_deinit(struct hr_source_files *files);
