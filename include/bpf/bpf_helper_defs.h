/* libbpf's header, which its bpf_helpers.h includes. */
#pragma once
#include <bpf/bpf_helpers.h>
