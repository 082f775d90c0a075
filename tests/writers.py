"""Writes the formats that other programs make, so that no test needs a file of theirs."""

import re
import struct
import zlib
from pathlib import Path

BGZIP_HEADER = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"


def write_bgzip(path, text):
    """With its .gzi, in blocks so small that regions span them."""
    data = b""
    index = []
    for at in [*range(0, len(text), 1000), len(text)]:
        part = text[at : at + 1000]
        index.append(struct.pack("<QQ", len(data), at))
        body = zlib.compress(part, wbits=-15) + struct.pack("<II", zlib.crc32(part), len(part))
        data += BGZIP_HEADER + struct.pack("<H", len(body) + 17) + body
    Path(path).write_bytes(data)
    Path(f"{path}.gzi").write_bytes(struct.pack("<Q", len(index) - 2) + b"".join(index[1:-1]))


def write_two_bit(path, records, order="<", version=0):
    """`order` is a byte order of `struct`. Version 1 has 64-bit offsets."""

    def stretches(pattern, text):
        found = [match.span() for match in re.finditer(pattern, text)]
        return [len(found), *(start for start, _ in found), *(end - start for start, end in found)]

    entries = {name: f"{order}B{len(name)}s{'Q' if version else 'I'}" for name in records}
    head = struct.pack(f"{order}4I", 0x1A412743, version, len(records), 0)
    body_start = len(head) + sum(map(struct.calcsize, entries.values()))
    body = b""
    for name, text in records.items():
        head += struct.pack(entries[name], len(name), name.encode(), body_start + len(body))
        words = [len(text), *stretches("[Nn]+", text), *stretches("[a-z]+", text), 0]
        digits = (text.upper() + "TTT").translate(str.maketrans("TCAGN", "01230"))
        body += struct.pack(f"{order}{len(words)}I", *words)
        body += bytes(int(digits[at : at + 4], 4) for at in range(0, len(text), 4))
    Path(path).write_bytes(head + body)


def as_meme(matrices):
    """The text of a MEME file. A matrix is an accession, a name and a row of counts for each position."""
    text = "MEME version 4\n\nALPHABET= ACGT\n\nstrands: + -\n\n"
    for accession, name, counts in matrices:
        text += f"MOTIF {accession} {name}\nletter-probability matrix: alength= 4 "
        text += f"w= {len(counts)} nsites= {counts[0].sum():.0f} E= 0\n"
        for row in counts / counts.sum(axis=1, keepdims=True):
            text += " ".join(f"{share:9.6f}" for share in row) + "\n"
        text += "\n"
    return text


def as_transfac(matrices):
    """The text of a TRANSFAC file, of matrices as `as_meme` takes them."""
    text = ""
    for accession, name, counts in matrices:
        text += f"AC {accession}\nXX\nID {name}\nXX\nPO\tA\tC\tG\tT\n"
        for position, row in enumerate(counts.tolist(), 1):
            text += "\t".join([f"{position:02}", *map(str, row)]) + "\n"
        text += "XX\n//\n"
    return text
