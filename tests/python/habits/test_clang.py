"""Clang's extensions of C, as headers that are shared with host code use them."""


def test_bit_counts(check):
    body = """
    out[0] = __builtin_clz(one);
    out[1] = __builtin_ctzl(8 * one);
    out[2] = __builtin_popcount(5 * one);
    out[3] = __builtin_ffs(8 * one);
    out[4] = __builtin_parity(one);
    out[5] = __builtin_clzl(8 * one);
    """
    check([31, 3, 2, 4, 1, 60], body)


def test_bit_counts_of_long_long(check):
    check([3, 2], "out[0] = __builtin_ctzll(8 * one); out[1] = __builtin_popcountll(5ul * one);")


def test_byte_swaps_and_rotations(check):
    body = """
    out[0] = __builtin_bswap32(one);
    out[1] = __builtin_rotateleft32(one, 33);
    out[2] = __builtin_bswap16(one);
    """
    check([1 << 24, 2, 256], body)


def test_checked_arithmetic(check):
    body = """
    int r;
    ulong l;
    out[0] = __builtin_add_overflow(INT_MAX, one, &r);
    out[1] = __builtin_mul_overflow(3ul, (ulong)one, &l);
    out[2] = __builtin_mul_overflow(-2l * one, 3ul, &l);
    """
    check([1, 0, 1], body)


def test_a_chain_of_carries(check):
    check([0, 1], "uint carry; out[0] = __builtin_addc(UINT_MAX, 0, one, &carry); out[1] = carry;")


def test_hints(check):
    body = """
    __builtin_assume(one > 0);
    __builtin_prefetch(out);
    if (__builtin_expect(one < 0, 0)) __builtin_unreachable();
    if (one > 5) __builtin_trap();
    *out = one + 1 + __builtin_constant_p(one);
    """
    check([2], body, options="-cl-std=CL2.0")


def test_memcpy_between_address_spaces(check):
    check([0, 0, 5, 6], "int a[2] = {5, 6}; __builtin_memcpy(out + 2, a, 8 * one); __builtin_memset(out, 0, 8 * one);")


def test_float_classes(check):
    body = """
    float x = one;
    out[0] = __builtin_isnan(x);
    out[1] = __builtin_isinf(x * __builtin_inff());
    out[2] = __builtin_isfinite(x);
    out[3] = __builtin_signbitf(-x) != 0;
    """
    check([0, 1, 1, 1], body)


def test_trigonometry_in_double(check):
    body = """
    double x = one;
    out[0] = 1000 * __builtin_sin(x);
    out[1] = 1000 * __builtin_tan(x);
    out[2] = 1000 * __builtin_atan2(x, x);
    out[3] = 1000 * __builtin_sinh(x);
    """
    check([841, 1557, 785, 1175], body)


def test_math_with_a_second_result(check):
    body = """
    int e;
    float whole;
    __builtin_frexpf(8.0f * one, &e);
    out[0] = e;
    out[1] = __builtin_ldexpf(5, 3 * one);
    __builtin_modff(2.5f * one, &whole);
    out[2] = whole;
    out[3] = __builtin_lroundf(2.5f * one);
    """
    check([4, 40, 2, 3], body)


def test_a_power_with_an_integer(check):
    check([8], "*out = __builtin_powif(2, 3 * one);")


def test_elementwise_math(check):
    body = """
    float4 x = one;
    out[0] = 1000 * __builtin_elementwise_exp(x).w;
    out[1] = __builtin_elementwise_max((int4)one, (int4)3).y;
    """
    check([2718, 3], body)


def test_shuffles_conversions_and_reductions(check):
    body = """
    int4 v = (int4)(one, 2, 3, 4);
    out[0] = __builtin_convertvector(__builtin_shufflevector(v, v, 3, 0), float2).x;
    out[1] = __builtin_reduce_add(v);
    """
    check([4, 10], body)


def test_sync_atomics(check):
    body = """
    __sync_fetch_and_add(out, one);
    __sync_bool_compare_and_swap(out + 1, 0, 1);
    __sync_synchronize();
    if (!get_global_id(0)) __sync_fetch_and_nand(out + 2, 5);
    """
    check([8, 1, -1], body, items=8)


def test_gnu_atomics(check):
    body = """
    __atomic_fetch_add(out, one, __ATOMIC_RELAXED);
    __atomic_fetch_max(out + 1, (int)get_global_id(0), __ATOMIC_SEQ_CST);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    """
    check([8, 7], body, items=8)


def test_a_product_of_128_bits(check):
    body = """
    unsigned __int128 p = (unsigned __int128)(ULONG_MAX * one) * 4;
    out[0] = p >> 64;
    out[1] = (ulong)p == (ulong)-4;
    """
    check([3, 1], body)


def test_a_modular_product_by_128_bits(check):
    body = "ulong a = (1ul << 60) + one; *out = (unsigned __int128)a * a % (1000002 + one);"
    check([pow(2**60 + 1, 2, 1_000_003)], body)


def test_128_bits_to_and_from_floats(check):
    body = """
    __int128 x = (__int128)one << 100;
    out[0] = (double)x / 0x1p98;
    out[1] = (__int128)(0x1p90f * one) >> 87;
    """
    check([4, 8], body)


def test_integers_of_odd_widths(check):
    body = """
    unsigned _BitInt(12) a = 4095;
    a += (unsigned _BitInt(12))one;
    _BitInt(40) b = -one;
    out[0] = a;
    out[1] = b >> 35;
    """
    check([0, -1], body)


def test_complex_numbers(check):
    body = """
    float _Complex a = __builtin_complex(1.0f * one, 2.0f), b = __builtin_complex(3.0f, 4.0f), p = a * b;
    out[0] = __real__ p;
    out[1] = __imag__ p;
    out[2] = __real__ (p / b) + 0.5f;
    """
    check([-5, 10, 1], body)


def test_long_double(check):
    check([3], "long double x = 1.5L * one; *out = x + x;")


def test_a_long_double_literal(check):
    check([6], "*out = 3.14159265358979323846264338327950288L * 2 * one;")


def test_alloca_of_a_constant_size(check):
    check([5], "int *p = (int *)__builtin_alloca(16); p[one] = 5; *out = p[1];")


def test_generic_selection_and_static_assertions(check):
    check([2], '_Static_assert(sizeof(int3) == 16, "padded"); *out = _Generic(1.0f * one, int: 1, float: 2);')


def test_a_fence_against_the_optimiser(check):
    check([1, 2], 'out[0] = one; __asm__ __volatile__("" ::: "memory"); out[1] = out[0] + 1;')


def test_assembly_that_passes_a_value_on(check):
    body = """
    int a = 3 * one, b;
    ulong c = 2;
    __asm__("" : "=r"(b) : "0"(a));
    __asm__("" : "+r"(c), "+r"(b));
    out[0] = b;
    out[1] = c;
    """
    check([3, 2], body)


def test_assembly_for_another_vendor_in_a_dead_branch(check):
    before = """
    int add(int a, bool is_nvidia) {
        if (is_nvidia) __asm__("add.u32 %0, %0, 1;" : "+r"(a));
        else a++;
        return a;
    }
    """
    check([2], "*out = add(one, false);", before)


def test_nontemporal_accesses(check):
    check([4, 4], "__builtin_nontemporal_store(4 * one, out); out[1] = __builtin_nontemporal_load(out);")


def test_a_block_that_captures(check):
    body = """
    int base = 10 * one;
    int (^add)(int) = ^(int x) { return base + x; };
    out[0] = add(1);
    out[1] = add(2);
    """
    check([11, 12], body, options="-cl-std=CL2.0")


def test_a_block_at_program_scope(check):
    check([2], "*out = next(one);", "int (^const next)(int) = ^(int x) { return x + 1; };", "-cl-std=CL2.0")


def test_recursion_with_an_accumulating_product(check):
    check([120], "*out = factorial(5 * one);", "int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }")


def test_recursion_between_two_functions_that_end_in_calls(check):
    before = """
    int odd(int);
    int even(int n) {
        return n ? odd(n - 1) : 1;
    }
    int odd(int n) {
        return n ? even(n - 1) : 0;
    }
    """
    check([1], "*out = even(10 * one);", before)


def test_recursion_that_swaps_its_arguments_once(check):
    check([4], "*out = gap(one, 5);", "int gap(int a, int b) { if (a < b) return gap(b, a); return a - b; }")


def test_prefetch(check):
    check([2], "__builtin_prefetch(out, 1, 3); *out = 2;")


def test_single_precision_math_of_clang(check):
    body = """
    float x = one;
    out[0] = 1000 * __builtin_sinf(x);
    out[1] = 1000 * __builtin_expf(x);
    out[2] = __builtin_fmodf(3 * x, 2);
    out[3] = __builtin_exp2f(3 * x) + .1f;
    out[4] = 1000 * __builtin_tanf(x);
    """
    check([841, 2718, 1, 8, 1557], body)


def test_strlen_of_a_literal(check):
    check([3], '*out = __builtin_strlen("abc");')


def test_a_product_of_complex_numbers(check):
    body = """
    float _Complex a = __builtin_complex(1.0f * one, 2.0f), b = __builtin_complex(3.0f, 4.0f);
    *out = __real__ (a * b);
    """
    check([-5], body)


def test_an_undefined_hook_behind_a_function_that_says_no(check):
    check([1], "if (is_on()) hook(); *out = one;", "void hook(void); bool is_on(void) { return false; }")


def test_an_undefined_variable_behind_a_flag_in_a_struct(check):
    before = """
    extern constant int table[];
    typedef struct { int on; } Mode;
    int get(Mode *m) {
        return m->on ? table[0] : 1;
    }
    """
    body = "Mode mode = {0}; *out = get(&mode);"
    check([1], body, before)


def test_an_undefined_function_in_a_loop_that_never_runs(check):
    before = """
    int hook(int);
    int f(int n) {
        int s = 1;
        for (int i = 0; i < n; i++) s += hook(i);
        return s;
    }
    """
    check([1], "*out = f(0);", before)


def test_a_search_recurses_into_one_half(check):
    before = """
    constant int T[] = {1, 3, 5, 7, 9};
    int find(int x, int low, int high) {
        if (low > high) return -1;
        int mid = (low + high) / 2;
        if (T[mid] == x) return mid;
        else if (T[mid] > x) return find(x, low, mid - 1);
        else return find(x, mid + 1, high);
    }
    """
    check([-1, 0, -1, 1], "int i = get_global_id(0); out[i] = find(i, 0, 4);", before, items=4)


def test_a_ray_struct_bounces_by_tail_calls(check):
    before = """
    typedef struct { float4 at; int hits; } Ray;
    Ray trace(Ray r, int depth) {
        if (!depth) return r;
        r.hits++;
        return trace(r, depth - 1);
    }
    """
    check([5], "Ray r = {0}; *out = trace(r, 5 * one).hits;", before)


def test_a_void_function_recurses_last(check):
    before = "void fill(global int *p, int n) { if (n > 0) { *p = 1; fill(p + 1, n - 1); } }"
    check([1, 1, 1, 0], "fill(out, 3 * one);", before)


def test_recursion_with_a_local_struct_passed_by_address(check):
    before = """
    typedef struct { int t; } Hit;
    void hit(Hit *h, int n) {
        h->t = n;
    }
    int trace(int n, int sum) {
        Hit h;
        hit(&h, n);
        if (!h.t) return sum;
        return trace(n - 1, sum + h.t);
    }
    """
    check([6], "*out = trace(3 * one, 0);", before)
