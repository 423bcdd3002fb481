/* A module to probe: writing a number to its parameter runs code with known values. */
#include <linux/module.h>

struct job {
	long id;
	int priority : 4;
};

static volatile long sink;

static __always_inline void halve(long amount)
{
	sink = amount / 2;
}

int probed_work(struct job *job, int weight);

noinline int probed_work(struct job *job, int weight)
{
	long total = job->id * weight;

	OPTIMIZER_HIDE_VAR(total);
	halve(total); /* mark: total */
	return -weight;
}

static int set_trigger(const char *text, const struct kernel_param *parameter)
{
	struct job job = { .priority = -2 };
	int error = kstrtol(text, 10, &job.id);

	if (!error)
		sink = probed_work(&job, 3);
	return error;
}

static const struct kernel_param_ops trigger_ops = { .set = set_trigger };
module_param_cb(trigger, &trigger_ops, NULL, 0200);
MODULE_DESCRIPTION("Code for tests to probe");
MODULE_LICENSE("Dual MIT/GPL");
