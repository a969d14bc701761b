//! What one run of a program learns, the next uses. The log names the code that a run loads.

use std::{
    cell::Cell,
    fs,
    path::Path,
    time::{Duration, Instant},
};

use weft_tests::{Child, Cl, Kernel, is_emulated, skip_unless};

use crate::{child, eventually};

/// Its first word tells whether `seed` and `rounds` were constants.
const CHURN: &str = "
    kernel void NAME(global uint *a, uint seed, uint rounds, uint turn) {
        uint x = get_global_id(0) + seed + turn;
        for (uint i = 0; i < rounds; i++) x = (x ^ x >> 7) * 2654435761u;
        a[get_global_id(0)] = get_global_id(0) ? x : __builtin_constant_p(seed) + 2 * __builtin_constant_p(rounds);
    }";
const ITEMS: usize = 4096;
const ROUNDS: u32 = 2000;
const QUICK: u32 = 0;
const FOR_ANY_SEED: u32 = 2;
const FOR_THIS_SEED: u32 = 3;

/// Gives a function that launches a kernel of that name, checks it, and says which code ran.
fn churn(cl: &Cl, name: &str, seed: u32) -> impl FnMut() -> u32 + use<> {
    let kernel = cl.kernel(&CHURN.replace("NAME", name));
    let a = cl.zeroed::<u32>(ITEMS);
    let mut turn = 0u32;
    move || {
        turn += 1;
        kernel.run(ITEMS, &[&a, &seed, &ROUNDS, &turn]);
        let got = a.read();
        assert_eq!(got[99], (0..ROUNDS).fold(99 + seed + turn, |x, _| (x ^ x >> 7).wrapping_mul(2654435761)));
        got[0]
    }
}

#[cfg(target_arch = "riscv64")]
fn has_vectors() -> bool {
    // SAFETY: the call takes only a number.
    let extensions = unsafe { libc::getauxval(libc::AT_HWCAP) };
    extensions & 1 << (b'V' - b'A') != 0
}

#[cfg(not(target_arch = "riscv64"))]
fn has_vectors() -> bool {
    true
}

fn run_in(cache: &Path) -> Child {
    child().env("WEFT_CACHE_SIZE", "1G").env("XDG_CACHE_HOME", cache).env("WEFT_LOG", "debug")
}

/// Gives the compilers that use this cache the time in which they usually end.
#[cfg(windows)]
fn wait_for_compilers(_cache: &Path) {
    std::thread::sleep(Duration::from_secs(1));
}

/// Waits for the compilers that use this cache to end.
#[cfg(unix)]
fn wait_for_compilers(cache: &Path) {
    let setting = format!("XDG_CACHE_HOME={}\0", cache.display());
    let has_setting = |process: fs::DirEntry| {
        fs::read(process.path().join("environ")).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(&setting))
    };
    eventually(|| !fs::read_dir("/proc").unwrap().flatten().any(has_setting));
}

#[test]
fn a_warm_start_loads_no_quick_code_though_an_argument_counts() {
    let cache = tempfile::tempdir().unwrap();
    run_in(cache.path()).run(|| {
        let mut launch = churn(&Cl::new(), "k", 5);
        eventually(|| launch() == FOR_THIS_SEED);
    });
    run_in(cache.path()).output(
        || assert_eq!(churn(&Cl::new(), "k", 5)(), FOR_THIS_SEED),
        |output| {
            let log = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success() && log.contains("tuned code") && !log.contains("quick code"), "{log}");
        },
    );
}

#[test]
fn a_warm_start_still_gets_quick_code_for_other_arguments() {
    let cache = tempfile::tempdir().unwrap();
    run_in(cache.path()).run(|| {
        let mut launch = churn(&Cl::new(), "k", 5);
        eventually(|| launch() == FOR_THIS_SEED);
    });
    run_in(cache.path()).run(|| assert_eq!(churn(&Cl::new(), "k", 6)(), QUICK));
}

#[test]
fn runs_that_differ_in_a_seed_share_code_until_one_earns_its_own() {
    skip_unless!(
        has_vectors() || !is_emulated(),
        "under an emulator, one scalar launch outlasts a provisional version"
    );
    let cache = tempfile::tempdir().unwrap();
    for (seed, at_first, at_last) in
        [(1, QUICK, FOR_THIS_SEED), (2, QUICK, FOR_ANY_SEED), (3, FOR_ANY_SEED, FOR_THIS_SEED)]
    {
        run_in(cache.path()).run(|| {
            let mut launch = churn(&Cl::new(), "k", seed);
            assert_eq!(launch(), at_first);
            eventually(|| launch() == at_last);
        });
    }
}

/// Some kernels are released before the exit, and some are not.
#[test]
fn runs_that_end_before_their_tuning_leave_it_for_a_later_one() {
    // One is enough, unless the machine is too busy to give a lingering compiler any time.
    const MOST_RUNS: usize = 20;
    let cache = tempfile::tempdir().unwrap();
    let is_warm = Cell::new(false);
    let short_run = || {
        let cl = Cl::new();
        let mut launches = ["a", "b", "c", "d"].map(|name| Box::new(churn(&cl, name, 5)));
        let first = launches.each_mut().map(|launch| launch());
        print!("{}", first == [FOR_THIS_SEED; 4]);
        (0..8).for_each(|turn| _ = launches[turn % 4]());
        let [a, b, ..] = launches;
        std::mem::forget((a, b));
    };
    for _ in (0..MOST_RUNS).take_while(|_| !is_warm.get()) {
        run_in(cache.path()).stdout(short_run, |said| is_warm.set(said == "true"));
        wait_for_compilers(cache.path());
    }
    assert!(is_warm.get());
}

#[test(linux_for = "/proc")]
fn a_cache_that_is_deleted_after_the_exit_stays_away() {
    let cache = tempfile::tempdir().unwrap();
    let short_run = || {
        let mut launch = churn(&Cl::new(), "k", 5);
        (0..4).for_each(|_| _ = launch());
    };
    run_in(cache.path()).run(short_run);
    // A compiler that is writing may keep the folder from going at the first attempt.
    eventually(|| fs::remove_dir_all(cache.path()).is_ok());
    wait_for_compilers(cache.path());
    assert!(!cache.path().exists());
}

/// Each work-item is one long chain, so the cost model cannot tell how many of them should run at once.
const CHAIN: &str = "
    kernel void k(global float *out) {
        float x = get_global_id(0);
        for (int round = 0; round < 200; round++) x = x * 0.99f + sqrt(x + round);
        out[get_global_id(0)] = x;
    }";

/// Launches for this long, on a range that no tile divides, and compares each result with that of a kernel which is launched once.
fn run_chains(time: Duration) {
    const ITEMS: usize = 20_011;
    let cl = Cl::new();
    let launch = |kernel: &Kernel| {
        let out = cl.zeroed::<u32>(ITEMS);
        kernel.run(ITEMS, &[&out]);
        out.read()
    };
    let wanted = launch(&cl.kernel(&CHAIN.replace("void k", "void once")));
    let kernel = cl.kernel(CHAIN);
    let start = Instant::now();
    while start.elapsed() < time {
        assert!(launch(&kernel) == wanted);
    }
}

#[test]
fn a_rival_layout_is_tried_on_real_launches_and_changes_no_bit() {
    skip_unless!(has_vectors(), "a rival layout needs the vector extension, and this processor lacks it");
    let cache = tempfile::tempdir().unwrap();
    let has_tried = Cell::new(false);
    // The first is enough, unless the machine is busy.
    for seconds in [2, 4, 8, 16, 32, 64].into_iter().take_while(|_| !has_tried.get()) {
        run_in(cache.path()).output(
            || run_chains(Duration::from_secs(seconds)),
            |output| {
                let log = String::from_utf8_lossy(&output.stderr);
                assert!(output.status.success(), "{log}");
                has_tried.set(log.contains("'k' has tried its rival layout 1"));
            },
        );
    }
    assert!(has_tried.get());
}
