// Buffers and accessors: two dimensions, ranges, sub-buffers, copies, and the order that the runtime derives from them.
#include "expect.hpp"

int main() {
    auto queue = open_queue();
    constexpr size_t rows = 37, columns = 64;
    std::vector<int> result(rows * columns);
    {
        sycl::buffer<int, 2> grid{sycl::range<2>(rows, columns)};
        sycl::buffer<int, 2> transposed(result.data(), sycl::range<2>(columns, rows));
        queue.submit([&](sycl::handler &group) {
            sycl::accessor out(grid, group, sycl::write_only, sycl::no_init);
            group.parallel_for(grid.get_range(), [=](sycl::item<2> item) { out[item] = item.get_linear_id(); });
        });
        queue.submit([&](sycl::handler &group) {
            group.fill(sycl::accessor(grid, group, sycl::range<2>(2, 3), sycl::id<2>(1, 4), sycl::write_only), -1);
        });
        queue.submit([&](sycl::handler &group) {
            sycl::accessor in(grid, group, sycl::read_only);
            sycl::accessor out(transposed, group, sycl::write_only);
            group.parallel_for(grid.get_range(), [=](sycl::id<2> id) { out[id[1]][id[0]] = in[id]; });
        });
    }
    expect("transposed", result, result.size(), [](size_t i) {
        int row = i % rows, column = i / rows;
        return row >= 1 && row < 3 && column >= 4 && column < 7 ? -1 : row * int(columns) + column;
    });

    sycl::buffer<int> whole{sycl::range<1>(512)};
    sycl::buffer<int> half(whole, sycl::id<1>(256), sycl::range<1>(256));
    queue.submit([&](sycl::handler &group) { group.copy(result.data(), sycl::accessor(whole, group, sycl::write_only)); });
    queue.submit([&](sycl::handler &group) {
        sycl::accessor values(half, group);
        group.parallel_for(256, [=](size_t i) { values[i] *= 3; });
    });
    expect("whole", sycl::host_accessor(whole), 512, [&](size_t i) { return result[i] * (i < 256 ? 1 : 3); });
}
