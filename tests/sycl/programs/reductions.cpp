// sycl::reduction: known operations, several at once, an array, and an operation of the program's own.
#include "expect.hpp"

struct Least {
    float value;
    int index;
};

int main() {
    auto queue = open_queue({sycl::aspect::usm_shared_allocations});
    constexpr int count = 100003;
    auto value = [](int i) { return float(i * 7919L % count - 5); };

    sycl::buffer<long> sum{1};
    sycl::buffer<float> largest{1};
    sycl::property_list anew{sycl::property::reduction::initialize_to_identity()};
    queue.submit([&](sycl::handler &group) {
        group.parallel_for(sycl::range<1>(count), sycl::reduction(sum, group, sycl::plus<>(), anew),
                           sycl::reduction(largest, group, sycl::maximum<>(), anew), [=](sycl::id<1> i, auto &sum, auto &largest) {
                               sum += long(i[0]);
                               largest.combine(value(i));
                           });
    });
    expect("sum", sycl::host_accessor(sum)[0], count * (count - 1L) / 2);
    expect("largest", sycl::host_accessor(largest)[0], count - 6);

    int *bins = sycl::malloc_shared<int>(4, queue);
    std::fill_n(bins, 4, 1);
    queue.parallel_for(sycl::nd_range<1>(4096, 64), sycl::reduction(sycl::span<int, 4>(bins, 4), sycl::plus<>()),
                       [=](sycl::nd_item<1> item, auto &bins) { bins[item.get_global_id(0) % 4] += 1; }).wait();
    expect("bins", bins, 4, [](size_t) { return 1025; });

    Least *least = sycl::malloc_shared<Least>(1, queue);
    *least = {1e9, -1};
    auto lesser = [](Least a, Least b) { return a.value < b.value ? a : b; };
    queue.parallel_for(sycl::range<1>(count - 1), sycl::reduction(least, *least, lesser),
                       [=](sycl::id<1> i, auto &least) { least.combine({value(i[0] + 1), int(i[0] + 1)}); }).wait();
    expect("least", least->value, -4);
    expect("its index", value(least->index), -4);
    sycl::free(bins, queue);
    sycl::free(least, queue);
}
