/* Cuts a recording's data into records, unpacks compressed ones, and finds its way after damage. */
#pragma once

#include "base/buf.h"
#include "trace/perfdata/input.h"

/* The most that a feature section or a record's tracing data may hold. */
#define HR_SECTION_LIMIT (256u << 20)

/* What went wrong in one pass over a recording. Zeroed is nothing. */
struct hr_damage {
	struct hr_error *first; /* of the corrupt places */
	uint64_t places;
	bool cut; /* the data ends inside a record */
	uint64_t cut_offset;
	uint64_t text_offset;		  /* where text follows the last record, or 0 */
	uint64_t unknown, unknown_offset; /* records of unknown types, and the first of them */
	uint64_t late;
};

/* Takes `error` over. */
void hr_damage_add(struct hr_damage *damage, uint64_t offset, struct hr_error *error);

/* Set the first two members and zero the rest. */
struct hr_stream {
	struct hr_input *input;
	struct hr_damage *damage;
	struct ZSTD_DCtx_s *zstd;
	struct hr_buf packed, unpacked;
	size_t packed_at, unpacked_at;
	uint64_t packed_offset;
	bool unpacking, unpacking_failed;
};

/* Valid until the next call. The bytes may be unaligned. */
struct hr_raw_record {
	const void *bytes; /* NULL at the end */
	uint32_t type;
	uint16_t size;
	uint64_t offset;       /* for a compressed record, that of the chunk in which it ends */
	uint64_t payload_size; /* of AUXTRACE, as far as the file holds it; of TRACING_DATA */
	const void *payload;   /* only of TRACING_DATA */
};

/* Fails only if the system does: damage is noted and passed over. */
HR_MUST_USE struct hr_error *hr_stream_next(struct hr_stream *stream, struct hr_raw_record *record);
void hr_stream_deinit(struct hr_stream *stream);
