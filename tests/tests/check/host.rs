//! Faults in the application's own calls.

use crate::runs::{Checked, Folder, lines_of};

const FIRST_LINE: u64 = 3;

fn check(statements: &str) -> Checked {
    let folder = Folder::new();
    folder.compile_application(statements, &[]);
    folder.check(&["./app"])
}

/// `WRONG(fault, mended)` gives the twins, and `//~` marks the lines to be reported.
#[track_caller]
fn assert_found(kind: &str, sentence: &str, statements: &str) {
    let folder = Folder::new();
    folder.compile_application(statements, &["-DWRONG(fault,mended)=fault"]);
    let checked = folder.check(&["./app"]);
    assert_eq!((checked.status, checked.counts()), (1, vec![(kind, 1)]), "{}", checked.text);
    let mut found: Vec<_> = lines_of(&checked.findings()[0]).collect();
    found.sort_unstable();
    let marked = (FIRST_LINE..).zip(statements.lines()).filter(|(_, line)| line.ends_with("//~"));
    assert_eq!(found, marked.map(|(number, _)| number).collect::<Vec<_>>(), "{}", checked.text);
    checked.assert_says(sentence);
    checked.assert_says("//~\n");
    folder.compile_application(statements, &["-DWRONG(fault,mended)=mended"]);
    folder.check(&["./app"]).assert_clean();
}

#[test]
fn a_failed_call_has_its_sentence_and_its_code() {
    let statements = "char all[257];
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, WRONG(257, 256), all, 0, NULL, NULL); //~";
    assert_found(
        "failed-call",
        "clEnqueueReadBuffer fails: 257 bytes at offset 0 pass the buffer's size of 256",
        statements,
    );
    assert_found("failed-call", "CL_INVALID_ARG_SIZE (-51)", "clSetKernelArg(kernel, 0, WRONG(4, 8), &buffer); //~");
}

#[test]
fn a_failed_build_has_its_log() {
    let statements = r#"cl_program other = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
        clBuildProgram(other, 0, NULL, WRONG("-Dget_global_id=nonsense", ""), NULL, NULL); //~
        clReleaseProgram(other);"#;
    assert_found("failed-call", "<source>:1:41: error: ", statements);
}

#[test]
fn a_released_handle_does_not_reach_a_newer_object() {
    let statements = "cl_mem old = clCreateBuffer(context, 0, 4, NULL, NULL);
        clReleaseMemObject(old);
        cl_mem new = clCreateBuffer(context, 0, 4, NULL, NULL);
        WRONG(clReleaseMemObject(old), ); //~
        clReleaseMemObject(new);";
    assert_found("failed-call", "CL_INVALID_MEM_OBJECT", statements);
}

#[test]
fn a_query_that_the_device_lacks_is_no_fault() {
    check("clGetDeviceInfo(device, 0x7000, 0, NULL, &(size_t){0});").assert_clean();
    let statements = "clGetDeviceInfo(device, CL_DEVICE_TYPE, WRONG(4, 8), &(cl_ulong){0}, NULL); //~";
    assert_found("failed-call", "the answer has 8 bytes, and there is room for 4", statements);
}

#[test]
fn a_kernel_runs_on_a_mapped_buffer() {
    let statements = "void *view = MAP(buffer, CL_MAP_WRITE, 256); //~
        WRONG(, UNMAP(buffer, view));
        LAUNCH(64); //~";
    assert_found("mapped-memory", "kernel `fill` is launched while the host has `out` mapped", statements);
}

#[test]
fn a_kernel_may_only_read_what_is_mapped_for_reading() {
    let statements = r#"use(WRONG("fill", "look"), buffer);
        MAP(buffer, CL_MAP_READ, 256); //~
        LAUNCH(64); //~"#;
    assert_found("mapped-memory", "bytes 0..256 are mapped here for reading", statements);
}

#[test]
fn a_kernel_runs_on_a_part_of_a_mapped_buffer() {
    let statements = r#"cl_buffer_region region = {WRONG(0, 128), 128};
        cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
        MAP(buffer, CL_MAP_WRITE, 128); //~
        use("fill", part);
        LAUNCH(32); //~
        clReleaseMemObject(part);"#;
    assert_found("mapped-memory", "unmap it first", statements);
}

#[test]
fn objects_are_never_released() {
    let buffer = "cl_mem more = clCreateBuffer(context, 0, 4, NULL, NULL); //~\nWRONG(, clReleaseMemObject(more));";
    assert_found("leak", "a memory object is never released", buffer);
    let event = "cl_event event;
        clEnqueueMarkerWithWaitList(queue, 0, NULL, &event); //~
        clRetainEvent(event), clReleaseEvent(event);
        WRONG(, clReleaseEvent(event));";
    assert_found("leak", "an event is never released", event);
    let allocation = "void *shared = clSVMAlloc(context, 0, 4, 0); //~\nWRONG(, clSVMFree(context, shared));";
    assert_found("leak", "an SVM allocation is never released", allocation);
}

#[test]
fn leaks_in_a_loop_are_one_report() {
    assert_eq!(check("for (int i = 0; i < 100; i++) clCreateUserEvent(context, NULL);").counts(), [("leak", 100)]);
}

/// Such a handler runs after any that the driver could register, as does the destructor of a static C++ object.
#[test]
fn an_early_exit_handler_may_release() {
    let folder = Folder::new();
    folder.write("application.h", include_str!("application.h"));
    folder.compile("app", "#include \"application.h\"\nint main(void) { atexit(end), start(), LAUNCH(64); }", &[]);
    folder.check(&["./app"]).assert_clean();
}

#[test(linux_for = "fork")]
fn a_forked_child_does_not_answer_for_its_parent_s_objects() {
    check("LAUNCH(64); if (!fork()) exit(0); wait(NULL);").assert_clean();
}
