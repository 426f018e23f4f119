# Writes the C file OUTPUT, which defines SYMBOL as a hash of TEXT and of each of FILES. Paths are
# relative to ROOT, so two checkouts of one commit agree. Run with `cmake -P`.
foreach(path ${FILES})
  file(SHA256 ${ROOT}/${path} hash)
  string(APPEND TEXT " ${path} ${hash}")
endforeach()
string(SHA256 identity "${TEXT}")
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "backends/compilers/build_identity.h"

const char ${SYMBOL}[] = "${identity}";
]])
