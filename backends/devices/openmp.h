/* Under OMP_PROC_BIND and its kin, an OpenMP runtime pins the thread that loads it to one core.
 * That thread's mask then no longer says which CPUs the process was given, but the runtime's list
 * of places does: it was made from the mask before. */
#ifndef PWJ_BACKENDS_DEVICES_OPENMP_H
#define PWJ_BACKENDS_DEVICES_OPENMP_H

#include "backends/devices/affinity.h"

/* `affinity` is the calling thread's. If it is the first place of a runtime that is loaded, all
 * that runtime's places are added to it. */
void pwj_undo_openmp_binding(pwj_affinity *affinity);

#endif
