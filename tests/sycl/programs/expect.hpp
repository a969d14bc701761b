// What the programs share: a queue on Weft, and a comparison that ends the program.
#pragma once

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <sycl/sycl.hpp>
#include <vector>

// What Automake's test drivers, among others, take for a skipped test.
constexpr int SKIPPED = 77;

inline sycl::queue open_queue(std::initializer_list<sycl::aspect> needs = {}) {
    sycl::queue queue;
    std::cout << queue.get_device().get_platform().get_info<sycl::info::platform::name>() << std::endl;
    for (auto aspect : needs)
        if (!queue.get_device().has(aspect)) std::exit(SKIPPED);
    return queue;
}

// Compares `got[i]` with `expected(i)` for the first `count` indices.
template <class Got, class Expected>
void expect(const char *what, const Got &got, size_t count, Expected expected, double tolerance = 0) {
    for (size_t i = 0; i < count; i++) {
        double value = got[i], wanted = expected(i);
        if (!(std::abs(value - wanted) <= tolerance * std::max(1.0, std::abs(wanted)))) {
            std::cerr << what << '[' << i << "] is " << value << ", not " << wanted << std::endl;
            std::exit(1);
        }
    }
}

inline void expect(const char *what, double got, double wanted) {
    expect(what, &got, 1, [=](size_t) { return wanted; });
}

// What `body` returns for each work-item.
template <class T, class Body> std::vector<T> collect(sycl::queue &queue, size_t items, size_t group, Body body) {
    std::vector<T> values(items);
    T *out = sycl::malloc_device<T>(items, queue);
    auto launch = queue.parallel_for(sycl::nd_range<1>(items, group), [=](sycl::nd_item<1> item) {
        out[item.get_global_id(0)] = body(item);
    });
    queue.copy(out, values.data(), items, launch).wait();
    sycl::free(out, queue);
    return values;
}
