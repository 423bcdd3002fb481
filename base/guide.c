#include "base/guide.h"

#include <stdlib.h>
#include <string.h>

enum {
	/* A few items far from the rest, as the kernel's per-CPU ones, must not widen the
	 * stretches. */
	OUTLIER_SHARE = 32,
};

void hr_guide_make(struct hr_guide *guide, const void *items, size_t stride, size_t count)
{
	size_t outliers = count / OUTLIER_SHARE, before = 0;
	uint64_t reach;

	hr_guide_deinit(guide);
	if (count < 2 || !(guide->firsts = malloc((count + 1) * sizeof(*guide->firsts))))
		return;
	/* A page that is read before it is written faults twice. */
	explicit_bzero(guide->firsts, (count + 1) * sizeof(*guide->firsts));
	guide->count = count;
	guide->base = hr_guide_address(items, stride, outliers);
	reach = hr_guide_address(items, stride, count - 1 - outliers) - guide->base;
	while (reach >> guide->shift >= count)
		guide->shift++;
	for (size_t i = 0; i < count; i++)
		guide->firsts[hr_guide_stretch(guide, hr_guide_address(items, stride, i)) -
			      guide->firsts + 1]++;
	for (size_t i = 0; i <= count; i++)
		guide->firsts[i] = before += guide->firsts[i];
}

void hr_guide_deinit(struct hr_guide *guide)
{
	free(guide->firsts);
	*guide = (struct hr_guide){ 0 };
}
