/* Sets the constructors of a static LLVM aside, for clangwrap/llvm_life.c to run. */
SECTIONS
{
	.llvm_constructors : ALIGN(8)
	{
		hr_llvm_linker_constructors = .;
		KEEP(*libLLVMSupport.a:*(.init_array))
		KEEP(*libLLVMCore.a:*(.init_array))
		KEEP(*libLLVMObject.a:*(.init_array))
		KEEP(*libLLVMJITLink.a:*(.init_array))
		KEEP(*libLLVMOrc*.a:*(.init_array))
		hr_llvm_constructors = .;
		KEEP(*libLLVM*.a:*(.init_array))
		KEEP(*libclang[A-Z]*.a:*(.init_array))
		hr_llvm_constructors_end = .;
	}
}
INSERT AFTER .init_array;
