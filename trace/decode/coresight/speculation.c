#include "trace/decode/coresight/speculation.h"

static void subtract(uint32_t *count, uint32_t amount)
{
	*count -= HR_MIN(*count, amount);
}

static void add_atoms(struct hr_etm_speculation *speculation, const ocsd_etmv4_i_pkt *packet)
{
	speculation->depth += packet->atom.num;
	speculation->atoms += packet->atom.num;
}

static void reverse(struct hr_etm_speculation *speculation, ocsd_etmv4_i_pkt *packet)
{
	add_atoms(speculation, packet);
	subtract(&speculation->depth, packet->cancel_elements);
	subtract(&speculation->atoms, packet->cancel_elements);
	if (packet->type == ETM4_PKT_I_CANCEL_F1 || (speculation->atoms && speculation->limit))
		return;
	/* A monitor cannot drop a packet, but it sees it before the decoder does. */
	packet->type = ETM4_PKT_I_BAD_SEQUENCE;
	speculation->has_refused = true;
	speculation->depth = 0;
}

static void watch(const void *context, ocsd_datapath_op_t operation,
		  ocsd_trc_index_t index HR_UNUSED, const void *seen, uint32_t size HR_UNUSED,
		  const uint8_t *bytes HR_UNUSED)
{
	struct hr_etm_speculation *speculation = (struct hr_etm_speculation *)context;
	ocsd_etmv4_i_pkt *packet = (ocsd_etmv4_i_pkt *)seen;

	switch (operation == OCSD_OP_DATA ? (int)packet->type : ETM4_PKT_I_ASYNC) {
	case ETM4_PKT_I_ATOM_F6 ... ETM4_PKT_I_ATOM_F3:
		add_atoms(speculation, packet);
		break;
	case ETM4_PKT_I_CANCEL_F1 ... ETM4_PKT_I_CANCEL_F3:
		reverse(speculation, packet);
		break;
	case ETM4_PKT_I_COMMIT:
		subtract(&speculation->depth, packet->commit_elements);
		break;
	case ETM4_PKT_I_ADDR_MATCH ... ETM4_PKT_I_ADDR_L_64IS1:
		break;
	case ETM4_PKT_I_CCNT_F2 ... ETM4_PKT_I_CCNT_F3:
		subtract(&speculation->depth, packet->commit_elements);
		/* fall through */
	case ETM4_PKT_I_TIMESTAMP:
	case ETM4_PKT_I_CTXT ... ETM4_PKT_I_ADDR_CTXT_L_64IS1:
		speculation->atoms = 0;
		break;
	default:
		speculation->depth = 0;
	}
	speculation->depth = HR_MIN(speculation->depth, speculation->limit);
	speculation->atoms = HR_MIN(speculation->atoms, speculation->depth);
}

struct hr_error *hr_etm_speculation_attach(struct hr_etm_speculation *speculation,
					   const struct hr_etm_source *source,
					   dcd_tree_handle_t tree, uint8_t channel)
{
	*speculation = (struct hr_etm_speculation){ .limit = source->idr8 };
	if (ocsd_dt_attach_packet_callback(tree, channel, OCSD_C_API_CB_PKT_MON, watch,
					   speculation))
		return hr_error_new("OpenCSD cannot show the packets of CPU %d", source->cpu);
	return NULL;
}
