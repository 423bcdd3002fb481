/* libbpf's header, and what its later releases added. */
#pragma once
#include <bpf/bpf_helpers.h>
#include <libbpf/bpf_core_read.h>

#ifndef bpf_core_cast
extern void *bpf_rdonly_cast(const void *object, __u32 type_id) __ksym;
#define bpf_core_cast(pointer, type)                                                               \
	((typeof(type) *)bpf_rdonly_cast(pointer, bpf_core_type_id_kernel(type)))
#endif
