/* OpenCSD's trees of decoders, set up for a recording's trace units. */
#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include "base/contain.h"
#include "trace/decode/coresight/sources.h"

/* A tree for formatted trace or for one source's bytes. Unlike OpenCSD's own, these are locked. */
HR_MUST_USE struct hr_error *hr_etm_tree_create(bool formatted, dcd_tree_handle_t *tree);
void hr_etm_tree_destroy(const dcd_tree_handle_t *tree);
/* `kind` is an OCSD_CREATE_FLG. The error's code is EINVAL for registers that OpenCSD refuses. */
HR_MUST_USE struct hr_error *hr_etm_tree_add(dcd_tree_handle_t tree,
					     const struct hr_etm_source *source, int kind,
					     uint8_t *channel);

/*
 * Passes bytes, or an operation that takes none, and returns whether decoding can go on. If OpenCSD
 * crashes or hangs, the tree is abandoned and `*tree` becomes NULL. A watchdog must be running.
 */
bool hr_etm_tree_feed(dcd_tree_handle_t *tree, ocsd_trc_index_t index, const uint8_t *bytes,
		      uint32_t size, uint32_t *used);
bool hr_etm_tree_operate(dcd_tree_handle_t *tree, ocsd_datapath_op_t operation);
