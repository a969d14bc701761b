//! The disk cache.

use std::{fs, path::PathBuf, thread};

use weft_tests::Cl;

use crate::{Scratch, compilers, evaluate};

fn entries(scratch: &Scratch) -> Vec<PathBuf> {
    let files = fs::read_dir(scratch.path.join("weft")).into_iter().flatten();
    files.map(|file| file.unwrap().path()).collect()
}

fn build_and_run(expect_compiler: bool) {
    assert_eq!(evaluate(&Cl::new(), "11", ""), 11);
    assert_eq!(!compilers().is_empty(), expect_compiler);
}

#[test]
fn a_second_run_starts_no_compiler() {
    let scratch = Scratch::new();
    scratch.child().run(|| build_and_run(true));
    scratch.child().run(|| build_and_run(false));
}

#[test]
fn a_corrupt_entry_is_rebuilt() {
    let scratch = Scratch::new();
    scratch.child().run(|| build_and_run(true));
    let damages: [fn(&mut Vec<u8>); 3] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.iter_mut().skip(99).take(1).for_each(|byte| *byte ^= 4),
    ];
    for damage in damages {
        scratch.child().run(|| {
            for path in entries(&scratch) {
                let mut bytes = fs::read(&path).unwrap();
                damage(&mut bytes);
                fs::write(path, bytes).unwrap();
            }
            build_and_run(true);
        });
        scratch.child().run(|| build_and_run(false));
    }
}

#[test]
fn a_changed_or_new_header_is_noticed() {
    let scratch = Scratch::new();
    scratch.child().run(|| {
        let cl = Cl::new();
        let options = format!("-I \"{0}/first\" -I \"{0}/second\"", scratch.path.display());
        let expression = "\n#include <outer.h>\n#if __has_include(<extra.h>)\n+ 100\n#endif\n";
        scratch.write("second/outer.h", "#include <inner.h>");
        for (header, text, expected) in [
            ("second/inner.h", "1", 1),
            ("second/inner.h", "2", 2),
            ("first/inner.h", "3", 3),
            ("first/outer.h", "4", 4),
            ("second/extra.h", "", 104),
        ] {
            scratch.write(header, text);
            assert_eq!(evaluate(&cl, expression, &options), expected, "after writing {header}");
        }
    });
}

#[test]
fn a_program_that_reads_the_clock_is_not_kept() {
    let scratch = Scratch::new();
    for _ in 0..2 {
        scratch.child().run(|| {
            assert_eq!(evaluate(&Cl::new(), "sizeof __TIME__", ""), 9);
            assert!(!compilers().is_empty());
        });
    }
}

#[test]
fn builds_work_without_a_cache() {
    let scratch = Scratch::new();
    let file = scratch.write("a file", "");
    scratch.child().env("XDG_CACHE_HOME", file).run(|| build_and_run(true));
    scratch
        .child()
        .env_remove("XDG_CACHE_HOME")
        .env_remove("HOME")
        .env_remove("LOCALAPPDATA")
        .run(|| build_and_run(true));
    scratch.child().env("WEFT_CACHE_SIZE", "0").run(|| {
        build_and_run(true);
        assert_eq!(entries(&scratch), [] as [PathBuf; 0]);
    });
}

#[test]
fn the_cache_keeps_to_its_size_and_to_its_own_files() {
    let scratch = Scratch::new();
    scratch.child().env("WEFT_CACHE_SIZE", "64K").run(|| {
        let (cl, foreign) = (Cl::new(), scratch.write("weft/notes.txt", ""));
        for value in 0..40 {
            cl.build(&crate::storing(value));
            let size: u64 = entries(&scratch).iter().map(|path| path.metadata().unwrap().len()).sum();
            assert!(size <= 64 << 10, "the cache has {size} bytes");
        }
        assert!(foreign.exists() && entries(&scratch).len() > 5);
    });
}

#[test]
fn many_processes_share_one_cache_while_it_is_trimmed() {
    let scratch = Scratch::new();
    let work = || {
        scratch.child().env("WEFT_CACHE_SIZE", "100K").run(|| {
            let cl = Cl::new();
            (0..25).for_each(|value| assert_eq!(evaluate(&cl, &value.to_string(), ""), value));
        });
    };
    // A child finds its test by the name of the thread that starts it.
    let name = thread::current().name().unwrap().to_owned();
    let count = if std::env::var_os(Scratch::VARIABLE).is_some() { 1 } else { 8 };
    thread::scope(|scope| {
        for _ in 0..count {
            thread::Builder::new().name(name.clone()).spawn_scoped(scope, work).unwrap();
        }
    });
}
