//! printf, from the kernel to the application's standard output.

use weft_tests::{Child, Cl, sys};

fn printed(body: &str, items: usize, check: impl FnOnce(&str)) {
    let run = || {
        let cl = Cl::new();
        cl.kernel(&format!("kernel void test(int n) {{ int i = get_global_id(0); {body} }}")).run(items, &[&7]);
        cl.finish();
    };
    Child::new().stdout(run, check);
}

#[test]
fn scalars_vectors_and_strings_are_formatted() {
    let body = r#"printf("%d %5.2f %#lx %c %-4s| %s %%\n",
                         -n, n / 4.0f, 255ul << 32, 'w', "ab", n > 3 ? "big" : "small");
                  printf("%v3hhd %.1v2hlf %#v4hx %v2ld\n",
                         (char3)(1, -2, n), (float2)(n, 0.25f), (ushort4)n, (long2)(-1, n));
                  printf("plain\n");"#;
    let expected = "-7  1.75 0xff00000000 w ab  | big %\n1,-2,7 7.0,0.2 0x7,0x7,0x7,0x7 -1,7\nplain\n";
    printed(body, 1, |text| assert_eq!(text, expected));
}

#[test]
fn a_format_may_be_chosen_while_the_kernel_runs() {
    let body = r#"constant char *format = "%s=%d\n"; if (n < 3) format = "%s"; printf(format, "n", n);"#;
    printed(body, 1, |text| assert_eq!(text, "n=7\n"));
}

#[test]
fn each_active_work_item_prints_one_whole_line() {
    printed(r#"if (i % 3 == 0) printf("%04d of %d\n", i, n);"#, 1000, |text| {
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort_unstable();
        assert_eq!(lines, (0..1000).step_by(3).map(|item| format!("{item:04} of 7")).collect::<Vec<_>>());
    });
}

#[test]
fn a_full_buffer_fails_the_later_calls_and_keeps_the_earlier() {
    let line = "x".repeat(999);
    let run = || {
        let cl = Cl::new();
        let items = cl.device_info::<usize>(sys::CL_DEVICE_PRINTF_BUFFER_SIZE) / 500;
        let results = cl.zeroed::<i32>(items);
        cl.kernel(&format!(r#"kernel void test(global int *r) {{ r[get_global_id(0)] = printf("{line}\n"); }}"#))
            .run(items, &[&results]);
        let results = results.read();
        assert!(results.contains(&-1));
        println!("{}", results.iter().filter(|&&result| result == 0).count());
    };
    Child::new().stdout(run, |text| {
        let (lines, count) = text.trim_end().rsplit_once('\n').unwrap();
        assert_eq!(lines.lines().filter(|&printed| printed == line).count().to_string(), count);
    });
}

#[test]
fn a_long_long_expression_is_printed_as_a_long() {
    printed(r#"printf("%llu %lld %d\n", n * 3ULL << 32, n * -1LL, n);"#, 1, |text| {
        assert_eq!(text, "90194313216 -7 7\n")
    });
}
