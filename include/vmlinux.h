/* The kernel's types are declared on demand from BTF, so nothing is left to declare here. */
#pragma once
#define __VMLINUX_H__
