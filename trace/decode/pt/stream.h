/* One ring's Intel PT, cut at PSB packets into pieces that can be decoded at the same time. */
#pragma once

#include "trace/decode/format.h"
#include "trace/decode/pt/clock.h"
#include "trace/decode/pt/extents.h"

/* How a recording was made, and what is wanted of it. */
struct hr_pt_setup {
	const struct hr_trace *trace;
	struct hr_pt_rates rates;
	bool compresses_returns;
	bool follows_code; /* false with branch=0, which leaves only PTWRITE and power events */
	bool snapshots;
	bool carries_clock;    /* cycle counts run on across a PSB */
	uint64_t switch_ip;    /* __switch_to, if announced switches wait for it; else zero */
	uint16_t wanted_flags; /* branches with none of these need no step */
	bool wants_runs, wants_returns;
};

struct hr_pt_stream {
	const struct hr_pt_setup *setup;
	const struct hr_aux_ring *ring;
	const struct hr_aux_switches *switches;
	struct hr_pt_extents extents;

	size_t extent; /* the next to be read */
	uint64_t extent_done;
	struct hr_buf window; /* bytes that were read; those from `head` on are in no piece yet */
	size_t head;
	uint64_t position;	/* of `head`, in the stream */
	enum hr_pt_joint joint; /* of the next piece */
	struct hr_pt_clock clock;
};

struct hr_pt_piece {
	const struct hr_pt_stream *stream;
	enum hr_pt_joint joint;
	struct hr_pt_clock clock; /* at its start */
	uint64_t position;
	size_t size;	  /* of its own bytes, which start with a PSB unless they hold none */
	size_t available; /* with some of the next piece's, to look ahead in */
	bool is_first;
	struct hr_pt_walker *walker;
	uint8_t bytes[];
};

/* Gives a piece for free(), or NULL at the end. */
HR_MUST_USE struct hr_error *hr_pt_stream_cut(struct hr_pt_stream *stream,
					      struct hr_pt_piece **piece);
void hr_pt_stream_deinit(struct hr_pt_stream *stream);
