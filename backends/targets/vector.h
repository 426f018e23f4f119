/* What vector processors have in common, before each architecture says what else it lacks. */
#ifndef PWJ_BACKENDS_TARGETS_VECTOR_H
#define PWJ_BACKENDS_TARGETS_VECTOR_H

#include "lowering/capabilities.h"

pwj_capabilities pwj_cpu_capabilities(void);

#endif
