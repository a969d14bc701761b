// A matrix product in tiles of local memory, and a reversal in an array that the kernel declares.
#include "expect.hpp"

int main() {
    auto queue = open_queue();
    constexpr size_t side = 64, tile = 8;
    std::vector<float> matrix(side * side);
    for (size_t i = 0; i < matrix.size(); i++) matrix[i] = int(i * 7 % 11) - 5;
    sycl::buffer<float, 2> input(matrix.data(), {side, side}), output{sycl::range<2>(side, side)};
    queue.submit([&](sycl::handler &group) {
        sycl::accessor in(input, group, sycl::read_only);
        sycl::accessor out(output, group, sycl::write_only);
        sycl::local_accessor<float, 2> left({tile, tile}, group), right({tile, tile}, group);
        group.parallel_for(sycl::nd_range<2>({side, side}, {tile, tile}), [=](sycl::nd_item<2> item) {
            size_t y = item.get_local_id(0), x = item.get_local_id(1);
            float sum = 0;
            for (size_t start = 0; start < side; start += tile) {
                left[y][x] = in[item.get_global_id(0)][start + x];
                right[y][x] = in[start + y][item.get_global_id(1)];
                sycl::group_barrier(item.get_group());
                for (size_t k = 0; k < tile; k++) sum += left[y][k] * right[k][x];
                sycl::group_barrier(item.get_group());
            }
            out[item.get_global_id()] = sum;
        });
    });
    expect("product", sycl::host_accessor(output).get_pointer(), side * side, [&](size_t i) {
        float sum = 0;
        for (size_t k = 0; k < side; k++) sum += matrix[i / side * side + k] * matrix[k * side + i % side];
        return sum;
    });

    auto reversed = collect<int>(queue, 192, 48, [](sycl::nd_item<1> item) {
        auto &ids = *sycl::ext::oneapi::group_local_memory_for_overwrite<int[48]>(item.get_group());
        ids[item.get_local_id(0)] = item.get_global_id(0);
        sycl::group_barrier(item.get_group());
        return ids[47 - item.get_local_id(0)];
    });
    expect("reversed", reversed, 192, [](size_t i) { return i / 48 * 48 + 47 - i % 48; });
}
