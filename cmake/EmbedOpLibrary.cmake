# Writes the C file OUTPUT, which holds the text of each of FILES. Run with `cmake -P`.
set(entries "")
foreach(path ${FILES})
  get_filename_component(name ${path} NAME)
  file(READ ${path} text)
  string(LENGTH "${text}" length)
  string(REPLACE "\\" "\\\\" text "${text}")
  string(REPLACE "\"" "\\\"" text "${text}")
  string(REPLACE "?" "\\?" text "${text}")
  string(REPLACE "\n" "\\n\"\n     \"" text "${text}")
  string(APPEND entries "    {\"${name}\",\n     \"${text}\",\n     ${length}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"ir/syntax/text.h\"\n\n"
                     "const pwj_text pwj_library_files[] = {\n${entries}    {0},\n};\n")
