"""Small images and documents, as base64."""

import base64
import io
import struct
import zlib

import pypdf


def encoded(data):
    return base64.b64encode(data).decode()


def png(width=8, height=8, padding=0):
    def chunk(kind, data):
        checksum = struct.pack(">I", zlib.crc32(kind + data))
        return struct.pack(">I", len(data)) + kind + data + checksum

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes((width + 1) * height)))
    filler = chunk(b"tEXt", b"Comment\0" + b"x" * padding)
    return encoded(b"\x89PNG\r\n\x1a\n" + header + filler + pixels + chunk(b"IEND", b""))


def pdf(pages=1, password=None):
    writer, file = pypdf.PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(72, 72)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="RC4-128")
    writer.write(file)
    return encoded(file.getvalue())


HTML = encoded(b"<html><body>Sign in to see this</body></html>")
GIF = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
BMP = encoded(b"BM" + struct.pack("<IHHIIii", 58, 0, 0, 54, 40, 1, 1) + bytes(32))
