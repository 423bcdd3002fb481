#include "trace/decode/coresight/walker.h"

/* OpenCSD reads outside its cache for an address that wraps around. */
#define LAST_ADDRESS (UINT64_MAX - 4096)

enum {
	CALL_EXCEPTION = 2, /* SVC, HVC and SMC */
	/* Reset, debug halt, system error, two kinds of debug, IRQ and FIQ. */
	ASYNCHRONOUS_EXCEPTIONS = 1 << 0 | 1 << 1 | 1 << 4 | 1 << 6 | 1 << 7 | 1 << 14 | 1 << 15,
	EXCEPTION_RETURN = HR_SAMPLE_BRANCH | HR_SAMPLE_RETURN | HR_SAMPLE_INTERRUPT,
};

static size_t read_code(const struct hr_etm_walker *walker, int32_t pid, uint64_t ns,
			uint64_t address, void *bytes, size_t size, struct hr_code *code)
{
	struct hr_machine *machine = walker->trace->machine;

	return hr_machine_read_code(machine, hr_machine_space(machine, pid, address), ns, address,
				    bytes, size, code);
}

/*
 * All that is known of a fragment's time is its end. Where nothing was mapped then, the code is
 * what was mapped next, or else last.
 */
static uint64_t other_time(const struct hr_validity *absence)
{
	return absence->until != UINT64_MAX ? absence->until : absence->from - (absence->from != 0);
}

/* OpenCSD keeps a few hundred bytes from each call, until the context changes. */
static uint32_t read_memory(const void *context, ocsd_vaddr_t address,
			    ocsd_mem_space_acc_t space HR_UNUSED, uint32_t size, uint8_t *bytes)
{
	HR_UNCONTAINED_SCOPE;
	const struct hr_etm_walker *walker = context;
	struct hr_code code;
	size_t got = read_code(walker, walker->pid, walker->ns, address, bytes, size, &code);

	return code.dso ? got
			: read_code(walker, walker->pid, other_time(&code.valid), address, bytes,
				    size, &code);
}

static bool follows_system_call(struct hr_etm_walker *walker, enum hr_isa isa, uint64_t address)
{
	uint32_t size = isa == HR_ISA_T32 ? 2 : 4, word = 0;

	read_memory(walker, address - size, OCSD_MEM_SPACE_ANY, size, (uint8_t *)&word);
	if (isa == HR_ISA_T32)
		return word >> 8 == 0xdf;
	if (isa == HR_ISA_A32)
		return (word >> 24 & 0xf) == 0xf && word >> 28 != 0xf;
	return (word & 0xffe0001f) == 0xd4000001;
}

/* Only its target tells that a return from an exception ends a system call. */
static void refine_return(struct hr_etm_walker *walker, enum hr_isa isa, uint64_t to)
{
	if (walker->held.flags == EXCEPTION_RETURN && follows_system_call(walker, isa, to))
		walker->held.flags = HR_SAMPLE_BRANCH | HR_SAMPLE_RETURN | HR_SAMPLE_SYSCALL;
}

static void add_step(struct hr_etm_walker *walker, struct hr_step step)
{
	step.time = walker->ticks;
	*hr_flow_add(walker->flow) = step;
}

/* Lets the held range go. `to` is zero if the trace stops after it. */
static void release(struct hr_etm_walker *walker, uint64_t to)
{
	const struct hr_etm_range *range = &walker->held;
	struct hr_step last = { .ip = range->start, .time = walker->ticks, .flags = range->flags };

	if (!walker->is_holding)
		return;
	walker->is_holding = false;
	if (range->taken || !to) {
		last.kind = HR_STEP_BRANCH;
		last.to = to;
		last.flags |= HR_SAMPLE_BRANCH | (to ? 0 : HR_SAMPLE_TRACE_END);
	}
	if (range->start == range->end) {
		add_step(walker, last);
		return;
	}

	struct hr_code code;
	uint8_t byte;

	if (hr_code_add_range(walker->code, range->pid, range->ns, range->isa, range->start,
			      range->end, &last, walker->flow))
		return;
	read_code(walker, range->pid, range->ns, range->start, &byte, 1, &code);
	if (code.dso ||
	    !hr_code_add_range(walker->code, range->pid, other_time(&code.valid), range->isa,
			       range->start, range->end, &last, walker->flow))
		add_step(walker, (struct hr_step){ .kind = HR_STEP_GAP,
						   .detail = HR_GAP_NO_CODE,
						   .ip = range->start });
}

/* After the held range, which still belongs to the thread before. */
static void announce_thread(struct hr_etm_walker *walker)
{
	if (walker->thread_changed)
		add_step(walker, (struct hr_step){ .kind = HR_STEP_THREAD,
						   .thread = { walker->pid, walker->tid } });
	walker->thread_changed = false;
}

static void add_gap(struct hr_etm_walker *walker, enum hr_gap gap, uint64_t address)
{
	announce_thread(walker);
	add_step(walker, (struct hr_step){ .kind = HR_STEP_GAP, .detail = gap, .ip = address });
	if (gap != HR_GAP_NO_CODE)
		add_step(walker, (struct hr_step){ .kind = HR_STEP_BREAK });
	walker->gap = gap;
}

void hr_etm_walker_gap(struct hr_etm_walker *walker, enum hr_gap gap)
{
	release(walker, 0);
	if (walker->gap != gap)
		add_gap(walker, gap, 0);
}

void hr_etm_walker_note_refusal(struct hr_etm_walker *walker)
{
	if (walker->guard.has_refused)
		hr_etm_walker_gap(walker, HR_GAP_BAD_PACKET);
	walker->guard.has_refused = false;
}

/* Every address packet in unknown code comes here; a stay in one file is one gap. */
static void on_missing_code(struct hr_etm_walker *walker, uint64_t address)
{
	struct hr_code code;
	uint8_t byte;

	read_code(walker, walker->pid, walker->ns, address, &byte, 1, &code);
	release(walker, address);
	if (walker->gap != HR_GAP_NO_CODE || walker->gap_dso != code.dso)
		add_gap(walker, HR_GAP_NO_CODE, address);
	walker->gap_dso = code.dso;
}

static uint16_t flags_of(const ocsd_generic_trace_elem *range)
{
	if (range->last_i_type != OCSD_INSTR_BR && range->last_i_type != OCSD_INSTR_BR_INDIRECT)
		return 0;
	if (range->last_i_subtype == OCSD_S_INSTR_BR_LINK)
		return HR_SAMPLE_BRANCH | HR_SAMPLE_CALL;
	if (range->last_i_subtype == OCSD_S_INSTR_V8_ERET)
		return EXCEPTION_RETURN;
	/* As in perf, since a return and an indirect jump look alike on 32-bit Arm. */
	if (range->last_i_type == OCSD_INSTR_BR_INDIRECT)
		return HR_SAMPLE_BRANCH | HR_SAMPLE_RETURN;
	return HR_SAMPLE_BRANCH | (range->last_instr_cond ? HR_SAMPLE_CONDITIONAL : 0);
}

static void on_range(struct hr_etm_walker *walker, const ocsd_generic_trace_elem *range)
{
	enum hr_isa isa = range->isa == ocsd_isa_aarch64 ? HR_ISA_A64
			  : range->isa == ocsd_isa_arm	 ? HR_ISA_A32
							 : HR_ISA_T32;
	bool begins = !walker->is_holding;
	uint16_t flags = flags_of(range);

	if (range->st_addr >= range->en_addr)
		return;
	if (!begins)
		refine_return(walker, isa, range->st_addr);
	release(walker, range->st_addr);
	announce_thread(walker);
	if (begins)
		add_step(walker,
			 (struct hr_step){ .kind = HR_STEP_BRANCH,
					   .to = range->st_addr,
					   .flags = HR_SAMPLE_BRANCH | HR_SAMPLE_TRACE_BEGIN });
	walker->held = (struct hr_etm_range){ .start = range->st_addr,
					      .end = range->en_addr,
					      .ns = walker->ns,
					      .pid = walker->pid,
					      .flags = flags,
					      .isa = isa,
					      .taken = flags && range->last_instr_exec };
	walker->is_holding = true;
	walker->gap = 0;
}

static void on_exception(struct hr_etm_walker *walker, const ocsd_generic_trace_elem *exception)
{
	struct hr_etm_range *held = &walker->held;
	uint32_t number = exception->exception_number;
	uint16_t kind = HR_SAMPLE_INTERRUPT;

	if (!walker->is_holding)
		return;
	/* A branch was taken, and the exception came before the instruction at its target. */
	if (held->taken && exception->excep_ret_addr) {
		refine_return(walker, held->isa, exception->en_addr);
		release(walker, exception->en_addr);
		held->start = held->end = exception->en_addr;
		walker->is_holding = true;
	}
	if (number == CALL_EXCEPTION && follows_system_call(walker, held->isa, held->end))
		kind = HR_SAMPLE_SYSCALL;
	else if (number < 16 && (ASYNCHRONOUS_EXCEPTIONS >> number & 1))
		kind |= HR_SAMPLE_ASYNC;
	held->flags = HR_SAMPLE_BRANCH | HR_SAMPLE_CALL | kind;
	held->taken = true;
}

/* A timestamp comes after what it dates. The first of a stretch is all that dates its start. */
static void on_timestamp(struct hr_etm_walker *walker, uint64_t ticks)
{
	if (walker->trace->timeless || ticks < walker->ticks)
		return;
	for (size_t i = walker->first_untimed; !walker->has_ticks && i < walker->flow->count; i++)
		walker->flow->steps[i].time = ticks;
	walker->ticks = ticks;
	walker->has_ticks = true;
}

static void on_discontinuity(struct hr_etm_walker *walker, bool overflowed)
{
	if (overflowed)
		hr_etm_walker_gap(walker, HR_GAP_OVERFLOW);
	release(walker, 0);
	walker->first_untimed = walker->flow->count;
	walker->has_ticks = false;
}

static void switch_thread(struct hr_etm_walker *walker, int32_t tid)
{
	const struct hr_aux_ring *ring = walker->part->fragment->ring;
	struct hr_task task;
	bool known = hr_machine_task(walker->trace->machine, tid, walker->ns, &task);

	/* The hardware's id is the initial pid namespace's, which the recording may not use. */
	if (!known && ring && ring->cpu < 0 && ring->tid != tid && walker->tid != -1)
		return;
	walker->thread_changed |= tid != walker->tid;
	walker->tid = tid;
	walker->pid = known ? task.pid : tid;
}

static void on_context(struct hr_etm_walker *walker, const ocsd_pe_context *context)
{
	uint32_t configr = walker->part->source->configr;

	/* A kernel at EL2 keeps the thread's id in CONTEXTIDR_EL2, which is traced as the VMID. */
	if (configr & (HR_ETM_CONFIG_VMID | HR_ETM_CONFIG_VMID_IS_PID) && context->vmid_valid &&
	    (context->vmid || !context->ctxt_id_valid))
		switch_thread(walker, context->vmid);
	else if (configr & HR_ETM_CONFIG_CONTEXT_ID && context->ctxt_id_valid)
		switch_thread(walker, context->context_id);
}

static ocsd_datapath_resp_t on_element(const void *context, ocsd_trc_index_t index HR_UNUSED,
				       uint8_t channel HR_UNUSED,
				       const ocsd_generic_trace_elem *element)
{
	HR_UNCONTAINED_SCOPE;
	struct hr_etm_walker *walker = (struct hr_etm_walker *)context;

	hr_etm_walker_note_refusal(walker);
	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		on_range(walker, element);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		on_exception(walker, element);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
		walker->held.flags = EXCEPTION_RETURN;
		walker->held.taken = true;
		break;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
		if (element->unsync_eot_info == UNSYNC_BAD_PACKET)
			hr_etm_walker_gap(walker, HR_GAP_BAD_PACKET);
		on_discontinuity(walker, element->unsync_eot_info == UNSYNC_OVERFLOW);
		break;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		on_discontinuity(walker, element->trace_on_reason == TRACE_ON_OVERFLOW);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
	case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
		hr_etm_walker_gap(walker, HR_GAP_LOST);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		on_missing_code(walker, element->st_addr);
		break;
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		on_context(walker, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_TIMESTAMP:
		on_timestamp(walker, element->timestamp);
		break;
	default:
		break;
	}
	return OCSD_RESP_CONT;
}

struct hr_error *hr_etm_walker_attach(struct hr_etm_walker *walker, dcd_tree_handle_t tree)
{
	if (ocsd_dt_set_gen_elem_outfn(tree, on_element, walker) ||
	    ocsd_dt_add_callback_mem_acc(tree, 0, LAST_ADDRESS, OCSD_MEM_SPACE_ANY, read_memory,
					 walker))
		return hr_error_nomem();
	return NULL;
}

void hr_etm_walker_start_part(struct hr_etm_walker *walker, const struct hr_etm_part *part)
{
	const struct hr_etm_fragment *fragment = part->fragment;
	bool per_thread = fragment->ring && fragment->ring->cpu < 0;

	walker->part = part;
	walker->ns = fragment->time;
	if (fragment->continues)
		return;
	on_discontinuity(walker, false);
	/* Until the trace names a thread, it is the one that the fragment ended in. */
	if (per_thread && fragment->ring->tid > 0)
		switch_thread(walker, fragment->ring->tid);
	else if (per_thread || fragment->cpu == part->source->cpu)
		switch_thread(walker, fragment->tid);
}

void hr_etm_walker_finish(struct hr_etm_walker *walker)
{
	/* Nothing tells where the very last branch went, and perf does not show it either. */
	walker->held.taken = false;
	release(walker, walker->held.end);
}
