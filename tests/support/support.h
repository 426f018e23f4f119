/* Everything that tests share. All of it stands on the public API alone. */
#ifndef PWJ_TESTS_SUPPORT_H
#define PWJ_TESTS_SUPPORT_H

#include "tests/support/element.h"
#include "tests/support/folder.h"
#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/tensor.h"
#include "tests/support/values.h"

#endif
