#include "trace/decode/coresight/guard.h"

enum {
	/* Far more than a core has in flight. OpenCSD counts down any number one by one. */
	MAX_DEPTH = 1 << 16
};

static void subtract(uint32_t *count, uint32_t amount)
{
	*count -= HR_MIN(*count, amount);
}

static void bound(struct hr_etm_guard *guard)
{
	guard->depth = HR_MIN(guard->depth, guard->limit);
	guard->atoms = HR_MIN(guard->atoms, guard->depth);
}

static void resolve(struct hr_etm_guard *guard, uint32_t count)
{
	guard->has_lost_count |= count > guard->depth;
	subtract(&guard->depth, count);
}

static void add_atoms(struct hr_etm_guard *guard, const ocsd_etmv4_i_pkt *packet)
{
	guard->depth += packet->atom.num;
	guard->atoms += packet->atom.num;
}

/* A monitor cannot drop a packet, but it sees it before the decoder does. */
static void refuse(struct hr_etm_guard *guard, ocsd_etmv4_i_pkt *packet)
{
	packet->type = ETM4_PKT_I_BAD_SEQUENCE;
	guard->has_refused = true;
	guard->depth = 0;
}

static void reverse(struct hr_etm_guard *guard, ocsd_etmv4_i_pkt *packet)
{
	add_atoms(guard, packet);
	bound(guard);
	/* All but one kind also flip the branch that is newest after the cancelled ones. */
	bool flips = packet->type != ETM4_PKT_I_CANCEL_F1;

	if (!guard->limit || packet->cancel_elements > MAX_DEPTH ||
	    (flips && (guard->has_lost_count || guard->atoms <= packet->cancel_elements)))
		refuse(guard, packet);
	subtract(&guard->depth, packet->cancel_elements);
	subtract(&guard->atoms, packet->cancel_elements);
}

static bool is_address(int type)
{
	return (type >= ETM4_PKT_I_ADDR_CTXT_L_32IS0 && type <= ETM4_PKT_I_ADDR_CTXT_L_64IS1) ||
	       (type >= ETM4_PKT_I_ADDR_MATCH && type <= ETM4_PKT_I_ADDR_L_64IS1);
}

static void follow_exception(struct hr_etm_guard *guard, ocsd_etmv4_i_pkt *packet)
{
	if (packet->type == ETM4_PKT_I_CTXT)
		return;
	if (guard->needs_address && !is_address(packet->type))
		refuse(guard, packet);
	guard->needs_address = packet->type == ETM4_PKT_I_EXCEPT;
}

static void watch(const void *context, ocsd_datapath_op_t operation, ocsd_trc_index_t index,
		  const void *seen, uint32_t size, const uint8_t *bytes HR_UNUSED)
{
	struct hr_etm_guard *guard = (struct hr_etm_guard *)context;
	ocsd_etmv4_i_pkt *packet = (ocsd_etmv4_i_pkt *)seen;

	if (operation != OCSD_OP_DATA) {
		guard->depth = guard->atoms = 0;
		guard->needs_address = false;
		return;
	}
	guard->end = index + size;
	follow_exception(guard, packet);
	switch ((int)packet->type) {
	case ETM4_PKT_I_ATOM_F6 ... ETM4_PKT_I_ATOM_F3:
		add_atoms(guard, packet);
		break;
	case ETM4_PKT_I_CANCEL_F1 ... ETM4_PKT_I_CANCEL_F3:
		reverse(guard, packet);
		break;
	case ETM4_PKT_I_Q:
		refuse(guard, packet);
		break;
	case ETM4_PKT_I_COMMIT:
		resolve(guard, packet->commit_elements);
		break;
	case ETM4_PKT_I_ADDR_MATCH ... ETM4_PKT_I_ADDR_L_64IS1:
		break;
	case ETM4_PKT_I_CCNT_F2 ... ETM4_PKT_I_CCNT_F3:
		resolve(guard, packet->commit_elements);
		/* fall through */
	case ETM4_PKT_I_TIMESTAMP:
	case ETM4_PKT_I_CTXT ... ETM4_PKT_I_ADDR_CTXT_L_64IS1:
		guard->atoms = 0;
		break;
	case ETM4_PKT_I_TRACE_INFO:
		guard->has_lost_count = packet->curr_spec_depth;
		if (packet->curr_spec_depth > MAX_DEPTH)
			refuse(guard, packet);
		/* fall through */
	default:
		guard->depth = 0;
	}
	bound(guard);
}

struct hr_error *hr_etm_guard_attach(struct hr_etm_guard *guard, const struct hr_etm_source *source,
				     dcd_tree_handle_t tree, uint8_t channel)
{
	*guard = (struct hr_etm_guard){ .limit = source->idr8 };
	if (ocsd_dt_attach_packet_callback(tree, channel, OCSD_C_API_CB_PKT_MON, watch, guard))
		return hr_error_new("OpenCSD cannot show the packets of CPU %d", source->cpu);
	return NULL;
}
