#include "trace/decode/coresight/tree.h"

#include <errno.h>
#include <pthread.h>

/* OpenCSD keeps its trees, and the names of their parts, in global lists. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

struct hr_error *hr_etm_tree_create(bool formatted, dcd_tree_handle_t *tree)
{
	static bool silenced;

	pthread_mutex_lock(&library_lock);
	/* Its error log is global too, and not safe in threads. */
	if (!silenced) {
		ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 1);
		ocsd_def_errlog_config_output(C_API_MSGLOGOUT_FLG_NONE, NULL);
	}
	silenced = true;
	*tree = ocsd_create_dcd_tree(formatted ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE,
				     OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
	pthread_mutex_unlock(&library_lock);
	return *tree ? NULL : hr_error_nomem();
}

void hr_etm_tree_destroy(const dcd_tree_handle_t *tree)
{
	pthread_mutex_lock(&library_lock);
	if (*tree)
		ocsd_destroy_dcd_tree(*tree);
	pthread_mutex_unlock(&library_lock);
}

struct hr_error *hr_etm_tree_add(dcd_tree_handle_t tree, const struct hr_etm_source *source,
				 int kind, uint8_t *channel)
{
	/*
	 * OpenCSD has one decoder for both, in which ETE is version 5. Asked for as ETE, it would
	 * take no packet monitor through the C API.
	 */
	uint32_t ete_version = (source->devarch >> 12 & 0xf) << 8 | (source->devarch >> 16 & 0xf)
									    << 4;
	ocsd_etmv4_cfg config = {
		.reg_configr = source->configr,
		.reg_traceidr = source->id,
		.reg_idr0 = source->idr0,
		.reg_idr1 = source->is_ete ? (source->idr1 & ~0xff0u) | ete_version : source->idr1,
		.reg_idr2 = source->idr2,
		.reg_idr8 = source->idr8,
		/* From ETMv4.4 on, the core has the branches that authenticate pointers. */
		.arch_ver = source->is_ete || (source->idr1 >> 4 & 0xf) >= 4 ? ARCH_AA64 : ARCH_V8,
		.core_prof = profile_CortexA,
	};
	char reason[256];

	pthread_mutex_lock(&library_lock);

	ocsd_err_t result =
		ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, kind, &config, channel);

	pthread_mutex_unlock(&library_lock);
	if (result == OCSD_OK)
		return NULL;
	ocsd_err_str(result, reason, sizeof(reason));
	return hr_error_code(EINVAL, "OpenCSD cannot decode the trace unit of CPU %d: %s",
			     source->cpu, reason);
}

struct request {
	dcd_tree_handle_t tree;
	ocsd_datapath_op_t operation;
	ocsd_trc_index_t index;
	const uint8_t *bytes;
	uint32_t size, used;
	ocsd_datapath_resp_t response;
};

static void run_request(void *context)
{
	struct request *request = context;

	request->response = ocsd_dt_process_data(request->tree, request->operation, request->index,
						 request->size, request->bytes, &request->used);
}

static bool submit(dcd_tree_handle_t *tree, struct request *request)
{
	request->tree = *tree;
	if (*tree && hr_contain_call(run_request, request))
		return OCSD_DATA_RESP_IS_CONT(request->response);
	/* Its memory is lost: to free half-changed lists could spoil the heap. */
	*tree = NULL;
	return false;
}

bool hr_etm_tree_feed(dcd_tree_handle_t *tree, ocsd_trc_index_t index, const uint8_t *bytes,
		      uint32_t size, uint32_t *used)
{
	struct request request = {
		.operation = OCSD_OP_DATA, .index = index, .bytes = bytes, .size = size
	};
	bool goes_on = submit(tree, &request);

	*used = request.used;
	return goes_on && request.used;
}

bool hr_etm_tree_operate(dcd_tree_handle_t *tree, ocsd_datapath_op_t operation)
{
	return submit(tree, &(struct request){ .operation = operation });
}
