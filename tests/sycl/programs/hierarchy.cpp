// Hierarchical kernels, whose variables outside the inner loops are the group's, and a variable of the device's.
#include "expect.hpp"

sycl::ext::oneapi::experimental::device_global<int> bias;

int main() {
    auto queue = open_queue();
    constexpr size_t groups = 5, size = 24;
    int five = 5;
    queue.copy(&five, bias).wait();
    sycl::buffer<int> results{groups * size};
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor out(results, handler, sycl::write_only);
        handler.parallel_for_work_group(sycl::range<1>(groups), sycl::range<1>(size), [=](sycl::group<1> group) {
            int squares[size];
            sycl::private_memory<int> own(group);
            group.parallel_for_work_item([&](sycl::h_item<1> item) {
                own(item) = item.get_global_id(0);
                squares[item.get_local_id(0)] = own(item) * own(item);
            });
            int total = bias;
            for (int square : squares) total += square;
            group.parallel_for_work_item([&](sycl::h_item<1> item) { out[item.get_global_id()] = total - own(item); });
        });
    });
    expect("totals", sycl::host_accessor(results), groups * size, [](size_t id) {
        size_t total = 5;
        for (size_t other = id / size * size; other < (id / size + 1) * size; other++) total += other * other;
        return total - id;
    });
}
