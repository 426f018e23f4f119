/* What vector processors have in common, before each architecture says what else it lacks. */
#ifndef PWJ_BACKENDS_CPU_CAPABILITIES_H
#define PWJ_BACKENDS_CPU_CAPABILITIES_H

#include "lowering/capabilities.h"

pwj_capabilities pwj_cpu_capabilities(void);

#endif
