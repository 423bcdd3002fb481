/* The half of the walker that moves through the code and makes steps. */
#include "trace/decode/pt/walker.h"

/* Longer than any real path that takes no packet. */
#define MAX_SILENT_BLOCKS 100000
/* The quick path does not look for endless loops, so it soon hands over to the one that does. */
#define MAX_HURRIED_TURNS 8
#define MAX_HURRIED_JUMPS 32

void hr_pt_go_to(struct hr_pt_walker *walker, uint64_t ip)
{
	walker->ip = ip;
	walker->isa = walker->next_isa;
	walker->in_guest = walker->next_in_guest;
	walker->sync = ip && walker->setup->follows_code ? HR_PT_ON : HR_PT_OFF;
}

/* Making steps. */

static inline void add_instructions(struct hr_pt_walker *walker, const struct hr_block *block,
				    unsigned int first, unsigned int count, uint16_t flags,
				    bool taken, uint64_t to)
{
	const struct hr_pt_setup *setup = walker->setup;

	/* The first branch at a new time is where other streams get their turn, wanted or not. */
	if (taken ? flags & setup->wanted_flags || walker->now != walker->told
		  : setup->wants_runs && count) {
		struct hr_step *step = hr_pt_add_step(walker, taken ? HR_STEP_BRANCH : HR_STEP_RUN);

		step->block = block;
		step->ip = walker->ip;
		step->to = to;
		step->pace = walker->clock.time + walker->untimed;
		step->flags = flags | walker->tx_flags;
		step->first = first;
		step->count = count;
	}
	if (block)
		walker->last_flags = flags;
	walker->untimed += count;
	walker->flow->instructions += count;
}

static void add_run(struct hr_pt_walker *walker, const struct hr_block *block, unsigned int count)
{
	add_instructions(walker, block, 0, count, 0, false, 0);
}

static bool has_cycles_to_tell(const struct hr_pt_walker *walker)
{
	return walker->setup->trace->options->cycles &&
	       walker->clock.cycles != walker->cycles_told &&
	       (walker->clock.cycles_are_fresh || !walker->clock.counts_cycles);
}

static bool is_user(const struct hr_pt_walker *walker, uint64_t ip)
{
	return ip && !hr_machine_is_kernel(walker->setup->trace->machine, ip);
}

/* Moves the time on for a step from `from` to `to` that a packet stands for. */
static void follow_clock(struct hr_pt_walker *walker, uint64_t from, uint64_t to)
{
	if (is_user(walker, to) && !is_user(walker, from))
		hr_pt_estimate_time(walker);
	else if (walker->clock.time > walker->now)
		hr_pt_set_time(walker, walker->clock.time);
	if (has_cycles_to_tell(walker)) {
		struct hr_step *step = hr_pt_add_step(walker, HR_STEP_CYCLES);

		step->value = walker->cycles_told = walker->clock.cycles;
		step->detail = !walker->clock.counts_cycles;
	}
	walker->clock.cycles_are_fresh = false;
}

static void add_event_now(struct hr_pt_walker *walker, enum hr_flow_event event, uint64_t ip,
			  uint64_t value, bool exact_ip)
{

	struct hr_step *step = hr_pt_add_step(walker, HR_STEP_EVENT);

	step->detail = event;
	step->ip = ip;
	step->value = value;
	step->exact_ip = exact_ip;
	if (event == HR_EVENT_TRANSACTION)
		step->flags = value;
	else if (ip && !exact_ip && event != HR_EVENT_PSB)
		step->flags = walker->last_flags & ~HR_SAMPLE_TRACE_END;
}

void hr_pt_add_event(struct hr_pt_walker *walker, enum hr_flow_event event, uint64_t ip,
		     uint64_t value, bool exact_ip)
{
	follow_clock(walker, 0, 0);
	add_event_now(walker, event, ip, value, exact_ip);
}

void hr_pt_add_transfer(struct hr_pt_walker *walker, uint16_t flags, uint64_t to)
{
	follow_clock(walker, walker->ip, to);
	add_instructions(walker, NULL, 0, 0, HR_SAMPLE_BRANCH | flags, true, to);
	hr_pt_go_to(walker, to);
}

void hr_pt_add_gap(struct hr_pt_walker *walker, enum hr_gap gap, uint64_t ip, enum hr_pt_sync sync)
{
	if (gap == HR_GAP_MISMATCH && walker->guess.open) {
		walker->flow->count = walker->guess.steps;
		walker->flow->instructions = walker->guess.instructions;
		ip = walker->guess.ip;
		walker->depth = 0;
	}
	walker->sync = sync;
	walker->guess.open = walker->fup_is_bound = false;
	walker->pending_count = 0;
	walker->doubtful_depth = walker->depth;
	hr_pt_estimate_time(walker);

	struct hr_step *step = hr_pt_add_step(walker, HR_STEP_GAP);

	step->detail = gap;
	step->ip = ip;
}

/* The block's last instruction is not the branch that the trace has next. */
static void mismatch(struct hr_pt_walker *walker, const struct hr_block *block)
{
	add_run(walker, block, block->count - 1);
	walker->untimed++;
	hr_pt_add_gap(walker, HR_GAP_MISMATCH, walker->ip + block->starts[block->count - 1],
		      HR_PT_NEEDS_IP);
}

/* Following the code. */

static inline uint64_t direct_target(const struct hr_pt_walker *walker,
				     const struct hr_block *block)
{
	uint64_t target = walker->ip + block->size + block->displacement;

	return block->isa == HR_ISA_X86_64 ? target : (uint32_t)target;
}

/* For the block of `slot`, which lies at `ip`. */
static inline void push_return(struct hr_pt_walker *walker, const struct hr_code_slot *slot,
			       uint64_t ip)
{
	if (!slot->pushes)
		return;
	walker->callers[walker->top % HR_PT_RETURN_STACK] = slot - walker->code->slots;
	walker->returns[walker->top++ % HR_PT_RETURN_STACK] = ip + slot->size;
	walker->depth += walker->depth < HR_PT_RETURN_STACK;
}

/* Every return pops, also one that goes elsewhere, as a retpoline's does. Zero if it is empty. */
static inline uint64_t pop_return(struct hr_pt_walker *walker)
{
	if (!walker->depth)
		return 0;
	walker->doubtful_depth = HR_MIN(walker->doubtful_depth, --walker->depth);
	walker->slot_guess =
		&walker->code->slots[walker->callers[--walker->top % HR_PT_RETURN_STACK]].next[0];
	return walker->returns[walker->top % HR_PT_RETURN_STACK];
}

static const struct hr_block *block_here(struct hr_pt_walker *walker)
{
	if (walker->in_guest)
		return NULL;
	walker->slot = hr_code_follow(walker->code, walker->pid, walker->now_ns, walker->isa,
				      walker->ip, walker->slot_guess);
	return walker->slot ? walker->slot->block : NULL;
}

static __attribute__((cold)) const struct hr_block *missing_block(struct hr_pt_walker *walker)
{
	const struct hr_block *block = hr_pt_wait_for_code(walker) ? block_here(walker) : NULL;

	if (block)
		return block;
	/* As perf does: a whole address likely leads out of the missing file. */
	walker->knows_last_ip = false;
	hr_pt_add_gap(walker, HR_GAP_NO_CODE, walker->ip, HR_PT_NEEDS_IP);
	return NULL;
}

static inline void arrive(struct hr_pt_walker *walker, uint64_t to)
{
	walker->ip = to;
	if (HR_UNLIKELY(to == walker->setup->switch_ip) && to)
		hr_pt_switch_stacks(walker);
}

/* Passes a block that needs no packet. */
static inline void pass_block(struct hr_pt_walker *walker, const struct hr_block *block)
{
	bool jumps = block->exit == HR_EXIT_DIRECT;
	uint64_t to = jumps ? direct_target(walker, block) : walker->ip + block->size;

	walker->slot_guess = &walker->slot->next[1];
	push_return(walker, walker->slot, walker->ip);
	add_instructions(walker, block, 0, block->count, block->flags, jumps, jumps ? to : 0);
	arrive(walker, to);
}

/* Notices a path that goes round for ever, by Brent's method. */
struct loop_watch {
	uint64_t mark;
	unsigned int count;
};

static inline bool goes_round(struct hr_pt_walker *walker, struct loop_watch *watch)
{
	if (HR_UNLIKELY(walker->ip == watch->mark || ++watch->count > MAX_SILENT_BLOCKS)) {
		hr_pt_add_gap(walker, HR_GAP_ENDLESS_LOOP, walker->ip, HR_PT_NEEDS_IP);
		return true;
	}
	if (!(watch->count & (watch->count - 1)))
		watch->mark = walker->ip;
	return false;
}

/*
 * Walks to the next block whose branch takes a packet, or that jumps to `exit` (if that is not
 * zero), or that opens an emulated PTWRITE. Gives NULL after a gap.
 */
static inline const struct hr_block *walk_to_branch(struct hr_pt_walker *walker, uint64_t exit,
						    bool stops_at_write)
{
	struct loop_watch watch = { 0 };

	do {
		const struct hr_block *block = block_here(walker);

		if (HR_UNLIKELY(!block) && !(block = missing_block(walker)))
			return NULL;
		if (block->exit > HR_EXIT_DIRECT || (stops_at_write && block->soft_write) ||
		    (exit && block->exit && direct_target(walker, block) == exit))
			return block;
		pass_block(walker, block);
	} while (!goes_round(walker, &watch));
	return NULL;
}

bool hr_pt_walk_to(struct hr_pt_walker *walker, uint64_t target)
{
	struct loop_watch watch = { 0 };

	while (walker->ip != target) {
		const struct hr_block *block = block_here(walker);

		if (!block && !(block = missing_block(walker)))
			return false;
		for (unsigned int i = 1; target - walker->ip < block->size && i < block->count;
		     i++) {
			if (walker->ip + block->starts[i] == target) {
				add_run(walker, block, i);
				walker->ip = target;
			}
		}
		if (walker->ip == target)
			break;
		if (block->exit > HR_EXIT_DIRECT) {
			mismatch(walker, block);
			return false;
		}
		pass_block(walker, block);
		if (walker->ip != target && goes_round(walker, &watch))
			return false;
	}
	walker->guess.open = false;
	walker->last_flags = 0;
	return true;
}

/* The instructions before a branch keep the old time, and the branch gets its packet's. */
static void branch_in_time(struct hr_pt_walker *walker, const struct hr_block *block,
			   uint16_t flags, bool taken, uint64_t to)
{
	add_run(walker, block, block->count - 1);
	walker->untimed++;
	follow_clock(walker, walker->ip, to);
	walker->untimed--;
	add_instructions(walker, block, block->count - 1, 1, flags, taken, to);
}

static inline void branch(struct hr_pt_walker *walker, const struct hr_block *block, uint16_t flags,
			  bool taken, uint64_t to)
{
	if (HR_UNLIKELY(walker->clock.time > walker->now || walker->clock.cycles_are_fresh ||
			((int64_t)walker->ip < 0 && (int64_t)to > 0)))
		branch_in_time(walker, block, flags, taken, to);
	else
		add_instructions(walker, block, 0, block->count, flags, taken, to);
}

/* perf's stand-in for PTWRITE: the next 64 conditional branches spell the value. */
static void take_soft_write(struct hr_pt_walker *walker, uint64_t value, unsigned int known)
{
	struct hr_pt_packets ahead = walker->packets;

	while (known < 64) {
		struct hr_pt_packet packet;

		hr_pt_read(&ahead, &packet);
		if (packet.type == HR_PT_TNT) {
			unsigned int count = HR_MIN((unsigned int)packet.count, 64 - known);

			value = value << count | packet.payload >> (packet.count - count);
			known += count;
		} else if (packet.type < HR_PT_FUP || packet.type == HR_PT_OVF) {
			hr_pt_add_gap(walker, HR_GAP_BAD_WRITE, walker->ip, HR_PT_ON);
			return;
		}
	}
	add_event_now(walker, HR_EVENT_PTWRITE, walker->ip, value, false);
}

static bool take_compressed_return(struct hr_pt_walker *walker, const struct hr_block *block)
{
	if (!walker->depth || !walker->setup->compresses_returns)
		return false;

	bool doubtful = walker->depth <= walker->doubtful_depth;
	uint64_t to = pop_return(walker);

	if (HR_UNLIKELY(doubtful) && !walker->guess.open)
		walker->guess = (struct hr_pt_guess){ true, walker->flow->count,
						      walker->flow->instructions, walker->ip };
	branch(walker, block, block->flags, true, to);
	arrive(walker, to);
	return true;
}

static void take_indirect(struct hr_pt_walker *walker, const struct hr_block *block, uint64_t to,
			  bool ends)
{
	walker->slot_guess = &walker->slot->next[1];
	if (block->exit == HR_EXIT_RETURN)
		pop_return(walker);
	push_return(walker, walker->slot, walker->ip);
	branch(walker, block, block->flags | (ends ? HR_SAMPLE_TRACE_END : 0), true, to);
	hr_pt_go_to(walker, ends ? 0 : to);
	arrive(walker, to);
	walker->guess.open = false;
}

/* The hardware may hold a TIP back until the TNT that it interrupts is full. */
static bool take_deferred_tip(struct hr_pt_walker *walker, const struct hr_block *block)
{
	struct hr_pt_packet packet;

	if (!hr_pt_read_tip(walker, &packet))
		return false;

	uint64_t to = hr_pt_take_address(walker, &packet);

	if (to && packet.type == HR_PT_TIP)
		take_indirect(walker, block, to, false);
	return to && packet.type == HR_PT_TIP;
}

static inline bool next_bit(struct hr_pt_bits bits)
{
	return bits.value >> (bits.count - 1) & 1;
}

/* Takes conditional branches while it can, and gives the block that comes next if it is at hand. */
static inline const struct hr_block *take_conditionals(struct hr_pt_walker *walker,
						       const struct hr_code_window *window,
						       struct hr_pt_bits *bits)
{
	bool needs_steps =
		walker->setup->wanted_flags & HR_SAMPLE_BRANCH || walker->now != walker->told;
	uint64_t ip = walker->ip, unwanted = 0;
	uint16_t *guess = walker->slot_guess;
	struct hr_code_slot *slot = NULL;

	while (bits->count && (slot = hr_code_recall(walker->code, window, ip, guess)) &&
	       slot->exit == HR_EXIT_CONDITIONAL) {
		uint64_t taken = bits->value >> --bits->count & 1;

		guess = &slot->next[taken];
		ip += slot->size + (slot->displacement & -taken);
		if (needs_steps) {
			add_instructions(walker, slot->block, 0, slot->count, slot->block->flags,
					 taken, ip & -taken);
			walker->ip = ip;
		} else {
			unwanted += slot->count;
		}
	}
	walker->ip = ip;
	walker->slot = slot;
	walker->slot_guess = guess;
	if (unwanted) {
		walker->last_flags = HR_SAMPLE_BRANCH | HR_SAMPLE_CONDITIONAL;
		walker->untimed += unwanted;
		walker->flow->instructions += unwanted;
	}
	return bits->count && slot ? slot->block : NULL;
}

/* The size of the TIP that comes next, if it is a plain one that stays in the window; else 0. */
static inline size_t peek_tip(const struct hr_pt_walker *walker,
			      const struct hr_code_window *window, uint64_t *to)
{
	const struct hr_pt_packets *packets = &walker->packets;

	*to = walker->last_ip;

	size_t size =
		hr_pt_near_tip(packets->data + packets->at, walker->piece->size - packets->at, to);

	return walker->knows_last_ip && !packets->item_size && *to &&
			       *to - window->start < window->size &&
			       walker->next_isa == HR_ISA_X86_64 && !walker->next_in_guest
		       ? size
		       : 0;
}

/* Gives the step if its return need not be another one. */
static inline struct hr_step *add_call(struct hr_pt_walker *walker, const struct hr_code_slot *slot,
				       uint64_t ip, uint64_t to, uint64_t passed)
{
	struct hr_step *step = hr_pt_add_step(walker, HR_STEP_BRANCH);

	step->block = slot->block;
	step->ip = ip;
	step->to = to;
	step->pace = walker->clock.time + walker->untimed + passed;
	step->flags = slot->flags | walker->tx_flags;
	step->count = slot->count;
	return slot->pushes && to != ip + slot->size && !walker->setup->wants_returns ? step : NULL;
}

/*
 * As hurry(), for a trace of calls in a file. It also reads on, while the packets are short TNTs
 * and near TIPs. Inlined, it could not keep the walk in registers.
 */
static __attribute__((noinline)) struct hr_pt_bits
hurry_to_calls(struct hr_pt_walker *walker, const struct hr_code_window *window,
	       struct hr_pt_bits bits)
{
	struct hr_code_slot *const slots = walker->code->slots, *slot, *last = NULL;
	const struct hr_dso *const dso = window->dso;
	const uint64_t bias = window->bias, first = window->start + bias, size = window->size;
	uint64_t offset = walker->ip + bias, passed = 0, target = 0;
	uint16_t *guess = walker->slot_guess;
	struct hr_step *call = NULL;
	size_t tip_size = 0;

	for (unsigned int turn = 0;; last = slot, passed += slot->count) {
		if (HR_UNLIKELY(!bits.count) && !tip_size) {
			turn = 0;
			if (hr_flow_is_full(walker->flow) ||
			    (!(bits = hr_pt_join_short_tnts(walker, bits)).count &&
			     !(tip_size = peek_tip(walker, window, &target))))
				break;
		}
		slot = &slots[*guess];
		if (HR_UNLIKELY(slot->offset != offset || slot->dso != dso ||
				slot->isa != HR_ISA_X86_64 || offset - first >= size) &&
		    !(slot = hr_code_recall(walker->code, window, offset - bias, guess)))
			break;
		if (HR_LIKELY(slot->exit == HR_EXIT_CONDITIONAL && bits.count)) {
			uint64_t taken = bits.value >> --bits.count & 1;

			guess = &slot->next[taken];
			offset += slot->size + (slot->displacement & -taken);
			continue;
		}

		uint64_t ip = offset - bias, to = ip + slot->size;

		if (slot->exit <= HR_EXIT_DIRECT && !slot->soft_write &&
		    turn++ < MAX_HURRIED_JUMPS) {
			to += slot->exit == HR_EXIT_DIRECT ? slot->displacement : 0;
			guess = &slot->next[1];
		} else if (slot->exit == HR_EXIT_RETURN && bits.count && next_bit(bits) &&
			   walker->depth > walker->doubtful_depth &&
			   walker->setup->compresses_returns) {
			to = pop_return(walker);
			guess = walker->slot_guess;
			bits.count--;
		} else if (slot->exit == HR_EXIT_INDIRECT && tip_size) {
			to = walker->last_ip = target;
			guess = &slot->next[1];
			walker->packets.at += tip_size;
			walker->guess.open = false;
			tip_size = 0;
		} else {
			break;
		}
		push_return(walker, slot, ip);
		if (call && slot->exit == HR_EXIT_RETURN)
			HR_TAKE(call)->detail = true;
		else if (slot->exit != HR_EXIT_NONE && slot->flags & walker->setup->wanted_flags)
			call = add_call(walker, slot, ip, to, passed);
		offset = to + bias;
	}
	walker->ip = offset - bias;
	walker->slot_guess = guess;
	walker->last_flags = last ? last->flags : walker->last_flags;
	walker->untimed += passed;
	walker->flow->instructions += passed;
	return bits;
}

/*
 * Most of a trace is direct branches and returns in known code while the time stands still. This
 * takes those at the head of a TNT, and returns the bits that are left.
 */
static inline struct hr_pt_bits hurry(struct hr_pt_walker *walker, struct hr_pt_bits bits)
{
	if (walker->clock.time > walker->now || walker->clock.cycles_are_fresh ||
	    walker->in_guest || walker->isa != HR_ISA_X86_64)
		return bits;

	const struct hr_code_window window = hr_code_window(
		walker->code, walker->pid, walker->now_ns, HR_ISA_X86_64, walker->ip);
	bool wants_calls = window.dso && !(walker->setup->wanted_flags & HR_SAMPLE_BRANCH);
	int32_t pid = walker->pid;

	for (unsigned int turn = 0, before = bits.count; turn < MAX_HURRIED_TURNS;
	     turn = bits.count == before ? turn + 1 : 0, before = bits.count) {
		if (wants_calls && walker->now == walker->told)
			return hurry_to_calls(walker, &window, bits);

		const struct hr_block *block = take_conditionals(walker, &window, &bits);

		if (!block || block->soft_write)
			break;
		if (block->exit <= HR_EXIT_DIRECT)
			pass_block(walker, block);
		else if (block->exit == HR_EXIT_RETURN && next_bit(bits) &&
			 take_compressed_return(walker, block))
			bits.count--;
		else
			break;
		/* The window is for one thread and one time. */
		if (walker->pid != pid || walker->now_ns != window.ns)
			break;
	}
	return bits;
}

void hr_pt_take_tnt(struct hr_pt_walker *walker, struct hr_pt_bits bits)
{
	while ((bits = hurry(walker, bits)).count) {
		const struct hr_block *block = walk_to_branch(walker, 0, true);
		bool taken = next_bit(bits), fits = true;

		if (!block)
			return;
		if (HR_LIKELY(block->exit == HR_EXIT_CONDITIONAL)) {
			uint64_t to = direct_target(walker, block);

			branch(walker, block, block->flags, taken, taken ? to : 0);
			walker->ip = taken ? to : walker->ip + block->size;
			walker->slot_guess = &walker->slot->next[taken];
			bits.count--;
		} else if (block->exit == HR_EXIT_RETURN) {
			fits = taken && take_compressed_return(walker, block);
			bits.count--;
		} else if (block->exit == HR_EXIT_INDIRECT) {
			fits = take_deferred_tip(walker, block);
		} else {
			pass_block(walker, block);
			take_soft_write(walker, bits.value & ((1ull << bits.count) - 1),
					bits.count);
		}
		if (HR_UNLIKELY(!fits)) {
			mismatch(walker, block);
			return;
		}
	}
}

void hr_pt_take_tip(struct hr_pt_walker *walker, uint64_t to, bool ends)
{
	const struct hr_block *block = walk_to_branch(walker, ends ? to : 0, false);

	if (!block)
		return;
	if (block->exit > HR_EXIT_CONDITIONAL ||
	    (ends && (to == direct_target(walker, block) || to == walker->ip + block->size)))
		take_indirect(walker, block, to, ends);
	else
		mismatch(walker, block);
}
