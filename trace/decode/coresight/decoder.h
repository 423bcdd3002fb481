/* Feeds one stream's bytes to OpenCSD, and starts again at the next sync point after bad ones. */
#pragma once

#include "trace/decode/coresight/layout.h"

/* The operations of hr_trace_format; a stream is an hr_etm_stream, and is one piece. */
HR_MUST_USE struct hr_error *hr_etm_cut(void *stream, void **piece);
HR_MUST_USE struct hr_error *hr_etm_decode(void *piece, struct hr_code_cache *code,
					   struct hr_flow *flow, bool *more);
void hr_etm_free_piece(void *piece);
