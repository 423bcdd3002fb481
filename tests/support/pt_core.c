#include "tests/support/pt_core.h"

enum {
	TSC_PER_MTC = PT_TSC_PER_CTC << PT_MTC_SHIFT,
	SHORT_TNT = 6,
	LONG_TNT = 47,
};

static void put(struct pt_core *core, struct pt_packet packet)
{
	size_t before = core->trace.size;

	pt_add_packet(&core->trace, packet);
	core->since_psb += core->trace.size - before;
}

#define PUT(core, ...) put(core, (struct pt_packet){ .type = __VA_ARGS__ })

static void put_cycles(struct pt_core *core)
{
	if (core->options->cyc && core->cycles)
		PUT(core, ppt_cyc, .payload.cyc.value = core->cycles);
	core->cycles = 0;
}

static void put_ip(struct pt_core *core, enum pt_packet_type type, uint64_t ip)
{
	uint64_t change = ip ^ core->last_ip;
	enum pt_ip_compression form = change >> 32   ? pt_ipc_sext_48
				      : change >> 16 ? pt_ipc_update_32
						     : pt_ipc_update_16;

	PUT(core, type, .payload.ip = { form, core->last_ip = ip });
}

void pt_core_flush(struct pt_core *core)
{
	if (!core->bit_count)
		return;
	put_cycles(core);
	PUT(core, core->bit_count > SHORT_TNT ? ppt_tnt_64 : ppt_tnt_8,
	    .payload.tnt = { core->bit_count, core->bits });
	for (unsigned int i = 0; i < core->deferred_count; i++)
		put_ip(core, ppt_tip, core->deferred[i]);
	core->bits = core->bit_count = core->deferred_count = 0;
}

static void settle(struct pt_core *core)
{
	pt_core_flush(core);
	put_cycles(core);
}

void pt_core_tell_time(struct pt_core *core)
{
	if (core->options->timeless)
		return;
	settle(core);
	PUT(core, ppt_tsc, .payload.tsc.tsc = core->tsc);
	if (core->options->mtc)
		PUT(core, ppt_tma,
		    .payload.tma = { core->tsc / PT_TSC_PER_CTC, core->tsc % PT_TSC_PER_CTC });
}

static void put_mode(struct pt_core *core)
{
	PUT(core, ppt_mode, .payload.mode = { pt_mol_exec, .bits.exec.csl = 1 });
}

void pt_core_psb(struct pt_core *core, uint64_t ip)
{
	pt_core_flush(core);
	PUT(core, ppt_psb);
	core->last_ip = core->depth = core->since_psb = 0;
	pt_core_tell_time(core);
	PUT(core, ppt_cbr, .payload.cbr.ratio = core->ratio);
	if (core->on) {
		PUT(core, ppt_pip, .payload.pip.cr3 = 0x1000);
		put_mode(core);
		put_ip(core, ppt_fup, ip);
	}
	PUT(core, ppt_psbend);
}

void pt_core_set_ratio(struct pt_core *core, unsigned int ratio)
{
	settle(core);
	PUT(core, ppt_cbr, .payload.cbr.ratio = core->ratio = ratio);
}

void pt_core_spend(struct pt_core *core, unsigned int cycles)
{
	uint64_t period = core->tsc / TSC_PER_MTC;

	core->cycles += cycles;
	core->tsc_fraction += (uint64_t)cycles * PT_BASE_RATIO;
	core->tsc += core->tsc_fraction / core->ratio;
	core->tsc_fraction %= core->ratio;
	while (core->options->mtc && period++ < core->tsc / TSC_PER_MTC) {
		settle(core);
		PUT(core, ppt_mtc, .payload.mtc.ctc = period);
	}
}

void pt_core_enable(struct pt_core *core, uint64_t ip)
{
	put_cycles(core);
	put_mode(core);
	put_ip(core, ppt_tip_pge, ip);
	core->on = true;
}

void pt_core_disable(struct pt_core *core)
{
	settle(core);
	PUT(core, ppt_tip_pgd, .payload.ip.ipc = pt_ipc_suppressed);
	core->on = false;
}

void pt_core_interrupt(struct pt_core *core, uint64_t ip, uint64_t handler)
{
	settle(core);
	put_ip(core, ppt_fup, ip);
	if (handler)
		put_ip(core, ppt_tip, handler);
	else
		pt_core_disable(core);
}

void pt_core_overflow(struct pt_core *core, uint64_t ip)
{
	settle(core);
	PUT(core, ppt_ovf);
	pt_core_tell_time(core);
	PUT(core, ppt_fup, .payload.ip = { pt_ipc_sext_48, core->last_ip = ip });
	core->depth = 0;
}

void pt_core_conditional(struct pt_core *core, bool taken)
{
	core->bits = core->bits << 1 | taken;
	if (++core->bit_count == (core->defers_tips ? LONG_TNT : SHORT_TNT))
		pt_core_flush(core);
}

void pt_core_indirect(struct pt_core *core, uint64_t to)
{
	if (core->defers_tips && core->bit_count &&
	    core->deferred_count < HR_ARRAY_SIZE(core->deferred)) {
		core->deferred[core->deferred_count++] = to;
		return;
	}
	settle(core);
	put_ip(core, ppt_tip, to);
}

void pt_core_call(struct pt_core *core, uint64_t return_address)
{
	core->returns[core->top++ % HR_ARRAY_SIZE(core->returns)] = return_address;
	core->depth += core->depth < HR_ARRAY_SIZE(core->returns);
}

void pt_core_return(struct pt_core *core, uint64_t to)
{
	bool expected = false;

	if (core->depth) {
		core->depth--;
		expected = core->returns[--core->top % HR_ARRAY_SIZE(core->returns)] == to;
	}
	if (expected && !core->options->noretcomp) {
		pt_core_conditional(core, true);
		return;
	}
	/* A return's TIP is never deferred. */
	settle(core);
	put_ip(core, ppt_tip, to);
}
