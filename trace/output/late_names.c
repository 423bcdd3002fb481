#include "trace/output/late_names.h"

#include "trace/output/printer_state.h"

static struct hr_error *fill_and_write(void *context, const struct hr_handover_batch *batch)
{
	struct hr_late_names *late = context;
	/* The other thread uses what lies beside the original, so its CPU would keep taking it. */
	struct hr_buf out = late->output->text;

	hr_fill_gaps(late->namer, &batch->text, (const void *)batch->items.data,
		     batch->items.size / sizeof(struct hr_name_gap), &out);
	late->output->text = out;
	return hr_text_output_pump(late->output);
}

struct hr_error *hr_late_names_init(struct hr_late_names *late, struct hr_printer *printer,
				    struct hr_text_output *output)
{
	late->handover.take = fill_and_write;
	late->handover.context = late;
	late->output = output;
	/* The name itself says whether a chain ends at it. */
	if (!printer->options->stop_at)
		printer->gaps = &late->handover.next.items;
	return hr_printer_create(printer->options, printer->header, printer->machine, &late->namer);
}

void hr_late_names_deinit(struct hr_late_names *late)
{
	hr_handover_deinit(&late->handover);
	hr_printer_destroy_ptr(&late->namer);
}
