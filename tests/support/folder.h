#ifndef PWJ_TESTS_SUPPORT_FOLDER_H
#define PWJ_TESTS_SUPPORT_FOLDER_H

/* The path of a new, empty, private folder, which is removed when the test ends. */
const char *test_temporary_folder(void);

#endif
