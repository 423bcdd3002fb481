#include "trace/perfdata/stream.h"

#include <inttypes.h>
#include <zstd.h>

#include "base/cursor.h"
#include "trace/perfdata/record.h"

#define HEADER_SIZE sizeof(struct perf_event_header)

enum {
	TYPE_LIMIT = 128,	 /* leaves room for types that are yet to be invented */
	UNPACK_STEP = 128 << 10, /* bounds memory, however well a chunk was compressed */
	RECORDS_TO_RESUME = 3,
	AUXTRACE_SIZE = HEADER_SIZE + sizeof(struct hr_auxtrace_body),
};

void hr_damage_add(struct hr_damage *damage, uint64_t offset, struct hr_error *error)
{
	if (damage->places++)
		hr_error_free(error);
	else
		damage->first = hr_error_prefix(error, "corrupt at offset %#" PRIx64, offset);
}

static struct perf_event_header header_at(const void *bytes)
{
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	return header;
}

static bool is_header(struct perf_event_header header)
{
	return header.type && (header.type & ~HR_RECORD_SIMPLEPERF_START) < TYPE_LIMIT &&
	       header.size >= HEADER_SIZE;
}

static struct hr_error *bad_header(struct perf_event_header header)
{
	return hr_error_new("no record has type %u and size %u", header.type, header.size);
}

static void note_cut(struct hr_stream *stream, uint64_t offset)
{
	if (!stream->damage->cut)
		stream->damage->cut_offset = offset;
	stream->damage->cut = true;
	hr_input_skip(stream->input, UINT64_MAX);
}

/* Whether a few known records follow one another from here, or up to the very end. */
static bool can_resume(struct hr_input *input)
{
	size_t at = 0;

	for (int i = 0; i < RECORDS_TO_RESUME; i++) {
		const uint8_t *bytes = hr_input_peek(input, at + HEADER_SIZE);
		struct perf_event_header header;

		if (!bytes)
			return at && input->filled - input->at == at;
		header = header_at(bytes + at);
		if (!is_header(header) || !hr_record_type_is_known(header.type))
			return false;
		at += header.size;
	}
	return true;
}

/* A recorder's own messages land in its output when someone sends both to one place. */
static bool only_text_follows(struct hr_input *input)
{
	const size_t limit = 4096;
	size_t size = hr_input_refill(input, limit);

	for (size_t i = 0; i < size; i++) {
		uint8_t c = input->data[input->at + i];

		if (size >= limit || (c != '\n' && (c < ' ' || c > '~')))
			return false;
	}
	return true;
}

static void pass_damage(struct hr_stream *stream, struct hr_error *error)
{
	struct hr_input *input = stream->input;

	if (only_text_follows(input)) {
		hr_error_free(error);
		stream->damage->text_offset = input->offset;
		hr_input_skip(input, UINT64_MAX);
		return;
	}
	hr_damage_add(stream->damage, input->offset, error);
	while (hr_input_skip(input, 1) && !can_resume(input))
		continue;
}

static void stop_unpacking(struct hr_stream *stream, struct hr_error *error)
{
	hr_damage_add(stream->damage, stream->packed_offset,
		      hr_error_append(error, "; all later compressed records are lost with it"));
	stream->unpacking_failed = true;
	stream->unpacking = false;
	stream->unpacked.size = stream->unpacked_at = 0;
}

/* All chunks form one zstd stream, and a record may begin in one and end in the next. */
static struct hr_error *start_chunk(struct hr_stream *stream, const struct hr_raw_record *record)
{
	struct hr_cursor in = hr_cursor_of(record->bytes, record->size);
	const void *data;
	uint64_t size;

	if (stream->unpacking_failed)
		return NULL;
	stream->packed_offset = record->offset;
	hr_cursor_bytes(&in, HEADER_SIZE);
	size = record->type == HR_RECORD_COMPRESSED2 ? hr_cursor_u64(&in) : hr_cursor_left(&in);
	data = hr_cursor_bytes(&in, size);
	if (!data) {
		stop_unpacking(stream, hr_error_new("compressed data is larger than its record"));
		return NULL;
	}
	if (!stream->zstd)
		stream->zstd = HR_OR_NOMEM(ZSTD_createDCtx());
	stream->packed.size = stream->packed_at = 0;
	hr_buf_add(&stream->packed, data, size);
	stream->unpacking = true;
	return hr_buf_check(&stream->packed);
}

static struct hr_error *unpack_more(struct hr_stream *stream)
{
	struct hr_buf *unpacked = &stream->unpacked;
	ZSTD_inBuffer in = { stream->packed.data, stream->packed.size, stream->packed_at };
	ZSTD_outBuffer out = { .size = UNPACK_STEP };
	size_t result;

	unpacked->size -= stream->unpacked_at;
	if (unpacked->size)
		memmove(unpacked->data, unpacked->data + stream->unpacked_at, unpacked->size);
	stream->unpacked_at = 0;
	out.dst = HR_OR_NOMEM(hr_buf_reserve(unpacked, out.size));
	result = ZSTD_decompressStream(stream->zstd, &out, &in);
	unpacked->size += out.pos;
	stream->packed_at = in.pos;
	stream->unpacking = in.pos < in.size || out.pos == out.size;
	if (ZSTD_isError(result))
		stop_unpacking(stream,
			       hr_error_new("cannot decompress: %s", ZSTD_getErrorName(result)));
	return NULL;
}

static bool take_unpacked(struct hr_stream *stream, struct hr_raw_record *record)
{
	size_t left = stream->unpacked.size - stream->unpacked_at;
	struct perf_event_header header;
	const char *bytes;

	if (left < HEADER_SIZE)
		return false;
	bytes = stream->unpacked.data + stream->unpacked_at;
	header = header_at(bytes);
	if (!is_header(header)) {
		stop_unpacking(stream, bad_header(header));
		return false;
	}
	if (left < header.size)
		return false;
	*record = (struct hr_raw_record){ .bytes = bytes,
					  .type = header.type,
					  .size = header.size,
					  .offset = stream->packed_offset };
	stream->unpacked_at += header.size;
	return true;
}

/* Skipping the payload moves the window, so the record itself is kept aside. */
static struct hr_error *pass_aux_payload(struct hr_stream *stream, struct hr_raw_record *record)
{
	uint64_t size;

	memcpy(&size, (const char *)record->bytes + HEADER_SIZE, sizeof(size));
	stream->packed.size = 0;
	hr_buf_add(&stream->packed, record->bytes, record->size);
	record->bytes = stream->packed.data;
	record->payload_size = hr_input_skip(stream->input, size);
	if (record->payload_size < size)
		note_cut(stream, record->offset);
	return hr_buf_check(&stream->packed);
}

/* Leaves record->bytes NULL if there was nothing whole to take. */
static struct hr_error *take_plain(struct hr_stream *stream, struct hr_raw_record *record)
{
	struct hr_input *input = stream->input;
	const char *bytes = hr_input_peek(input, HEADER_SIZE);
	struct perf_event_header header = { 0 };
	uint32_t payload_size = 0;

	if (bytes && !is_header(header = header_at(bytes))) {
		pass_damage(stream, bad_header(header));
		return NULL;
	}
	bytes = bytes ? hr_input_peek(input, header.size) : NULL;
	if (bytes && header.type == HR_RECORD_HEADER_TRACING_DATA &&
	    header.size >= HEADER_SIZE + sizeof(payload_size)) {
		memcpy(&payload_size, bytes + HEADER_SIZE, sizeof(payload_size));
		if (payload_size > HR_SECTION_LIMIT || payload_size > input->end - input->offset) {
			pass_damage(stream, hr_error_new("%u bytes of tracing data cannot follow",
							 payload_size));
			return NULL;
		}
		bytes = hr_input_peek(input, header.size + payload_size);
	}
	if (!bytes) {
		note_cut(stream, input->offset);
		return NULL;
	}
	*record = (struct hr_raw_record){ .bytes = bytes,
					  .type = header.type,
					  .size = header.size,
					  .offset = input->offset,
					  .payload_size = payload_size,
					  .payload = payload_size ? bytes + header.size : NULL };
	hr_input_consume(input, header.size + payload_size);
	if (header.type == HR_RECORD_AUXTRACE && header.size >= AUXTRACE_SIZE)
		return pass_aux_payload(stream, record);
	return NULL;
}

struct hr_error *hr_stream_next(struct hr_stream *stream, struct hr_raw_record *record)
{
	struct hr_input *input = stream->input;

	while (!take_unpacked(stream, record)) {
		record->bytes = NULL;
		if (stream->unpacking) {
			HR_TRY(unpack_more(stream));
			continue;
		}
		if (!hr_input_peek(input, 1)) {
			if (stream->unpacked_at < stream->unpacked.size)
				note_cut(stream, stream->packed_offset);
			return input->error ? hr_error_errno(input->error,
							     "cannot read at offset %#" PRIx64,
							     input->offset)
					    : NULL;
		}
		HR_TRY(take_plain(stream, record));
		if (!record->bytes)
			continue;
		if (record->type != HR_RECORD_COMPRESSED && record->type != HR_RECORD_COMPRESSED2)
			break;
		HR_TRY(start_chunk(stream, record));
	}
	return NULL;
}

void hr_stream_deinit(struct hr_stream *stream)
{
	ZSTD_freeDCtx(stream->zstd);
	hr_buf_deinit(&stream->packed);
	hr_buf_deinit(&stream->unpacked);
}
