//! The example under Open MPI.

use std::process::Command;

use weft_tests::{repository, skip_unless};

#[test(linux_for = "Open MPI")]
fn four_ranks_keep_to_their_cores_share_an_empty_cache_and_are_right() {
    skip_unless!(Command::new("mpirun").arg("--version").output().is_ok(), "Open MPI is not installed");
    skip_unless!(!weft_tests::is_emulated(), "Open MPI is not of the emulated machine");
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (repository().join("examples/mpi_heat.c"), folder.path().join("mpi_heat"));
    let mut compile = Command::new("mpicc");
    compile.args(["-O2", "-Wall", "-Wextra", "-Werror"]).arg(source).args(["-lOpenCL", "-lm", "-o"]).arg(&program);
    assert!(compile.status().unwrap().success());

    let mut run = Command::new("mpirun");
    run.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "hwthread:overload-allowed", "-n", "4"]);
    // Shared memory alone, so that the ranks open no connection to each other.
    run.args(["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]).arg(program);
    let output = run.env("XDG_CACHE_HOME", folder.path()).env("WEFT_DEVICES", "cpu").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains("4 ranks, 100 steps: 0 of 262144 cells are wrong"),
        "{output:?}"
    );
    assert_eq!(report.matches("compute units: 1\n").count(), 4, "{report}");
}
