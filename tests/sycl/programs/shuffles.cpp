// Values that move between the work-items of a sub-group of a required size.
#include "expect.hpp"

struct Record {
    long large;
    char small;
};

template <int size> void shuffle(sycl::queue &queue) {
    constexpr size_t items = 128;
    sycl::buffer<int, 2> results{sycl::range<2>(6, items)};
    queue.submit([&](sycl::handler &group) {
        sycl::accessor out(results, group, sycl::write_only);
        group.parallel_for(sycl::nd_range<1>(items, 64), [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(size)]] {
            auto lanes = item.get_sub_group();
            int id = item.get_global_id(0), lane = lanes.get_local_linear_id();
            int left = sycl::shift_group_left(lanes, id, 2);
            float right = sycl::shift_group_right(lanes, float(id), 3);
            Record record = sycl::select_from_group(lanes, Record{long(id) << 32, char(id)}, size - 1 - lane);
            out[0][id] = lane + 2 < size ? left : -1;
            out[1][id] = lane >= 3 ? int(right) : -1;
            out[2][id] = (record.large >> 32) + record.small;
            out[3][id] = sycl::permute_group_by_xor(lanes, sycl::short2(id, 2 * id), 5).y();
            out[4][id] = sycl::group_broadcast(lanes, id, 1);
            out[5][id] = sycl::ext::oneapi::group_ballot(lanes, lane % 4 == 0).count();
        });
    });
    sycl::host_accessor got(results);
    expect("left", got[0], items, [](int id) { return id % size + 2 < size ? id + 2 : -1; });
    expect("right", got[1], items, [](int id) { return id % size >= 3 ? id - 3 : -1; });
    expect("select", got[2], items, [](int id) { return 2 * (id ^ (size - 1)); });
    expect("xor", got[3], items, [](int id) { return 2 * (id ^ 5); });
    expect("broadcast", got[4], items, [](int id) { return id / size * size + 1; });
    expect("ballot", got[5], items, [](int) { return size / 4; });
}

int main() {
    auto queue = open_queue();
    shuffle<8>(queue);
    for (size_t size : queue.get_device().get_info<sycl::info::device::sub_group_sizes>())
        if (size == 32) shuffle<32>(queue);
}
