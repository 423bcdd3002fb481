/*
 * Sorts records by time in bounded memory: what does not fit goes to a scratch file as sorted runs,
 * which are merged on the way out. Records of equal time keep their order.
 */
#pragma once

#include "base/error.h"

struct hr_order;

/* `bytes` is aligned to 8. */
typedef struct hr_error *hr_order_visitor(void *context, const void *bytes, size_t size,
					  uint64_t offset);

HR_MUST_USE struct hr_error *hr_order_create(size_t memory_limit, hr_order_visitor *visit,
					     void *context, struct hr_order **order);
void hr_order_destroy(struct hr_order *order);
HR_DEFINE_CLEANUP(struct hr_order, hr_order_destroy)

HR_MUST_USE struct hr_error *hr_order_add(struct hr_order *order, uint64_t time, const void *bytes,
					  uint16_t size, uint64_t offset);
/* For a record of which only a stub was added. Its size decides how long others are held back. */
void hr_order_count_rest(struct hr_order *order, size_t size);
/*
 * The recorder has emptied every ring once more, so nothing should now arrive that is older than
 * the newest record of the round before. A stalled CPU can break that rule: what is complete is
 * therefore visited only some way further on, or when the caller catches up.
 */
HR_MUST_USE struct hr_error *hr_order_end_round(struct hr_order *order);
HR_MUST_USE struct hr_error *hr_order_catch_up(struct hr_order *order);
HR_MUST_USE struct hr_error *hr_order_finish(struct hr_order *order);

/* How many bytes of records are waiting. */
uint64_t hr_order_waiting(const struct hr_order *order);
/* How often a record was visited after a newer one. */
uint64_t hr_order_late(const struct hr_order *order);
