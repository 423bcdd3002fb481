# Builds files into a program.

# hookrec_embed(OUTPUT SYMBOL NAME PATH [NAME PATH]...) writes a C file that defines
# `const struct hr_embedded SYMBOL[]` (base/embedded.h), ended by an entry with no name.
function(hookrec_embed output symbol)
  set(data "")
  set(table "")
  set(paths "")
  set(index 0)
  while(ARGN)
    list(POP_FRONT ARGN name path)
    set(label "${symbol}_${index}")
    string(APPEND data "HR_EMBED(${label}, \"${path}\");\n")
    string(APPEND table "\t{ \"${name}\", ${label}, ${label}_end },\n")
    list(APPEND paths "${path}")
    math(EXPR index "${index} + 1")
  endwhile()
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT
       "#include \"base/embedded.h\"\n${data}const struct hr_embedded ${symbol}[] = {\n${table}\t{ 0 },\n};\n")
  set_source_files_properties(${output} PROPERTIES OBJECT_DEPENDS "${paths}")
endfunction()
