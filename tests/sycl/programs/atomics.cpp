// atomic_ref on integers and floats, in global, local and generic memory.
#include "expect.hpp"

template <class T, auto space = sycl::access::address_space::generic_space>
using Atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device, space>;

struct Totals {
    int bins[16];
    long wide;
    float sum, largest;
    unsigned product;
};

int main() {
    auto queue = open_queue({sycl::aspect::atomic64});
    constexpr size_t items = 1 << 14;
    Totals totals{{}, 0, 0, -1, 1};
    Totals *shared = sycl::malloc_device<Totals>(1, queue);
    queue.copy(&totals, shared, 1).wait();
    queue.submit([&](sycl::handler &group) {
        sycl::local_accessor<int> bins(16, group);
        group.parallel_for(sycl::nd_range<1>(items, 128), [=](sycl::nd_item<1> item) {
            size_t id = item.get_global_id(0), local = item.get_local_id(0);
            if (local < 16) bins[local] = 0;
            sycl::group_barrier(item.get_group());
            Atomic<int, sycl::access::address_space::local_space>(bins[id * id % 16])++;
            sycl::group_barrier(item.get_group());
            if (local < 16) Atomic<int>(shared->bins[local]) += bins[local];
            Atomic<long, sycl::access::address_space::global_space>(shared->wide) += long(id) << 20;
            Atomic<float>(shared->sum) += 0.5f;
            Atomic<float>(shared->largest).fetch_max(float(id % 1000));
            Atomic<unsigned> product(shared->product);
            for (unsigned old = product.load(); !product.compare_exchange_weak(old, old * 3);) {}
        });
    }).wait();
    queue.copy(shared, &totals, 1).wait();
    sycl::free(shared, queue);

    int bins[16] = {};
    unsigned product = 1;
    for (size_t id = 0; id < items; id++) bins[id * id % 16]++, product *= 3;
    expect("bins", totals.bins, 16, [&](size_t bin) { return bins[bin]; });
    expect("wide", totals.wide, long(items * (items - 1) / 2) << 20);
    expect("sum", totals.sum, items / 2);
    expect("largest", totals.largest, 999);
    expect("product", totals.product, product);
}
