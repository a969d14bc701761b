// The three kinds of allocation, pointers between them, and events that order their commands.
#include "expect.hpp"

struct Node {
    const Node *next;
    const int *values;
};

int main() {
    auto queue = open_queue({sycl::aspect::usm_host_allocations, sycl::aspect::usm_shared_allocations});
    constexpr size_t count = 1001;
    int *on_device = sycl::malloc_device<int>(count, queue);
    int *on_host = sycl::malloc_host<int>(count, queue);
    int *sums = sycl::malloc_shared<int>(count, queue);
    Node *nodes = sycl::malloc_shared<Node>(2, queue);
    nodes[0] = {nodes + 1, on_device};
    nodes[1] = {nullptr, on_host};

    auto filled = queue.fill(on_device, 7, count);
    auto cleared = queue.memset(on_device + 10, 0, 5 * sizeof(int), filled);
    auto written = queue.submit([&](sycl::handler &group) {
        group.host_task([=] {
            for (size_t i = 0; i < count; i++) on_host[i] = i;
        });
    });
    auto moved = queue.prefetch(sums, count * sizeof(int));
    auto summed = queue.parallel_for(count, {cleared, written, moved}, [=](size_t i) {
        sums[i] = 0;
        for (const Node *node = nodes; node; node = node->next) sums[i] += node->values[i];
    });
    auto copied = queue.copy(sums, on_device, count, summed);
    std::vector<int> back(count);
    queue.copy(on_device, back.data(), count, copied).wait();

    auto expected = [](size_t i) { return i + (i >= 10 && i < 15 ? 0 : 7); };
    expect("sums", sums, count, expected);
    expect("back", back, count, expected);
    auto kind = [&](void *pointer) { return sycl::get_pointer_type(pointer, queue.get_context()); };
    expect("device", kind(on_device + 5) == sycl::usm::alloc::device, true);
    expect("host", kind(on_host) == sycl::usm::alloc::host, true);
    expect("shared", kind(sums) == sycl::usm::alloc::shared, true);
    expect("unknown", kind(back.data()) == sycl::usm::alloc::unknown, true);
    for (void *pointer : std::initializer_list<void *>{on_device, on_host, sums, nodes}) sycl::free(pointer, queue);
}
