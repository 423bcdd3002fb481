/* What the running kernel offers to BPF, found by trying it. Each gives NULL if it works. */
#pragma once

#include "base/error.h"

HR_MUST_USE struct hr_error *hr_try_programs(void);
HR_MUST_USE struct hr_error *hr_try_kernel_types(void);
HR_MUST_USE struct hr_error *hr_try_raw_tracepoints(void);
HR_MUST_USE struct hr_error *hr_try_ring_buffers(void);
HR_MUST_USE struct hr_error *hr_try_fentry(void);
HR_MUST_USE struct hr_error *hr_try_pinning(void);
