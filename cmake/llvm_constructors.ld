/* Sets the constructors of a static LLVM aside, for clangwrap/llvm_life.c to run. */
SECTIONS
{
	.llvm_constructors : ALIGN(8)
	{
		hr_llvm_constructors = .;
		KEEP(*libLLVM*.a:*(.init_array))
		KEEP(*libclang[A-Z]*.a:*(.init_array))
		hr_llvm_constructors_end = .;
	}
}
INSERT AFTER .init_array;
