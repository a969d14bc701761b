// SYCL's functions on vectors and halves, and the C++ library's on floats and complex numbers.
#include <complex>

#include "expect.hpp"

template <class Function> void compare(sycl::queue &queue, const char *what, double tolerance, Function function) {
    auto values = collect<float>(queue, 200, 40, [=](sycl::nd_item<1> item) { return function(item.get_global_id(0) / 16.0f); });
    expect(what, values, 200, [=](size_t id) { return function(id / 16.0f); }, tolerance);
}

int main() {
    auto queue = open_queue({sycl::aspect::fp16});
    compare(queue, "vectors", 1e-5, [](float x) {
        sycl::float4 v(x, 1, -x, 2);
        return sycl::dot(sycl::normalize(v), sycl::float4(sycl::sin(v).swizzle<3, 2, 1, 0>())) + sycl::clamp(x, 1.0f, 2.0f);
    });
    compare(queue, "conversions", 0, [](float x) {
        return float(sycl::float2(x, -x).convert<int, sycl::rounding_mode::rtn>().y() + sycl::popcount(unsigned(x * 16)));
    });
    compare(queue, "halves", 2e-3, [](float x) { return float(sycl::sqrt(sycl::half(x)) * sycl::half(3)); });
    compare(queue, "library", 1e-5, [](float x) { return std::exp(-x) + std::hypot(x, 2.0f) + std::fmod(x, 3.0f); });
    compare(queue, "complex", 1e-4, [](float x) {
        std::complex<float> z(x, 1);
        return std::abs(std::sqrt(z) / (z * z + 1.5f));
    });
}
