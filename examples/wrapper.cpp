// The C API from C++17: handles that free themselves, and errors as exceptions.
// Prints: 11 41 91 161
#include <pwjit/pwjit.h>

#include <iostream>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace {

using context_handle = std::unique_ptr<pwj_context, decltype(&pwj_context_destroy)>;
using kernel_handle = std::unique_ptr<pwj_kernel, decltype(&pwj_kernel_destroy)>;

void check(pwj_status status) {
    if (status != PWJ_OK)
        throw std::runtime_error(pwj_error_message());
}

context_handle make_context() {
    pwj_context *context = nullptr;
    check(pwj_context_create(nullptr, &context));
    return {context, pwj_context_destroy};
}

kernel_handle make_kernel(const context_handle &context, std::string_view text) {
    pwj_kernel *kernel = nullptr;
    check(pwj_kernel_create(context.get(), text.data(), text.size(), nullptr, &kernel));
    return {kernel, pwj_kernel_destroy};
}

// A field that is left as zero takes its default: here the CPU, and row-major strides.
pwj_view view_of(std::vector<float> &values, const int64_t *length) {
    pwj_view view{};
    view.data = values.data();
    view.dtype = PWJ_FLOAT32;
    view.rank = 1;
    view.shape = length;
    return view;
}

} // namespace

int main() try {
    std::vector<float> a{1, 2, 3, 4}, b{10, 20, 30, 40}, y(a.size());
    const auto length = static_cast<int64_t>(a.size());
    const pwj_view inputs[] = {view_of(a, &length), view_of(b, &length)};
    const pwj_view output = view_of(y, &length);

    const context_handle context = make_context();
    const kernel_handle kernel = make_kernel(context, "a * b + 1"); // destroyed before its context
    check(pwj_kernel_run(kernel.get(), inputs, 2, &output, 1, nullptr));
    std::cout << y[0] << ' ' << y[1] << ' ' << y[2] << ' ' << y[3] << '\n';
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
