#include "tests/backends/compilers/llvm/simt/specimen.h"

#include "base/memory.h"
#include "lowering/plan/simt/general.h"
#include "lowering/statements.h"
#include "tests/support/support.h"

enum { MOST_RANK = 6, MOST_OPERANDS = 10, MOST_NODES = 4096, LEAST_ELEMENTS = 5000 };

static const uint64_t mixer = 0x9e3779b97f4a7c15;

/* Offsets are in bytes from the start of the block, until that is allocated. */
typedef struct operand {
    pwj_program_operand form;
    int64_t size;
    int64_t offset;
    int64_t strides[MOST_RANK];
} operand;

typedef struct maker {
    test_random random;
    specimen *s;
    int32_t rank;
    int64_t extents[MOST_RANK];
    operand operands[MOST_OPERANDS];
    uint32_t count;
    unsigned rounds; /* of extra mixing, which make the program long */
    pwj_node *nodes;
} maker;

/* ---- Layouts --------------------------------------------------------------------------------- */

static bool chance(maker *m, unsigned percent) {
    return test_random_chance(&m->random, percent);
}

/* Chance seldom gives long rows that do not divide into chunks. */
static void choose_odd_rows(maker *m) {
    m->rank = 2 + chance(m, 30);
    m->extents[2] = m->extents[1] = test_random_between(&m->random, 260, 1100);
    m->extents[0] = LEAST_ELEMENTS / m->extents[1] + 1;
    if (m->rank == 3)
        m->extents[1] = 2;
}

static void choose_shape(maker *m) {
    static const int64_t extents[] = {2, 3, 3, 4, 5, 8, 12, 16, 20, 33, 48, 64, 65, 80, 128};
    static const int32_t ranks[] = {1, 2, 2, 2, 2, 3, 3, 3, 4, MOST_RANK};
    m->rank = TEST_PICK(&m->random, ranks);
    const int32_t filler = (int32_t)test_random_below(&m->random, (uint64_t)m->rank);
    int64_t count = 1;
    for (int32_t d = 0; d < m->rank; d++) {
        m->extents[d] = d == filler ? 1 : TEST_PICK(&m->random, extents);
        if (count * m->extents[d] > LEAST_ELEMENTS)
            m->extents[d] = 2;
        count *= m->extents[d];
    }
    m->extents[filler] = LEAST_ELEMENTS / count + test_random_between(&m->random, 1, 3);
    if (m->extents[filler] > 16 && chance(m, 60))
        m->extents[filler] = (m->extents[filler] + 15) / 16 * 16;
}

/* Lays out an operand whose elements are `step` apart, in memory of its own. */
static void choose_layout(maker *m, operand *o, int64_t step) {
    const bool is_input = o->form.role != PWJ_ROLE_OUTPUT;
    const unsigned oddity = is_input ? 12 : 5;
    const int32_t fastest = chance(m, is_input ? 35 : 10)
                                ? (int32_t)test_random_below(&m->random, (uint64_t)m->rank)
                                : m->rank - 1;
    int64_t span = step * o->size;
    o->offset = (int64_t)m->s->size + (chance(m, oddity + 8) ? o->size : 0);
    for (int32_t turn = m->rank; turn >= 0; turn--) {
        const int32_t d = turn == m->rank ? fastest : turn;
        if (turn == fastest || (is_input && chance(m, oddity)))
            continue;
        o->strides[d] = span;
        if (chance(m, oddity / 2)) {
            o->offset += span * (m->extents[d] - 1);
            o->strides[d] = -span;
        }
        span *= m->extents[d] + (chance(m, oddity) ? test_random_between(&m->random, 1, 4) : 0);
    }
    m->s->size += (size_t)(span + o->size + 63) / 64 * 64;
}

static void add_operands(maker *m, pwj_role role) {
    static const pwj_dtype dtypes[] = {PWJ_UINT8, PWJ_UINT16, PWJ_UINT16, PWJ_UINT32, PWJ_UINT64};
    operand *o = &m->operands[m->count++];
    o->form = (pwj_program_operand){role, TEST_PICK(&m->random, dtypes), 1, 0};
    o->form.parts += o->form.stored != PWJ_UINT8 && chance(m, 15);
    o->size = (int64_t)pwj_dtypes[o->form.stored].size * o->form.parts;
    if (role == PWJ_ROLE_POSITION) {
        *o = (operand){.form = {role, PWJ_INT64, 1}, .size = 1, .offset = 1LL << 40};
        for (int32_t d = 0; d < m->rank; d++)
            o->strides[d] = test_random_between(&m->random, 0, 1) << (8 * d);
        return;
    }
    const int64_t step = chance(m, 15) ? test_random_between(&m->random, 2, 4) : 1;
    choose_layout(m, o, step);
    /* Often the gaps are operands too. */
    const bool is_grouped = m->count + step < MOST_OPERANDS - 2 && chance(m, 70);
    for (int64_t member = 1; is_grouped && member < step; member++) {
        m->operands[m->count] = *o;
        m->operands[m->count++].offset += member * o->size;
    }
}

static void choose_operands(maker *m) {
    pwj_program *program = &m->s->program;
    do
        add_operands(m, PWJ_ROLE_OUTPUT);
    while (m->count < 3 && chance(m, 20));
    program->output_count = m->count;
    do
        add_operands(m, PWJ_ROLE_INPUT);
    while (m->count < 6 && chance(m, 50));
    if (chance(m, 15)) { /* in place */
        m->operands[m->count] = m->operands[0];
        m->operands[m->count++].form.role = PWJ_ROLE_INPUT;
    }
    if (chance(m, 15)) {
        add_operands(m, PWJ_ROLE_POSITION);
        m->s->space.position_count = 1;
    }
    program->operand_count = m->count;
    for (uint32_t i = 0; i < m->count; i++)
        program->operands[i] = m->operands[i].form;
}

/* Chance seldom gives narrow planes that are turned into dense pixels, or bytes at any offset. */
static void choose_pixels(maker *m) {
    static const int64_t channels[] = {3, 5, 6, 7, 10, 21, 31};
    const int64_t planes = TEST_PICK(&m->random, channels);
    const int64_t pixels = 16 * test_random_between(&m->random, 14, 60);
    pwj_program *program = &m->s->program;
    m->rank = 3;
    memcpy(m->extents, (int64_t[]){planes, pixels, 2}, 3 * sizeof(int64_t));
    program->output_count = 1;
    program->operand_count = m->count = 2 + chance(m, 50);
    for (uint32_t i = 0; i < m->count; i++) {
        const int64_t size = 1 + chance(m, 30),
                      shift = i ? test_random_between(&m->random, 0, 7) : 0;
        const bool is_planar = i == 1 && chance(m, 75);
        m->operands[i] = (operand){
            .form = {i ? PWJ_ROLE_INPUT : PWJ_ROLE_OUTPUT, size == 1 ? PWJ_UINT8 : PWJ_UINT16, 1},
            .size = size,
            .offset = (int64_t)m->s->size + (shift < 4 ? shift * size : 0),
            .strides = {is_planar ? pixels * size : size, is_planar ? size : planes * size,
                        planes * pixels * size}};
        program->operands[i] = m->operands[i].form;
        m->s->size += (size_t)(2 * planes * pixels * size + 127) / 64 * 64;
    }
}

/* ---- The program, and the same in C ---------------------------------------------------------- */

static pwj_ref node(maker *m, pwj_op op, pwj_dtype dtype, pwj_ref a, pwj_ref b,
                    uint64_t immediate) {
    m->nodes[m->s->program.body.node_count] =
        (pwj_node){.op = op, .dtype = dtype, .operands = {a, b}, .immediate = immediate};
    return m->s->program.body.node_count++;
}

static void write_program(maker *m) {
    pwj_program *program = &m->s->program;
    pwj_ref *results = test_allocate(sizeof *results * 2 * MOST_OPERANDS);
    m->nodes = test_allocate(MOST_NODES * sizeof *m->nodes);
    program->body = (pwj_graph){.nodes = m->nodes, .node_count = 1, .results = results};
    program->name = program->body.name = "specimen";
    program->uniform_count = 1;
    const pwj_ref factor = node(m, PWJ_OP_CONSTANT, PWJ_UINT64, 0, 0, mixer);
    pwj_ref sum = node(m, PWJ_OP_UNIFORM, PWJ_UINT64, 0, 0, 0);
    for (uint32_t i = program->output_count; i < m->count; i++)
        for (unsigned part = 0; part < program->operands[i].parts; part++) {
            pwj_ref x = node(m, PWJ_OP_PARAMETER, program->operands[i].stored, 0, 0, 2 * i + part);
            x = node(m, PWJ_OP_CONVERT, PWJ_UINT64, x, 0, 0);
            sum = node(m, PWJ_OP_MUL, PWJ_UINT64, node(m, PWJ_OP_ADD, PWJ_UINT64, sum, x, 0),
                       factor, 0);
        }
    for (unsigned round = 0; round < m->rounds; round++)
        sum = node(m, PWJ_OP_MUL, PWJ_UINT64, sum, factor, 0);
    for (uint32_t i = 0; i < program->output_count; i++)
        for (unsigned part = 0; part < program->operands[i].parts; part++) {
            sum = node(m, PWJ_OP_MUL, PWJ_UINT64, sum, factor, 0);
            const pwj_dtype stored = program->operands[i].stored;
            const pwj_ref unused =
                node(m, PWJ_OP_CONSTANT, PWJ_UINT64, 0, 0, 64 - pwj_dtype_bits(stored));
            const pwj_ref top = node(m, PWJ_OP_SHIFT_RIGHT, PWJ_UINT64, sum, unused, 0);
            results[program->body.result_count++] = node(m, PWJ_OP_CONVERT, stored, top, 0, 0);
        }
    uint64_t *by_node =
        memset(test_allocate(MOST_NODES * sizeof *by_node), 0, MOST_NODES * sizeof *by_node);
    program->varies_with = pwj_find_dependences(&program->body, by_node);
}

static int64_t offset_of(const maker *m, const operand *o, int64_t number) {
    int64_t offset = o->offset;
    for (int32_t d = 0; d < m->rank; number /= m->extents[d++])
        offset += number % m->extents[d] * o->strides[d];
    return offset;
}

static void grant(const specimen *s, int64_t offset, size_t size, unsigned char right) {
    for (size_t i = 0; i < size; i++)
        s->rights[(size_t)offset + i] |= right;
}

static void expect_element(const maker *m, int64_t number) {
    const specimen *s = m->s;
    uint64_t sum = s->uniform;
    for (uint32_t i = s->program.output_count; i < m->count; i++) {
        const operand *o = &m->operands[i];
        const size_t size = pwj_dtypes[o->form.stored].size;
        int64_t offset = offset_of(m, o, number);
        for (unsigned part = 0; part < o->form.parts; part++, offset += (int64_t)size) {
            uint64_t x = (uint64_t)offset;
            if (o->form.role == PWJ_ROLE_INPUT) {
                x = 0;
                memcpy(&x, s->memory + offset, size);
                grant(s, offset, size, SPECIMEN_READABLE);
            }
            sum = (sum + x) * mixer;
        }
    }
    for (unsigned round = 0; round < m->rounds; round++)
        sum *= mixer;
    for (uint32_t i = 0; i < s->program.output_count; i++) {
        const operand *o = &m->operands[i];
        const size_t size = pwj_dtypes[o->form.stored].size;
        int64_t offset = offset_of(m, o, number);
        for (unsigned part = 0; part < o->form.parts; part++, offset += (int64_t)size) {
            sum *= mixer;
            memcpy(s->expected + offset, (char *)&sum + sizeof sum - size, size);
            grant(s, offset, size, SPECIMEN_WRITABLE);
        }
    }
}

/* ---- The call -------------------------------------------------------------------------------- */

static void fill_memory(maker *m) {
    specimen *s = m->s;
    s->memory = test_allocate(s->size);
    s->expected = test_allocate(s->size);
    s->rights = test_allocate(s->size);
    for (size_t i = 0; i < s->size; i += sizeof(uint64_t)) {
        const uint64_t bits = test_random_bits(&m->random);
        memcpy(s->memory + i, &bits, sizeof bits);
    }
    memcpy(s->expected, s->memory, s->size);
    s->uniform = test_random_bits(&m->random);
}

static void describe_space(const maker *m) {
    pwj_space *space = &m->s->space;
    space->rank = m->rank;
    space->operand_count = m->count;
    space->output_count = m->s->program.output_count;
    space->element_count = 1;
    for (int32_t d = 0; d < m->rank; d++)
        space->element_count *= space->extents[d] = m->extents[d];
    for (uint32_t i = 0; i < m->count; i++) {
        const operand *o = &m->operands[i];
        const uintptr_t block = o->form.role == PWJ_ROLE_POSITION ? 0 : (uintptr_t)m->s->memory;
        m->s->bases[i] = block + (uint64_t)o->offset;
        space->element_sizes[i] = (uint8_t)o->size;
        for (int32_t d = 0; d < m->rank; d++)
            pwj_space_strides(space, d)[i] = o->strides[d];
    }
}

specimen *specimen_create(uint64_t seed) {
    maker m = {.random = {seed}, .s = test_allocate(sizeof(specimen))};
    specimen *s = m.s;
    s->seed = seed;
    m.rounds = chance(&m, 6) ? 1U << test_random_between(&m.random, 7, 11) : 0;
    if (seed % 8 == 3) {
        choose_pixels(&m);
    } else {
        (seed % 8 == 5 ? choose_odd_rows : choose_shape)(&m);
        choose_operands(&m);
    }
    write_program(&m);
    fill_memory(&m);
    describe_space(&m);
    for (int64_t number = 0; number < s->space.element_count; number++)
        expect_element(&m, number);
    pwj_space_simplify(&s->space);
    pwj_simt_plan_choose(&s->space, s->bases, true, &s->layout);
    if (chance(&m, 15))
        s->layout.simt.index_bytes = sizeof(uint64_t);
    return s;
}

specimen *specimen_of_high_rank(uint64_t seed) {
    specimen *s = specimen_create(seed);
    while (s->space.rank <= PWJ_SIMT_GENERAL_RANK)
        s = specimen_create(++seed);
    pwj_simt_plan_general(s->space.operand_count, &s->layout);
    return s;
}

void specimen_check(const specimen *s) {
    if (memcmp(s->memory, s->expected, s->size) == 0)
        return;
    pwj_buffer layout = {.allocator = &pwj_system_allocator};
    pwj_loop_plan_print(&layout, &s->space, &(pwj_loop_plan){.layout = s->layout});
    cr_assert_fail("specimen %llu is wrong\n%s", (unsigned long long)s->seed, layout.bytes);
}

pwj_buffer specimen_compile(const specimen *s, const pwj_target *target, pwj_format format) {
    const pwj_compiler *compiler = NULL;
    const pwj_compile_request request = {&s->program, &s->layout, target, format, false};
    pwj_buffer code = {.allocator = &pwj_system_allocator};
    ASSERT_OK(pwj_compiler_open("llvm", &compiler));
    ASSERT_OK(pwj_compile(compiler, &request, &code));
    return code;
}

void specimen_slice(const specimen *s,
                    void (*launch)(void *user, const pwj_space *space, const uint64_t *bases),
                    void *user) {
    pwj_space *space = memcpy(test_allocate(sizeof *space), &s->space, sizeof *space);
    uint64_t bases[PWJ_MAX_OPERANDS];
    int64_t at[PWJ_MAX_RANK] = {0};
    memcpy(bases, s->bases, sizeof bases);
    if (space->rank != s->layout.simt.rank)
        pwj_simt_slice(space);
    do
        launch(user, space, bases);
    while (pwj_space_advance(space, space->rank, space->rank + space->repeat_rank, at, bases));
}

typedef struct loaded {
    const specimen *specimen;
    pwj_open_device *device;
    const pwj_executable *code;
} loaded;

static void launch_on_device(void *user, const pwj_space *space, const uint64_t *bases) {
    const loaded *l = user;
    const pwj_launch launch = {.space = space,
                               .layout = &l->specimen->layout,
                               .bases = bases,
                               .setup = test_allocate(sizeof *space),
                               .uniforms = &l->specimen->uniform};
    ASSERT_OK(l->device->runner->set_up(l->device, l->code, &launch, &(size_t){0}));
    ASSERT_OK(l->device->runner->launch(l->device, l->code, &launch));
}

void specimen_run(specimen *s, pwj_open_device *device, pwj_open_device *linker) {
    const pwj_runner *runner = device->runner;
    const pwj_compile_request request = {&s->program, &s->layout, &device->target,
                                         PWJ_FORMAT_OBJECT, false};
    pwj_buffer object = specimen_compile(s, &device->target, PWJ_FORMAT_OBJECT);
    pwj_buffer image = {.allocator = &pwj_system_allocator};
    pwj_executable *code = NULL;
    void *memory = NULL;
    ASSERT_OK(runner->link(linker, &request, &object, &image));
    ASSERT_OK(runner->load(device, image.bytes, image.size, &code));
    ASSERT_OK(PWJ_DRIVE(device, allocate, s->size, &memory));
    for (uint32_t i = 0; i < s->space.operand_count - s->space.position_count; i++)
        s->bases[i] += (uintptr_t)memory - (uintptr_t)s->memory;

    ASSERT_OK(PWJ_DRIVE(device, copy, memory, s->memory, s->size, NULL));
    specimen_slice(s, launch_on_device, &(loaded){s, device, code});
    ASSERT_OK(PWJ_DRIVE(device, copy, s->memory, memory, s->size, NULL));
    device->driver->release(device->state, memory);
    runner->unload(device, code);
    pwj_buffer_destroy(&image);
    pwj_buffer_destroy(&object);
}
