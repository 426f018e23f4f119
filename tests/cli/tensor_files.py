""".safetensors files, read and written from the format's description."""

import io
import json
import struct

import numpy as np

CODES = {"BOOL": "b1", "C64": "c8"} | {
    f"{kind}{8 * size}": f"{kind.lower()}{size}"
    for kind in "IUF"
    for size in (1, 2, 4, 8)
    if (kind, size) != ("F", 1)
}


def entry(dtype, shape, start, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


def pack(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def unpack(file):
    (length,) = struct.unpack_from("<Q", file)
    return json.loads(file[8 : 8 + length]), file[8 + length :]


def dump(arrays):
    """Keeps their order and pads nothing, so the tensors need not be aligned."""
    header, data = {}, b""
    for name, array in arrays.items():
        dtype = next(dtype for dtype, code in CODES.items() if array.dtype == code)
        header[name] = entry(dtype, array.shape, len(data), len(data) + array.nbytes)
        data += array.tobytes()
    return pack(header, data)


def load(file):
    """Requires that the tensors are aligned, and fill the file with no gap."""
    header, data = unpack(file)
    arrays, position = {}, 0
    for name, tensor in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        start, end = tensor["data_offsets"]
        array = np.frombuffer(data[start:end], CODES[tensor["dtype"]]).reshape(tensor["shape"])
        assert start == position and (len(file) - len(data) + start) % array.itemsize == 0
        arrays[name], position = array, end
    assert position == len(data)
    return arrays


def saved(save, *arrays, **named):
    """The bytes that a function such as np.save writes."""
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()
