#include "trace/output/late_names.h"

#include "trace/output/printer_state.h"

static struct hr_error *fill_and_write(void *context, const struct hr_handover_batch *batch)
{
	struct hr_late_names *late = context;
	const struct hr_name_gap *gaps = (const void *)batch->items.data;
	struct hr_buf *out = &late->output->text;
	size_t count = batch->items.size / sizeof(*gaps), at = 0;

	if (late->namer->memo) {
		for (size_t i = 0; i < count; i++)
			hr_memo_expect(late->namer->memo, &gaps[i].spot, gaps[i].style);
		hr_memo_prefetch(late->namer->memo);
	}
	for (size_t i = 0; i < count; at = gaps[i++].at) {
		if (gaps[i].at > at)
			hr_buf_add(out, batch->text.data + at, gaps[i].at - at);
		hr_print_spot(late->namer, &gaps[i].spot, gaps[i].style, 0, out);
	}
	hr_buf_add(out, batch->text.data + at, batch->text.size - at);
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
