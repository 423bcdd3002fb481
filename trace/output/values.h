/* The text of those values in a sample that need no symbols, as perf writes them. */
#pragma once

#include "base/buf.h"
#include "trace/perfdata/sample.h"

/* `arch` is an ELF machine. The name lasts until `room` is reused. */
const char *hr_register_name(uint16_t arch, unsigned int number, char room[16]);
/* As in "CALL"; "" if the hardware did not say. */
const char *hr_branch_type_name(uint64_t branch_flags);

void hr_add_registers(struct hr_buf *out, uint16_t arch, const struct hr_regs *regs);
void hr_add_branch_flags(struct hr_buf *out, uint64_t branch_flags);
/* enum hr_sample_flag, as in "tr end  call". */
void hr_add_sample_flags(struct hr_buf *out, uint32_t flags);
void hr_add_misc(struct hr_buf *out, uint32_t record_type, uint16_t misc);
void hr_add_data_source(struct hr_buf *out, uint64_t source);
/* As in "4K". */
void hr_add_size(struct hr_buf *out, uint64_t bytes);
void hr_add_bpf_output(struct hr_buf *out, const uint8_t *data, size_t size);
/* Up to `width` bytes in hex and then as characters, with both columns filled. */
void hr_add_hex_row(struct hr_buf *out, const uint8_t *data, size_t size, size_t width);
/* Seconds with six or nine decimals, right-aligned to five digits if `padded`. */
void hr_add_time(struct hr_buf *out, uint64_t time, bool nanoseconds, bool padded);
/* Local date and time, from nanoseconds since 1970. */
void hr_add_date(struct hr_buf *out, uint64_t time, bool nanoseconds);
