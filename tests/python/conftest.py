import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """As in the Rust tests, a skip fails unless OPENCL_TEST_MAY_SKIP is unset or lists its reason."""
    report = yield
    listed = os.environ.get("OPENCL_TEST_MAY_SKIP")
    if report.skipped and listed is not None and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        if not any(expected.strip() and expected.strip() in reason for expected in listed.split(";")):
            report.outcome = "failed"
            report.longrepr = f"it skipped itself, for a reason that OPENCL_TEST_MAY_SKIP does not list: {reason}"
    return report
