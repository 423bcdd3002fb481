#include "trace/decode/coresight/decoder.h"

#include "trace/decode/coresight/frames.h"
#include "trace/decode/coresight/walker.h"

enum {
	READ_SIZE = 1024 * HR_ETM_FRAME_SIZE,
	/* A byte can stand for 24 branches, so the flow's limit is checked this often. */
	FEED_SIZE = 8 * HR_ETM_FRAME_SIZE,
};

struct decoder {
	const struct hr_etm_stream *stream;
	size_t next_part;
	const struct hr_etm_part *part; /* NULL between two */
	uint64_t done;			/* of its fragment's bytes */
	uint8_t id;
	uint8_t bytes[READ_SIZE];

	dcd_tree_handle_t tree;		    /* NULL from a crash to the next sync point */
	ocsd_trc_index_t index;		    /* how many bytes it was given */
	struct hr_error *error;		    /* from making one */
	const struct hr_etm_source *source; /* the tree's */
	bool in_sync;
	bool has_skipped; /* something else than padding, while out of sync */
	size_t zeros;	  /* in a row, at the end of what was fed */
	struct hr_etm_walker walker;
};

struct hr_error *hr_etm_cut(void *context, void **piece)
{
	struct hr_etm_stream *stream = context;

	*piece = NULL;
	if (stream->is_cut)
		return NULL;
	stream->is_cut = true;

	struct decoder *decoder = *piece = HR_OR_NOMEM(calloc(1, sizeof(*decoder)));

	decoder->stream = stream;
	decoder->walker.trace = stream->trace;
	decoder->walker.pid = decoder->walker.tid = -1;
	return NULL;
}

void hr_etm_free_piece(void *piece)
{
	struct decoder *decoder = piece;

	hr_etm_tree_destroy(&decoder->tree);
	free(decoder);
}

static struct hr_error *make_tree(struct decoder *decoder)
{
	HR_CLEANUP(hr_etm_tree_destroy) dcd_tree_handle_t tree = NULL;
	uint8_t channel;

	HR_TRY(hr_etm_tree_create(false, &tree));
	HR_TRY(hr_etm_tree_add(tree, decoder->source, OCSD_CREATE_FLG_FULL_DECODER, &channel));
	HR_TRY(hr_etm_guard_attach(&decoder->walker.guard, decoder->source, tree, channel));
	HR_TRY(hr_etm_walker_attach(&decoder->walker, tree));
	decoder->tree = HR_TAKE(tree);
	decoder->index = 0;
	return NULL;
}

/* Bytes go to OpenCSD only from a sync point on, so that it is known what was skipped. */
static void process(struct decoder *decoder, const uint8_t *bytes, size_t size, size_t *used)
{
	ocsd_trc_index_t start = decoder->index;
	uint32_t count;

	decoder->index += size;
	if (hr_etm_tree_feed(&decoder->tree, start, bytes, size, &count)) {
		*used = count;
		hr_etm_walker_note_refusal(&decoder->walker);
		return;
	}
	if (!decoder->tree && decoder->walker.guard.end - start <= size)
		count = decoder->walker.guard.end - start;
	hr_etm_walker_gap(&decoder->walker, HR_GAP_BAD_PACKET);
	hr_etm_tree_operate(&decoder->tree, OCSD_OP_RESET);
	decoder->in_sync = false;
	/* A bad packet may have swallowed the start of the next sync point. */
	*used = HR_MIN(count ?: 1, size);
	for (decoder->zeros = 0; decoder->zeros < *used && !bytes[*used - 1 - decoder->zeros];)
		decoder->zeros++;
}

static size_t seek_sync(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0, ignored; i < size; i++) {
		if (bytes[i] == 0x80 && decoder->zeros >= HR_ETM_SYNC_SIZE - 1) {
			if (!decoder->tree && !decoder->error)
				decoder->error = make_tree(decoder);
			decoder->in_sync = true;
			decoder->has_skipped = false;
			process(decoder, (const uint8_t *)HR_ETM_SYNC, HR_ETM_SYNC_SIZE, &ignored);
			decoder->zeros = 0;
			return i + 1;
		}
		decoder->zeros = bytes[i] ? 0 : decoder->zeros + 1;
		decoder->has_skipped |= bytes[i];
	}
	return size;
}

static void feed(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
	for (size_t used; size; bytes += used, size -= used) {
		if (decoder->in_sync)
			process(decoder, bytes, size, &used);
		else
			used = seek_sync(decoder, bytes, size);
	}
}

static void restart(struct decoder *decoder)
{
	if (decoder->in_sync) {
		hr_etm_tree_operate(&decoder->tree, OCSD_OP_EOT);
		hr_etm_tree_operate(&decoder->tree, OCSD_OP_RESET);
		if (!decoder->tree)
			hr_etm_walker_gap(&decoder->walker, HR_GAP_BAD_PACKET);
	}
	decoder->in_sync = decoder->has_skipped = false;
	decoder->zeros = 0;
}

static void feed_frames(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
	uint8_t own[FEED_SIZE];
	size_t count = 0;

	for (size_t at = 0; at + HR_ETM_FRAME_SIZE <= size; at += HR_ETM_FRAME_SIZE) {
		struct hr_etm_frame frame;

		if (hr_etm_frame_is_barrier(bytes + at)) {
			feed(decoder, own, count);
			count = decoder->id = 0;
			restart(decoder);
			hr_etm_walker_gap(&decoder->walker, HR_GAP_LOST);
			continue;
		}
		hr_etm_frame_unpack(bytes + at, &decoder->id, &frame);
		for (size_t i = 0; i < frame.count; i++)
			if (frame.ids[i] == decoder->source->id)
				own[count++] = frame.bytes[i];
	}
	feed(decoder, own, count);
}

static struct hr_error *start_part(struct decoder *decoder)
{
	const struct hr_etm_part *part = &decoder->stream->parts.items[decoder->next_part++];

	if (part->source != decoder->source) {
		hr_etm_tree_destroy(&decoder->tree);
		decoder->tree = NULL;
		decoder->in_sync = false;
		decoder->source = part->source;
		HR_TRY(make_tree(decoder));
	}
	decoder->part = part;
	decoder->done = part->is_garbage ? part->fragment->size : 0;
	decoder->id = part->first_id;
	hr_etm_walker_start_part(&decoder->walker, part);
	return NULL;
}

static void end_part(struct decoder *decoder)
{
	const struct hr_etm_part *part = HR_TAKE(decoder->part);
	bool is_garbage = part->is_garbage || decoder->has_skipped;

	if (decoder->next_part < decoder->stream->parts.count && part[1].fragment->continues)
		return;
	restart(decoder);
	if (is_garbage)
		hr_etm_walker_gap(&decoder->walker, HR_GAP_BAD_PACKET);
	if (part->fragment->truncated)
		hr_etm_walker_gap(&decoder->walker, HR_GAP_LOST);
}

static struct hr_error *advance(struct decoder *decoder)
{
	const struct hr_etm_fragment *fragment = decoder->part->fragment;
	uint64_t left = fragment->size - decoder->done;
	size_t at = decoder->done % READ_SIZE, size = HR_MIN(left, (uint64_t)FEED_SIZE);

	if (!left) {
		end_part(decoder);
		return NULL;
	}
	if (!at)
		HR_TRY(hr_reader_read_at(decoder->stream->trace->aux->reader,
					 fragment->file_offset + decoder->done, decoder->bytes,
					 HR_MIN(left, (uint64_t)READ_SIZE)));
	(fragment->raw ? feed : feed_frames)(decoder, decoder->bytes + at, size);
	decoder->done += size;
	return HR_TAKE(decoder->error);
}

struct hr_error *hr_etm_decode(void *piece, struct hr_code_cache *code, struct hr_flow *flow,
			       bool *more)
{
	HR_CLEANUP(hr_watchdog_stop) struct hr_watchdog watchdog = { 0 };
	struct decoder *decoder = piece;

	HR_TRY(hr_watchdog_start(&watchdog));
	decoder->walker.code = code;
	decoder->walker.flow = flow;
	decoder->walker.first_untimed = flow->count;
	while ((*more = decoder->part || decoder->next_part < decoder->stream->parts.count)) {
		HR_TRY(decoder->part ? advance(decoder) : start_part(decoder));
		if (hr_flow_is_full(flow))
			return NULL;
	}
	hr_etm_walker_finish(&decoder->walker);
	return NULL;
}
