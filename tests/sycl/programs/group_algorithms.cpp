// Reductions, scans, votes and broadcasts over work-groups and sub-groups.
#include "expect.hpp"

constexpr size_t ITEMS = 300, GROUP = 100;

int value(size_t id) { return int(id * 37 % 19) - 9; }

// Over the work-items of `id`'s group whose local id is under `end`.
template <class T, class Term, class Operation> T fold(size_t id, size_t end, T total, Term term, Operation operation) {
    for (size_t other = 0; other < end; other++) total = operation(total, term(id / GROUP * GROUP + other));
    return total;
}

template <class T, class Term, class Operation> void try_all(sycl::queue &queue, Term term, Operation operation) {
    constexpr T identity = sycl::known_identity_v<Operation, T>;
    auto results = collect<sycl::marray<T, 3>>(queue, ITEMS, GROUP, [=](sycl::nd_item<1> item) {
        T own = term(item.get_global_id(0));
        return sycl::marray<T, 3>(sycl::reduce_over_group(item.get_group(), own, operation),
                                  sycl::inclusive_scan_over_group(item.get_group(), own, operation),
                                  sycl::exclusive_scan_over_group(item.get_group(), own, operation));
    });
    for (size_t id = 0; id < ITEMS; id++) {
        size_t ends[] = {GROUP, id % GROUP + 1, id % GROUP};
        expect("folds", results[id], 3, [&](size_t which) { return fold<T>(id, ends[which], identity, term, operation); });
    }
}

int main() {
    auto queue = open_queue();
    try_all<float>(queue, [](size_t id) { return value(id); }, sycl::plus<float>());
    try_all<short>(queue, [](size_t id) { return value(id); }, sycl::minimum<short>());
    try_all<long>(queue, [](size_t id) { return id % 9 ? 1 : -2; }, sycl::multiplies<long>());
    try_all<unsigned>(queue, [](size_t id) { return id * id; }, sycl::bit_xor<unsigned>());

    auto votes = collect<int>(queue, ITEMS, GROUP, [](sycl::nd_item<1> item) {
        int id = item.get_global_id(0);
        auto group = item.get_group();
        return sycl::any_of_group(group, id == 150) + 2 * sycl::all_of_group(group, id < 250) +
               4 * sycl::group_broadcast(group, id, 77);
    });
    expect("votes", votes, ITEMS, [](size_t id) { return (id / GROUP == 1) + 2 * (id < 200) + 4 * (id / GROUP * GROUP + 77); });

    int *values = sycl::malloc_device<int>(1000, queue);
    queue.parallel_for(1000, [=](size_t i) { values[i] = i; }).wait();
    auto totals = collect<int>(queue, 64, 64, [=](sycl::nd_item<1> item) {
        auto sub_group = item.get_sub_group();
        int members = sycl::reduce_over_group(sub_group, 1, sycl::plus<>());
        return sycl::joint_reduce(item.get_group(), values, values + 1000, sycl::plus<>()) + members -
               int(sub_group.get_local_linear_range());
    });
    expect("totals", totals, 64, [](size_t) { return 499500; });
    sycl::free(values, queue);
}
