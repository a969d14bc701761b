//! Allocations of unified shared memory under the checker.

use crate::runs::{Checked, Folder};

/// Runs a kernel on 17 work-items. `first` and `second` are device allocations of 16 words.
fn check(parameter: &str, body: &str, statements: &str) -> Checked {
    let statements = format!(
        r#"clReleaseProgram(program);
        source = "typedef struct {{ global int *to; }} Link; kernel void k({parameter}) {{ int id = get_global_id(0); {body} }}";
        program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
        clBuildProgram(program, 0, NULL, "-cl-std=CL3.0", NULL, NULL);
        use("k", buffer);
        cl_platform_id owner;
        clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof owner, &owner, NULL);
        #define CALL(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(owner, #name))
        void *first = CALL(clDeviceMemAllocINTEL)(context, device, NULL, 64, 0, NULL);
        void *second = CALL(clDeviceMemAllocINTEL)(context, device, NULL, 64, 0, NULL);
        {statements}
        LAUNCH(17);
        CALL(clMemBlockingFreeINTEL)(context, first);
        CALL(clMemBlockingFreeINTEL)(context, second);"#
    );
    let folder = Folder::new();
    folder.compile_application(&statements, &[]);
    folder.check(&["./app"])
}

const PASS: &str = "CALL(clSetKernelArgMemPointerINTEL)(kernel, 0, first);";

#[test]
fn a_write_past_an_argument_is_found() {
    check("global int *a", "if (id < 16) a[id] = 1;", PASS).assert_clean();
    assert_eq!(check("global int *a", "a[id] = 1;", PASS).counts(), [("out-of-bounds", 1)]);
}

#[test]
fn a_write_past_a_pointer_in_a_struct_is_found() {
    let pass = "clSetKernelArg(kernel, 0, sizeof second, &second);";
    assert_eq!(check("Link link", "link.to[id] = 1;", pass).counts(), [("out-of-bounds", 1)]);
}

#[test]
fn an_allocation_that_is_never_freed_is_a_leak() {
    let checked = check("global int *a", "", &format!("{PASS} second = NULL;"));
    assert_eq!(checked.counts(), [("leak", 1)]);
}
