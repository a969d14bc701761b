"""Debian's hashcat passes its self-test and recovers a password, without --force."""

import hashlib
import os
import subprocess

import bcrypt
import pytest

PASSWORD = b"weft42"
HASHES = {
    0: hashlib.md5(PASSWORD).hexdigest(),
    100: hashlib.sha1(PASSWORD).hexdigest(),
    1400: hashlib.sha256(PASSWORD).hexdigest(),
    1700: hashlib.sha512(PASSWORD).hexdigest(),
    3200: bcrypt.hashpw(PASSWORD, bcrypt.gensalt(5)).decode(),
}
ATTACKS = {
    "mask": ["--attack-mode=3", "hash.txt", "weft?d?d"],
    "optimized-mask": ["--optimized-kernel-enable", "--attack-mode=3", "hash.txt", "weft?d?d"],
    "words": ["--attack-mode=0", "hash.txt", "words.txt"],
}


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize("mode", HASHES)
def test_hashcat_recovers_a_password(mode, attack, tmp_path):
    (tmp_path / "hash.txt").write_text(HASHES[mode] + "\n")
    (tmp_path / "words.txt").write_text("".join(f"weft{number}\n" for number in range(100)))
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"], str(tmp_path))
    command = ["hashcat", f"--hash-type={mode}", "--opencl-device-types=1", "--potfile-disable", *ATTACKS[attack]]
    run = subprocess.run(
        command, cwd=tmp_path, env=os.environ | folders, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    output = run.stdout + run.stderr
    assert run.returncode == 0, output
    assert "[Weft]" in output and "self-test failed" not in output, output
    assert f"{HASHES[mode]}:{PASSWORD.decode()}" in run.stdout
