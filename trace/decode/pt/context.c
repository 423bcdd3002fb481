#include "trace/decode/pt/walker.h"

static const struct hr_aux_switch *switch_at(const struct hr_pt_walker *walker, size_t index)
{
	const struct hr_aux_switches *switches = walker->piece->stream->switches;

	return index < switches->list.count ? &switches->list.items[index] : NULL;
}

static uint64_t switch_time(const struct hr_pt_walker *walker, size_t index)
{
	const struct hr_aux_switch *change = switch_at(walker, index);
	const struct hr_trace *trace = walker->setup->trace;

	if (!change)
		return UINT64_MAX;
	return trace->timeless ? 0 : hr_ns_to_ticks(&trace->clock, change->time);
}

static void become(struct hr_pt_walker *walker, int32_t pid, int32_t tid, uint64_t order)
{
	struct hr_step *step = hr_pt_add_step(walker, HR_STEP_THREAD);
	struct hr_task task;

	if (pid == -1 && hr_machine_task(walker->setup->trace->machine, tid, walker->now_ns, &task))
		pid = task.pid;
	walker->pid = step->thread.pid = pid;
	step->thread.tid = tid;
	step->pace = order;
}

static void apply_switch(struct hr_pt_walker *walker, size_t index)
{
	const struct hr_aux_switch *change = switch_at(walker, index);

	become(walker, change->pid, change->tid, index + 1);
}

/* Takes the switches before `next` as past. */
static void pass_switches(struct hr_pt_walker *walker, size_t next)
{
	bool waits = walker->setup->switch_ip && walker->sync == HR_PT_ON &&
		     switch_at(walker, next - 1)->announced;

	if (!waits)
		apply_switch(walker, next - 1);
	else if (next >= 2)
		apply_switch(walker, next - 2);
	walker->switch_announced = waits;
	walker->next_switch = next;
	walker->next_switch_time = switch_time(walker, next);
}

static void catch_up(struct hr_pt_walker *walker)
{
	size_t low = walker->next_switch, high = walker->piece->stream->switches->list.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (switch_time(walker, middle) <= walker->now)
			low = middle + 1;
		else
			high = middle;
	}
	if (low > walker->next_switch)
		pass_switches(walker, low);
}

void hr_pt_set_time(struct hr_pt_walker *walker, uint64_t ticks)
{
	const struct hr_trace *trace = walker->setup->trace;

	walker->now = ticks;
	if (!trace->timeless)
		walker->now_ns = HR_MIN(hr_ticks_to_ns(&trace->clock, ticks), HR_TIME_LATEST);
	if (ticks >= walker->next_switch_time)
		catch_up(walker);
}

/* perf's rule, two cycles an instruction, puts a return to user code after its call's side-band. */
void hr_pt_estimate_time(struct hr_pt_walker *walker)
{
	uint64_t ticks = 2 * walker->untimed;

	if (walker->clock.ratio && walker->setup->rates.base_ratio)
		ticks = ticks * walker->setup->rates.base_ratio / walker->clock.ratio;
	walker->estimated = true;
	hr_pt_set_time(walker, walker->clock.time + ticks);
}

void hr_pt_find_thread(struct hr_pt_walker *walker)
{
	walker->next_switch_time = switch_time(walker, 0);
	catch_up(walker);
	if (walker->next_switch)
		return;

	int32_t tid = walker->piece->stream->ring->tid;

	if (tid != -1)
		become(walker, -1, tid, 0);
}

void hr_pt_switch_stacks(struct hr_pt_walker *walker)
{
	const struct hr_aux_switch *next = switch_at(walker, walker->next_switch);

	/* The record was written before this point, so the clock has fallen behind. */
	if (!walker->switch_announced && next && next->announced)
		hr_pt_set_time(walker, HR_MAX(walker->now, walker->next_switch_time));
	if (walker->switch_announced)
		apply_switch(walker, walker->next_switch - 1);
	walker->switch_announced = false;
}

static uint64_t next_clock_time(const struct hr_pt_walker *walker)
{
	struct hr_pt_packets ahead = walker->packets;
	struct hr_pt_clock clock = walker->clock;

	while (clock.time <= walker->now) {
		struct hr_pt_packet packet;

		hr_pt_read(&ahead, &packet);
		if (packet.type <= HR_PT_BAD)
			return HR_MAX(clock.reference, walker->now);
		hr_pt_clock_feed(&clock, &packet, &ahead);
	}
	return clock.time;
}

bool hr_pt_wait_for_code(struct hr_pt_walker *walker)
{
	const struct hr_trace *trace = walker->setup->trace;
	int32_t space = hr_machine_space(trace->machine, walker->pid, walker->ip);
	struct hr_code where;
	uint8_t byte;

	if (trace->timeless || hr_machine_read_code(trace->machine, space, walker->now_ns,
						    walker->ip, &byte, 1, &where))
		return false;

	uint64_t mapped = where.valid.until;

	if (mapped == UINT64_MAX ||
	    !hr_machine_read_code(trace->machine, space, mapped, walker->ip, &byte, 1, &where))
		return false;

	/* Both conversions round down. */
	uint64_t ticks = hr_ns_to_ticks(&trace->clock, mapped);

	if (hr_ticks_to_ns(&trace->clock, ticks) < mapped)
		ticks = hr_ns_to_ticks(&trace->clock, mapped + 1) + 1;
	if (ticks <= walker->now || ticks > next_clock_time(walker))
		return false;
	hr_pt_set_time(walker, ticks);
	return true;
}
