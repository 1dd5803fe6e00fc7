"""Folders in NIST's lightweight format, and their known answers."""

import hashlib
import shutil
import zlib

import pytest
from conftest import ROOT, in_ci

import leakbench as lb
from leakbench.capture.references import known_answers
from leakbench.capture.references.known_answers import check_known_answers
from leakbench.firmware import get_variant
from leakbench.firmware.tools.compiling.runtime import glue_ram
from leakbench.firmware.tools.glue.vectors import read_vectors

EXAMPLE = ROOT / "examples" / "lightweight"
ANSWERS = "LWC_AEAD_KAT_128_128.txt"

CRC32_AS_A_HASH = """
#include <stdint.h>
#include <stdio.h>
int %s(unsigned char *out, const unsigned char *in, unsigned long long bytes) {
    uint32_t crc = ~0u;
    for (unsigned i = 0; i < 8 * bytes; i++)
        crc = crc >> 1 ^ ((crc ^ in[i / 8] >> i %% 8) & 1 ? 0xEDB88320 : 0);
    for (int i = 0; i < 4; i++)
        out[i] = ~crc >> 8 * i;
    return 0;
}
int main(void) { return getchar(); }
"""
TABLE = """
#include "lwc_crypto_hash.h"
int crc(unsigned char *, const unsigned char *, unsigned long long);
hash_ctx lwc_hash_ctx = {"crc", "ref", 4, crc};
"""


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "member" / "ref")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def add_a_hash(folder, name="crypto_hash"):
    (folder / "hash.c").write_text(CRC32_AS_A_HASH % name)
    edit(folder / "api.h", "#define", "#define CRYPTO_BYTES 4\n#define")
    messages = [hashlib.shake_128().digest(length) for length in (*range(9), 129, 1024, 1025)]
    records = [
        f"Count = {number}\nMsg = {message.hex()}\n"
        f"MD = {zlib.crc32(message).to_bytes(4, 'little').hex()}\n"
        for number, message in enumerate(messages, 1)
    ]
    (folder.parent / "LWC_HASH_KAT_32.txt").write_text("\n".join(records))


@pytest.mark.parametrize(
    "settings", [{}, in_ci({"protocol": "1.1"}), in_ci({"board": "CWNANO", "opt": "Os"})]
)
def test_the_example_is_known_for_ascon_and_passes(settings, monkeypatch):
    image = lb.build(EXAMPLE, **settings)
    assert image.variant.ciphers == ("ascon-aead128",)
    sentence = check_known_answers(image)
    assert f"12 known answers of {ANSWERS} in both directions" in sentence
    assert 1024 < glue_ram(image) < 1100
    monkeypatch.setattr(known_answers, "boot", None)  # a success is remembered
    assert check_known_answers(image) == sentence


def test_capture_checks_the_example_against_our_reference():
    traces = lb.record(EXAMPLE, 8, message_bytes=21, associated_bytes=3)
    assert traces.meta["cipher"] == "ascon-aead128"


def test_a_wrong_answer_is_named_by_its_count(folder):
    fifth = read_vectors(get_variant(folder).glue)[4].output.hex().upper()
    edit(folder / ANSWERS, fifth, "0" * len(fifth))
    with pytest.raises(lb.BenchError, match=f"encrypting Count 5 .* gives {fifth.lower()}"):
        check_known_answers(lb.build(folder))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(int)is_right - 1", "0", "accepts a forged tag for Count 1 "),
        in_ci("difference |= tag", "if (i != 5) difference |= tag", "accepts a forged tag"),
        in_ci("(int)is_right - 1", "-1", "refuses the right tag of Count 1 "),
        in_ci("m[i] &= (uint8_t)-is_right", "m[i] = 0", "wrong in decrypting Count 4 "),
        in_ci("= INITIAL_VALUE", "= INITIAL_VALUE + ({ static int n; n++; })", "Count 2 "),
        in_ci("*clen = mlen + CRYPTO_ABYTES", "*clen = CRYPTO_ABYTES", "encrypting Count 4 "),
    ],
)
def test_broken_code_is_caught(folder, old, new, message):
    edit(folder / "encrypt.c", old, new)
    with pytest.raises(lb.BenchError, match=message):
        check_known_answers(lb.build(folder))


@pytest.mark.ci
def test_a_long_vector_with_a_long_reply(folder):
    message = bytes(range(250)) * 4
    key = bytes(16)
    sealed = lb.get_cipher("ascon-aead128").encrypt(key, message, key, message[:300])
    output = sealed["ciphertext"].tobytes() + sealed["tag"].tobytes()
    fields = {"Key": key, "Nonce": key, "PT": message, "AD": message[:300], "CT": output}
    with (folder / ANSWERS).open("a") as file:
        file.write("Count = 13\n" + "".join(f"{n} = {v.hex()}\n" for n, v in fields.items()))
    assert "13 known answers" in check_known_answers(lb.build(folder))


def test_a_folder_with_both_is_the_aead_unless_the_hash_is_chosen(folder, tmp_path):
    add_a_hash(folder)
    assert get_variant(folder).glue.interface == "aead"
    (tmp_path / "hash.toml").write_text('sources = "member/ref"\ninterface = "hash"')
    image = lb.build(tmp_path / "hash.toml")
    cipher = image.variant.cipher()
    assert (cipher.name, cipher.key_bytes, cipher.output_bytes(100)) == ("none", 0, 4)
    assert "11 of the 12 known answers" in check_known_answers(image)
    assert "no inverse" in image.variant.glue.refusal("decrypt")


@pytest.mark.ci
def test_a_table_names_the_functions(folder, cc):
    add_a_hash(folder, name="crc")
    (folder / "encrypt.c").unlink()
    (folder / "lwc_crypto_hash.c").write_text(TABLE)
    assert "11 of the 12" in check_known_answers(lb.build(folder, cc=cc))


@pytest.mark.ci
def test_code_that_only_encrypts(folder):
    edit(folder / "encrypt.c", "crypto_aead_decrypt", "unused")
    image = lb.build(folder)
    assert check_known_answers(image).endswith(f"{ANSWERS}.")
    assert "no crypto_aead_decrypt" in image.variant.glue.refusal("decrypt")


def test_without_known_answers_the_cipher_is_none_unless_it_is_named(folder):
    (folder / "variant.toml").write_text("known_answers = false")
    variant = get_variant(folder)
    cipher = variant.cipher()
    assert (cipher.name, cipher.nonce_bytes, cipher.tag_bytes) == ("none", 16, 16)
    assert variant.glue.refusal("decrypt") is None
    assert "with each call" in variant.glue.refusal("set-key")
    assert get_variant(folder, "ascon-aead128").ciphers == ("ascon-aead128",)
    with pytest.raises(lb.InputError, match="cannot be aes128"):
        get_variant(folder, "aes128")
    assert check_known_answers(lb.build("aes32")) is None


def test_answers_of_another_cipher_with_the_same_sizes_are_not_ours(folder):
    last = read_vectors(get_variant(folder).glue)[-1].output.hex().upper()
    edit(folder / ANSWERS, last, last[::-1])
    assert get_variant(folder).ciphers == ("none",)


def test_glue_of_ones_own_wins(folder):
    (folder / "mine.c").write_text("void lb_encrypt(lb_job *job) {}")
    assert get_variant(folder).glue is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(folder, encoding):
    expected = read_vectors(get_variant(folder).glue)
    text = "# Ascon\n" + (folder / ANSWERS).read_text().lower().replace(" = ", "=")
    (folder / ANSWERS).write_text(text, encoding, newline="\r\n")
    edit(folder / "api.h", "KEYBYTES 16", "KEYBYTES ((size_t)128U / 8) // not 32")
    (folder / "api.h").write_text((folder / "api.h").read_text(), "utf-8-sig", newline="\r\n")
    assert read_vectors(get_variant(folder).glue) == expected


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("api.h", "#define CRYPTO_ABYTES 16", "", "does not define CRYPTO_ABYTES"),
        ("api.h", "ABYTES 16", "ABYTES sizeof(tag)", "Make it a number"),
        ("api.h", "ABYTES 16", "ABYTES 0", "Make it a number"),
        ("api.h", "NSECBYTES 0", "NSECBYTES 8", "secret nonce"),
        (ANSWERS, "Key = 00", "Key = ", "Count 1 .* Key has 15 bytes"),
        (ANSWERS, "Key = 00", "Key = 0", "Line 2 of"),
        (ANSWERS, "AD =\n", "", "Count 1 .* lacks its AD"),
        (ANSWERS, "Count = 2\n", "", "Line 8 of"),
    ],
)
def test_bad_files_are_refused(folder, file, old, new, message):
    edit(folder / file, old, new)
    with pytest.raises(lb.InputError, match=message):
        get_variant(folder)
