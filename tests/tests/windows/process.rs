//! How the driver behaves in a Windows process: its imports, its stacks, its faults, its cores and its end.

use std::{ffi::CString, io::Read, process::Command, thread, time::Duration};

use weft_tests::{Child, Cl, build_folder, driver, sys::*, system::compilers};
use windows_sys::Win32::{
    Foundation::{FreeLibrary, HANDLE_FLAG_INHERIT, SetHandleInformation, WAIT_OBJECT_0},
    System::{
        Diagnostics::Debug::{EXCEPTION_POINTERS, SetUnhandledExceptionFilter},
        LibraryLoader::{GetModuleHandleA, LoadLibraryA},
        Threading::*,
    },
};

fn on_the_cpu() -> Child {
    Child::new().env("WEFT_DEVICES", "cpu").env("WEFT_CACHE_SIZE", "0")
}

#[test]
fn the_binaries_need_only_the_systems_dlls() {
    const SYSTEM: &str = "advapi32 bcryptprimitives kernel32 ktmw32 msvcrt ntdll ole32 oleaut32 psapi setupapi shell32 user32 userenv version ws2_32";
    for name in ["weft.dll", "weft-compiler.exe", "weft.exe", "weft_loader.dll"] {
        let listing = Command::new("objdump").arg("-p").arg(build_folder().join(name)).output().unwrap().stdout;
        let listing = String::from_utf8_lossy(&listing).to_lowercase();
        let needed: Vec<_> = listing.lines().filter_map(|line| line.trim().strip_prefix("dll name: ")).collect();
        let is_systems =
            |dll: &&str| dll.starts_with("api-ms-") || SYSTEM.split(' ').any(|own| *dll == format!("{own}.dll"));
        assert!(needed.contains(&"kernel32.dll") && needed.iter().all(is_systems), "{name} needs {needed:?}");
    }
}

#[test]
fn the_driver_outlasts_its_unloading() {
    on_the_cpu().run(|| unsafe {
        let path = CString::new(driver().into_encoded_bytes()).unwrap();
        assert_ne!(FreeLibrary(LoadLibraryA(path.as_ptr().cast())), 0);
        assert!(!GetModuleHandleA(path.as_ptr().cast()).is_null());
    });
}

/// Its first access is to the far end of its frame.
fn with_frame(words: usize) -> String {
    format!(
        "kernel void k(global int *out, long far) {{
            volatile int deep[{words}];
            deep[far & 1] = 7;
            *(far ? (global int *)far : out) = deep[0];
        }}"
    )
}

#[test]
fn a_kernel_with_a_large_frame_runs_on_a_fresh_stack() {
    on_the_cpu().env("WEFT_CPU_WIDTH", "1").run(|| {
        let cl = Cl::new();
        for words in [3500, 3_000_000] {
            let (kernel, out) = (cl.kernel(&with_frame(words)), cl.zeroed::<i32>(1));
            thread::scope(|scope| _ = scope.spawn(|| kernel.run(1, &[&out, &0i64])));
            assert_eq!(out.read(), [7]);
        }
    });
}

#[test]
fn a_fault_in_a_kernel_reaches_the_applications_handler_from_either_stack() {
    unsafe extern "system" fn handle(_: *const EXCEPTION_POINTERS) -> i32 {
        unsafe { TerminateProcess(GetCurrentProcess(), 77) }
    }
    for words in [4, 100_000] {
        let crash = || {
            unsafe { SetUnhandledExceptionFilter(Some(handle)) };
            let cl = Cl::new();
            cl.kernel(&with_frame(words)).run(1, &[&cl.zeroed::<i32>(1), &8i64]);
            cl.finish();
        };
        on_the_cpu().output(crash, |output| assert_eq!(output.status.code(), Some(77)));
    }
}

#[test]
fn the_affinity_mask_bounds_the_threads() {
    on_the_cpu().env_remove("WEFT_CPU_THREADS").run(|| {
        assert_ne!(unsafe { SetProcessAffinityMask(GetCurrentProcess(), 1) }, 0);
        assert_eq!(Cl::new().device_info::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS), 1);
    });
}

#[test]
fn the_compiler_inherits_no_handle_of_the_applications() {
    on_the_cpu().run(|| {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let handle = std::os::windows::io::AsRawHandle::as_raw_handle(&writer);
        assert_ne!(unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) }, 0);
        let _program = Cl::new().build("kernel void k() {}");
        drop(writer);
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
        // It would have ended for want of work before that read did.
        assert!(!compilers().is_empty());
    });
}

#[test]
fn the_compiler_ends_with_an_application_that_is_killed_amid_a_build() {
    let killed = || {
        let levels: String = (1..=40).map(|level| format!("#define M{level} M{0} M{0}\n", level - 1)).collect();
        let cl = Cl::new();
        thread::spawn(move || cl.try_build(format!("{levels}#define M0\nM40\n"), "").is_ok());
        while compilers().is_empty() {
            thread::sleep(Duration::from_millis(10));
        }
        thread::sleep(Duration::from_millis(500));
        println!("{}", compilers()[0]);
        unsafe { TerminateProcess(GetCurrentProcess(), 1) };
    };
    on_the_cpu().output(killed, |output| unsafe {
        let id = String::from_utf8_lossy(&output.stdout).trim().parse().unwrap();
        let compiler = OpenProcess(PROCESS_SYNCHRONIZE, 0, id);
        assert!(compiler.is_null() || WaitForSingleObject(compiler, 60_000) == WAIT_OBJECT_0);
    });
}
