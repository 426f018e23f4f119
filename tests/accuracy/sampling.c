#include "tests/accuracy/sampling.h"

#include "tests/support/element.h"
#include "tests/support/random.h"

#include <string.h>

/* One real number of the flat argument list. */
typedef struct slot {
    size_t column;
    size_t offset; /* within an element */
    pwj_dtype dtype;
    bool whole; /* takes small whole numbers only */
    accuracy_domain domain;
} slot;

typedef struct slots {
    size_t count;
    slot items[2 * MAX_ARGUMENTS];
} slots;

static slots list_slots(const accuracy_row *row, pwj_dtype dtype) {
    const char *letters = row_arguments(row);
    slots list = {0};
    for (size_t i = 0; letters[i]; i++) {
        const pwj_dtype argument = row_argument_dtype(row, i, dtype);
        slot next = {i, 0, test_part_dtype(argument), strchr("ni", letters[i]), row_domain(row, i)};
        for (; next.offset < test_dtype_size(argument); next.offset += test_dtype_size(next.dtype))
            list.items[list.count++] = next;
    }
    return list;
}

static void *slot_at(const slot *place, const columns *arguments, int64_t element) {
    return (char *)columns_at(arguments, place->column, element) + place->offset;
}

static unsigned slot_bits(const slot *place) {
    return place->dtype == PWJ_BOOL ? 1 : pwj_dtype_bits(place->dtype);
}

int64_t count_all_inputs(const accuracy_row *row, pwj_dtype dtype) {
    const slots list = list_slots(row, dtype);
    unsigned bits = 0;
    for (size_t i = 0; i < list.count; i++)
        bits += list.items[i].whole ? 32 : slot_bits(&list.items[i]);
    return bits <= 16 ? INT64_C(1) << bits : 0;
}

/* An odd step reaches every code, and makes the first few a fair sample of them all. */
static void enumerate(const slots *list, const columns *arguments, int64_t element) {
    uint64_t code = (uint64_t)element * 40503;
    for (const slot *place = list->items; place < list->items + list->count; place++) {
        const uint64_t values = UINT64_C(1) << slot_bits(place);
        test_store_bits(place->dtype, slot_at(place, arguments, element), code % values);
        code /= values;
    }
}

/* The first seven are those that Annexes F and G speak of. */
enum { SPECIAL_COUNT = 19, ANNEX_COUNT = 7 };

static void store_special(pwj_dtype dtype, void *part, uint64_t which) {
    const double tiny = ldexp(1, 1 - highest_exponent(dtype));
    const double magnitudes[] = {
        0, INFINITY, 1, 2, 0.5, 3, tiny * test_epsilon(dtype), tiny, largest_float(dtype)};
    test_store(dtype, part, which == 0 ? NAN : magnitudes[(which - 1) / 2] * (which % 2 ? 1 : -1));
}

static double either_sign(test_random *random, double magnitude) {
    return test_random_chance(random, 50) ? magnitude : -magnitude;
}

/* A number between 2^lowest and 2^highest, every exponent being as likely. */
static double any_exponent(test_random *random, int lowest, int highest) {
    return ldexp(test_random_uniform(random, 1, 2),
                 (int)test_random_between(random, lowest, highest - 1));
}

/* Anywhere from the nearest float to a quarter of the point away; a unit, if the point is larger.
 */
static double approach(test_random *random, double point, int digits) {
    if (point == 0)
        return either_sign(random, any_exponent(random, -2 * digits, 0));
    const int closest = ilogb(point) - digits - 3;
    const int furthest = (int)fmax(fmin(ilogb(point) - 2, 0), closest + 6);
    return point + either_sign(random, any_exponent(random, closest, furthest));
}

static double ordinary(const slot *place, test_random *random) {
    const accuracy_domain *domain = &place->domain;
    if (place->whole || !test_is_float(place->dtype))
        return floor(test_random_uniform(random, domain->low, domain->high + 1));
    return test_random_uniform(random, domain->low, domain->high);
}

static void draw_float(const slot *place, void *part, test_random *random) {
    const accuracy_domain *domain = &place->domain;
    const int digits = pwj_dtypes[place->dtype].digits;
    const uint64_t choice = test_random_below(random, 100);
    if (choice < 20) {
        test_store_bits(place->dtype, part, test_random_bits(random));
    } else if (choice < 25) {
        store_special(place->dtype, part, test_random_below(random, SPECIAL_COUNT));
    } else if (choice < 28) {
        /* Subnormals, of any number of digits. */
        const uint64_t unused = (uint64_t)test_random_between(random, 64 - digits, 63);
        test_store_bits(place->dtype, part, test_random_bits(random) >> unused);
        test_store(place->dtype, part, either_sign(random, test_load(place->dtype, part)));
    } else if (choice < 40) {
        test_store(place->dtype, part,
                   either_sign(random, any_exponent(random, -digits - 2, digits + 2)));
    } else if (choice < 44) {
        test_store(place->dtype, part, 0.5 * rint(2 * ordinary(place, random)));
    } else if (choice < 59 && domain->near_count) {
        const double point = domain->near[test_random_below(random, domain->near_count)];
        test_store(place->dtype, part, approach(random, point, digits));
    } else if (choice >= 59 && choice < 74 && domain->period != 0) {
        const int reach = test_random_chance(random, 50) ? 6 : digits;
        const double multiple = either_sign(random, floor(any_exponent(random, -1, reach)));
        test_store(place->dtype, part, approach(random, multiple * domain->period, digits));
    } else {
        test_store(place->dtype, part, ordinary(place, random));
    }
}

static void draw(const slot *place, void *part, pwj_math math, test_random *random) {
    if (place->whole || math == PWJ_MATH_FAST)
        test_store(place->dtype, part, ordinary(place, random));
    else if (test_is_float(place->dtype))
        draw_float(place, part, random);
    else
        test_random_element(random, place->dtype, part);
}

/* Makes the element the combination of special values that has its number, if there is one. */
static bool combine_specials(const slots *list, const columns *arguments, int64_t element) {
    const uint64_t choices = list->count <= 2 ? SPECIAL_COUNT : ANNEX_COUNT;
    const int64_t combinations = (int64_t)pow((double)choices, (double)list->count);
    const int64_t room = arguments->length / 2;
    if (element >= combinations || element >= room)
        return false;
    /* When they do not all fit, a large prime step spreads those that do. */
    uint64_t code = (uint64_t)(element * 1000003 % combinations);
    for (const slot *place = list->items; place < list->items + list->count; place++) {
        if (test_is_float(place->dtype) && !place->whole)
            store_special(place->dtype, slot_at(place, arguments, element), code % choices);
        code /= choices;
    }
    return true;
}

static void steer(const batch *samples, const slots *list, int64_t element, test_random *random) {
    double before[2 * MAX_ARGUMENTS] = {0};
    double after[2 * MAX_ARGUMENTS];
    for (size_t i = 0; i < list->count; i++)
        before[i] =
            test_load(list->items[i].dtype, slot_at(&list->items[i], &samples->arguments, element));
    memcpy(after, before, sizeof after);
    samples->row->steer(after, samples->dtype, test_random_uniform(random, 0, 1));
    for (size_t i = 0; i < list->count; i++)
        if (after[i] != before[i]) /* a large integer would not survive the trip */
            test_store(list->items[i].dtype, slot_at(&list->items[i], &samples->arguments, element),
                       after[i]);
}

static void confine(const slot *place, void *part, test_random *random) {
    const double value = test_load(place->dtype, part);
    const accuracy_domain *domain = &place->domain;
    if ((domain->confined && !(value >= domain->low && value <= domain->high)) ||
        (domain->finite && !isfinite(value)))
        test_store(place->dtype, part, ordinary(place, random));
}

static void draw_element(const batch *samples, const slots *list, int64_t element,
                         test_random *random) {
    const columns *arguments = &samples->arguments;
    for (const slot *place = list->items; place < list->items + list->count; place++)
        draw(place, slot_at(place, arguments, element), samples->math, random);
    if (samples->math == PWJ_MATH_FAST || combine_specials(list, arguments, element))
        return;
    if (samples->row->steer && element % 2)
        steer(samples, list, element, random);
}

void draw_samples(batch *samples, int64_t length, uint64_t seed) {
    const char *letters = row_arguments(samples->row);
    const int64_t all = count_all_inputs(samples->row, samples->dtype);
    const bool exhaustive = all && length >= all;
    columns *arguments = &samples->arguments;
    *arguments = (columns){.count = strlen(letters), .length = exhaustive ? all : length};
    for (size_t i = 0; i < arguments->count; i++)
        arguments->dtypes[i] = row_argument_dtype(samples->row, i, samples->dtype);
    columns_allocate(arguments);

    const slots list = list_slots(samples->row, samples->dtype);
    test_random random = {seed};
    for (int64_t element = 0; element < arguments->length; element++) {
        if (exhaustive)
            enumerate(&list, arguments, element);
        else
            draw_element(samples, &list, element, &random);
        for (const slot *place = list.items; place < list.items + list.count; place++)
            confine(place, slot_at(place, arguments, element), &random);
    }
}
