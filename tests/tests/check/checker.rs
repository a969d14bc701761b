//! What checked code does beside reporting, and which bytes of a buffer count as written.

use crate::runs::{Checked, Folder};

/// Runs statements with a program whose kernel `k` has this body, and the parameters `in` and `out`.
fn check(body: &str, statements: &str, options: &[&str]) -> Checked {
    let statements = format!(
        r#"clReleaseProgram(program);
        source = "kernel void fill(global int *out) {{ out[get_global_id(0)] = 1; }}"
                 "kernel void k(global int *in, global int *out) {{ int id = get_global_id(0); {body} }}";
        program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
        clBuildProgram(program, 0, NULL, "", NULL, NULL);
        int words[64] = {{0}};
        cl_mem other = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof words, NULL, NULL);
        #define RUN_K() use("k", buffer), clSetKernelArg(kernel, 1, sizeof other, &other), LAUNCH(64)
        {statements}
        clReleaseMemObject(other);"#
    );
    let folder = Folder::new();
    folder.compile_application(&statements, &[]);
    folder.check(&[options, &["./app"]].concat())
}

/// How many of the 64 words of `buffer` a kernel finds unwritten after these statements.
fn unwritten_after(statements: &str, options: &[&str]) -> u64 {
    let checked = check("out[id] = in[id];", &format!("{statements} RUN_K();"), options);
    match checked.counts()[..] {
        [] => 0,
        [("uninitialized", count)] => count,
        _ => panic!("{}", checked.text),
    }
}

#[test]
fn each_command_marks_the_bytes_that_it_writes() {
    let statements = "clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 4, 8, words, 0, NULL, NULL);
        clEnqueueFillBuffer(queue, buffer, words, 4, 16, 12, 0, NULL, NULL);
        UNMAP(buffer, clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 32, 20, 0, NULL, NULL, NULL));
        UNMAP(buffer, MAP(buffer, CL_MAP_READ, 256));
        clEnqueueWriteBufferRect(queue, buffer, CL_TRUE, (size_t[]){0, 4, 0}, (size_t[]){0, 0, 0}, (size_t[]){8, 7, 1},
                                 16, 0, 0, 0, words, 0, NULL, NULL);";
    assert_eq!(unwritten_after(statements, &[]), 64 - 2 - 3 - 5 - 2 * 7);
}

#[test]
fn a_recorded_command_is_checked_each_time_that_it_runs_and_not_before() {
    let record = r#"cl_platform_id platform;
        clGetPlatformIDs(1, &platform, NULL);
        #define FIND(name, result) ((result (*)())clGetExtensionFunctionAddressForPlatform(platform, name))
        void *recorded = FIND("clCreateCommandBufferKHR", void *)(1, &queue, NULL, NULL);
        FIND("clCommandFillBufferKHR", int)(recorded, NULL, NULL, buffer, words, 4ull, 0ull, 240ull, 0, NULL, NULL, NULL);
        use("k", buffer), clSetKernelArg(kernel, 1, sizeof other, &other);
        void *mapped = MAP(other, CL_MAP_WRITE, 256);
        FIND("clCommandNDRangeKernelKHR", int)(recorded, NULL, NULL, kernel, 1, NULL, &(size_t){64}, NULL, 0, NULL, NULL, NULL);
        UNMAP(other, mapped);
        FIND("clFinalizeCommandBufferKHR", int)(recorded);"#;
    let enqueue = r#"FIND("clEnqueueCommandBufferKHR", int)(0, NULL, recorded, 0, NULL, NULL);"#;
    let release = r#"FIND("clReleaseCommandBufferKHR", int)(recorded);"#;
    assert_eq!(unwritten_after(&format!("{record} {release}"), &[]), 64);
    assert_eq!(unwritten_after(&format!("{record} {enqueue} {enqueue} {release}"), &[]), 3 * 4);
}

#[test]
fn a_copy_passes_on_only_what_was_written() {
    let statements = r#"use("fill", other), LAUNCH(10);
        clEnqueueCopyBuffer(queue, other, buffer, 8, 64, 128, 0, NULL, NULL);"#;
    assert_eq!(unwritten_after(statements, &[]), 64 - 8);
}

#[test]
fn a_kernel_writes_what_it_is_seen_to_write_and_an_unchecked_one_everything() {
    let statements = r#"use("fill", buffer), LAUNCH(10);"#;
    assert_eq!(unwritten_after(statements, &[]), 54);
    assert_eq!(unwritten_after(statements, &["--kernel", "k"]), 0);
}

#[test]
fn a_bad_read_gives_zero_and_a_bad_write_is_dropped_beside_good_ones() {
    let statements = r#"use("fill", buffer), LAUNCH(64);
        clEnqueueFillBuffer(queue, other, &(int){7}, 4, 0, 256, 0, NULL, NULL);
        cl_mem whole = other;
        other = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 4 * 45}, NULL);
        RUN_K();
        clEnqueueReadBuffer(queue, whole, CL_TRUE, 0, 256, words, 0, NULL, NULL);
        for (int i = 0; i < 64; i++) if (words[i] != (i < 5 ? 2 : i < 45 ? 3 : 7)) abort();
        clReleaseMemObject(whole);"#;
    let checked = check("out[id] = in[id - 5] + 2;", statements, &[]);
    let mut counts = checked.counts();
    counts.sort_unstable();
    assert_eq!(counts, [("out-of-bounds", 5), ("out-of-bounds", 19)], "{}", checked.text);
    assert_eq!(checked.json["status"], 0);
}

#[test]
fn a_load_that_is_guarded_or_never_reached_is_no_fault() {
    let body = "int sum = id > 0 ? in[id - 1] : 0; for (int i = 0; i < in[0] - 1; i++) sum += in[64]; out[id] = sum;";
    check(body, r#"use("fill", buffer), LAUNCH(64); RUN_K();"#, &[]).assert_clean();
}
