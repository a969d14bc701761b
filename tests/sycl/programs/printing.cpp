// A stream and printf. The test compares what they write.
#include "expect.hpp"

int main() {
    auto queue = open_queue();
    queue.submit([&](sycl::handler &group) {
        sycl::stream out(1024, 128, group);
        group.parallel_for(4, [=](size_t i) {
            if (i == 3) out << "stream " << i << ' ' << 0.5f << ' ' << sycl::int2(1, -2) << sycl::endl;
        });
    }).wait();
    std::cout.flush();
    queue.single_task([] { sycl::ext::oneapi::experimental::printf("printf %d %s\n", 42, "text"); }).wait();
}
