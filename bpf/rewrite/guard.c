/* The tests at a program's start: whether the run is on, and whose event this is. */
#include <fnmatch.h>

#include "base/text.h"
#include "base/tracefs.h"
#include "base/tracefs_format.h"
#include "bpf/feedback.h"
#include "bpf/program.h"
#include "bpf/target.h"

/* These are about a task that need not be the current one. */
static const struct scheduler_event {
	const char *name;
	const char *field; /* of the record, which holds that task's id */
	int argument;	   /* of the raw tracepoint, which points to it */
} scheduler_events[] = {
	{ "sched_switch", "next_pid", 2 },  { "sched_wakeup", "pid", 0 },
	{ "sched_waking", "pid", 0 },	    { "sched_wakeup_new", "pid", 0 },
	{ "sched_migrate_task", "pid", 0 }, { "sched_move_numa", "pid", 0 },
	{ "sched_pi_setprio", "pid", 0 },   { "sched_process_free", "pid", 0 },
	{ "sched_process_hang", "pid", 0 }, { "sched_stat_blocked", "pid", 0 },
	{ "sched_stat_iowait", "pid", 0 },  { "sched_stat_runtime", "pid", 0 },
	{ "sched_stat_sleep", "pid", 0 },   { "sched_stat_wait", "pid", 0 },
	{ "sched_wait_task", "pid", 0 },    { "sched_kthread_stop", "pid", 0 },
};

/* Tracepoints that fire in interrupts, and so say nothing of the task that they find running. */
static const char *const interrupt_events[] = {
	"*irq*",  "*timer_e*", "tasklet_*", "nmi_*", "ipi_e*", "*_complete*",
	"*_done", "napi_*",    "netif_*",   "tcp_*", "*_skb",  "inet_sock_*",
};

static const struct hr_task_place current = { HR_TASK_CURRENT, 0 };

static bool matches_any(const char *const *patterns, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!fnmatch(patterns[i], name, 0))
			return true;
	return false;
}

/* The first that the section matches, or NULL. */
static const struct scheduler_event *scheduler_event_of(const struct hr_program *program)
{
	const struct hr_program_section *section = &program->section;

	if (*section->system && fnmatch(section->system, "sched", 0))
		return NULL;
	HR_ARRAY_FOR_EACH(event, scheduler_events)
		if (!fnmatch(section->event, event->name, FNM_EXTMATCH))
			return event;
	return NULL;
}

/* Leaves `place` as it is unless the program's event has another task. */
static struct hr_error *find_other_task(const struct hr_program *program,
					struct hr_task_place *place)
{
	const struct scheduler_event *event = scheduler_event_of(program);
	HR_AUTO_FORMAT struct hr_tracefs_format format = { 0 };
	const struct hr_tracefs_field *field;
	HR_AUTO_CLOSE int tracefs = -1;

	if (!event || program->scope == HR_SCOPE_SECTION ||
	    strcmp(program->section.event, event->name))
		return NULL;
	if (program->section.type != BPF_PROG_TYPE_TRACEPOINT) {
		*place = (struct hr_task_place){ HR_TASK_POINTER,
						 event->argument * (int)sizeof(uint64_t) };
		return NULL;
	}
	HR_TRY(hr_tracefs_open(&tracefs));
	HR_TRY(hr_tracefs_format(tracefs, "sched", event->name, &format));
	field = hr_tracefs_field(&format, event->field);
	if (field)
		*place = (struct hr_task_place){ HR_TASK_ID, (int)field->offset };
	return NULL;
}

static bool runs_for_a_task(const struct hr_program *program)
{
	switch (program->section.type) {
	case BPF_PROG_TYPE_TRACING:
		return program->section.attach_type != BPF_TRACE_ITER;
	case BPF_PROG_TYPE_LSM:
		return program->section.attach_type == BPF_LSM_MAC;
	case BPF_PROG_TYPE_TRACEPOINT:
	case BPF_PROG_TYPE_KPROBE:
	case BPF_PROG_TYPE_RAW_TRACEPOINT:
	case BPF_PROG_TYPE_RAW_TRACEPOINT_WRITABLE:
	case BPF_PROG_TYPE_PERF_EVENT:
		return true;
	default:
		return false;
	}
}

static bool is_gated(const struct hr_object *object, const struct hr_program *program)
{
	enum hr_attachment attachment = program->section.attachment;

	return object->options.gated &&
	       (attachment == HR_ATTACH_TRACEPOINT || attachment == HR_ATTACH_PROBE ||
		attachment == HR_ATTACH_PROFILE || program->scope != HR_SCOPE_SECTION);
}

static bool keeps_to_target(const struct hr_object *object, const struct hr_program *program)
{
	const struct hr_object_options *options = &object->options;

	return options->target && runs_for_a_task(program) &&
	       (options->only_target || (program->scope == HR_SCOPE_ON && !options->system_wide));
}

static bool prints(const struct hr_program *program)
{
	static const enum bpf_func_id helpers[] = {
		BPF_FUNC_ringbuf_reserve, BPF_FUNC_ringbuf_reserve_dynptr,
		BPF_FUNC_ringbuf_output,  BPF_FUNC_trace_printk,
		BPF_FUNC_trace_vprintk,	  BPF_FUNC_perf_event_output,
	};

	HR_VEC_FOR_EACH(function, &program->reach)
		HR_ARRAY_FOR_EACH(helper, helpers)
			if (hr_function_calls_helper(*function, *helper))
				return true;
	return false;
}

/* ON_ALL is for interrupts, so of the kernel's functions it takes only these for a task's own. */
static bool may_be_an_interrupt(const struct hr_program *program)
{
	static const char *const own_functions[] = { "*vfs_*", "*sys*", "*tty_*", "*pipe_*" };
	const char *section = program->section.name;

	if (*program->section.event)
		return matches_any(interrupt_events, HR_ARRAY_SIZE(interrupt_events),
				   program->section.event);
	if (program->section.type == BPF_PROG_TYPE_PERF_EVENT)
		return true;
	return program->scope == HR_SCOPE_ON_ALL && *section != 'u' &&
	       !matches_any(own_functions, HR_ARRAY_SIZE(own_functions), section);
}

/* A command's processes are neither hookrec nor those that were there to read its output. */
static bool may_feed_back(const struct hr_object *object, const struct hr_program *program)
{
	if (object->options.target_is_command && keeps_to_target(object, program))
		return false;
	return object->options.gated && program->scope != HR_SCOPE_SECTION &&
	       runs_for_a_task(program) && !may_be_an_interrupt(program) && prints(program);
}

bool hr_guard_is_needed(const struct hr_object *object, const struct hr_program *program)
{
	return is_gated(object, program) || keeps_to_target(object, program);
}

static struct hr_error *emit_gate(struct hr_object *object, const struct hr_program *program,
				  struct hr_asm *code)
{
	size_t is_open;

	if (object->gate < 0)
		HR_TRY(hr_asm_create_array(HR_OWN_MAP_PREFIX "gate", 1, 0, &object->gate));
	hr_asm_map_value(code, BPF_REG_0, object->gate);
	hr_asm_load(code, BPF_DW, BPF_REG_0, BPF_REG_0, 0);
	is_open = hr_asm_jump_if(code, BPF_JNE, BPF_REG_0, 0);
	hr_asm_return(code, program->section.type == BPF_PROG_TYPE_TRACEPOINT);
	hr_asm_land(code, is_open);
	return NULL;
}

/* Returns what has no effect. For a tracepoint, 0 would hide the event from every perf user. */
static void emit_leave(const struct hr_object *object, const struct hr_program *program,
		       struct hr_asm *code)
{
	hr_asm_return(code, program->section.type == BPF_PROG_TYPE_TRACEPOINT &&
				    (program->returns_only_zero || !object->options.system_wide));
}

/* Leaves unless one of the tasks is in the target. */
static struct hr_error *emit_target_test(struct hr_object *object, const struct hr_program *program,
					 struct hr_task_place other, struct hr_asm *code)
{
	size_t if_inside, if_other_inside;

	HR_TRY(hr_target_emit_test(object->options.target, code, current));
	if_inside = if_other_inside = hr_asm_jump_if(code, BPF_JEQ, BPF_REG_0, 0);
	if (other.kind != HR_TASK_CURRENT) {
		HR_TRY(hr_target_emit_test(object->options.target, code, other));
		if_other_inside = hr_asm_jump_if(code, BPF_JEQ, BPF_REG_0, 0);
	}
	emit_leave(object, program, code);
	hr_asm_land(code, if_inside);
	hr_asm_land(code, if_other_inside);
	return NULL;
}

/*
 * Leaves if one of the tasks is hookrec's. A switch matters as much to its other task, so it is
 * left out only if that is hookrec's too, or idle.
 */
static struct hr_error *emit_feedback_test(struct hr_object *object,
					   const struct hr_program *program,
					   struct hr_task_place other, struct hr_asm *code)
{
	bool is_switch = other.kind != HR_TASK_CURRENT && scheduler_event_of(program)->argument;
	size_t if_foreign;

	if (!object->feedback)
		HR_TRY(hr_target_create(object->options.btf_path, &object->feedback));
	hr_asm_imm(code, BPF_MOV, BPF_REG_9, !is_switch);
	for (int i = 0; i <= (other.kind != HR_TASK_CURRENT); i++) {
		HR_TRY(hr_target_emit_test(object->feedback, code, i ? other : current));
		if (is_switch)
			hr_asm_reg(code, BPF_MUL, BPF_REG_0, BPF_REG_7);
		hr_asm_reg(code, is_switch ? BPF_OR : BPF_AND, BPF_REG_9, BPF_REG_0);
	}
	if_foreign = hr_asm_jump_if(code, BPF_JNE, BPF_REG_9, 0);
	emit_leave(object, program, code);
	hr_asm_land(code, if_foreign);
	return NULL;
}

struct hr_error *hr_guard_emit(struct hr_object *object, const struct hr_program *program,
			       struct hr_asm *code)
{
	bool targeted = keeps_to_target(object, program), loops = may_feed_back(object, program);
	struct hr_task_place other = current;

	if (is_gated(object, program))
		HR_TRY(emit_gate(object, program, code));
	if (!targeted && !loops)
		return NULL;
	HR_TRY(find_other_task(program, &other));
	hr_asm_reg(code, BPF_MOV, BPF_REG_6, BPF_REG_1);
	if (targeted)
		HR_TRY(emit_target_test(object, program, other, code));
	if (loops)
		HR_TRY(emit_feedback_test(object, program, other, code));
	hr_asm_reg(code, BPF_MOV, BPF_REG_1, BPF_REG_6);
	return NULL;
}

void hr_guard_explain(const struct hr_object *object, const struct hr_program *program)
{
	const struct scheduler_event *event = scheduler_event_of(program);

	if (!object->options.only_target || !object->options.target ||
	    program->section.attachment == HR_ATTACH_NOTHING ||
	    program->section.attachment == HR_ATTACH_CGROUP)
		return;
	if (!runs_for_a_task(program))
		hr_warn(object->options.log,
			"--only-target does not apply to '%s', which runs in no task's name",
			program->function->name);
	else if (event && program->scope == HR_SCOPE_SECTION)
		hr_warn(object->options.log,
			"--only-target hides from '%s' each %s that another task %s; ON() takes an "
			"event if either of its tasks is in the target",
			program->function->name, event->name,
			event->argument ? "makes to the target" : "fires for the target");
}

struct hr_error *hr_object_leave_out_hookrec(const struct hr_object *object, struct hr_buf *names)
{
	HR_AUTO_VEC hr_pids carriers = { 0 };
	struct hr_proc_task task;

	if (!object->feedback)
		return NULL;
	HR_TRY(hr_find_output_carriers(&carriers));
	names->size = 0;
	HR_VEC_FOR_EACH(pid, &carriers)
		if (hr_proc_task(*pid, &task))
			hr_buf_printf(names, "%s%s (%d)", names->size ? ", " : "", task.name, *pid);
	return hr_target_add_hookrec(object->feedback, carriers.items, carriers.count);
}
