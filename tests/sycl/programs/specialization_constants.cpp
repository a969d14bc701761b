// Constants that are given when a kernel is built: a number, a flag and a struct with an array.
#include "expect.hpp"

struct Polynomial {
    char offset;
    float coefficients[3];
};

constexpr sycl::specialization_id<int> rounds(1);
constexpr sycl::specialization_id<bool> negates(false);
constexpr sycl::specialization_id<Polynomial> polynomial(Polynomial{1, {0, 1, 0}});

template <class Configure> std::vector<float> evaluate(sycl::queue &queue, Configure configure) {
    std::vector<float> values(50);
    sycl::buffer buffer(values);
    queue.submit([&](sycl::handler &group) {
        configure(group);
        sycl::accessor out(buffer, group, sycl::write_only);
        group.parallel_for(sycl::range<1>(50), [=](sycl::item<1> item, sycl::kernel_handler constants) {
            auto [offset, c] = constants.get_specialization_constant<polynomial>();
            float x = item[0], sum = offset;
            for (int i = 0; i < constants.get_specialization_constant<rounds>(); i++) sum += (c[2] * x + c[1]) * x + c[0];
            out[item] = constants.get_specialization_constant<negates>() ? -sum : sum;
        });
    });
    sycl::host_accessor result(buffer);
    return {result.begin(), result.end()};
}

int main() {
    auto queue = open_queue();
    expect("defaults", evaluate(queue, [](sycl::handler &) {}), 50, [](int x) { return x + 1; });
    for (int count : {3, 5}) {
        auto values = evaluate(queue, [=](sycl::handler &group) {
            group.set_specialization_constant<rounds>(count);
            group.set_specialization_constant<negates>(true);
            group.set_specialization_constant<polynomial>({-7, {0.5, 2, 3}});
        });
        expect("given", values, 50, [=](int x) { return 7 - count * (3 * x * x + 2 * x + 0.5); });
    }
}
