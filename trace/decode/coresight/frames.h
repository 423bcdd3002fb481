/* The 16-byte frames in which a CoreSight formatter interleaves the bytes of several sources. */
#pragma once

#include <string.h>

#include "base/util.h"

enum {
	HR_ETM_FRAME_SIZE = 16
};

/* A frame's data bytes, each with its source. */
struct hr_etm_frame {
	size_t count;
	uint8_t bytes[HR_ETM_FRAME_SIZE];
	uint8_t ids[HR_ETM_FRAME_SIZE];
};

/* The kernel writes this frame where it has lost trace. */
static inline bool hr_etm_frame_is_barrier(const uint8_t *frame)
{
	return !memcmp(frame, "\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f",
		       HR_ETM_FRAME_SIZE);
}

/*
 * `*id` is the source in force, which lasts from frame to frame; it starts as 0, which is padding.
 * An even byte either names a source or holds data, whose low bit is in the frame's last byte.
 */
static inline void hr_etm_frame_unpack(const uint8_t *frame, uint8_t *id, struct hr_etm_frame *out)
{
	size_t count = 0;

	for (size_t i = 0; i < HR_ETM_FRAME_SIZE; i += 2) {
		uint8_t flag = frame[HR_ETM_FRAME_SIZE - 1] >> i / 2 & 1, before = *id;

		if (frame[i] & 1) {
			*id = frame[i] >> 1;
		} else {
			out->ids[count] = *id;
			out->bytes[count++] = frame[i] | flag;
		}
		/* After a name, the flag says that the next byte is still the old source's. */
		if (i + 2 < HR_ETM_FRAME_SIZE) {
			out->ids[count] = flag ? before : *id;
			out->bytes[count++] = frame[i + 1];
		}
	}
	out->count = count;
}
