#include "trace/decode/synth.h"

/* Room for the branches between a recorded sample and the point where it is written. */
#define LATE_BRANCHES 1024

enum {
	TRACE_EDGE = HR_SAMPLE_TRACE_BEGIN | HR_SAMPLE_TRACE_END,
	STACK_FLAGS = HR_SAMPLE_CALL | HR_SAMPLE_RETURN | TRACE_EDGE,
};

static void set_period(struct hr_synth *synth)
{
	const struct hr_trace *trace = synth->trace;
	struct hr_time_conv_body rate = { .shift = trace->clock.shift, .mult = trace->clock.mult };
	uint64_t period = trace->options->period;
	bool timed = trace->options->unit != HR_PERIOD_INSTRUCTIONS &&
		     !trace->periods_count_instructions;

	if (timed && trace->options->unit == HR_PERIOD_NANOSECONDS)
		period = hr_ns_to_ticks(&rate, period);
	synth->period_in_ticks = timed && period;
	synth->period = synth->period_in_ticks ? 1ull << (63 - __builtin_clzll(period))
					       : HR_MAX(period, (uint64_t)1);
}

struct hr_error *hr_synth_init(struct hr_synth *synth, const struct hr_trace *trace,
			       struct hr_event_set *set)
{
	const struct hr_itrace_options *options = trace->options;

	synth->trace = trace;
	synth->skip = options->skip;
	synth->keeps_calls = options->call_depth || options->callchain_size;
	synth->spans_suffice = !options->cycles && !options->callchains && !options->last_branches;
	synth->follows_only_calls = synth->keeps_calls && synth->spans_suffice &&
				    !options->instructions && !options->lines &&
				    !options->last_branch_count;
	/* By default, perf shows an Arm trace's every branch. */
	if (options->calls && (options->given || !trace->periods_count_instructions))
		synth->branch_flags |= HR_SAMPLE_CALL | HR_SAMPLE_ASYNC | HR_SAMPLE_TRACE_END;
	if (options->returns)
		synth->branch_flags |= HR_SAMPLE_RETURN | HR_SAMPLE_TRACE_BEGIN;
	if (options->branches && !synth->branch_flags)
		synth->branch_flags = UINT16_MAX;
	set_period(synth);
	synth->callchain = HR_OR_NOMEM(calloc(options->callchain_size + 2, sizeof(uint64_t)));
	synth->branches =
		HR_OR_NOMEM(calloc(options->last_branch_count + 1, sizeof(struct hr_branch)));
	return hr_synth_events_add(&synth->events, trace, set);
}

static void free_stack(struct hr_thread_stack *stack)
{
	if (stack)
		hr_thread_stack_deinit(stack);
	free(stack);
}

void hr_synth_deinit(struct hr_synth *synth)
{
	HR_TABLE_FOR_EACH(slot, &synth->stacks)
		free_stack(slot->value);
	hr_table_deinit(&synth->stacks);
	hr_gaps_deinit(&synth->gaps);
	hr_buf_deinit(&synth->text);
	hr_buf_deinit(&synth->result);
	hr_line_cache_deinit(&synth->lines);
	free(synth->callchain);
	free(synth->branches);
}

static void set_ticks(const struct hr_trace *trace, struct hr_track *track, uint64_t ticks)
{
	track->ticks = ticks;
	track->now.time = trace->timeless     ? HR_NO_TIME
			  : trace->fixed_time ? trace->fixed_time
					      : hr_ticks_to_ns(&trace->clock, ticks);
}

void hr_synth_start(struct hr_synth *synth, struct hr_track *track,
		    const struct hr_trace_stream *stream)
{
	*track = (struct hr_track){ .now = { .pid = -1, .tid = stream->tid, .cpu = stream->cpu },
				    .run = ++synth->runs };
	set_ticks(synth->trace, track, 0);
}

/* Stacks. */

/* Each CPU has an idle thread of its own, and all are called 0. */
static uint64_t stack_key(int32_t tid, int32_t cpu)
{
	return (uint32_t)tid | (tid > 0 ? 0 : (uint64_t)(uint32_t)cpu << 32);
}

static struct hr_error *find_stack(struct hr_synth *synth, struct hr_track *track)
{
	const struct hr_itrace_options *options = synth->trace->options;
	uint64_t key = stack_key(track->now.tid, track->now.cpu);

	if ((track->stack = hr_table_get(&synth->stacks, key)))
		return NULL;

	HR_AUTO_FREE struct hr_thread_stack *stack = HR_OR_NOMEM(calloc(1, sizeof(*stack)));

	stack->branch_limit = options->last_branch_count +
			      (options->last_branches_on_recorded ? LATE_BRANCHES : 0);
	HR_TRY(hr_table_put(&synth->stacks, key, stack));
	track->stack = HR_TAKE(stack);
	return NULL;
}

static void free_if_unused(struct hr_synth *synth, int32_t tid, struct hr_thread_stack *stack)
{
	if (stack->exited && !stack->tracks)
		free_stack(hr_table_remove(&synth->stacks, tid));
}

void hr_synth_forget(struct hr_synth *synth, int32_t tid)
{
	struct hr_thread_stack *stack = tid > 0 ? hr_table_get(&synth->stacks, tid) : NULL;

	if (!stack)
		return;
	stack->exited = true;
	free_if_unused(synth, tid, stack);
}

static void change_thread(struct hr_synth *synth, struct hr_track *track,
			  const struct hr_step *step)
{
	int32_t cpu = step->detail ? (int32_t)step->ip : track->now.cpu;
	bool is_other =
		stack_key(step->thread.tid, cpu) != stack_key(track->now.tid, track->now.cpu);

	if (step->pace && step->pace < track->switch_order)
		return;
	if (is_other && track->stack) {
		track->stack->tracks--;
		free_if_unused(synth, track->now.tid, HR_TAKE(track->stack));
	}
	if (is_other)
		track->line = (struct hr_line_seen){ 0 };
	track->now.cpu = cpu;
	track->switch_order = step->pace;
	track->now.pid = step->thread.pid;
	track->now.tid = step->thread.tid;
}

static struct hr_error *follow_branch(struct hr_synth *synth, struct hr_track *track,
				      const struct hr_span *now)
{
	struct hr_thread_stack *stack = track->stack;
	bool arm = synth->trace->periods_count_instructions;

	if (stack->run != track->run)
		hr_thread_stack_clear(stack);
	stack->run = track->run;
	if (stack->branch_limit && !(arm && now->flags & TRACE_EDGE))
		HR_TRY(hr_thread_stack_add_branch(
			stack,
			(struct hr_branch){
				hr_span_ip(now, now->count - 1), now->to,
				(arm ? HR_BRANCH_PREDICTED : 0) |
					(now->flags & HR_SAMPLE_IN_TX ? HR_BRANCH_IN_TX : 0) |
					(now->flags & HR_SAMPLE_TX_ABORT ? HR_BRANCH_ABORT : 0) }));
	if (!synth->keeps_calls || !(now->flags & STACK_FLAGS))
		return NULL;
	/* A return needs nothing of its block, which is seldom in the cache. */
	return hr_thread_stack_follow(
		stack, now->flags, now->flags & HR_SAMPLE_RETURN ? 0 : hr_span_ip(now, now->count),
		now->to);
}

static void add_history(struct hr_synth *synth, const struct hr_thread_stack *stack, bool late,
			struct hr_sample *sample)
{
	static const struct hr_thread_stack empty;
	const struct hr_itrace_options *options = synth->trace->options;
	const struct hr_machine *machine = synth->trace->machine;

	stack = stack ? stack : &empty;
	if (!sample->callchain && (late ? options->callchains_on_recorded : options->callchains)) {
		sample->callchain = synth->callchain;
		sample->callchain_count =
			hr_thread_stack_callchain(stack, machine, sample->ip, late,
						  synth->callchain, options->callchain_size + 1);
	}
	if (!sample->branches &&
	    (late ? options->last_branches_on_recorded : options->last_branches)) {
		sample->branches = synth->branches;
		sample->branch_count =
			hr_thread_stack_branches(stack, machine, sample->ip, late, synth->branches,
						 options->last_branch_count);
	}
}

const struct hr_sample *hr_synth_enrich(struct hr_synth *synth, const struct hr_sample *sample)
{
	const struct hr_itrace_options *options = synth->trace->options;

	if (!options->callchains_on_recorded && !options->last_branches_on_recorded)
		return sample;
	synth->sample = *sample;
	add_history(synth, hr_table_get(&synth->stacks, stack_key(sample->tid, sample->cpu)), true,
		    &synth->sample);
	return &synth->sample;
}

/* Samples. */

static struct hr_sample *start_sample(struct hr_synth *synth, const struct hr_span *span,
				      unsigned int index)
{
	synth->sample = (struct hr_sample){ 0 };
	hr_span_expand(span, index, synth->trace->machine, &synth->sample);
	return &synth->sample;
}

static struct hr_error *deliver(struct hr_synth *synth, const struct hr_sample *sample)
{
	if (!synth->skip)
		return synth->output.sample(synth->output.context, sample);
	synth->skip--;
	return NULL;
}

static void add_ipc(const struct hr_track *track, struct hr_ipc_mark *mark, uint64_t instructions,
		    struct hr_sample *sample)
{
	if (!track->cycles_are_exact || track->cycles <= mark->cycles)
		return;
	sample->insn_count = instructions - mark->instructions;
	sample->cycle_count = track->cycles - mark->cycles;
	*mark = (struct hr_ipc_mark){ instructions, track->cycles };
}

/* `track->instructions` already counts the whole span. */
static struct hr_error *sample_instruction(struct hr_synth *synth, struct hr_track *track,
					   unsigned int index)
{
	struct hr_sample *sample = start_sample(synth, &track->now, index);
	uint64_t instructions = track->instructions - (track->now.count - 1 - index);

	sample->event = synth->events.instructions;
	sample->period = instructions - track->instructions_sampled + track->instructions_skipped;
	track->instructions_skipped = synth->skip ? sample->period : 0;
	track->instructions_sampled = instructions;
	if (instructions == track->instructions)
		add_ipc(track, &track->instruction_mark, instructions, sample);
	add_history(synth, track->stack, false, sample);
	return deliver(synth, sample);
}

/*
 * How many instructions from the one at `tick` on it takes to reach a sample. As in perf, each
 * counts as a tick, and the period in which tracing resumes gets none.
 */
static uint64_t distance_in_time(const struct hr_synth *synth, struct hr_track *track,
				 uint64_t tick)
{
	uint64_t mask = synth->period - 1;

	tick += !track->period_runs;
	if ((tick & ~mask) > track->sampled_period) {
		if (track->period_runs)
			return 1;
		track->sampled_period = tick & ~mask;
		track->period_runs = true;
	}
	return synth->period - ((tick & ~mask) < track->sampled_period ? 0 : tick & mask);
}

static struct hr_error *sample_by_time(struct hr_synth *synth, struct hr_track *track,
				       const struct hr_step *step)
{
	uint64_t pace = synth->trace->timeless ? track->instructions - step->count : step->pace;

	for (unsigned int done = 0; done < step->count;) {
		if (!track->countdown || (!done && !step->first && !track->block_was_cut))
			track->countdown = distance_in_time(synth, track, pace + done);
		if (track->countdown > step->count - done) {
			track->countdown -= step->count - done;
			break;
		}
		done += track->countdown;
		track->countdown = 0;
		track->sampled_period = HR_MAX((pace + done) & ~(synth->period - 1),
					       track->sampled_period + synth->period);
		HR_TRY(sample_instruction(synth, track, done - 1));
	}
	track->block_was_cut = step->block->exit == HR_EXIT_NONE;
	return NULL;
}

static bool takes_spans(const struct hr_synth *synth)
{
	return synth->output.span && synth->spans_suffice && !synth->skip;
}

static struct hr_error *sample_instructions(struct hr_synth *synth, struct hr_track *track,
					    const struct hr_step *step)
{
	if (synth->period_in_ticks)
		return sample_by_time(synth, track, step);
	if (synth->period == 1 && takes_spans(synth) && !track->instructions_skipped) {
		track->now.event = synth->events.instructions;
		track->instructions_sampled = track->instructions;
		return synth->output.span(synth->output.context, &track->now);
	}
	for (uint64_t unsampled;
	     (unsampled = track->instructions - track->instructions_sampled) >= synth->period;)
		HR_TRY(sample_instruction(synth, track,
					  step->count - 1 - (unsampled - synth->period)));
	return NULL;
}

static struct hr_error *sample_line(struct hr_synth *synth, struct hr_track *track, uint8_t index)
{
	struct hr_span span = track->now;
	struct hr_sample *sample;

	span.event = synth->events.lines;
	span.first = index;
	span.count = 1;
	span.to = span.flags = 0;
	synth->has_shown_line = true;
	if (takes_spans(synth))
		return synth->output.span(synth->output.context, &span);
	sample = start_sample(synth, &span, 0);
	add_history(synth, track->stack, false, sample);
	return deliver(synth, sample);
}

static struct hr_error *sample_lines(struct hr_synth *synth, struct hr_track *track)
{
	const struct hr_block_lines *lines;

	HR_TRY(hr_line_cache_get(&synth->lines, synth->trace->machine, &track->now, &lines));
	for (const struct hr_block_line *line = lines->items; line < lines->items + lines->count;
	     line++) {
		if (hr_span_holds(&track->now, line) &&
		    (!line->landmark || line->landmark->kind == HR_LANDMARK_LINE) &&
		    hr_line_is_news(&track->line, line->line))
			HR_TRY(sample_line(synth, track, line->index));
	}
	return NULL;
}

/* It lasts until the next result. */
static const char *take_result(struct hr_synth *synth)
{
	const char *result = hr_buf_str(&synth->result);

	synth->result.size = 0;
	return result;
}

static inline __attribute__((always_inline)) struct hr_error *
sample_branch(struct hr_synth *synth, struct hr_track *track, const struct hr_step *step)
{
	const struct hr_span *now = &track->now;
	struct hr_span span = { .event = synth->events.branches,
				.block = step->count ? step->block : NULL,
				.ip = step->ip,
				.to = step->to,
				.time = now->time,
				.pid = now->pid,
				.tid = now->tid,
				.cpu = now->cpu,
				.flags = step->flags,
				.first = step->first + step->count - !!step->count,
				.count = 1 };

	/* A return stands level with its call, which is off the stack by now. */
	if (synth->keeps_calls)
		span.call_depth = track->stack->calls.count + !!(span.flags & HR_SAMPLE_RETURN);
	if (takes_spans(synth) && !synth->result.size)
		return synth->output.span(synth->output.context, &span);

	struct hr_sample *sample = start_sample(synth, &span, 0);

	sample->synth = synth->result.size ? take_result(synth) : NULL;
	add_ipc(track, &track->branch_mark, track->instructions, sample);
	return deliver(synth, sample);
}

/* For Arm, perf hands over the last branches wherever tracing stops, so that none is lost. */
struct hr_error *hr_synth_end(struct hr_synth *synth, struct hr_track *track)
{
	if (!synth->trace->periods_count_instructions || !synth->trace->options->last_branches ||
	    !synth->events.instructions || !track->now.block || track->handed_over)
		return NULL;
	HR_TRY(sample_instruction(synth, track, track->now.count - 1));
	if (track->stack)
		track->stack->branch_count = 0;
	track->handed_over = true;
	return NULL;
}

static __attribute__((noinline)) struct hr_error *
take_code(struct hr_synth *synth, struct hr_track *track, const struct hr_step *step)
{
	bool keeps_history = synth->keeps_calls || synth->trace->options->last_branch_count;
	bool ends = step->flags & HR_SAMPLE_TRACE_END;
	struct hr_span *now = &track->now;

	if (keeps_history && !track->stack) {
		HR_TRY(find_stack(synth, track));
		track->stack->tracks++;
	}
	if (HR_UNLIKELY(ends && !step->count))
		HR_TRY(hr_synth_end(synth, track));
	now->block = step->count ? step->block : NULL;
	now->ip = step->ip;
	now->to = step->to;
	now->flags = step->flags;
	now->first = step->first;
	now->count = step->count ? step->count : 1;
	track->instructions += step->count;
	track->handed_over = false;
	if (synth->events.instructions && step->count)
		HR_TRY(sample_instructions(synth, track, step));
	if (synth->events.lines && step->count)
		HR_TRY(sample_lines(synth, track));
	if (step->kind == HR_STEP_BRANCH) {
		track->block_was_cut = false;
		if (HR_UNLIKELY(ends)) {
			track->period_runs = false;
			HR_TRY(hr_synth_end(synth, track));
		}
		if (keeps_history)
			HR_TRY(follow_branch(synth, track, now));
		if (step->flags & synth->branch_flags)
			HR_TRY(sample_branch(synth, track, step));
		if (step->detail && synth->keeps_calls)
			track->stack->calls.count--;
	}
	track->cycles_are_exact = track->cycles_stay_exact;
	return NULL;
}

/* What is left of take_code() for most steps of a trace of calls. */
static inline struct hr_error *take_call(struct hr_synth *synth, struct hr_track *track,
					 const struct hr_step *step)
{
	uint64_t next = step->flags & HR_SAMPLE_CALL
				? step->ip + step->block->starts[step->first + step->count]
				: 0;

	if (step->flags & STACK_FLAGS)
		HR_TRY(hr_thread_stack_follow(track->stack, step->flags, next, step->to));
	if (step->flags & synth->branch_flags)
		HR_TRY(sample_branch(synth, track, step));
	track->stack->calls.count -= step->detail;
	return NULL;
}

static struct hr_error *take_event(struct hr_synth *synth, struct hr_track *track,
				   const struct hr_step *step)
{
	struct hr_span span = { .event = synth->events.others[step->detail],
				.ip = step->ip,
				.time = track->now.time,
				.pid = track->now.pid,
				.tid = track->now.tid,
				.cpu = track->now.cpu,
				.flags = step->flags,
				.count = 1 };

	/* Every piece states the ratio anew. */
	if (step->detail == HR_EVENT_CBR && track->ratio == step->value)
		return NULL;
	if (step->detail == HR_EVENT_CBR)
		track->ratio = step->value;
	if (!span.event)
		return NULL;

	struct hr_sample *sample = start_sample(synth, &span, 0);

	synth->text.size = 0;
	hr_synth_event_describe(synth->trace, step, take_result(synth), &synth->text);
	if (step->detail == HR_EVENT_RUN)
		sample->period = step->value;
	sample->synth = hr_buf_str(&synth->text);
	add_history(synth, track->stack, false, sample);
	return deliver(synth, sample);
}

struct hr_error *hr_synth_gap(struct hr_synth *synth, const struct hr_gap_report *gap)
{
	const struct hr_itrace_options *options = synth->trace->options;

	HR_TRY(hr_gaps_add(&synth->gaps, synth->trace->machine, gap));
	if (!options->errors || !synth->output.gap ||
	    (gap->cause == HR_GAP_OVERFLOW && options->hide_overflows) ||
	    (gap->cause == HR_GAP_LOST && options->hide_losses))
		return NULL;
	return synth->output.gap(synth->output.context, gap);
}

static __attribute__((noinline)) struct hr_error *
take_other(struct hr_synth *synth, struct hr_track *track, const struct hr_step *step)
{
	const struct hr_span *now = &track->now;

	switch (step->kind) {
	case HR_STEP_THREAD:
		change_thread(synth, track, step);
		break;
	case HR_STEP_BREAK:
		track->run = ++synth->runs;
		track->period_runs = false;
		break;
	case HR_STEP_CYCLES:
		track->cycles = step->value;
		track->cycles_are_exact = true;
		track->cycles_stay_exact = step->detail;
		break;
	case HR_STEP_EVENT:
		track->cycles_are_exact = track->cycles_stay_exact;
		return take_event(synth, track, step);
	case HR_STEP_RESULT:
		hr_result_describe(step, &synth->result);
		break;
	case HR_STEP_GAP:
		return hr_synth_gap(synth,
				    &(struct hr_gap_report){ step->detail, now->time, step->ip,
							     now->pid, now->tid, now->cpu });
	}
	return NULL;
}

struct hr_error *hr_synth_run(struct hr_synth *synth, struct hr_track *track, uint64_t last)
{
	for (; track->next < track->end; track->next++) {
		const struct hr_step *step = track->next;
		uint64_t ticks = hr_track_time_of(track, step);

		/* Another core wrote them. */
		__builtin_prefetch(step + 24);
		/* A gap is told at once, as perf does: its time is only a guess. */
		if (ticks > last && step->kind != HR_STEP_GAP)
			break;
		if (HR_UNLIKELY(ticks != track->ticks))
			set_ticks(synth->trace, track, ticks);
		if (synth->follows_only_calls && step->kind == HR_STEP_BRANCH && step->count &&
		    !(step->flags & TRACE_EDGE) && track->stack && track->stack->run == track->run)
			HR_TRY(take_call(synth, track, step));
		else if (step->kind <= HR_STEP_BRANCH)
			HR_TRY(take_code(synth, track, step));
		else
			HR_TRY(take_other(synth, track, step));
	}
	return NULL;
}
