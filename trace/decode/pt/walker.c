#include "trace/decode/pt/walker.h"

/* Reading packets. */

/* Gives HR_PT_END for what belongs to the next piece. */
static inline void read_packet(struct hr_pt_walker *walker, struct hr_pt_packet *packet)
{
	hr_pt_read(&walker->packets, packet);
	if (HR_UNLIKELY(walker->packets.at > walker->piece->size)) {
		walker->packets.at -= packet->size;
		packet->type = HR_PT_END;
	} else if (hr_pt_clock_feed(&walker->clock, packet, &walker->packets)) {
		walker->untimed = 0;
		/* This would only keep the walk from hurrying. */
		walker->clock.cycles_are_fresh &= walker->setup->trace->options->cycles;
	}
}

static void note_status(struct hr_pt_walker *walker, const struct hr_pt_packet *packet)
{
	if (packet->type == HR_PT_PIP)
		walker->next_in_guest = packet->payload & 1;
	else if (packet->type == HR_PT_MODE_EXEC)
		walker->next_isa = packet->payload & HR_PT_MODE_LONG ? HR_ISA_X86_64
				   : packet->payload & HR_PT_MODE_32 ? HR_ISA_X86_32
								     : HR_ISA_X86_16;
}

bool hr_pt_read_tip(struct hr_pt_walker *walker, struct hr_pt_packet *packet)
{
	for (;;) {
		struct hr_pt_packets ahead = walker->packets;

		hr_pt_read(&ahead, packet);
		if (!hr_pt_is_status(packet) &&
		    (packet->type < HR_PT_TIP || packet->type > HR_PT_TIP_PGD))
			return false;
		read_packet(walker, packet);
		if (!hr_pt_is_status(packet))
			return packet->type != HR_PT_END;
		note_status(walker, packet);
	}
}

uint64_t hr_pt_take_address(struct hr_pt_walker *walker, const struct hr_pt_packet *packet)
{
	if (!packet->count || (!walker->knows_last_ip && !hr_pt_address_is_whole(packet)))
		return 0;
	walker->knows_last_ip = true;
	return walker->last_ip = hr_pt_address(packet, walker->last_ip);
}

static void tell_ratio(struct hr_pt_walker *walker, uint64_t ip)
{
	if (walker->clock.ratio != walker->ratio_told)
		hr_pt_add_event(walker, HR_EVENT_CBR, ip, walker->ratio_told = walker->clock.ratio,
				false);
}

static void begin(struct hr_pt_walker *walker, uint64_t ip)
{
	if (!ip)
		return;
	walker->ip = 0;
	hr_pt_add_transfer(walker, HR_SAMPLE_TRACE_BEGIN, ip);
}

/* Packets that need an address. */

static void bind_to_fup(struct hr_pt_walker *walker, enum hr_flow_event event, uint64_t value)
{
	walker->fup_is_bound = true;
	if (walker->pending_count < HR_PT_PENDING_EVENTS)
		walker->pending[walker->pending_count++] = (struct hr_pt_pending){ value, event };
}

static uint64_t ip_if_known(const struct hr_pt_walker *walker)
{
	return walker->sync >= HR_PT_OFF ? walker->ip : 0;
}

static void take_event(struct hr_pt_walker *walker, enum hr_flow_event event,
		       const struct hr_pt_packet *packet, bool with_fup)
{
	if (with_fup)
		bind_to_fup(walker, event, packet->payload);
	else
		hr_pt_add_event(walker, event, ip_if_known(walker), packet->payload, false);
}

static void take_tsx(struct hr_pt_walker *walker, uint64_t mode, bool in_psb)
{
	uint16_t flags = mode & HR_PT_TSX_ABORT	   ? HR_SAMPLE_BRANCH | HR_SAMPLE_TX_ABORT
			 : mode & HR_PT_TSX_INSIDE ? HR_SAMPLE_IN_TX
						   : 0;

	if (in_psb || walker->sync != HR_PT_ON)
		walker->tx_flags = flags & HR_SAMPLE_IN_TX;
	else
		bind_to_fup(walker, HR_EVENT_TRANSACTION, flags);
}

/* Gives whether a transaction was aborted. */
static bool add_pending_events(struct hr_pt_walker *walker)
{
	bool aborted = false;

	for (unsigned int i = 0; i < walker->pending_count; i++) {
		const struct hr_pt_pending *pending = &walker->pending[i];

		if (pending->event == HR_EVENT_TRANSACTION) {
			walker->tx_flags = pending->value & HR_SAMPLE_IN_TX;
			aborted = pending->value & HR_SAMPLE_TX_ABORT;
		}
		hr_pt_add_event(walker, pending->event, walker->ip, pending->value, true);
	}
	walker->pending_count = 0;
	walker->fup_is_bound = false;
	return aborted;
}

static void take_interrupt(struct hr_pt_walker *walker, bool aborted)
{
	uint16_t flags = HR_SAMPLE_ASYNC;
	struct hr_pt_packet packet;

	if (!hr_pt_read_tip(walker, &packet)) {
		/* An overflow speaks for itself, and the trace may simply end here. */
		if (packet.type != HR_PT_OVF && packet.type > HR_PT_BAD)
			hr_pt_add_gap(walker, HR_GAP_MISMATCH, walker->ip, HR_PT_NEEDS_IP);
		return;
	}

	uint64_t to = hr_pt_take_address(walker, &packet);

	if (packet.type == HR_PT_TIP_PGE) {
		begin(walker, to);
		return;
	}
	if (aborted)
		flags = HR_SAMPLE_TX_ABORT;
	else if (to && walker->in_guest && !walker->next_in_guest)
		flags |= HR_SAMPLE_CALL | HR_SAMPLE_VM_EXIT;
	else if (to)
		flags |= HR_SAMPLE_CALL | HR_SAMPLE_INTERRUPT;
	hr_pt_add_transfer(walker, flags | (packet.type == HR_PT_TIP_PGD ? HR_SAMPLE_TRACE_END : 0),
			   to);
	if (packet.type == HR_PT_TIP_PGD)
		walker->sync = HR_PT_OFF;
}

static bool tip_comes_next(const struct hr_pt_walker *walker)
{
	struct hr_pt_packets ahead = walker->packets;
	struct hr_pt_packet packet;

	do
		hr_pt_read(&ahead, &packet);
	while (hr_pt_is_status(&packet));
	return packet.type == HR_PT_TIP || packet.type == HR_PT_TIP_PGD;
}

static void take_fup(struct hr_pt_walker *walker, uint64_t ip)
{
	bool bound = walker->fup_is_bound;

	if (!ip) {
		walker->fup_is_bound = false;
		walker->pending_count = 0;
		return;
	}
	if (walker->sync == HR_PT_NEEDS_IP) {
		begin(walker, ip);
		bound |= !tip_comes_next(walker);
	} else if (walker->sync == HR_PT_ON && !hr_pt_walk_to(walker, ip)) {
		return;
	}
	walker->ip = ip;

	bool aborted = add_pending_events(walker);

	if (walker->sync == HR_PT_ON && (!bound || aborted))
		take_interrupt(walker, aborted);
}

static void take_overflow(struct hr_pt_walker *walker)
{
	struct hr_pt_packets ahead = walker->packets;
	struct hr_pt_packet packet;

	walker->depth = walker->tx_flags = 0;
	hr_pt_add_gap(walker, HR_GAP_OVERFLOW, ip_if_known(walker), HR_PT_OFF);
	walker->ip = 0;
	do
		hr_pt_read(&ahead, &packet);
	while (hr_pt_is_status(&packet) || packet.type == HR_PT_MODE_TSX);
	/* If tracing is on, a FUP says where, and is no interrupt. */
	if (packet.type == HR_PT_FUP) {
		walker->sync = HR_PT_NEEDS_IP;
		walker->fup_is_bound = true;
	}
}

/* With `packets` just after a PSB: where tracing is, or zero if it is off. */
static uint64_t address_in_psb(struct hr_pt_packets packets)
{
	struct hr_pt_packet packet;
	uint64_t ip = 0;

	do {
		hr_pt_read(&packets, &packet);
		if (packet.type == HR_PT_FUP && packet.count)
			ip = hr_pt_address(&packet, 0);
	} while (hr_pt_is_status(&packet) || packet.type == HR_PT_FUP ||
		 packet.type == HR_PT_MODE_TSX);
	if (packet.type != HR_PT_PSBEND)
		return ip;
	/* Broadwell's erratum BDM70 puts a FUP here even if tracing is only about to start. */
	do
		hr_pt_read(&packets, &packet);
	while (hr_pt_is_status(&packet) || packet.type == HR_PT_MODE_TSX);
	return packet.type == HR_PT_TIP_PGE ? 0 : ip;
}

static void take_psb(struct hr_pt_walker *walker)
{
	const struct hr_pt_piece *piece = walker->piece;
	uint64_t position = piece->position + walker->packets.at - HR_PT_PSB_SIZE;
	uint64_t ip = address_in_psb(walker->packets), stated = 0;
	struct hr_pt_packet packet;

	if (ip && walker->sync == HR_PT_ON)
		hr_pt_walk_to(walker, ip);
	walker->last_ip = walker->depth = walker->doubtful_depth = walker->pending_count = 0;
	walker->fup_is_bound = walker->guess.open = false;
	walker->knows_last_ip = true;
	for (;;) {
		struct hr_pt_packets ahead = walker->packets;

		hr_pt_read(&ahead, &packet);
		if (!hr_pt_is_status(&packet) && packet.type != HR_PT_FUP &&
		    packet.type != HR_PT_MODE_TSX)
			break;
		read_packet(walker, &packet);
		if (packet.type == HR_PT_END)
			break;
		if (packet.type == HR_PT_FUP)
			stated = hr_pt_take_address(walker, &packet);
		else if (packet.type == HR_PT_MODE_TSX)
			take_tsx(walker, packet.payload, true);
		note_status(walker, &packet);
	}
	hr_pt_go_to(walker, ip);
	if (position == piece->position) {
		hr_pt_set_time(walker, walker->clock.time);
		hr_pt_find_thread(walker);
		if (piece->joint == HR_PT_NEW_SNAPSHOT)
			hr_pt_add_step(walker, HR_STEP_BREAK);
		else if (piece->joint == HR_PT_HOLE)
			hr_pt_add_gap(walker, HR_GAP_LOST, 0, walker->sync);
	}
	/* perf gives a stream's first PSB the offset zero, wherever it lies. */
	hr_pt_add_event(walker, HR_EVENT_PSB, stated,
			piece->is_first && position == piece->position
				? 0
				: hr_pt_extents_offset(&piece->stream->extents, position),
			false);
	tell_ratio(walker, stated);
}

static void take_tip_packet(struct hr_pt_walker *walker, const struct hr_pt_packet *packet)
{
	uint64_t ip = hr_pt_take_address(walker, packet);

	if (packet->type == HR_PT_TIP_PGE ||
	    (packet->type == HR_PT_TIP && walker->sync != HR_PT_ON))
		begin(walker, ip);
	else if (walker->sync == HR_PT_ON)
		hr_pt_take_tip(walker, ip, packet->type == HR_PT_TIP_PGD);
	if (packet->type == HR_PT_TIP_PGD)
		walker->sync = HR_PT_OFF;
}

/* With event tracing, a change of the interrupt flag is a mode packet with a FUP of its own. */
static void take_mode(struct hr_pt_walker *walker, const struct hr_pt_packet *packet)
{
	struct hr_pt_packets ahead = walker->packets;
	struct hr_pt_packet next;

	note_status(walker, packet);
	hr_pt_read(&ahead, &next);
	walker->fup_is_bound |= next.type == HR_PT_FUP;
}

static void take_packet(struct hr_pt_walker *walker, const struct hr_pt_packet *packet)
{
	switch (packet->type) {
	case HR_PT_BAD:
		hr_pt_add_gap(walker, HR_GAP_BAD_PACKET, ip_if_known(walker), HR_PT_NEEDS_PSB);
		break;
	case HR_PT_TNT:
		if (walker->sync == HR_PT_OFF && packet->count)
			hr_pt_add_gap(walker, HR_GAP_MISMATCH, walker->ip, HR_PT_NEEDS_IP);
		break;
	case HR_PT_TIP ... HR_PT_TIP_PGD:
		take_tip_packet(walker, packet);
		break;
	case HR_PT_FUP:
		take_fup(walker, hr_pt_take_address(walker, packet));
		break;
	case HR_PT_CBR:
		tell_ratio(walker, ip_if_known(walker));
		break;
	case HR_PT_PSB:
		take_psb(walker);
		break;
	case HR_PT_MODE_EXEC:
		take_mode(walker, packet);
		break;
	case HR_PT_MODE_TSX:
		take_tsx(walker, packet->payload, false);
		break;
	case HR_PT_PIP:
		note_status(walker, packet);
		break;
	case HR_PT_OVF:
		take_overflow(walker);
		break;
	case HR_PT_STOP:
		walker->sync = HR_PT_OFF;
		walker->tx_flags = 0;
		break;
	case HR_PT_PTWRITE:
		take_event(walker, HR_EVENT_PTWRITE, packet, packet->with_fup);
		break;
	case HR_PT_EXSTOP:
		take_event(walker, HR_EVENT_EXSTOP, packet, packet->with_fup);
		break;
	case HR_PT_MWAIT:
		take_event(walker, HR_EVENT_MWAIT, packet, true);
		break;
	case HR_PT_PWRE:
		take_event(walker, HR_EVENT_PWRE, packet, walker->fup_is_bound);
		break;
	case HR_PT_PWRX:
		take_event(walker, HR_EVENT_PWRX, packet, false);
		break;
	case HR_PT_BEP:
	case HR_PT_CFE:
		walker->fup_is_bound |= packet->with_fup;
		break;
	}
}

/* The next piece starts where its PSB says, so this one must get there. */
static void finish(struct hr_pt_walker *walker)
{
	struct hr_pt_packets ahead = walker->packets;
	struct hr_pt_packet packet;

	if (walker->sync != HR_PT_ON)
		return;
	ahead.at = walker->piece->size;
	hr_pt_read(&ahead, &packet);

	uint64_t ip = packet.type == HR_PT_PSB ? address_in_psb(ahead) : 0;

	if (ip)
		hr_pt_walk_to(walker, ip);
}

static struct hr_error *start(struct hr_pt_piece *piece)
{
	struct hr_pt_walker *walker = piece->walker = HR_OR_NOMEM(malloc(sizeof(*walker)));

	*walker = (struct hr_pt_walker){
		.piece = piece,
		.setup = piece->stream->setup,
		.clock = piece->clock,
		.cycles_told = piece->clock.cycles,
		.now_ns = HR_TIME_LATEST,
		.pid = -1,
		.next_switch_time = UINT64_MAX,
		.packets = { .data = piece->bytes, .size = piece->available },
	};
	return NULL;
}

struct hr_error *hr_pt_walk(struct hr_pt_piece *piece, struct hr_code_cache *code,
			    struct hr_flow *flow, bool *more)
{
	if (!piece->walker)
		HR_TRY(start(piece));

	struct hr_pt_walker *walker = piece->walker;
	struct hr_pt_packet packet;

	walker->code = code;
	walker->slot_guess = code->slots->next;
	walker->flow = flow;
	walker->guess.open = false;
	while (!(*more = hr_flow_is_full(flow))) {
		if (HR_UNLIKELY(walker->sync == HR_PT_NEEDS_PSB)) {
			size_t psb = hr_pt_find_psb(piece->bytes, piece->size, walker->packets.at);

			if (!walker->packets.at && psb == piece->size)
				hr_pt_add_gap(walker, HR_GAP_BAD_PACKET, 0, HR_PT_NEEDS_PSB);
			walker->packets.at = psb;
		}
		read_packet(walker, &packet);
		if (HR_LIKELY(packet.type == HR_PT_TNT && walker->sync == HR_PT_ON)) {
			struct hr_pt_bits bits = { packet.payload, packet.count };

			hr_pt_take_tnt(walker, hr_pt_join_short_tnts(walker, bits));
		} else if (packet.type != HR_PT_END) {
			take_packet(walker, &packet);
		} else {
			finish(walker);
			break;
		}
	}
	return NULL;
}
