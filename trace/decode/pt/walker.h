/* Follows the code through one piece of Intel PT, packet by packet. */
#pragma once

#include "trace/decode/pt/stream.h"

enum {
	HR_PT_RETURN_STACK = 64, /* as deep as the hardware's */
	HR_PT_PENDING_EVENTS = 4,
};

enum hr_pt_sync {
	HR_PT_NEEDS_PSB,
	HR_PT_NEEDS_IP, /* after a gap */
	HR_PT_OFF,	/* in step with the trace, which is not tracing now */
	HR_PT_ON,
};

struct hr_pt_walker {
	const struct hr_pt_piece *piece;
	const struct hr_pt_setup *setup;
	struct hr_code_cache *code;
	struct hr_flow *flow;
	struct hr_pt_packets packets;
	struct hr_pt_clock clock;

	enum hr_pt_sync sync;
	uint64_t ip;
	struct hr_code_slot *slot; /* of the block last looked up */
	uint16_t *slot_guess;	   /* at the slot for `ip` */
	uint64_t last_ip;	   /* what addresses are compressed against */
	bool knows_last_ip;
	enum hr_isa isa, next_isa; /* a mode packet takes effect at the next address */
	bool in_guest, next_in_guest;
	uint16_t tx_flags;
	uint16_t last_flags; /* of the last instruction, which perf shows for an event after it */

	/* Entries up to `doubtful_depth` were pushed before a gap, and may have been popped in it.
	 */
	uint64_t returns[HR_PT_RETURN_STACK];
	uint16_t callers[HR_PT_RETURN_STACK]; /* their slots */
	unsigned int top, depth, doubtful_depth;
	/* The steps since one of those was used, which a mismatch takes back. */
	struct hr_pt_guess {
		bool open;
		size_t steps;
		uint64_t instructions, ip;
	} guess;

	/* What the next FUP gives the address of. */
	bool fup_is_bound;
	struct hr_pt_pending {
		uint64_t value;
		enum hr_flow_event event;
	} pending[HR_PT_PENDING_EVENTS];
	unsigned int pending_count;

	/* The time of steps. It follows the clock at each branch that takes a packet. */
	uint64_t now, now_ns;
	uint64_t told;	  /* the last step's time */
	uint64_t untimed; /* instructions since the clock last spoke */
	bool estimated;
	uint64_t cycles_told;
	uint8_t ratio_told;

	int32_t pid;
	size_t next_switch;
	uint64_t next_switch_time;
	bool switch_announced; /* the one before `next_switch`, which is yet to happen */
};

/* As hr_trace_format.decode. */
HR_MUST_USE struct hr_error *hr_pt_walk(struct hr_pt_piece *piece, struct hr_code_cache *code,
					struct hr_flow *flow, bool *more);

/* Branches that were taken or not. Of the `count` lowest, the highest comes first. */
struct hr_pt_bits {
	uint64_t value;
	unsigned int count;
};

/* Each is only six branches, which is too few to get the walk up to speed. */
static inline struct hr_pt_bits hr_pt_join_short_tnts(struct hr_pt_walker *walker,
						      struct hr_pt_bits bits)
{
	const uint8_t *data = walker->packets.data;
	size_t at = walker->packets.at, end = walker->packets.item_size ? 0 : walker->piece->size;

	for (; bits.count <= 64 - 7 && at < end && !(data[at] & 1) && data[at] > 2; at++) {
		struct hr_pt_packet next = hr_pt_short_tnt(data[at]);

		bits.value = bits.value << next.count | next.payload;
		bits.count += next.count;
	}
	walker->packets.at = at;
	return bits;
}

/* walker.c: the packets. */

/* Reads up to the TIP that must come next, or leaves whatever else comes unread. */
bool hr_pt_read_tip(struct hr_pt_walker *walker, struct hr_pt_packet *packet);
/* Zero if the packet has no address, or only part of one that is not known. */
uint64_t hr_pt_take_address(struct hr_pt_walker *walker, const struct hr_pt_packet *packet);

/* path.c: the code that they stand for. */

void hr_pt_go_to(struct hr_pt_walker *walker, uint64_t ip);
void hr_pt_add_event(struct hr_pt_walker *walker, enum hr_flow_event event, uint64_t ip,
		     uint64_t value, bool exact_ip);
/* A branch that no instruction makes. */
void hr_pt_add_transfer(struct hr_pt_walker *walker, uint16_t flags, uint64_t to);
void hr_pt_add_gap(struct hr_pt_walker *walker, enum hr_gap gap, uint64_t ip, enum hr_pt_sync sync);
/* Walks up to the instruction at `target`. Gives false after a gap. */
bool hr_pt_walk_to(struct hr_pt_walker *walker, uint64_t target);
void hr_pt_take_tnt(struct hr_pt_walker *walker, struct hr_pt_bits bits);
/* An address filter can end tracing at any kind of branch, and then the packet has its target. */
void hr_pt_take_tip(struct hr_pt_walker *walker, uint64_t to, bool ends);

/* context.c: the time and the thread that steps belong to. */

void hr_pt_set_time(struct hr_pt_walker *walker, uint64_t ticks);
/* Takes the clock's time, and adds a guess at how long the instructions since then have taken. */
void hr_pt_estimate_time(struct hr_pt_walker *walker);
/* At the piece's first PSB. */
void hr_pt_find_thread(struct hr_pt_walker *walker);
/* The kernel has reached __switch_to. */
void hr_pt_switch_stacks(struct hr_pt_walker *walker);
/* If code is mapped at `ip` before the clock next speaks, moves the time on to then. */
bool hr_pt_wait_for_code(struct hr_pt_walker *walker);

/* A step at the present time, for the caller to fill in. */
static inline struct hr_step *hr_pt_add_step(struct hr_pt_walker *walker, enum hr_step_kind kind)
{
	struct hr_step *step = hr_flow_add(walker->flow);

	*step = (struct hr_step){ .time = walker->now,
				  .kind = kind,
				  .estimated = walker->estimated };
	walker->estimated = false;
	walker->told = walker->now;
	return step;
}
