import struct

import numpy as np
import pytest


@pytest.fixture(scope="session")
def asd_bytes():
    """Build an ASD file field by field, at the published offsets."""

    def build(target, reference=None, *, tag=b"as7", kind=1, first=350.0, step=1.0, taken=True):
        target = np.asarray(target, dtype="<f8")
        header = bytearray(484)
        header[:3] = tag
        header[186] = kind
        struct.pack_into("<ffB", header, 191, first, step, 2)
        struct.pack_into("<H", header, 204, len(target))
        struct.pack_into("<ff", header, 444, 1000, 1830)
        data = bytes(header) + target.tobytes()
        if tag == b"ASD":
            return data
        reference = np.broadcast_to(10_000.0 if reference is None else reference, target.shape)
        block = struct.pack("<HddH", 0xFFFF * taken, 45_000.5, 45_000.6, 5) + b"hello"
        return data + block + reference.astype("<f8").tobytes()

    return build


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture(scope="session")
def samples(asd_bytes):
    """A small sound file of each format that is parsed here."""
    rows = [(400 + 10 * band, 20 + band) for band in range(12)]
    return {
        "a.asd": asd_bytes(np.full(12, 5000.0)),
        "old.000": asd_bytes(np.full(12, 0.5), tag=b"ASD"),
        "a.sed": (
            "Date: 03/26/2022,03/26/2022\nTime: 14:34:25,14:41:58\nChannels: 12\nData:\n"
            "Wvl\tRad. (Ref.)\tRad. (Target)\tReflect. %\n"
            + "".join(f" {nm}.0\t1.0E+002\t{value}.0\t {value}.0\n" for nm, value in rows)
        ).encode(),
        "a.sig": (
            "/*** Spectra Vista SIG Data ***/\nunits= Radiance, Radiance\ndata= \n"
            + "".join(f"{nm}.0  100.0  {value}.0  {value}.0\n" for nm, value in rows)
        ).encode(),
        "a.spectrum.txt": (
            "Name: leaf\nX Units: Wavelength (micrometers)\nY Units: Reflectance (percent)\n"
            "Number of X Values: 12\n\n" + "".join(f" {nm / 1000}\t{v}.0\n" for nm, v in rows)
        ).encode(),
        "export.txt": (
            "Text conversion of header file a.asd\n\0\0\0\nData is compared to a white reference:\n"
            "Wavelength\ta.asd\n" + "".join(f"{nm}\t {value / 100} \n" for nm, value in rows)
        ).encode(),
        "rows.csv": b'title\n"species","plot",X400,X410,X420\n"a, b",1,4.5,5,6\nc,2,NA,7e0,8\n',
        "columns.csv": b"Wavelength;a;b\nspecies;x;y\n400;0,1;0,2\n410;0,2;0,3\n420;0,3;0,4\n",
    }
