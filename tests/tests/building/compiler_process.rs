//! A compiler that is missing, crashes or passes a limit, and applications that are awkward parents.

use std::{env::consts::EXE_SUFFIX, fs, thread};

use weft_tests::{Cl, build_folder};

use crate::{Scratch, assert_says, compilers, evaluate, failure_log, storing};

const CRASH: &str = "#pragma clang __debug crash\n";

/// Macros that double forty times, in `context`.
fn explosion(context: &str) -> String {
    let levels: String = (1..=40).map(|level| format!("#define M{level} M{0} M{0}\n", level - 1)).collect();
    format!("{levels}{context}\n")
}

#[test]
fn a_missing_compiler_is_named_and_used_once_it_is_there() {
    let scratch = Scratch::new();
    let path = scratch.path.join(format!("compiler{EXE_SUFFIX}"));
    scratch.child().env("WEFT_COMPILER", &path).run(|| {
        let cl = Cl::new();
        assert_says(&failure_log(&cl, storing(1), ""), &format!("the compiler {} is missing", path.display()));
        fs::write(&path, "not a program").unwrap();
        assert_says(&failure_log(&cl, storing(1), ""), weft_tests::start_failure("cannot be started"));
        fs::remove_file(&path).unwrap();
        let real = build_folder().join(format!("weft-compiler{EXE_SUFFIX}"));
        #[cfg(unix)]
        std::os::unix::fs::symlink(real, &path).unwrap();
        #[cfg(windows)]
        fs::copy(real, &path).unwrap();
        assert_eq!(evaluate(&cl, "1", ""), 1);
    });
}

#[test(linux_for = "signals")]
fn a_program_that_is_no_compiler_fails_the_build() {
    let scratch = Scratch::new();
    for program in ["/bin/true", "/bin/cat"] {
        // The source is larger than the socket's buffer, and SIGPIPE is at its default.
        scratch.child().env("WEFT_COMPILER", program).run(|| {
            // SAFETY: the default disposition is always valid.
            unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
            assert_says(&failure_log(&Cl::new(), " ".repeat(4 << 20), ""), "the compiler");
        });
    }
}

#[test]
fn a_crash_fails_one_build_and_prints_nothing() {
    let body = || {
        let cl = Cl::new();
        assert_says(
            &failure_log(&cl, CRASH, ""),
            if cfg!(windows) { "the compiler crashed (exit code: 0xc" } else { "the compiler crashed (signal" },
        );
        assert_says(&failure_log(&cl, "#pragma clang __debug llvm_fatal_error\n", ""), "LLVM ERROR");
        assert_eq!(evaluate(&cl, "2", ""), 2);
    };
    Scratch::new().child().env_remove("WEFT_LOG").output(body, |output| {
        assert!(output.status.success() && output.stdout.is_empty() && output.stderr.is_empty(), "{output:?}");
    });
}

#[test]
fn a_compiler_that_was_killed_while_idle_is_replaced() {
    Scratch::new().child().run(|| {
        let cl = Cl::new();
        assert_eq!(evaluate(&cl, "3", ""), 3);
        assert!(!compilers().is_empty());
        compilers().into_iter().for_each(weft_tests::system::kill);
        assert_eq!(evaluate(&cl, "4", ""), 4);
    });
}

#[test]
fn the_time_limit_ends_a_build() {
    Scratch::new().child().env("WEFT_BUILD_TIME_LIMIT", "4").run(|| {
        let cl = Cl::new();
        assert_says(&failure_log(&cl, explosion("#define M0\nM40"), ""), "time limit of 4 seconds");
        assert!(compilers().is_empty());
        assert_eq!(evaluate(&cl, "5", ""), 5);
    });
}

#[test]
fn the_memory_limit_ends_a_build() {
    Scratch::new().child().env("WEFT_BUILD_MEMORY_LIMIT", "300M").run(|| {
        let cl = Cl::new();
        let source = explosion("#define M0 1,\nconstant int all[] = { M40 };");
        assert_says(&failure_log(&cl, source, ""), "memory limit of 300 MiB");
        assert_eq!(evaluate(&cl, "6", ""), 6);
    });
}

#[test(linux_for = "signals")]
fn an_application_may_ignore_its_children() {
    Scratch::new().child().run(|| {
        // SAFETY: ignoring a signal is always valid.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        let cl = Cl::new();
        assert_says(&failure_log(&cl, CRASH, ""), "the compiler crashed");
        assert_eq!(evaluate(&cl, "7", ""), 7);
    });
}

#[test]
fn builds_on_many_threads_keep_their_own_results() {
    Scratch::new().child().run(|| {
        let cl = &Cl::new();
        thread::scope(|scope| {
            for value in 0..24 {
                scope.spawn(move || match value % 8 {
                    0 => assert_says(&failure_log(cl, CRASH, ""), "crashed"),
                    _ => assert_eq!(evaluate(cl, &value.to_string(), ""), value),
                });
            }
        });
    });
}

#[test]
fn headers_are_found_from_the_current_working_directory() {
    let scratch = Scratch::new();
    scratch.child().run(|| {
        let cl = Cl::new();
        for value in [1, 2, 1] {
            let header = scratch.write(format!("{value}/value.h"), value.to_string());
            std::env::set_current_dir(header.parent().unwrap()).unwrap();
            assert_eq!(evaluate(&cl, "\n#include \"value.h\"\n", ""), value);
        }
        if cfg!(windows) {
            // No folder can go there while a process is in it, so this shows that the compiler has left.
            std::env::set_current_dir(&scratch.path).unwrap();
        }
        fs::remove_dir_all(scratch.path.join("1")).unwrap();
        assert_eq!(evaluate(&cl, "8", ""), 8);
    });
}
