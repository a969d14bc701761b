"""printf, with the formats that programs bring from C."""

import ctypes

import pytest


@pytest.fixture
def printed(check, host, capfd):
    def printed(body, before="", options=""):
        check([0], body, before, options)
        host.queue.finish()
        ctypes.CDLL(None).fflush(None)
        return capfd.readouterr().out

    return printed


def test_an_id_printed_as_an_int(printed):
    assert printed(r'printf("%d %d %u\n", get_global_size(0), 7, sizeof(int));') == "1 7 4\n"


def test_long_long_and_size_formats(printed):
    assert printed(r'printf("%llu %lld\n", 1ul << 40, -5l * one);') == "1099511627776 -5\n"


def test_a_size_format(printed):
    assert printed(r'printf("%zu\n", get_global_size(0));') == "1\n"


def test_a_long_float_format(printed):
    assert printed(r'printf("%lf %5.1le\n", 1.5 * one, 100.0f);') == "1.500000 1.0e+02\n"


def test_a_vector_without_a_length_modifier(printed):
    assert printed(r'printf("%v2d %.1v2f\n", (int2)(one, 2), (float2)(3, 4));') == "1,2 3.0,4.0\n"


def test_more_arguments_than_the_format_takes(printed):
    assert printed(r'printf("%d%%\n", one, 2);') == "1%\n"


def test_a_string_chosen_at_run_time(printed):
    assert printed(r'printf("%-4s|%c\n", one ? "yes" : "no", 65);') == "yes |A\n"


def test_a_format_passed_through_a_helper(printed):
    assert printed(r'say("n=%d\n", one);', "void say(constant char *format, int n) { printf(format, n); }") == "n=1\n"


def test_an_assertion_macro(printed):
    before = r'#define ASSERT(x) if (!(x)) printf("%s:%d: " #x "\n", __func__, 3)'
    assert printed("ASSERT(one == 2);", before) == "k:3: one == 2\n"


def test_a_string_from_a_private_array(printed):
    assert printed(r'char text[] = "abc"; text[one] = 88; printf("%s\n", text);') == "aXc\n"


def test_clangs_own_printf(printed):
    assert printed(r'__builtin_printf("%d\n", one);') == "1\n"


def test_a_long_long_expression_is_printed(printed):
    assert printed(r'printf("%llu %d\n", one * 3ULL, 4);') == "3 4\n"
